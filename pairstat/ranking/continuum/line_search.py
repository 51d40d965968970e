"""Backtracking on a smooth function plus a lasso."""

from pairstat._kernels.secants import Secants
from pairstat._solvers.point import Point, Smooth
from pairstat._typing import Floats
from pairstat.ranking.continuum.lasso import Lasso

# Armijo's condition asks for this share of the first-order decrease.
_ARMIJO = 1e-4
# A change below this share of the value may be rounding, since with large counts the value's terms cancel. It is then
# found from the gradients, which keep their digits (Hager and Zhang, 2005).
_VALUE_NOISE = 1e-6
# Each backtrack at least halves the step, so after these nothing is left of it.
_MAX_BACKTRACKS = 40
# One backtrack keeps at least this share of the step, since the parabola may fit badly.
_DEEPEST_CUT = 0.1


def linear_change(lasso: Lasso, point: Point, step: Floats) -> float:
    """The objective's change over ``step``, were the smooth function linear."""
    return float(point.gradient @ step) + lasso.change(point.x, step)


def line_search(
    function: Smooth, point: Point, direction: Floats, predicted: float, secants: Secants | None = None
) -> Point | None:
    """Backtrack until Armijo's condition holds; None if it never does.

    ``predicted`` is the `linear_change` over the whole direction. Every trial is added to ``secants``.
    """
    step_size = 1.0
    step = direction
    for _ in range(_MAX_BACKTRACKS):
        x = point.x + step
        value, gradient = function(x)
        gradient_change = gradient - point.gradient
        if secants is not None:
            secants.remember(step, gradient_change)

        expected = step_size * predicted
        # The lasso is convex, so the change is at most that plus the function's departure from its tangent.
        change = expected + (value - point.value - float(point.gradient @ step))
        if abs(change) <= _VALUE_NOISE * abs(point.value):
            # The trapezoidal rule.
            change = expected + float(gradient_change @ step) / 2
        if change <= _ARMIJO * expected:
            return Point(x, value, gradient)

        if change > 0 and predicted < 0:
            # The lowest point of the parabola that starts as predicted and has this change.
            step_size *= max(-expected / (2 * (change - expected)), _DEEPEST_CUT)
        else:
            step_size /= 2
        step = step_size * direction
    return None
