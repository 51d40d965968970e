"""What every ranking fit can do."""

from abc import abstractmethod
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pandas as pd

from pairstat._arrays import sums
from pairstat._typing import Floats, Labels, Seed
from pairstat.data import labels
from pairstat.data.rankings import Rankings
from pairstat.fitting.conditioning import conditioned
from pairstat.fitting.problem import Problem
from pairstat.formula.contexts import At, read_setting
from pairstat.inference.nesting import spans
from pairstat.ranking.model import RankingModel
from pairstat.ranking.ordering_distribution import OrderingDistribution
from pairstat.results.results import AnyResults, Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ModelT = TypeVar("ModelT", bound=RankingModel[Problem], covariant=True)


class RankingResults(Results[ModelT]):
    """A fit to rankings."""

    @property
    @abstractmethod
    def distribution(self) -> OrderingDistribution:
        """The fitted distribution over orderings."""

    def pair_probabilities(self, items: Labels | None = None) -> pd.DataFrame:
        """The probability that the row's item comes before the column's, in a field of ``items`` (by default all)."""
        return self.distribution.pair_probabilities(items)

    def rank_probabilities(self, items: Labels | None = None) -> pd.DataFrame:
        """The probability that each item (row) takes each rank (column, 1 is best), in a field of ``items``."""
        return self.distribution.rank_probabilities(items)

    def sample(self, n: int, *, rng: Seed = None) -> Rankings:
        """Draw ``n`` complete rankings from the fitted model."""
        return self.distribution.sample(n, rng=rng)

    def evaluate(self, held_out: Rankings) -> pd.Series:
        """``log_loss`` per ranking; and for complete rankings, the model's ``kl`` and ``tv`` from their shares."""
        distinct = self.aligned(held_out).distinct[0]
        distinct = distinct.select(distinct.weights > 0)
        share = distinct.weights / distinct.nobs
        logs = self.distribution.log_probabilities(distinct)
        scores = {"log_loss": -share @ logs}
        if distinct.complete().all():
            scores["kl"] = share @ (np.log(share) - logs)
            # The orderings that were never seen differ from their share, zero, by all their probability.
            scores["tv"] = (np.abs(share - np.exp(logs)).sum() + 1 - np.exp(logs).sum()) / 2
        return pd.Series(scores)

    def plot_rank_probabilities(
        self, ax: "Axes | None" = None, *, at: At | None = None, items: Labels | None = None, top: int | None = None
    ) -> "Axes":
        """Draw `rank_probabilities` in a field of ``items``, best item first.

        The options are those of `plot_abilities`. ``top`` picks the rows, and leaves the field as it is.
        """
        from pairstat.plotting import matrices, style

        # A ranking model has no contexts, so this only refuses any that are named.
        read_setting(self.contexts, at)
        ranks = self.rank_probabilities(items)
        return matrices.plot_rank_probabilities(ranks, style.n_to_draw(len(ranks), items, top, ax), ax)

    # For the models' own results. None of these is in the manual.

    def aligned(self, held_out: Rankings) -> Rankings:
        """Other rankings, with their items numbered as the model's."""
        if not isinstance(held_out, Rankings):
            raise TypeError(f"Held-out data must be Rankings, not {type(held_out).__name__}.")
        return held_out.aligned(self.model.items)

    def header(self) -> list[tuple[str, object]]:
        """The entries that every ranking model has in a summary's header."""
        return [("Rankings", self.model.data.kind()), *self.uncertainty.header()]

    def spans_abilities_of(self, restricted: AnyResults) -> bool:
        """Whether this model's terms can give the fixed part of the other fit's abilities, but for a constant."""
        frame = self.model.frame
        if frame.design is None:
            return True
        own = restricted.own_abilities
        assert own.design is not None
        fixed = restricted.fitted.estimate.params.copy()
        fixed[restricted.model.frame.formula.n_fixed :] = 0
        abilities = (own.design @ fixed)[labels.look_up(self.model.items, restricted.model.items)]
        design = conditioned(frame.formula, frame.design)[0]
        design = design.restricted(np.arange(design.size) < frame.formula.n_fixed).widened(np.ones((len(abilities), 1)))
        return spans(design, [], abilities - np.median(abilities))

    def item_record(self) -> dict[str, Floats]:
        data = self.model.data.distinct[0]
        size = len(data.items)
        owner = data.owner()
        # Tied items share the mean of their places.
        starts = data.block_starts()
        middles = (starts + np.append(starts[1:], len(owner)) + 1) / 2
        rank = middles[np.cumsum(~data.tied) - 1] - data.offsets[owner]
        weights = data.weights[owner]
        offered = sums(data.entries, weights, size)
        return {"mean rank": sums(data.entries, weights * rank, size) / np.where(offered > 0, offered, np.nan)}
