"""Paired comparisons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pairstat._typing import Bools, Floats, Label, PerRow, Table
from pairstat.data import contest_tables, labels, outcomes
from pairstat.data.columns import column, column_named, read_weights
from pairstat.data.contests import ContestCells, OutcomeReader, Pairs
from pairstat.data.outcomes import Codes, Outcomes, Sides
from pairstat.data.tables import as_frame
from pairstat.data.win_tables import read_win_table
from pairstat.errors import listing
from pairstat.summary import Summary

__all__ = ["Comparisons", "OutcomeReader", "Pairs", "check_pair", "first_won", "read_contests"]


def check_pair(pair: Sequence[Label]) -> tuple[Label, Label]:
    """The names of the two columns of items."""
    if isinstance(pair, str) or not pd.api.types.is_list_like(pair, allow_sets=False) or len(pair) != 2:
        raise TypeError(f"pair must name two columns, as in pair=('winner', 'loser'), not {pair!r}.")
    first, second = pair
    if first == second:
        raise ValueError(f"pair must name two different columns, not {first!r} twice.")
    return first, second


def first_won(frame: pd.DataFrame, sides: Sides) -> Outcomes:
    """The reading of data that have no outcome column."""
    return Outcomes(f"{sides.names[0]} won every row", np.ones(len(frame)))


@dataclass(frozen=True)
class _ColumnReader:
    """Reads the outcomes as the options of `Comparisons.from_frame` say."""

    outcome: Label
    counts: Sequence[Label] | None
    codes: Codes | None

    def __call__(self, frame: pd.DataFrame, sides: Sides) -> Outcomes:
        if self.counts is not None:
            return outcomes.from_counts([(str(name), column(frame, name)) for name in self.counts])
        if self.outcome is not None:
            return outcomes.from_column(column(frame, self.outcome), str(self.outcome), sides, self.codes)
        return first_won(frame, sides)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparisons(ContestCells):
    """Contests between two items. Build one with `from_frame` or `from_matrix`.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"winner": ["ann", "bob", "ann"], "loser": ["bob", "cy", "cy"]})
    >>> Comparisons.from_frame(frame, pair=("winner", "loser"))
    <Comparisons: 3 contests among 3 items>
    """

    _how_to_build = "Build Comparisons with Comparisons.from_frame(...) or Comparisons.from_matrix(...)."

    @classmethod
    def from_frame(
        cls,
        data: Table,
        *,
        pair: Sequence[Label],
        outcome: Label = None,
        counts: Sequence[Label] | None = None,
        codes: Codes | None = None,
        weights: PerRow | None = None,
    ) -> "Comparisons":
        """Read one contest, or one set of counts, from each row.

        Self-matches and rows with a missing value are dropped, and summaries count them.

        Parameters
        ----------
        data : DataFrame, or a Polars or Arrow table
        pair : (first, second)
            The columns of items. With neither ``outcome`` nor ``counts``, the first won.
        outcome : column name, optional
            Booleans, the first side's share in [0, 1], the winner's label, or the name of the winning column.
            ``"tie"`` and ``"draw"`` are ties.
        counts : (first, second) or (first, second, ties), optional
            Columns of counts.
        codes : dict, optional
            The first side's share for other outcomes. Words add to the defaults; numbers replace them.
            None in place of a share means no game: those rows are dropped, and counted.
        weights : column name or one value a row, optional
            Frequencies.
        """
        if outcome is not None and counts is not None:
            raise ValueError("Give outcome or counts, not both.")
        if counts is not None and (isinstance(counts, str) or len(counts) not in (2, 3)):
            raise ValueError("counts must name two or three columns: (first, second) or (first, second, ties).")
        if codes is not None and outcome is None:
            raise ValueError("codes explains an outcome column, so it needs outcome=.")
        return read_contests(as_frame(data), check_pair(pair), _ColumnReader(outcome, counts, codes), weights).trimmed()

    @classmethod
    def from_matrix(cls, wins: Table | ArrayLike) -> "Comparisons":
        """Read a table in which entry [j, k] counts the wins of row j over column k.

        Rows and columns are matched by label, so a crosstab may lack the row of an item that never won, or the column
        of one that never lost. The rows' labels may be in the first column. A table without labels must be square.
        The diagonal and missing entries are ignored.
        """
        return cls.from_frame(read_win_table(wins), pair=("winner", "loser"), weights="count")

    def __repr__(self) -> str:
        return f"<Comparisons: {self.nobs:,} contests among {len(self.items):,} items>"

    def to_matrix(self) -> pd.DataFrame:
        """The wins of the row's item over the column's, weights counted. A tie is half a win for each."""
        return contest_tables.win_table(self)

    def summary(self) -> Summary:
        """Each item's record, the groups that never met, the unbeaten, and the rows that were dropped."""
        return contest_tables.summarise(self)


