"""Rankings as what the likelihood needs: who was seen before whom, and weighted sets of items.

Orderings are weighed here by exp(Σ min(θ[j, k], 0)) over j before k. That is exp(½ Σ θ[j, k]) less a factor for each
pair, which cancels in every probability; it never exceeds 1, so nothing overflows.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pairstat._arrays import offsets_of, ranges, sums
from pairstat._caching import cached_property
from pairstat._kernels import orderings
from pairstat._kernels.graphs import number_rows
from pairstat._threads import run_all, spans
from pairstat._typing import Bools, Floats, Ints
from pairstat.data.rankings import Rankings


def log_weights(theta: Floats) -> Floats:
    """What an ordering's log-weight gains when j comes before k."""
    return np.minimum(theta, 0.0)


@dataclass(frozen=True)
class Sets:
    """Sets of items, each with its members sorted and with the ``count`` that multiplies its log Z."""

    n_items: int
    members: Ints
    offsets: Ints
    counts: Floats

    @classmethod
    def whole(cls, size: int) -> "Sets":
        """All the items, once."""
        return cls(size, np.arange(size, dtype=np.int32), np.array([0, size], dtype=np.int64), np.ones(1))

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def used(self) -> Ints:
        """The items that are in some set, sorted."""
        return np.flatnonzero(np.bincount(self.members, minlength=1))

    def of(self, index: int) -> Ints:
        return self.members[self.offsets[index] : self.offsets[index + 1]]

    def select(self, chosen: Bools | Ints) -> "Sets":
        sizes = self.sizes[chosen]
        members = self.members[ranges(self.offsets[:-1][chosen], sizes)]
        return Sets(self.n_items, members, offsets_of(sizes), self.counts[chosen])

    def counted(self, counts: Floats) -> "Sets":
        return Sets(self.n_items, self.members, self.offsets, counts)

    def together(self) -> Floats:
        """For each pair, the total count of the sets that hold both."""
        untied = np.zeros(len(self.members), dtype=np.uint8)
        upper = orderings.precedence(self.members, untied, self.offsets, self.counts, self.n_items)
        return upper + upper.T


class Statistics:
    """The distinct rankings, and for each the set on offer (-1) and the blocks whose order is unseen (+1)."""

    def __init__(self, rankings: Rankings) -> None:
        self.distinct, self.of_row = rankings.distinct
        data, size = self.distinct, len(rankings.items)
        self._tied = data.tied.view(np.uint8)
        count, lengths = len(data.weights), data.lengths()
        if (lengths == size).all():
            offered, offer_sizes, offer_of = np.arange(size), np.array([size]), np.zeros(count, dtype=np.int64)
        else:
            offered, offer_sizes, offer_of = (
                np.sort(data.owner() * size + data.entries) % size,
                lengths,
                np.arange(count),
            )
        starts = np.flatnonzero(~data.tied[:-1] & data.tied[1:])
        block_sizes = np.flatnonzero(data.tied & ~np.append(data.tied[1:], False)) + 1 - starts
        members = np.concatenate([offered, data.entries[ranges(starts, block_sizes)]]).astype(np.int32)
        offsets = offsets_of(np.concatenate([offer_sizes, block_sizes]))
        examples, numbered = number_rows(members, offsets)
        self.sets = Sets(size, members, offsets, np.zeros(len(offsets) - 1)).select(examples)
        self._rows = np.concatenate([np.arange(count), np.searchsorted(data.offsets, starts, side="right") - 1])
        self._set_of = np.concatenate([numbered[offer_of], numbered[len(offer_sizes) :]])
        self._signs = np.concatenate([-np.ones(count), np.ones(len(starts))])

    @property
    def incidence(self) -> sparse.csr_array:
        """Distinct rankings by sets."""
        shape = (len(self.distinct.weights), len(self.sets))
        return sparse.csr_array((self._signs, (self._rows, self._set_of)), shape=shape)

    def weights(self, by_row: Floats) -> Floats:
        """Each distinct ranking's weight."""
        return sums(self.of_row, by_row, len(self.distinct.weights))

    def counted_sets(self, weights: Floats) -> Sets:
        """The sets whose counts do not vanish."""
        counts = sums(self._set_of, self._signs * weights[self._rows], len(self.sets))
        return self.sets.counted(counts).select((np.abs(counts) > 1e-13 * weights.max()) & (self.sets.sizes > 1))

    def offered(self, weights: Floats) -> Bools:
        """Which pairs were ever on offer together."""
        count = len(weights)
        offers = self.sets.counted(sums(self._set_of[:count], weights, len(self.sets)))
        return offers.together() > 0

    def before(self, weights: Floats) -> Floats:
        """How often j was seen before k."""
        data, size = self.distinct, self.sets.n_items
        work = float(np.square(data.lengths()).sum()) / 2

        def part(rows: slice) -> Floats:
            offsets = data.offsets[rows.start : rows.stop + 1]
            return orderings.precedence(data.entries, self._tied, offsets, weights[rows], size)

        return np.asarray(sum(run_all(part, spans(len(weights), work - 8 * size**2), work)))

    def log_probabilities(self, theta: Floats, log_z: Floats) -> Floats:
        """Of each distinct ranking, given every set's log Z."""
        data = self.distinct
        seen = orderings.energies(data.entries, self._tied, data.offsets, log_weights(theta))
        return seen + sums(self._rows, self._signs * log_z[self._set_of], len(seen))
