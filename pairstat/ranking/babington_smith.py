"""The Babington Smith model."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from pairstat._arrays import seed_of
from pairstat._caching import cached_property
from pairstat._solvers.curvature import DenseCurvature
from pairstat._solvers.point import Point
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Floats, PerRow, Seed
from pairstat.errors import NoFiniteEstimateError, listing
from pairstat.fitting.information import PenalizedInformation
from pairstat.fitting.penalties import Penalties
from pairstat.fitting.problem import Estimate
from pairstat.formula.contexts import Setting
from pairstat.formula.design import Design
from pairstat.formula.sources import ItemTable
from pairstat.inference.abilities import Abilities
from pairstat.likelihoods.babington_smith.annealing import DEFAULT_PRECISION, check_precision
from pairstat.likelihoods.base import Scores
from pairstat.likelihoods.bradley_terry_mallows import layout_of
from pairstat.ranking.continuum.problem import ThetaProblem
from pairstat.ranking.distribution import RankingDistribution
from pairstat.ranking.model import RankingData, RankingModel, theta_abilities
from pairstat.ranking.theta_results import ThetaResults
from pairstat.results.fit import fit
from pairstat.results.results import AnyResults
from pairstat.results.tables import SummaryParts
from pairstat.summary import Table


@dataclass(frozen=True, eq=False)
class FreeThetaProblem(ThetaProblem):
    """The parameters are θ[j, k] for j < k. The solver still moves α beside γ, which speeds it."""

    @property
    def has_ridge(self) -> bool:
        return False

    def names(self, size: int) -> list[str]:
        return self.pair_names("theta")

    def to_layout(self, params: Floats) -> Floats:
        return np.concatenate([np.zeros(self.n_items), params])

    def from_layout(self, point: Point, penalties: Penalties, rough: bool) -> Floats:
        return self.layout.theta(point.x)[self.layout.first, self.layout.second]

    def require_estimate(self, penalties: Penalties) -> None:
        items = self.linear.formula.items
        first, second = np.nonzero(np.triu(~self.likelihood.offered, 1))
        if len(first):
            pairs = list(zip(items[first].tolist(), items[second].tolist(), strict=True))
            raise NoFiniteEstimateError(
                "The Babington Smith estimate is not identified: these pairs were never on offer together: "
                f"{listing(pairs, 5)}. {self.remedy_for_pairs()}",
                {"pairs": pairs},
            )
        error = self.why_no_free_theta()
        if error is not None:
            raise error

    def df(self, estimate: Estimate) -> float:
        return len(estimate.params)

    def information(self, estimate: Estimate) -> PenalizedInformation:
        size = len(estimate.params)
        matrix = DenseCurvature(-self.hessian(estimate.params))
        return PenalizedInformation(matrix, np.zeros(size), Subspace.centring(size, []))

    def scores(self, estimate: Estimate) -> Scores:
        rows, of_cell, _ = super().scores(estimate)
        return Scores(Design.of_dense(rows.values[:, self.n_items :]), of_cell)


class BabingtonSmith(RankingModel[FreeThetaProblem]):
    """P(ordering) ∝ exp(½ Σ θ[j, k] over all j placed before k), with a free θ for every pair.

    Parameters
    ----------
    rankings : Rankings
    normalizer : {"auto", "exact", "enumeration", "cd"}
        ``"exact"`` is the subset recursion and ``"cd"`` samples; ``"auto"`` chooses by cost.

    Examples
    --------
    >>> import pairstat as ps
    >>> BabingtonSmith(ps.Rankings.from_ranks(ps.datasets.load_game_platforms())).fit().df_model
    15
    """

    title = "Babington Smith model"
    option_names = ("normalizer",)
    takes_covariates = False

    def __init__(self, rankings: RankingData, *, normalizer: str = "auto") -> None:
        self.normalizer = normalizer
        super().__init__(rankings)

    def fit(
        self,
        *,
        precision: float = DEFAULT_PRECISION,
        cov_type: str = "nonrobust",
        groups: PerRow | None = None,
        rng: Seed = 0,
        progress: bool = True,
    ) -> "BabingtonSmithResults":
        """Maximise the likelihood. ``precision`` is as in `ContinuumBS.fit`, and the rest as in `BradleyTerry.fit`."""
        problem = replace(self.problem, seed=seed_of(rng), precision=check_precision(precision))
        return fit(BabingtonSmithResults, self.call(problem, cov_type, groups, problem.seed, progress))

    def hessian(self, params: ArrayLike) -> Floats:
        """The second derivatives of `loglike`."""
        return self.problem.hessian(self.vector(params))

    def pose(self) -> FreeThetaProblem:
        linear = theta_abilities(self.frame, self.normalizer)
        first, second = map(np.ascontiguousarray, np.triu_indices(len(self.items), 1))
        return FreeThetaProblem(linear, layout_of(linear.design, first, second), self.normalizer)


class BabingtonSmithResults(ThetaResults[BabingtonSmith]):
    """The results of `BabingtonSmith.fit`. An item's ability is the mean of its row of θ."""

    @cached_property
    def distribution(self) -> RankingDistribution:
        """The fitted distribution over orderings."""
        return self.distribution_by(self.model.normalizer)

    def theta_matrix(self) -> Floats:
        return self.model.problem.theta(self.fitted.estimate.params)

    def abilities_of(self, table: ItemTable | None, setting: Setting) -> Abilities:
        layout = self.model.problem.layout
        # θ[j, k] adds to row j, and takes from row k.
        signs = Design.of_pairs(layout.first, layout.second, layout.n_items).to_sparse()
        design = Design.of_sparse(sparse.csr_array(signs.T / layout.n_items))
        return Abilities(self.model.items, design @ self.fitted.estimate.params, self.uncertainty, design).among(table)

    def contains(self, restricted: AnyResults) -> bool:
        return isinstance(restricted, ThetaResults)

    def summary_parts(self, alpha: float, max_rows: int | None) -> SummaryParts:
        order = np.argsort(-np.abs(self.fitted.estimate.params), kind="stable")
        pairs = self.uncertainty.coefficient_table(self.param_names, order, alpha)
        lead = "A positive theta[j, k] favours j before k. It is a weight, not a log-odds: see pair_probabilities()."
        return SummaryParts(
            self.header_with(self.model.problem.linear.likelihood.normalizer),
            [Table("Pairs, largest first", pairs, max_rows, tail=False)],
            [lead, *self.uncertainty.notes()],
        )
