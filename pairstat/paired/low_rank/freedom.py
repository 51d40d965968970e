"""Effective degrees of freedom: the derivative of fitted wins by observed wins, summed over the rows."""

import numpy as np

from pairstat._progress import tick
from pairstat._solvers.krylov import conjugate_gradients
from pairstat._typing import Floats
from pairstat.paired.low_rank.objective import Objective

_EXACT_SIZE = 700


def effective_df(objective: Objective) -> float:
    """The trace of H⁺ J'WJ at the objective's template: H is its Hessian, and J the margins' Jacobian."""
    at, likelihood = objective.template, objective.problem.likelihood
    x, weights, free = at.flat(), likelihood(at)[1][1], np.flatnonzero(objective.is_free)
    scale = np.sqrt(objective.inverse_curvature(x))

    def around(vector: Floats) -> tuple[Floats, Floats, float]:
        tick()
        step = 1e-4 / max(float(np.abs(vector / np.where(scale > 0, scale, 1)).max()), 1e-300)
        return x + step * vector, x - step * vector, 2 * step

    def hessian_times(vector: Floats) -> Floats:
        ahead, behind, width = around(vector)
        return (objective(ahead)[1] - objective(behind)[1]) / width

    def pulled_back(by_row: Floats) -> Floats:
        return objective.confined(likelihood.pull_back(at, by_row, objective.problem.norms is not None).flat())

    if len(free) <= _EXACT_SIZE:
        hessian, information = np.zeros((2, len(free), len(free)))
        for row, index in enumerate(free.tolist()):
            vector = objective.confined(scale * np.eye(1, len(x), index)[0])
            ahead, behind, width = around(vector)
            change = (likelihood.margins(at.like(ahead)) - likelihood.margins(at.like(behind))) / width
            hessian[row] = (scale * hessian_times(vector))[free]
            information[row] = (scale * pulled_back(weights * change))[free]
        values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
        # Rotations of the embedding change nothing, and have neither curvature nor information.
        kept = values > 1e-7
        return float(np.sum((information @ vectors * vectors).sum(axis=0)[kept] / values[kept]))

    # Hutchinson's estimate, whose variance is at most 2 df / probes. The same probes serve a whole path.
    rng, precondition = np.random.default_rng(0), objective.preconditioner(x)
    found: list[float] = []
    while len(found) < 6 or (len(found) < 64 and np.std(found) > 0.005 * np.mean(found) * np.sqrt(len(found))):
        target = pulled_back(np.sqrt(weights) * rng.choice([-1.0, 1.0], len(weights)))
        found.append(float(target @ conjugate_gradients(hessian_times, precondition, target, 1e-2)))
    return float(np.mean(found))
