"""The Gaussian variational approximation (Opper and Archambeau, 2009; Ormerod and Wand, 2012), for rankings.

It finds the normal q = N(u, V) that maximises E_q[loglike] - KL(q, prior), a lower bound on the log marginal
likelihood. The conditions are those of Laplace's approximation, with the score and the information averaged over q:

    Zᵀ E_q[score] = Q u,    V⁻¹ = Zᵀ E_q[W] Z + Q.

So each ranking is judged over the whole range of its abilities, and u is the posterior's mean and not its mode.
"""

from dataclasses import dataclass

import numpy as np

from pairstat._progress import tick
from pairstat._solvers.curvature import Curvature, DenseCurvature
from pairstat._solvers.factor import Factor
from pairstat._solvers.normal_draws import balanced_normals
from pairstat._typing import Floats
from pairstat.fitting.linear import LinearProblem
from pairstat.fitting.mixed.effects import Effects
from pairstat.fitting.mixed.importance import sampled_loglike
from pairstat.fitting.mixed.marginal import Gaussian, Marginal
from pairstat.fitting.mixed.posterior import DensePosterior
from pairstat.formula.design import Design
from pairstat.likelihoods.base import NO_PARAMS, Likelihood
from pairstat.likelihoods.information import Information
from pairstat.likelihoods.orders import RankingLikelihood

# Means over q are taken at so many fixed draws. They leave an effect uncertain by a few hundredths of its own error.
_DRAWS = 64
_MAX_SWEEPS = 200
_SOLVE_TOLERANCE = 1e-4
# The last change is applied, and what it leaves is several times smaller. So the worst effect may move this much more.
_EFFECT_ALLOWANCE = 3
# A sweep that undoes more than this share of the one before overshoots, and later ones are damped by this factor.
_OVERSHOOT = 0.5
_DAMPING = 0.7
_LEAST_STEP_SIZE = 0.1


@dataclass(frozen=True)
class _MeanInformation:
    """E_q[W], as a dense matrix over the items."""

    matrix: Floats

    def pulled_back(self, design: Design) -> Curvature:
        if design.is_identity:
            return DenseCurvature(self.matrix)
        transposed = design.to_sparse().T
        return DenseCurvature(transposed @ (transposed @ self.matrix).T)


class Variational(Marginal):
    """β is where the mean score vanishes, which maximises the bound. The Gaussian's ``sites`` hold E_q[W]."""

    name = "a Gaussian variational approximation with importance sampling"
    exact_effects = 0

    def __init__(
        self, linear: LinearProblem[Likelihood], effects: Effects, start: Gaussian, offset: Floats | float = 0.0
    ) -> None:
        super().__init__(linear, effects, linear.design, start, offset)
        assert isinstance(linear.likelihood, RankingLikelihood)
        self._likelihood = linear.likelihood
        self._normals = balanced_normals(self.random_design.size, _DRAWS)
        self._step_size: float = 1.0
        self._latest: DensePosterior | None = None

    @classmethod
    def first_gaussian(cls, linear: LinearProblem[Likelihood], mode: Gaussian, offset: Floats | float) -> Gaussian:
        """A start: the Gaussian of Laplace's approximation."""
        assert isinstance(linear.likelihood, RankingLikelihood)
        eta = offset + linear.design @ mode.x
        return Gaussian(mode.log_sd, mode.x, linear.likelihood.mean_derivatives(eta[None])[1])

    def arguments(self) -> Floats:
        return self.gaussian.log_sd

    def information(self) -> Information:
        return _MeanInformation(self._sites)

    def inverse_curvature(self) -> Floats:
        return self.inverse_curvature_at(self._latest or self._dense_posterior())

    def gradient(self, arguments: Floats, tolerance: float) -> Floats:
        """Average over q and renew q, until that moves neither an effect nor log σ by ``tolerance`` standard errors."""
        is_random = self.effects.is_random
        # The mean score was Q x under the old standard deviations, which tells how x follows them.
        score = self.precision * self.gaussian.x
        self.gaussian = Gaussian(arguments, self.gaussian.x, self._sites)
        self.gaussian = Gaussian(arguments, self.gaussian.x + self._newton_step(score, self._sites), self._sites)

        posterior = self._dense_posterior()
        gradient = self.gaussian_gradient(posterior)
        last_movement: Floats = np.zeros(2 * self.random_design.size)
        for _ in range(_MAX_SWEEPS):
            tick()
            variances = posterior.diagonal
            etas = self.etas(posterior.deviations(self._normals))
            mean_score, information = self._likelihood.mean_derivatives(etas)
            step = self._step_size * self._newton_step(self.design.transpose_times(mean_score), information)
            sites = self._sites + self._step_size * (information - self._sites)
            self.gaussian = Gaussian(arguments, self.gaussian.x + step, sites)
            posterior = self._latest = self._dense_posterior()

            # At a fixed point q maximises the bound, so its own change with σ has no effect on that.
            before = gradient
            gradient = self.gaussian_gradient(posterior)
            in_errors = np.abs(gradient - before) * np.sqrt(self.inverse_curvature_at(posterior).diagonal())
            # What the sweep did to the mean and the SD of each effect, in standard units.
            movement = np.concatenate(
                [step[is_random] / np.sqrt(variances), np.log(posterior.diagonal / variances) / 2]
            )
            doubt = max(np.abs(movement).max() / _EFFECT_ALLOWANCE, in_errors.max())
            self.converged = bool(doubt <= tolerance * self._step_size)
            if self.converged:
                break
            if movement @ last_movement < -_OVERSHOOT * (last_movement @ last_movement):
                self._step_size = max(_DAMPING * self._step_size, _LEAST_STEP_SIZE)
            last_movement = movement
        return gradient

    def loglike(self) -> tuple[float, float]:
        """By importance sampling from q, which closes the bound's gap; and its Monte Carlo standard error."""

        def loglikes(etas: Floats) -> Floats:
            return np.array([self._likelihood.derivatives(eta, NO_PARAMS).loglike for eta in etas])

        return sampled_loglike(self, self._dense_posterior(), loglikes)

    @property
    def _sites(self) -> Floats:
        assert self.gaussian.sites is not None
        return self.gaussian.sites

    def _dense_posterior(self) -> DensePosterior:
        information = self.random_information(self.information()).dense()
        return DensePosterior(self.random_design, information, self.precision[self.effects.is_random])

    def _newton_step(self, score: Floats, information: Floats) -> Floats:
        """Towards the x at which the mean ``score`` in x balances the prior's."""
        precision = self.precision
        factor = Factor(_MeanInformation(information).pulled_back(self.design), precision, self.linear.space)
        return factor.solve(score - precision * self.gaussian.x, _SOLVE_TOLERANCE)
