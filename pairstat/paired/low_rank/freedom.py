"""Effective degrees of freedom: the derivative of fitted wins by observed wins, summed over the rows.

That is the trace of H⁺ J'WJ, where H is the objective's Hessian, J the Jacobian of η, and W the rows' information.
"""

from collections.abc import Callable

import numpy as np

from pairstat._progress import tick
from pairstat._solvers.krylov import conjugate_gradients
from pairstat._typing import Floats
from pairstat.paired.low_rank.matchups import symmetric_part
from pairstat.paired.low_rank.objective import Objective

# Up to this many free parameters, building H costs less than estimating the trace.
_EXACT_SIZE = 700
# The step of central differences, in units of curvature^(-1/2). It balances their error against rounding.
_DIFFERENCE_STEP = 1e-4
# Scaled to a diagonal near 1, H is known to about this; a smaller eigenvalue is a zero.
_ZERO_EIGENVALUE = 1e-7
# Probes are drawn until the trace has this relative standard error: enough of them to judge that, and a limited number.
_RELATIVE_ERROR = 0.005
_MIN_PROBES = 6
_MAX_PROBES = 64
# The error of a quadratic form by conjugate gradients is the square of this, well below the probes' noise.
_SOLVE_ACCURACY = 1e-2
# It keeps the step along a zero vector finite.
_TINY = 1e-300


class _Derivatives:
    """Products with H, J and J' at an objective's template."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.likelihood = objective.penalized.likelihood
        self.x = objective.template.flat()
        self.row_information = self.likelihood(objective.template).by_row.information
        # About each coordinate's standard error; zero for what is held.
        self.scale = np.sqrt(objective.inverse_curvature(self.x))

    def _central_difference(self, function: Callable[[Floats], Floats], direction: Floats) -> Floats:
        tick()
        length = float(np.abs(direction / np.where(self.scale > 0, self.scale, 1)).max())
        step_size = _DIFFERENCE_STEP / max(length, _TINY)
        return (function(self.x + step_size * direction) - function(self.x - step_size * direction)) / (2 * step_size)

    def hessian_times(self, direction: Floats) -> Floats:
        return self._central_difference(lambda x: self.objective(x)[1], direction)

    def jacobian_times(self, direction: Floats) -> Floats:
        return self._central_difference(lambda x: self.likelihood.eta(self.objective.template.like(x)), direction)

    def jacobian_transposed_times(self, by_row: Floats) -> Floats:
        with_forms = self.objective.penalized.norms is not None
        return self.objective.confined(self.likelihood.pull_back(self.objective.template, by_row, with_forms).flat())


def effective_df(objective: Objective) -> float:
    """The effective degrees of freedom of a fit, which is the objective's template."""
    derivatives = _Derivatives(objective)
    if np.count_nonzero(objective.is_free) <= _EXACT_SIZE:
        return _exact_trace(derivatives)
    return _estimated_trace(derivatives)


def _exact_trace(derivatives: _Derivatives) -> float:
    """From H and J'WJ, built row by row in scaled coordinates."""
    objective = derivatives.objective
    scale = derivatives.scale
    free = np.flatnonzero(objective.is_free)
    hessian = np.zeros((len(free), len(free)))
    information = np.zeros((len(free), len(free)))
    for row, coordinate in enumerate(free.tolist()):
        direction: Floats = np.zeros(len(scale))
        direction[coordinate] = scale[coordinate]
        direction = objective.confined(direction)
        hessian[row] = (scale * derivatives.hessian_times(direction))[free]
        weighted_change = derivatives.row_information * derivatives.jacobian_times(direction)
        information[row] = (scale * derivatives.jacobian_transposed_times(weighted_change))[free]

    curvatures, axes = np.linalg.eigh(symmetric_part(hessian))
    information_by_axis = (information @ axes * axes).sum(axis=0)
    # Rotations of the embedding change nothing, and have neither curvature nor information.
    kept = curvatures > _ZERO_EIGENVALUE
    return float(np.sum(information_by_axis[kept] / curvatures[kept]))


def _estimated_trace(derivatives: _Derivatives) -> float:
    """Hutchinson's estimate: the mean of t'H⁺t for t = J'W^½ z and random signs z.

    Its variance is at most 2 df / probes. The seed is fixed, so that the same probes serve a whole path.
    """
    rng = np.random.default_rng(0)
    precondition = derivatives.objective.preconditioner(derivatives.x)
    root_information = np.sqrt(derivatives.row_information)
    estimates: list[float] = []
    for count in range(1, _MAX_PROBES + 1):
        signs = rng.choice([-1.0, 1.0], len(root_information))
        probe = derivatives.jacobian_transposed_times(root_information * signs)
        solution = conjugate_gradients(derivatives.hessian_times, precondition, probe, _SOLVE_ACCURACY)
        estimates.append(float(probe @ solution))
        standard_error = np.std(estimates) / np.sqrt(count)
        if count >= _MIN_PROBES and standard_error <= _RELATIVE_ERROR * np.mean(estimates):
            break
    return float(np.mean(estimates))
