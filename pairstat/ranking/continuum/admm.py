"""The alternating direction method of multipliers, which Moon and Jeon use."""

import numpy as np

from pairstat._solvers.point import Point, Smooth
from pairstat._typing import Floats
from pairstat.ranking.continuum.lasso import Lasso
from pairstat.ranking.continuum.proximal import minimize, new_secants


def admm(function: Smooth, lasso: Lasso, start: Point, tolerance: Floats) -> Point:
    """Minimise ``function + lasso`` by splitting γ from a copy that carries the penalty.

    Constraints on γ stay with the smooth step. It stops on the same optimality conditions as the default solver.
    """
    size, thresholds = lasso.n_linear, lasso.thresholds
    rho = float(np.mean(lasso.metric.by_pair)) / 2
    x, copy = start.x, start.x[size:]
    multiplier = np.clip(-start.gradient[size:], -thresholds, thresholds) * (lasso.runs is None)
    secants, accuracy = new_secants(len(x)), 1e4

    def augmented(x: Floats) -> tuple[float, Floats]:
        value, gradient = function(x)
        gap = x[size:] - copy + multiplier / rho
        return value + rho * float(gap @ gap) / 2, gradient + np.concatenate([np.zeros(size), rho * gap])

    for iteration in range(1, 20_001):
        smooth = Lasso(lasso.metric, np.zeros(len(thresholds)), lasso.runs, rho)
        x = minimize(augmented, smooth, Point(x, *augmented(x)), accuracy * tolerance, secants).x
        # Over-relaxation (Eckstein and Bertsekas, 1992) saves about a third of the iterations.
        pulled = rho * (1.6 * x[size:] - 0.6 * copy) + multiplier
        multiplier = np.clip(pulled, -thresholds, thresholds)
        previous, copy = copy, (pulled - multiplier) / rho
        primal = float(np.max(np.abs(x[size:] - copy) * lasso.metric.by_pair / tolerance[size:]))
        dual = float(np.max(np.abs(copy - previous) * rho / tolerance[size:]))
        accuracy = min(accuracy, max(0.1, min(primal, dual) / 10, max(primal, dual) / 100))
        if max(primal, dual) <= 1 or iteration == 20_000:
            sparse = np.concatenate([x[:size], copy])
            value, gradient = function(sparse)
            if converged := bool((np.abs(lasso.slope(sparse, gradient)) <= tolerance).all()):
                break
            accuracy = min(accuracy, 0.1)
        if iteration % 20 == 0 and max(primal, dual) > 10 * min(primal, dual):
            rho *= 2.0 if primal > dual else 0.5
            secants.count = 0
    return Point(sparse, value, gradient, converged, iteration)
