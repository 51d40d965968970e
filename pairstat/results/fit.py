"""From a call and its penalties, as numbers or as rules, to results or a path."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from pairstat import limits
from pairstat._progress import progress_bar
from pairstat._threads import serial_blas
from pairstat._typing import Penalty
from pairstat.errors import check_count
from pairstat.fitting.penalties import Penalties, check_number, check_penalty
from pairstat.fitting.problem import Fit
from pairstat.results.call import FitCall
from pairstat.results.path import RegularizationPath
from pairstat.results.results import AnyResults

ResultsT = TypeVar("ResultsT", bound=AnyResults)


def fit(results_type: type[ResultsT], call: FitCall, ridge: Penalty = 0.0, lam: Penalty | None = None) -> ResultsT:
    """The fit at the penalties. ``lam`` is None in a model that has none."""
    ridge = check_penalty("ridge", ridge)
    if ridge != 0 and call.model.frame.formula.random_terms:
        raise ValueError("A ridge cannot stand beside random terms. For shrunken abilities, write random(item).")
    tuner = call.tuner
    with serial_blas():
        value, chosen_by, trace = tuner.ridge(ridge, None if lam is None else np.inf)
        if lam is None and trace is not None:
            return RegularizationPath(results_type, call, trace, {}).select(chosen_by["ridge"])
        if isinstance(lam, str):
            return RegularizationPath(results_type, call, tuner.search("lam", lam, Penalties(value)), chosen_by).select(
                lam
            )
        return fit_at(results_type, call, Penalties(value, lam), chosen_by)


def fit_at(results_type: type[ResultsT], call: FitCall, penalties: Penalties, chosen_by: Mapping[str, str]) -> ResultsT:
    """One solve."""
    problem = call.tuner.problem
    with serial_blas(), progress_bar("Fitting", None, call.tuner.progress):
        results = results_type(call, Fit(problem, problem.solve(penalties)), chosen_by)
    results.warn_unless_converged()
    return results


def fit_path(
    results_type: type[ResultsT],
    call: FitCall,
    name: str,
    lams: ArrayLike | None,
    n_lams: int | None,
    ridge: Penalty = 0.0,
) -> RegularizationPath[ResultsT]:
    """The fits at each of ``lams``, or at ``n_lams`` default values, of the penalty ``name``."""
    ridge = check_penalty("ridge", ridge)
    if n_lams is not None:
        limits.require(check_count("n_lams", n_lams), limits.FITS, "fits on a path")
    if lams is not None and (np.ndim(lams) != 1 or not np.size(lams)):
        raise ValueError("lams must be a sequence of at least one number.")
    tuner = call.tuner
    with serial_blas():
        choice = tuner.ridge(ridge)
        others = Penalties(choice.value)
        if lams is None:
            grid = tuner.problem.grid(name, others, n_lams)
        else:
            grid = np.unique([check_number("Each of lams", value) for value in np.asarray(lams, dtype=object)])[::-1]
        path = RegularizationPath(results_type, call, tuner.trace(name, grid, others), choice.chosen_by)
    path.warn_unless_converged()
    return path
