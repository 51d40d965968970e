"""A regularisation path as users see it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, Protocol, Self, TypeVar

import pandas as pd

from pairstat._caching import cached_property, without_caches
from pairstat._threads import serial_blas
from pairstat._typing import Table as HeldOutTable
from pairstat.data.observations import Observations
from pairstat.errors import ConvergenceWarning, check_choice, listing, warn
from pairstat.fitting.paths import Trace, best
from pairstat.fitting.penalties import RULES
from pairstat.results.call import FitCall
from pairstat.summary import Summary, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class PathMember(Protocol):
    """What a path needs of the results on it."""

    @property
    def params(self) -> pd.Series: ...

    def warn_unless_converged(self) -> None: ...

    def held_out_losses(self, path: Sequence[Self], held_out: Any) -> list[float]: ...

    def path_coefficients(self) -> pd.Series: ...


ResultsT = TypeVar("ResultsT", bound=PathMember)


class RegularizationPath(Generic[ResultsT]):
    """Fits from the strongest penalty down. ``path[i]`` is the results of one, and ``len(path)`` their number.

    Attributes
    ----------
    model : Model
    penalty : {"lam", "ridge"}
        What varies along the path.
    notes : list of str
        Why it stops where it does.
    """

    def __init__(
        self, results_type: Callable[..., ResultsT], call: FitCall, trace: Trace, chosen_by: Mapping[str, str]
    ) -> None:
        self.penalty = trace.name
        self.notes = list(trace.notes)
        self._results_type = results_type
        self._call = call
        self._fits = trace.fits
        self._losses = trace.losses
        self._chosen_by = chosen_by

    __getstate__ = without_caches

    @property
    def model(self) -> Any:
        return self._call.model

    def __len__(self) -> int:
        return len(self._fits)

    def __getitem__(self, index: int) -> ResultsT:
        return self._results[index]

    def __iter__(self) -> Iterator[ResultsT]:
        return iter(self._results)

    def __repr__(self) -> str:
        return f"<RegularizationPath: {len(self)} fits of {type(self.model).__name__} along {self.penalty}>"

    @property
    def table(self) -> pd.DataFrame:
        """One row a fit: ``lam`` (the penalty's value), ``df``, ``llf``, ``aic``, ``bic`` and ``converged``.

        After cross-validation, ``cv`` is the held-out log loss.
        """
        table = pd.DataFrame(
            {
                "lam": self._values,
                "df": [fit.df for fit in self._fits],
                "llf": [float(fit.estimate.llf) for fit in self._fits],
                "aic": [fit.aic for fit in self._fits],
                "bic": [fit.bic for fit in self._fits],
                "converged": [fit.estimate.converged for fit in self._fits],
            }
        )
        return table if self._losses is None else table.assign(cv=self._losses)

    @cached_property
    def params(self) -> pd.DataFrame:
        """One row a fit, indexed by the penalty, and one column a parameter."""
        rows = pd.DataFrame([results.params for results in self]).fillna(0.0)
        return rows.set_axis(pd.Index(self._values, name="lam"))

    def select(self, criterion: str | Observations | HeldOutTable) -> ResultsT:
        """The best fit by ``"aic"``, ``"bic"``, ``"cv"``, or the log loss on held-out data."""
        with serial_blas():
            if isinstance(criterion, str):
                rule = criterion.lower()
                check_choice("criterion", rule, RULES)
                values = self._cross_validated() if rule == "cv" else [fit.criterion(rule) for fit in self._fits]
            else:
                rule = "held-out"
                values = self[0].held_out_losses(self._results, criterion)
        chosen_by = {**self._chosen_by, self.penalty: rule}
        results = self._results_type(self._call, self._fits[best(values)], chosen_by, self)
        results.warn_unless_converged()
        return results

    def summary(self) -> Summary:
        """The table, with the best fit by each criterion marked."""
        table = self.table
        best_rows = _best_rows(table)
        table["best"] = [" ".join(rule.upper() for rule, at in best_rows.items() if at == row) for row in table.index]
        header = [
            ("Model", type(self.model).__name__),
            ("Fits", len(self)),
            ("Penalty", self.penalty),
            ("Observations", self.model.data.nobs),
        ]
        return Summary(f"{self.model.title}: regularisation path", header, [Table("", table, None)], self.notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the coefficients against the penalty, above the AIC and BIC curves and their choices."""
        from pairstat.plotting import paths

        rows = [results.path_coefficients() for results in self]
        table = self.table
        if "cv" in table:
            # As a deviance, the held-out loss is on the scale of the other two.
            table["cv"] *= 2 * self.model.data.nobs
        coefficients = pd.DataFrame(rows).fillna(0.0)
        return paths.plot_path(table, coefficients, _best_rows(table), (self.penalty, str(rows[0].name)), ax)

    def warn_unless_converged(self) -> None:
        """Name the values at which a fit stopped short."""
        pairs = zip(self._values, self._fits, strict=True)
        short = [f"{value:.4g}" for value, fit in pairs if not fit.estimate.converged]
        if short:
            warn(f"The fits at {self.penalty} = {listing(short)} did not converge.", ConvergenceWarning)

    @cached_property
    def _results(self) -> list[ResultsT]:
        return [self._results_type(self._call, fit, self._chosen_by) for fit in self._fits]

    @property
    def _values(self) -> list[float]:
        return [getattr(fit.estimate.penalties, self.penalty) for fit in self._fits]

    def _cross_validated(self) -> list[float]:
        if self._losses is None:
            path = [fit.estimate.penalties for fit in self._fits]
            self._losses, notes = self._call.tuner.cross_validate(self.penalty, path, None)
            self.notes += notes
        return self._losses


def _best_rows(table: pd.DataFrame) -> dict[str, int]:
    return {rule: best(table[rule].tolist()) for rule in RULES if rule in table}
