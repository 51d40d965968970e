"""How contests are stored, and what the models do with them. `Comparisons` adds the readers and the tables."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from pairstat._arrays import sums
from pairstat._caching import cached_property
from pairstat._kernels.graphs import number_pairs
from pairstat._typing import Bools, Floats, Ints, Label, Labels
from pairstat.data import labels
from pairstat.data.observations import SAME_TOTAL, Observations
from pairstat.data.outcomes import Outcomes, Sides
from pairstat.errors import listing

OutcomeReader: TypeAlias = Callable[[pd.DataFrame, Sides], Outcomes]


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
class ContestCells(Observations):
    """In cell i, item ``first[i]`` took ``share[i]`` of a win from item ``second[i]``; a share of 0.5 is a tie.

    ``pair``, ``reader`` and ``weights_column`` say how the source was read, so that held-out rows can be read in the
    same way; ``reading`` says it in words.
    """

    first: Ints
    second: Ints
    share: Floats
    pair: tuple[Label, Label]
    reader: OutcomeReader
    reading: str
    weights_column: Label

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
        return replace(
            self,
            first=self.second,
            second=self.first,
            share=1 - self.share,
            pair=self.pair[::-1],
            reader=_SwappedReader(self.reader),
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
        # Each kept item's position among the kept ones.
        place = (np.cumsum(kept) - 1).astype(np.int32)
        return replace(
            part, first=place[part.first], second=place[part.second], items=self.items[kept], dropped=dropped
        )

    def edges(self, *, ties: bool) -> tuple[Ints, Ints]:
        counted = self.weights > 0
        if not ties:
            counted &= self.share != 0.5
        # Any share of a win is an edge, so a tie is one each way.
        won = counted & (self.share > 0)
        lost = counted & (self.share < 1)
        return np.r_[self.first[won], self.second[lost]], np.r_[self.second[won], self.first[lost]]

    @cached_property
    def pairs(self) -> Pairs:
        """The distinct pairs that met."""
        return Pairs(*number_pairs(len(self.items), self.first, self.second))

    def low_share(self) -> Floats:
        """Each cell's share, seen from its item with the lower number."""
        # This is 1 - share where the first item is the higher, and share where it is not.
        return np.abs((self.first > self.second) - self.share)

    def totals(self) -> Totals:
        """The first side's wins, the ties and the second side's wins."""
        ties = float(self.weights @ (self.share == 0.5))
        # The weighted shares count each tie as half a win.
        wins = float(self.weights @ self.share) - ties / 2
        return Totals(wins, ties, self.nobs - wins - ties)

    def same_as(self, other: Observations) -> bool:
        if not isinstance(other, ContestCells) or not np.isclose(self.nobs, other.nobs):
            return False
        place = labels.look_up(other.items, self.items)
        if len(place) != len(self.items) or (place < 0).any():
            return False
        mine = _by_pair(self)
        theirs = _by_pair(replace(other, first=place[other.first], second=place[other.second]))
        return mine.shape == theirs.shape and np.allclose(mine, theirs, rtol=SAME_TOTAL)


def _by_pair(data: ContestCells) -> Floats:
    """A column for each pair: its two items, the low one's share, the ties and the high one's share."""
    share = data.low_share()
    totals = [sums(data.pairs.of_cell, data.weights * part) for part in (share, share == 0.5, 1 - share)]
    return np.array([data.pairs.low, data.pairs.high, *totals])
