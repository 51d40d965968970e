"""The Bradley-Terry-Mallows model."""

from typing import Any

import numpy as np

from pairstat._solvers.subspace import Subspace
from pairstat._typing import Floats, Ints, Penalty, Seed
from pairstat.base.estimate import Estimate, Settings
from pairstat.base.inference import LikelihoodResults
from pairstat.base.model import RidgeModel
from pairstat.likelihoods.babington_smith.annealing import DEFAULT_PRECISION
from pairstat.ranking.family import FamilyModel
from pairstat.ranking.family_results import FamilyResults
from pairstat.ranking.results import RankedAbilityResults
from pairstat.summary import Table

WEIGHT_NOTE = "Differences in ability are weights, not the log-odds of a pair's order: see pair_probabilities()."


class BradleyTerryMallowsResults(FamilyResults, RankedAbilityResults):
    """The results of `BradleyTerryMallows.fit`."""

    def _gamma(self) -> Floats:
        return np.zeros((len(self.model.items),) * 2)

    def _space(self) -> Subspace:
        return Subspace.centring(self.model._terms.size, self.model._terms.blocks)

    def _degrees_of_freedom(self) -> float:
        return self._ridge_df() if self.ridge else self._space().dimension

    def _can_contain(self, restricted: LikelihoodResults) -> bool:
        return isinstance(restricted, BradleyTerryMallowsResults) and self.model._spans(restricted.model)

    def _body(self, alpha: float, max_rows: int | None) -> tuple[list[Table], list[str]]:
        tables, notes = self._ability_tables(alpha, max_rows)
        return tables, [WEIGHT_NOTE, *notes, *self._sampling_notes()]


class BradleyTerryMallows(FamilyModel[BradleyTerryMallowsResults], RidgeModel[BradleyTerryMallowsResults]):
    """The Babington Smith model with θ[j, k] = α[j] - α[k]. On rankings of two it is Bradley-Terry.

    Parameters
    ----------
    rankings : Rankings
    normalizer : {"auto", "exact", "enumeration", "cd"}
        ``"exact"`` is the subset recursion and ``"cd"`` samples; ``"auto"`` chooses by cost.

    Examples
    --------
    >>> import pairstat as ps
    >>> votes = ps.Rankings.from_orderings([["a", "b"], ["b", "a"]], weights=[7, 3])
    >>> BradleyTerryMallows(votes).fit().abilities(ref="a").loc["b", ["ability", "se"]].round(4).tolist()
    [-0.8473, 0.6901]
    """

    _title = "Bradley-Terry-Mallows model"

    def fit(
        self,
        *,
        ridge: Penalty = 0.0,
        precision: float = DEFAULT_PRECISION,
        cov_type: str = "nonrobust",
        groups: Any = None,
        rng: Seed = 0,
        progress: bool = True,
    ) -> BradleyTerryMallowsResults:
        """Maximise the likelihood. ``precision`` is as in `ContinuumBS.fit`, and the rest as in `BradleyTerry.fit`."""
        options = {"cov_type": cov_type, "groups": groups, "progress": progress}
        return self._fit(Settings.of(rng, ridge=ridge, precision=precision, **options))

    def _pairs(self) -> tuple[Ints, Ints]:
        return np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64)

    def _results(self, estimate: Estimate, settings: Settings) -> BradleyTerryMallowsResults:
        return BradleyTerryMallowsResults(self, estimate, settings)
