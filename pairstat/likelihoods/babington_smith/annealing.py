"""log Z of large sets, by annealed importance sampling from a Mallows model (Neal, 2001).

Chains start from exact draws of a Mallows model, whose Z is known, and follow a straight path from its θ to the one
wanted. Each stage adds its change in an ordering's log-weight to that chain's log-ratio, and the mean ratio is
unbiased for the ratio of the two Z.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from pairstat._arrays import sums
from pairstat._typing import Floats, Ints
from pairstat.likelihoods.babington_smith.chains import Chains
from pairstat.likelihoods.babington_smith.mallows_math import mallows_moments, mallows_theta, matching_concentration
from pairstat.likelihoods.babington_smith.sets import Sets, log_weights

DEFAULT_PRECISION = 0.1
# Work grows as 1 / precision², so a finer one would take ten thousand times the default's.
_FINEST_PRECISION = 0.001

# A pair with this weight is as good as certain: an inversion has odds of 2e-22.
CERTAIN = 50.0

# The pilot only measures the path, for which a few chains on the sets with the largest counts are enough.
_PILOT_SETS = 16
_PILOT_CHAINS = 128
# It moves the log-weights by this standard deviation a stage, in 10 to 5,000 stages.
_PILOT_STAGE = 0.5
_LONGEST_PILOT_STAGE = 0.1
_SHORTEST_PILOT_STAGE = 2e-4
# Keeps the path's length rising where the two models agree.
_LEAST_SPEED = 1e-9

# The standard error that is aimed at for Σ count × log Z, as a multiple of the precision.
_ERROR_AIMED_AT = 5
# The steps that annealing may take at the default precision: about half a second.
_BUDGET = 3e8
# Moving an item costs this many steps, beside one for each other item.
_STEPS_A_MOVE = 10
# In k stages, a path of length L gives the log-ratios a variance of about L² / k. This keeps it to a quarter.
_STAGES_A_SQUARED_LENGTH = 4
# A short path still gets up to this many stages, if that leaves this many chains.
_AMPLE_STAGES = 100
_AMPLE_CHAINS = 400
_FEWEST_STAGES = 10
_MOST_STAGES = 20_000
# Fewer chains could not measure their own error, and more items in all of them would fill the memory.
_FEWEST_CHAINS = 200
_MOST_ITEMS_IN_CHAINS = 2e7
# If the log-ratios spread further than this, the run is made again with more stages.
_WIDEST_SPREAD = 1
_ATTEMPTS = 3
_MORE_STAGES = 4

# Caps on what is exponentiated, against overflow. Past either, the effective sample size has long collapsed.
_LARGEST_LOG_RATIO = 300
_LARGEST_VARIANCE = 50
# Two means disagree if they are this many standard errors apart, and also this many standard deviations.
_DISAGREEING_ERRORS = 6
_DISAGREEING_DEVIATIONS = 0.1
# Chains that hardly move must not make a trifling difference look large.
_LEAST_DEVIATION = 0.1


def check_precision(precision: float) -> float:
    """The ``precision`` option."""
    if isinstance(precision, str | bool) or not _FINEST_PRECISION <= precision <= 1:
        raise ValueError(f"precision must be a number from {_FINEST_PRECISION} to 1, not {precision!r}.")
    return float(precision)


@dataclass(frozen=True)
class Annealed:
    """Each set's log Z with its Monte Carlo variance, and what says whether to trust them."""

    log_z: Floats
    variance: Floats
    # The ratios' effective sample size, as a share of the draws.
    effective_share: float
    # Whether the draws contradict the chains that they were checked against.
    disagrees: bool


class _Path:
    """The straight line to θ from the Mallows model whose centre puts each item at ``place``."""

    def __init__(self, place: Ints, concentration: float, theta: Floats) -> None:
        self.place = place
        self.concentration = concentration
        self._origin = mallows_theta(place, concentration)
        self._theta = theta
        # What j before k gains in log-weight over the whole path.
        self.gain = log_weights(theta) - log_weights(self._origin)

    def at(self, share: float) -> Floats:
        return np.asarray(self._origin + share * (self._theta - self._origin))


@dataclass(frozen=True)
class _Survey:
    """How long the path is up to some ``shares`` of it, in standard deviations of the log-weights."""

    shares: list[float]
    lengths: list[float]

    @property
    def length(self) -> float:
        return self.lengths[-1]

    def schedule(self, stages: int) -> Floats:
        """The shares that cut the path into stages of equal length."""
        return np.asarray(np.interp(np.linspace(0, self.length, stages + 1), self.lengths, self.shares))


