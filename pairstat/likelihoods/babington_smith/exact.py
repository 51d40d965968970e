"""The exact normalisers: log Z of each set, and the pair probabilities that are its gradient."""

import functools

import numpy as np

from pairstat import limits
from pairstat._kernels import subsets
from pairstat._kernels.enumeration import enumerate_orderings
from pairstat._threads import run_all, spans
from pairstat._typing import Floats, Ints
from pairstat.likelihoods.babington_smith.log_table import LogTable
from pairstat.likelihoods.babington_smith.sets import Sets, log_weights

# From this size, threads share the blocks of one table.
_LEAST_SPLIT = 18


def table_cost(sizes: Ints | int) -> Floats:
    """The steps that a table over each number of items takes, its set-up included."""
    return np.asarray(sizes * (2.0 ** np.minimum(sizes, 100) + 40))


def recursion_cost(sets: Sets) -> float:
    """The steps of the cheaper way: one table for all the sets, or one for each."""
    used = int(np.count_nonzero(np.bincount(sets.members, minlength=1)))
    own = float(table_cost(sets.sizes).sum())
    return min(own, float(table_cost(used))) if used <= limits.EXACT_ITEMS else own


class Enumeration:
    """Sums over every permutation of every set."""

    def __init__(self, sets: Sets) -> None:
        self.sets = sets

    def __call__(self, theta: Floats, with_pairs: bool = True) -> tuple[Floats, Floats]:
        """Each set's log Z, and the sum over the sets of count × P(j before k)."""
        log_z, before = np.empty(len(self.sets)), np.zeros_like(theta)
        for index, count in enumerate(self.sets.counts):
            block = np.ix_(self.sets.of(index), self.sets.of(index))
            log_z[index], probabilities = enumerate_orderings(log_weights(theta[block]))
            before[block] += count * probabilities
        return log_z, before


class Recursion:
    """The subset recursion: one table for all the sets, or one for each."""

    def __init__(self, sets: Sets) -> None:
        self.sets, self._cost = sets, recursion_cost(sets)
        used = np.flatnonzero(np.bincount(sets.members, minlength=1)).astype(np.int32)
        self._shared = None
        if len(sets) and self._cost == table_cost(len(used)):
            masks = np.add.reduceat(np.int64(1) << np.searchsorted(used, sets.members), sets.offsets[:-1])
            order = np.argsort(masks)
            self._shared = (used, masks[order], sets.counts[order]), np.argsort(order)

    def __call__(self, theta: Floats, with_pairs: bool = True) -> tuple[Floats, Floats]:
        """Each set's log Z, and the sum over the sets of count × P(j before k)."""
        sets, weights = self.sets, np.exp(log_weights(theta))
        if self._shared is not None:
            log_z, before = _one_table(theta, weights, *self._shared[0], with_pairs)
            return log_z.take(self._shared[1]), before
        log_z, before = np.empty(len(sets)), np.zeros(theta.shape)
        largest = min(int(sets.sizes.max(initial=0)), _LEAST_SPLIT - 1)

        def part(chosen: slice) -> tuple[Ints, Floats]:
            offsets, own = sets.offsets[chosen.start : chosen.stop + 1], np.zeros(theta.shape)
            arguments = (sets.counts[chosen], largest, log_z[chosen], own, with_pairs)
            return chosen.start + subsets.own_tables(weights, sets.members, offsets, *arguments), own

        # Pieces stay short, so that Ctrl-C is answered between them.
        pieces = spans(len(sets), self._cost - 8 * theta.size, most=max(8, int(self._cost / 2e8)))
        for left, own in run_all(part, pieces, self._cost) if len(sets) else []:
            before += own
            for at in left.tolist():
                everything = np.array([(1 << int(sets.sizes[at])) - 1])
                (log_z[at],), own = _one_table(theta, weights, sets.of(at), everything, sets.counts[[at]], with_pairs)
                before += own
        return log_z, before


@functools.cache
def _waves(split: int) -> list[list[int]]:
    """The blocks of a table, grouped so that those of one group can run at once."""
    return [[block for block in range(1 << split) if block.bit_count() == bits] for bits in range(split + 1)]


def _one_table(
    theta: Floats, weights: Floats, members: Ints, masks: Ints, counts: Floats, with_pairs: bool
) -> tuple[Floats, Floats]:
    """Subsets of ``members``, sorted by mask. Where the products underflow, the table is made again on logarithms."""
    split = 0 if len(members) < _LEAST_SPLIT else 4 if len(members) < 21 else 6
    table, log_z, work = subsets.Table(weights, members, split), np.empty(len(masks)), 1 << len(members) + 5
    for wave in _waves(split):
        run_all(table.forward, wave, work)
    block = (slice(None),) if len(members) == len(theta) else np.ix_(members, members)
    before, backward = np.zeros(theta.shape), functools.partial(table.backward, masks=masks, counts=counts)
    if table.read(masks, log_z):
        for wave in _waves(split)[::-1] if with_pairs else []:
            before[block] += sum(run_all(backward, wave, work))
        return log_z, before
    del table, backward
    logs = LogTable(theta[block])
    if with_pairs:
        before[block] = logs.marginals(masks, counts)[0]
    return logs.values[masks], before
