"""The Plackett-Luce model."""

from typing import Any

import numpy as np

from pairstat import limits
from pairstat._arrays import sums
from pairstat._caching import cached_property
from pairstat._solvers.curvature import Curvature, DenseCurvature
from pairstat._solvers.factor import DENSE_SIZE, Factor
from pairstat._solvers.newton import newton
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Floats, Ints
from pairstat.base.estimate import Estimate, Settings, WarmStart
from pairstat.base.existence import ridge_on
from pairstat.base.inference import LikelihoodResults, Scores
from pairstat.base.model import RidgeModel
from pairstat.data.rankings import Rankings
from pairstat.formula.design import Design
from pairstat.likelihoods.choices import Choices
from pairstat.ranking.luce_distribution import PlackettLuceDistribution
from pairstat.ranking.model import RankingModel
from pairstat.ranking.results import RankedAbilityResults
from pairstat.summary import Table


class PlackettLuceResults(RankedAbilityResults):
    """The results of `PlackettLuce.fit`."""

    model: "PlackettLuce"

    @cached_property
    def distribution(self) -> PlackettLuceDistribution:
        """The fitted distribution over orderings."""
        return PlackettLuceDistribution(self.model.items, self._abilities(None))

    def _space(self) -> Subspace:
        return self.model._space

    def _information(self) -> Floats:
        return np.asarray(np.diag(self.model._ridge(self._settings)) - self.model.hessian(self._estimate.params))

    def _scores(self) -> Scores:
        model, (distinct, of_row) = self.model, self.model.data.distinct
        by_entry = model._choices.at(model._alpha(self._estimate.params), distinct.weights).entry_scores
        owner, shape = distinct.owner(), (len(distinct.weights), int(distinct.lengths().max()))
        columns, values = np.zeros(shape, dtype=np.int32), np.zeros(shape)
        at = owner, np.arange(len(owner)) - distinct.offsets[owner]
        columns[at], values[at] = distinct.entries, by_entry
        by_item = Design(columns, values, len(model.items))
        return Scores(
            by_item if model._loadings is None else Design.of_dense(by_item.to_sparse() @ model._loadings), of_row
        )

    def _degrees_of_freedom(self) -> float:
        space, ridge = self.model._space, self.model._ridge(self._settings)
        return space.dimension - (
            Factor(self.model._evaluate(self._estimate.params)[2], ridge, space).trace() if self.ridge else 0
        )

    def _can_contain(self, restricted: LikelihoodResults) -> bool:
        return isinstance(restricted, PlackettLuceResults) and self.model._spans(restricted.model)

    def _body(self, alpha: float, max_rows: int | None) -> tuple[list[Table], list[str]]:
        tables, notes = self._ability_tables(alpha, max_rows)
        return tables, [
            "Abilities are log-worths: a difference is the log-odds that one item precedes the other.",
            *notes,
        ]


class PlackettLuce(RankingModel[PlackettLuceResults], RidgeModel[PlackettLuceResults]):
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

    _title = "Plackett-Luce model"
    _unweighted = ("_choices", "_of_row")

    def __init__(self, rankings: Rankings) -> None:
        super().__init__(rankings)
        _ = self._choices

    def hessian(self, params: Any) -> Floats:
        """The second derivatives of `loglike`."""
        return -self._evaluate(self._vector(params), dense=True)[2].dense()

    @cached_property
    def _choices(self) -> Choices:
        return Choices(self.data.distinct[0])

    @cached_property
    def _of_row(self) -> Ints:
        return self.data.distinct[1]

    @cached_property
    def _weights(self) -> Floats:
        return sums(self._of_row, self.data.weights)

    @cached_property
    def _space(self) -> Subspace:
        return Subspace.centring(self._terms.size, self._terms.blocks)

    def _ridge(self, settings: Settings) -> Floats:
        return ridge_on(self._terms, self._terms.size, settings.ridge)

    def _alpha(self, params: Floats) -> Floats:
        return params if self._loadings is None else self._loadings @ params

    def _evaluate(self, params: Floats, dense: bool | None = None) -> tuple[float, Floats, Curvature]:
        loadings, size = self._loadings, len(self.items)
        if dense is None:
            dense = size <= 4 * DENSE_SIZE or loadings is not None
        if dense:
            limits.require(size, limits.DENSE_PARAMS, "items for a Hessian")
        found = self._choices.at(self._alpha(params), self._weights)
        value = float(self._weights @ found.log_probabilities)
        score = found.score if loadings is None else found.score @ loadings
        if not dense:
            return value, score, found.information
        matrix = found.information.dense()
        return value, score, DenseCurvature(matrix if loadings is None else loadings.T @ matrix @ loadings)

    def _loglike_and_score(self, params: Floats) -> tuple[float, Floats]:
        return self._evaluate(params, dense=False)[:2]

    def _movement(self, params: Floats, step: Floats) -> float:
        return float(np.max(np.abs(self._alpha(step)) / (1 + np.abs(self._alpha(params)))))

    def _solve(self, settings: Settings, warm: WarmStart) -> Estimate:
        ridge = self._ridge(settings)
        self._require_finite_covariates()
        if self._loadings is None and not settings.ridge:
            self._require_chains_of_wins(*self._choices.rankings.reweighted(self._weights).edges(ties=False))
        start = np.zeros(self._terms.size) if warm.params is None else warm.params
        found = newton(self._evaluate, start, ridge, self._space, unit=self.data.lightest, movement=self._movement)
        return Estimate(found.x, found.value, found.converged, found.iterations)

    def _results(self, estimate: Estimate, settings: Settings) -> PlackettLuceResults:
        return PlackettLuceResults(self, estimate, settings)
