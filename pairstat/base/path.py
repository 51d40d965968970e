"""Fits along a penalty, and the choice among them."""

import copy
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
import pandas as pd

from pairstat._caching import cached_property
from pairstat._progress import progress_bar
from pairstat._threads import serial_blas
from pairstat._typing import Floats
from pairstat.base.estimate import RULES, Settings, WarmStart
from pairstat.base.validation import TuningFolds
from pairstat.errors import ConvergenceWarning, NoFiniteEstimateError, check_choice, listing, warn
from pairstat.summary import Summary, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pairstat.base.model import LikelihoodModel
    from pairstat.base.results import Results

ResultsT = TypeVar("ResultsT", bound="Results")


def _best(criterion: list[float]) -> int:
    """The least; of values that differ by rounding alone, the one with the strongest penalty."""
    values = np.asarray(criterion)
    return int(np.argmax(values <= values.min() + 1e-9 * abs(values.min())))


def _best_rows(table: pd.DataFrame) -> dict[str, int]:
    return {rule: _best(table[rule].tolist()) for rule in RULES if rule in table}


def _is_past_best(criterion: list[float], patience: int | None) -> bool:
    """Whether the criterion has been worse than its least, and rising, for long enough."""
    if patience is None or len(criterion) - 1 - _best(criterion) < patience:
        return False
    return criterion[-1] > criterion[-2] > criterion[_best(criterion)] * (1 + 1e-7)


