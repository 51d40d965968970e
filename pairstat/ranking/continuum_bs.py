"""Moon and Jeon's continuum from Bradley-Terry-Mallows to Babington Smith."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pairstat._arrays import seed_of
from pairstat._caching import cached_property
from pairstat._typing import Floats, Label, Penalty, PerRow, Seed
from pairstat.errors import check_choice
from pairstat.fitting.penalties import check_penalty
from pairstat.likelihoods.babington_smith.annealing import DEFAULT_PRECISION, check_precision
from pairstat.likelihoods.bradley_terry_mallows import layout_of
from pairstat.ranking.bradley_terry_mallows import BradleyTerryMallowsResults
from pairstat.ranking.continuum.lasso_problem import LassoProblem
from pairstat.ranking.distribution import RankingDistribution
from pairstat.ranking.model import RankingData, RankingModel, theta_abilities
from pairstat.ranking.theta_results import WEIGHT_NOTE, ThetaResults
from pairstat.results.bootstrap import Statistic
from pairstat.results.call import FitCall
from pairstat.results.fit import fit, fit_at, fit_path
from pairstat.results.path import RegularizationPath
from pairstat.results.results import AnyResults
from pairstat.results.tables import SummaryParts
from pairstat.summary import Table


class ContinuumBS(RankingModel[LassoProblem]):
    """θ[j, k] = α[j] - α[k] + γ[j, k], with a lasso on γ that selects the pairs that depart from the abilities.

    Parameters
    ----------
    rankings : Rankings
    constraint : {None, "sequential"}
        By default γ is unconstrained, and the fit does not depend on the items' order. ``"sequential"`` is the
        published estimator, in which γ[:k, k] sums to zero for each k.
    normalizer : {"auto", "exact", "enumeration", "cd"}
        ``"exact"`` is the subset recursion and ``"cd"`` samples; ``"auto"`` chooses by cost.

    Examples
    --------
    >>> import pairstat as ps
    >>> votes = ps.Rankings.from_ranks(ps.datasets.load_game_platforms())
    >>> path = ContinuumBS(votes).fit_path()
    >>> path[0].df_model, path[-1].df_model
    (5, 15)
    """

    title = "Continuum Babington Smith model"
    option_names = ("constraint", "normalizer")

    def __init__(self, rankings: RankingData, *, constraint: str | None = None, normalizer: str = "auto") -> None:
        check_choice("constraint", constraint, (None, "sequential"))
        self.constraint = constraint
        self.normalizer = normalizer
        super().__init__(rankings)

    def fit(
        self,
        *,
        lam: Penalty = "bic",
        ridge: Penalty = 0.0,
        method: str | None = None,
        precision: float = DEFAULT_PRECISION,
        cov_type: str = "nonrobust",
        groups: PerRow | None = None,
        rng: Seed = 0,
        progress: bool = True,
    ) -> "ContinuumResults":
        """Minimise -loglike + lam Σ|γ| + ridge / 2 Σα².

        Parameters
        ----------
        lam : float or {"bic", "aic", "cv"}
        ridge : float or {"aic", "bic", "cv"}
            A rule chooses it first, with γ at zero.
        method : {None, "admm"}
            The default is a proximal quasi-Newton method; ADMM, the published solver, finds the same estimate.
        precision : float
            Under the sampled normaliser, the Monte Carlo error to reach, in standard errors of the estimates.
            Halving it also halves ``llf_se``, and takes four times as long.
        cov_type : {"nonrobust", "HC0", "cluster"}
            For the standard errors of ``refit()``.
        groups : column name or one value per source row, optional
        rng : int or numpy.random.Generator
        progress : bool
        """
        call = self._call(method, precision, cov_type, groups, rng, progress)
        return fit(ContinuumResults, call, ridge, check_penalty("lam", lam))

    def fit_path(
        self,
        lams: ArrayLike | None = None,
        *,
        n_lams: int | None = None,
        ridge: Penalty = 0.0,
        method: str | None = None,
        precision: float = DEFAULT_PRECISION,
        cov_type: str = "nonrobust",
        groups: PerRow | None = None,
        rng: Seed = 0,
        progress: bool = True,
    ) -> "RegularizationPath[ContinuumResults]":
        """Fit each of ``lams``, or ``n_lams`` default values, from the strongest down. Other options are `fit`'s.

        The default path starts at Bradley-Terry-Mallows, and ends at Babington Smith if that estimate exists.
        """
        call = self._call(method, precision, cov_type, groups, rng, progress)
        return fit_path(ContinuumResults, call, "lam", lams, n_lams, ridge)

    def hessian(self, params: ArrayLike) -> Floats:
        """The second derivatives of `loglike`."""
        return self.problem.hessian(self.vector(params))

    def pose(self) -> LassoProblem:
        linear = theta_abilities(self.frame, self.normalizer)
        # A pair has a γ if it was ever on offer together.
        second, first = map(np.ascontiguousarray, np.nonzero(np.tril(linear.likelihood.in_theta.offered)))
        layout = layout_of(linear.design, first, second)
        return LassoProblem(linear, layout, self.normalizer, is_sequential=self.constraint == "sequential")

    def _call(
        self, method: str | None, precision: float, cov_type: str, groups: PerRow | None, rng: Seed, progress: bool
    ) -> FitCall:
        check_choice("method", method, (None, "admm"))
        problem = replace(
            self.problem, seed=seed_of(rng), precision=check_precision(precision), by_admm=method == "admm"
        )
        return self.call(problem, cov_type, groups, problem.seed, progress)


class ContinuumResults(ThetaResults[ContinuumBS]):
    """The results of `ContinuumBS.fit`."""

    def refit(self) -> "ContinuumResults":
        """Drop the lasso and keep the selected pairs: the other γ stay at zero.

        The result has standard errors, but they take the selection as given; `bootstrap` of the penalised fit does not.
        """
        estimate = self.fitted.estimate
        problem = replace(self._problem, selected=self._problem.is_free(estimate), by_admm=False)
        call = replace(self.call, tuner=replace(self.call.tuner, problem=problem))
        return fit_at(type(self), call, estimate.penalties.at("lam", 0.0), {"lam": "refit"})

    @cached_property
    def distribution(self) -> RankingDistribution:
        """The fitted distribution over orderings."""
        return self.distribution_by(self.model.normalizer)

    def theta_matrix(self) -> Floats:
        return self._problem.theta(self.fitted.estimate.params)

    def gamma_matrix(self) -> Floats:
        return self._problem.layout.square(self._problem.gamma(self.fitted.estimate.params))

    def free_pairs(self) -> set[frozenset[Label]]:
        """The pairs whose γ is a parameter of the fitted model."""
        layout = self._problem.inference_layout(self.fitted.estimate)
        items = self.model.items
        return set(map(frozenset, zip(items[layout.first], items[layout.second], strict=True)))

    def contains(self, restricted: AnyResults) -> bool:
        if isinstance(restricted, BradleyTerryMallowsResults):
            return self.spans_abilities_of(restricted)
        if not isinstance(restricted, ContinuumResults):
            return False
        pairs = restricted.free_pairs()
        if pairs and self.model.constraint is not None:
            # The other's γ must meet the same constraint, which depends on the order of the items.
            is_bound_alike = restricted.model.constraint is not None and self.model.items.equals(restricted.model.items)
            if not is_bound_alike:
                return False
        return pairs <= self.free_pairs() and self.spans_abilities_of(restricted)

    def bootstrap_statistic(self) -> Statistic:
        shared = super().bootstrap_statistic()
        is_gamma = np.arange(len(shared.names)) >= self._problem.layout.n_linear
        return Statistic(shared.names, shared.of_params, shared.abilities, is_gamma)

    def path_coefficients(self) -> pd.Series:
        return self.params.iloc[self._problem.layout.n_linear :].rename("γ")

    def summary_parts(self, alpha: float, max_rows: int | None) -> SummaryParts:
        problem = self._problem
        estimate = self.fitted.estimate
        is_free = problem.is_free(estimate)
        header = self.header_with(problem.linear.likelihood.normalizer)
        header.append(("Pairs selected", f"{np.count_nonzero(is_free):,} of {len(is_free):,}"))
        if problem.is_sequential:
            header.append(("Constraint", "sequential"))

        _, tables, notes = self.formula_parts(self.param_names[: problem.layout.n_linear], alpha, max_rows)
        selected = problem.layout.n_linear + np.flatnonzero(is_free)
        selected = selected[np.argsort(-np.abs(estimate.params[selected]), kind="stable")]
        pairs = self.uncertainty.coefficient_table(self.param_names, selected, alpha)
        tables.append(Table("Selected pairs, largest first", pairs, max_rows, tail=False))

        lead = "A positive gamma[j, k] means that j comes before k more often than their abilities explain."
        if not len(selected):
            lead = "No pair is selected, so the fit is Bradley-Terry-Mallows."
        if problem.selected is not None:
            notes.append("Standard errors and p-values take the selection of pairs as given, and so flatter it.")
        return SummaryParts(header, tables, [lead, WEIGHT_NOTE, *notes])

    @property
    def _problem(self) -> LassoProblem:
        assert isinstance(self.fitted.problem, LassoProblem)
        return self.fitted.problem
