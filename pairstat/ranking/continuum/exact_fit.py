"""The penalised fit of (β, γ) under an exact normaliser.

The quasi-Newton method is quick, but it steers and stops by an approximate information. Where very unequal counts make
it stall, or put its verdict in doubt, Newton's method decides on the exact information.
"""

from dataclasses import dataclass, replace

import numpy as np

from pairstat._kernels.secants import Secants
from pairstat._solvers.point import Point
from pairstat._typing import Floats
from pairstat.likelihoods.babington_smith.exact_information import exact_information
from pairstat.likelihoods.babington_smith.information import information_cost
from pairstat.likelihoods.babington_smith.layout import PairLayout
from pairstat.likelihoods.babington_smith.likelihood import ThetaLikelihood
from pairstat.ranking.continuum.admm import admm
from pairstat.ranking.continuum.lasso import Lasso
from pairstat.ranking.continuum.newton import Diverges, proximal_newton
from pairstat.ranking.continuum.proximal import minimize

__all__ = ["Diverges", "fit_exact", "penalized_gradient", "tolerance"]

# The optimality conditions hold to this share of each parameter's information, which is about the error in it.
_TOLERANCE = 2e-8
# A fit that only serves to choose a penalty may be this much less accurate.
_ROUGH_FACTOR = 30
# The score's rounding error for each observation, with room to spare.
_ROUNDING = 1e-13

# The quasi-Newton method usually takes tens of iterations. It has stalled after the first number of them; where
# Newton's method would cost too much, it goes on to the second.
_STALLED = 300
_MAX_ITERATIONS = 5_000
# Beyond these, one Newton iteration takes seconds: the parameters, and the steps for their information.
_MAX_NEWTON_SIZE = 1_500
_MAX_NEWTON_COST = 5e9

# Where the optimum may be infinite, the fit pauses at this multiple of the tolerance.
_PAUSE_FACTOR = 1e3
# Towards infinity, the digits after the pause move θ by about log(_PAUSE_FACTOR); towards an optimum, hardly at all.
_ESCAPE_AFTER_PAUSE = 0.5
# A search that fails after moving θ this far is taken to have been on its way to infinity.
_ESCAPE_FROM_START = 20
# A weak ridge is slow to move α into γ, and θ may escape before the pause. So an unpenalised θ this large is suspect.
_SUSPECT = 10

# If the largest tolerance is below this many weights of the lightest ranking, even the pause resolves its score.
_SHARP = 2e-5
# If not, a fit is trusted once a further step would move θ by less than this.
_SETTLED = 1e-6
# But not if one ranking is this much heavier than another. Pairs that vary only together, as between two camps, then
# have far less information than their variances suggest.
_UNEQUAL = 1e4


def tolerance(information: Floats, nobs: float, rough: bool) -> Floats:
    """How far from zero the subgradient of parameters with this ``information`` may be at an optimum.

    ``nobs`` counts the observations whose terms cancel in the score, and so leave it their rounding error.
    """
    share = _TOLERANCE * _ROUGH_FACTOR if rough else _TOLERANCE
    return share * information + _ROUNDING * nobs


def penalized_gradient(layout: PairLayout, x: Floats, score_in_theta: Floats, ridge: float) -> Floats:
    """The gradient in x = (β, γ) of -loglike + ridge ‖β‖² / 2."""
    gradient = -layout.pull_back(score_in_theta)
    if ridge:
        gradient[: layout.n_linear] += ridge * x[: layout.n_linear]
    return gradient


@dataclass(frozen=True)
class _Objective:
    """-loglike + ridge ‖β‖² / 2, as a function of x = (β, γ)."""

    likelihood: ThetaLikelihood
    layout: PairLayout
    ridge: float

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        loglike, score = self.likelihood.exact_part(self.layout.theta(x))
        return self._ridge_penalty(x) - loglike, penalized_gradient(self.layout, x, score, self.ridge)

    def balanced(self, x: Floats) -> tuple[float, Floats]:
        """The same with the score made exactly antisymmetric, so that its rounding error has no part along a shift."""
        loglike, score = self.likelihood.exact_part(self.layout.theta(x))
        return self._ridge_penalty(x) - loglike, penalized_gradient(self.layout, x, (score - score.T) / 2, self.ridge)

    def hessian(self, x: Floats) -> Floats:
        matrix = exact_information(self.likelihood.exact.sets, self.layout, self.layout.theta(x))
        linear = np.arange(self.layout.n_linear)
        matrix[linear, linear] += self.ridge
        return matrix

    def _ridge_penalty(self, x: Floats) -> float:
        if not self.ridge:
            return 0.0
        beta = x[: self.layout.n_linear]
        return self.ridge * float(beta @ beta) / 2


