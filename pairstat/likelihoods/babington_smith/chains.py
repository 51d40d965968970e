"""Markov chains on the orderings of large sets."""

import functools
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from pairstat import limits
from pairstat._arrays import sums
from pairstat._kernels import orderings, samplers
from pairstat._progress import tick
from pairstat._threads import run_all
from pairstat._typing import Floats, Ints
from pairstat.likelihoods.babington_smith.sets import Sets

Answer = TypeVar("Answer")

# A chain that still remembers this much of where it was has not mixed.
MIXED = 0.2
# Every set has a chain in every group. So there are fewer groups where that alone would be over twice the chains asked.
GROUPS = 8
_FEWER_GROUPS = 4
# A kernel call does at most this many steps, so that Ctrl-C is answered between calls.
_STEPS_A_CALL = 5e7
# Up to this size of θ, a product of two odds is finite. Past it, the kernel works on θ itself.
_LARGEST_LOG_ODDS = 300
# Chains reach θ through these shares of it, so as not to freeze in the nearest hump.
_EASING = np.linspace(0.1, 1, 10)
# They then run for ever longer, until one run leaves them with no more than this memory of its start.
_SETTLING_SWEEPS = (8, 16, 32, 64, 128, 256)
_SETTLED = MIXED / 4
# A correlation counts as memory only beyond this many standard errors, since the largest of many is taken.
_CHANCE = 3
# Stands in for a zero divisor whose dividend is zero too.
_TINY = 1e-300


