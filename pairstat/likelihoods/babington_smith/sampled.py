"""The sampled normaliser: persistent chains, and log Z carried from one θ to the next."""

from dataclasses import dataclass

import numpy as np

from pairstat._typing import Floats, Ints
from pairstat.likelihoods.babington_smith.annealing import DEFAULT_PRECISION, anneal
from pairstat.likelihoods.babington_smith.chains import MIXED, Chains
from pairstat.likelihoods.babington_smith.sets import Sets, log_weights

# There is about one chain an observation. Cheap chains are added, up to this many steps a sweep and this many each.
_CHEAP_SWEEP = 2e6
_MOST_CHAINS_AN_OBSERVATION = 40
# Fewer chains could not measure their own error, and more items in all of them would fill the memory.
_FEWEST_CHAINS = 256
_MOST_ITEMS_IN_CHAINS = 2e6
# An error of `precision` standard errors takes 1 / precision² plain draws an observation. A sweep's conditional
# probabilities are taken to be worth this many.
_DRAWS_A_SWEEP = 5
_FEWEST_SWEEPS = 8
# Chains that remember more than this of the last estimates take a longer stride: more sweeps for each estimate.
_LAGGING = 2 * MIXED
_LONGEST_STRIDE = 64
# The strides in which chains catch up with a θ that they have not been following.
_CATCHING_UP = 6
# Pair probabilities are averaged until the chains remember no more than this of their start, or for this many sweeps.
_FORGOTTEN = MIXED / 2
_LONGEST_MEASUREMENT = 400
# Two models are linked by reweighting only while the ratios keep this share of the draws.
_LEAST_LINKED_SHARE = 0.6
# A cap against overflow. A link with such a ratio is refused anyway.
_LARGEST_LOG_RATIO = 30
# With an effective sample size below this share of the draws, the standard error of log Z is itself unreliable.
_LEAST_EFFECTIVE_SHARE = 0.3


def trouble_with(memory: float, effective_share: float = 1.0, disagrees: bool = False) -> str | None:
    """Why a sampled answer should not be trusted, if it should not."""
    if memory > MIXED:
        return f"the chains mix poorly (an item's place keeps a correlation of {memory:.2f})"
    if effective_share < _LEAST_EFFECTIVE_SHARE:
        return f"the effective sample size for log Z collapsed to {effective_share:.1%} of the draws"
    if disagrees:
        return "the chains mix poorly (fresh annealed draws disagree with them)"
    return None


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
        return trouble_with(self.memory, self.effective_share, self.disagrees)


@dataclass(frozen=True)
class _Node:
    """A model at which log Z was found, with draws from it."""

    log_weights: Floats
    orders: Ints
    # Each group's Σ count × P(j before k).
    before: Floats
    # The value at the last annealing, and each group's own total of the links since.
    anchor: SampledValue
    changes: Floats


@dataclass(frozen=True)
class _Link:
    """Each group's change in Σ count × log Z between two models, and the effective share of the draws behind it."""

    changes: Floats
    effective_share: float


