"""A fitted low-rank model: overall strengths, and the cyclic part that is left."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse, special

from pairstat._arrays import sums
from pairstat._caching import cached_property
from pairstat._typing import Floats, Ints, Labels
from pairstat.data import labels
from pairstat.errors import check_count
from pairstat.formula.averaging import FactoredDesign
from pairstat.formula.contexts import At, Setting, ability_rows
from pairstat.formula.design import Design
from pairstat.formula.formula import Formula
from pairstat.formula.sources import ItemTable
from pairstat.inference.abilities import Abilities
from pairstat.likelihoods.base import Record
from pairstat.paired.low_rank.matchups import Matchups, turn
from pairstat.paired.low_rank.model import LowRankModel
from pairstat.paired.low_rank.planes import oriented, principal_planes
from pairstat.paired.low_rank.problem import LowRankProblem
from pairstat.paired.results import PairedResults
from pairstat.results.bootstrap import Statistic
from pairstat.results.forecasts import Predictor
from pairstat.results.tables import SummaryParts, beside
from pairstat.summary import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ModelT = TypeVar("ModelT", bound=LowRankModel[Any], covariant=True)

# A plane whose squared length is below this share of the largest's, or of 1, is the solver's error.
_NEGLIGIBLE_PLANE = 1e-9
# Departures that agree to so many decimals are listed in the order of their pairs.
_DECIMALS = 8
_MATCHUPS_IN_SUMMARY = 10


def row_means(at: Matchups) -> Floats:
    """Each item's mean of a′Σb + a′Γa - b′Γb over all the items b."""
    return np.asarray(at.embedding @ (at.sigma @ at.embedding.mean(axis=0)) + at.own - at.own.mean())


@dataclass(frozen=True)
class _Interaction:
    """The interaction as row means and a cyclic part. An unseen item is an average one, and has neither."""

    means: Floats
    cyclic: Matchups

    def __call__(self, first: Ints, second: Ints) -> Floats:
        size = len(self.means)
        first = np.where(first < 0, size, first).astype(np.int32)
        second = np.where(second < 0, size, second).astype(np.int32)
        means = np.append(self.means, 0.0)
        cyclic = replace(self.cyclic, embedding=np.pad(self.cyclic.embedding, ((0, 1), (0, 0))))
        return np.asarray(means[first] - means[second] + cyclic.interaction(first, second))


