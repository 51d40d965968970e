"""What the low-rank models share: their options, and the choice of their dimension."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pairstat import limits
from pairstat._arrays import seed_of
from pairstat._threads import serial_blas
from pairstat._typing import Penalty, PerRow, Seed
from pairstat.errors import check_choice, check_count
from pairstat.fitting.penalties import Penalties, check_number, check_penalty
from pairstat.paired.low_rank.frobenius_problem import FrobeniusProblem
from pairstat.paired.low_rank.problem import LowRankProblem
from pairstat.paired.model import PairedModel
from pairstat.results.call import FitCall
from pairstat.results.fit import fit, fit_path
from pairstat.results.path import RegularizationPath
from pairstat.results.results import AnyResults

ResultsT = TypeVar("ResultsT", bound=AnyResults)

Dim = int | str | Sequence[int]
Triple = tuple[float, float, float]

# A larger dim that the penalty leaves unused differs in held-out loss by the solver's error alone, which is below this.
_SAME_LOSS = 1e-5


def check_dim(dim: Dim, for_cv: tuple[int, ...]) -> int | tuple[int, ...]:
    """One dimension, or several to choose from."""
    if isinstance(dim, str) and dim == "cv":
        return for_cv
    sizes = sorted({check_count("dim", size) for size in np.asarray(dim, dtype=object).ravel()})
    check_count("The number of values of dim", len(sizes))
    limits.require(sizes[-1], limits.DIMENSIONS, "dimensions")
    return sizes[0] if len(sizes) == 1 else tuple(sizes)


class LowRankModel(PairedModel[LowRankProblem], Generic[ResultsT]):
    """Linear terms, plus an interaction of the two items' rows of an embedding."""

    dim: int | tuple[int, ...] | None

    def fit(
        self,
        *,
        lam: Penalty | Triple = "cv",
        ridge: Penalty = "cv",
        method: str | None = None,
        groups: PerRow | None = None,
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
        triple = None
        if np.ndim(lam) and isinstance(self.problem, FrobeniusProblem):
            triple = _check_triple(lam, ridge)
            lam = triple[0] * triple[1]
            ridge = triple[0] * triple[2]
        lam = check_penalty("lam", lam)
        ridge = self._check_ridge(ridge)
        call = self._call(lam, ridge, triple, method, groups, seed_of(rng), progress)
        return fit(self.results_type(), call, ridge, lam)

    def fit_path(
        self,
        lams: ArrayLike | None = None,
        *,
        n_lams: int | None = None,
        ridge: Penalty = "cv",
        method: str | None = None,
        groups: PerRow | None = None,
        rng: Seed = 0,
        progress: bool = True,
    ) -> RegularizationPath[ResultsT]:
        """Fit each of ``lams``, or ``n_lams`` default values, from the strongest down. Other options are `fit`'s.

        The default path starts where the interaction is zero.
        """
        ridge = self._check_ridge(ridge)
        call = self._call("cv", ridge, None, method, groups, seed_of(rng), progress)
        return fit_path(self.results_type(), call, "lam", lams, n_lams, ridge)

    @abstractmethod
    def results_type(self) -> type[ResultsT]: ...

    @property
    def largest_dim(self) -> int | None:
        """``dim``, or the largest of its candidates until one has been chosen."""
        return self.dim[-1] if isinstance(self.dim, tuple) else self.dim

    def _check_ridge(self, ridge: Penalty) -> Penalty:
        ridge = check_penalty("ridge", ridge)
        if self.problem.has_ridge:
            return ridge
        if not isinstance(ridge, str) and ridge > 0:
            raise ValueError("The ridge shrinks free strengths, but this model has none.")
        return 0.0

    def _call(
        self,
        lam: Penalty,
        ridge: Penalty,
        triple: Triple | None,
        method: str | None,
        groups: PerRow | None,
        seed: int,
        progress: bool,
    ) -> FitCall:
        """The call of this model or, if it has several dims, of the one with the least cross-validated loss."""
        check_choice("method", method, (None, "sgd"))

        def call_of(model: LowRankModel[ResultsT]) -> FitCall:
            problem = replace(model.problem, sgd_seed=seed if method == "sgd" else None)
            if isinstance(problem, FrobeniusProblem):
                problem = replace(problem, triple=triple)
            return model.call(problem, "nonrobust", groups, seed, progress)

        if not isinstance(self.dim, tuple):
            return call_of(self)
        calls = {dim: call_of(self.rebuilt(self.frame, dim=dim)) for dim in self.dim}
        with serial_blas():
            losses = pd.Series({dim: _least_loss(call, lam, ridge) for dim, call in calls.items()})
        chosen = losses.index[losses <= losses.min() + _SAME_LOSS][0]
        shown = ", ".join(f"{dim}: {loss:.4f}" for dim, loss in losses.items())
        return replace(calls[chosen], choices={"dim": f"Held-out log loss by dim: {shown}."})


def _check_triple(lam: object, ridge: Penalty) -> Triple:
    values = [check_number("Each of lam", value) for value in np.asarray(lam, dtype=object).ravel()]
    if len(values) != 3 or not 0 < min(values) <= max(values) < np.inf:
        raise ValueError(f"lam must be three positive numbers, (λ1, λ2, λ3), not {lam!r}.")
    if ridge not in ("cv", 0):
        raise ValueError("The triple in lam holds every penalty, so leave ridge out.")
    return values[0], values[1], values[2]


def _least_loss(call: FitCall, lam: Penalty, ridge: Penalty) -> float:
    """The cross-validated loss at ``lam``, or at the best of the default path if ``lam`` is a rule."""
    tuner = call.tuner
    others = Penalties(tuner.ridge(ridge).value)
    grid = tuner.problem.grid("lam", others, None) if isinstance(lam, str) else np.array([lam])
    path = [others.at("lam", value) for value in grid]
    return min(tuner.cross_validate("lam", path, tuner.problem.patience("lam", "cv"))[0])
