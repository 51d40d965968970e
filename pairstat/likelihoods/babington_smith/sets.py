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

# A set's count is a sum of weights of both signs. Below this share of the largest weight, it has cancelled to zero.
_CANCELLED = 1e-13
# The rankings are cut into up to this many pieces for threads, and each piece fills a matrix of its own.
_PIECES = 8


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
        """The members of one set."""
        return self.members[self.offsets[index] : self.offsets[index + 1]]

    def select(self, chosen: Bools | Ints) -> "Sets":
        """Some of the sets, by a mask or by their numbers."""
        sizes = self.sizes[chosen]
        members = self.members[ranges(self.offsets[:-1][chosen], sizes)]
        return Sets(self.n_items, members, offsets_of(sizes), self.counts[chosen])

    def counted(self, counts: Floats) -> "Sets":
        """The same sets with other counts."""
        return Sets(self.n_items, self.members, self.offsets, counts)

    def together(self) -> Floats:
        """For each pair, the total count of the sets that hold both."""
        untied = np.zeros(len(self.members), dtype=np.uint8)
        upper = orderings.precedence(self.members, untied, self.offsets, self.counts, self.n_items)
        return upper + upper.T


class Statistics:
    """What the likelihood needs of some rankings, whatever their weights.

    A ranking's probability is the weight of the pairs seen in order, times Z of each block whose order is unseen,
    over Z of the set on offer. So its log has a term +log Z for each such block, and a term -log Z for the offer.

    Attributes
    ----------
    distinct : The distinct rankings.
    of_row : Which of them each row is.
    sets : The distinct sets of all the terms, with counts of zero.
    """

    def __init__(self, rankings: Rankings) -> None:
        self.distinct, self.of_row = rankings.distinct
        data = self.distinct
        n_items = len(rankings.items)
        n_rankings = len(data.weights)
        self._tied = data.tied.view(np.uint8)

        lengths = data.lengths()
        if (lengths == n_items).all():
            offer_members = np.arange(n_items)
            offer_sizes = np.array([n_items])
            offer_of = np.zeros(n_rankings, dtype=np.int64)
        else:
            # One sort puts the members of every ranking in order.
            offer_members = np.sort(data.owner() * n_items + data.entries) % n_items
            offer_sizes = lengths
            offer_of = np.arange(n_rankings)

        # An entry is `tied` if it is level with the one before it.
        is_next_tied = np.append(data.tied[1:], False)
        block_starts = np.flatnonzero(~data.tied & is_next_tied)
        block_sizes = np.flatnonzero(data.tied & ~is_next_tied) + 1 - block_starts
        block_owners = np.searchsorted(data.offsets, block_starts, side="right") - 1

        members = np.concatenate([offer_members, data.entries[ranges(block_starts, block_sizes)]]).astype(np.int32)
        offsets = offsets_of(np.concatenate([offer_sizes, block_sizes]))
        examples, numbered = number_rows(members, offsets)
        self.sets = Sets(n_items, members, offsets, np.zeros(len(offsets) - 1)).select(examples)

        # The terms: first each ranking's offer, and then the blocks.
        self._ranking_of = np.concatenate([np.arange(n_rankings), block_owners])
        self._set_of = np.concatenate([numbered[offer_of], numbered[len(offer_sizes) :]])
        self._signs = np.concatenate([-np.ones(n_rankings), np.ones(len(block_starts))])

    @property
    def incidence(self) -> sparse.csr_array:
        """The sign of each set's log Z (column) in each distinct ranking's log-probability (row)."""
        shape = (len(self.distinct.weights), len(self.sets))
        return sparse.csr_array((self._signs, (self._ranking_of, self._set_of)), shape=shape)

    def weights(self, by_row: Floats) -> Floats:
        """Each distinct ranking's weight."""
        return sums(self.of_row, by_row, len(self.distinct.weights))

    def counted_sets(self, weights: Floats) -> Sets:
        """The sets whose counts do not vanish. A set of one item has log Z = 0, and is left out too."""
        counts = sums(self._set_of, self._signs * weights[self._ranking_of], len(self.sets))
        is_kept = (np.abs(counts) > _CANCELLED * weights.max()) & (self.sets.sizes > 1)
        return self.sets.counted(counts).select(is_kept)

    def offered(self, weights: Floats) -> Bools:
        """Which pairs were ever on offer together."""
        offer_of = self._set_of[: len(weights)]
        offers = self.sets.counted(sums(offer_of, weights, len(self.sets)))
        return offers.together() > 0

    def before(self, weights: Floats) -> Floats:
        """How often j was seen before k."""
        data = self.distinct
        n_items = self.sets.n_items
        work = float(np.square(data.lengths()).sum()) / 2

        def count_piece(rows: slice) -> Floats:
            offsets = data.offsets[rows.start : rows.stop + 1]
            return orderings.precedence(data.entries, self._tied, offsets, weights[rows], n_items)

        pieces = spans(len(weights), work - _PIECES * n_items**2, _PIECES)
        return np.asarray(sum(run_all(count_piece, pieces, work)))

    def log_probabilities(self, theta: Floats, log_z: Floats) -> Floats:
        """Of each distinct ranking, given every set's log Z."""
        data = self.distinct
        seen = orderings.energies(data.entries, self._tied, data.offsets, log_weights(theta))
        return seen + sums(self._ranking_of, self._signs * log_z[self._set_of], len(seen))
