"""The Babington Smith model."""

from typing import Any

import numpy as np

from pairstat._solvers.subspace import Subspace
from pairstat._typing import Floats, Ints, Seed
from pairstat.base.estimate import Estimate, Settings
from pairstat.base.inference import LikelihoodResults
from pairstat.errors import NoFiniteEstimateError, listing
from pairstat.likelihoods.babington_smith.annealing import DEFAULT_PRECISION
from pairstat.ranking.family import FamilyModel
from pairstat.ranking.family_results import FamilyResults, ThetaResults
from pairstat.summary import Table


class BabingtonSmithResults(FamilyResults):
    """The results of `BabingtonSmith.fit`."""

    def _space(self) -> Subspace:
        return Subspace.centring(len(self._estimate.params), [])

    def _degrees_of_freedom(self) -> float:
        return len(self._estimate.params)

    def _can_contain(self, restricted: LikelihoodResults) -> bool:
        return isinstance(restricted, ThetaResults)

    def _body(self, alpha: float, max_rows: int | None) -> tuple[list[Table], list[str]]:
        order = np.argsort(-np.abs(self._estimate.params), kind="stable")
        table = Table("Pairs, largest first", self._coefficient_table(order, alpha), max_rows, tail=False)
        note = "A positive theta[j, k] favours j before k. It is a weight, not a log-odds: see pair_probabilities()."
        return [table], [note, *self._inference_notes(), *self._sampling_notes()]


class BabingtonSmith(FamilyModel[BabingtonSmithResults]):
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

    _title = "Babington Smith model"
    _takes_covariates = False

    def fit(
        self,
        *,
        precision: float = DEFAULT_PRECISION,
        cov_type: str = "nonrobust",
        groups: Any = None,
        rng: Seed = 0,
        progress: bool = True,
    ) -> BabingtonSmithResults:
        """Maximise the likelihood. ``precision`` is as in `ContinuumBS.fit`, and the rest as in `BradleyTerry.fit`."""
        return self._fit(Settings.of(rng, precision=precision, cov_type=cov_type, groups=groups, progress=progress))

    def _pairs(self) -> tuple[Ints, Ints]:
        first, second = np.triu_indices(len(self.items), 1)
        return np.ascontiguousarray(first), np.ascontiguousarray(second)

    def _names(self, size: int = 0) -> list[str]:
        return self._pair_names("theta", self._layout.first, self._layout.second)

    def _to_layout(self, params: Floats) -> Floats:
        return np.concatenate([np.zeros(len(self.items)), params])

    def _from_layout(self, x: Floats, gradient: Floats, settings: Settings) -> Floats:
        return self._layout.theta(x)[self._layout.first, self._layout.second]

    def _require_estimate(self, settings: Settings) -> None:
        first, second = np.nonzero(np.triu(~self._likelihood.offered, 1))
        if pairs := list(zip(self.items[first].tolist(), self.items[second].tolist(), strict=True)):
            raise NoFiniteEstimateError(
                f"The Babington Smith estimate is not identified: these pairs were never on offer together: "
                f"{listing(pairs, 5)}. ContinuumBS gives them the difference of their abilities.",
                {"pairs": pairs},
            )
        if (error := self._why_no_free_theta()) is not None:
            raise error

    def _results(self, estimate: Estimate, settings: Settings) -> BabingtonSmithResults:
        return BabingtonSmithResults(self, estimate, settings)
