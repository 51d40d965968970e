"""A proximal quasi-Newton method: limited-memory BFGS whose initial metric is a lasso's exact proximal step.

As in the orthant-wise method of Andrew and Gao (2007), the secants act on the least subgradient, and a step is
projected back to one orthant. Here it is the proximal step that chooses the orthant.
"""

import numpy as np

from pairstat._kernels.secants import Secants
from pairstat._progress import tick
from pairstat._solvers.point import Point, Smooth
from pairstat._typing import Floats
from pairstat.ranking.continuum.lasso import Lasso

# The memory holds a few more secants than there are parameters, within these limits and so many numbers in all.
_MIN_SECANTS = 5
_MAX_SECANTS = 60
_MAX_MEMORY = 2_000_000
# No γ moves farther in one step: a pair's curvature can change by a factor of e² over that distance.
_LONGEST_STEP = 2.0
# Armijo's condition asks for this share of the first-order decrease.
_ARMIJO = 1e-4
# The relative rounding error of the function, with room to spare.
_ROUNDING = 1e-13
# Each backtrack at least halves the step, so after these nothing is left of it.
_MAX_BACKTRACKS = 40
# One backtrack keeps at least this share of the step, since the parabola may fit badly.
_DEEPEST_CUT = 0.1


def new_secants(size: int) -> Secants:
    """As long a memory as repays its cost. It describes the smooth function alone, so it serves a whole path."""
    capacity = min(size + _MIN_SECANTS, _MAX_SECANTS, _MAX_MEMORY // size)
    return Secants(max(capacity, _MIN_SECANTS), size)


def minimize(
    function: Smooth, lasso: Lasso, start: Point, tolerance: Floats, secants: Secants, max_iterations: int = 3000
) -> Point:
    """Minimise ``function + lasso`` until no entry of the least subgradient exceeds its tolerance."""
    point = start
    for iteration in range(max_iterations):
        subgradient = lasso.least_subgradient(point.x, point.gradient)
        if (np.abs(subgradient) <= tolerance).all():
            return Point(point.x, point.value, point.gradient, converged=True, iterations=iteration)
        tick()
        direction = _quasi_newton_direction(lasso, point, subgradient, secants)
        slope = _slope(lasso, point, direction)
        if not slope < 0:
            # The projection spoilt the direction. The plain proximal step always descends.
            secants.count //= 2
            direction = lasso.step(point.x, point.gradient) - point.x
            slope = _slope(lasso, point, direction)
        found = _line_search(function, lasso, point, direction, slope, secants)
        if found is None:
            break
        point = found
    return Point(point.x, point.value, point.gradient, converged=False, iterations=iteration)


def _quasi_newton_direction(lasso: Lasso, point: Point, subgradient: Floats, secants: Secants) -> Floats:
    """The two-loop recursion (Nocedal, 1980), with a proximal step between the loops."""
    reduced = subgradient.copy()
    secants.first_loop(reduced)
    # The proximal step adds the penalty's part of the subgradient itself.
    proximal = lasso.step(point.x, point.gradient + (reduced - subgradient))
    ascent = point.x - proximal
    secants.second_loop(ascent)
    target = point.x - ascent
    lasso.confine(target, proximal)
    return target - point.x


def _slope(lasso: Lasso, point: Point, direction: Floats) -> float:
    """The objective's change over the whole ``direction``, were the smooth function linear."""
    return float(point.gradient @ direction) + lasso.change(point.x, direction)


def _line_search(
    function: Smooth, lasso: Lasso, point: Point, direction: Floats, slope: float, secants: Secants
) -> Point | None:
    """Backtrack until Armijo's condition holds; None if it never does. Every trial adds a secant."""
    length = np.abs(direction[lasso.n_linear :]).max(initial=0)
    step_size = 1.0 if length <= _LONGEST_STEP else _LONGEST_STEP / length
    penalty = lasso.value(point.x)
    for _ in range(_MAX_BACKTRACKS):
        x = point.x + step_size * direction
        value, gradient = function(x)
        secants.remember(x - point.x, gradient - point.gradient)
        change = value + lasso.value(x) - point.value - penalty
        linear_change = step_size * slope
        if change <= _ARMIJO * linear_change + _ROUNDING * abs(point.value):
            return Point(x, value, gradient)
        if change > 0 and slope < 0:
            # The lowest point of the parabola that has this slope and this change.
            step_size *= max(-linear_change / (2 * (change - linear_change)), _DEEPEST_CUT)
        else:
            step_size /= 2
    return None