class LowRankResults(PairedResults[ModelT]):
    """An item's ability is its mean log-odds against all the items; the cyclic part is what that leaves."""

    @property
    def rank(self) -> int:
        """The rank of the cyclic part, which is even: each plane adds two."""
        return 2 * int(np.count_nonzero(self._singular_values))

    @property
    def cyclic_share(self) -> float:
        """The cyclic part's share of the squared log-odds, summed over all pairs."""
        cyclic = float(np.sum(self._singular_values**2))
        # Σ (s[j] - s[k])² over the pairs j < k is p² var(s).
        strengths = len(self.model.items) ** 2 * float(self.own_abilities.values.var())
        return cyclic / (cyclic + strengths) if cyclic > 0 else 0.0

    def matchups(self, n: int | None = None) -> pd.DataFrame:
        """The ``n`` pairs that have met (by default all) that depart most from the strengths, the favoured item first.

        ``departure`` is the cyclic part, in log-odds. The first item's expected score is given ``by strength`` alone,
        as ``fitted`` on neutral ground, and as ``observed`` in its ``games``.
        """
        data = self.model.data
        pairs = data.pairs
        games = sums(pairs.of_cell, data.weights)
        won_by_low = sums(pairs.of_cell, data.weights * data.low_share())
        departure = self.cyclic_part.interaction(pairs.low, pairs.high)
        met = np.flatnonzero(games > 0)
        at = met[np.argsort(-np.abs(departure[met]).round(_DECIMALS), kind="stable")]
        if n is not None:
            at = at[: check_count("n", n)]

        favours_low = departure[at] >= 0
        first = np.where(favours_low, pairs.low[at], pairs.high[at])
        second = np.where(favours_low, pairs.high[at], pairs.low[at])
        lead = self.own_abilities.values[first] - self.own_abilities.values[second]
        low_share = won_by_low[at] / games[at]
        columns = {
            "departure": np.abs(departure[at]),
            "by strength": special.expit(lead),
            "fitted": special.expit(lead + np.abs(departure[at])),
            "observed": np.where(favours_low, low_share, 1 - low_share),
            "games": games[at],
        }
        index = pd.MultiIndex(levels=[data.items, data.items], codes=[first, second], names=["first", "second"])
        return pd.DataFrame(columns, index=index)

    def plot_embedding(
        self,
        ax: "Axes | None" = None,
        *,
        plane: int = 1,
        at: At | None = None,
        items: Labels | None = None,
        top: int | None = None,
    ) -> "Axes":
        """Draw the items in one plane of the cyclic part, 1 being the largest.

        The other options are those of `plot_abilities`, but that the default is the strongest 30.
        """
        from pairstat.plotting import embedding, style

        if check_count("plane", plane) > max(self.rank // 2, 1):
            raise ValueError(f"The cyclic part has {self.rank // 2} plane(s), so there is no plane {plane}.")
        # With no cyclic part, all the items are at the origin.
        points = np.pad(self.cyclic_part.embedding, ((0, 0), (0, 2)))[:, 2 * plane - 2 : 2 * plane]
        abilities = self.abilities_at(at)
        chosen = abilities.best_first(items)
        caption = style.Caption(len(chosen), abilities.setting.phrase())
        chosen = np.sort(chosen[: style.n_to_draw(len(chosen), items, top, ax, embedding.USUAL_ITEMS)])
        drawn = pd.DataFrame(points[chosen], self.model.items[chosen])
        return embedding.plot_embedding(drawn, abilities.values[chosen], plane, caption, ax)

    # For the models' own results. None of these is in the manual.

    @property
    def problem(self) -> LowRankProblem:
        assert isinstance(self.fitted.problem, LowRankProblem)
        return self.fitted.problem

    @cached_property
    def estimated_parts(self) -> Matchups:
        return self.problem.matchups(self.fitted.estimate.params)

    @cached_property
    def cyclic_part(self) -> Matchups:
        """The doubly centred interaction, as planes in their canonical form."""
        at = self.estimated_parts
        planes = oriented(principal_planes(at.embedding - at.embedding.mean(axis=0), at.sigma))
        sizes = np.sum(planes**2, axis=0).reshape(-1, 2).sum(axis=1)
        is_kept = sizes > _NEGLIGIBLE_PLANE * sizes.max(initial=1.0)
        dim = 2 * len(sizes)
        return Matchups(at.linear, planes * np.repeat(is_kept, 2), turn(len(sizes)), np.zeros((dim, dim)))

    def build_predictor(self) -> Predictor:
        model = self.model
        coefficients = self.problem.coefficients(self.estimated_parts)
        interaction = _Interaction(row_means(self.estimated_parts), self.cyclic_part)
        return Predictor(model.frame.formula, model.data.pair, model.outcomes, coefficients, interaction=interaction)

    def contest_record(self) -> Record:
        return self.problem.linear.likelihood.record()

    def abilities_of(self, table: ItemTable | None, setting: Setting) -> Abilities:
        items = self.model.items if table is None else table.items
        strengths = self._strengths(self.estimated_parts, table, self._ability_design(table, setting))
        return Abilities(items, strengths, self.uncertainty, setting=setting)

    def neutral_eta(self, abilities: Abilities, chosen: Ints) -> Floats:
        planes = self.cyclic_part.embedding[chosen]
        cyclic = planes @ self.cyclic_part.sigma @ planes.T
        return np.asarray(super().neutral_eta(abilities, chosen) + (cyclic - cyclic.T) / 2)

    def bootstrap_statistic(self) -> Statistic:
        """The strengths and the other terms. An embedding is no statistic, since it may turn."""
        design = self._ability_design(None, self.own_abilities.setting)

        def of_params(params: Floats) -> Floats:
            at = self.problem.matchups(params)
            return np.concatenate([self._strengths(at, None, design), self.problem.coefficients(at)[self._other_terms]])

        strengths = Formula(self.model.items, n_sides=2).names()
        names = pd.Index([*strengths, *self._coefficient_table().index])
        abilities = sparse.eye_array(len(strengths), len(names), format="csr")
        # The coefficients of ``item`` are the same in every context, so any value may stand in for them.
        places = np.zeros(self.model.frame.formula.size, dtype=np.intp)
        places[self._other_terms] = np.arange(len(strengths), len(names))
        return Statistic(names, of_params, abilities, places=places)

    def path_coefficients(self) -> pd.Series:
        names = [f"plane {plane + 1}" for plane in range(len(self._singular_values))]
        return pd.Series(self._singular_values, names, name="Singular value of the cyclic part")

    def summary_parts(self, alpha: float, max_rows: int | None) -> SummaryParts:
        dim = "any" if self.model.dim is None else str(self.model.dim)
        if "dim" in self.call.choices:
            dim += " (by CV)"
        header: list[tuple[str, object]] = [
            ("dim", dim),
            ("Cyclic rank", self.rank),
            ("Cyclic share", f"{self.cyclic_share:.1%}"),
        ]
        strengths = beside(self.abilities(), self.model.items, self.item_record())
        tables = [
            Table("", self._coefficient_table(), max_rows),
            Table("Overall strengths, best first", strengths, max_rows),
        ]
        notes = [self.outcome_note(), "An ability is the item's mean log-odds against all the items."]
        notes += self.own_abilities.setting.notes()
        if self.model.data.totals().ties > 0:
            notes.append("A tie counts as half a win for each side.")

        if self.rank == 0:
            notes.append("The fit has no cyclic part.")
        else:
            departures = self.matchups()
            if max_rows is not None:
                departures = departures.head(min(max_rows, _MATCHUPS_IN_SUMMARY))
            departures.index = pd.Index([f"{first} over {second}" for first, second in departures.index])
            tables.append(Table("Match-ups that depart most from the strengths", departures, None))
            notes.append(
                "The cyclic part is what the abilities leave of the log-odds; its share is of their squares, over all "
                "pairs. Noise can make one too: see intransitivity(...).test() and cross_validate()."
            )
        return SummaryParts(header, tables, [*notes, *self.call.choices.values(), *self.uncertainty.notes()])

    @property
    def _singular_values(self) -> Floats:
        """Those of the cyclic part, which come in equal pairs: one of each."""
        return np.asarray(np.sum(self.cyclic_part.embedding**2, axis=0).reshape(-1, 2).mean(axis=1))

    @cached_property
    def _other_terms(self) -> Ints:
        """The coefficients of the linear terms but for the strengths."""
        formula = self.model.frame.formula
        return np.delete(np.arange(formula.size), formula.free or [])

    def _coefficient_table(self) -> pd.DataFrame:
        coefficients = self.problem.coefficients(self.estimated_parts)
        return pd.DataFrame({"coef": coefficients}, self.model.frame.formula.names()).iloc[self._other_terms]

    def _ability_design(self, table: ItemTable | None, setting: Setting) -> Design | FactoredDesign | None:
        """What the linear terms add to the strengths, if anything."""
        formula = self.model.frame.formula
        return ability_rows(formula, self.contexts, table, setting).design if formula.has_abilities else None

    def _strengths(self, at: Matchups, table: ItemTable | None, design: Design | FactoredDesign | None) -> Floats:
        formula = self.model.frame.formula
        means = row_means(at)
        if table is not None:
            known = labels.look_up(table.items, formula.items)
            means = np.where(known >= 0, means[known], 0.0)
        if design is None:
            return means
        return np.asarray(means + design @ self.problem.coefficients(at))
