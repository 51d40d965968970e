"""Everything about one set of items that a table of log Z(S) over its subsets gives."""

from collections.abc import Iterator

import numpy as np

from pairstat._arrays import sums
from pairstat._kernels import log_table as kernels
from pairstat._progress import tick
from pairstat._typing import Floats, Ints
from pairstat.likelihoods.babington_smith.sets import log_weights

_CHUNK = 1 << 18


def _membership(bits: int) -> Floats:
    return np.asarray((np.arange(1 << bits)[:, None] >> np.arange(bits)) & 1, dtype=np.float64)


class LogTable:
    """log Z of every subset or, with ``best_only``, the log-weight of its best ordering."""

    def __init__(self, theta: Floats, *, best_only: bool = False) -> None:
        self._size, self._best_only = len(theta), best_only
        split = self._size // 2
        self._members = _membership(split), _membership(self._size - split)
        self._sums = self._members[0] @ log_weights(theta[:split]), self._members[1] @ log_weights(theta[split:])
        self.values = np.zeros(1 << self._size)
        for start, stop in self._chunks(len(self.values)):
            kernels.fill(*self._sums, self.values, best_only, start, stop)

    @staticmethod
    def _chunks(count: int, backwards: bool = False) -> Iterator[tuple[int, int]]:
        for start in range(0, count, _CHUNK)[:: -1 if backwards else 1]:
            tick()
            yield start, min(start + _CHUNK, count)

    def marginals(self, masks: Ints, counts: Floats) -> tuple[Floats, Floats]:
        """Over the subsets ``masks``, the sums of count × P(k before j) and of count × P(j is in each place)."""
        flow = sums(masks, counts, len(self.values))
        masses, places = [np.zeros_like(part) for part in self._sums], np.zeros((self._size, self._size))
        for start, stop in self._chunks(len(flow), backwards=True):
            kernels.drain(*self._sums, self.values, flow, masses[0], masses[1], places, start, stop)
        before = np.concatenate([members.T @ mass for members, mass in zip(self._members, masses, strict=True)])
        np.fill_diagonal(before, 0)
        return before, places

    def orderings(self, count: int, rng: np.random.Generator) -> Ints:
        """Exact draws; or with ``best_only``, the mode."""
        orders = np.empty((count, self._size), dtype=np.int32)
        for start, stop in self._chunks(count):
            uniforms = rng.random((stop - start, self._size))
            kernels.walk(*self._sums, self.values, uniforms, self._best_only, orders[start:stop])
        return orders
