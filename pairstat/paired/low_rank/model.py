"""What the low-rank models share: their options, their path, and the fit of planes."""

import functools
from typing import Any, Self

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._caching import cached_property
from pairstat._threads import serial_blas
from pairstat._typing import Bools, Floats, Penalty, Seed
from pairstat.base.estimate import Estimate, Settings, WarmStart, check_penalty
from pairstat.base.model import LikelihoodModel, ResultsT
from pairstat.base.path import RegularizationPath, cross_validated
from pairstat.data.comparisons import Pairs
from pairstat.errors import NoFiniteEstimateError, check_choice, check_count, listing
from pairstat.paired.bradley_terry import BradleyTerry
from pairstat.paired.low_rank.descent import stochastic_descent
from pairstat.paired.low_rank.matchups import MatchupLikelihood, Matchups
from pairstat.paired.low_rank.objective import PenalizedLikelihood, Solver, quasi_newton
from pairstat.paired.low_rank.planes import Planes
from pairstat.paired.model import PairedModel


class LowRankModel(PairedModel[ResultsT], LikelihoodModel[ResultsT]):
    """Linear terms, plus an interaction of the two items' rows of an embedding."""

    dim: Any
    _planes = Planes()
    _has_strengths = True
    _unweighted = ("_layout", "_linear_space", "_pairs")
    # After dim has been chosen: each candidate's best cross-validated log loss.
    _dim_losses: pd.Series | None = None

    def _set_dim(self, dim: Any, candidates: tuple[int, ...]) -> None:
        dim = candidates if isinstance(dim, str) and dim == "cv" else dim
        sizes = sorted({check_count("dim", size) for size in (dim if pd.api.types.is_list_like(dim) else [dim])})
        check_count("The number of values of dim", len(sizes))
        limits.require(sizes[-1], limits.DIMENSIONS, "dimensions")
        self.dim = sizes[0] if len(sizes) == 1 else tuple(sizes)

    def fit(
        self,
        *,
        lam: Penalty | tuple[float, float, float] = "cv",
        ridge: Penalty = "cv",
        method: str | None = None,
        groups: Any = None,
        rng: Seed = 0,
        progress: bool = True,
    ) -> ResultsT:
        """Maximise the penalised likelihood.

        Parameters
        ----------
        lam : float or {"cv", "aic", "bic"}
            The penalty on the interaction. With ``penalty="frobenius"``, also the triple (λ1, λ2, λ3).
        ridge : float or {"cv", "aic", "bic"}
            The penalty on the strengths. A rule chooses it first, without the interaction.
        method : {None, "sgd"}
            The default is a quasi-Newton method; stochastic gradient descent, the published solver, is slower.
        groups : column name or one value per source row, optional
            A group stays in one fold.
        rng : int or numpy.random.Generator
        progress : bool
        """
        settings = Settings.of(rng, lam=lam, ridge=ridge, method=method, groups=groups, progress=progress)
        return self._with_dim_chosen(settings)._fit(settings)

    def fit_path(
        self,
        lams: Any = None,
        *,
        n_lams: int | None = None,
        ridge: Penalty = "cv",
        method: str | None = None,
        groups: Any = None,
        rng: Seed = 0,
        progress: bool = True,
    ) -> RegularizationPath[ResultsT]:
        """Fit each of ``lams``, or ``n_lams`` default values, from the strongest down. Other options are `fit`'s.

        The default path starts where the interaction is zero.
        """
        settings = Settings.of(rng, lam="cv", ridge=ridge, method=method, groups=groups, progress=progress)
        return self._with_dim_chosen(settings)._fit_path("lam", lams, n_lams, settings)

    def _checked(self, settings: Settings) -> Settings:
        check_choice("method", settings.method, (None, "sgd"))
        settings = super()._checked(settings.but(lam=check_penalty("lam", settings.lam)))
        if self._has_ridge():
            return settings
        if not isinstance(settings.ridge, str) and settings.ridge:
            raise ValueError("The ridge shrinks free strengths, but this model has none.")
        return settings.but(ridge=0.0)

    def _has_ridge(self) -> bool:
        return self._has_strengths and self._terms.free is not None

    def _with_dim_chosen(self, settings: Settings) -> Self:
        if not isinstance(self.dim, tuple):
            return self
        losses = {}
        with serial_blas():
            for dim in self.dim:
                model = self._replaced(self._unweighted, dim=dim)
                fixed = model._with_ridge_chosen(model._checked(settings))[0]
                grid = model._grid("lam", fixed, None) if isinstance(fixed.lam, str) else np.array([fixed.lam])
                losses[dim] = min(cross_validated(model, "lam", grid, fixed, model._patience("lam", "cv"))[0])
        table = pd.Series(losses, name="cv").rename_axis("dim")
        # A larger dim that the penalty leaves unused differs by the solver's error alone.
        return self._replaced(dim=int(table.index[table <= table.min() + 1e-5][0]), _dim_losses=table)

    def _patience(self, name: str, rule: str) -> int | None:
        return 3 if name == "lam" else super()._patience(name, rule)

    @cached_property
    def _pairs(self) -> Pairs:
        return self.data.pairs

    @cached_property
    def _likelihood(self) -> MatchupLikelihood:
        rows = self._contests
        return MatchupLikelihood(
            rows.first, rows.second, rows.design, self._counts, self._pairs, len(self.items), self._cell_design is None
        )

    @cached_property
    def _transitive(self) -> BradleyTerry:
        """The model without the interaction."""
        model = BradleyTerry(self.data)
        vars(model).update(_formula=self._formula, _cell_design=self._cell_design, _layout=self._layout)
        vars(model).update(_counts=self._counts, _is_identified=self._is_identified)
        return model

    @cached_property
    def _estimated(self) -> Bools:
        """The linear terms that are parameters. Without strengths, ``item`` stands for the embedding alone."""
        estimated = np.ones(self._terms.size, dtype=bool)
        if self._terms.free is not None:
            estimated[self._terms.free] = self._has_strengths
        return estimated

    def _most_planes(self) -> int:
        return int(self.dim)

    def _embedding_names(self, dim: int) -> list[str]:
        """The name of each column, with a place for the item."""
        return [f"{side}[{{}}, {plane + 1}]" for plane in range(dim // 2) for side in ("blade", "chest")]

    def _names(self, size: int) -> list[str]:
        planes = max(size - int(self._estimated.sum()), 0) // (2 * len(self.items))
        return self._names_with(2 * planes)

    def _names_with(self, dim: int) -> list[str]:
        linear = [name for name, kept in zip(self._terms.names(), self._estimated, strict=True) if kept]
        columns = self._embedding_names(dim)
        return linear + [column.format(item) for item in self.items.tolist() for column in columns]

    def _split(self, params: Floats) -> tuple[Floats, Floats]:
        """All the linear terms, and the other parameters."""
        linear, count = np.zeros(self._terms.size), int(self._estimated.sum())
        linear[self._estimated] = params[:count]
        return linear, params[count:]

    def _matchups(self, params: Floats) -> Matchups:
        linear, rest = self._split(params)
        return self._planes.matchups(linear, rest.reshape(len(self.items), -1))

    def _params(self, matchups: Matchups) -> Floats:
        return np.concatenate([matchups.linear[self._estimated], matchups.embedding.ravel()])

    def _score(self, matchups: Matchups, slopes: Floats) -> Floats:
        return self._params(self._likelihood.pull_back(matchups, slopes, with_forms=False))

    def _loglike_and_score(self, params: Floats) -> tuple[float, Floats]:
        matchups = self._matchups(params)
        value, by_row = self._likelihood(matchups)
        return value, self._score(matchups, by_row[0])

    def _held_out_loglike(self, estimate: Estimate, settings: Settings, warm: WarmStart) -> float:
        return self._likelihood(self._matchups(estimate.params))[0]

    def _problem(self, settings: Settings) -> PenalizedLikelihood:
        lam = min(settings.lam, 1e100)
        return PenalizedLikelihood(self._likelihood, self._linear_space, self._estimated, self._ridge(settings), lam)

    def _solver(self, settings: Settings) -> tuple[Solver, float]:
        tolerance = 1e-8 if settings.tuning else 1e-12
        if settings.method == "sgd":
            return functools.partial(stochastic_descent, rng=np.random.default_rng(settings.seed)), tolerance
        return quasi_newton, tolerance

    def _without_interaction(self, ridge: float, start: Floats | None = None) -> Matchups:
        """It raises if the linear terms have no estimate. A ridge past all scale holds absent strengths at zero."""
        ridge = ridge if self._estimated.all() else 1e12 * self.data.nobs
        linear = self._transitive._solve(Settings(ridge=ridge), WarmStart(start)).params * self._estimated
        return self._planes.matchups(linear, np.zeros((len(self.items), 0)))

    def _require_close_pairs(self) -> None:
        likelihood, (wins, ties, losses) = self._likelihood, self._counts
        is_low = self._contests.first < self._contests.second
        ahead, behind = (
            likelihood.by_pair(np.where(side, wins, losses) + ties, signed=False) > 0 for side in (is_low, ~is_low)
        )
        if len(at := np.flatnonzero(ahead != behind)):
            pairs = list(zip(self.items[self._pairs.low[at]], self.items[self._pairs.high[at]], strict=True))
            raise NoFiniteEstimateError(
                f"At lam=0 the estimate may not exist: in these pairs one item won every game: {listing(pairs, 5)}. "
                "Use a positive lam, or lam='cv'.",
                {"pairs": pairs},
            )

    def _solve(self, settings: Settings, warm: WarmStart) -> Estimate:
        if not settings.lam:
            self._require_close_pairs()
        at, converged, iterations = None if warm.params is None else self._matchups(warm.params), True, 0
        if at is None or warm.state is None or np.isinf(settings.lam):
            # Once on each path, this also shows that the linear terms have an estimate.
            warm.state = self._without_interaction(settings.ridge, None if at is None else at.linear)
        if at is None or np.isinf(settings.lam):
            at = warm.state
        if np.isfinite(settings.lam):
            problem, most = self._problem(settings), self._most_planes()
            at, converged, iterations = self._planes.solve(problem, at, most, *self._solver(settings))
        return Estimate(self._params(at), self._likelihood(at)[0], converged, iterations)

    def _first_lam(self, at: Matchups) -> tuple[float, float]:
        """The λ at which the interaction leaves zero, and the size that noise alone would give it."""
        noise = float(np.sqrt(2 * self._likelihood(at)[1][1].sum() / len(self.items)))
        top = float(self._planes.best_new(self._likelihood, at, 1, 1e-7)[0][0])
        return max(top, 1e-3 * noise), noise

    def _grid(self, name: str, settings: Settings, count: int | None) -> Floats:
        if name == "ridge":
            return super()._grid(name, settings, count)
        top, noise = self._first_lam(self._without_interaction(settings.ridge))
        bottom = min(top, noise) / 8
        count = count or int(min(np.log(top / bottom) / np.log(1.25), 39)) + 1
        return np.geomspace(top, bottom, count)
