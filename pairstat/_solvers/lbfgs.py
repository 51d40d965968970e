"""Limited-memory BFGS with a preconditioner that may change. SciPy's takes none."""

from collections.abc import Callable

from pairstat._kernels.secants import Secants
from pairstat._progress import tick
from pairstat._solvers.point import Point, Smooth
from pairstat._typing import Floats

Preconditioner = Callable[[Floats], Floats]


def lbfgs(
    function: Smooth,
    preconditioner_at: Callable[[Floats], Preconditioner],
    x: Floats,
    tolerance: float,
    most: int,
    *,
    floor: float = 0.0,
) -> Point:
    """Minimise until the gradient, measured by the preconditioner, promises less than ``tolerance`` of the value,
    or less than ``floor``."""
    secants, scale = Secants(max(5, min(30, 200_000 // len(x))), len(x)), 0.5
    value, gradient = function(x)
    for iteration in range(most):
        tick()
        if iteration in (0, 3) or iteration % 12 == 11:
            precondition = preconditioner_at(x)
        if gradient @ precondition(gradient) <= max(tolerance * abs(value), floor):
            return Point(x, value, gradient, True, iteration)
        retreat = gradient.copy()
        secants.first_loop(retreat)
        retreat = precondition(retreat)
        retreat *= scale
        secants.second_loop(retreat)
        promise, step = float(gradient @ retreat), -retreat
        for _ in range(40):
            trial = x + step
            new_value, new_gradient = function(trial)
            if new_value <= value - 1e-4 * promise + 1e-15 * abs(value):
                break
            step, promise = 0.3 * step, 0.3 * promise
        else:
            break
        change = new_gradient - gradient
        if (curvature := secants.remember(step, change)) > 1e-300:
            scale = curvature / float(change @ precondition(change))
        else:
            # Where the function bends downwards, longer steps are the way out.
            scale, secants.count = 2 * scale, 0
        x, value, gradient = trial, new_value, new_gradient
    return Point(x, value, gradient, False, iteration + 1)
