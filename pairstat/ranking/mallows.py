"""Mallows' φ model."""

from typing import Any

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._arrays import sums
from pairstat._caching import cached_property
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Floats, Ints, Label, Seed
from pairstat.base.estimate import Estimate, Settings, WarmStart
from pairstat.base.inference import Scores
from pairstat.data.rankings import Rankings
from pairstat.errors import NoFiniteEstimateError, listing
from pairstat.formula.design import Design
from pairstat.likelihoods.babington_smith.chains import GROUPS, Chains
from pairstat.likelihoods.babington_smith.mallows_math import (
    best_ordering,
    mallows_moments,
    mallows_theta,
    matching_concentration,
)
from pairstat.likelihoods.babington_smith.sets import Sets, Statistics
from pairstat.ranking.distribution import RankingDistribution
from pairstat.ranking.family_results import ThetaResults
from pairstat.ranking.model import RankingModel
from pairstat.summary import Table


class MallowsDistribution(RankingDistribution):
    """With Mallows' θ, log Z has a closed form and draws are exact, however many items there are."""

    def mode(self) -> list[Label]:
        """The centre, best first."""
        return list(self.items[np.argsort(-self.theta_array.sum(axis=1), kind="stable")].tolist())

    def log_z(self, statistics: Statistics) -> Floats:
        return np.asarray(mallows_moments(self.theta_array.max(), len(self.items))[0][statistics.sets.sizes])

    def settled_chains(self, count: int, rng: np.random.Generator) -> Chains:
        chains = Chains(Sets.whole(len(self.items)), count, rng)
        chains.restart(-self.theta_array.sum(axis=1), self.theta_array.max())
        return chains

    def draw(self, count: int, rng: np.random.Generator) -> Ints:
        return self.settled_chains(count + GROUPS, rng).orders.reshape(-1, len(self.items))[:count]


class MallowsResults(ThetaResults):
    """The results of `Mallows.fit`. The one parameter is ``concentration``, -log φ."""

    model: "Mallows"

    @property
    def center(self) -> list[Label]:
        """The central ordering, best first."""
        return list(self.model.items[np.argsort(self._estimate.details["place"])].tolist())

    @property
    def phi(self) -> float:
        """The factor by which each pair out of the centre's order lowers an ordering's probability."""
        return float(np.exp(-self._estimate.params[0]))

    @cached_property
    def distribution(self) -> MallowsDistribution:
        """The fitted distribution over orderings."""
        return MallowsDistribution(self.theta)

    def _theta(self) -> Floats:
        return mallows_theta(self._estimate.details["place"], self._estimate.params[0])

    def _space(self) -> Subspace:
        return Subspace.centring(1, [])

    def _information(self) -> Floats:
        return -self.model.hessian(self._estimate.params)

    def _scores(self) -> Scores:
        statistics = self.model._statistics
        expected = mallows_moments(self._estimate.params[0], len(self.model.items))[1][statistics.sets.sizes]
        # The score is linear in the same sums as the log-probability, with inversions in place of log Z.
        scores = statistics.log_probabilities(mallows_theta(self._estimate.details["place"], 1.0), -expected)
        return Scores(Design.of_dense(scores[:, None]), statistics.of_row)

    def _degrees_of_freedom(self) -> float:
        return 1

    def _description(self) -> list[tuple[str, Any]]:
        is_exact = len(self.model.items) <= limits.EXACT_ITEMS
        return [
            *super()._description(),
            ("Centre", "exact (Kemeny)" if is_exact else "local search"),
            ("phi", self.phi),
        ]

    def _body(self, alpha: float, max_rows: int | None) -> tuple[list[Table], list[str]]:
        centre = pd.DataFrame(
            {"rank": np.arange(len(self.model.items)) + 1}, index=pd.Index(self.center, tupleize_cols=False)
        )
        tables = [Table("", self._coefficient_table(slice(None), alpha)), Table("The centre", centre, max_rows)]
        return tables, [
            "Each pair out of the centre's order multiplies an ordering's probability by phi = exp(-concentration).",
            "The degrees of freedom and the standard error take the centre as given.",
        ]


class Mallows(RankingModel[MallowsResults]):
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

    _title = "Mallows model"
    _takes_covariates = False
    _unweighted = ("_statistics",)

    def __init__(self, rankings: Rankings) -> None:
        super().__init__(rankings)
        limits.require(len(self.items), limits.PAIRWISE_ITEMS, "items for the Babington Smith family")
        _ = self._statistics

    def fit(
        self, *, cov_type: str = "nonrobust", groups: Any = None, rng: Seed = 0, progress: bool = True
    ) -> MallowsResults:
        """Maximise the likelihood. The options are those of `BradleyTerry.fit`."""
        return self._fit(Settings.of(rng, cov_type=cov_type, groups=groups, progress=progress))

    def hessian(self, params: Any) -> Floats:
        """The second derivative of `loglike`."""
        return -np.atleast_2d(self._moments(self._vector(params)[0])[2])

    @cached_property
    def _statistics(self) -> Statistics:
        return Statistics(self.data)

    @cached_property
    def _before(self) -> Floats:
        return self._statistics.before(self._statistics.weights(self.data.weights))

    @cached_property
    def _by_size(self) -> Floats:
        """The sets on offer, less the blocks whose order is unseen, by size."""
        sets = self._statistics.counted_sets(self._statistics.weights(self.data.weights))
        return -sums(sets.sizes, sets.counts, 2)

    @cached_property
    def _place(self) -> Ints:
        # log Z does not depend on the centre, so Kemeny's is the likeliest for every kind of ranking.
        return np.argsort(best_ordering(self._before - self._before.T))

    def _inversions(self, place: Ints) -> float:
        return float(self._before[place[:, None] > place].sum())

    def _moments(self, concentration: float) -> Floats:
        return np.asarray(mallows_moments(concentration, len(self._by_size) - 1) @ self._by_size)

    def _names(self, size: int = 0) -> list[str]:
        return ["concentration"]

    def _loglike_and_score(self, params: Floats) -> tuple[float, Floats]:
        (log_z, expected, _), inversions = self._moments(params[0]), self._inversions(self._place)
        return -params[0] * inversions - log_z, np.array([expected - inversions])

    def _solve(self, settings: Settings, warm: WarmStart) -> Estimate:
        if not (inversions := self._inversions(self._place)):
            raise NoFiniteEstimateError(
                f"The maximum likelihood estimate does not exist: no ranking disagrees with the order "
                f"{listing(self.items[np.argsort(self._place)])}, so phi would be 0. BradleyTerryMallows(...).fit("
                "ridge=1) has an estimate.",
                {"terms": self._names()},
            )
        params = np.array([matching_concentration(inversions, self._by_size)])
        return Estimate(params, self._loglike_and_score(params)[0], True, 1, {"place": self._place})

    def _results(self, estimate: Estimate, settings: Settings) -> MallowsResults:
        return MallowsResults(self, estimate, settings)
