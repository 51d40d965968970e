"""Expectation propagation (Minka, 2001), for a likelihood in which each observation has one entry of η.

Each observation is replaced by a normal term in its η, a site. A site is right when the posterior has the same mean
and variance of that η with the site as with the true likelihood in its place. So each observation is judged over the
whole range of its η, and not by its curvature at one point as under Laplace's approximation.
"""

from typing import NamedTuple

import numpy as np

from pairstat._progress import tick
from pairstat._solvers.anderson import Anderson
from pairstat._solvers.factor import Factor
from pairstat._solvers.quadrature import normal_rules
from pairstat._typing import Floats, Ints
from pairstat.fitting.linear import LinearProblem
from pairstat.fitting.mixed.effects import Effects
from pairstat.fitting.mixed.importance import sampled_loglike
from pairstat.fitting.mixed.marginal import Gaussian, Marginal
from pairstat.fitting.mixed.posterior import DensePosterior, Posterior
from pairstat.likelihoods.base import Likelihood, Pointwise
from pairstat.likelihoods.information import RowInformation

# A site is exp(ν η + ω t - ½ (τ η² + 2 μ η t + κ t²)), where t is the likelihood's own parameter if it has one.
# These are the rows of the array of sites.
TAU, NU, MU, KAPPA, OMEGA = range(5)

_MAX_SWEEPS = 200
# The sites of many like observations, such as a score of 1000-0, all make the same correction and so overshoot. After
# so many sweeps, a site's precision changes by at most this share: of itself, and of one that has a slight leverage.
_FREE_SWEEPS = 3
_GREATEST_CHANGE = 0.3
_SLIGHT_LEVERAGE = 1e-4
# The restraint holds at every sweep once a cell has asked to raise the precision of its η by this multiple.
_OVERSHOOT = 1.0
_SOLVE_TOLERANCE = 1e-3
# The last change is applied, and what it leaves is several times smaller. So the worst site may move by this much more.
_SITE_ALLOWANCE = 3
# One observation cannot hold all the information on its η, but an estimate of the variance may say that it does.
_MAX_LEVERAGE = 0.98
# A likelihood that is not log-concave may ask for a negative precision. The site then keeps this share of the cavity's.
_LEAST_PRECISION = 1e-9
# The true likelihood narrows the cavity's variance by a factor that quadrature is not trusted to find below this.
_LEAST_NARROWING = 1e-4

# While every η has a posterior variance below this, the log-likelihood needs no correction.
_WIDE_VARIANCE = 1.0
# Importance sampling is tried up to these sizes, and its answer is kept if its standard error is this small.
_SAMPLED_EFFECTS = 100
_SAMPLED_CELLS = 2_000
_SAMPLED_ERROR = 0.1


class _Tilted(NamedTuple):
    """For each observation: log ∫ likelihood × cavity, and its derivatives in the cavity's mean and in t."""

    log_z: Floats
    score: Floats
    information: Floats
    own_score: Floats
    mixed: Floats
    own_information: Floats


