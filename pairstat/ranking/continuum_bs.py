"""Moon and Jeon's continuum from Bradley-Terry-Mallows to Babington Smith."""

from typing import Any

import numpy as np

from pairstat._caching import cached_property
from pairstat._typing import Bools, Floats, Ints, Penalty, Seed
from pairstat.base.estimate import Estimate, Settings, WarmStart, check_penalty
from pairstat.base.path import RegularizationPath
from pairstat.data.rankings import Rankings
from pairstat.errors import check_choice
from pairstat.likelihoods.babington_smith.annealing import DEFAULT_PRECISION
from pairstat.ranking.continuum.exact_fit import tolerance
from pairstat.ranking.continuum.lasso import Lasso, PairMetric
from pairstat.ranking.continuum.split import canonical_split, least_squares_split
from pairstat.ranking.continuum_results import ContinuumResults
from pairstat.ranking.family import FIXED, FamilyModel


class ContinuumBS(FamilyModel[ContinuumResults]):
    """θ[j, k] = α[j] - α[k] + γ[j, k], with a lasso on γ that selects the pairs that depart from the abilities.

    Parameters
    ----------
    rankings : Rankings
    constraint : {None, "sequential"}
        By default γ is unconstrained, and the fit does not depend on the items' order. ``"sequential"`` is the
        published estimator, in which γ[:k, k] sums to zero for each k.
    normalizer : {"auto", "exact", "enumeration", "cd"}
        ``"exact"`` is the subset recursion and ``"cd"`` samples; ``"auto"`` chooses by cost.

    Examples
    --------
    >>> import pairstat as ps
    >>> votes = ps.Rankings.from_ranks(ps.datasets.load_game_platforms())
    >>> path = ContinuumBS(votes).fit_path()
    >>> path[0].df_model, path[-1].df_model
    (5, 15)
    """

    _title = "Continuum Babington Smith model"
    # After refit(): the pairs whose γ is free, the others being zero.
    _selected: Bools | None = None

    def __init__(self, rankings: Rankings, *, constraint: str | None = None, normalizer: str = "auto") -> None:
        check_choice("constraint", constraint, (None, "sequential"))
        super().__init__(rankings, normalizer=normalizer)
        self.constraint = constraint

    def fit(
        self,
        *,
        lam: Penalty = "bic",
        ridge: Penalty = 0.0,
        method: str | None = None,
        precision: float = DEFAULT_PRECISION,
        cov_type: str = "nonrobust",
        groups: Any = None,
        rng: Seed = 0,
        progress: bool = True,
    ) -> ContinuumResults:
        """Minimise -loglike + lam Σ|γ| + ridge / 2 Σα².

        Parameters
        ----------
        lam : float or {"bic", "aic", "cv"}
        ridge : float or {"aic", "bic", "cv"}
            A rule chooses it first, with γ at zero.
        method : {None, "admm"}
            The default is a proximal quasi-Newton method; ADMM, the published solver, finds the same estimate.
        precision : float
            Under the sampled normaliser, the Monte Carlo error to reach, in standard errors of the estimates.
            Halving it also halves ``llf_se``, and takes four times as long.
        cov_type : {"nonrobust", "HC0", "cluster"}
            For the standard errors of ``refit()``.
        groups : column name or one value per source row, optional
        rng : int or numpy.random.Generator
        progress : bool
        """
        options = {"method": method, "precision": precision, "cov_type": cov_type, "groups": groups}
        return self._fit(Settings.of(rng, lam=check_penalty("lam", lam), ridge=ridge, progress=progress, **options))

    def fit_path(
        self,
        lams: Any = None,
        *,
        n_lams: int | None = None,
        ridge: Penalty = 0.0,
        method: str | None = None,
        precision: float = DEFAULT_PRECISION,
        cov_type: str = "nonrobust",
        groups: Any = None,
        rng: Seed = 0,
        progress: bool = True,
    ) -> RegularizationPath[ContinuumResults]:
        """Fit each of ``lams``, or ``n_lams`` default values, from the strongest down. Other options are `fit`'s.

        The default path starts at Bradley-Terry-Mallows, and ends at Babington Smith if that estimate exists.
        """
        options = {"method": method, "precision": precision, "cov_type": cov_type, "groups": groups}
        return self._fit_path("lam", lams, n_lams, Settings.of(rng, ridge=ridge, progress=progress, **options))

    def _checked(self, settings: Settings) -> Settings:
        check_choice("method", settings.method, (None, "admm"))
        return super()._checked(settings)

    def _names(self, size: int = 0) -> list[str]:
        return self._terms.names() + self._pair_names("gamma", self._layout.first, self._layout.second)

    @cached_property
    def _runs(self) -> Ints | None:
        """Where each column of γ starts, if each must sum to zero."""
        if self.constraint is None:
            return None
        return np.flatnonzero(np.diff(self._layout.second, prepend=-1, append=-1))

    def _lasso(self, metric: PairMetric, settings: Settings) -> Lasso:
        layout = self._layout
        # A fold or a resample may lack a pair that the whole data have.
        is_free = self._likelihood.offered[layout.first, layout.second]
        is_free &= True if self._selected is None else self._selected
        return Lasso(metric, np.where(is_free, min(settings.lam, FIXED), FIXED), self._runs)

    def _require_estimate(self, settings: Settings) -> None:
        super()._require_estimate(settings)
        # Under the constraint, a selected pair cannot move alone.
        is_free = True if self._selected is None else self._selected & (self._runs is None)
        if not settings.lam and (error := self._why_no_free_theta(is_free)) is not None:
            raise error

    def _grid(self, name: str, settings: Settings, count: int | None) -> Floats:
        if name == "ridge":
            return super()._grid(name, settings, count)
        warm, is_sampled = WarmStart(), self._likelihood.sampled is not None
        self._solve(settings.but(lam=np.inf, method=None, tuning=is_sampled), warm)
        score, curvature = warm.state.point.gradient[self._layout.n_linear :], warm.state.metric.by_pair
        if self._runs is not None:
            score = (np.maximum.reduceat(score, self._runs[:-1]) - np.minimum.reduceat(score, self._runs[:-1])) / 2
        noise, top = float(np.sqrt(curvature.mean())), float(np.abs(score).max())
        end = [0.0] if self._why_no_free_theta() is None else []
        if top < 1e-5 * noise:
            return np.array(end or [noise])
        top = top * (1 + 1e-6) + 3 * (settings.precision or 0) * noise * is_sampled
        is_costly = is_sampled and len(self.items) > 40
        count = count or (20 if is_costly else 40)
        # It goes below the noise in one pair's score, where AIC and cross-validation find their best.
        bottom = min(top / 10, noise / (2 if is_costly else 10))
        return np.concatenate([np.geomspace(top, bottom, max(count - len(end), 1)), end])[:count]

    def _from_layout(self, x: Floats, gradient: Floats, settings: Settings) -> Floats:
        layout = self._layout
        if self._runs is not None or self._loadings is not None or settings.ridge or settings.lam >= FIXED:
            return x
        if self._selected is not None:
            return least_squares_split(layout, x, ~self._selected)
        if not settings.lam:
            return canonical_split(layout, x, None, 1e-7)
        if self._likelihood.sampled is not None:
            return x
        seen = self._likelihood.seen[layout.first, layout.second]
        slack = tolerance(seen, self.data.nobs, settings.tuning) * 10 / settings.lam
        return canonical_split(layout, x, -gradient[layout.n_linear :] / settings.lam, slack)

    def _results(self, estimate: Estimate, settings: Settings) -> ContinuumResults:
        return ContinuumResults(self, estimate, settings)
