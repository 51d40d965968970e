"""Paired comparisons."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pairstat._arrays import sums
from pairstat._caching import cached_property
from pairstat._kernels.graphs import number_pairs
from pairstat._typing import Bools, Floats, Ints, Label, Labels, PerRow, Table
from pairstat.data import labels, outcomes
from pairstat.data.columns import column, column_named, frequencies, read_weights
from pairstat.data.observations import Observations
from pairstat.data.outcomes import Outcomes, Sides
from pairstat.data.tables import as_frame
from pairstat.errors import listing

OutcomeReader = Callable[[pd.DataFrame, Sides], Outcomes]


@dataclass(frozen=True)
class Pairs:
    """The distinct pairs, sorted, with ``low < high``, and the pair of each cell."""

    low: Ints
    high: Ints
    of_cell: Ints


class Totals(NamedTuple):
    """The first side's record over all the contests."""

    wins: float
    ties: float
    losses: float


def check_pair(pair: Any) -> tuple[Label, Label]:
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
    outcome: Label
    counts: Sequence[Label] | None
    codes: Mapping[Any, float] | None

    def __call__(self, frame: pd.DataFrame, sides: Sides) -> Outcomes:
        if self.counts is not None:
            return outcomes.from_counts([(str(name), column(frame, name)) for name in self.counts])
        if self.outcome is not None:
            return outcomes.from_column(column(frame, self.outcome), str(self.outcome), sides, self.codes)
        return first_won(frame, sides)


