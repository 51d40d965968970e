"""What every ranking fit can do."""

from abc import abstractmethod
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import block_diag

from pairstat._arrays import sums
from pairstat._caching import cached_property
from pairstat._typing import Floats, Labels, Seed
from pairstat.data import labels
from pairstat.data.rankings import Rankings
from pairstat.fitting.conditioning import conditioned
from pairstat.fitting.problem import Problem
from pairstat.formula.contexts import At, read_setting
from pairstat.formula.sources import Entries
from pairstat.inference.nesting import spans
from pairstat.ranking.mixture import NormalAbilities
from pairstat.ranking.model import RankingModel
from pairstat.ranking.ordering_distribution import OrderingDistribution
from pairstat.results.results import AnyResults, Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ModelT = TypeVar("ModelT", bound=RankingModel[Problem], covariant=True)


class RankingResults(Results[ModelT]):
    """A fit to rankings.

    With random terms, probabilities, samples and `evaluate` are averaged over the uncertainty of their effects.
    """

    @property
    @abstractmethod
    def distribution(self) -> OrderingDistribution:
        """The fitted distribution over orderings, with any random effects held at their estimates."""

    def pair_probabilities(self, items: Labels | None = None) -> pd.DataFrame:
        """The probability that the row's item comes before the column's, in a field of ``items`` (by default all)."""
        return self.forecast.pair_probabilities(items)

    def rank_probabilities(self, items: Labels | None = None) -> pd.DataFrame:
        """The probability that each item (row) takes each rank (column, 1 is best), in a field of ``items``."""
        return self.forecast.rank_probabilities(items)

    def sample(self, n: int, *, rng: Seed = None) -> Rankings:
        """Draw ``n`` complete rankings from the fitted model."""
        return self.forecast.sample(n, rng=rng)

    def evaluate(self, held_out: Rankings) -> pd.Series:
        """``log_loss`` per ranking; and for complete rankings, the model's ``kl`` and ``tv`` from their shares.

        With random terms, an item or a level that the fit has not seen is a fresh draw.
        """
        forecast = self.forecast
        if self.model.frame.formula.random_terms and isinstance(held_out, Rankings):
            is_unseen = labels.look_up(held_out.items, self.model.items) < 0
            if is_unseen.any():
                forecast = self._forecast_of(self.model.items.append(held_out.items[is_unseen]))
        distinct = self.aligned(held_out, forecast.items).distinct[0]
        distinct = distinct.select(distinct.weights > 0)
        share = distinct.weights / distinct.nobs
        logs = forecast.log_probabilities(distinct)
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

    @cached_property
    def forecast(self) -> OrderingDistribution:
        """`distribution`, averaged over any random effects."""
        return self._forecast_of(self.model.items) if self.model.frame.formula.random_terms else self.distribution

    def mixture(self, items: pd.Index, abilities: NormalAbilities) -> OrderingDistribution:
        """The model's distribution, averaged over those abilities. A model that takes random terms defines it."""
        raise NotImplementedError

    def _forecast_of(self, items: pd.Index) -> OrderingDistribution:
        """Given the fixed effects and the standard deviations. Items that the fit has not seen may be among these."""
        formula = self.model.frame.formula
        entries = Entries.of_items(items)
        design, fresh = formula.design(entries, formula.positions(entries), unknown="average")
        effects = sparse.eye_array(formula.size, format="csr")[formula.n_fixed :]
        loadings = [design.to_sparse()[:, formula.n_fixed :]]
        loadings += [self.mixed.sds[name] * one.to_sparse() for name, one in fresh.items()]
        covariance = block_diag(
            self.mixed.conditional_covariance(effects), *(np.eye(one.size) for one in fresh.values())
        )
        mean = design @ self.fitted.estimate.params
        return self.mixture(items, NormalAbilities(mean, sparse.hstack(loadings, format="csr"), covariance))

    def aligned(self, held_out: Rankings, items: pd.Index | None = None) -> Rankings:
        """Other rankings, with their items numbered as ``items``: by default, as the model's."""
        if not isinstance(held_out, Rankings):
            raise TypeError(f"Held-out data must be Rankings, not {type(held_out).__name__}.")
        return held_out.aligned(self.model.items if items is None else items)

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
