"""The penalised fit of (β, γ) under an exact normaliser."""

import numpy as np

from pairstat._kernels.secants import Secants
from pairstat._solvers.point import Point
from pairstat._typing import Floats
from pairstat.likelihoods.babington_smith.layout import PairLayout
from pairstat.likelihoods.babington_smith.likelihood import ThetaLikelihood
from pairstat.ranking.continuum.admm import admm
from pairstat.ranking.continuum.lasso import Lasso
from pairstat.ranking.continuum.proximal import minimize

# The optimality conditions hold to this share of each parameter's information, which is about the error in it.
_TOLERANCE = 2e-8
# A fit that only serves to choose a penalty may be this much less accurate.
_ROUGH_FACTOR = 30
# The score's rounding error for each observation, with room to spare.
_ROUNDING = 1e-13
# Tens of iterations are usual; the limits only end a search that has failed.
_MAX_ITERATIONS = 5_000
_MAX_STAGE_ITERATIONS = 1_500
# Where the optimum may be infinite, the fit pauses at this multiple of the tolerance.
_PAUSE_FACTOR = 1e3
# Towards infinity, the digits after the pause move θ by about log(_PAUSE_FACTOR); towards an optimum, hardly at all.
_ESCAPE_AFTER_PAUSE = 0.5
# A search that fails after moving θ this far is taken to have been on its way to infinity.
_ESCAPE_FROM_START = 20


class Diverges(Exception):
    """There is no finite optimum: the objective keeps falling along ``escape``, a direction in (β, γ)."""

    def __init__(self, escape: Floats) -> None:
        super().__init__(escape)
        self.escape = escape


def tolerance(information: Floats, nobs: float, rough: bool) -> Floats:
    """How far from zero the subgradient of parameters with this ``information`` may be at an optimum."""
    share = _TOLERANCE * _ROUGH_FACTOR if rough else _TOLERANCE
    return share * information + _ROUNDING * nobs


def penalized_gradient(layout: PairLayout, x: Floats, score_in_theta: Floats, ridge: float) -> Floats:
    """The gradient in x = (β, γ) of -loglike + ridge ‖β‖² / 2."""
    gradient = -layout.pull_back(score_in_theta)
    if ridge:
        gradient[: layout.n_linear] += ridge * x[: layout.n_linear]
    return gradient


def fit_exact(
    likelihood: ThetaLikelihood,
    lasso: Lasso,
    ridge: float,
    start: Floats | Point,
    secants: Secants,
    *,
    by_admm: bool,
    rough: bool,
) -> Point:
    """Minimise -loglike + ridge ‖β‖² / 2 + the lasso. The point's value and gradient leave the lasso out.

    ``start`` may be the point that an earlier fit with the same likelihood and ridge returned, and ``secants`` that
    fit's. `Diverges` is raised if pairs without a penalty have no finite estimate. That β has one when γ is held is
    for the caller to check.
    """
    layout = lasso.metric.layout

    def function(x: Floats) -> tuple[float, Floats]:
        loglike, score = likelihood.exact_part(layout.theta(x))
        beta = x[: layout.n_linear]
        return ridge * float(beta @ beta) / 2 - loglike, penalized_gradient(layout, x, score, ridge)

    point = start if isinstance(start, Point) else Point(start, *function(start))
    tolerances = tolerance(lasso.metric.diagonal(), float(likelihood.seen.max()), rough)
    by_admm = by_admm and len(layout.first) > 0
    if lasso.thresholds.all():
        if by_admm:
            return admm(function, lasso, point, tolerances)
        return minimize(function, lasso, point, tolerances, secants, _MAX_ITERATIONS)

    paused = minimize(function, lasso, point, _PAUSE_FACTOR * tolerances, secants, _MAX_STAGE_ITERATIONS)
    found = paused
    if paused.converged:
        found = minimize(function, lasso, paused, tolerances, secants, _MAX_STAGE_ITERATIONS)
    escape = found.x - (paused.x if found.converged else point.x)
    if np.abs(layout.theta(escape)).max() > (_ESCAPE_AFTER_PAUSE if found.converged else _ESCAPE_FROM_START):
        raise Diverges(escape)
    return admm(function, lasso, point, tolerances) if by_admm else found
