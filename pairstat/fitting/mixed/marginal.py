"""What the approximations of the marginal likelihood, ∫ likelihood(β, u) N(u; 0, Q⁻¹) du, have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pairstat import limits
from pairstat._caching import cached_property
from pairstat._solvers.curvature import Curvature, DenseCurvature
from pairstat._solvers.factor import Factor
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Floats
from pairstat.fitting.linear import LinearProblem
from pairstat.fitting.mixed.blocks import Blocks, SplitGram
from pairstat.fitting.mixed.effects import Effects
from pairstat.fitting.mixed.posterior import DensePosterior, Posterior, SparsePosterior
from pairstat.formula.design import Design
from pairstat.likelihoods.base import Likelihood
from pairstat.likelihoods.information import Gram, Information, RowInformation

# Up to this many effects, a dense inverse at every step is the fastest.
_FEW_EFFECTS = 500
# Up to this many fixed effects, one product with the information for each costs less than forming it.
_FEW_FIXED = 16
# A log-likelihood with a Monte Carlo error above this is computed again, exactly, if the effects are few enough.
_LOGLIKE_ERROR = 0.05


@dataclass(frozen=True)
class Gaussian:
    """The normal distribution that stands for the effects' posterior, at one value of the standard deviations.

    Attributes
    ----------
    x : array
        All the parameters in working coordinates, with the effects at their centres.
    sites : array or None
        Under expectation propagation, the normal terms that stand for the observations. Under the variational
        approximation, their mean information.
    """

    log_sd: Floats
    x: Floats
    sites: Floats | None = None


class Marginal(ABC):
    """An approximation. It keeps its latest `Gaussian`, and each evaluation starts from that.

    Its arguments are the logs of the standard deviations, followed by any other parameters that it does not settle
    for itself. ``offset`` is added to η.
    """

    name: str
    # Crossed effects up to this number are handled exactly at every step.
    exact_effects: int

    def __init__(
        self,
        linear: LinearProblem[Likelihood],
        effects: Effects,
        design: Design,
        start: Gaussian,
        offset: Floats | float,
    ) -> None:
        self.linear = linear
        self.effects = effects
        self.design = design
        self.gaussian = start
        self.offset = offset
        self.random_design = design.restricted(effects.is_random[: design.size])
        self.converged = True
        self._sparse: SparsePosterior | None = None

    @abstractmethod
    def arguments(self) -> Floats:
        """Those of the latest evaluation."""

    @abstractmethod
    def gradient(self, arguments: Floats, tolerance: float) -> Floats:
        """Move to these arguments, and give the gradient of the log marginal likelihood there."""

    @abstractmethod
    def information(self) -> Information:
        """The W of the latest Gaussian, by rows of ``design``."""

    @abstractmethod
    def inverse_curvature(self) -> Floats:
        """A guess at the inverse of minus the Hessian in the arguments."""

    def inverse_curvature_at(self, posterior: Posterior) -> Floats:
        """That guess for log σ: from the expected information, 2 tr((I - VQ)²), without what is off V's diagonal."""
        return np.diag(1 / (1 + 2 * self.effects.totals((1 - self.prior_shares(posterior)) ** 2)))

    def prior_shares(self, posterior: Posterior) -> Floats:
        """The diagonal of VQ: how much of what is known of each effect comes from its prior."""
        return posterior.diagonal * self.precision[self.effects.is_random]

    @property
    def precision(self) -> Floats:
        """The diagonal of Q, over all of x."""
        return self.linear.precision(0.0) + self.effects.precision(self.gaussian.log_sd)

    def predictor(self, x: Floats) -> tuple[Floats, Floats]:
        """η, and the likelihood's own parameters."""
        return self.offset + self.design @ x[: self.design.size], x[self.design.size :]

    def etas(self, deviations: Floats) -> Floats:
        """η with each column of ``deviations`` added to the latest effects, one a row."""
        changes = self.random_design.to_sparse() @ deviations
        return np.ascontiguousarray(self.predictor(self.gaussian.x)[0] + changes.T)

    def data_term(self, posterior: Posterior) -> float:
        """What the data add to the other terms in `loglike`. By default it is their log-likelihood at the centre."""
        return self.linear.likelihood.derivatives(*self.predictor(self.gaussian.x)).loglike

    def loglike(self) -> tuple[float, float]:
        """data term - ½ uᵀQu - ½ log det(ZᵀWZ + Q) + ½ log det Q; and its Monte Carlo standard error."""
        u = self.gaussian.x[self.effects.is_random]
        precision = self.precision[self.effects.is_random]
        posterior = self.posterior()
        log_det, error = posterior.log_det()
        if error / 2 > _LOGLIKE_ERROR and len(u) <= limits.DENSE_ITEMS:
            posterior = self.posterior(limits.DENSE_ITEMS)
            log_det, error = posterior.log_det()
        of_effects = float(u @ (precision * u) + log_det - np.log(precision).sum())
        return self.data_term(posterior) - of_effects / 2, error / 2

    def gaussian_gradient(self, posterior: Posterior) -> Floats:
        """The gradient in log σ with W held: E‖u‖² / σ², less the number of effects."""
        u = self.gaussian.x[self.effects.is_random]
        squares = self.effects.totals(u**2 + posterior.diagonal)
        return squares * np.exp(-2 * self.gaussian.log_sd) - self.effects.counts

    def random_information(self, information: Information) -> Curvature:
        """ZᵀWZ"""
        if isinstance(information, RowInformation):
            return Gram(self.random_design, information.weights)
        return information.pulled_back(self.random_design)

    def posterior(self, exact_effects: int | None = None, information: Information | None = None) -> Posterior:
        """V at the latest Gaussian. It is exact for nested effects, and for up to ``exact_effects`` crossed ones."""
        information = information or self.information()
        precision = self.precision[self.effects.is_random]
        if len(precision) > _FEW_EFFECTS and isinstance(information, RowInformation):
            is_small = len(precision) <= (exact_effects or self.exact_effects)
            if not is_small or self._pattern.is_block_diagonal:
                self._sparse = SparsePosterior(self._pattern, information.weights, precision, self._sparse)
                return self._sparse
        return DensePosterior(self.random_design, self.random_information(information).dense(), precision)

    @cached_property
    def _pattern(self) -> SplitGram:
        return SplitGram.of(self.random_design, Blocks.of(self.random_design, self.effects))

    def mixed_information(self, information: Information | None = None) -> tuple[sparse.csr_array, Floats]:
        """The columns of the information that belong to β: H_uβ, and H_ββ."""
        curvature = (information or self.information()).pulled_back(self.design)
        is_random = self.effects.is_random
        fixed = np.flatnonzero(~is_random).tolist()
        if len(fixed) > _FEW_FIXED:
            columns = curvature.sparse()[:, fixed]
        else:
            products = [curvature.times(np.eye(1, len(is_random), index)[0]) for index in fixed]
            columns = sparse.csr_array(np.reshape(products, (len(fixed), len(is_random))).T)
        return columns[is_random], columns[~is_random].toarray()

    def fixed_covariance(self, posterior: Posterior) -> tuple[sparse.csr_array, Floats]:
        """B = V H_uβ, by which the effects give way to β; and β's covariance, (H_ββ - H_βu B)⁻¹ on its subspace."""
        across, own = self.mixed_information()
        response = posterior.solve_sparse(across)
        is_fixed = ~self.effects.is_random
        if not is_fixed.any():
            return response, own
        schur = DenseCurvature(own - (across.T @ response).toarray())
        return response, Factor(
            schur, self.precision[is_fixed], Subspace(self.linear.space.rows[:, is_fixed])
        ).inverse()
