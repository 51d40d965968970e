"""Standard errors, tests and intervals, for every model with a smooth likelihood."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from pairstat import limits
from pairstat._arrays import sums
from pairstat._caching import cached_property
from pairstat._progress import progress_bar
from pairstat._solvers.subspace import Subspace
from pairstat._threads import serial_blas
from pairstat._typing import Floats, Ints, Seed
from pairstat.base.bootstrap import BootstrapResults
from pairstat.base.compare import require_comparable
from pairstat.base.estimate import Estimate
from pairstat.base.expressions import linear_constraints
from pairstat.base.model import LikelihoodModel
from pairstat.base.results import Results
from pairstat.errors import NoFiniteEstimateError, check_choice
from pairstat.formula.design import Design
from pairstat.inference import hypotheses
from pairstat.inference.hypotheses import ContrastResults, WaldTest
from pairstat.inference.profile import profile_intervals


class Scores(NamedTuple):
    """The scores of single observations, as rows times their ``factors``; and which of them each cell has."""

    rows: Design
    of_cell: Ints
    factors: Floats | float = 1.0


class NoInferenceError(ValueError):
    """Standard errors would not be valid for this fit."""


class LikelihoodResults(Results):
    """Results with inference, named as in statsmodels."""

    model: LikelihoodModel[Any]

    @property
    def cov_type(self) -> str:
        """The covariance estimator: "nonrobust", "HC0" or "cluster"."""
        return self._settings.cov_type

    def cov_params(self) -> pd.DataFrame:
        """The covariance of the estimates. Abilities sum to zero, so it is singular."""
        return pd.DataFrame(self._covariance.copy(), index=self._index, columns=self._index)

    @property
    def bse(self) -> pd.Series:
        """Standard errors."""
        return pd.Series(self._errors(), index=self._index)

    @property
    def tvalues(self) -> pd.Series:
        """Estimates over their standard errors."""
        return pd.Series(hypotheses.z_scores(self._estimate.params, self._errors()), index=self._index)

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided normal p-values."""
        return pd.Series(hypotheses.two_sided(self.tvalues.to_numpy()), index=self._index)

    def conf_int(self, alpha: float = 0.05, *, method: str = "wald") -> pd.DataFrame:
        """Intervals for the parameters, in the columns ``lower`` and ``upper``.

        ``method="profile"`` inverts the likelihood-ratio test, which is more accurate in small samples.
        """
        size = len(self._estimate.params)
        identity = Design(np.arange(size)[:, None], np.ones((size, 1)), size)
        bounds = self._intervals(identity, self._errors(), alpha, method)
        return pd.DataFrame(bounds, index=self._index, columns=["lower", "upper"])

    def t_test(self, r_matrix: Any) -> ContrastResults:
        """Test linear hypotheses one by one, such as ``"item[Boston] = item[Toronto]"``, or R, or (R, q)."""
        rows, null = linear_constraints(r_matrix, self._index.tolist())
        errors = np.sqrt(np.maximum(np.sum(rows @ self._covariance * rows, axis=1), 0))
        return ContrastResults(
            rows @ self._estimate.params, errors, null, pd.Index([f"c{i}" for i in range(len(rows))])
        )

    def wald_test(self, r_matrix: Any) -> WaldTest:
        """Test linear hypotheses jointly, such as ``"home = 0, tie = 0"``."""
        rows, null = linear_constraints(r_matrix, self._index.tolist())
        departures = rows @ self._estimate.params - null
        return hypotheses.wald_test(departures, rows @ self._covariance @ rows.T, np.abs(rows) @ self._errors())

    def compare_lr_test(self, restricted: "LikelihoodResults") -> tuple[float, float, float]:
        """The likelihood-ratio test against a special case of this model: the statistic, its p-value and its df."""
        for fit in (self, restricted):
            fit._require_plain_likelihood("A likelihood-ratio test")
        require_comparable(self, restricted, "The two models")
        df = self.df_model - restricted.df_model
        if df <= 0:
            raise ValueError("The restricted model must have fewer parameters: call larger.compare_lr_test(smaller).")
        statistic = 2 * (self.llf - restricted.llf)
        slack = 1e-6 + 6 * sum(getattr(fit, "llf_se", 0.0) for fit in (self, restricted))
        if not self._can_contain(restricted) or statistic < -slack:
            raise ValueError("The restricted model is not a special case of this one. Use compare() for AIC and BIC.")
        return max(statistic, 0.0), float(special.chdtrc(df, max(statistic, 0.0))), df

    def bootstrap(
        self, n_resamples: int = 1000, *, groups: Any = None, rng: Seed = 0, progress: bool = True
    ) -> BootstrapResults:
        """Refit on resampled observations, with the penalties held at their values.

        Parameters
        ----------
        n_resamples : int
        groups : column name or one value per source row, optional
            Resample whole groups. The default is the groups of the fit.
        rng : int or numpy.random.Generator
        """
        return BootstrapResults(self, n_resamples, groups, rng, progress)

    def _names(self) -> list[str]:
        return self.model._names(len(self._estimate.params))

    def _space(self) -> Subspace:
        """The constraints that identify the parameters. Results with inference supply this and the next two."""
        raise NoInferenceError(self._no_inference())

    def _information(self) -> Floats:
        """The information matrix at the estimate, with the ridge added."""
        raise NoInferenceError(self._no_inference())

    def _scores(self) -> Scores:
        raise NoInferenceError(self._no_inference())

    def _can_contain(self, restricted: "LikelihoodResults") -> bool:
        """Whether that kind of model can be a special case of this one."""
        return False

    def _estimated(self) -> Ints:
        """The parameters that are not held at zero. The information, the scores and the constraints cover these."""
        return np.arange(len(self._estimate.params))

    def _no_inference(self) -> str | None:
        """Why standard errors would not be valid, if they would not."""
        return None

    def _resampled(self, estimate: Estimate) -> Floats:
        """What the bootstrap keeps of one refit; `_resampled_names` names it."""
        return estimate.params

    def _resampled_names(self) -> pd.Index:
        return self._index

    def _resampled_abilities(self, draws: Floats) -> Floats:
        """Each item's ability in each row of what the bootstrap kept."""
        raise ValueError(f"{type(self.model).__name__} has no abilities to rank.")

    def _selectable(self) -> Any:
        """Which of what the bootstrap keeps a lasso may set to zero."""
        raise ValueError("Only ContinuumBS selects parameters.")

    def _shows_errors(self) -> bool:
        """Whether tables have standard errors without being asked."""
        is_small = len(self.model.items) <= limits.DENSE_ITEMS and len(self._estimate.params) <= limits.DENSE_PARAMS
        return is_small and self._no_inference() is None

    @cached_property
    def _covariance(self) -> Floats:
        if (reason := self._no_inference()) is not None:
            raise NoInferenceError(reason)
        size, remedy = len(self._estimate.params), "bootstrap() needs no covariance matrix."
        limits.require(size, limits.DENSE_PARAMS, "parameters for a covariance matrix", remedy)
        with serial_blas(size), progress_bar("Computing the covariance", None, self._settings.progress):
            covariance = self._estimated_covariance()
        if len(covariance) == size:
            return covariance
        whole = np.zeros((size, size))
        whole[np.ix_(self._estimated(), self._estimated())] = covariance
        return whole

    def _estimated_covariance(self) -> Floats:
        try:
            bread = self._space().inverse(self._information())
        except np.linalg.LinAlgError:
            raise NoFiniteEstimateError(
                "The information matrix is singular, so the data do not identify every parameter. Use a smaller model "
                "or a penalty."
            ) from None
        if self.cov_type == "nonrobust":
            return bread
        (scores, of_cell, factors), weights = self._scores(), self.model.data.weights
        if self.cov_type == "HC0":
            meat = scores.gram(sums(of_cell, weights, len(scores)) * factors**2)
        else:
            groups = self._settings.groups
            totals = (
                sparse.csr_array(
                    (weights * np.broadcast_to(factors, len(scores))[of_cell], (groups, of_cell)),
                    (groups.max() + 1, len(scores)),
                )
                @ scores.to_sparse()
            )
            count = np.count_nonzero(sums(groups, weights))
            meat = (totals.T @ totals).toarray() * (count / (count - 1))
        return np.asarray(bread @ meat @ bread)

    def _errors(self) -> Floats:
        return np.sqrt(np.maximum(self._covariance.diagonal(), 0))

    def _intervals(self, rows: Design, errors: Floats, alpha: float, method: str, base: Floats | None = None) -> Floats:
        """Limits for ``(rows - base) params``."""
        check_choice("method", method, ("wald", "profile"))
        params, critical = self._estimate.params, hypotheses.critical_value(alpha)
        base = np.zeros(len(params)) if base is None else base
        if method == "wald":
            return np.asarray((rows @ params - base @ params)[:, None] + np.outer(errors, [-critical, critical]))
        self._require_plain_likelihood("A profile interval")
        if getattr(self, "llf_se", 0.0):
            raise ValueError("A profile interval needs an exact normaliser.")
        combinations = rows.to_sparse().toarray() - base
        return profile_intervals(self._loglike_and_score, params, self._covariance, combinations, critical)

    def _loglike_and_score(self, params: Floats) -> tuple[float, Floats]:
        return self.model._loglike_and_score(params)

    def _require_plain_likelihood(self, what: str) -> None:
        if self.cov_type != "nonrobust":
            raise ValueError(
                f"{what} assumes independent observations and a true model, so it is not valid with "
                f"cov_type={self.cov_type!r}. Use wald_test() or conf_int()."
            )
        if self.ridge or self._settings.firth or self._no_inference():
            raise ValueError(f"{what} is not valid for a penalised fit. Use bootstrap(), or fit without the penalty.")

    def _coefficient_table(self, chosen: Any, alpha: float) -> pd.DataFrame:
        """Some of the parameters, with inference where it holds."""
        params, names = self._estimate.params[chosen], self._index[chosen]
        if not len(params) or not self._shows_errors():
            return pd.DataFrame({"coef": params}, index=names)
        return ContrastResults(params, self._errors()[chosen], np.zeros(len(params)), names).summary_frame(alpha)

    def _covariance_entry(self) -> list[tuple[str, Any]]:
        if self._no_inference() is not None:
            return []
        if self.cov_type != "cluster":
            return [("Covariance", self.cov_type)]
        return [("Covariance", f"cluster ({len(np.unique(self._settings.groups)):,} groups)")]

    def _inference_notes(self) -> list[str]:
        if (reason := self._no_inference()) is not None:
            return [reason]
        if not self._shows_errors():
            return [
                f"Standard errors are left out above {limits.DENSE_ITEMS:,} items "
                f"or {limits.DENSE_PARAMS:,} parameters."
            ]
        return ["Standard errors use the penalised information, and do not show the ridge's bias."] * bool(self.ridge)
