"""The model base class: one solve is the model's own, and everything around it is shared."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._caching import cached_property
from pairstat._progress import progress_bar
from pairstat._threads import serial_blas
from pairstat._typing import Floats, Penalty, Seed
from pairstat.base import validation
from pairstat.base.estimate import Estimate, Settings, WarmStart, check_penalty
from pairstat.base.path import RegularizationPath
from pairstat.data.observations import Observations
from pairstat.errors import check_choice, check_count, listing

if TYPE_CHECKING:
    from pairstat.base.results import Results

ResultsT = TypeVar("ResultsT", bound="Results")


class Model(ABC, Generic[ResultsT]):
    """A likelihood and its data."""

    data: Observations
    formula: str | None = None
    _title: ClassVar[str]
    # Cached properties that do not depend on the weights, and so serve every fold and resample.
    _unweighted: ClassVar[tuple[str, ...]] = ()

    @property
    def items(self) -> pd.Index:
        """The items' labels."""
        return self.data.items

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {repr(self.data)[1:]}"

    @abstractmethod
    def fit(self) -> ResultsT:
        """Estimate the model."""

    def cross_validate(
        self,
        folds: Any = 3,
        *,
        groups: Any = None,
        rng: Seed = 0,
        fit_options: Mapping[str, Any] | None = None,
        progress: bool = True,
    ) -> pd.DataFrame:
        """Fit on all folds but one and `evaluate` on that one, for each fold.

        Penalties are tuned inside the training folds. A training fold without a finite estimate, such as one that
        leaves an item unbeaten, is fitted with ``ridge=1``; a warning and ``attrs["n_degenerate"]`` count those.

        Parameters
        ----------
        folds : int, column name, or one value per source row
        groups : column name or one value per source row, optional
            Each group stays in one fold.
        rng : int or numpy.random.Generator
            The same seed gives every model of the same data the same folds.
        fit_options : dict, optional
            Passed to `fit`.
        """
        return validation.cross_validate(self, folds, groups, rng, dict(fit_options or {}), progress)

    @abstractmethod
    def _solve(self, settings: Settings, warm: WarmStart) -> Estimate:
        """The estimate at numerical penalties; NoFiniteEstimateError if there is none."""

    @abstractmethod
    def _results(self, estimate: Estimate, settings: Settings) -> ResultsT: ...

    @abstractmethod
    def _collapsed(self) -> Self:
        """The same likelihood on distinct observations, in an order that the rows' order does not affect."""

    def _has_ridge(self) -> bool:
        """Whether there are free abilities for a ridge to shrink."""
        return False

    def _reweighted(self, weights: Floats) -> Self:
        """The same model with other weights on its cells."""
        for name in self._unweighted:
            getattr(self, name)
        return self._replaced(self._unweighted, data=self.data.reweighted(weights))

    def _replaced(self, kept: Iterable[str] = (), **fields: Any) -> Self:
        other = copy.copy(self)
        for name in vars(self).keys() - set(kept):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(other, name)
        vars(other).update(fields)
        return other

    def _checked(self, settings: Settings) -> Settings:
        check_choice("cov_type", settings.cov_type, ("nonrobust", "HC0", "cluster"))
        codes = self.data.group_codes(settings.groups)
        if settings.cov_type == "cluster":
            if codes is None:
                raise ValueError("cov_type='cluster' needs groups=: a column's name, or one value for each row.")
            if len(np.unique(codes[self.data.weights > 0])) < 2:
                raise ValueError("cov_type='cluster' needs at least two groups.")
        elif settings.cov_type == "HC0" and codes is not None:
            raise ValueError("cov_type='HC0' treats observations as independent. With groups, use cov_type='cluster'.")
        return settings.but(ridge=check_penalty("ridge", settings.ridge), groups=codes)

    def _fit_once(self, settings: Settings, chosen_by: dict[str, str]) -> ResultsT:
        with progress_bar("Fitting", None, settings.progress):
            results = self._results(self._solve(settings, WarmStart(is_last=True)), settings)
        results._chosen_by = chosen_by
        results._warn_unless_converged()
        return results


