"""The exact normalisers: log Z of each set, and the pair probabilities that are its gradient."""

import numpy as np

from pairstat import limits
from pairstat._kernels import subsets
from pairstat._kernels.enumeration import enumerate_orderings
from pairstat._threads import run_all, spans
from pairstat._typing import Floats, Ints
from pairstat.ranking.log_table import LogTable
from pairstat.ranking.sets import Sets, log_weights

# Above this size two tables at once would pass a gibibyte.
_LARGEST_IN_THREADS = 22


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
    """The subset recursion. Where its products underflow, the table is made again on logarithms."""

    def __init__(self, sets: Sets) -> None:
        self.sets, self._cost = sets, recursion_cost(sets)
        self._used = np.flatnonzero(np.bincount(sets.members, minlength=1)).astype(np.int32)
        self._masks = None
        if len(sets) and self._cost == table_cost(len(self._used)):
            bits = np.int64(1) << np.searchsorted(self._used, sets.members)
            self._masks = np.add.reduceat(bits, sets.offsets[:-1])

    def __call__(self, theta: Floats, with_pairs: bool = True) -> tuple[Floats, Floats]:
        """Each set's log Z, and the sum over the sets of count × P(j before k)."""
        sets, weights = self.sets, np.exp(log_weights(theta))
        log_z, before = np.empty(len(sets)), np.zeros(theta.shape)
        if self._masks is not None:
            if not subsets.shared_table(weights, self._used, self._masks, sets.counts, log_z, before, with_pairs):
                log_z[:] = _on_logarithms(theta, self._used, self._masks, sets.counts, before if with_pairs else None)
        elif len(sets):
            largest = int(sets.sizes.max())

            def part(chosen: slice) -> tuple[Ints, Floats]:
                offsets, own = sets.offsets[chosen.start : chosen.stop + 1], np.zeros(theta.shape)
                arguments = (sets.counts[chosen], largest, log_z[chosen], own, with_pairs)
                return chosen.start + subsets.own_tables(weights, sets.members, offsets, *arguments), own

            # Pieces stay short, so that Ctrl-C is answered between them.
            pieces = spans(len(sets), self._cost - 8 * theta.size, most=max(8, int(self._cost / 2e8)))
            for failed, own in run_all(part, pieces, self._cost * (largest <= _LARGEST_IN_THREADS)):
                before += own
                for index in failed:
                    everything, count = np.array([(1 << int(sets.sizes[index])) - 1]), sets.counts[index : index + 1]
                    log_z[index] = _on_logarithms(theta, sets.of(index), everything, count, before)[0]
        return log_z, before


def _on_logarithms(theta: Floats, members: Ints, masks: Ints, counts: Floats, before: Floats | None) -> Floats:
    block = np.ix_(members, members)
    table = LogTable(theta[block])
    if before is not None:
        before[block] += table.marginals(masks, counts)[0]
    return table.values[masks]
