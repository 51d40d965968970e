"""Newton's method with a line search."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pairstat._progress import tick
from pairstat._solvers.curvature import Curvature
from pairstat._solvers.factor import DENSE_SIZE, Factor
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Floats

Objective = Callable[[Floats], tuple[float, Floats, Curvature]]
"""The value to maximise, its gradient, and its curvature (the Hessian, negated)."""


@dataclass(frozen=True)
class NewtonResult:
    """``value`` leaves out the prior. ``escape`` is a direction in which the objective never falls, if one was met."""

    x: Floats
    value: float
    converged: bool
    iterations: int
    escape: Floats | None = None


def newton(
    objective: Objective,
    start: Floats,
    precision: Floats,
    space: Subspace,
    *,
    unit: float,
    movement: Callable[[Floats, Floats], float],
    escapes: Callable[[Floats], bool] | None = None,
) -> NewtonResult:
    """Maximise ``objective - Σ precision x² / 2`` on a subspace. ``unit`` is the weight of the lightest observation.

    It stops when the gradient, measured by the inverse curvature, promises a negligible gain.
    """
    x = start
    value, gradient, curvature = objective(x)
    gain, step, is_stale = np.inf, np.zeros_like(x), True
    for iteration in range(1, 201):
        tick()
        pull = precision * x
        slope, height = gradient - pull, value - float(pull @ x) / 2
        accuracy = min(0.05, max(math.sqrt(gain / (unit + abs(height))), 1e-4))
        # After a tiny step the curvature has hardly changed, and its factor serves once more.
        if gain > 1e-7 * abs(height) or is_stale or space.size > DENSE_SIZE:
            factor, is_stale = Factor(curvature, precision, space), False
        else:
            is_stale = True
        step = factor.solve(slope, accuracy)
        gain = abs(float(slope @ step))
        is_flat = gain <= max(1e-9 * unit, min(1e-13 * abs(height), 1e-6))
        if is_flat and movement(x, step) <= 1e-4:
            # So near the top the quadratic model is exact to rounding, and the last step needs no evaluation.
            return NewtonResult(
                x + step, value + float(gradient @ step - (gain - step @ (precision * step)) / 2), True, iteration
            )
        if is_flat and escapes is not None and escapes(step):
            return NewtonResult(x, value, False, iteration, step)
        length = 1.0
        while True:
            trial = x + length * step
            found = objective(trial)
            if found[0] - trial @ (precision * trial) / 2 >= height + 1e-4 * length * gain - 1e-12 * abs(height):
                break
            length /= 2
            if length < 1e-12:
                return NewtonResult(x, value, False, iteration, step if escapes and escapes(step) else None)
        x, (value, gradient, curvature) = trial, found
    return NewtonResult(x, value, False, iteration, step if escapes and escapes(step) else None)