class SampledNormalizer:
    """One run of sampling for some large sets. It has state, so each fit or path makes its own.

    ``sweeps`` counts those that `estimate` has made, and ``sweeps_needed`` is how many reach the ``precision``.
    """

    def __init__(self, sets: Sets, precision: float, rng: np.random.Generator) -> None:
        self.sets = sets
        self.precision = precision
        self._rng = rng
        size = float(sets.sizes.max())
        observations = np.abs(sets.counts).sum()
        cheap = min(_CHEAP_SWEEP / size**2, _MOST_CHAINS_AN_OBSERVATION * observations)
        wanted = max(observations, cheap * (DEFAULT_PRECISION / precision) ** 2)
        most = max(_FEWEST_CHAINS, _MOST_ITEMS_IN_CHAINS / size)
        self.chains = Chains(sets, np.clip(wanted, _FEWEST_CHAINS, most), rng)
        self.sweeps_needed = max(_FEWEST_SWEEPS, int(observations / self.chains.count / precision**2 / _DRAWS_A_SWEEP))
        self.sweeps = 0
        self._node: _Node | None = None
        self._stride = 1
        self._places = self.chains.places()

    def estimate(self, theta: Floats) -> Floats:
        """Advance the chains. Returns each group's estimate of the sum over the sets of count × P(j before k)."""
        self.sweeps += self._stride
        # The first half of a stride lets the chains catch up with θ.
        discarded = self._stride // 2
        self.chains.advance(theta, discarded)
        return np.asarray(np.mean([self.chains.sweep(theta) for _ in range(self._stride - discarded)], axis=0))

    def keeps_up(self) -> bool:
        """Whether the chains have mixed since this was last asked. If not, each `estimate` sweeps twice as often."""
        memory = self.chains.memory_of(self._places)
        self._places = self.chains.places()
        if memory <= _LAGGING or self._stride >= _LONGEST_STRIDE or self.sweeps == 0:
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
        chains = self.chains
        last = self._node
        if not is_settled and last is None:
            chains.settle(theta)
        chains.advance(theta, self._stride * (1 if is_settled else _CATCHING_UP))
        before, memory = self._measure(theta, self._stride * (effort or self.sweeps_needed))
        weights = log_weights(theta)
        link = None if last is None else self._link(last, weights, before)
        if last is None or link is None:
            anchor = self._annealed(theta, memory)
            changes = np.zeros(chains.n_groups)
            effective_share = min(anchor.effective_share, 1.0)
        else:
            anchor = last.anchor
            changes = last.changes + link.changes
            effective_share = min(anchor.effective_share, link.effective_share)
        self._node = _Node(weights, chains.orders.copy(), before, anchor, changes)
        error = float(np.sqrt(anchor.error**2 + changes.var(ddof=1) / len(changes)))
        return SampledValue(anchor.value + changes.mean(), error, effective_share, memory, anchor.disagrees)

    def _annealed(self, theta: Floats, memory: float) -> SampledValue:
        found = anneal(self.chains, theta, self.precision, self._rng)
        value = float(self.sets.counts @ found.log_z)
        error = float(np.sqrt(self.sets.counts**2 @ found.variance))
        return SampledValue(value, error, found.effective_share, memory, found.disagrees)

    def _measure(self, theta: Floats, batch: int) -> tuple[Floats, float]:
        """Each group's mean pair probabilities at θ, and the chains' memory. The sweeps double until they mix."""
        chains = self.chains
        earlier = chains.places()
        total = np.zeros((chains.n_groups, *theta.shape))
        sweeps = 0
        while True:
            for _ in range(batch):
                total += chains.sweep(theta)
            sweeps += batch
            memory = chains.memory_of(earlier)
            if memory <= _FORGOTTEN or sweeps >= _LONGEST_MEASUREMENT:
                return total / sweeps, memory
            batch = sweeps

    def _link(self, last: _Node, weights: Floats, before: Floats) -> _Link | None:
        """Reweights both ends' draws to the model halfway between; or None, if they are too far apart.

        With D an ordering's gain in log-weight, log Z₁ - log Z₀ = log E₀ exp(D / 2) - log E₁ exp(-D / 2), which is
        the geometric bridge (Meng and Wong, 1996). The means of D come from the precise pair probabilities, and the
        draws give only what is left.
        """
        chains = self.chains
        gain = weights - last.log_weights
        changes = np.tensordot(last.before + before, gain, 2) / 2
        effective_share = 1.0
        for sign, orders in ((1, last.orders), (-1, chains.orders)):
            log_ratios = sign * chains.deviations(chains.energies(gain, orders)) / 2
            log_ratios = np.clip(log_ratios, -_LARGEST_LOG_RATIO, _LARGEST_LOG_RATIO)
            ratios = np.exp(log_ratios)
            effective_share = min(effective_share, float(ratios.mean() ** 2 / np.mean(ratios**2)))
            mean = chains.set_means(ratios)[chains.set_of]
            # The second term is zero on average. It gives each group its own part in the error of log(mean).
            changes += sign * (np.log(mean) + (ratios - log_ratios - mean) / mean) @ chains.weights
        return _Link(changes, effective_share) if effective_share >= _LEAST_LINKED_SHARE else None
