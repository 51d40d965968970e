"""Mallows' φ model."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pairstat import limits
from pairstat._arrays import seed_of
from pairstat._caching import cached_property
from pairstat._typing import Floats, Label, PerRow, Seed
from pairstat.data import labels
from pairstat.formula.contexts import Setting
from pairstat.formula.sources import ItemTable
from pairstat.inference.abilities import Abilities
from pairstat.likelihoods.babington_smith.mallows_math import mallows_theta
from pairstat.likelihoods.babington_smith.sets import Statistics
from pairstat.ranking.mallows_distribution import MallowsDistribution
from pairstat.ranking.mallows_problem import MallowsProblem
from pairstat.ranking.model import RankingModel, require_few_items
from pairstat.ranking.theta_results import ThetaResults
from pairstat.results.fit import fit
from pairstat.results.tables import SummaryParts
from pairstat.summary import Table


class Mallows(RankingModel[MallowsProblem]):
    """An ordering's probability is proportional to φ to the power of its Kendall distance from a centre.

    The centre is Kemeny's: exact up to 25 items, and beyond that the best of 20 local searches by insertion.

    Parameters
    ----------
    rankings : Rankings

    Examples
    --------
    >>> import pairstat as ps
    >>> Mallows(ps.Rankings.from_orderings([list("abc")] * 3 + [list("bac")])).fit().center
    ['a', 'b', 'c']
    """

    title = "Mallows model"
    takes_covariates = False

    def fit(
        self, *, cov_type: str = "nonrobust", groups: PerRow | None = None, rng: Seed = 0, progress: bool = True
    ) -> "MallowsResults":
        """Maximise the likelihood. The options are those of `BradleyTerry.fit`."""
        return fit(MallowsResults, self.call(self.problem, cov_type, groups, seed_of(rng), progress))

    def hessian(self, params: ArrayLike) -> Floats:
        """The second derivative of `loglike`."""
        return self.problem.hessian(self.vector(params))

    def pose(self) -> MallowsProblem:
        require_few_items(self.data)
        statistics = Statistics(self.data)
        return MallowsProblem(self.items, statistics, statistics.of_row, self.data.weights)


class MallowsResults(ThetaResults[Mallows]):
    """The results of `Mallows.fit`. The one parameter is ``concentration``, -log φ."""

    @property
    def center(self) -> list[Label]:
        """The central ordering, best first."""
        return list(self.model.items[np.argsort(self.model.problem.place)].tolist())

    @property
    def phi(self) -> float:
        """The factor by which each pair out of the centre's order lowers an ordering's probability."""
        return float(np.exp(-self.fitted.estimate.params[0]))

    @cached_property
    def distribution(self) -> MallowsDistribution:
        """The fitted distribution over orderings."""
        return MallowsDistribution(self.theta)

    def theta_matrix(self) -> Floats:
        return mallows_theta(self.model.problem.place, self.fitted.estimate.params[0])

    def abilities_of(self, table: ItemTable | None, setting: Setting) -> Abilities:
        # They have no design, and so no standard errors: those would take the centre as known.
        return Abilities(self.model.items, self.theta_matrix().mean(axis=1), self.uncertainty).among(table)

    def summary_parts(self, alpha: float, max_rows: int | None) -> SummaryParts:
        size = len(self.model.items)
        search = "exact (Kemeny)" if size <= limits.EXACT_ITEMS else "local search"
        centre = pd.DataFrame({"rank": np.arange(size) + 1}, index=labels.as_index(self.center))
        tables = [
            Table("", self.uncertainty.coefficient_table(self.param_names, np.arange(1), alpha)),
            Table("The centre", centre, max_rows),
        ]
        notes = [
            "Each pair out of the centre's order multiplies an ordering's probability by phi = exp(-concentration).",
            "The degrees of freedom and the standard error take the centre as given.",
        ]
        return SummaryParts([*self.header(), ("Centre", search), ("phi", self.phi)], tables, notes)