class Chains:
    """About ``count`` chains, shared among the sets in proportion to their counts, in identical independent groups.

    Arrays have one row a group. Groups are the units of threading, and their spread measures Monte Carlo error.

    Attributes
    ----------
    set_of : The set of each chain of a group.
    layout : Those sets, one for each chain.
    weights : Each chain's share of its set's count, within a group.
    orders : The chains' orderings, best first, laid out as ``layout.members``.
    count : How many chains there are in all.
    work : The steps of one sweep of them all.
    """

    def __init__(self, sets: Sets, count: float, rng: np.random.Generator) -> None:
        self.sets = sets
        self.n_groups = GROUPS if GROUPS * len(sets) <= 2 * count else _FEWER_GROUPS
        shares = np.abs(sets.counts) / np.abs(sets.counts).sum()
        self._copies = np.maximum(np.rint(shares * count / self.n_groups), 1).astype(np.int64)
        n_entries = self.n_groups * int(sets.sizes @ self._copies)
        limits.require(n_entries, limits.DENSE_CELLS // 2, "items in all the chains")
        self.set_of = np.repeat(np.arange(len(sets)), self._copies)
        self.layout = sets.select(self.set_of)
        self.weights = (sets.counts / self._copies)[self.set_of]
        self.count = self.n_groups * len(self.set_of)
        self.work = self.n_groups * float(np.square(self.layout.sizes).sum())
        self._together = sets.together()
        self._untied = np.zeros(len(self.layout.members), dtype=np.uint8)
        self._streams = rng.integers(2**64, size=(self.n_groups, len(self.set_of)), dtype=np.uint64)
        self.orders = np.empty((self.n_groups, len(self.layout.members)), dtype=np.int32)
        self.restart(np.arange(sets.n_items), 0.0)

    @property
    def per_set(self) -> Ints:
        """How many chains each set has."""
        return np.asarray(self._copies * self.n_groups)

    def restart(self, place: Floats | Ints, concentration: float) -> None:
        """Exact draws from the Mallows model whose centre sorts the items by ``place``."""
        layout = self.layout
        self.orders[:] = layout.members[np.lexsort((place[layout.members], self._chain_of_entry()))]
        self._each_group(
            lambda group: samplers.draw_mallows(concentration, self.orders[group], layout.offsets, self._streams[group])
        )

    def advance(self, theta: Floats, sweeps: int = 1) -> None:
        """Move every item of every chain, ``sweeps`` times."""
        for _ in range(sweeps):
            self._move(theta, None)

    def sweep(self, theta: Floats) -> Floats:
        """Advance once. Returns each group's estimate of the sum over the sets of count × P(j before k)."""
        before = np.zeros((self.n_groups, *theta.shape))
        self._move(theta, before)
        # A pair is seen twice, at j's move and at k's, and P(j before k) = 1 - P(k before j).
        both = (before - before.transpose(0, 2, 1) + self._together) / 2
        if len(self.sets) == 1 and self.sets.sizes[0] == len(theta):
            # An item's expected rank is far steadier seen from its own move than from everyone else's.
            shift = (before - both).mean(axis=2)
            both += shift[:, :, None] - shift[:, None, :]
        return np.asarray(both)

    def settle(self, theta: Floats) -> float:
        """Ease the chains from wherever they are to θ, and run until they have mixed. Returns `memory_of`."""
        for share in _EASING:
            self.advance(share * theta)
        for sweeps in _SETTLING_SWEEPS:
            earlier = self.places()
            self.advance(theta, sweeps)
            memory = self.memory_of(earlier)
            if memory < _SETTLED:
                break
        return memory

    def energies(self, values: Floats, orders: Ints | None = None) -> Floats:
        """For each chain, the sum of values[j, k] over j before k: as it stands, or in earlier ``orders``."""
        chosen = self.orders if orders is None else orders
        offsets = self.layout.offsets
        return np.array(
            self._each_group(lambda group: orderings.energies(chosen[group], self._untied, offsets, values))
        )

    def set_means(self, by_chain: Floats) -> Floats:
        """Each set's mean over its chains."""
        return np.asarray(sums(self.set_of, by_chain.mean(axis=0)) / self._copies)

    def deviations(self, by_chain: Floats) -> Floats:
        """Departures from each set's mean, scaled so that their mean square is unbiased for the variance."""
        factor = np.sqrt(self.per_set / (self.per_set - 1))
        return np.asarray((by_chain - self.set_means(by_chain)[self.set_of]) * factor[self.set_of])

    def spread(self, by_chain: Floats) -> float:
        """The standard deviation within sets, pooled."""
        return float(np.sqrt(np.mean(self.deviations(by_chain) ** 2)))

    def places(self) -> Floats:
        """Where each member of each chain stands, from 0 (first) to 1, laid out as ``layout.members``."""
        layout = self.layout
        chain = self._chain_of_entry()
        position = np.argsort(chain * layout.n_items + self.orders, axis=1) - layout.offsets[chain]
        return np.asarray(position / (layout.sizes[chain] - 1))

    def memory_of(self, earlier: Floats) -> float:
        """The largest correlation, beyond chance, of an item's place now with its place ``earlier``."""

        def by_item(values: Floats) -> Floats:
            return sums(self.layout.members, values.sum(axis=0))

        now = self.places()
        now -= now.mean(axis=0)
        then = earlier - earlier.mean(axis=0)
        products = now * then
        # With no memory, the sum of the products has the mean 0 and the variance Σ product².
        beyond_chance = np.maximum(by_item(products) - _CHANCE * np.sqrt(by_item(products**2)), 0)
        return float(np.max(beyond_chance / np.sqrt(by_item(now**2) * by_item(then**2) + _TINY)))

    def _chain_of_entry(self) -> Ints:
        return np.repeat(np.arange(len(self.layout)), self.layout.sizes)

    def _each_group(self, task: Callable[[int], Answer]) -> list[Answer]:
        return run_all(task, range(self.n_groups), self.work)

    def _move(self, theta: Floats, before: Floats | None) -> None:
        """One sweep. Unless ``before`` is None, each group adds its conditional pair probabilities to it."""
        tick()
        odds = np.exp(-np.clip(theta, -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))
        odds[np.abs(theta) >= _LARGEST_LOG_ODDS] = np.nan
        layout = self.layout

        def move_chains(start: int, stop: int, group: int) -> None:
            offsets = layout.offsets[start : stop + 1]
            streams = self._streams[group, start:stop]
            tally = None if before is None else before[group]
            samplers.sweep(
                theta, odds, layout.members, self.orders[group], offsets, streams, self.weights[start:stop], tally
            )

        calls = int(self.work / self.n_groups / _STEPS_A_CALL) + 1
        for chosen in np.array_split(np.arange(len(layout)), min(calls, len(layout))):
            self._each_group(functools.partial(move_chains, chosen[0], chosen[-1] + 1))