def fit_exact(
    likelihood: ThetaLikelihood,
    lasso: Lasso,
    ridge: float,
    start: Floats | Point,
    secants: Secants,
    *,
    by_admm: bool,
    rough: bool,
    has_far_item: bool = False,
) -> Point:
    """Minimise -loglike + ridge ‖β‖² / 2 + the lasso. The point's value and gradient leave the lasso out.

    ``start`` may be the point that an earlier fit with the same likelihood and ridge returned, and ``secants`` that
    fit's. `Diverges` is raised if pairs without a penalty have no finite estimate. That β has one when γ is held is
    for the caller to check.
    """
    objective = _Objective(likelihood, lasso.metric.layout, ridge)
    point = start if isinstance(start, Point) else Point(start, *objective(start))
    information = lasso.metric.diagonal()
    # A set with a positive count is a block of tied items, whose term cancels against that of the set on offer.
    n_tied = float(likelihood.sets.counts.max(initial=0))
    tolerances = tolerance(information, n_tied, rough)
    is_sharp = tolerance(information.max(), n_tied, rough=False) <= _SHARP * likelihood.least_weight
    is_unequal = likelihood.greatest_weight > _UNEQUAL * likelihood.least_weight
    # An item with a far-out covariate has most of the approximate information, and none of the exact.
    is_misleading = has_far_item or (is_unequal and not is_sharp)
    if is_misleading and _can_afford_newton(objective):
        return _by_newton(objective, lasso, point)

    found, escape = _by_quasi_newton(objective, lasso, point, tolerances, secants, by_admm)
    is_doubtful = not found.converged or (ridge > 0 and _largest_unpenalized(lasso, found.x) > _SUSPECT)
    if not is_doubtful and not is_sharp:
        is_doubtful = escape is not None or not _is_settled(lasso, found, rough)
    if is_doubtful and _can_afford_newton(objective):
        # The secants have misled one search, and would mislead the path's next.
        secants.count = 0
        finished = _by_newton(objective, lasso, found)
        return replace(finished, iterations=found.iterations + finished.iterations)
    if escape is not None:
        raise Diverges(escape)
    return found


def _by_quasi_newton(
    objective: _Objective, lasso: Lasso, start: Point, tolerances: Floats, secants: Secants, by_admm: bool
) -> tuple[Point, Floats | None]:
    """Where the search ends; and if it seems to be on its way to infinity, in which direction."""
    layout = objective.layout
    by_admm = by_admm and len(layout.first) > 0

    def search(point: Point, tolerances: Floats) -> Point:
        found = minimize(objective, lasso, point, tolerances, secants, _STALLED)
        if found.converged or _can_afford_newton(objective):
            return found
        continued = minimize(objective, lasso, found, tolerances, secants, _MAX_ITERATIONS)
        return replace(continued, iterations=found.iterations + continued.iterations)

    if lasso.thresholds.all():
        found = admm(objective, lasso, start, tolerances) if by_admm else search(start, tolerances)
        return found, None

    paused = search(start, _PAUSE_FACTOR * tolerances)
    found = search(paused, tolerances) if paused.converged else paused
    escape = found.x - (paused.x if found.converged else start.x)
    if np.abs(layout.theta(escape)).max() > (_ESCAPE_AFTER_PAUSE if found.converged else _ESCAPE_FROM_START):
        return found, escape
    if by_admm and found.converged:
        return admm(objective, lasso, start, tolerances), None
    return found, None


def _is_settled(lasso: Lasso, point: Point, rough: bool) -> bool:
    """Whether a further proximal step would leave θ alone.

    A small gradient does not show it: beside a pair with huge counts, an item's tolerance hides its other pairs.
    """
    step = lasso.step(point.x, point.gradient) - point.x
    return bool(np.abs(lasso.metric.layout.theta(step)).max() <= (_SETTLED * _ROUGH_FACTOR if rough else _SETTLED))


def _largest_unpenalized(lasso: Lasso, x: Floats) -> float:
    """The largest |θ| among the pairs without a penalty."""
    if lasso.thresholds.all():
        return 0.0
    layout = lasso.metric.layout
    by_pair = layout.theta(x)[layout.first, layout.second]
    return float(np.abs(by_pair[lasso.thresholds == 0]).max())


def _can_afford_newton(objective: _Objective) -> bool:
    layout = objective.layout
    return layout.size <= _MAX_NEWTON_SIZE and information_cost(objective.likelihood, layout) <= _MAX_NEWTON_COST


def _by_newton(objective: _Objective, lasso: Lasso, guess: Point) -> Point:
    """Newton's method, from ``guess`` if that is a safe start and otherwise from zero."""
    zero = np.zeros(len(guess.x))
    start = Point(zero, *objective.balanced(zero))
    # With unpenalised pairs, a guess may lie so far towards infinity that rounding hides the rest of the way.
    if lasso.thresholds.all() and guess.value + lasso.value(guess.x) < start.value:
        start = Point(guess.x, *objective.balanced(guess.x))
    likelihood = objective.likelihood
    return proximal_newton(
        objective.balanced, objective.hessian, lasso, start, likelihood.offered, likelihood.least_weight
    )
