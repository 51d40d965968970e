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
from pairstat.ranking.continuum.line_search import line_search, linear_change

# The memory holds a few more secants than there are parameters, within these limits and so many numbers in all.
_MIN_SECANTS = 5
_MAX_SECANTS = 60
_MAX_MEMORY = 2_000_000
# No γ moves farther in one step: a pair's curvature can change by a factor of e² over that distance.
_LONGEST_GAMMA_STEP = 2.0
# No α moves farther than this plus the largest |α|. Far past the optimum, the function is too flat for secants.
_LONGEST_ALPHA_STEP = 4.0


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
        direction = _shortened(lasso, point.x, _quasi_newton_direction(lasso, point, subgradient, secants))
        predicted = linear_change(lasso, point, direction)
        if not predicted < 0:
            # The projection spoilt the direction. The plain proximal step always descends.
            secants.count //= 2
            direction = _shortened(lasso, point.x, lasso.step(point.x, point.gradient) - point.x)
            predicted = linear_change(lasso, point, direction)
        found = line_search(function, point, direction, predicted, secants)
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


def _shortened(lasso: Lasso, x: Floats, step: Floats) -> Floats:
    """The step, cut to a length over which the curvature can be trusted."""
    layout = lasso.metric.layout
    n_linear = lasso.n_linear
    if layout.loadings is None and step @ step <= _LONGEST_GAMMA_STEP**2:
        return step
    longest_alpha_step = _LONGEST_ALPHA_STEP + np.abs(layout.alpha(x[:n_linear])).max()
    alpha_ratio = np.abs(layout.alpha(step[:n_linear])).max() / longest_alpha_step
    gamma_ratio = np.abs(step[n_linear:]).max(initial=0) / _LONGEST_GAMMA_STEP
    return step / float(max(alpha_ratio, gamma_ratio, 1))
