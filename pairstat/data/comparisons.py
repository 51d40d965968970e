"""Paired comparisons."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pairstat._arrays import sums
from pairstat._caching import cached_property
from pairstat._kernels.graphs import number_pairs
from pairstat._typing import Bools, Floats, Ints, Label
from pairstat.data import labels, outcomes
from pairstat.data.columns import column, frequencies, read_weights, snapshot
from pairstat.data.observations import Observations
from pairstat.data.outcomes import Outcomes, Sides
from pairstat.errors import listing

OutcomeReader = Callable[[pd.DataFrame, Sides], Outcomes]


@dataclass(frozen=True)
class Pairs:
    """The distinct pairs, sorted, with ``low < high``, and the pair of each cell."""

    low: Ints
    high: Ints
    of_cell: Ints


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

    def __init__(self) -> None:
        raise TypeError("Build Comparisons with Comparisons.from_frame(...) or Comparisons.from_matrix(...).")

    @classmethod
    def from_frame(
        cls,
        data: pd.DataFrame,
        *,
        pair: Sequence[Label],
        outcome: Label = None,
        counts: Sequence[Label] | None = None,
        codes: Mapping[Any, float] | None = None,
        weights: Any = None,
    ) -> Self:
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
        return cls._read(snapshot(data), check_pair(pair), _ColumnReader(outcome, counts, codes), weights).trimmed()

    @classmethod
    def from_matrix(cls, wins: Any) -> Self:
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

    @classmethod
    def _read(
        cls,
        frame: pd.DataFrame,
        pair: tuple[Label, Label],
        reader: OutcomeReader,
        weights: Any,
        exclude: Mapping[str, Bools] | None = None,
    ) -> Self:
        """``exclude`` marks further rows to drop, by the reason for it."""
        exclude = dict(exclude or {})
        (first, second), items = labels.encode(column(frame, pair[0]), column(frame, pair[1]))
        outside = exclude.get("outside the subset")
        if outside is not None:
            first[outside] = -1
        found = reader(frame, Sides(pair, first, second, items))
        frequency = read_weights(frame, weights)
        if found.counts is None:
            assert found.share is not None
            share, contests = found.share, frequency
            missing = np.isnan(share + frequency)
        else:
            counts = found.counts * frequency[:, None]
            contests = counts.sum(axis=1)
            missing = np.isnan(contests)
        missing |= (first < 0) | (second < 0) | exclude.pop("with a missing value", False)
        exclude |= {"with a missing value": missing, "self-matches": first == second}
        unused, dropped = np.zeros(len(frame), dtype=bool), {}
        for reason, marked in exclude.items():
            if marked.any():
                dropped[reason] = int((marked & ~unused).sum())
                unused |= marked
        unused |= contests == 0

        self = cls.__new__(cls)
        self.items, self.source, self.dropped = items, frame, dropped
        self.pair, self.reader, self.reading = pair, reader, found.reading
        self.weights_column = None if pd.api.types.is_list_like(weights) else weights
        if found.counts is None:
            self.rows, self.first, self.second = np.arange(len(frame)), first, second
            self.share, self.weights = share, frequency
            if unused.any():
                self = self.select(~unused)
        else:
            self.rows, kind = np.nonzero((counts > 0) & ~unused[:, None])
            self.first, self.second = first[self.rows], second[self.rows]
            self.share, self.weights = 1 - kind / 2, counts[self.rows, kind]
        if not len(self.rows):
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items() if count)
            message = "The data hold no contests" + (f" (rows dropped: {reasons})." if reasons else ".")
            empty = frame.columns[frame.isna().all()] if len(frame) else []
            raise ValueError(message + f" These columns are empty: {listing(empty)}." * bool(len(empty)))
        self._all_rows_used = not unused.any()
        return self

    _all_rows_used: bool

    def __repr__(self) -> str:
        return f"<Comparisons: {self.nobs:,} contests among {len(self.items):,} items>"

    def trimmed(self) -> Self:
        """Without the items that are left in no contest."""
        if self._all_rows_used:
            return self
        played = np.zeros(len(self.items), dtype=bool)
        played[self.first] = played[self.second] = True
        return self.among(played)

    def select(self, cells: Bools | Ints) -> Self:
        fields = ("rows", "first", "second", "share", "weights")
        return self._replaced(**{field: getattr(self, field)[cells] for field in fields})

    def among(self, kept: Bools) -> Self:
        inside = kept[self.first] & kept[self.second]
        part = self.select(inside)
        renumbered = (np.cumsum(kept) - 1).astype(np.int32)
        dropped = dict(self.dropped)
        if not inside.all():
            dropped[f"of {listing(self.items[~kept], 3)}, outside the largest component"] = len(
                np.unique(self.rows[~inside])
            )
        return part._replaced(
            first=renumbered[part.first], second=renumbered[part.second], items=self.items[kept], dropped=dropped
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

    def totals(self) -> tuple[float, float, float]:
        """The first side's wins, the ties and the second side's wins."""
        ties = float(self.weights @ (self.share == 0.5))
        wins = float(self.weights @ self.share) - ties / 2
        return wins, ties, self.nobs - wins - ties

    def same_as(self, other: Observations) -> bool:
        if not isinstance(other, Comparisons) or not np.isclose(self.nobs, other.nobs):
            return False
        order = labels.look_up(other.items, self.items)
        if len(order) != len(self.items) or (order < 0).any():
            return False
        tallies = []
        for data in (self, other._replaced(first=order[other.first], second=order[other.second])):
            pairs, share = data.pairs, data.low_share()
            parts = [sums(pairs.of_cell, data.weights * part) for part in (share, share == 0.5, 1 - share)]
            tallies.append(np.array([pairs.low, pairs.high, *parts]))
        return tallies[0].shape == tallies[1].shape and np.allclose(tallies[0], tallies[1], rtol=1e-10)
