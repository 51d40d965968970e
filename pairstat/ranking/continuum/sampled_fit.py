"""The penalised fit of (β, γ) under the sampled normaliser."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pairstat._typing import Bools, Floats
from pairstat.likelihoods.babington_smith.annealing import CERTAIN
from pairstat.likelihoods.babington_smith.layout import PairLayout
from pairstat.likelihoods.babington_smith.likelihood import ThetaLikelihood
from pairstat.likelihoods.babington_smith.sampled import SampledNormalizer
from pairstat.ranking.continuum.exact_fit import penalized_gradient
from pairstat.ranking.continuum.lasso import Lasso, PairMetric
from pairstat.ranking.continuum.local_curvature import local_curvature
from pairstat.ranking.continuum.stochastic import Averaged, Quadratic, average

# A fit may take this many steps to arrive, and this many times the sweeps that its precision needs.
_STEPS_TO_ARRIVE = 300
_SWEEPS_ALLOWED = 50


@dataclass
class SampledFit:
    """One solve. It keeps the latest estimate of the score, from which each local model takes its curvature."""

    likelihood: ThetaLikelihood
    layout: PairLayout
    sampler: SampledNormalizer
    lasso_in: Callable[[PairMetric], Lasso]
    ridge: float
    by_admm: bool
    _score: Floats | None = None
    _is_certain: Bools | None = None

    def run(self, start: Floats) -> Averaged:
        """Minimise -loglike + ridge ‖β‖² / 2 + the lasso."""
        sampler = self.sampler
        theta = self.layout.theta(start)
        if self.layout.loadings is not None and theta.max() > CERTAIN:
            self._is_certain = np.abs(theta) > CERTAIN
        steps = _STEPS_TO_ARRIVE + _SWEEPS_ALLOWED * sampler.sweeps_needed
        return average(self._gradients, self._local_model, sampler.keeps_up, start, sampler.precision, steps)

    def _gradients(self, x: Floats) -> Floats:
        """One independent estimate of the gradient from each group of chains."""
        theta = self.layout.theta(x)
        scores = self.likelihood.exact_part(theta)[1] + self.sampler.estimate(theta)
        if self._is_certain is not None:
            # A certain pair that no ranking goes against has no score but noise, which its covariate would magnify.
            is_contested = (theta < 0) & (self.likelihood.before > 0)
            scores[:, (np.abs(theta) > CERTAIN) & ~is_contested & ~is_contested.T] = 0
        self._score = scores.mean(axis=0)
        return np.array([penalized_gradient(self.layout, x, score, self.ridge) for score in scores])

    def _local_model(self) -> Quadratic:
        metric, matrix = local_curvature(
            self.likelihood, self.layout, self.sampler.chains, self.ridge, self._score, self._is_certain
        )
        return Quadratic(self.lasso_in(metric), matrix, self.by_admm and len(self.layout.first) > 0)
