"""log Z of large sets, by annealed importance sampling from a Mallows model (Neal, 2001)."""

import itertools
from dataclasses import dataclass

import numpy as np

from pairstat._arrays import sums
from pairstat._typing import Floats
from pairstat.likelihoods.babington_smith.chains import Chains
from pairstat.likelihoods.babington_smith.mallows_math import mallows_moments, mallows_theta, matching_concentration
from pairstat.likelihoods.babington_smith.sets import log_weights

DEFAULT_PRECISION = 0.1
# The steps that annealing may take at the default precision: about half a second.
_BUDGET = 3e8
_MOST_STAGES = 20_000
LEAST_EFFECTIVE_SHARE = 0.3


def check_precision(precision: float) -> float:
    """The ``precision`` option."""
    if isinstance(precision, str | bool) or not 0.001 <= precision <= 1:
        raise ValueError(f"precision must be a number from 0.001 to 1, not {precision!r}.")
    return float(precision)


@dataclass(frozen=True)
class Annealed:
    """Each set's log Z with its variance; the weights' effective sample size, as a share of the draws; and whether
    those draws contradict the chains that they were checked against."""

    log_z: Floats
    variance: Floats
    effective_share: float
    disagrees: bool


def anneal(settled: Chains, theta: Floats, precision: float, rng: np.random.Generator) -> Annealed:
    """``settled`` are chains at θ. They choose the nearest Mallows model, and the result is checked against them."""
    sets, layout = settled.sets, settled.layout
    seen = np.maximum(np.bincount(layout.members, minlength=sets.n_items), 1)
    place = np.argsort(np.argsort(sums(layout.members, settled.places().mean(axis=0), sets.n_items) / seen))
    inversions = -settled.energies(log_weights(mallows_theta(place, 1.0))).mean(axis=0)
    concentration = matching_concentration(float(inversions.sum()), np.bincount(layout.sizes) * 1.0)
    origin = mallows_theta(place, concentration)
    gap = log_weights(theta) - log_weights(origin)

    def spread(chains: Chains, values: Floats) -> float:
        return float(np.sqrt(np.mean(chains.deviations(values) ** 2)))

    # A pilot measures the path, so that every stage can change the log-weights by the same amount.
    pilot = Chains(sets.select(np.argsort(-np.abs(sets.counts))[:16]), 128, rng)
    pilot.restart(place, concentration)
    marks, lengths = [0.0], [0.0]
    while marks[-1] < 1:
        speed = spread(pilot, pilot.energies(gap)) + 1e-9
        marks.append(min(1.0, marks[-1] + min(0.1, max(0.5 / speed, 2e-4))))
        lengths.append(lengths[-1] + speed * (marks[-1] - marks[-2]))
        pilot.advance(origin + marks[-1] * (theta - origin))

    wanted = (lengths[-1] * np.abs(sets.counts).sum() / (5 * precision)) ** 2
    affordable = (
        _BUDGET * (DEFAULT_PRECISION / precision) ** 2 * settled.count / (settled.work + 10 * settled.orders.size)
    )
    sweeps = min(wanted, affordable)
    stages = int(np.clip(max(4 * lengths[-1] ** 2, min(sweeps / 400, 100)), 10, _MOST_STAGES))
    chains = Chains(sets, np.clip(sweeps / stages, 200, max(200, 2e7 / sets.sizes.max())), rng)
    stages = max(stages, int(sweeps / chains.count))
    for _ in range(3):
        chains.restart(place, concentration)
        logs, schedule = np.zeros(()), np.interp(np.linspace(0, lengths[-1], stages + 1), lengths, marks)
        for earlier, share in itertools.pairwise(schedule):
            logs = logs + (share - earlier) * chains.energies(gap)
            chains.advance(origin + share * (theta - origin))
        if spread(chains, logs) < 1 or stages >= _MOST_STAGES:
            break
        stages *= 4

    centre = chains.set_means(logs)
    weights = np.exp(np.minimum(logs - centre[chains.set_of], 300))
    mean = chains.set_means(weights)
    weights /= mean[chains.set_of]
    scatter = chains.set_means(chains.deviations(weights) ** 2)
    variance = scatter / chains.per_set
    # Half the variance undoes the bias of a mean's logarithm, which would add up over many sets.
    log_z = mallows_moments(concentration, sets.n_items)[0][sets.sizes] + centre + np.log(mean) + variance / 2
    effective = 1 / (
        1 + max(float(np.average(scatter, weights=chains.per_set)), np.expm1(min(spread(chains, logs) ** 2, 50)) / 2)
    )

    # Chains that are caught in one hump give other moments than the annealed draws, which start afresh.
    ours, theirs = chains.energies(gap), settled.energies(gap)
    difference = np.abs(sets.counts) @ (chains.set_means(weights * ours) - settled.set_means(theirs))
    scale = max(spread(chains, ours), spread(settled, theirs), 0.1)
    error = scale * np.sqrt(sets.counts**2 @ (1 / (effective * chains.per_set) + 1 / settled.per_set))
    return Annealed(
        log_z, variance, effective, bool(abs(difference) > max(6 * error, 0.1 * scale * np.abs(sets.counts).sum()))
    )
