"""Markov chains on the orderings of large sets."""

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
# A kernel call does at most this many steps, so that Ctrl-C is answered between calls.
_STEPS_A_CALL = 5e7


class Chains:
    """About ``count`` chains, shared among the sets in proportion to their counts, in identical independent groups.

    Arrays have one row a group. Groups are the units of threading, and their spread measures Monte Carlo error.
    """

    def __init__(self, sets: Sets, count: float, rng: np.random.Generator) -> None:
        self.sets, self._rng = sets, rng
        self.n_groups = 8 if 8 * len(sets) <= 2 * count else 4
        shares = np.abs(sets.counts) / np.abs(sets.counts).sum()
        self._copies = np.maximum(np.rint(shares * count / self.n_groups), 1).astype(np.int64)
        self.set_of = np.repeat(np.arange(len(sets)), self._copies)
        limits.require(
            self.n_groups * int(sets.sizes @ self._copies), limits.DENSE_CELLS // 2, "items in all the chains"
        )
        self.layout = sets.select(self.set_of)
        self.weights = (sets.counts / self._copies)[self.set_of]
        self.count = self.n_groups * len(self.set_of)
        self.work = self.n_groups * float(np.square(self.layout.sizes).sum())
        self._together = sets.together()
        self._untied = np.zeros(len(self.layout.members), dtype=np.uint8)
        self._streams = rng.integers(2**64, size=(self.n_groups, len(self.set_of)), dtype=np.uint64)
        self.orders = np.empty((self.n_groups, len(self.layout.members)), dtype=np.int32)
        self.restart(np.arange(sets.n_items), 0.0)

    def _each_group(self, task: Callable[[int], Answer]) -> list[Answer]:
        return run_all(task, range(self.n_groups), self.work)

    def restart(self, place: Floats | Ints, concentration: float) -> None:
        """Exact draws from the Mallows model whose centre sorts the items by ``place``."""
        layout = self.layout
        chain = np.repeat(np.arange(len(layout)), layout.sizes)
        self.orders[:] = layout.members[np.lexsort((place[layout.members], chain))]
        self._each_group(
            lambda group: samplers.draw_mallows(concentration, self.orders[group], layout.offsets, self._streams[group])
        )

    def _move(self, theta: Floats, before: Floats | None) -> None:
        tick()
        # Clipping keeps a product of two odds finite; past it, the kernel falls back on theta itself.
        odds, layout = np.where(np.abs(theta) < 300, np.exp(-np.clip(theta, -300, 300)), np.nan), self.layout
        calls = int(self.work / self.n_groups / _STEPS_A_CALL) + 1
        for chosen in np.array_split(np.arange(len(layout)), min(calls, len(layout))):
            start, stop = chosen[0], chosen[-1] + 1

            def part(group: int, start: int = start, stop: int = stop) -> None:
                chains = (self.orders[group], layout.offsets[start : stop + 1], self._streams[group, start:stop])
                tally = None if before is None else before[group]
                samplers.sweep(theta, odds, layout.members, *chains, self.weights[start:stop], tally)

            self._each_group(part)

    def advance(self, theta: Floats, sweeps: int = 1) -> None:
        """Move every item of every chain, ``sweeps`` times."""
        for _ in range(sweeps):
            self._move(theta, None)

    def sweep(self, theta: Floats) -> Floats:
        """Advance once. Returns each group's estimate of the sum over the sets of count × P(j before k)."""
        before = np.zeros((self.n_groups, *theta.shape))
        self._move(theta, before)
        both = (before - before.transpose(0, 2, 1) + self._together) / 2
        if len(self.sets) == 1 and self.sets.sizes[0] == len(theta):
            # An item's expected rank is far steadier seen from its own move than from everyone else's.
            shift = (before - both).mean(axis=2)
            both += shift[:, :, None] - shift[:, None, :]
        return np.asarray(both)

    def settle(self, theta: Floats) -> float:
        """Ease the chains from wherever they are to θ, and run until they have mixed. Returns `memory_of`."""
        for share in np.linspace(0.1, 1, 10):
            self.advance(share * theta)
        for sweeps in (8, 16, 32, 64, 128, 256):
            earlier = self.places()
            self.advance(theta, sweeps)
            if (memory := self.memory_of(earlier)) < MIXED / 4:
                break
        return memory

    def energies(self, values: Floats, orders: Ints | None = None) -> Floats:
        """For each chain, the sum of values[j, k] over j before k."""
        chosen, offsets = self.orders if orders is None else orders, self.layout.offsets
        return np.array(
            self._each_group(lambda group: orderings.energies(chosen[group], self._untied, offsets, values))
        )

    def set_means(self, by_chain: Floats) -> Floats:
        """Each set's mean over its chains."""
        return np.asarray(sums(self.set_of, by_chain.mean(axis=0)) / self._copies)

    @property
    def per_set(self) -> Ints:
        """How many chains each set has."""
        return np.asarray(self._copies * self.n_groups)

    def deviations(self, by_chain: Floats) -> Floats:
        """Departures from each set's mean, scaled so that their mean square is unbiased for the variance."""
        factor = np.sqrt(self.per_set / (self.per_set - 1))
        return np.asarray((by_chain - self.set_means(by_chain)[self.set_of]) * factor[self.set_of])

    def places(self) -> Floats:
        """Where each member of each chain stands, from 0 (first) to 1, laid out as ``layout.members``."""
        layout = self.layout
        chain = np.repeat(np.arange(len(layout)), layout.sizes)
        position = np.argsort(chain * layout.n_items + self.orders, axis=1) - layout.offsets[chain]
        return np.asarray(position / (layout.sizes[chain] - 1))

    def memory_of(self, earlier: Floats) -> float:
        """The largest correlation, beyond chance, of an item's place now with its place ``earlier``."""
        now, then = (places - places.mean(axis=0) for places in (self.places(), earlier))
        members = self.layout.members
        shared, own, other, squares = (
            sums(members, values.sum(axis=0)) for values in (now * then, now**2, then**2, (now * then) ** 2)
        )
        return float(np.max(np.maximum(shared - 3 * np.sqrt(squares), 0) / np.sqrt(own * other + 1e-300)))
