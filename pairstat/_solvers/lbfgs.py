"""Limited-memory BFGS with a preconditioner that may change. SciPy's takes none.

Nocedal and Wright (2006), algorithm 7.5, with a multiple of the preconditioner as the initial inverse Hessian.
"""

from collections.abc import Callable

from pairstat._kernels.secants import Secants
from pairstat._progress import tick
from pairstat._solvers.point import Point, Smooth
from pairstat._typing import Floats

Preconditioner = Callable[[Floats], Floats]
"""The product of an approximate inverse Hessian with a vector."""

# More secant pairs save evaluations, as long as their steps, of this many numbers in all, stay in the cache.
_FEWEST_PAIRS = 5
_MOST_PAIRS = 30
_CACHED_NUMBERS = 200_000

# A preconditioner costs several evaluations. It is made at the start, once the first long steps are over, and then
# at intervals.
_EARLY_REFRESHES = (0, 3)
_REFRESH_INTERVAL = 12
# Until a secant pair has measured the curvature, take half the preconditioner's step.
_FIRST_SCALE = 0.5

# The usual constant of Armijo's condition, and a few roundings of the value as slack.
_ARMIJO = 1e-4
_ROUNDING = 1e-15
# Each failed trial shrinks the step by this factor. After this many, nothing but rounding is left of it.
_BACKTRACK = 0.3
_MAX_TRIALS = 40
# `Secants` keeps no pair with less curvature than this, whose reciprocal could overflow.
_LEAST_CURVATURE = 1e-300


def lbfgs(
    function: Smooth,
    preconditioner_at: Callable[[Floats], Preconditioner],
    x: Floats,
    tolerance: float,
    most: int,
    *,
    floor: float = 0.0,
) -> Point:
    """Minimise, in at most ``most`` iterations, until gᵀ precondition(g) ≤ max(tolerance |value|, floor).

    For the gradient g, that product estimates twice the decrease that is left.
    """
    secants = Secants(max(_FEWEST_PAIRS, min(_MOST_PAIRS, _CACHED_NUMBERS // len(x))), len(x))
    scale = _FIRST_SCALE
    value, gradient = function(x)
    for iteration in range(most):
        tick()
        if iteration in _EARLY_REFRESHES or (iteration + 1) % _REFRESH_INTERVAL == 0:
            precondition = preconditioner_at(x)
        if gradient @ precondition(gradient) <= max(tolerance * abs(value), floor):
            return Point(x, value, gradient, True, iteration)

        # The two-loop recursion turns minus the gradient into the quasi-Newton step.
        step = -gradient
        secants.first_loop(step)
        step = precondition(step)
        step *= scale
        secants.second_loop(step)

        predicted_change = float(gradient @ step)
        for _ in range(_MAX_TRIALS):
            trial = x + step
            trial_value, trial_gradient = function(trial)
            if trial_value <= value + _ARMIJO * predicted_change + _ROUNDING * abs(value):
                break
            step = _BACKTRACK * step
            predicted_change *= _BACKTRACK
        else:
            break

        gradient_change = trial_gradient - gradient
        curvature = secants.remember(step, gradient_change)
        if curvature > _LEAST_CURVATURE:
            # sᵀy / yᵀ precondition(y) fits the preconditioner to the latest step s and change in gradient y.
            scale = curvature / float(gradient_change @ precondition(gradient_change))
        else:
            # Where the function is concave, the pairs mislead, and longer steps are the way out.
            scale *= 2
            secants.count = 0
        x = trial
        value = trial_value
        gradient = trial_gradient
    return Point(x, value, gradient, False, iteration + 1)
