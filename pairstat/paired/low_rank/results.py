"""A fitted low-rank model: overall strengths, and the cyclic part that is left."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from pairstat._arrays import sums
from pairstat._caching import cached_property
from pairstat._progress import progress_bar
from pairstat._threads import serial_blas
from pairstat._typing import Floats, Ints
from pairstat.base.abilities import AbilityResults
from pairstat.base.estimate import Estimate
from pairstat.base.terms import ItemTable, Terms
from pairstat.data import labels
from pairstat.errors import check_count
from pairstat.paired.low_rank.freedom import effective_df
from pairstat.paired.low_rank.matchups import Matchups, turn
from pairstat.paired.low_rank.model import LowRankModel
from pairstat.paired.low_rank.objective import Objective
from pairstat.paired.low_rank.planes import oriented, principal_planes
from pairstat.paired.model import Contests
from pairstat.paired.results import PairedResults
from pairstat.summary import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class LowRankResults(PairedResults, AbilityResults):
    """An item's ability is its mean log-odds against all the items; the cyclic part is what that leaves."""

    model: LowRankModel[Any]

    @property
    def rank(self) -> int:
        """The rank of the cyclic part, which is even: each plane adds two."""
        return 2 * int(np.count_nonzero(self._plane_sizes))

    @property
    def cyclic_share(self) -> float:
        """The cyclic part's share of the squared log-odds, summed over all pairs."""
        cyclic, strengths = (
            float(np.sum(self._plane_sizes**2)),
            len(self.model.items) ** 2 * self._abilities(None).var(),
        )
        return float(cyclic / (cyclic + strengths)) if cyclic else 0.0

    def matchups(self, n: int | None = None) -> pd.DataFrame:
        """The ``n`` pairs that have met (by default all) that depart most from the strengths, the favoured item first.

        ``departure`` is the cyclic part, in log-odds. The first item's expected score is given ``by strength`` alone,
        as ``fitted`` on neutral ground, and as ``observed`` in its ``games``.
        """
        model, abilities = self.model, self._abilities(None)
        pairs, weights = model._pairs, model.data.weights
        games, won = (sums(pairs.of_cell, weights * share) for share in (1, model.data.low_share()))
        departure = self._cyclic.interaction(pairs.low, pairs.high)
        met = np.flatnonzero(games > 0)
        at = met[np.argsort(-np.abs(departure[met]).round(8), kind="stable")][: n if n is None else check_count("n", n)]
        is_low, observed, departure = departure[at] >= 0, won[at] / games[at], np.abs(departure[at])
        first, second = np.where(is_low, [pairs.low[at], pairs.high[at]], [pairs.high[at], pairs.low[at]])
        lead = abilities[first] - abilities[second]
        columns = {
            "departure": departure,
            "by strength": special.expit(lead),
            "fitted": special.expit(lead + departure),
        }
        columns |= {"observed": np.where(is_low, observed, 1 - observed), "games": games[at]}
        index = pd.MultiIndex(levels=[model.items] * 2, codes=[first, second], names=["first", "second"])
        return pd.DataFrame(columns, index=index)

    def plot_embedding(self, ax: "Axes | None" = None, *, plane: int = 1) -> "Axes":
        """Draw the items in one plane of the cyclic part, 1 being the largest."""
        from pairstat.plotting import embedding

        if check_count("plane", plane) > max(self.rank // 2, 1):
            raise ValueError(f"The cyclic part has {self.rank // 2} plane(s), so there is no plane {plane}.")
        points = np.pad(self._cyclic.embedding, ((0, 0), (0, 2)))[:, 2 * plane - 2 : 2 * plane]
        return embedding.plot_embedding(pd.DataFrame(points, self.model.items), self._abilities(None), plane, ax)

    @cached_property
    def _matchups(self) -> Matchups:
        return self.model._matchups(self._estimate.params)

    @cached_property
    def _cyclic(self) -> Matchups:
        """The doubly centred interaction, as planes in their canonical form."""
        at = self._matchups
        planes = oriented(principal_planes(at.embedding - at.embedding.mean(axis=0), at.sigma))
        sizes = np.sum(planes**2, axis=0).reshape(-1, 2).sum(axis=1)
        planes = planes * np.repeat(sizes > 1e-9 * max(1.0, sizes.max(initial=0)), 2)
        return Matchups(at.linear, planes, turn(len(sizes)), np.zeros((2 * len(sizes),) * 2))

    @property
    def _plane_sizes(self) -> Floats:
        """The cyclic part's distinct singular values."""
        return np.asarray(np.sum(self._cyclic.embedding**2, axis=0).reshape(-1, 2).mean(axis=1))

    @staticmethod
    def _row_means(at: Matchups) -> Floats:
        return np.asarray(at.embedding @ (at.sigma @ at.embedding.mean(axis=0)) + at.own - at.own.mean())

    def _strengths(self, at: Matchups, table: ItemTable | None = None) -> Floats:
        means = self._row_means(at)
        if table is not None:
            means = np.append(means, [0.0, 0.0])[labels.look_up(table.items, self.model.items)]
        if not any(term.of_item_alone for term in self.model._terms.terms):
            return means
        return np.asarray(means + self._ability_design(table) @ at.linear)

    def _abilities(self, table: ItemTable | None) -> Floats:
        return self._strengths(self._matchups, table)

    def _margins(self, contests: Contests) -> Floats:
        # An unseen item is an average one, with no ability and no cyclic part.
        size = len(self.model.items)
        first, second = (np.where(side < 0, size, side).astype(np.int32) for side in (contests.first, contests.second))
        cyclic = replace(self._cyclic, embedding=np.pad(self._cyclic.embedding, ((0, 1), (0, 0))))
        means = np.append(self._row_means(self._matchups), 0.0)
        transitive = contests.design @ cyclic.linear + means[first] - means[second]
        return np.asarray(transitive + cyclic.interaction(first, second))

    def _neutral_margins(self, at: Ints) -> Floats:
        abilities, planes = self._abilities(None)[at], self._cyclic.embedding[at]
        cyclic = planes @ self._cyclic.sigma @ planes.T
        return np.asarray(abilities[:, None] - abilities + (cyclic - cyclic.T) / 2)

    def _degrees_of_freedom(self) -> float:
        model, at = self.model, self._matchups
        if not at.embedding.any() and model._estimated.all():
            return model._transitive._effective_df(at.linear, self._settings)
        with serial_blas(), progress_bar("Counting degrees of freedom", None, self._settings.progress):
            return effective_df(Objective(model._problem(self._settings), at))

    def _no_inference(self) -> str:
        return "A low-rank fit has no standard errors or p-values, and no refit(): bootstrap() gives intervals."

    @cached_property
    def _other_terms(self) -> Ints:
        """The linear terms but for the strengths."""
        terms = self.model._terms
        return np.delete(np.arange(terms.size), terms.free or [])

    def _resampled(self, estimate: Estimate) -> Floats:
        at = self.model._matchups(estimate.params)
        return np.concatenate([self._strengths(at), at.linear[self._other_terms]])

    def _resampled_names(self) -> pd.Index:
        others = pd.Index(self.model._terms.names())[self._other_terms]
        return pd.Index([*Terms.of_items(self.model.items).names(), *others])

    def _resampled_abilities(self, draws: Floats) -> Floats:
        return draws[:, : len(self.model.items)]

    def _path_coefficients(self, fits: Sequence[Any]) -> tuple[pd.DataFrame, str]:
        sizes = pd.DataFrame([dict(enumerate(fit._plane_sizes)) for fit in fits]).fillna(0.0)
        return sizes.rename(columns=lambda plane: f"plane {plane + 1}"), "Singular value of the cyclic part"

    def _description(self) -> list[tuple[str, Any]]:
        dim, how = self.model.dim, " (by CV)" * (self.model._dim_losses is not None)
        entries = [("dim", "any" if dim is None else f"{dim}{how}"), ("Cyclic rank", self.rank)]
        return [*entries, ("Cyclic share", f"{self.cyclic_share:.1%}")]

    def _body(self, alpha: float, max_rows: int | None) -> tuple[list[Table], list[str]]:
        others = pd.DataFrame({"coef": self._resampled(self._estimate)}, self._resampled_names())
        tables = [Table("", others.iloc[len(self.model.items) :], max_rows)]
        tables.append(Table("Overall strengths, best first", self._with_record(self.abilities()), max_rows))
        notes = [self._outcome_note(), "An ability is the item's mean log-odds against all the items."]
        notes += ["A tie counts as half a win for each side."] * bool(self.model.data.totals()[1])
        if not self.rank:
            return tables, [*notes, "The fit has no cyclic part.", self._no_inference()]
        departures = self.matchups()
        if (most := None if max_rows is None else min(max_rows, 10)) is not None:
            departures = departures.head(most)
        departures.index = pd.Index([f"{first} over {second}" for first, second in departures.index])
        tables.append(Table("Match-ups that depart most from the strengths", departures, None))
        notes.append(
            "The cyclic part is what the abilities leave of the log-odds; its share is of their squares, over all "
            "pairs. Noise can make one too: see intransitivity(...).test() and cross_validate()."
        )
        if (losses := self.model._dim_losses) is not None:
            notes.append(f"Held-out log loss by dim: {', '.join(f'{d}: {loss:.4f}' for d, loss in losses.items())}.")
        return tables, [*notes, self._no_inference()]
