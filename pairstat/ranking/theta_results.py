"""Results of the Babington Smith family."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._typing import Floats, Labels
from pairstat.data.rankings import Rankings
from pairstat.formula.contexts import At
from pairstat.likelihoods.babington_smith.annealing import DEFAULT_PRECISION
from pairstat.ranking.continuum.problem import ThetaProblem
from pairstat.ranking.distribution import RankingDistribution
from pairstat.ranking.results import ModelT, RankingResults

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WEIGHT_NOTE = "Differences in ability are weights, not the log-odds of a pair's order: see pair_probabilities()."


class ThetaResults(RankingResults[ModelT]):
    """A fit in which P(ordering) ∝ exp(½ Σ theta[j, k] over all j placed before k)."""

    @property
    def theta(self) -> pd.DataFrame:
        """Antisymmetric; entry [j, k] favours j before k. It is a weight, not the pair's log-odds."""
        return self._labelled(self.theta_matrix())

    @property
    def gamma(self) -> pd.DataFrame:
        """What θ adds to the differences of the abilities."""
        return self._labelled(self.gamma_matrix())

    @property
    def llf_se(self) -> float:
        """The Monte Carlo standard error of ``llf``; 0 when it is exact."""
        return float(self.fitted.estimate.llf_se)

    def plot_gamma(
        self, ax: "Axes | None" = None, *, at: At | None = None, items: Labels | None = None, top: int | None = None
    ) -> "Axes":
        """Draw `gamma`, strongest item first. The options are those of `plot_abilities`."""
        from pairstat.plotting import matrices, style

        abilities = self.abilities_at(at)
        chosen = abilities.best_first(items)
        caption = style.Caption(len(chosen), abilities.setting.phrase())
        chosen = chosen[: style.n_to_draw(len(chosen), items, top, ax)]
        return matrices.plot_gamma(self.gamma.iloc[chosen, chosen], caption, ax)

    # For the models' own results. None of these is in the manual.

    @abstractmethod
    def theta_matrix(self) -> Floats: ...

    def gamma_matrix(self) -> Floats:
        abilities = self.own_abilities.values
        return np.asarray(self.theta_matrix() - (abilities[:, None] - abilities))

    def distribution_by(self, normalizer: str) -> RankingDistribution:
        """The fitted distribution, under the normaliser that the model was given."""
        # The fit's sets may have been small enough for a normaliser that all the items together are not.
        limit = {"exact": limits.EXACT_ITEMS, "enumeration": limits.ENUMERATED_ITEMS}.get(normalizer, np.inf)
        problem = self.fitted.problem
        return RankingDistribution(
            self.theta,
            normalizer=normalizer if len(self.model.items) <= limit else "auto",
            precision=problem.precision if isinstance(problem, ThetaProblem) else DEFAULT_PRECISION,
            rng=self.call.tuner.seed,
        )

    def held_out_losses(self, path: Sequence[Self], held_out: Rankings) -> list[float]:
        problem = self.fitted.problem
        if not isinstance(problem, ThetaProblem):
            return super().held_out_losses(path, held_out)
        data = self.aligned(held_out)
        loglikes = problem.loglikes_of(data, (results.theta_matrix() for results in path))
        return [-loglike / data.nobs for loglike in loglikes]

    def header_with(self, normalizer: object) -> list[tuple[str, object]]:
        """The header's entries, with the normaliser that ran."""
        entries = [*self.header(), ("Normaliser", str(normalizer))]
        if self.llf_se > 0:
            entries.append(("Log-likelihood se", self.llf_se))
        return entries

    def _labelled(self, matrix: Floats) -> pd.DataFrame:
        # Adding zero turns -0.0 into 0.0.
        return pd.DataFrame(matrix + 0.0, index=self.model.items, columns=self.model.items)
