"""Proximal steps on noisy gradients, averaged until the noise is small beside the statistical error.

This is stochastic approximation with a fixed step size and averaging (Polyak and Juditsky, 1992). Lengths are measured
by the curvature, so a squared length over the number of free parameters is in squared standard errors.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pairstat._solvers.point import Point
from pairstat._typing import Floats
from pairstat.likelihoods.babington_smith.annealing import CERTAIN
from pairstat.likelihoods.babington_smith.layout import PairLayout
from pairstat.ranking.continuum.admm import admm
from pairstat.ranking.continuum.lasso import Lasso
from pairstat.ranking.continuum.proximal import minimize, new_secants

# A local model is solved to this many standard errors, far below any Monte Carlo error; or for so many iterations.
_MODEL_TOLERANCE = 3e-4
_MODEL_ITERATIONS = 200
# Short of Newton's step, since the curvature is approximate and the chains lag. It is cut whenever steps overshoot.
_FIRST_STEP_SIZE = 0.7
_STEP_SIZE_CUT = 0.6
# Chains cannot follow a longer move of θ in one sweep.
_LONGEST_STEP = 2.0
# A block has at least so many steps, and grows to this part of all the steps so far, so that checks stay cheap.
_LEAST_BLOCK = 4
_BLOCKS_IN_HISTORY = 6
# An average of fewer steps cannot show that they have stopped drifting.
_LEAST_AVERAGED = 8
# Noise alone gives successive steps a correlation of about -step_size / 2. Steps overshoot if theirs is below this,
# and their squared length is so many times what noise explains.
_OVERSHOOT_CORRELATION = -0.55
_OVERSHOOT_LENGTH = 4
# The average still holds the approach if its squared distance from the optimum exceeds both this multiple of the
# noise and this share of the squared precision.
_DRIFT_OVER_NOISE = 2
_DRIFT_OVER_PRECISION = 0.25


class Quadratic:
    """A local model: a lasso plus the curvature ``matrix``, or without one the lasso's own metric."""

    def __init__(self, lasso: Lasso, matrix: Floats | None, by_admm: bool) -> None:
        self.lasso = lasso
        self._matrix = matrix
        self._by_admm = by_admm
        self._secants = new_secants(lasso.metric.layout.size)

    def times(self, vector: Floats) -> Floats:
        """The curvature's product."""
        return self.lasso.times(vector) if self._matrix is None else self._matrix @ vector

    def squared_length(self, vector: Floats) -> float:
        return float(vector @ self.times(vector))

    def step(self, x: Floats, gradient: Floats, step_size: float) -> Floats:
        """x + d for the d that minimises gradient·d + ½ d' curvature d / step_size + the penalty at x + d."""
        if self._matrix is None and not self._by_admm:
            return self.lasso.step(x, gradient, step_size)

        def model(y: Floats) -> tuple[float, Floats]:
            gradient_change = self.times(y - x) / step_size
            return float((gradient + gradient_change / 2) @ (y - x)), gradient + gradient_change

        start = Point(x, 0.0, gradient)
        tolerance = _MODEL_TOLERANCE * np.sqrt(self.lasso.metric.diagonal())
        if self._by_admm:
            return admm(model, self.lasso, start, tolerance).x
        return minimize(model, self.lasso, start, tolerance, self._secants, _MODEL_ITERATIONS).x


@dataclass(frozen=True)
class Averaged:
    """An estimate, and the mean gradient of the ``averaged`` steps that gave it.

    ``error`` is the root mean square Monte Carlo error of the free parameters, in standard errors.
    """

    x: Floats
    gradient: Floats
    converged: bool
    averaged: int
    error: float


class _Block(NamedTuple):
    """Some steps under one local model: where they ended, and sums over them."""

    steps: int
    end: Floats
    sum_of_x: Floats
    sum_of_gradients: Floats
    # Of each step with itself, and with the one before.
    sum_of_squares: float
    sum_of_lagged_products: float


class _Estimate(NamedTuple):
    """One proximal step from the mean of some blocks, on their mean gradient."""

    x: Floats
    gradient: Floats
    steps: int
    n_free: int
    # For each free parameter: the squared length of that step, and its Monte Carlo variance.
    drift: float
    noise: float