@dataclass(frozen=True)
class _SwappedReader:
    """Reads as ``original`` does, and reports from the other side."""

    original: OutcomeReader

    def __call__(self, frame: pd.DataFrame, sides: Sides) -> Outcomes:
        found = self.original(frame, Sides(sides.names[::-1], sides.second, sides.first, sides.items))
        share = None if found.share is None else 1 - found.share
        counts = None if found.counts is None else found.counts[:, ::-1]
        return replace(found, share=share, counts=counts)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparisons(Observations):
    """Contests between two items. Build one with `from_frame` or `from_matrix`.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"winner": ["ann", "bob", "ann"], "loser": ["bob", "cy", "cy"]})
    >>> Comparisons.from_frame(frame, pair=("winner", "loser"))
    <Comparisons: 3 contests among 3 items>
    """

    first: Ints
    second: Ints
    share: Floats
    pair: tuple[Label, Label]
    reader: OutcomeReader
    reading: str
    weights_column: Label

    _how_to_build = "Build Comparisons with Comparisons.from_frame(...) or Comparisons.from_matrix(...)."

    @classmethod
    def from_frame(
        cls,
        data: Table,
        *,
        pair: Sequence[Label],
        outcome: Label = None,
        counts: Sequence[Label] | None = None,
        codes: Mapping[Any, float] | None = None,
        weights: PerRow | None = None,
    ) -> "Comparisons":
        """Read one contest, or one set of counts, from each row.

        Self-matches and rows with a missing value are dropped, and summaries count them.

        Parameters
        ----------
        data : DataFrame
        pair : (first, second)
            The columns of items. With neither ``outcome`` nor ``counts``, the first won.
        outcome : column name, optional
            Booleans, the first side's share in [0, 1], the winner's label, or the name of the winning column.
            ``"tie"`` and ``"draw"`` are ties.
        counts : (first, second) or (first, second, ties), optional
            Columns of counts.
        codes : dict, optional
            The first side's share for other outcomes. Words add to the defaults; numbers replace them.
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
    def from_matrix(cls, wins: Any) -> "Comparisons":
        """Read a square table in which entry [j, k] counts the wins of row j over column k.

        A DataFrame's rows and columns are matched by label. The diagonal and missing entries are ignored.
        """
        table = pd.DataFrame(wins)
        if table.shape[0] != table.shape[1]:
            raise ValueError(f"wins must be square, not {table.shape[0]} by {table.shape[1]}.")
        items = labels.declared(table.index, "the rows of wins")
        losers = labels.positions(labels.declared(table.columns, "the columns of wins"), items, "columns of wins")
        counts = np.empty(table.shape)
        for place, loser in enumerate(losers):
            entries = table.iloc[:, place].where(np.arange(len(items)) != loser)
            counts[:, loser] = frequencies(entries, f"Column {items[loser]!r} of wins")
        rows, columns = np.nonzero(counts > 0)
        frame = pd.DataFrame({"winner": items[rows], "loser": items[columns], "count": counts[rows, columns]})
        return cls.from_frame(frame, pair=("winner", "loser"), weights="count")

    def __repr__(self) -> str:
        return f"<Comparisons: {self.nobs:,} contests among {len(self.items):,} items>"

    def trimmed(self) -> Self:
        """Without the items that are left in no contest."""
        # The items were read from the source's rows, so if each row has a cell, each item has one.
        if len(self.rows) == len(self.source) and (self.rows[1:] > self.rows[:-1]).all():
            return self
        played = np.zeros(len(self.items), dtype=bool)
        played[self.first] = True
        played[self.second] = True
        return self if played.all() else self.among(played)

    def swapped(self) -> Self:
        """The same contests with the two sides exchanged."""
        reader = _SwappedReader(self.reader)
        return replace(
            self, first=self.second, second=self.first, share=1 - self.share, pair=self.pair[::-1], reader=reader
        )

    def keeping(self, columns: Labels) -> Self:
        return super().keeping([*self.pair, *columns])

    def select(self, cells: Bools | Ints) -> Self:
        return replace(
            self,
            rows=self.rows[cells],
            first=self.first[cells],
            second=self.second[cells],
            share=self.share[cells],
            weights=self.weights[cells],
        )

    def among(self, kept: Bools) -> Self:
        inside = kept[self.first] & kept[self.second]
        part = self.select(inside)
        dropped = dict(self.dropped)
        if not inside.all():
            reason = f"of {listing(self.items[~kept], 3)}, outside the largest component"
            dropped[reason] = len(np.unique(self.rows[~inside]))
        place = (np.cumsum(kept) - 1).astype(np.int32)
        return replace(
            part, first=place[part.first], second=place[part.second], items=self.items[kept], dropped=dropped
        )

    def edges(self, *, ties: bool) -> tuple[Ints, Ints]:
        counted = self.weights > 0 if ties else (self.weights > 0) & (self.share != 0.5)
        won, lost = counted & (self.share > 0), counted & (self.share < 1)
        return np.r_[self.first[won], self.second[lost]], np.r_[self.second[won], self.first[lost]]

    @cached_property
    def pairs(self) -> Pairs:
        return Pairs(*number_pairs(len(self.items), self.first, self.second))

    def low_share(self) -> Floats:
        """Each cell's share, seen from its item with the lower number."""
        return np.abs((self.first > self.second) - self.share)

    def totals(self) -> Totals:
        """The first side's wins, the ties and the second side's wins."""
        ties = float(self.weights @ (self.share == 0.5))
        wins = float(self.weights @ self.share) - ties / 2
        return Totals(wins, ties, self.nobs - wins - ties)

    def same_as(self, other: Observations) -> bool:
        if not isinstance(other, Comparisons) or not np.isclose(self.nobs, other.nobs):
            return False
        order = labels.look_up(other.items, self.items)
        if len(order) != len(self.items) or (order < 0).any():
            return False
        tallies = []
        for data in (self, replace(other, first=order[other.first], second=order[other.second])):
            pairs, share = data.pairs, data.low_share()
            parts = [sums(pairs.of_cell, data.weights * part) for part in (share, share == 0.5, 1 - share)]
            tallies.append(np.array([pairs.low, pairs.high, *parts]))
        return tallies[0].shape == tallies[1].shape and np.allclose(tallies[0], tallies[1], rtol=1e-10)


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
        missing = np.isnan(found.share + frequency)
    else:
        counts = found.counts * frequency[:, None]
        contests = counts.sum(axis=1)
        missing = np.isnan(contests)
    missing |= (first < 0) | (second < 0) | exclude.pop("with a missing value", False)
    exclude |= {"with a missing value": missing, "self-matches": first == second}
    unused, dropped = _first_reasons(exclude, len(frame))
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
