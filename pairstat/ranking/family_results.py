"""Results of the Babington Smith family."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._caching import cached_property
from pairstat._typing import Floats
from pairstat.base.estimate import WarmStart
from pairstat.base.inference import Scores
from pairstat.formula.design import Design
from pairstat.likelihoods.babington_smith import information
from pairstat.likelihoods.babington_smith.annealing import DEFAULT_PRECISION
from pairstat.likelihoods.babington_smith.exact import recursion_cost
from pairstat.likelihoods.babington_smith.layout import PairLayout
from pairstat.likelihoods.babington_smith.normalizers import Normalizer
from pairstat.likelihoods.babington_smith.sets import Statistics
from pairstat.ranking.distribution import RankingDistribution
from pairstat.ranking.family import FamilyModel
from pairstat.ranking.results import RankingResults

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A summary computes standard errors unasked if they take no more steps than this, about half a minute.
_STEPS_UNASKED = 4e10


class ThetaResults(RankingResults):
    """A fit in which P(ordering) ∝ exp(½ Σ theta[j, k] over all j placed before k)."""

    @property
    def theta(self) -> pd.DataFrame:
        """Antisymmetric; entry [j, k] favours j before k. It is a weight, not the pair's log-odds."""
        return self._square(self._theta())

    @property
    def gamma(self) -> pd.DataFrame:
        """What θ adds to the differences of abilities; in a model without them, to the best-fitting differences."""
        return self._square(self._gamma())

    @property
    def llf_se(self) -> float:
        """The Monte Carlo standard error of ``llf``; 0 when it is exact."""
        sampled = self._estimate.details.get("log_z")
        return 0.0 if sampled is None else float(sampled.error)

    def plot_gamma(self, ax: "Axes | None" = None) -> "Axes":
        """Draw `gamma`, strongest item first."""
        from pairstat.plotting import matrices

        order = np.argsort(-(self._theta() - self._gamma()).sum(axis=1), kind="stable")
        return matrices.plot_gamma(self.gamma.iloc[order, order], ax)

    @abstractmethod
    def _theta(self) -> Floats: ...

    def _gamma(self) -> Floats:
        theta = self._theta()
        strength = theta.mean(axis=1)
        return np.asarray(theta - (strength[:, None] - strength))

    def _square(self, matrix: Floats) -> pd.DataFrame:
        return pd.DataFrame(matrix + 0.0, index=self.model.items, columns=self.model.items)


class FamilyResults(ThetaResults):
    """A fit whose normaliser is exact or sampled."""

    model: FamilyModel[Any]

    @cached_property
    def distribution(self) -> RankingDistribution:
        """The fitted distribution over orderings."""
        asked = self.model.normalizer
        # The fit's sets may have been small enough for a normaliser that all the items together are not.
        limit = {"exact": limits.EXACT_ITEMS, "enumeration": limits.ENUMERATED_ITEMS}.get(asked, np.inf)
        normalizer = asked if len(self.model.items) <= limit else "auto"
        precision = self._settings.precision or DEFAULT_PRECISION
        return RankingDistribution(self.theta, normalizer=normalizer, precision=precision, rng=self._settings.seed)

    def _theta(self) -> Floats:
        return self.model._layout.theta(self.model._to_layout(self._estimate.params))

    def _inference_layout(self) -> PairLayout:
        """The layout whose last coordinates are the parameters."""
        return self.model._layout

    def _information(self) -> Floats:
        size = len(self._estimated())
        matrix = self.model._information(self._inference_layout(), self._theta(), self._settings)[-size:, -size:]
        return np.asarray(matrix + np.diag(self.ridge * (np.arange(size) < len(self.model.items))))

    def _scores(self) -> Scores:
        model, rng = self.model, np.random.default_rng([self._settings.seed, 2])
        found = information.scores(model._statistics, model._normalizer, self._inference_layout(), self._theta(), rng)
        return Scores(Design.of_dense(found[:, -len(self._estimated()) :]), model._statistics.of_row)

    def _ridge_df(self) -> float:
        space = self._space()
        variances = space.inverse(self._information()).diagonal()[: len(self.model.items)]
        return space.dimension - self.ridge * float(variances.sum())

    def _information_steps(self) -> float:
        size, likelihood = len(self._estimated()), self.model._likelihood
        return 2 * size * recursion_cost(likelihood.exact.sets) + 4 * size**3 * (likelihood.sampled is not None)

    def _shows_errors(self) -> bool:
        size, steps = len(self._estimated()), self._information_steps()
        is_affordable = "_covariance" in vars(self) or (steps <= _STEPS_UNASKED and size <= limits.RANKING_PARAMS)
        return is_affordable and super()._shows_errors()

    def _inference_notes(self) -> list[str]:
        if self._no_inference() is None and not self._shows_errors():
            return ["Standard errors are left out because they take minutes here; they appear once .bse has been used."]
        return super()._inference_notes()

    def _path_losses(self, fits: Sequence[Any], held_out: Any) -> list[float]:
        data = self._held_out(held_out)
        statistics = Statistics(data)
        test = self.model._replaced(
            data=data, _statistics=statistics, _normalizer=Normalizer.choose(self.model.normalizer, statistics.sets)
        )
        warm = WarmStart()
        return [-test._loglike_at(fit._theta(), self._settings, warm) / data.nobs for fit in fits]

    def _description(self) -> list[tuple[str, Any]]:
        entries = [*super()._description(), ("Normaliser", str(self.model._normalizer))]
        return entries + [("Log-likelihood se", self.llf_se)] * bool(self.llf_se)

    def _sampling_notes(self) -> list[str]:
        details = self._estimate.details
        if (sampled := details.get("log_z")) is None:
            return []
        return [
            f"Sampling: {details['chains']:,} chains, {self._estimate.iterations:,} sweeps. The estimates' Monte Carlo "
            f"error is {details['error']:.2f} of a standard error (precision={self._settings.precision:g}). Effective "
            f"sample size for log Z: {sampled.effective_share:.0%} of the draws. The chains' memory of their start: "
            f"{sampled.memory:.2f}. AIC and BIC have twice the log-likelihood's se; along a path, their differences "
            "have far less."
        ]
