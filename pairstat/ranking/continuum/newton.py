"""A proximal Newton method (Lee, Sun and Saunders, 2014), for counts that differ by many orders of magnitude.

Each step needs the whole Hessian, but no scaling of the problem can mislead it. Progress is measured against the weight
of the lightest ranking: at a finite optimum, that ranking alone gives about so much information in any change of θ.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from pairstat._progress import tick
from pairstat._solvers.point import Point, Smooth
from pairstat._typing import Bools, Floats
from pairstat.likelihoods.babington_smith.layout import PairLayout, laplacian
from pairstat.ranking.continuum.lasso import Lasso
from pairstat.ranking.continuum.line_search import line_search, linear_change

# Far from the optimum a step gains about one unit of log-odds, so counts of 1e9 take some 30.
_MAX_ITERATIONS = 200
# The damping is the gradient's size over this, which keeps a step in θ about as short and vanishes at the optimum.
_LONGEST_STEP = 20.0
# In lightest weights, the damping that remains. Shifts have no curvature, and must not follow the rounding error.
_LEAST_DAMPING = 1e-6
# The Hessian, scaled to a unit diagonal, is known to about this.
_LEAST_EIGENVALUE = 1e-14
# The relative rounding error of a sum of many terms.
_ROUNDING = 1e-15
# A step is the last if it gains less than this many lightest weights. Convergence is quadratic, so the error that it
# leaves in θ is about as small.
_LAST_GAIN = 1e-8
# A step that still moves θ this far, against a curvature below this many lightest weights, leads to infinity.
_ESCAPE_MOVE = 1e-2
_ESCAPE_CURVATURE = 1e-3
# A pair enters the active set once its gradient passes its threshold by this share, which rounding does not reach.
_ENTRY_SLACK = 1e-9
# Pairs seldom enter or leave the active set more than once; the limit ends a cycle that rounding has caused.
_CHANGES_A_PARAMETER = 4


class Diverges(Exception):
    """There is no finite optimum: the objective keeps falling along ``escape``, a direction in (β, γ)."""

    def __init__(self, escape: Floats) -> None:
        super().__init__(escape)
        self.escape = escape


def proximal_newton(
    function: Smooth,
    hessian_at: Callable[[Floats], Floats],
    lasso: Lasso,
    start: Point,
    offered: Bools,
    lightest: float,
) -> Point:
    """Minimise ``function + lasso``, or raise `Diverges`. Steps are measured by θ on the ``offered`` pairs."""
    layout = lasso.metric.layout
    lengths = _step_metric(layout, offered, start.x)

    point = start
    for iteration in range(1, _MAX_ITERATIONS + 1):
        tick()
        if layout.loadings is not None:
            lengths = _step_metric(layout, offered, point.x)
        units = np.sqrt(np.where(lengths.diagonal() > 0, lengths.diagonal(), 1))
        steepest = float(np.abs(lasso.least_subgradient(point.x, point.gradient) / units).max())
        damping = max(steepest / _LONGEST_STEP, _LEAST_DAMPING * lightest)
        hessian = hessian_at(point.x) + damping * lengths
        step = _model_minimum(lasso, point, hessian) - point.x
        if layout.loadings is None:
            step[: layout.n_linear] -= step[: layout.n_linear].mean()

        predicted = linear_change(lasso, point, step)
        gain = abs(predicted)
        if _escapes(lasso, step, offered, gain / lightest):
            raise Diverges(step)
        if gain <= _LAST_GAIN * lightest + _ROUNDING * lasso.value(point.x):
            x = point.x + step
            return Point(x, *function(x), converged=True, iterations=iteration)

        found = line_search(function, point, step, predicted)
        if found is None:
            break
        point = found
    return Point(point.x, point.value, point.gradient, converged=False, iterations=iteration)


def _step_metric(layout: PairLayout, offered: Bools, x: Floats) -> Floats:
    """The squared length of a step, by which it is damped.

    It acts on differences of α, and so does not hold back the far end of a long chain. A far-out covariate makes some
    θ vast, and those are measured against their own size.
    """
    by_pair = offered / offered.sum(axis=1).max()
    if layout.loadings is not None:
        by_pair = by_pair / np.maximum(np.abs(layout.theta(x)) / _LONGEST_STEP, 1) ** 2
    return np.asarray(
        linalg.block_diag(layout.by_item(layout.by_item(laplacian(by_pair)).T), np.eye(len(layout.first)))
    )


def _escapes(lasso: Lasso, step: Floats, offered: Bools, gain: float) -> bool:
    """Whether a step leads to infinity, where gains fade and steps do not. ``gain`` is in lightest weights."""
    if lasso.thresholds.all():
        return False
    move = float(np.abs(lasso.metric.layout.theta(step)[offered]).max())
    if lasso.metric.ridge > 0:
        # However weak the ridge, it holds β back in the end.
        move = min(move, float(np.abs(step[lasso.n_linear :]).max()))
    return move >= _ESCAPE_MOVE and gain <= _ESCAPE_CURVATURE * move**2


def _model_minimum(lasso: Lasso, point: Point, hessian: Floats) -> Floats:
    """The minimiser of the lasso plus the quadratic model at ``point``, by an active-set method.

    While the signs of γ are held, the penalty is linear and the minimum is one linear solve. A γ that reaches zero on
    the way there leaves the active set; on arrival, those whose gradient exceeds their threshold enter it (Osborne,
    Presnell and Turlach, 2000).
    """
    n_linear = lasso.n_linear
    scale = 1 / np.sqrt(np.maximum(np.abs(hessian.diagonal()), _LEAST_EIGENVALUE * hessian.diagonal().max()))
    # Rounding can leave the Hessian indefinite, and so can ties.
    values, vectors = np.linalg.eigh(hessian * scale * scale[:, None])
    scaled_hessian = (vectors * np.maximum(np.abs(values), _LEAST_EIGENVALUE)) @ vectors.T
    scaled_constraints = _constraints(lasso) * scale

    def model_gradient(x: Floats) -> Floats:
        return np.asarray(point.gradient + scaled_hessian @ ((x - point.x) / scale) / scale)

    thresholds = np.concatenate([np.zeros(n_linear), lasso.thresholds])
    x = point.x.copy()
    signs = np.sign(x) * (thresholds > 0)
    for _ in range(_CHANGES_A_PARAMETER * len(x)):
        is_active = (thresholds == 0) | (signs != 0)
        gradient = model_gradient(x) + thresholds * signs
        step = scale * _constrained_step(scaled_hessian, scale * gradient, scaled_constraints, is_active)

        crossing = np.flatnonzero(signs * (x + step) < 0)
        if len(crossing) > 0:
            shares = -x[crossing] / step[crossing]
            leaving = crossing[shares == shares.min()]
            x += shares.min() * step
            x[leaving] = 0
            signs[leaving] = 0
            continue

        x += step
        subgradient = lasso.least_subgradient(x, model_gradient(x))
        entering = ~is_active & (np.abs(subgradient) > _ENTRY_SLACK * thresholds)
        if not entering.any():
            break
        signs[entering] = -np.sign(subgradient[entering])
    return x


def _constraints(lasso: Lasso) -> Floats:
    """One row for each run of γ that sums to zero."""
    offsets = [] if lasso.runs is None else (lasso.n_linear + lasso.runs).tolist()
    rows = np.zeros((max(len(offsets) - 1, 0), lasso.metric.layout.size))
    for run, row in enumerate(rows):
        row[offsets[run] : offsets[run + 1]] = 1
    return rows


def _constrained_step(hessian: Floats, gradient: Floats, constraints: Floats, is_active: Bools) -> Floats:
    """The d that minimises gradient·d + ½ d' hessian d, with constraints @ d = 0 and only the active entries moving."""
    # The constraints share no entry, and one that has a single active entry holds it still.
    is_alone = np.count_nonzero(constraints[:, is_active], axis=1) <= 1
    moving = np.flatnonzero(is_active & ~constraints[is_alone].any(axis=0))
    rows = constraints[np.ix_(~is_alone, moving)]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)

    # The Karush-Kuhn-Tucker system, in the step and the constraints' multipliers.
    system = np.block([[hessian[np.ix_(moving, moving)], rows.T], [rows, np.zeros((len(rows), len(rows)))]])
    solution = np.linalg.solve(system, np.concatenate([-gradient[moving], np.zeros(len(rows))]))
    step = np.zeros(len(gradient))
    step[moving] = solution[: len(moving)]
    return step
