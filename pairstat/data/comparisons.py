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

    _first: Ints
    _second: Ints
    _share: Floats
    _pair: tuple[Label, Label]
    _reader: OutcomeReader
    _reading: str
    _weights_column: Label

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
        return cls._read(snapshot(data), check_pair(pair), _ColumnReader(outcome, counts, codes), weights)._trimmed()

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
        self._items, self._source, self._dropped = items, frame, dropped
        self._pair, self._reader, self._reading = pair, reader, found.reading
        self._weights_column = None if pd.api.types.is_list_like(weights) else weights
        if found.counts is None:
            self._rows, self._first, self._second = np.arange(len(frame)), first, second
            self._share, self._weights = share, frequency
            if unused.any():
                self = self._select(~unused)
        else:
            self._rows, kind = np.nonzero((counts > 0) & ~unused[:, None])
            self._first, self._second = first[self._rows], second[self._rows]
            self._share, self._weights = 1 - kind / 2, counts[self._rows, kind]
        if not len(self._rows):
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items() if count)
            message = "The data hold no contests" + (f" (rows dropped: {reasons})." if reasons else ".")
            empty = frame.columns[frame.isna().all()] if len(frame) else []
            raise ValueError(message + f" These columns are empty: {listing(empty)}." * bool(len(empty)))
        self._all_rows_used = not unused.any()
        return self

    _all_rows_used: bool

    def __repr__(self) -> str:
        return f"<Comparisons: {self.nobs:,} contests among {len(self._items):,} items>"

    def _trimmed(self) -> Self:
        """Without the items that are left in no contest."""
        if self._all_rows_used:
            return self
        played = np.zeros(len(self._items), dtype=bool)
        played[self._first] = played[self._second] = True
        return self._among(played)

    def _select(self, cells: Bools | Ints) -> Self:
        fields = ("_rows", "_first", "_second", "_share", "_weights")
        return self._replaced(**{field: getattr(self, field)[cells] for field in fields})

    def _among(self, kept: Bools) -> Self:
        inside = kept[self._first] & kept[self._second]
        part = self._select(inside)
        renumbered = (np.cumsum(kept) - 1).astype(np.int32)
        dropped = dict(self._dropped)
        if not inside.all():
            dropped[f"of {listing(self._items[~kept], 3)}, outside the largest component"] = len(
                np.unique(self._rows[~inside])
            )
        return part._replaced(
            _first=renumbered[part._first], _second=renumbered[part._second], _items=self._items[kept], _dropped=dropped
        )

    def _edges(self, *, ties: bool) -> tuple[Ints, Ints]:
        counted = self._weights > 0 if ties else (self._weights > 0) & (self._share != 0.5)
        won, lost = counted & (self._share > 0), counted & (self._share < 1)
        return np.r_[self._first[won], self._second[lost]], np.r_[self._second[won], self._first[lost]]

    @cached_property
    def _pairs(self) -> Pairs:
        return Pairs(*number_pairs(len(self._items), self._first, self._second))

    def _low_share(self) -> Floats:
        """Each cell's share, seen from its item with the lower number."""
        return np.abs((self._first > self._second) - self._share)

    def _totals(self) -> tuple[float, float, float]:
        """The first side's wins, the ties and the second side's wins."""
        ties = float(self._weights @ (self._share == 0.5))
        wins = float(self._weights @ self._share) - ties / 2
        return wins, ties, self.nobs - wins - ties

    def _same_as(self, other: Observations) -> bool:
        if not isinstance(other, Comparisons) or not np.isclose(self.nobs, other.nobs):
            return False
        order = labels.look_up(other._items, self._items)
        if len(order) != len(self._items) or (order < 0).any():
            return False
        tallies = []
        for data in (self, other._replaced(_first=order[other._first], _second=order[other._second])):
            pairs, share = data._pairs, data._low_share()
            parts = [sums(pairs.of_cell, data._weights * part) for part in (share, share == 0.5, 1 - share)]
            tallies.append(np.array([pairs.low, pairs.high, *parts]))
        return tallies[0].shape == tallies[1].shape and np.allclose(tallies[0], tallies[1], rtol=1e-10)