def read_contests(
    frame: pd.DataFrame,
    pair: tuple[Label, Label],
    reader: OutcomeReader,
    weights: PerRow | None,
    exclude: Mapping[str, Bools] | None = None,
) -> Comparisons:
    """The contests of a frame. ``exclude`` marks further rows to drop, by the reason for it.

    The items are all those of the two columns, even of rows that are dropped: see `Comparisons.trimmed`.
    """
    exclude = dict(exclude or {})
    (first, second), items = labels.encode(column(frame, pair[0]), column(frame, pair[1]))
    if "outside the subset" in exclude:
        # A row without an item need not have an outcome that can be read.
        first[exclude["outside the subset"]] = -1
    found = reader(frame, Sides(pair, first, second, items))
    frequency = read_weights(frame, weights)
    if found.counts is None:
        assert found.share is not None
        contests = frequency
        # NaN in either term makes the sum NaN.
        missing = np.isnan(found.share + frequency)
    else:
        counts = found.counts * frequency[:, None]
        contests = counts.sum(axis=1)
        missing = np.isnan(contests)
    missing |= (first < 0) | (second < 0) | exclude.pop("with a missing value", False)
    if found.no_game is not None:
        exclude["that were no game"] = found.no_game
    exclude |= {"with a missing value": missing, "self-matches": first == second}
    unused, dropped = _first_reasons(exclude, len(frame))
    # A weight or a count of 0 is a true record of nothing, and is not reported as dropped.
    unused |= contests == 0
    if unused.all():
        raise ValueError(_no_contests(frame, dropped))

    share: Floats
    if found.share is None:
        # A row of counts makes a cell for each of (win, tie, loss) that it has.
        rows, kind = np.nonzero((counts > 0) & ~unused[:, None])
        share = 1 - kind / 2
        frequency = counts[rows, kind]
        first = first[rows]
        second = second[rows]
    else:
        rows = np.arange(len(frame))
        share = found.share
    data = Comparisons(
        items=items,
        weights=frequency,
        rows=rows,
        source=frame,
        dropped=dropped,
        first=first,
        second=second,
        share=share,
        pair=pair,
        reader=reader,
        reading=found.reading,
        weights_column=column_named(weights),
    )
    return data.select(~unused) if found.counts is None and unused.any() else data


def _first_reasons(exclude: Mapping[str, Bools], size: int) -> tuple[Bools, dict[str, int]]:
    """The rows that are marked at all, and their counts. A row counts under the first reason that marks it."""
    unused = np.zeros(size, dtype=bool)
    dropped = {}
    for reason, marked in exclude.items():
        if marked.any():
            dropped[reason] = int((marked & ~unused).sum())
            unused |= marked
    return unused, dropped


def _no_contests(frame: pd.DataFrame, dropped: Mapping[str, int]) -> str:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items() if count)
    message = f"The data hold no contests (rows dropped: {reasons})." if reasons else "The data hold no contests."
    empty = frame.columns[frame.isna().all()]
    if len(frame) and len(empty):
        message += f" These columns are empty: {listing(empty)}."
    return message