class LikelihoodModel(Model[ResultsT]):
    """A model with a smooth likelihood in one vector of parameters."""

    def loglike(self, params: Any) -> float:
        """The log-likelihood, without penalties or binomial coefficients."""
        return self._loglike_and_score(self._vector(params))[0]

    def score(self, params: Any) -> Floats:
        """The gradient of `loglike`."""
        return self._loglike_and_score(self._vector(params))[1]

    @abstractmethod
    def _loglike_and_score(self, params: Floats) -> tuple[float, Floats]: ...

    @abstractmethod
    def _names(self, size: int) -> list[str]:
        """The parameters' names. Where their number varies, ``size`` says how many there are."""

    def _held_out_loglike(self, estimate: Estimate, settings: Settings, warm: WarmStart) -> float:
        """The log-likelihood of this model's data at an estimate from other data."""
        return self._loglike_and_score(estimate.params)[0]

    def _vector(self, params: Any) -> Floats:
        """A user's parameters as an array. A Series of the model's names is matched by name."""
        names = self._names(np.size(params))
        if isinstance(params, pd.Series) and params.index.inferred_type == "string" and params.index.tolist() != names:
            if missing := [name for name in names if name not in params.index]:
                raise ValueError(f"params is matched by name, but lacks {listing(missing, 4)}.")
            params = params[names] if len(params) == len(names) else params
        vector = np.array(params, dtype=np.float64)
        if vector.shape != (len(names),):
            raise ValueError(f"params must be a vector of {len(names):,} values, not of shape {vector.shape}.")
        if not np.isfinite(vector).all():
            raise ValueError("params must be finite.")
        return vector

    def _patience(self, name: str, rule: str) -> int | None:
        """How many worse values of a penalty end the search for it; None searches the whole path."""
        return 4 if rule == "cv" else None

    def _grid(self, name: str, settings: Settings, count: int | None) -> Floats:
        """A penalty's default values, strongest first."""
        # From abilities that are shrunk to nearly nothing down to a prior standard deviation of 10.
        top = float(np.clip(np.ceil(np.log10(10 * self.data.nobs / len(self.items))), 2, 7))
        return np.logspace(top, -2, count or int(4 * (top + 2)) + 1)

    def _with_ridge_chosen(self, settings: Settings) -> tuple[Settings, dict[str, str]]:
        """In a model that has both penalties, the ridge is chosen first, with no departures from transitivity."""
        if not isinstance(settings.ridge, str):
            return settings, {}
        path = RegularizationPath.search(self, "ridge", settings.but(lam=np.inf), {})
        return settings.but(ridge=path.select(settings.ridge).ridge), {"ridge": settings.ridge}

    def _fit(self, settings: Settings) -> ResultsT:
        settings = self._checked(settings)
        name = "ridge" if settings.lam is None else "lam"
        with serial_blas():
            settings, chosen = self._with_ridge_chosen(settings) if name == "lam" else (settings, {})
            if isinstance(rule := getattr(settings, name), str):
                return RegularizationPath.search(self, name, settings, chosen).select(rule)
            return self._fit_once(settings, chosen)

    def _fit_path(self, name: str, values: Any, count: int | None, settings: Settings) -> RegularizationPath[ResultsT]:
        settings = self._checked(settings)
        with serial_blas():
            settings, chosen = self._with_ridge_chosen(settings) if name == "lam" else (settings, {})
            if values is None:
                limits.require(0 if count is None else check_count("n_lams", count), limits.FITS, "fits on a path")
                grid = self._grid(name, settings, count)
            elif np.ndim(values) != 1 or not len(values):
                raise ValueError("lams must be a sequence of at least one number.")
            else:
                grid = np.unique([check_penalty("Each of lams", value, ()) for value in values])[::-1]
            path = RegularizationPath.trace(self, name, grid, settings, chosen)
        path._warn_unless_converged()
        return path


class RidgeModel(LikelihoodModel[ResultsT]):
    """A model whose one penalty is a ridge on free abilities."""

    def fit(
        self,
        *,
        ridge: Penalty = 0.0,
        cov_type: str = "nonrobust",
        groups: Any = None,
        rng: Seed = 0,
        progress: bool = True,
    ) -> ResultsT:
        """Maximise the likelihood. The options are those of `BradleyTerry.fit`."""
        return self._fit(Settings.of(rng, ridge=ridge, cov_type=cov_type, groups=groups, progress=progress))

    def fit_path(
        self,
        lams: Any = None,
        *,
        n_lams: int | None = None,
        cov_type: str = "nonrobust",
        groups: Any = None,
        rng: Seed = 0,
        progress: bool = True,
    ) -> RegularizationPath[ResultsT]:
        """Fit each ridge in ``lams``, or ``n_lams`` default ones, from the strongest down."""
        return self._fit_path(
            "ridge", lams, n_lams, Settings.of(rng, cov_type=cov_type, groups=groups, progress=progress)
        )
