"""What every ranking fit can do."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pairstat._arrays import sums
from pairstat._typing import Seed
from pairstat.base.abilities import AbilityResults
from pairstat.base.inference import LikelihoodResults
from pairstat.base.terms import ItemTable, Terms
from pairstat.data.rankings import Rankings
from pairstat.ranking.model import RankingModel
from pairstat.ranking.ordering_distribution import OrderingDistribution

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class RankingResults(LikelihoodResults):
    """A fit to rankings."""

    model: RankingModel[Any]

    @property
    @abstractmethod
    def distribution(self) -> OrderingDistribution:
        """The fitted distribution over orderings."""

    def pair_probabilities(self, items: Any = None) -> pd.DataFrame:
        """The probability that the row's item comes before the column's, in a field of ``items`` (by default all)."""
        return self.distribution.pair_probabilities(items)

    def rank_probabilities(self, items: Any = None) -> pd.DataFrame:
        """The probability that each item (row) takes each rank (column, 1 is best), in a field of ``items``."""
        return self.distribution.rank_probabilities(items)

    def sample(self, n: int, *, rng: Seed = None) -> Rankings:
        """Draw ``n`` complete rankings from the fitted model."""
        return self.distribution.sample(n, rng=rng)

    def evaluate(self, held_out: Rankings) -> pd.Series:
        """``log_loss`` per ranking; and for complete rankings, the model's ``kl`` and ``tv`` from their shares."""
        distinct = self._held_out(held_out).distinct[0]
        distinct = distinct.select(distinct.weights > 0)
        share, logs = distinct.weights / distinct.nobs, self.distribution.log_probabilities(distinct)
        scores = {"log_loss": -share @ logs}
        if distinct.complete().all():
            # The orderings that were never seen differ from their share, zero, by all their probability.
            scores["kl"] = share @ (np.log(share) - logs)
            scores["tv"] = (np.abs(share - np.exp(logs)).sum() + 1 - np.exp(logs).sum()) / 2
        return pd.Series(scores)

    def plot_rank_probabilities(self, ax: "Axes | None" = None, *, items: Any = None) -> "Axes":
        """Draw `rank_probabilities`, best item first."""
        from pairstat.plotting import matrices

        return matrices.plot_rank_probabilities(self.rank_probabilities(items), ax)

    def _held_out(self, held_out: Any) -> Rankings:
        if not isinstance(held_out, Rankings):
            raise TypeError(f"Held-out data must be Rankings, not {type(held_out).__name__}.")
        return held_out.aligned(self.model.items)

    def _description(self) -> list[tuple[str, Any]]:
        return [("Rankings", self.model.data.kind()), *self._covariance_entry()]


class RankedAbilityResults(RankingResults, AbilityResults):
    """A fit to rankings in which items have abilities."""

    def _ability_terms(self) -> tuple[Terms, ItemTable | None]:
        return self.model._terms, self.model._table

    def _record(self) -> pd.DataFrame:
        data, size = self.model.data.distinct[0], len(self.model.items)
        owner, starts = data.owner(), data.block_starts()
        middle = (starts + np.append(starts[1:], len(owner)) + 1) / 2
        rank, weights = middle[np.cumsum(~data.tied) - 1] - data.offsets[owner], data.weights[owner]
        offered = sums(data.entries, weights, size)
        mean = sums(data.entries, weights * rank, size) / np.where(offered > 0, offered, np.nan)
        return pd.DataFrame({"mean rank": mean})