def anneal(settled: Chains, theta: Floats, precision: float, rng: np.random.Generator) -> Annealed:
    """``settled`` are chains at θ. They choose the nearest Mallows model, and the result is checked against them."""
    sets = settled.sets
    path = _from_nearest_mallows(settled, _capped(settled, theta))
    survey = _survey(sets, path, rng)

    sweeps = _sweeps_in_all(settled, survey.length, precision)
    stages = max(_STAGES_A_SQUARED_LENGTH * survey.length**2, min(sweeps / _AMPLE_CHAINS, _AMPLE_STAGES))
    stages = int(np.clip(stages, _FEWEST_STAGES, _MOST_STAGES))
    most_chains = max(_FEWEST_CHAINS, _MOST_ITEMS_IN_CHAINS / sets.sizes.max())
    chains = Chains(sets, np.clip(sweeps / stages, _FEWEST_CHAINS, most_chains), rng)
    stages = max(stages, int(sweeps / chains.count))
    for _ in range(_ATTEMPTS):
        log_ratios = _follow(chains, path, survey.schedule(stages))
        spread = chains.spread(log_ratios)
        if spread < _WIDEST_SPREAD or stages >= _MOST_STAGES:
            break
        stages *= _MORE_STAGES

    centre = chains.set_means(log_ratios)
    ratios = np.exp(np.minimum(log_ratios - centre[chains.set_of], _LARGEST_LOG_RATIO))
    mean = chains.set_means(ratios)
    ratios /= mean[chains.set_of]
    scatter = chains.set_means(chains.deviations(ratios) ** 2)
    variance = scatter / chains.per_set
    origin_log_z = mallows_moments(path.concentration, sets.n_items)[0][sets.sizes]
    # Half the variance undoes the bias of a mean's logarithm, which would add up over many sets.
    log_z = origin_log_z + centre + np.log(mean) + variance / 2

    # The effective share is 1 / (1 + the ratios' variance). A sample can miss the tail that makes that variance large,
    # so it is taken to be at least half of what log-normal ratios would have.
    if_log_normal = np.expm1(min(spread**2, _LARGEST_VARIANCE))
    effective_share = 1 / (1 + max(float(np.average(scatter, weights=chains.per_set)), if_log_normal / 2))
    return Annealed(log_z, variance, effective_share, _disagree(chains, ratios, effective_share, settled, path.gain))


def _capped(settled: Chains, theta: Floats) -> Floats:
    """θ without its vast weights, if no chain goes against one. Z is the same, and the path to it far shorter."""
    is_vast = theta < -CERTAIN
    if not is_vast.any() or settled.energies(1.0 * is_vast).any():
        return theta
    return np.asarray(np.clip(theta, -CERTAIN, CERTAIN))


def _from_nearest_mallows(settled: Chains, theta: Floats) -> _Path:
    """The centre sorts the items by their mean place in the chains, and the concentration matches their inversions."""
    n_items = settled.sets.n_items
    members = settled.layout.members
    appearances = np.maximum(np.bincount(members, minlength=n_items), 1)
    mean_place = sums(members, settled.places().mean(axis=0), n_items) / appearances
    place = np.argsort(np.argsort(mean_place))
    inversions = -settled.energies(log_weights(mallows_theta(place, 1.0))).mean(axis=0)
    by_size = np.bincount(settled.layout.sizes).astype(np.float64)
    return _Path(place, matching_concentration(float(inversions.sum()), by_size), theta)


def _survey(sets: Sets, path: _Path, rng: np.random.Generator) -> _Survey:
    """A pilot run measures the path, so that every stage can change the log-weights by the same amount."""
    heaviest = np.argsort(-np.abs(sets.counts))[:_PILOT_SETS]
    pilot = Chains(sets.select(heaviest), _PILOT_CHAINS, rng)
    pilot.restart(path.place, path.concentration)
    shares = [0.0]
    lengths = [0.0]
    while shares[-1] < 1:
        speed = pilot.spread(pilot.energies(path.gain)) + _LEAST_SPEED
        stage = min(_LONGEST_PILOT_STAGE, max(_PILOT_STAGE / speed, _SHORTEST_PILOT_STAGE))
        shares.append(min(1.0, shares[-1] + stage))
        lengths.append(lengths[-1] + speed * (shares[-1] - shares[-2]))
        pilot.advance(path.at(shares[-1]))
    return _Survey(shares, lengths)


def _sweeps_in_all(settled: Chains, length: float, precision: float) -> float:
    """Chains × stages. The standard error of Σ count × log Z is about Σ |count| × length / √(chains × stages)."""
    wanted = (length * np.abs(settled.sets.counts).sum() / (_ERROR_AIMED_AT * precision)) ** 2
    budget = _BUDGET * (DEFAULT_PRECISION / precision) ** 2
    affordable = budget * settled.count / (settled.work + _STEPS_A_MOVE * settled.orders.size)
    return float(min(wanted, affordable))


def _follow(chains: Chains, path: _Path, schedule: Floats) -> Floats:
    """Takes fresh chains along the path, and returns their log-ratios."""
    chains.restart(path.place, path.concentration)
    log_ratios = np.zeros((chains.n_groups, len(chains.set_of)))
    for earlier, share in itertools.pairwise(schedule):
        log_ratios += (share - earlier) * chains.energies(path.gain)
        chains.advance(path.at(share))
    return log_ratios


def _disagree(annealed: Chains, ratios: Floats, effective_share: float, settled: Chains, gain: Floats) -> bool:
    """Chains that are caught in one hump give another mean gain than the annealed draws, which start afresh."""
    counts = settled.sets.counts
    of_annealed = annealed.energies(gain)
    of_settled = settled.energies(gain)
    difference = np.abs(counts) @ (annealed.set_means(ratios * of_annealed) - settled.set_means(of_settled))
    deviation = max(annealed.spread(of_annealed), settled.spread(of_settled), _LEAST_DEVIATION)
    error = deviation * np.sqrt(counts**2 @ (1 / (effective_share * annealed.per_set) + 1 / settled.per_set))
    allowed = max(_DISAGREEING_ERRORS * error, _DISAGREEING_DEVIATIONS * deviation * np.abs(counts).sum())
    return bool(abs(difference) > allowed)
