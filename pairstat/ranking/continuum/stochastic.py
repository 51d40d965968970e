"""Proximal steps on noisy gradients, averaged until the noise is small beside the statistical error."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pairstat._solvers.point import Point
from pairstat._typing import Floats
from pairstat.ranking.continuum.admm import admm
from pairstat.ranking.continuum.lasso import Lasso
from pairstat.ranking.continuum.proximal import minimize, new_secants


class Quadratic:
    """A local model: a lasso plus the curvature ``matrix``, or without one the lasso's own metric."""

    def __init__(self, lasso: Lasso, matrix: Floats | None, by_admm: bool) -> None:
        self.lasso, self._matrix, self._by_admm = lasso, matrix, by_admm
        self._secants = new_secants(lasso.metric.layout.size)

    def times(self, vector: Floats) -> Floats:
        return self.lasso.times(vector) if self._matrix is None else self._matrix @ vector

    def length(self, vector: Floats) -> float:
        return float(vector @ self.times(vector))

    def step(self, x: Floats, gradient: Floats, rate: float) -> Floats:
        """The minimiser of gradient·d + ½ d' curvature d / rate + the penalty at x + d."""
        if self._matrix is None and not self._by_admm:
            return self.lasso.step(x, gradient, rate)

        def model(y: Floats) -> tuple[float, Floats]:
            bend = self.times(y - x) / rate
            return float((gradient + bend / 2) @ (y - x)), gradient + bend

        start, tolerance = Point(x, 0.0, gradient), 3e-4 * np.sqrt(self.lasso.metric.diagonal())
        if self._by_admm:
            return admm(model, self.lasso, start, tolerance).x
        return minimize(model, self.lasso, start, tolerance, self._secants, 200).x


@dataclass(frozen=True)
class Averaged:
    """``error`` is the root mean square Monte Carlo error of the free parameters, in standard errors."""

    x: Floats
    gradient: Floats
    converged: bool
    averaged: int
    error: float


@dataclass
class _Block:
    steps: int
    x: Floats
    gradients: Floats


def average(
    sample: Callable[[Floats], Floats],
    local_model: Callable[[], Quadratic],
    keeps_up: Callable[[], bool],
    start: Floats,
    precision: float,
    most: int,
) -> Averaged:
    """Minimise a function plus a lasso. ``sample`` gives independent estimates of the gradient, one a row, and
    ``keeps_up`` says whether those since it was last asked can be relied on.

    Steps of a fixed rate approach the optimum and then wander around it. One proximal step from their average, on
    their average gradient, has exact zeros; the spread of the rows gives its error.
    """
    x, rate, steps = start, 0.7, 0
    blocks: list[_Block] = []
    model = local_model()
    layout = model.lasso.metric.layout
    while True:
        block = _Block(max(4, steps // 6), np.zeros(len(x)), np.zeros(()))
        last, turning, travel = np.zeros(len(x)), 0.0, 1e-300
        for _ in range(block.steps):
            gradients = sample(x)
            block.x, block.gradients = block.x + x, block.gradients + gradients
            move = model.step(x, gradients.mean(axis=0), rate) - x
            # Chains cannot follow a longer move in one sweep.
            move /= max(1.0, float(np.abs(layout.theta(move)).max()) / 2)
            weighted = model.times(move)
            turning, travel = turning + float(weighted @ last), travel + float(weighted @ move)
            x, last = x + move, move
        steps += block.steps
        blocks.append(block)
        model = local_model()

        count = sum(one.steps for one in blocks)
        centre = np.sum([one.x for one in blocks], axis=0) / count
        by_row = np.sum([one.gradients for one in blocks], axis=0) / count
        gradient = by_row.mean(axis=0)
        final = model.step(centre, gradient, 1.0)
        selected = int(np.count_nonzero(final[layout.n_linear :]))
        freedom = min(layout.n_linear + selected, max(len(layout.first), layout.n_linear))
        drift = model.length(final - centre) / freedom
        shaken = (model.step(centre, gradient + (row - gradient) / len(by_row) ** 0.5, 1.0) - final for row in by_row)
        noise = sum(map(model.length, shaken)) / freedom / (len(by_row) - 1)
        if not keeps_up():
            blocks.clear()
        # Steps that keep reversing, by more than noise explains, are overshooting.
        elif turning < -0.55 * travel and travel / block.steps > 4 * count * noise * freedom * rate**2:
            rate *= 0.6
            blocks.clear()
        elif drift > max(2 * noise, precision**2 / 4):
            blocks.pop(0)
        elif noise <= precision**2 and count >= 8:
            return Averaged(final, gradient, True, count, float(np.sqrt(noise)))
        if steps >= most:
            return Averaged(final, gradient, False, count, float(np.sqrt(noise + drift)))
