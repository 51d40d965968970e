"""What every reader of rankings produces: one (ranking, item, level) triple for each item that is listed."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from pairstat._typing import Bools, Floats, Ints
from pairstat.errors import check_choice, listing


class LongRows(NamedTuple):
    """The source rows of long data that belong to a ranking, and beside each the first row of that ranking."""

    rows: Ints
    first: Ints


class SortedEntries(NamedTuple):
    """Entries by ranking, best first; which are level with the one before; and the weight of the repeats removed."""

    owner: Ints
    entries: Ints
    tied: Bools
    repeats: float


@dataclass(frozen=True, kw_only=True)
class Placings:
    """Rankings as they were read, in any order and not yet checked."""

    source: pd.DataFrame
    items: pd.Index
    unranked: str | None

    # One value a triple. A lower level is better, and equal levels tie. A negative entry is no item.
    owner: Ints
    entries: Ints
    level: Floats | Ints

    # One value a ranking: its weight (NaN if missing), its name, and its first row of the source.
    weights: Floats
    names: pd.Index
    rows: Ints

    # What the reader left out, by the reason for it: rows of the source, and entries of rankings.
    dropped: dict[str, int] = field(default_factory=dict)
    removed: dict[str, float] = field(default_factory=dict)
    long: LongRows | None = None

    # What to do about an item that a ranking lists twice, and how the error speaks of the place and the remedy.
    repeats: str = "raise"
    repeat_place: str = "in ranking"
    repeat_remedy: str = ""

    def sorted_entries(self) -> SortedEntries:
        """The triples that name an item, sorted by ranking, level and item, with each item once in a ranking."""
        check_choice("repeats", self.repeats, ("raise", "first"))
        triples = _Triples(self.owner, self.entries, self.level)
        if self.entries.min(initial=0) < 0:
            triples = triples.take(self.entries >= 0)
        tied = triples.tied()
        # Most readers deliver the triples in order, and checking that is far cheaper than sorting.
        if not triples.is_sorted(tied):
            triples = triples.take(sort_order(*triples))
            tied = triples.tied()

        # One key for each (ranking, item), so that a repeat is two equal keys. Narrow keys sort twice as fast.
        is_narrow = len(self.weights) * len(self.items) <= np.iinfo(np.int32).max
        keys: Ints = triples.owner.astype(np.int32 if is_narrow else np.int64)
        keys *= len(self.items)
        keys += triples.entries
        ordered = np.sort(keys)
        twice = ordered[1:][ordered[1:] == ordered[:-1]]
        if not len(twice):
            return SortedEntries(triples.owner, triples.entries, tied, 0.0)
        if self.repeats == "raise":
            ranking, item = divmod(int(twice[0]), len(self.items))
            raise ValueError(
                f"Item {listing([self.items[item]])} appears twice {self.repeat_place} "
                f"{listing([self.names[ranking]])}.{self.repeat_remedy}"
            )
        # The triples are sorted best first, so the occurrence that stays is the best place.
        is_repeat = pd.Index(keys).duplicated()
        weight = float(np.nansum(self.weights[triples.owner[is_repeat]]))
        triples = triples.take(~is_repeat)
        return SortedEntries(triples.owner, triples.entries, triples.tied(), weight)


def sort_order(owner: Ints, entries: Ints, level: Floats | Ints) -> Ints:
    """The order that sorts triples by ranking, then level, then item."""
    levels, distinct = pd.factorize(level, sort=True)
    shape = (int(owner.max(initial=0)) + 1, max(len(distinct), 1), int(entries.max(initial=0)) + 1)
    if math.prod(shape) > np.iinfo(np.intp).max:
        return np.lexsort((entries, levels, owner))
    # One sort of a combined key is several times faster than one for each of the three.
    return np.argsort(np.ravel_multi_index((owner, levels, entries), shape))


class _Triples(NamedTuple):
    owner: Ints
    entries: Ints
    level: Floats | Ints

    def take(self, places: Bools | Ints) -> "_Triples":
        return _Triples(self.owner[places], self.entries[places], self.level[places])

    def tied(self) -> Bools:
        tied = np.zeros(len(self.owner), dtype=bool)
        tied[1:] = self.level[1:] == self.level[:-1]
        if tied.any():
            tied[1:] &= self.owner[1:] == self.owner[:-1]
        return tied

    def is_sorted(self, tied: Bools) -> bool:
        next_ranking = self.owner[1:] > self.owner[:-1]
        next_level = (self.owner[1:] == self.owner[:-1]) & (self.level[1:] > self.level[:-1])
        follows = next_ranking | next_level
        if tied.any():
            follows |= tied[1:] & (self.entries[1:] > self.entries[:-1])
        return bool(follows.all())
