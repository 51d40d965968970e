"""Stochastic gradient descent, one row of contests a step: the solver of Duan et al."""

import numpy as np

from pairstat._kernels.interactions import descend
from pairstat._progress import tick
from pairstat._solvers.point import Point
from pairstat.paired.low_rank.objective import Objective

# A kernel call does about this much arithmetic at most, so that Ctrl-C is answered between calls.
_WORK_A_CALL = 1e8


def stochastic_descent(objective: Objective, tolerance: float, most: int, rng: np.random.Generator) -> Point:
    """Passes over the rows in random order, with momentum between passes. It stops as the default solver does."""
    template, likelihood = objective.template, objective.problem.likelihood
    contests, rows = likelihood.contests, np.flatnonzero(likelihood.counts.any(axis=0))
    design, x = contests.design, template.flat()
    visits = np.full(len(x), float(len(rows)))
    parts = template.like(visits)
    parts.linear[:] = np.bincount(design.columns[rows].ravel(), minlength=design.size)
    players = np.r_[contests.first[rows], contests.second[rows]]
    parts.embedding[:] = np.bincount(players, minlength=likelihood.n_items)[:, None]
    unvisited, visits = visits == 0, np.maximum(visits, 1)
    arrays = (contests.first, contests.second, design.columns, design.values, likelihood.counts)
    calls = int(len(rows) * template.dim**2 * 20 / _WORK_A_CALL) + 1

    value, gradient = objective(x)
    previous, rate, run = x, 0.05, 0
    for epoch in range(5 * most):
        inverse = objective.inverse_curvature(x)
        if gradient @ (inverse * gradient) <= tolerance * abs(value):
            return Point(x, value, gradient, True, epoch)
        moved = x - unvisited * inverse * gradient
        steps = (x, gradient / visits, objective.stiffness(x) / visits, rate * np.minimum(visits, 30) * inverse)
        for order in np.array_split(rng.permutation(rows), calls):
            tick()
            descend(order, *arrays, design.size, template.dim, *steps, moved)
        with np.errstate(all="ignore"):
            moved = x + objective.confined(moved - x)
            trial = moved + run / (run + 3) * (moved - previous)
            found = objective(trial) if np.abs(trial).max() < 1e30 else (np.inf, gradient)
        if found[0] <= value + 1e-15 * abs(value):
            previous, x, (value, gradient) = moved, trial, found
            rate, run = min(rate * 1.002, 0.5), run + 1
        else:
            previous, rate, run = x, rate * (0.5 if run < 3 else 0.85), 0
    return Point(x, value, gradient, False, epoch + 1)
