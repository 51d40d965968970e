"""The exact normalisers: log Z of each set, and the pair probabilities that are its gradient."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pairstat import limits
from pairstat._kernels import subsets
from pairstat._kernels.enumeration import enumerate_orderings
from pairstat._threads import run_all, spans
from pairstat._typing import Floats, Ints
from pairstat.likelihoods.babington_smith.log_table import LogTable
from pairstat.likelihoods.babington_smith.sets import Sets, log_weights

# Setting up a table takes about as long as this many further subsets.
_SET_UP = 40
# Costs are capped at this many items, far past what can be summed, so that they stay finite.
_COSTLIEST = 100
# From this many items, threads share the 16 blocks of one table.
_LEAST_SPLIT = 18
# From this many there are 64 blocks, so that each stays short.
_LEAST_FINE_SPLIT = 21
# A kernel call takes about this many steps at most, so that Ctrl-C is answered between calls.
_STEPS_A_CALL = 2e8
# Sets are cut into up to this many pieces for threads, and each piece fills a matrix of its own.
_PIECES = 8


def table_cost(sizes: Ints | int) -> Floats:
    """The steps that a table over each number of items takes, its set-up included."""
    return np.asarray(sizes * (2.0 ** np.minimum(sizes, _COSTLIEST) + _SET_UP))


def recursion_cost(sets: Sets) -> float:
    """The steps of the cheaper way: one table for all the sets, or one for each."""
    own = float(table_cost(sets.sizes).sum())
    if len(sets.used) > limits.EXACT_ITEMS:
        return own
    return min(own, float(table_cost(len(sets.used))))


class ExactSums(NamedTuple):
    """Each set's log Z, and the sum over the sets of count × P(j before k)."""

    log_z: Floats
    before: Floats


@dataclass(frozen=True)
class Subsets:
    """Sets as bit masks over the items of one table, sorted by mask. Set i stands at ``place[i]``."""

    items: Ints
    masks: Ints
    counts: Floats
    place: Ints

    @classmethod
    def of(cls, sets: Sets) -> "Subsets":
        """All the sets, in a table over the items that they use."""
        bits = np.int64(1) << np.searchsorted(sets.used, sets.members)
        masks = np.add.reduceat(bits, sets.offsets[:-1])
        order = np.argsort(masks)
        return cls(sets.used, masks[order], sets.counts[order], np.argsort(order))

    @classmethod
    def whole(cls, items: Ints, count: float = 1.0) -> "Subsets":
        """One set, in a table of its own."""
        return cls(items, np.array([(1 << len(items)) - 1]), np.array([count]), np.zeros(1, dtype=np.int64))


class TableSums(NamedTuple):
    """What one table gives, in the order of its own masks and items.

    ``onward`` is the backward pass's value at each subset: see the kernel ``subsets``. If ``on_logs``, it has been
    multiplied by the subset's Z.
    """

    log_z: Floats
    before: Floats
    onward: Floats
    on_logs: bool


class Enumeration:
    """Sums over every permutation of every set."""

    def __init__(self, sets: Sets) -> None:
        self.sets = sets

    def __call__(self, theta: Floats, with_pairs: bool = True) -> ExactSums:
        log_z = np.empty(len(self.sets))
        before = np.zeros_like(theta)
        for index, count in enumerate(self.sets.counts):
            block = np.ix_(self.sets.of(index), self.sets.of(index))
            log_z[index], probabilities = enumerate_orderings(log_weights(theta[block]))
            before[block] += count * probabilities
        return ExactSums(log_z, before)


