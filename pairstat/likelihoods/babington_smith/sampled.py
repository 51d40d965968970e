"""The sampled normaliser: persistent chains, and log Z carried from one θ to the next."""

from dataclasses import dataclass

import numpy as np

from pairstat._typing import Floats, Ints
from pairstat.likelihoods.babington_smith.annealing import DEFAULT_PRECISION, LEAST_EFFECTIVE_SHARE, anneal
from pairstat.likelihoods.babington_smith.chains import MIXED, Chains
from pairstat.likelihoods.babington_smith.sets import Sets, log_weights

# Two models are linked by reweighting only while the weights keep this share of the draws.
_LEAST_LINKED_SHARE = 0.6
_LONGEST_STRIDE = 64


@dataclass(frozen=True)
class SampledValue:
    """Σ count × log Z with its Monte Carlo standard error, and what says whether to trust it."""

    value: float
    error: float
    effective_share: float
    memory: float
    disagrees: bool

    @property
    def trouble(self) -> str | None:
        """Why the value should not be trusted, if it should not."""
        if self.memory > MIXED:
            return f"the chains mix poorly (an item's place keeps a correlation of {self.memory:.2f})"
        if self.effective_share < LEAST_EFFECTIVE_SHARE:
            return f"the effective sample size for log Z collapsed to {self.effective_share:.1%} of the draws"
        return "the chains mix poorly (fresh annealed draws disagree with them)" if self.disagrees else None


@dataclass(frozen=True)
class _Node:
    """A model with draws from it. ``values`` is each group's own total of the links since the last annealing."""

    log_weights: Floats
    orders: Ints
    before: Floats
    values: Floats
    anchor: SampledValue


class SampledNormalizer:
    """One run of sampling for some large sets. It has state, so each fit or path makes its own."""

    def __init__(self, sets: Sets, precision: float, rng: np.random.Generator) -> None:
        self.sets, self.precision, self._rng = sets, precision, rng
        size, observations = float(sets.sizes.max()), np.abs(sets.counts).sum()
        # About one chain an observation; more where chains are cheap, and fewer where they would fill the memory.
        spare = min(2e6 / size**2, 40 * observations) * (DEFAULT_PRECISION / precision) ** 2
        self.chains = Chains(sets, np.clip(max(observations, spare), 256, max(256, 2e6 / size)), rng)
        self.sweeps_needed = max(8, int(observations / self.chains.count / precision**2 / 5))
        self._node: _Node | None = None
        self._stride, self._places = 1, self.chains.places()
        self.sweeps = 0

    def estimate(self, theta: Floats) -> Floats:
        """Advance the chains. Returns each group's estimate of the sum over the sets of count × P(j before k)."""
        self.sweeps += self._stride
        self.chains.advance(theta, self._stride // 2)
        return np.asarray(np.mean([self.chains.sweep(theta) for _ in range((self._stride + 1) // 2)], axis=0))

    def keeps_up(self) -> bool:
        """Whether the chains have mixed since this was last asked. If not, each `estimate` sweeps twice as often."""
        memory, self._places = self.chains.memory_of(self._places), self.chains.places()
        if memory <= 2 * MIXED or self._stride >= _LONGEST_STRIDE or not self.sweeps:
            return True
        self._stride *= 2
        return False

    @property
    def expected_before(self) -> Floats:
        """The sum over the sets of count × P(j before k), at the θ of the last `log_z`."""
        assert self._node is not None
        return np.asarray(self._node.before.mean(axis=0))

    def log_z(self, theta: Floats, *, is_settled: bool, effort: int | None = None) -> SampledValue:
        """Σ count × log Z. After the first, each is linked to the last, so that differences are precise.

        ``effort`` is how many estimates make a gradient precise enough, if that is known.
        """
        chains, node = self.chains, self._node
        if not is_settled and node is None:
            chains.settle(theta)
        chains.advance(theta, self._stride * (1 if is_settled else 6))
        before, memory = self._measure(theta, self._stride * (effort or self.sweeps_needed))
        weights = log_weights(theta)
        link = None if node is None else self._link(node, weights, before)
        if node is None or link is None:
            found = anneal(chains, theta, self.precision, self._rng)
            error = float(np.sqrt(self.sets.counts**2 @ found.variance))
            anchor = SampledValue(
                float(self.sets.counts @ found.log_z), error, found.effective_share, memory, found.disagrees
            )
            values, share = np.zeros(chains.n_groups), 1.0
        else:
            anchor, values, share = node.anchor, node.values + link[0], link[1]
        self._node = _Node(weights, chains.orders.copy(), before, values, anchor)
        error = float(np.sqrt(anchor.error**2 + values.var(ddof=1) / len(values)))
        return SampledValue(
            anchor.value + values.mean(), error, min(anchor.effective_share, share), memory, anchor.disagrees
        )

    def _measure(self, theta: Floats, batch: int) -> tuple[Floats, float]:
        """Each group's mean pair probabilities at θ, over at least as many sweeps as the chains take to mix."""
        chains, total, sweeps = self.chains, np.zeros(()), 0
        earlier = chains.places()
        while True:
            for _ in range(batch):
                total = total + chains.sweep(theta)
            sweeps += batch
            batch = sweeps
            if (memory := chains.memory_of(earlier)) <= MIXED / 2 or sweeps >= 400:
                return total / sweeps, memory

    def _link(self, node: _Node, weights: Floats, before: Floats) -> tuple[Floats, float] | None:
        """Each group's change in Σ count × log Z, by reweighting both ends' draws to the model halfway between.

        The mean change in log-weight comes from the precise pair probabilities; the draws give only what is left.
        """
        chains, gap = self.chains, weights - node.log_weights
        change, share = np.tensordot(node.before + before, gap, 2) / 2, 1.0
        for sign, orders in ((1, node.orders), (-1, chains.orders)):
            logs = np.clip(sign * chains.deviations(chains.energies(gap, orders)) / 2, -30, 30)
            ratios = np.exp(logs)
            share = min(share, float(ratios.mean() ** 2 / np.mean(ratios**2)))
            mean = chains.set_means(ratios)[chains.set_of]
            change += sign * (np.log(mean) + (ratios - logs - mean) / mean) @ chains.weights
        return (change, share) if share >= _LEAST_LINKED_SHARE else None
