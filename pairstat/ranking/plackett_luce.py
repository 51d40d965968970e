"""The Plackett-Luce model."""

import pandas as pd
from numpy.typing import ArrayLike

from pairstat._arrays import seed_of
from pairstat._caching import cached_property
from pairstat._typing import Floats, Penalty, PerRow, Seed
from pairstat.fitting.linear import LinearProblem
from pairstat.fitting.mixed.problem import with_random_terms
from pairstat.likelihoods.plackett_luce import PlackettLuceLikelihood
from pairstat.ranking.luce_distribution import PlackettLuceDistribution
from pairstat.ranking.mixture import LuceMixture, NormalAbilities
from pairstat.ranking.model import RankingModel, ability_problem
from pairstat.ranking.results import RankingResults
from pairstat.results.fit import fit, fit_path
from pairstat.results.path import RegularizationPath
from pairstat.results.results import AnyResults
from pairstat.results.tables import SummaryParts


class PlackettLuce(RankingModel[LinearProblem[PlackettLuceLikelihood]]):
    """Each place goes to one of the items left, with probability proportional to exp(ability).

    A tie means that the order inside it was not observed; its probability sums over those orders exactly.

    Parameters
    ----------
    rankings : Rankings

    Examples
    --------
    >>> import pairstat as ps
    >>> votes = ps.Rankings.from_ranks(ps.datasets.load_game_platforms())
    >>> PlackettLuce(votes).fit().abilities().index[0]
    'Xbox'
    """

    title = "Plackett-Luce model"
    takes_random_terms = True

    def fit(
        self,
        *,
        ridge: Penalty = 0.0,
        approximation: str = "auto",
        cov_type: str = "nonrobust",
        groups: PerRow | None = None,
        rng: Seed = 0,
        progress: bool = True,
    ) -> "PlackettLuceResults":
        """Maximise the likelihood. The options are those of `BradleyTerry.fit`."""
        problem = with_random_terms(self.problem, approximation)
        return fit(PlackettLuceResults, self.call(problem, cov_type, groups, seed_of(rng), progress), ridge)

    def fit_path(
        self,
        lams: ArrayLike | None = None,
        *,
        n_lams: int | None = None,
        cov_type: str = "nonrobust",
        groups: PerRow | None = None,
        rng: Seed = 0,
        progress: bool = True,
    ) -> "RegularizationPath[PlackettLuceResults]":
        """Fit each ridge in ``lams``, or ``n_lams`` default ones, from the strongest down."""
        call = self.call(self.problem, cov_type, groups, seed_of(rng), progress)
        return fit_path(PlackettLuceResults, call, "ridge", lams, n_lams)

    def hessian(self, params: ArrayLike) -> Floats:
        """The second derivatives of `loglike`."""
        return self.problem.hessian(self.vector(params))

    def pose(self) -> LinearProblem[PlackettLuceLikelihood]:
        return ability_problem(self.frame, PlackettLuceLikelihood.of(self.data), has_random=True)


class PlackettLuceResults(RankingResults[PlackettLuce]):
    """The results of `PlackettLuce.fit`."""

    @cached_property
    def distribution(self) -> PlackettLuceDistribution:
        """The fitted distribution over orderings, with any random effects held at their estimates."""
        return PlackettLuceDistribution(self.model.items, self.own_abilities.values)

    def mixture(self, items: pd.Index, abilities: NormalAbilities) -> LuceMixture:
        return LuceMixture(items, abilities)

    def contains(self, restricted: AnyResults) -> bool:
        return isinstance(restricted, PlackettLuceResults) and self.spans_abilities_of(restricted)

    def summary_parts(self, alpha: float, max_rows: int | None) -> SummaryParts:
        _, tables, notes = super().summary_parts(alpha, max_rows)
        lead = "Abilities are log-worths: a difference is the log-odds that one item precedes the other."
        return SummaryParts(self.header(), tables, [lead, *notes])