class Recursion:
    """The subset recursion: one table for all the sets, as top-k ballots allow, or one for each."""

    def __init__(self, sets: Sets) -> None:
        self.sets = sets
        self._cost = recursion_cost(sets)
        is_shared = len(sets) > 0 and self._cost == table_cost(len(sets.used))
        self._shared = Subsets.of(sets) if is_shared else None

    def __call__(self, theta: Floats, with_pairs: bool = True) -> ExactSums:
        """Without ``with_pairs``, the backward pass is spared and ``before`` is zero."""
        if self._shared is None:
            return self._own_tables(theta, with_pairs)
        log_z, before = _among_all_items(theta, self._shared, with_pairs)
        return ExactSums(log_z.take(self._shared.place), before)

    def _own_tables(self, theta: Floats, with_pairs: bool) -> ExactSums:
        sets = self.sets
        log_z = np.empty(len(sets))
        before = np.zeros(theta.shape)
        if not len(sets):
            return ExactSums(log_z, before)
        weights = np.exp(log_weights(theta))
        largest = min(int(sets.sizes.max()), _LEAST_SPLIT - 1)

        def sum_piece(chosen: slice) -> tuple[Ints, Floats]:
            offsets = sets.offsets[chosen.start : chosen.stop + 1]
            part = np.zeros(theta.shape)
            left_out = subsets.own_tables(
                weights, sets.members, offsets, sets.counts[chosen], largest, log_z[chosen], part, with_pairs
            )
            return chosen.start + left_out, part

        most = max(_PIECES, int(self._cost / _STEPS_A_CALL))
        pieces = spans(len(sets), self._cost - _PIECES * theta.size, most)
        for left_out, part in run_all(sum_piece, pieces, self._cost):
            before += part
            # These sets are large enough to share among threads, or have underflowed.
            for index in left_out.tolist():
                items = sets.of(index)
                block = np.ix_(items, items)
                found = sum_table(theta[block], Subsets.whole(items, sets.counts[index]), with_pairs)
                log_z[index] = found.log_z[0]
                before[block] += found.before
        return ExactSums(log_z, before)


def _among_all_items(theta: Floats, sets: Subsets, with_pairs: bool) -> ExactSums:
    """`sum_table`, where θ and the answer may have more items than the table."""
    if len(sets.items) == len(theta):
        found = sum_table(theta, sets, with_pairs)
        return ExactSums(found.log_z, found.before)
    block = np.ix_(sets.items, sets.items)
    found = sum_table(theta[block], sets, with_pairs)
    before = np.zeros(theta.shape)
    before[block] = found.before
    return ExactSums(found.log_z, before)


def sum_table(theta: Floats, sets: Subsets, with_pairs: bool = True) -> TableSums:
    """One table, for θ among its items. Where the products underflow, it is made again on logarithms."""
    found = _on_products(theta, sets, with_pairs)
    if found is not None:
        return found
    table = LogTable(theta)
    if not with_pairs:
        return TableSums(table.values[sets.masks], np.zeros(theta.shape), np.empty(0), on_logs=True)
    marginals = table.marginals(sets.masks, sets.counts)
    return TableSums(table.values[sets.masks], marginals.before, marginals.prefixes, on_logs=True)


def _on_products(theta: Floats, sets: Subsets, with_pairs: bool) -> TableSums | None:
    size = len(theta)
    split = _split_bits(size)
    work = size << size
    table = subsets.Table(np.exp(log_weights(theta)), split)
    for wave in _waves(split):
        run_all(table.forward, wave, work)
    log_z = np.empty(len(sets.masks))
    if not table.read(sets.masks, log_z):
        return None
    before = np.zeros(theta.shape)
    if with_pairs:
        backward = functools.partial(table.backward, masks=sets.masks, counts=sets.counts)
        for wave in reversed(_waves(split)):
            before += functools.reduce(np.add, run_all(backward, wave, work))
    return TableSums(log_z, before, table.values, on_logs=False)


def _split_bits(size: int) -> int:
    """How many of a table's highest bits number its blocks."""
    if size < _LEAST_SPLIT:
        return 0
    return 4 if size < _LEAST_FINE_SPLIT else 6


@functools.cache
def _waves(split: int) -> list[list[int]]:
    """The blocks of a table, grouped by how many bits they have set. Those of one group can run at once."""
    return [[block for block in range(1 << split) if block.bit_count() == bits] for bits in range(split + 1)]
