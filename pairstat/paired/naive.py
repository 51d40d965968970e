"""Each pair's own record, smoothed."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from pairstat._arrays import seed_of, sums
from pairstat._typing import Floats, Ints, PerRow, Seed
from pairstat.fitting.penalties import Penalties
from pairstat.fitting.problem import Estimate, Problem
from pairstat.formula.contexts import Setting
from pairstat.formula.design import Design
from pairstat.formula.sources import ItemTable
from pairstat.inference.abilities import Abilities
from pairstat.likelihoods.base import NO_PARAMS, Record
from pairstat.likelihoods.contests import ContestLikelihood
from pairstat.paired.model import PairedData, PairedModel
from pairstat.paired.results import PairedResults
from pairstat.results.fit import fit
from pairstat.results.forecasts import Predictor
from pairstat.results.tables import SummaryParts
from pairstat.summary import Table


@dataclass(frozen=True, eq=False)
class NaiveProblem(Problem):
    """One win rate for each pair that has met, under a uniform prior: Laplace's rule of succession."""

    likelihood: ContestLikelihood
    items: pd.Index

    @property
    def weights(self) -> Floats:
        return self.likelihood.weights

    @property
    def n_items(self) -> int:
        return len(self.items)

    @property
    def games(self) -> Floats:
        return np.asarray(self.likelihood.counts.sum(axis=0))

    def names(self, size: int) -> list[str]:
        items = self.items.tolist()
        pairs = zip(self.likelihood.first, self.likelihood.second, strict=True)
        return [f"P[{items[j]} beats {items[k]}]" for j, k in pairs]

    def loglike_and_score(self, params: Floats) -> tuple[float, Floats]:
        found = self.likelihood.derivatives(special.logit(params), NO_PARAMS)
        return found.loglike, found.score / (params * (1 - params))

    def solve(self, penalties: Penalties, start: Floats | None = None, *, rough: bool = False) -> Estimate:
        wins, ties, _ = self.likelihood.counts
        rates = (wins + ties / 2 + 1) / (self.games + 2)
        return Estimate(rates, penalties, self.loglike_and_score(rates)[0], converged=True, iterations=0)

    def reweighted(self, weights: Floats) -> Self:
        return replace(self, likelihood=self.likelihood.reweighted(weights))

    def collapsed(self) -> Self:
        design = Design.of_pairs(self.likelihood.first, self.likelihood.second, self.n_items)
        return replace(self, likelihood=self.likelihood.collapsed(design)[0])

    def df(self, estimate: Estimate) -> float:
        """The derivative of fitted wins by observed wins, summed over the pairs."""
        return float(np.sum(self.games / (self.games + 2)))

    def why_no_inference(self) -> str:
        return "Naive win rates have no standard errors or p-values: bootstrap() gives intervals."


@dataclass(frozen=True)
class _LogOdds:
    """The log-odds of the sorted pairs, looked up for any two items. It is 0 for two that have not met."""

    n_items: int
    keys: Ints
    values: Floats

    def __call__(self, first: Ints, second: Ints) -> Floats:
        keys = np.minimum(first, second).astype(np.int64) * self.n_items + np.maximum(first, second)
        at = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.asarray((self.keys[at] == keys) * np.sign(second - first) * self.values[at])


class NaiveWinRate(PairedModel[NaiveProblem]):
    """The baseline of Duan et al.: (wins + 1) / (games + 2) for each pair, so a half for one that has not met.

    Parameters
    ----------
    comparisons : Comparisons

    Examples
    --------
    >>> import pairstat as ps
    >>> NaiveWinRate(ps.Comparisons.from_matrix([[0, 7], [1, 0]])).fit().params.to_dict()
    {'P[0 beats 1]': 0.8}
    """

    title = "Naive win rates"

    def __init__(self, comparisons: PairedData) -> None:
        super().__init__(comparisons)
        if not self.frame.formula.is_plain:
            raise ValueError("NaiveWinRate has no terms, so the right-hand side of its formula must be 'item'.")

    def fit(self, *, groups: PerRow | None = None, rng: Seed = 0, progress: bool = True) -> "NaiveResults":
        """Count. The options change no estimate; they let one script serve every model."""
        return fit(NaiveResults, self.call(self.problem, "nonrobust", groups, seed_of(rng), progress))

    def pose(self) -> NaiveProblem:
        return NaiveProblem(ContestLikelihood.by_pair(self.outcomes, self.data), self.items)


class NaiveResults(PairedResults[NaiveWinRate]):
    """The results of `NaiveWinRate.fit`. There is one parameter for each pair that has met."""

    def build_predictor(self) -> Predictor:
        model = self.model
        no_abilities = np.zeros(len(model.items))
        return Predictor(
            model.frame.formula, model.data.pair, model.outcomes, no_abilities, interaction=self._log_odds()
        )

    def contest_record(self) -> Record:
        return self.model.problem.likelihood.record()

    def neutral_eta(self, abilities: Abilities, chosen: Ints) -> Floats:
        return self._log_odds()(chosen[:, None], chosen[None, :])

    def abilities_of(self, table: ItemTable | None, setting: Setting) -> Abilities:
        first, second, _ = self.contest_record()
        log_odds = self._log_odds().values
        size = len(self.model.items)
        means = (sums(first, log_odds, size) - sums(second, log_odds, size)) / size
        return Abilities(self.model.items, means, self.uncertainty).among(table)

    def summary_parts(self, alpha: float, max_rows: int | None) -> SummaryParts:
        frame = pd.DataFrame({"estimate": self.params, "games": self.model.problem.games})
        table = Table("Pairs, most played first", frame.sort_values("games", ascending=False), max_rows, tail=False)
        notes = [self.outcome_note(), "Each estimate is (wins + 1) / (games + 2); a tie is half a win."]
        return SummaryParts([("Pairs", len(frame))], [table], notes)

    def _log_odds(self) -> _LogOdds:
        first, second, _ = self.contest_record()
        size = len(self.model.items)
        return _LogOdds(size, first.astype(np.int64) * size + second, special.logit(self.fitted.estimate.params))
