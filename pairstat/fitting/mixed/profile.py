"""Profiles of the marginal likelihood in each standard deviation: its interval, and how the estimates move with it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pairstat._typing import Floats
from pairstat.fitting.mixed.marginal import Marginal
from pairstat.fitting.mixed.problem import MixedEstimate, MixedProblem
from pairstat.fitting.mixed.search import GREATEST_SD, LEAST_SD, Criterion

# Steps along a profile are at most this long in log σ, and at most this many standard errors.
_LONGEST_STEP = 0.4
_STEP_IN_ERRORS = 2.2
# The accuracy, in standard errors, to which the other parameters follow.
_ACCURACY = 0.03
# Towards zero the log-likelihood is linear in σ², so what is left of its change is half its gradient in log σ. Once
# that gradient is this small, the end has been reached.
_FLAT = 0.02
# A search's curvature is not trusted if it gives some log σ a greater variance than this, or moves one by more than
# this many times another.
_GREATEST_VARIANCE = 4.0
_STEEPEST = 2.0
# Without a prior, the other SDs of η start each step from at least this.
_REVIVED_SD = 0.2


class _Point(NamedTuple):
    """On a profile: the gradients in log σ of the likelihood and of the prior, and all the parameters."""

    log_sd: float
    gradient: float
    prior_gradient: float
    x: Floats
    converged: bool = True


class Profile:
    """The fits at other values of one standard deviation. They are made as they are needed, and kept."""

    def __init__(self, problem: MixedProblem, estimate: MixedEstimate, component: int) -> None:
        self._problem = problem
        self._estimate = estimate
        self._component = component
        self._criterion = Criterion(problem.criterion().has_prior, _ACCURACY)
        self._unit = problem.effects.components[component].unit
        self._step = min(
            _LONGEST_STEP, _STEP_IN_ERRORS * float(np.sqrt(estimate.inverse_curvature[component, component])) or np.inf
        )
        self._walks = {sign: self._walk(sign) for sign in (-1, 1)}
        self._points: dict[int, list[_Point]] = {-1: [], 1: []}

    def shift(self) -> Floats:
        """How far the parameters move when log σ moves by its standard error (Kass and Steffey, 1989)."""
        below = self._point(-1, 0)
        above = self._point(1, 0)
        width = above.log_sd - below.log_sd
        curvature = (below.gradient + below.prior_gradient - above.gradient - above.prior_gradient) / width
        # Where the profile is flat, log σ is taken to be uncertain by 1.
        return (above.x - below.x) / width / float(np.sqrt(max(curvature, 1.0)))

    def interval(self, critical: float) -> tuple[float, float]:
        """The SDs at which the likelihood, without any prior, is critical² / 2 below its greatest value."""
        # The estimate's own gradient is minus the prior's. The profile's height is the integral of the gradient.
        log_sd = float(self._estimate.gaussian.log_sd[self._component])
        prior = (self._point(-1, 0).prior_gradient + self._point(1, 0).prior_gradient) / 2
        centre = _Point(log_sd, -prior, prior, self._estimate.gaussian.x)
        # The prior may have moved the estimate to either side of the likelihood's maximum.
        uphill = 1 if centre.gradient > 0 else -1
        limits = {}
        top = 0.0
        for sign in (uphill, -uphill):
            limits[sign], top = self._limit(centre, sign, top, critical**2 / 2)
        return min(limits[-1], np.exp(log_sd)), max(limits[1], np.exp(log_sd))

    def _limit(self, last: _Point, sign: int, top: float, fall: float) -> tuple[float, float]:
        """Walk until the height is ``fall`` below the greatest seen, which starts as ``top``. Returns that too."""
        height = 0.0
        index = 0
        while height > top - fall:
            point = self._point(sign, index)
            if not point.converged:
                # Nothing is known beyond here, so nothing is ruled out.
                return (np.inf if sign > 0 else 0.0), top
            # The gradient is taken as linear between two points.
            shares = np.linspace(0, 1, 201)
            length = point.log_sd - last.log_sd
            heights = height + length * shares * (last.gradient + shares * (point.gradient - last.gradient) / 2)
            tops = np.maximum.accumulate(np.maximum(heights, top))
            crossed = np.flatnonzero(heights <= tops - fall)
            top = float(tops[-1])
            if len(crossed):
                return float(np.exp(last.log_sd + length * shares[crossed[0]])), float(tops[crossed[0]])
            sd = self._unit * np.exp(point.log_sd)
            is_levelling = abs(point.gradient) < min(_FLAT, abs(last.gradient)) and sd < 1
            if sign < 0 and (is_levelling or sd < LEAST_SD):
                return 0.0, max(top, float(heights[-1]) - point.gradient / 2)
            if sign > 0 and sd > GREATEST_SD:
                return np.inf, top
            height = float(heights[-1])
            last = point
            index += 1
        return float(np.exp(last.log_sd)), top

    def _point(self, sign: int, index: int) -> _Point:
        points = self._points[sign]
        while len(points) <= index:
            points.append(next(self._walks[sign]))
        return points[index]

    def _walk(self, sign: int) -> Iterator[_Point]:
        marginal: Marginal = self._problem.marginal(self._estimate.gaussian)
        at = self._component
        is_free = self._problem.is_estimated
        is_free[at] = False
        inverse = self._estimate.inverse_curvature
        along = np.eye(len(inverse))[at]
        # The other arguments follow their regression on this one. Near σ = 0 the search learns no usable curvature.
        is_curved = 0 < inverse.diagonal()[: len(is_free)].max() <= _GREATEST_VARIANCE and inverse[at, at] > 0
        if is_curved and np.abs(inverse[at, : len(is_free)]).max() <= _STEEPEST * inverse[at, at]:
            along = inverse[at] / inverse[at, at]
        least = np.log([_REVIVED_SD / component.unit for component in self._problem.effects.components])
        while True:
            arguments = marginal.arguments() + sign * self._step * along
            guess = inverse if is_curved else None
            if not self._criterion.has_prior:
                # At σ = 0 the gradient in log σ vanishes, so another SD that is there could never leave.
                is_stuck = np.flatnonzero(is_free & (arguments[: len(is_free)] < least))
                arguments[is_stuck] = least[is_stuck]
            found = self._criterion.maximise(marginal, arguments, is_free, guess)
            prior = self._criterion.prior_gradient(marginal, arguments)[at]
            gradient = float(found.gradient[at])
            yield _Point(float(arguments[at]), gradient, float(prior), marginal.gaussian.x, marginal.converged)
