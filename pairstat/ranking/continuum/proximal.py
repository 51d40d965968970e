"""A proximal quasi-Newton method: limited-memory BFGS whose initial metric is a lasso's exact proximal step."""

import numpy as np

from pairstat._kernels.secants import Secants
from pairstat._progress import tick
from pairstat._solvers.point import Point, Smooth
from pairstat._typing import Floats
from pairstat.ranking.continuum.lasso import Lasso


def new_secants(size: int) -> Secants:
    """As long a memory as repays its cost. It describes the smooth function alone, so it serves a whole path."""
    return Secants(max(5, min(60, size + 5, 2_000_000 // size)), size)


def minimize(
    function: Smooth, lasso: Lasso, start: Point, tolerance: Floats, secants: Secants, most: int = 3000
) -> Point:
    """Minimise ``function + lasso`` until no entry of the smallest subgradient exceeds its tolerance."""
    x, value, gradient = start.x, start.value, start.gradient
    penalty, longest = lasso.value(x), 2.0
    for iteration in range(most):
        slope = lasso.slope(x, gradient)
        if (np.abs(slope) <= tolerance).all():
            return Point(x, value, gradient, True, iteration)
        tick()
        reduced = slope.copy()
        secants.first_loop(reduced)
        target = lasso.step(x, gradient + (reduced - slope))
        retreat = x - target
        secants.second_loop(retreat)
        candidate = x - retreat
        lasso.confine(candidate, target)
        direction = candidate - x
        if not (promise := _change(lasso, x, gradient, direction)) < 0:
            secants.count //= 2
            direction = lasso.step(x, gradient) - x
            promise = _change(lasso, x, gradient, direction)
        reach = np.abs(direction[lasso.n_linear :]).max(initial=0)
        length = 1.0 if reach <= longest else longest / reach
        for _ in range(40):
            trial = x + length * direction
            new_value, new_gradient = function(trial)
            new_penalty = lasso.value(trial)
            secants.remember(trial - x, new_gradient - gradient)
            rise = new_value + new_penalty - value - penalty
            if rise <= 1e-4 * length * promise + 1e-13 * abs(value):
                break
            length *= max(0.1, -length * promise / (2 * (rise - length * promise))) if rise > 0 > promise else 0.5
        else:
            break
        x, value, gradient, penalty = trial, new_value, new_gradient, new_penalty
    return Point(x, value, gradient, False, iteration)


def _change(lasso: Lasso, x: Floats, gradient: Floats, direction: Floats) -> float:
    """The first-order change in the objective, summed so that it does not drown in the penalty's rounding."""
    gamma, moved = x[lasso.n_linear :], direction[lasso.n_linear :]
    return float(gradient @ direction + lasso.thresholds @ (np.abs(gamma + moved) - np.abs(gamma)))
