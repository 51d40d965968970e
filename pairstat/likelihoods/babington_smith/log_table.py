"""Everything about one set of items that a table of log Z(S) over its subsets gives."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pairstat._arrays import sums
from pairstat._kernels import log_table as kernels
from pairstat._progress import tick
from pairstat._typing import Floats, Ints
from pairstat.likelihoods.babington_smith.sets import log_weights

# A kernel call takes this many subsets or draws, so that Ctrl-C is answered between calls.
_CHUNK = 1 << 18


class Marginals(NamedTuple):
    """Sums over some sets of count × a probability."""

    # That k comes before j, at [k, j].
    before: Floats
    # That item j takes each place, at [j, place].
    places: Floats
    # That the ordering begins with the members of a subset, by its mask.
    prefixes: Floats


class LogTable:
    """log Z of every subset or, with ``best_only``, the log-weight of its best ordering.

    The log-weight of j coming after a subset is a sum over its members. That is tabulated for the lower half of the
    items and for the upper half, so that it takes two look-ups.
    """

    def __init__(self, theta: Floats, *, best_only: bool = False) -> None:
        self._size = len(theta)
        self._best_only = best_only
        half = self._size // 2
        self._low_members = _membership(half)
        self._high_members = _membership(self._size - half)
        self._low = self._low_members @ log_weights(theta[:half])
        self._high = self._high_members @ log_weights(theta[half:])
        self.values = np.zeros(1 << self._size)
        for start, stop in _chunks(len(self.values)):
            kernels.fill(self._low, self._high, self.values, best_only, start, stop)

    def marginals(self, masks: Ints, counts: Floats) -> Marginals:
        """Of the subsets ``masks``, by passing their counts down the table."""
        flow = sums(masks, counts, len(self.values))
        low_mass = np.zeros_like(self._low)
        high_mass = np.zeros_like(self._high)
        places = np.zeros((self._size, self._size))
        for start, stop in _chunks(len(flow), backwards=True):
            kernels.drain(self._low, self._high, self.values, flow, low_mass, high_mass, places, start, stop)
        before = np.concatenate([self._low_members.T @ low_mass, self._high_members.T @ high_mass])
        np.fill_diagonal(before, 0)
        return Marginals(before, places, flow)

    def orderings(self, count: int, rng: np.random.Generator) -> Ints:
        """Exact draws; or with ``best_only``, the mode."""
        orders = np.empty((count, self._size), dtype=np.int32)
        for start, stop in _chunks(count):
            uniforms = rng.random((stop - start, self._size))
            kernels.walk(self._low, self._high, self.values, uniforms, self._best_only, orders[start:stop])
        return orders


def _membership(bits: int) -> Floats:
    """1 at [subset, item] if the subset holds the item."""
    return np.asarray((np.arange(1 << bits)[:, None] >> np.arange(bits)) & 1, dtype=np.float64)


def _chunks(count: int, backwards: bool = False) -> Iterator[tuple[int, int]]:
    starts = range(0, count, _CHUNK)
    for start in reversed(starts) if backwards else starts:
        tick()
        yield start, min(start + _CHUNK, count)
