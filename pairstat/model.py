"""What every model is: a model frame, some options, and the problem that they pose."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pairstat._caching import cached_property, without_caches
from pairstat._typing import Floats, Label, PerRow, Seed
from pairstat.data.columns import column_named
from pairstat.data.observations import Observations
from pairstat.errors import listing
from pairstat.fitting.mixed.problem import MixedProblem
from pairstat.fitting.paths import Tuner
from pairstat.fitting.problem import Problem
from pairstat.formula.model_frame import DataT, ModelFrame
from pairstat.inference.covariance import check_cov_type
from pairstat.results import validation
from pairstat.results.call import FitCall
from pairstat.results.results import AnyResults

ProblemT = TypeVar("ProblemT", bound=Problem, covariant=True)


class Model(ABC, Generic[DataT, ProblemT]):
    """A likelihood and its data. A model does not change once it is built."""

    title: ClassVar[str]
    # The constructor's options, each of which is kept as an attribute of that name.
    option_names: ClassVar[tuple[str, ...]] = ()
    takes_random_terms: ClassVar[bool] = False

    _arguments: tuple[object, ...]
    _keywords: dict[str, object]

    def __new__(cls, *arguments: object, **keywords: object) -> Self:
        # Folds and pickles build the model again on other data, and a subclass's constructor may take other options.
        model = super().__new__(cls)
        model._arguments = arguments[1:]
        model._keywords = {
            name: value for name, value in keywords.items() if not isinstance(value, Observations | ModelFrame)
        }
        return model

    def __init__(self, frame: ModelFrame[DataT]) -> None:
        if frame.formula.random_terms and not self.takes_random_terms:
            raise ValueError(
                f"{type(self).__name__} takes no random terms. BradleyTerry, PlackettLuce and BradleyTerryMallows do."
            )
        self.frame = frame

    __getstate__ = without_caches

    def __setattr__(self, name: str, value: object) -> None:
        if name in ("frame", *self.option_names) and hasattr(self, name):
            raise AttributeError(f"A model's {name} cannot be changed, since its fits rest on it. Build another model.")
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        # An option that was deleted could be set again.
        if name in ("frame", *self.option_names):
            raise AttributeError(f"A model's {name} cannot be deleted, since its fits rest on it.")
        super().__delattr__(name)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {repr(self.data)[1:]}"

    @property
    def data(self) -> DataT:
        """The contests or rankings."""
        return self.frame.data

    @property
    def items(self) -> pd.Index:
        """The items' labels."""
        return self.frame.data.items

    @property
    def formula(self) -> str | None:
        """The formula, if the model was built from one."""
        return self.frame.formula.text

    @abstractmethod
    def fit(self) -> AnyResults:
        """Estimate the model."""

    def loglike(self, params: ArrayLike) -> float:
        """The log-likelihood, without penalties or binomial coefficients."""
        return self.problem.loglike_and_score(self.vector(params))[0]

    def score(self, params: ArrayLike) -> Floats:
        """The gradient of `loglike`."""
        return self.problem.loglike_and_score(self.vector(params))[1]

    def cross_validate(
        self,
        folds: int | PerRow = 3,
        *,
        groups: PerRow | None = None,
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
        options = {"progress": progress, **(fit_options or {})}
        if groups is not None:
            options["groups"] = groups
        dealt = validation.deal_folds(self.data, folds, self.data.group_codes(options.get("groups")), rng)

        def fit(weights: Floats, options: Mapping[str, object]) -> AnyResults:
            return self.rebuilt(self.frame.reweighted(weights)).fit(**options)

        has_ridge = self.problem.has_ridge and not self.frame.formula.random_terms
        return validation.cross_validate(fit, self.data, dealt, options, has_ridge, progress)

    # For the models themselves. None of these is in the manual.

    @abstractmethod
    def pose(self) -> ProblemT:
        """The problem under the default options of ``fit``."""

    @property
    def problem(self) -> ProblemT:
        return cast(ProblemT, self._posed)

    @cached_property
    def _posed(self) -> Problem:
        return self.pose()

    def rebuilt(self, frame: ModelFrame[DataT], **changes: object) -> Self:
        """A model of this class, with the same options but for ``changes``."""
        # An option is read from the model, since the user may have changed a list that was given for it.
        options = {name: getattr(self, name) for name in self.option_names if name in self._keywords}
        return type(self)(frame, *self._arguments, **self._keywords | options | changes)

    def keeping(self, columns: Iterable[Label]) -> Self:
        """The same model without the user's columns, but for these and those that it reads."""
        return self.rebuilt(self.frame.keeping(columns))

    def call(self, problem: Problem, cov_type: str, groups: PerRow | None, seed: int, progress: bool) -> FitCall:
        """Check the options that every ``fit`` has."""
        if self.frame.formula.random_terms and not isinstance(problem, MixedProblem):
            raise ValueError("A formula with random terms has no ridge, and so no path. Use fit().")
        if self.frame.formula.random_terms and cov_type != "nonrobust":
            raise ValueError(
                f"cov_type={cov_type!r} is not available with random terms. Give the groups a random term of their "
                "own, or use bootstrap(groups=...)."
            )
        codes = self.data.group_codes(groups)
        check_cov_type(cov_type, codes, self.data.weights)
        return FitCall(self, Tuner(problem, codes, seed, progress), cov_type, column_named(groups))

    def vector(self, params: ArrayLike) -> Floats:
        """A user's parameters as an array. A Series of the model's names is matched by name."""
        if self.frame.formula.random_terms:
            raise ValueError(
                "With random terms the likelihood is an integral over their effects. A fit's llf gives it."
            )
        names = self.problem.names(np.size(params))
        if isinstance(params, pd.Series) and params.index.inferred_type == "string":
            missing = [name for name in names if name not in params.index]
            if missing:
                raise ValueError(f"params is matched by name, but lacks {listing(missing, 4)}.")
            if len(params) == len(names) and params.index.tolist() != names:
                params = params[names]
        vector = np.array(params, dtype=np.float64)
        if vector.shape != (len(names),):
            raise ValueError(f"params must be a vector of {len(names):,} values, not of shape {vector.shape}.")
        if not np.isfinite(vector).all():
            raise ValueError("params must be finite.")
        return vector
