"""Newton's method with a line search."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pairstat._progress import tick
from pairstat._solvers.linear import DENSE_SIZE, Curvature, Subspace, solver
from pairstat._typing import Floats

Objective = Callable[[Floats], tuple[float, Floats, Curvature]]
"""The value to maximise, its gradient, and its curvature (the Hessian, negated)."""


@dataclass(frozen=True)
class NewtonResult:
    """``last_step`` is tiny at a maximum. Where the function only flattens out, it is the direction of escape."""

    x: Floats
    value: float
    converged: bool
    iterations: int
    last_step: Floats


def newton(objective: Objective, start: Floats, ridge: Floats, space: Subspace, unit: float = 1.0) -> NewtonResult:
    """Maximise ``objective - Σ ridge x² / 2`` on a subspace. ``unit`` is the weight of the lightest observation.

    It stops when the gradient, measured by the inverse curvature, promises a negligible gain.
    """
    x = start
    value, gradient, curvature = objective(x)
    gain, step, is_stale = np.inf, np.zeros_like(x), True
    for iteration in range(1, 201):
        tick()
        pull = ridge * x
        slope, height = gradient - pull, value - float(pull @ x) / 2
        accuracy = min(0.05, max(math.sqrt(gain / (unit + abs(height))), 1e-4))
        # After a tiny step the curvature has hardly changed, and its factor serves once more.
        if gain > 1e-7 * abs(height) or is_stale or space.size > DENSE_SIZE:
            solve, is_stale = solver(curvature, ridge, space), False
        else:
            is_stale = True
        step = solve(slope, accuracy)
        gain = abs(float(slope @ step))
        if gain <= max(1e-9 * unit, min(1e-13 * abs(height), 1e-6)):
            # So near the top the quadratic model is exact to rounding, and the last step needs no evaluation.
            return NewtonResult(
                x + step, value + float(gradient @ step - (gain - step @ (ridge * step)) / 2), True, iteration, step
            )
        length = 1.0
        while True:
            trial = x + length * step
            found = objective(trial)
            if found[0] - trial @ (ridge * trial) / 2 >= height + 1e-4 * length * gain - 1e-12 * abs(height):
                break
            length /= 2
            if length < 1e-12:
                return NewtonResult(x, value, False, iteration, step)
        x, (value, gradient, curvature) = trial, found
    return NewtonResult(x, value, False, iteration, step)
