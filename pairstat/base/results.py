"""What every fit returns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pairstat._caching import cached_property
from pairstat._typing import Floats
from pairstat.base.estimate import Estimate, Settings
from pairstat.errors import ConvergenceWarning, warn
from pairstat.summary import Summary, Table, format_value

if TYPE_CHECKING:
    from pairstat.base.model import Model
    from pairstat.base.path import RegularizationPath

_CHOICES = {"aic": "by AIC", "bic": "by BIC", "cv": "by CV", "held-out": "by held-out data", "refit": "refitted"}


class Results(ABC):
    """A fitted model. Most of what it offers is computed on first use.

    Attributes
    ----------
    model : Model
    path : RegularizationPath or None
        The path from which a penalty was chosen.
    """

    def __init__(self, model: "Model[Any]", estimate: Estimate, settings: Settings) -> None:
        self.model = model
        self.path: RegularizationPath[Any] | None = None
        self._estimate, self._settings = estimate, settings
        self._chosen_by: dict[str, str] = {}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.nobs:,} observations, log-likelihood {self.llf:.3f}; see .summary()>"

    @property
    def params(self) -> pd.Series:
        """The estimates, by name."""
        return pd.Series(self._estimate.params.copy(), index=self._index)

    @property
    def llf(self) -> float:
        """The log-likelihood, without penalties or binomial coefficients."""
        return float(self._estimate.llf)

    @property
    def nobs(self) -> float:
        """The number of contests or rankings."""
        return self.model.data.nobs

    @cached_property
    def df_model(self) -> float:
        """The number of free parameters, or under a penalty the effective number."""
        return self._degrees_of_freedom()

    @property
    def aic(self) -> float:
        """-2 llf + 2 df_model"""
        return 2 * (self.df_model - self.llf)

    @property
    def bic(self) -> float:
        """-2 llf + log(nobs) df_model"""
        return float(np.log(self.nobs)) * self.df_model - 2 * self.llf

    @property
    def converged(self) -> bool:
        """Whether the solver reached its criterion."""
        return bool(self._estimate.converged)

    @property
    def lam(self) -> Any:
        """The penalty on departures from transitivity; None in a model without one."""
        return self._settings.lam

    @property
    def ridge(self) -> float:
        """The penalty on abilities."""
        return float(self._settings.ridge)

    @abstractmethod
    def evaluate(self, held_out: Any) -> pd.Series:
        """Scores on other data."""

    def summary(self, *, alpha: float = 0.05, max_rows: int | None = 40) -> Summary:
        """The fit as tables.

        Parameters
        ----------
        alpha : float
            Intervals cover with probability 1 - alpha.
        max_rows : int or None
            A longer table prints this many rows; None prints all. ``.tables`` always has all.
        """
        tables, notes = self._body(alpha, max_rows)
        described: list[tuple[str, Any]] = [("Model", type(self.model).__name__), ("Observations", self.nobs)]
        described += [("Items", len(self.model.items)), *self._description()]
        fitted: list[tuple[str, Any]] = [("Log-likelihood", self.llf), ("Df model", self.df_model)]
        fitted += [("AIC", self.aic), ("BIC", self.bic)]
        for name, value in (("lam", self.lam), ("ridge", self.ridge or None)):
            if value is not None:
                shown = ", ".join(f"{part:.4g}" for part in np.atleast_1d(value))
                fitted.append((name, f"{shown} ({_CHOICES.get(self._chosen_by.get(name, ''), 'given')})"))
        fitted.append(("Converged", self.converged))
        lead = [] if self.model.formula is None else [f"Formula: {self.model.formula}"]
        if dropped := [f"{format_value(count)} {why}" for why, count in self.model.data.dropped.items() if count]:
            notes.append(f"Rows dropped: {'; '.join(dropped)}.")
        notes += self.path._notes if self.path is not None else []
        if not self.converged:
            notes.append(self._why_not_converged())
        return Summary(self.model._title, described + fitted, tables, lead + notes)

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self._names())

    @abstractmethod
    def _names(self) -> list[str]: ...

    @abstractmethod
    def _degrees_of_freedom(self) -> float: ...

    @abstractmethod
    def _description(self) -> list[tuple[str, Any]]:
        """The model's own entries in a summary's header."""

    @abstractmethod
    def _body(self, alpha: float, max_rows: int | None) -> tuple[list[Table], list[str]]:
        """A summary's tables and notes."""

    def _sample_space(self) -> str:
        """What the likelihood gives probabilities to. Fits can be compared only if they agree on it."""
        return ""

    def _why_not_converged(self) -> str:
        why = self._estimate.details.get("trouble", f"it stopped after {self._estimate.iterations:,} iterations")
        return f"The fit did not converge: {why}."

    def _warn_unless_converged(self) -> None:
        if not self.converged:
            warn(self._why_not_converged(), ConvergenceWarning)

    def _path_losses(self, fits: Sequence[Any], held_out: Any) -> list[float]:
        """The held-out log loss of each fit of a path."""
        return [float(fit.evaluate(held_out)["log_loss"]) for fit in fits]

    def _path_coefficients(self, fits: Sequence[Any]) -> tuple[pd.DataFrame, str]:
        """What a path's plot follows, one row a fit, and what to call it."""
        values: Floats = np.array([fit._estimate.params for fit in fits])
        return pd.DataFrame(values, columns=self._index), "Coefficient"
