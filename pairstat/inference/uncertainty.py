"""What may be said of the uncertainty of one fit, computed on first use."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from pairstat import limits
from pairstat._caching import cached_property
from pairstat._progress import progress_bar
from pairstat._threads import serial_blas
from pairstat._typing import Floats, Ints
from pairstat.errors import NoInferenceError, check_choice
from pairstat.fitting.problem import Fit
from pairstat.formula.design import Design
from pairstat.inference.covariance import Covariance, covariance_of
from pairstat.inference.hypotheses import ContrastResults, WaldTest, critical_value, orthogonal_hypotheses, wald_test
from pairstat.inference.profile import profile_intervals


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """A fit, and the estimator of its covariance."""

    fit: Fit
    cov_type: str
    groups: Ints | None
    progress: bool

    @cached_property
    def covariance(self) -> Covariance:
        """Of the `reported` parameters. NoInferenceError if it would not be valid."""
        reason = self.fit.problem.why_no_inference()
        if reason is not None:
            raise NoInferenceError(reason)
        size = len(self.fit.estimate.params)
        remedy = "bootstrap() needs no covariance matrix."
        limits.require(size, limits.DENSE_PARAMS, "parameters for a covariance matrix", remedy)
        with serial_blas(size), progress_bar("Computing the covariance", None, self.progress):
            return covariance_of(self.fit, self.cov_type, self.groups)

    @cached_property
    def reported(self) -> Ints:
        """Where the parameters that have names are, among all of the estimate's."""
        return self.fit.problem.reported(len(self.fit.estimate.params))

    @property
    def params(self) -> Floats:
        """Their values."""
        return self.fit.estimate.params[self.reported]

    def covariance_of(self, rows: Design) -> Floats:
        """Of ``rows`` times all the parameters."""
        return self.covariance.of(rows)

    def covariance_of_abilities(self, rows: Design, fresh: Mapping[str, Design]) -> Floats:
        """The same for one row an item, with any ``fresh`` random effects added."""
        return self.covariance_of(rows)

    def errors_of(self, rows: Design) -> Floats:
        """The standard error of each of ``rows`` times all the parameters."""
        return self.covariance.errors_of(rows)

    def why_coefficients_lack_errors(self) -> str | None:
        """Why a table of coefficients leaves standard errors out, if it does."""
        return self.why_tables_lack_errors()

    def why_tables_lack_errors(self) -> str | None:
        """Why tables of abilities do."""
        problem = self.fit.problem
        if problem.why_no_inference() is not None:
            return problem.why_no_inference()
        if problem.n_items > limits.DENSE_ITEMS or len(self.fit.estimate.params) > limits.DENSE_PARAMS:
            return (
                f"Standard errors are left out above {limits.DENSE_ITEMS:,} items "
                f"or {limits.DENSE_PARAMS:,} parameters."
            )
        if "covariance" in vars(self) or problem.information_is_quick(self.fit.estimate):
            return None
        return "Standard errors are left out because they take minutes here; they appear once .bse has been used."

    def require_plain_likelihood(self, what: str) -> None:
        """Refuse a method that rests on likelihood ratios, where those do not have their usual distribution."""
        reason = self.fit.problem.why_no_inference()
        if reason is not None:
            raise ValueError(f"{what} is not valid for a penalised fit. {reason}")
        if self.cov_type != "nonrobust":
            raise ValueError(
                f"{what} assumes independent observations and a true model, so it is not valid with "
                f"cov_type={self.cov_type!r}. Use wald_test() or conf_int()."
            )
        if not self.fit.problem.is_maximum_likelihood(self.fit.estimate):
            raise ValueError(f"{what} is not valid for a penalised fit. Use bootstrap(), or fit without the penalty.")

    def intervals(self, rows: Design, errors: Floats, alpha: float, method: str) -> Floats:
        """Lower and upper limits for each of ``rows`` times all the parameters, which have those standard errors."""
        check_choice("method", method, ("wald", "profile"))
        params = self.fit.estimate.params
        critical = critical_value(alpha)
        if method == "wald":
            return np.asarray((rows @ params)[:, None] + np.outer(errors, [-critical, critical]))
        self.require_plain_likelihood("A profile interval")
        if self.fit.estimate.llf_se:
            raise ValueError("A profile interval needs an exact normaliser.")
        # The search is in working coordinates, since the covariance of raw powers of a year is singular to rounding.
        basis = self.covariance.basis if self.covariance.basis is not None else sparse.eye_array(len(params))

        def likelihood(shift: Floats) -> tuple[float, Floats]:
            loglike, score = self.fit.problem.loglike_and_score(params + basis @ shift)
            return loglike, basis.T @ score

        combinations = (rows.to_sparse() @ basis).toarray()
        shifts = profile_intervals(likelihood, np.zeros(len(params)), self.covariance.working, combinations, critical)
        return np.asarray((rows @ params)[:, None] + shifts)

    def wald_test(self, rows: Floats, null: Floats) -> WaldTest:
        """The joint test that ``rows @ params = null``."""
        covariance = self.covariance
        errors = np.sqrt(np.maximum(covariance.working.diagonal(), 0))
        departures: Floats = rows @ self.params - null
        working = rows
        if covariance.basis is not None:
            working, departures = orthogonal_hypotheses(rows @ covariance.basis, departures, errors)
        # Each hypothesis is judged against the variance that it would have if nothing in it cancelled.
        scale = np.abs(working) @ errors
        return wald_test(departures, working @ covariance.working @ working.T, scale)

    def coefficient_table(self, names: pd.Index, chosen: Ints, alpha: float) -> pd.DataFrame:
        """Some of the parameters, with inference where it holds."""
        params = self.params[chosen]
        if not len(params) or self.why_coefficients_lack_errors() is not None:
            return pd.DataFrame({"coef": params}, index=names[chosen])
        errors = self.covariance.errors[chosen]
        return ContrastResults(params, errors, np.zeros(len(params)), names[chosen]).summary_frame(alpha)

    def header(self) -> list[tuple[str, object]]:
        """The covariance's entry in a summary's header, if there is one."""
        if self.fit.problem.why_no_inference() is not None:
            return []
        if self.cov_type == "cluster" and self.groups is not None:
            return [("Covariance", f"cluster ({len(np.unique(self.groups)):,} groups)")]
        return [("Covariance", self.cov_type)]

    def notes(self) -> list[str]:
        """What a summary should say of its standard errors."""
        reason = self.why_tables_lack_errors()
        if reason is not None:
            return [reason]
        if self.fit.estimate.penalties.ridge > 0:
            return ["Standard errors use the penalised information, and do not show the ridge's bias."]
        return []
