"""Stochastic gradient descent, one row of contests a step: the solver of Duan et al.

The steps' variance is reduced as in Johnson and Zhang (2013). Between passes there is Nesterov's momentum, restarted
whenever the objective rises (O'Donoghue and Candès, 2015).
"""

import numpy as np

from pairstat._kernels.interactions import descend
from pairstat._progress import tick
from pairstat._solvers.point import Point
from pairstat._typing import Floats, Ints
from pairstat.paired.low_rank.objective import Objective

# A kernel call does about this much arithmetic at most, so that Ctrl-C is answered between calls.
_WORK_A_CALL = 1e8
# The arithmetic of one row's step, over dim².
_WORK_A_ROW = 20
# A pass gains less than a quasi-Newton iteration does, so more are allowed.
_PASSES_AN_ITERATION = 5
# Step sizes are in units of the inverse curvature. They start small, and creep up while passes succeed.
_FIRST_STEP_SIZE = 0.05
_LARGEST_STEP_SIZE = 0.5
_GROWTH = 1.002
# A pass that fails within so many of a restart had too long a step. A later failure is more likely the momentum's.
_EARLY_PASSES = 3
_CUT_AFTER_EARLY_FAILURE = 0.5
_CUT_AFTER_LATE_FAILURE = 0.85
# A visit's step grows with the number of visits, as a row's share of the curvature falls; but its noise caps that.
_MAX_VISITS = 30
# A pass that ends beyond this has diverged, and is not evaluated.
_DIVERGED = 1e30
# The relative rounding error of the objective.
_ROUNDING = 1e-15


def _visits(objective: Objective, rows: Ints) -> Floats:
    """How many of the rows touch each coordinate. Every row touches the forms."""
    likelihood = objective.penalized.likelihood
    visits = np.full(len(objective.is_free), float(len(rows)))
    parts = objective.template.like(visits)
    parts.linear[:] = np.bincount(likelihood.design.columns[rows].ravel(), minlength=likelihood.design.size)
    items = np.concatenate([likelihood.first[rows], likelihood.second[rows]])
    parts.embedding[:] = np.bincount(items, minlength=likelihood.n_items)[:, None]
    return visits


def stochastic_descent(objective: Objective, tolerance: float, max_iterations: int, rng: np.random.Generator) -> Point:
    """Passes over the rows in random order, with momentum between passes. It stops as the default solver does."""
    likelihood = objective.penalized.likelihood
    design = likelihood.design
    dim = objective.template.dim
    rows = np.flatnonzero(likelihood.counts.any(axis=0))
    calls = int(len(rows) * dim**2 * _WORK_A_ROW / _WORK_A_CALL) + 1
    visits = _visits(objective, rows)
    is_unvisited = visits == 0
    visits[is_unvisited] = 1

    def one_pass(x: Floats, gradient: Floats, inverse_curvature: Floats, step_size: float) -> Floats:
        # What no row touches has the penalty alone, whose Newton step is exact.
        moved: Floats = x - is_unvisited * inverse_curvature * gradient
        # Each visit takes an equal share of the whole gradient and of the penalty.
        gradient_shares = gradient / visits
        precision_shares = objective.precisions(x) / visits
        step_sizes = step_size * np.minimum(visits, _MAX_VISITS) * inverse_curvature
        contests = (likelihood.first, likelihood.second, design.columns, design.values, likelihood.counts)
        for order in np.array_split(rng.permutation(rows), calls):
            tick()
            descend(order, *contests, design.size, dim, x, gradient_shares, precision_shares, step_sizes, moved)
        return moved

    x = objective.template.flat()
    value, gradient = objective(x)
    last_moved = x
    step_size = _FIRST_STEP_SIZE
    since_restart = 0
    max_passes = _PASSES_AN_ITERATION * max_iterations
    for passes in range(max_passes):
        inverse_curvature = objective.inverse_curvature(x)
        if gradient @ (inverse_curvature * gradient) <= tolerance * abs(value):
            return Point(x, value, gradient, converged=True, iterations=passes)

        moved = one_pass(x, gradient, inverse_curvature, step_size)
        # A pass that overflows is rejected below.
        with np.errstate(all="ignore"):
            moved = x + objective.confined(moved - x)
            momentum = since_restart / (since_restart + 3)
            trial = moved + momentum * (moved - last_moved)
            trial_value = np.inf
            if np.abs(trial).max() < _DIVERGED:
                trial_value, trial_gradient = objective(trial)

        if trial_value <= value + _ROUNDING * abs(value):
            x = trial
            value = trial_value
            gradient = trial_gradient
            last_moved = moved
            step_size = min(step_size * _GROWTH, _LARGEST_STEP_SIZE)
            since_restart += 1
        else:
            last_moved = x
            step_size *= _CUT_AFTER_EARLY_FAILURE if since_restart < _EARLY_PASSES else _CUT_AFTER_LATE_FAILURE
            since_restart = 0
    return Point(x, value, gradient, converged=False, iterations=max_passes)
