"""The alternating direction method of multipliers, which Moon and Jeon use.

γ is split from a copy z that carries the penalty. With multipliers u, the steps are (Boyd et al., 2011, section 3):

    x ← the minimiser of function(x) + ρ ‖γ - z + u / ρ‖² / 2
    z ← the soft threshold of γ + u / ρ
    u ← u + ρ (γ - z)
"""

import numpy as np

from pairstat._solvers.point import Point, Smooth
from pairstat._typing import Floats
from pairstat.ranking.continuum.lasso import Lasso
from pairstat.ranking.continuum.proximal import minimize, new_secants

# The method converges linearly, in hundreds of iterations; the limit only ends a search that has failed.
_MAX_ITERATIONS = 20_000
# Over-relaxation (Eckstein and Bertsekas, 1992) saves about a third of the iterations.
_RELAXATION = 1.6
# The smooth step's tolerance is a multiple of the final one. It falls from the first of these to the second, keeping
# below the given shares of the two residuals: early steps need little accuracy.
_FIRST_LOOSENESS = 1e4
_LAST_LOOSENESS = 0.1
_SHARE_OF_SMALLER_RESIDUAL = 0.1
_SHARE_OF_LARGER_RESIDUAL = 0.01
# Every so many iterations, ρ is doubled or halved if one residual is so many times the other (Boyd et al., 3.4.1).
_BALANCE_EVERY = 20
_IMBALANCE = 10


def admm(function: Smooth, lasso: Lasso, start: Point, tolerance: Floats) -> Point:
    """Minimise ``function + lasso``. It stops on the same optimality conditions as the default solver.

    Constraints on γ stay with the smooth step.
    """
    n_linear = lasso.n_linear
    thresholds = lasso.thresholds
    metric = lasso.metric
    # The method is quickest with ρ near the function's own curvature.
    rho = float(np.mean(metric.by_pair)) / 2
    x = start.x
    copy = start.x[n_linear:]
    if lasso.runs is None:
        # At an optimum the multipliers are minus the gradient.
        multipliers = np.clip(-start.gradient[n_linear:], -thresholds, thresholds)
    else:
        multipliers = np.zeros(len(copy))
    secants = new_secants(len(x))
    looseness = _FIRST_LOOSENESS

    def augmented(x: Floats) -> tuple[float, Floats]:
        """The augmented Lagrangian, at the present copy, multipliers and ρ."""
        value, gradient = function(x)
        gap = x[n_linear:] - copy + multipliers / rho
        return value + rho * float(gap @ gap) / 2, gradient + np.concatenate([np.zeros(n_linear), rho * gap])

    for iteration in range(1, _MAX_ITERATIONS + 1):
        unpenalized = Lasso(metric, np.zeros(len(thresholds)), lasso.runs, anchor=rho)
        x = minimize(augmented, unpenalized, Point(x, *augmented(x)), looseness * tolerance, secants).x
        gamma = x[n_linear:]

        # What the soft threshold takes off is the new multiplier, and what it leaves is ρ z.
        target = rho * (_RELAXATION * gamma + (1 - _RELAXATION) * copy) + multipliers
        multipliers = np.clip(target, -thresholds, thresholds)
        last_copy = copy
        copy = (target - multipliers) / rho

        # Each residual is measured by the error that it leaves in the gradient, in tolerances.
        primal = float(np.max(np.abs(gamma - copy) * metric.by_pair / tolerance[n_linear:]))
        dual = float(np.max(np.abs(copy - last_copy) * rho / tolerance[n_linear:]))
        smaller, larger = sorted([primal, dual])
        needed = max(_SHARE_OF_SMALLER_RESIDUAL * smaller, _SHARE_OF_LARGER_RESIDUAL * larger, _LAST_LOOSENESS)
        looseness = min(looseness, needed)

        if larger <= 1 or iteration == _MAX_ITERATIONS:
            # Only the copy has exact zeros.
            estimate = np.concatenate([x[:n_linear], copy])
            value, gradient = function(estimate)
            converged = bool((np.abs(lasso.least_subgradient(estimate, gradient)) <= tolerance).all())
            if converged:
                break
            looseness = _LAST_LOOSENESS
        if iteration % _BALANCE_EVERY == 0 and larger > _IMBALANCE * smaller:
            rho *= 2.0 if primal > dual else 0.5
            # The secants describe the old ρ.
            secants.count = 0
    return Point(estimate, value, gradient, converged, iteration)
