"""Proximal steps on noisy gradients, averaged until the noise is small beside the statistical error."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pairstat._progress import tick
from pairstat._solvers.lasso import Lasso
from pairstat._typing import Floats

Step = Callable[[Lasso, Floats, Floats, float], Floats]
"""A solver of the lasso's quadratic model, with the arguments of `Lasso.step`."""


@dataclass(frozen=True)
class Averaged:
    """``error`` is the root mean square Monte Carlo error of the free parameters, in standard errors."""

    x: Floats
    gradient: Floats
    converged: bool
    iterations: int
    error: float


@dataclass
class _Block:
    steps: int
    x: Floats
    gradients: Floats


def average(
    sample: Callable[[Floats], Floats],
    current_lasso: Callable[[], Lasso],
    step: Step,
    start: Floats,
    precision: float,
    most: int,
) -> Averaged:
    """Minimise a function plus a lasso. ``sample`` gives independent estimates of the gradient, one a row.

    Steps of a fixed rate approach the optimum and then wander around it. One proximal step from their average, on
    their average gradient, has exact zeros; the spread of the rows gives its error.
    """
    x, rate, steps = start, 0.7, 0
    blocks: list[_Block] = []
    lasso = current_lasso()
    while True:
        block = _Block(max(4, sum(one.steps for one in blocks) // 3), np.zeros(len(x)), np.zeros(()))
        last, turning, travel = np.zeros(len(x)), 0.0, 1e-300
        for _ in range(block.steps):
            tick()
            gradients = sample(x)
            block.x, block.gradients = block.x + x, block.gradients + gradients
            move = step(lasso, x, gradients.mean(axis=0), rate) - x
            move /= max(1.0, _reach(lasso, move))
            weighted = lasso.times(move)
            turning, travel = turning + float(weighted @ last), travel + float(weighted @ move)
            x, last = x + move, move
        steps += block.steps
        blocks.append(block)
        lasso = current_lasso()

        count = sum(one.steps for one in blocks)
        centre = np.sum([one.x for one in blocks], axis=0) / count
        by_row = np.sum([one.gradients for one in blocks], axis=0) / count
        gradient = by_row.mean(axis=0)
        final = step(lasso, centre, gradient, rate)
        freedom = min(lasso.n_linear + np.count_nonzero(final[lasso.n_linear :]), max(len(x) - lasso.n_linear, lasso.n_linear))
        drift = _length(lasso, final - centre) / rate**2 / freedom
        base = lasso.step(centre, gradient, rate)
        shaken = (lasso.step(centre, gradient + (row - gradient) / len(by_row) ** 0.5, rate) - base for row in by_row)
        noise = sum(_length(lasso, change) for change in shaken) / rate**2 / freedom / (len(by_row) - 1)
        # Steps that keep reversing, by more than noise explains, are overshooting.
        if turning < -0.55 * travel and travel / block.steps > 4 * count * noise * freedom * rate**2:
            rate *= 0.6
            blocks.clear()
        elif drift > max(noise, precision**2 / 16) / 2:
            blocks.pop(0)
        elif noise <= precision**2 and count >= 8:
            return Averaged(final, gradient, True, steps, float(np.sqrt(noise)))
        if steps >= most:
            return Averaged(final, gradient, False, steps, float(np.sqrt(noise + drift)))


def _length(lasso: Lasso, vector: Floats) -> float:
    return float(vector @ lasso.times(vector))


def _reach(lasso: Lasso, move: Floats) -> float:
    """A move's size, where 1 is as far as chains can follow in one sweep."""
    return float(np.abs(lasso.metric.layout.theta(move)).max() / 2)