class RegularizationPath(Generic[ResultsT]):
    """Fits from the strongest penalty down. ``path[i]`` is the results of one, and ``len(path)`` their number.

    Attributes
    ----------
    model : Model
    penalty : {"lam", "ridge"}
        What varies along the path.
    """

    def __init__(self, model: "LikelihoodModel[ResultsT]", penalty: str, settings: Settings) -> None:
        self.model, self.penalty = model, penalty
        self._settings = settings
        self._fits: list[ResultsT] = []
        self._losses: list[float] | None = None
        self._notes: list[str] = []

    @classmethod
    def trace(
        cls,
        model: "LikelihoodModel[ResultsT]",
        penalty: str,
        grid: Floats,
        settings: Settings,
        chosen_by: dict[str, str],
        rule: str | None = None,
    ) -> "RegularizationPath[ResultsT]":
        """Fit each value from the last one's solution, until the estimate diverges or ``rule`` is past its best."""
        path, warm, criterion = cls(model, penalty, settings), WarmStart(), []
        patience = None if rule is None else model._patience(penalty, rule)
        with progress_bar(f"Following {penalty}", len(grid), settings.progress) as bar:
            for value in grid:
                at_value = settings.but(**{penalty: float(value)})
                try:
                    estimate = model._solve(at_value, warm)
                except NoFiniteEstimateError:
                    if not path._fits:
                        raise
                    path._notes.append(f"The path stops before {penalty} = {value:g}, where the estimate diverges.")
                    break
                warm.params = estimate.params
                path._fits.append(model._results(estimate, at_value))
                path._fits[-1]._chosen_by = chosen_by
                bar.update()
                if len(path) >= 3 and not any(fit.converged for fit in path._fits[-3:]):
                    path._notes.append("The path stops after three fits in a row that did not converge.")
                    break
                if rule is not None and patience is not None:
                    criterion.append(getattr(path._fits[-1], rule))
                    if _is_past_best(criterion, patience):
                        path._notes.append(f"The path stops where {rule.upper()} is clearly past its best.")
                        break
        return path

    @classmethod
    def search(
        cls, model: "LikelihoodModel[ResultsT]", penalty: str, settings: Settings, chosen_by: dict[str, str]
    ) -> "RegularizationPath[ResultsT]":
        """As much of the default path as the penalty's rule needs."""
        rule, grid = getattr(settings, penalty), model._grid(penalty, settings, None)
        if rule != "cv":
            return cls.trace(model, penalty, grid, settings, chosen_by, rule)
        # Data without an estimate are refused in their own terms, not in a fold's.
        model._solve(settings.but(**{penalty: float(grid[0])}, tuning=True), WarmStart())
        losses, notes = cross_validated(model, penalty, grid, settings, model._patience(penalty, rule))
        path = cls.trace(model, penalty, grid[: len(losses)], settings, chosen_by)
        path._losses, path._notes = losses[: len(path)], path._notes + notes
        return path

    def __len__(self) -> int:
        return len(self._fits)

    def __getitem__(self, index: int) -> ResultsT:
        return self._fits[index]

    def __iter__(self) -> Iterator[ResultsT]:
        return iter(self._fits)

    def __repr__(self) -> str:
        return f"<RegularizationPath: {len(self)} fits of {type(self.model).__name__} along {self.penalty}>"

    @property
    def _values(self) -> Floats:
        return np.array([getattr(fit._settings, self.penalty) for fit in self._fits])

    @property
    def table(self) -> pd.DataFrame:
        """One row a fit: ``lam`` (the penalty's value), ``df``, ``llf``, ``aic``, ``bic`` and ``converged``.

        After cross-validation, ``cv`` is the held-out log loss.
        """
        fields = {"df": "df_model", "llf": "llf", "aic": "aic", "bic": "bic", "converged": "converged"}
        columns = {"lam": self._values} | {key: [getattr(fit, name) for fit in self] for key, name in fields.items()}
        return pd.DataFrame(columns | ({} if self._losses is None else {"cv": self._losses}))

    @cached_property
    def params(self) -> pd.DataFrame:
        """One row a fit, indexed by the penalty, and one column a parameter."""
        rows = pd.DataFrame([fit.params for fit in self]).fillna(0.0)
        return rows.set_axis(pd.Index(self._values, name="lam"))

    def select(self, criterion: Any) -> ResultsT:
        """The best fit by ``"aic"``, ``"bic"``, ``"cv"``, or the log loss on held-out data."""
        with serial_blas():
            if not isinstance(criterion, str):
                rule, values = "held-out", self._fits[0]._path_losses(self._fits, criterion)
            else:
                rule = criterion.lower()
                check_choice("criterion", rule, RULES)
                if rule == "cv" and self._losses is None:
                    self._losses, notes = cross_validated(self.model, self.penalty, self._values, self._settings, None)
                    self._notes += notes
                values = (self._losses or []) if rule == "cv" else [getattr(fit, rule) for fit in self]
        best = copy.copy(self._fits[_best(values)])
        best.path, best._chosen_by = self, best._chosen_by | {self.penalty: rule}
        best._warn_unless_converged()
        return best

    def summary(self) -> Summary:
        """The table, with the best fit by each criterion marked."""
        table = self.table
        best = _best_rows(table)
        table["best"] = [" ".join(rule.upper() for rule, at in best.items() if at == row) for row in table.index]
        header = [("Model", type(self.model).__name__), ("Fits", len(self)), ("Penalty", self.penalty)]
        header.append(("Observations", self.model.data.nobs))
        return Summary(f"{self.model._title}: regularisation path", header, [Table("", table, None)], self._notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the coefficients against the penalty, above the AIC and BIC curves and their choices."""
        from pairstat.plotting import paths

        coefficients, what = self._fits[0]._path_coefficients(self._fits)
        table = self.table
        if "cv" in table:
            # As a deviance, the held-out loss is on the scale of the other two.
            table["cv"] *= 2 * self.model.data.nobs
        return paths.plot_path(table, coefficients, _best_rows(table), (self.penalty, what), ax)

    def _warn_unless_converged(self) -> None:
        if short := [f"{value:.4g}" for value, fit in zip(self._values, self, strict=True) if not fit.converged]:
            warn(f"The fits at {self.penalty} = {listing(short)} did not converge.", ConvergenceWarning)


def cross_validated(
    model: "LikelihoodModel[Any]", penalty: str, grid: Floats, settings: Settings, patience: int | None
) -> tuple[list[float], list[str]]:
    """The held-out log loss at each value until it is past its best, and notes on the folds."""
    folds, losses = TuningFolds(model, settings), []
    with progress_bar(f"Cross-validating {penalty}", len(grid), settings.progress) as bar:
        for loss in folds.losses(penalty, grid):
            losses.append(loss)
            bar.update()
            # A slight rise may be the noise of a few busy items, with the signal still to come.
            is_slight = penalty == "lam" and loss < 1.002 * min(losses)
            if _is_past_best(losses, patience and patience * (2 if is_slight else 1)):
                break
    note = f"{folds.degenerate} of the folds that chose {penalty} had no estimate, and took a ridge or were left out."
    return losses, [note] if folds.degenerate else []
