"""The Bradley-Terry-Mallows model."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pairstat import limits
from pairstat._arrays import seed_of
from pairstat._caching import cached_property
from pairstat._typing import Floats, Penalty, PerRow, Seed
from pairstat.fitting.linear import LinearProblem
from pairstat.fitting.mixed.problem import with_random_terms
from pairstat.fitting.problem import Problem
from pairstat.likelihoods.babington_smith.annealing import DEFAULT_PRECISION, check_precision
from pairstat.likelihoods.bradley_terry_mallows import BradleyTerryMallowsLikelihood, layout_of
from pairstat.ranking.continuum.problem import ThetaProblem
from pairstat.ranking.distribution import RankingDistribution
from pairstat.ranking.mixture import Mixture, NormalAbilities
from pairstat.ranking.model import RankingData, RankingModel, theta_abilities
from pairstat.ranking.theta_results import WEIGHT_NOTE, ThetaResults
from pairstat.results.call import FitCall
from pairstat.results.fit import fit, fit_path
from pairstat.results.path import RegularizationPath
from pairstat.results.results import AnyResults
from pairstat.results.tables import SummaryParts

Exact = LinearProblem[BradleyTerryMallowsLikelihood]


class BradleyTerryMallows(RankingModel[Exact | ThetaProblem]):
    """The Babington Smith model with θ[j, k] = α[j] - α[k]. On rankings of two it is Bradley-Terry.

    Parameters
    ----------
    rankings : Rankings
    normalizer : {"auto", "exact", "enumeration", "cd"}
        ``"exact"`` is the subset recursion and ``"cd"`` samples; ``"auto"`` chooses by cost.

    Examples
    --------
    >>> import pairstat as ps
    >>> votes = ps.Rankings.from_orderings([["a", "b"], ["b", "a"]], weights=[7, 3])
    >>> BradleyTerryMallows(votes).fit().abilities(ref="a").loc["b", ["ability", "se"]].round(4).tolist()
    [-0.8473, 0.6901]
    """

    title = "Bradley-Terry-Mallows model"
    option_names = ("normalizer",)
    takes_random_terms = True

    def __init__(self, rankings: RankingData, *, normalizer: str = "auto") -> None:
        self.normalizer = normalizer
        super().__init__(rankings)

    def fit(
        self,
        *,
        ridge: Penalty = 0.0,
        approximation: str = "auto",
        precision: float = DEFAULT_PRECISION,
        cov_type: str = "nonrobust",
        groups: PerRow | None = None,
        rng: Seed = 0,
        progress: bool = True,
    ) -> "BradleyTerryMallowsResults":
        """Maximise the likelihood. ``precision`` is as in `ContinuumBS.fit`, and the rest as in `BradleyTerry.fit`."""
        problem = (
            self.problem if isinstance(self.problem, ThetaProblem) else with_random_terms(self.problem, approximation)
        )
        return fit(BradleyTerryMallowsResults, self._call(problem, precision, cov_type, groups, rng, progress), ridge)

    def fit_path(
        self,
        lams: ArrayLike | None = None,
        *,
        n_lams: int | None = None,
        cov_type: str = "nonrobust",
        groups: PerRow | None = None,
        rng: Seed = 0,
        progress: bool = True,
    ) -> "RegularizationPath[BradleyTerryMallowsResults]":
        """Fit each ridge in ``lams``, or ``n_lams`` default ones, from the strongest down."""
        call = self._call(self.problem, DEFAULT_PRECISION, cov_type, groups, rng, progress)
        return fit_path(BradleyTerryMallowsResults, call, "ridge", lams, n_lams)

    def hessian(self, params: ArrayLike) -> Floats:
        """The second derivatives of `loglike`."""
        return self.problem.hessian(self.vector(params))

    def pose(self) -> Exact | ThetaProblem:
        linear = theta_abilities(self.frame, self.normalizer, has_random=True)
        if linear.likelihood.normalizer.name == "cd":
            if linear.formula.random_terms:
                raise ValueError(
                    f"Random terms need the exact normaliser, which takes up to {limits.EXACT_ITEMS} items. "
                    "Use normalizer='exact', or PlackettLuce."
                )
            return ThetaProblem(linear, layout_of(linear.design), self.normalizer)
        return linear

    def _call(
        self, problem: Problem, precision: float, cov_type: str, groups: PerRow | None, rng: Seed, progress: bool
    ) -> FitCall:
        precision = check_precision(precision)
        seed = seed_of(rng)
        if isinstance(problem, ThetaProblem):
            problem = replace(problem, seed=seed, precision=precision)
        return self.call(problem, cov_type, groups, seed, progress)


class BradleyTerryMallowsResults(ThetaResults[BradleyTerryMallows]):
    """The results of `BradleyTerryMallows.fit`."""

    @cached_property
    def distribution(self) -> RankingDistribution:
        """The fitted distribution over orderings, with any random effects held at their estimates."""
        return self.distribution_by(self.model.normalizer)

    def theta_matrix(self) -> Floats:
        abilities = self.own_abilities.values
        return np.asarray(abilities[:, None] - abilities)

    def mixture(self, items: pd.Index, abilities: NormalAbilities) -> Mixture:
        return Mixture(items, abilities, _distribution)

    def contains(self, restricted: AnyResults) -> bool:
        return isinstance(restricted, BradleyTerryMallowsResults) and self.spans_abilities_of(restricted)

    def summary_parts(self, alpha: float, max_rows: int | None) -> SummaryParts:
        problem = self.model.problem
        linear = problem.linear if isinstance(problem, ThetaProblem) else problem
        _, tables, notes = super().summary_parts(alpha, max_rows)
        return SummaryParts(self.header_with(linear.likelihood.normalizer), tables, [WEIGHT_NOTE, *notes])


def _distribution(items: pd.Index, abilities: Floats) -> RankingDistribution:
    return RankingDistribution(pd.DataFrame(abilities[:, None] - abilities, index=items, columns=items))