class ExpectationPropagation(Marginal):
    """β is where the gradient of the marginal likelihood vanishes, which is where the sites put its mean."""

    name = "expectation propagation"
    exact_effects = 1_000

    def __init__(
        self, linear: LinearProblem[Likelihood], effects: Effects, start: Gaussian, offset: Floats | float = 0.0
    ) -> None:
        self._cells = np.flatnonzero(linear.weights > 0)
        entries = linear.likelihood.entry_of_cell()
        assert entries is not None
        rows = entries[self._cells]
        super().__init__(
            linear, effects, linear.design[rows], start, offset[rows] if isinstance(offset, np.ndarray) else offset
        )
        # A cell of weight 3 is three observations that share a site. A lighter one is a power of one observation.
        self._copies = np.maximum(linear.weights[self._cells], 1)
        self._power = linear.weights[self._cells] / self._copies
        self._is_lopsided = False
        self._has_own = bool(linear.likelihood.own_names)
        self._posterior: Posterior | None = None
        if start.sites is None:
            self.gaussian = Gaussian(start.log_sd, start.x, self._matched(start, np.zeros(len(rows))))

    def arguments(self) -> Floats:
        return self.gaussian.log_sd

    def information(self) -> RowInformation:
        sites = self._sites * self._copies
        if not self._has_own:
            return RowInformation(sites[TAU])
        return RowInformation(sites[TAU], sites[MU][None], np.array([[sites[KAPPA].sum()]]))

    def data_term(self, posterior: Posterior) -> float:
        """For each observation, log ∫ likelihood × cavity, less the same with its site for the likelihood."""
        cavity, site_scores, tilted = self._cavities(self.gaussian, posterior.fitted_variances())
        by_site = tilted.log_z + (cavity * site_scores**2 + np.log1p(self._sites[TAU] * cavity)) / 2
        return float(self._copies @ by_site)

    def loglike(self) -> tuple[float, float]:
        """An effect that meets only wins has a skewed posterior, and the sites then put the likelihood too low.

        Importance sampling mends that where it can, which is where the effects are few.
        """
        if self.random_design.size <= _SAMPLED_EFFECTS and len(self._cells) <= _SAMPLED_CELLS:
            posterior = self.posterior()
            assert isinstance(posterior, DensePosterior)
            if posterior.fitted_variances().max() > _WIDE_VARIANCE:
                own = self.predictor(self.gaussian.x)[1]
                loglike, error = sampled_loglike(
                    self, posterior, lambda etas: self._pointwise(slice(None), etas, own).loglike @ self._copies
                )
                if error <= _SAMPLED_ERROR:
                    return loglike, error
        return super().loglike()

    def inverse_curvature(self) -> Floats:
        return self.inverse_curvature_at(self._posterior or self.posterior())

    def gradient(self, arguments: Floats, tolerance: float) -> Floats:
        """Update all the sites at once, until that moves neither an η nor log σ by ``tolerance`` standard errors."""
        self.gaussian = Gaussian(arguments, self.gaussian.x, self._sites)
        self._move_to_mean()
        accelerator = Anderson()
        for sweep in range(_MAX_SWEEPS):
            tick()
            posterior = self._posterior = self.posterior()
            variances = posterior.fitted_variances()
            change = self._matched(self.gaussian, variances) - self._sites
            # At a fixed point the sites' own change with σ has no effect on the marginal likelihood.
            before = self.gaussian_gradient(posterior)

            # What the change does to the variance and the mean of each η, in standard units.
            in_score = self._site_scores(change, *self.predictor(self.gaussian.x))
            effect = self._copies * np.array([change[TAU] * variances, in_score * np.sqrt(variances)])
            self._is_lopsided |= bool(np.abs(effect[0]).max() > _OVERSHOOT)
            sites = accelerator.next(self._sites, change, effect)
            if (sites[TAU] < 0).any():
                sites = np.where(sites[TAU] < 0, self._sites + change, sites)
            if sweep >= _FREE_SWEEPS or self._is_lopsided:
                sites = self._restrained(sites, variances)
            self.gaussian = Gaussian(arguments, self.gaussian.x, sites)
            self._move_to_mean()

            # Small changes of many sites add up. They move the gradient through u, and through the trace of VQ. That
            # falls by the rise of log det, Σ δτ var(η), times the prior's share of the precision.
            gradient = self.gaussian_gradient(posterior)
            prior_share = self.prior_shares(posterior).mean()
            doubt = np.abs(gradient - before) + abs(effect[0].sum()) * prior_share
            in_errors = doubt * np.sqrt(self.inverse_curvature_at(posterior).diagonal())
            self.converged = bool(max(np.abs(effect).max() / _SITE_ALLOWANCE, in_errors.max()) <= tolerance)
            if self.converged:
                break
        return gradient

    @property
    def _sites(self) -> Floats:
        assert self.gaussian.sites is not None
        return self.gaussian.sites

    def _restrained(self, sites: Floats, variances: Floats) -> Floats:
        """Each site goes only so far towards its proposed value that its precision changes by a modest share."""
        step = sites - self._sites
        slight = _SLIGHT_LEVERAGE / (self._copies * variances + _LEAST_PRECISION)
        allowed = _GREATEST_CHANGE * (self._sites[TAU] + slight)
        return np.asarray(self._sites + step * allowed / np.maximum(np.abs(step[TAU]), allowed))

    def _site_scores(self, sites: Floats, eta: Floats, own: Floats) -> Floats:
        """The derivative of each log site in η."""
        return np.asarray(sites[NU] - sites[TAU] * eta - (sites[MU] * own[0] if self._has_own else 0))

    def _move_to_mean(self) -> None:
        """The sites are quadratic, so one Newton step reaches their maximum."""
        x = self.gaussian.x
        sites = self._sites
        eta, own = self.predictor(x)
        score = self.design.transpose_times(self._copies * self._site_scores(sites, eta, own))
        if self._has_own:
            score = np.append(score, self._copies @ (sites[OMEGA] - sites[MU] * eta - sites[KAPPA] * own[0]))
        precision = self.precision
        factor = Factor(self.information().pulled_back(self.design), precision, self.linear.space)
        step = factor.solve(score - precision * x, _SOLVE_TOLERANCE)
        # The likelihood's own parameter must stay in its range.
        while self._has_own and not np.isfinite(self._pointwise(slice(1), eta[None, :1], own + step[-1]).loglike).all():
            step /= 2
        self.gaussian = Gaussian(self.gaussian.log_sd, x + step, sites)

    def _pointwise(self, at: Ints | slice, eta: Floats, own: Floats) -> Pointwise:
        return self.linear.likelihood.pointwise(self._cells[at], self._power[at], eta, own)

    def _cavities(self, gaussian: Gaussian, variances: Floats) -> tuple[Floats, Floats, _Tilted]:
        """Given those variances of each η: its cavity's variance, its site's score, and its tilted distribution."""
        eta, own = self.predictor(gaussian.x)
        precision = np.zeros(len(eta))
        site_scores: Floats = np.zeros(len(eta))
        if gaussian.sites is not None:
            precision = gaussian.sites[TAU]
            site_scores = self._site_scores(gaussian.sites, eta, own)
        # The cavity is the posterior of η without this observation's site.
        cavity = variances / (1 - np.minimum(precision * variances, _MAX_LEVERAGE))
        return cavity, site_scores, self._tilted(eta, own, np.sqrt(cavity), site_scores)

    def _matched(self, gaussian: Gaussian, variances: Floats) -> Floats:
        """The sites that match the moments, given the mean and those variances of each η."""
        eta, own = self.predictor(gaussian.x)
        cavity, site_scores, tilted = self._cavities(gaussian, variances)
        # The tilted distribution has the variance cavity × narrowing, and its score at its own mean is tilted.score.
        narrowing = np.maximum(1 - cavity * tilted.information, _LEAST_NARROWING)
        mean = eta + cavity * (tilted.score - site_scores)
        tau = np.maximum(tilted.information / narrowing, _LEAST_PRECISION / (1 + cavity))
        nu = tilted.score + tau * mean
        if not self._has_own:
            return np.array([tau, nu])
        mu = tilted.mixed / narrowing
        kappa = tilted.own_information + cavity * tilted.mixed * mu
        return np.array([tau, nu + mu * own[0], mu, kappa, tilted.own_score + mu * mean + kappa * own[0]])

    def _tilted(self, eta: Floats, own: Floats, spread: Floats, site_scores: Floats) -> _Tilted:
        """By quadrature around the posterior mean, which lies spread × site_score cavity SDs above the cavity's.

        The derivatives of log Z are the mean of the scores, and the mean of the information less their covariance.
        """
        found = np.zeros((len(_Tilted._fields), len(eta)))
        for at, nodes, weights in normal_rules(spread):
            values = np.outer(nodes, spread[at])
            values += eta[at]
            point = self._pointwise(at, values, own)
            shift = spread[at] * site_scores[at]
            logs = np.outer(nodes, -shift)
            logs += point.loglike
            top = logs.max(axis=0)
            logs -= top
            mass = np.exp(logs, out=logs)
            total = weights @ mass
            mass /= total
            by_score = mass * point.score
            score = weights @ by_score
            information = weights @ (mass * point.information - by_score * point.score) + score**2
            found[:3, at] = top + np.log(total) - shift**2 / 2, score, information
            if point.own is not None:
                by_own = mass * point.own.score
                own_score = weights @ by_own
                mixed = weights @ (mass * point.own.mixed - by_own * point.score) + score * own_score
                own_information = weights @ (mass * point.own.information - by_own * point.own.score) + own_score**2
                found[3:, at] = own_score, mixed, own_information
        return _Tilted(*found)
