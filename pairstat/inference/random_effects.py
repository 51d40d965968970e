"""The uncertainty of a fit with random terms: of its fixed and random effects, and its standard deviations."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from pairstat import limits
from pairstat._caching import cached_property
from pairstat._progress import progress_bar
from pairstat._threads import serial_blas
from pairstat._typing import Floats
from pairstat.fitting.mixed.laplace import Laplace
from pairstat.fitting.mixed.marginal import Marginal
from pairstat.fitting.mixed.posterior import Posterior
from pairstat.fitting.mixed.problem import MixedEstimate, MixedProblem
from pairstat.fitting.mixed.profile import Profile
from pairstat.formula.design import Design
from pairstat.inference.covariance import Covariance
from pairstat.inference.hypotheses import critical_value
from pairstat.inference.uncertainty import Uncertainty

_TOO_MANY_ITEMS = f"Standard errors of abilities are left out above {limits.DENSE_ITEMS:,} items."


@dataclass(frozen=True, eq=False)
class MixedUncertainty(Uncertainty):
    """Given β, the effects u have the covariance V, and their mean gives way to β by -B.

    So x = (β, u) has the covariance V + M V_ββ Mᵀ + S Sᵀ, where M = (I, -B). Each column of S is how far x moves with
    one standard error of one log σ (Kass and Steffey, 1989).
    """

    @property
    def problem(self) -> MixedProblem:
        assert isinstance(self.fit.problem, MixedProblem)
        return self.fit.problem

    @property
    def estimate(self) -> MixedEstimate:
        assert isinstance(self.fit.estimate, MixedEstimate)
        return self.fit.estimate

    @cached_property
    def sds(self) -> dict[str, float]:
        """Each random term's standard deviation."""
        names = [component.name for component in self.problem.effects.components]
        return dict(zip(names, self.problem.sds(self.estimate).tolist(), strict=True))

    @cached_property
    def covariance(self) -> Covariance:
        is_fixed = ~self.problem.effects.is_random
        shifts = self._shifts[is_fixed]
        basis = self._basis
        return Covariance(self._fixed[1] + shifts @ shifts.T, None if basis is None else basis[is_fixed][:, is_fixed])

    def covariance_of(self, rows: Design) -> Floats:
        limits.require(len(rows), limits.DENSE_PARAMS, "items for a covariance matrix")
        with serial_blas(len(rows)):
            return self.conditional_covariance(rows.to_sparse()) + self._beyond_effects(
                self._working(rows.to_sparse()), whole=True
            )

    def covariance_of_abilities(self, rows: Design, fresh: Mapping[str, Design]) -> Floats:
        covariance = self.covariance_of(rows) + self.fresh_covariance(fresh)
        # The data say nothing of the mean of random(item), whose variance is σ² / p. Abilities are measured from it.
        for term in self.problem.linear.formula.random_terms:
            if term.is_item_intercept:
                share = rows.to_sparse()[:, self.problem.linear.formula.spans[term.name]].sum(axis=1)
                covariance += self.sds[term.name] ** 2 / len(term.cells) * (1 - share[:, None] - share)
        return covariance

    def errors_of(self, rows: Design) -> Floats:
        working = self._working(rows.to_sparse())
        with serial_blas():
            variances = self._posterior.variances(self._on_effects(working)) + self._beyond_effects(working)
        return np.sqrt(np.maximum(variances, 0))

    def conditional_covariance(self, rows: sparse.csr_array) -> Floats:
        """The covariance of ``rows @ params``, given β and the standard deviations."""
        return self._posterior.covariance(self._working(rows)[:, self.problem.effects.is_random])

    def conditional_variances(self, rows: Design) -> Floats:
        """Its diagonal."""
        with serial_blas():
            return np.maximum(self._posterior.variances(self._on_effects(self._working(rows.to_sparse()))), 0)

    def fresh_covariance(self, fresh: Mapping[str, Design]) -> Floats | float:
        """What effects that the fit has not seen add to the covariance of some rows."""
        loadings = [self.sds[name] * design.to_sparse() for name, design in fresh.items()]
        return sum((one @ one.T).toarray() for one in loadings)

    def variance_components(self, alpha: float) -> pd.DataFrame:
        """Each term's ``sd``, and the ``lower`` and ``upper`` limits of its profile interval if it was estimated."""
        table = pd.DataFrame({"sd": self.sds, "lower": np.nan, "upper": np.nan}).rename_axis("term")
        with serial_blas(), progress_bar("Profiling the standard deviations", None, self.progress):
            for at, profile in self._profiles.items():
                table.iloc[at, 1:] = profile.interval(critical_value(alpha))
        return table

    def random_effects(self) -> dict[str, pd.DataFrame]:
        """Each term's effects, with their standard errors."""
        formula = self.problem.linear.formula
        params = self.estimate.params
        errors = self.errors_of(Design.identity(len(params)))
        return {
            term.name: pd.DataFrame(
                {"estimate": params[formula.spans[term.name]], "se": errors[formula.spans[term.name]]}, term.labels()
            )
            for term in formula.random_terms
        }

    def why_tables_lack_errors(self) -> str | None:
        return _TOO_MANY_ITEMS if self.problem.n_items > limits.DENSE_ITEMS else None

    def why_coefficients_lack_errors(self) -> str | None:
        return None

    def require_plain_likelihood(self, what: str) -> None:
        raise ValueError(f"{what} is not available with random terms. Use the default intervals, or bootstrap().")

    @cached_property
    def _marginal(self) -> Marginal:
        return self.problem.marginal(self.estimate.gaussian)

    @cached_property
    def _posterior(self) -> Posterior:
        with serial_blas(int(self.problem.effects.counts.sum())):
            return self._marginal.posterior(limits.DENSE_ITEMS)

    @cached_property
    def _fixed(self) -> tuple[sparse.csr_array, Floats]:
        """M and V_ββ."""
        is_random = self.problem.effects.is_random
        with serial_blas():
            response, covariance = self._marginal.fixed_covariance(self._posterior)
            if self.problem.approximation == "laplace" and len(covariance):
                assert isinstance(self._marginal, Laplace)
                is_inside = self.problem.is_estimated & (self.problem.sds(self.estimate) > 0)
                covariance = self._marginal.observed_covariance(is_inside)
        identity = sparse.eye_array(len(is_random), format="csr")
        return identity[:, ~is_random] - identity[:, is_random] @ response, covariance

    @cached_property
    def _profiles(self) -> dict[int, Profile]:
        estimated = np.flatnonzero(self.problem.is_estimated).tolist()
        return {at: Profile(self.problem, self.estimate, at) for at in estimated}

    @cached_property
    def _shifts(self) -> Floats:
        """S. Under ``approximation="laplace"`` V_ββ allows for the standard deviations already."""
        if self.problem.approximation == "laplace" or not self._profiles:
            return np.zeros((self.problem.effects.size, 0))
        with serial_blas(), progress_bar("Computing the covariance", None, self.progress):
            return np.column_stack([profile.shift() for profile in self._profiles.values()])

    @cached_property
    def _basis(self) -> sparse.csr_array | None:
        return self.problem.linear.coordinates.padded_basis(self.problem.effects.size)

    def _working(self, rows: sparse.csr_array) -> sparse.csr_array:
        """Rows in the parameters, as rows in x."""
        matrix = rows.copy()
        matrix.resize(rows.shape[0], self.problem.effects.size)
        matrix.eliminate_zeros()
        return matrix if self._basis is None else matrix @ self._basis

    def _on_effects(self, working: sparse.csr_array) -> Design:
        return Design.of_sparse(working[:, self.problem.effects.is_random])

    def _beyond_effects(self, working: sparse.csr_array, *, whole: bool = False) -> Floats:
        """The diagonal, or the whole, of what M V_ββ Mᵀ + S Sᵀ adds to the covariance of some rows."""
        following, covariance = self._fixed
        by_fixed = working @ following
        by_sd = working @ self._shifts
        if whole:
            return np.asarray(by_fixed @ (by_fixed @ covariance).T + by_sd @ by_sd.T)
        of_fixed = Design.of_sparse(by_fixed).quadratic_forms(covariance) if len(covariance) else 0.0
        return np.asarray(of_fixed + np.sum(by_sd**2, axis=1))