def _run_block(sample: Callable[[Floats], Floats], model: Quadratic, x: Floats, step_size: float, steps: int) -> _Block:
    """Take ``steps`` proximal steps from x."""
    layout = model.lasso.metric.layout
    sum_of_x: Floats = np.zeros(len(x))
    sum_of_gradients: Floats = np.zeros(())
    sum_of_squares = 0.0
    sum_of_lagged_products = 0.0
    last_step: Floats = np.zeros(len(x))
    for _ in range(steps):
        gradients = sample(x)
        sum_of_x = sum_of_x + x
        sum_of_gradients = sum_of_gradients + gradients

        step = model.step(x, gradients.mean(axis=0), step_size) - x
        step /= max(1.0, _share_of_longest(layout, x, step))
        weighted_step = model.times(step)
        sum_of_squares += float(weighted_step @ step)
        sum_of_lagged_products += float(weighted_step @ last_step)
        x = x + step
        last_step = step
    return _Block(steps, x, sum_of_x, sum_of_gradients, sum_of_squares, sum_of_lagged_products)


def _share_of_longest(layout: PairLayout, x: Floats, step: Floats) -> float:
    """A step's length as a share of the longest allowed. A pair whose order is certain may move by half its θ."""
    moves = np.abs(layout.theta(step))
    if moves.max() <= _LONGEST_STEP:
        return float(moves.max()) / _LONGEST_STEP
    sizes = np.abs(layout.theta(x))
    return float((moves / np.where(sizes > CERTAIN, sizes / 2, _LONGEST_STEP)).max())


def _estimate(blocks: list[_Block], model: Quadratic) -> _Estimate:
    layout = model.lasso.metric.layout
    steps = sum(block.steps for block in blocks)
    mean_x = np.sum([block.sum_of_x for block in blocks], axis=0) / steps
    replicates = np.sum([block.sum_of_gradients for block in blocks], axis=0) / steps
    gradient = replicates.mean(axis=0)
    x = model.step(mean_x, gradient, 1.0)

    # θ has no more free parameters than pairs.
    n_selected = int(np.count_nonzero(x[layout.n_linear :]))
    n_free = min(layout.n_linear + n_selected, max(len(layout.first), layout.n_linear))
    drift = model.squared_length(x - mean_x) / n_free

    # Each replicate's departure, scaled to the error of their mean, is put through the same step.
    sum_of_squares = 0.0
    for replicate in replicates:
        perturbed = gradient + (replicate - gradient) / len(replicates) ** 0.5
        sum_of_squares += model.squared_length(model.step(mean_x, perturbed, 1.0) - x)
    noise = sum_of_squares / n_free / (len(replicates) - 1)
    return _Estimate(x, gradient, steps, n_free, drift, noise)


def _overshoots(block: _Block, estimate: _Estimate, step_size: float) -> bool:
    """Whether the block's steps keep reversing, by more than noise explains."""
    reverses = block.sum_of_lagged_products < _OVERSHOOT_CORRELATION * block.sum_of_squares
    square_from_noise = estimate.steps * estimate.noise * estimate.n_free * step_size**2
    return reverses and block.sum_of_squares / block.steps > _OVERSHOOT_LENGTH * square_from_noise


def average(
    sample: Callable[[Floats], Floats],
    local_model: Callable[[], Quadratic],
    keeps_up: Callable[[], bool],
    start: Floats,
    precision: float,
    max_steps: int,
) -> Averaged:
    """Minimise a function plus a lasso, to a Monte Carlo error of ``precision`` standard errors.

    ``sample`` gives independent estimates of the gradient, one a row, and ``keeps_up`` says whether those since it was
    last asked can be relied on.

    Steps of a fixed size approach the optimum and then wander around it. One proximal step from their average, on
    their average gradient, has exact zeros; the spread of the rows gives its error.
    """
    x = start
    step_size = _FIRST_STEP_SIZE
    steps = 0
    blocks: list[_Block] = []
    model = local_model()
    while True:
        block = _run_block(sample, model, x, step_size, max(_LEAST_BLOCK, steps // _BLOCKS_IN_HISTORY))
        x = block.end
        steps += block.steps
        blocks.append(block)
        model = local_model()
        estimate = _estimate(blocks, model)

        if not keeps_up():
            blocks.clear()
        elif _overshoots(block, estimate, step_size):
            step_size *= _STEP_SIZE_CUT
            blocks.clear()
        elif estimate.drift > max(_DRIFT_OVER_NOISE * estimate.noise, _DRIFT_OVER_PRECISION * precision**2):
            # The oldest block is the farthest from the optimum.
            blocks.pop(0)
        elif estimate.noise <= precision**2 and estimate.steps >= _LEAST_AVERAGED:
            error = float(np.sqrt(estimate.noise))
            return Averaged(estimate.x, estimate.gradient, converged=True, averaged=estimate.steps, error=error)
        if steps >= max_steps:
            error = float(np.sqrt(estimate.noise + estimate.drift))
            return Averaged(estimate.x, estimate.gradient, converged=False, averaged=estimate.steps, error=error)
