"""How rankings are stored, and what the models do with them. `Rankings` adds the readers and the tables."""

from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._arrays import offsets_of, ranges, sums
from pairstat._caching import cached_property
from pairstat._kernels.graphs import number_rows
from pairstat._typing import Bools, Ints, Labels, PerRow
from pairstat.data import labels
from pairstat.data.columns import number_groups, per_row
from pairstat.data.observations import SAME_TOTAL, Observations, counts_note
from pairstat.data.placings import LongRows, Placings
from pairstat.data.tables import detached_index, no_columns
from pairstat.errors import check_choice, listing

Count = TypeVar("Count", int, float)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RankedLists(Observations):
    """Ranking i lists ``entries[offsets[i]:offsets[i + 1]]``, best first, as positions in ``items``.

    ``tied`` marks an entry that is level with the one before it. A *block* is an entry with those that are tied to
    it; its entries are sorted. ``names`` labels the rankings, and ``long`` is set if the source is in long form.
    ``removed`` counts the entries that cleaning took out or moved, by the reason for it and with weights.
    """

    entries: Ints
    tied: Bools
    offsets: Ints
    unranked: str | None
    names: pd.Index
    long: LongRows | None = None
    removed: dict[str, float] = field(default_factory=dict)

    @classmethod
    def from_placings(cls, placings: Placings) -> Self:
        """Sort and check what a reader found, and drop the rankings that are no observation."""
        check_choice("unranked", placings.unranked, (None, "below", "absent"))
        found = placings.sorted_entries()
        lengths = np.bincount(found.owner, minlength=len(placings.weights))
        is_empty = np.isnan(placings.weights) | (lengths == 0)
        # An item that was alone on offer came first whatever its ability.
        is_alone = ~is_empty & (lengths == 1) if placings.unranked == "absent" else np.zeros_like(is_empty)
        usable = ~is_empty & ~is_alone
        dropped = _added(
            placings.dropped,
            {"that are empty or lack a weight": int(is_empty.sum()), "with only one item": int(is_alone.sum())},
        )
        if len(placings.items) == 1:
            raise ValueError(f"Rankings need at least two items, but there is only {listing(placings.items)}.")
        if not (placings.weights[usable] > 0).any():
            raise ValueError(" ".join(["The data hold no rankings.", *counts_note("Rows dropped", dropped)]))
        rankings = cls(
            items=placings.items,
            weights=placings.weights,
            rows=placings.rows,
            source=placings.source,
            dropped=dropped,
            entries=found.entries.astype(np.int32, copy=False),
            tied=found.tied,
            offsets=offsets_of(lengths),
            unranked=placings.unranked,
            names=placings.names,
            long=placings.long,
            removed=_added(placings.removed, {"repeated": found.repeats}),
        )
        return rankings if usable.all() else rankings.select(usable)

    @classmethod
    def from_codes(cls, orders: Ints, items: pd.Index) -> Self:
        """Complete orderings, one a row, as positions in ``items``."""
        count, size = orders.shape
        names = pd.RangeIndex(count)
        return cls(
            items=items,
            weights=np.ones(count),
            rows=np.arange(count),
            source=no_columns(count),
            dropped={},
            entries=orders.astype(np.int32).ravel(),
            tied=np.zeros(orders.size, dtype=bool),
            offsets=np.arange(count + 1, dtype=np.int64) * size,
            unranked=None,
            names=names,
        )

    def removal_notes(self) -> list[str]:
        return super().removal_notes() + counts_note("Entries cleaned", self.removed)

    def lengths(self) -> Ints:
        """How many items each ranking lists."""
        return np.diff(self.offsets)

    def owner(self) -> Ints:
        """The ranking of each entry."""
        return np.repeat(np.arange(len(self.weights)), self.lengths())

    def block_starts(self) -> Ints:
        """The first entry of each block."""
        return np.flatnonzero(~self.tied)

    def block_bounds(self) -> tuple[Ints, Ints]:
        """For each entry, where its block starts and where the next one does."""
        bounds = np.append(self.block_starts(), len(self.entries))
        block = np.cumsum(~self.tied) - 1
        return bounds[block], bounds[block + 1]

    def complete(self) -> Bools:
        """Which rankings list every item, without ties."""
        has_tie = np.logical_or.reduceat(self.tied, self.offsets[:-1])
        complete: Bools = (self.lengths() == len(self.items)) & ~has_tie
        return complete

    def kind(self) -> str:
        """The kind of rankings in a few words, such as "top-k, with ties"."""
        kinds = []
        if (self.lengths() < len(self.items)).any():
            kinds.append({None: "incomplete", "below": "top-k", "absent": "subsets"}[self.unranked])
        if self.tied.any():
            kinds.append("with ties")
        return ", ".join(kinds) or "complete"

    def completed(self) -> Self:
        """The same rankings with all that was on offer listed: the rest of a top-k ballot is a last tie."""
        size = len(self.items)
        lengths = self.lengths()
        short = lengths < size
        if self.unranked == "absent" or not short.any():
            return self
        if self.unranked is None and self.weights[short].any():
            raise ValueError(self._say_what_unranked_means(short))
        limits.require(len(lengths) * size, limits.DENSE_CELLS, "rankings times items on top-k ballots")
        unlisted = np.ones((len(lengths), size), dtype=bool)
        unlisted[self.owner(), self.entries] = False
        # Each ranking now fills a row of `size` places: first its own entries, then the unlisted items in order.
        is_listed = (np.arange(size) < lengths[:, None]).ravel()
        entries = np.empty(unlisted.size, dtype=np.int32)
        entries[is_listed] = self.entries
        entries[~is_listed] = np.broadcast_to(np.arange(size, dtype=np.int32), unlisted.shape)[unlisted]
        tied = (np.arange(size) > lengths[:, None]).ravel()
        tied[is_listed] = self.tied
        return replace(self, entries=entries, tied=tied, offsets=np.arange(len(lengths) + 1) * size)

    def _say_what_unranked_means(self, short: Bools) -> str:
        first = int(np.argmax(short))
        lacks = self.items.delete(self.entries[self.offsets[first] : self.offsets[first + 1]])
        return (
            f"{int(short.sum()):,} of the {len(short):,} rankings leave items out (ranking "
            f"{listing(self.names[[first]])} lacks {listing(lacks, 3)}), so say what that means where you "
            "read them: unranked='below' if the items were on offer and rank below the listed ones, as on "
            "a top-k ballot, or unranked='absent' if they were not on offer. Or keep the complete ones with "
            ".drop_incomplete()."
        )

    @cached_property
    def distinct(self) -> tuple[Self, Ints]:
        """The distinct completed rankings, in an order that the order of the rows does not affect, and each row's."""
        full = self.completed()
        # The lowest bit of a key tells a tie from a strict order of the same items.
        examples, numbered = number_rows(2 * full.entries + full.tied, full.offsets)
        return full.select(examples).reweighted(sums(numbered, self.weights)).keeping([]), numbered

    def aligned(self, items: pd.Index) -> Self:
        """The same rankings, numbered by another index of items that includes theirs."""
        if items.equals(self.items):
            return self
        return self._renumbered(labels.positions(self.items, items, "items in the rankings"), items)

    def among(self, kept: Bools) -> Self:
        part = self._renumbered(np.where(kept, np.cumsum(kept) - 1, -1), self.items[kept])
        lost = len(self.rows) - len(part.rows)
        return replace(part, dropped=self.dropped | {"with too few items in the largest component": lost})

    def _renumbered(self, places: Ints, items: pd.Index) -> Self:
        """The rankings with each item at its place in ``items``, or left out if that is negative."""
        placings = Placings(
            source=self.source,
            items=items,
            unranked=self.unranked,
            owner=self.owner(),
            entries=places[self.entries],
            level=np.cumsum(~self.tied, dtype=np.int64),
            weights=self.weights,
            names=self.names,
            rows=self.rows,
            dropped=self.dropped,
            long=self.long,
            removed=self.removed,
        )
        return self.from_placings(placings)

    def select(self, cells: Bools | Ints) -> Self:
        lengths = self.lengths()[cells]
        places = ranges(self.offsets[:-1][cells], lengths)
        return replace(
            self,
            entries=self.entries[places],
            tied=self.tied[places],
            offsets=offsets_of(lengths),
            weights=self.weights[cells],
            rows=self.rows[cells],
            names=self.names[cells],
        )

    def keeping(self, columns: Labels) -> Self:
        return replace(super().keeping(columns), names=detached_index(self.names))

    def group_codes(self, groups: PerRow | None, what: str = "groups") -> Ints | None:
        if groups is None or self.long is None:
            return super().group_codes(groups, what)
        # Long data take one value a ranking, as well as one a row.
        count = len(self.weights)
        if pd.api.types.is_list_like(groups) and np.size(np.asarray(groups, dtype=object)) == count != len(self.source):
            values = per_row(pd.DataFrame(index=self.names), groups, what)
            return number_groups(values, np.arange(count), self.names, what)
        values = per_row(self.source, groups, what)
        of_row = number_groups(values, self.long.rows, self.source.index, what)
        of_ranking = number_groups(values, self.long.first, self.source.index, what)
        if not np.array_equal(of_row, of_ranking):
            raise ValueError(f"{what} must be the same for all rows of a ranking.")
        return super().group_codes(groups, what)

    def edges(self, *, ties: bool) -> tuple[Ints, Ints]:
        # An order is transitive, so edges between neighbouring blocks reach all that it shows.
        full = self.completed()
        if not full.weights.all():
            full = full.select(full.weights > 0)
        has_predecessor = np.ones(len(full.entries), dtype=bool)
        has_predecessor[full.offsets[:-1]] = False
        # The rest of a top-k ballot is no tie that anyone declared, so its items are not linked to each other.
        all_declared = len(full.entries) == self.lengths()[self.weights > 0].sum()
        if all_declared and (ties or not full.tied.any()):
            # A tie links both ways, so one edge from each entry to the next is enough.
            later = np.flatnonzero(has_predecessor)
            level = later[full.tied[later]]
            return full.entries[np.r_[later - 1, level]], full.entries[np.r_[later, level - 1]]

        # Each entry loses to every entry of the block before its own.
        starts = full.block_starts()
        block = np.cumsum(~full.tied) - 1
        later = np.flatnonzero(has_predecessor[starts][block])
        block_before = block[later] - 1
        sizes = np.diff(starts)[block_before]
        winners = full.entries[ranges(starts[block_before], sizes)]
        losers = full.entries[np.repeat(later, sizes)]
        if not ties:
            return winners, losers
        level = np.flatnonzero(self.tied & (self.weights > 0)[self.owner()])
        one = self.entries[level - 1]
        other = self.entries[level]
        return np.r_[winners, one, other], np.r_[losers, other, one]

    def same_as(self, other: Observations) -> bool:
        if not isinstance(other, RankedLists) or set(other.items) != set(self.items):
            return False
        mine, theirs = (data.select(data.weights > 0).distinct[0] for data in (self, other.aligned(self.items)))
        return (
            np.array_equal(mine.entries, theirs.entries)
            and np.array_equal(mine.tied, theirs.tied)
            and np.array_equal(mine.offsets, theirs.offsets)
            and np.allclose(mine.weights, theirs.weights, rtol=SAME_TOTAL)
        )


def _added(counts: dict[str, Count], more: dict[str, Count]) -> dict[str, Count]:
    """The sum of two sets of counts, without the reasons that never applied."""
    totals = {reason: counts.get(reason, 0) + more.get(reason, 0) for reason in counts | more}
    return {reason: total for reason, total in totals.items() if total}
