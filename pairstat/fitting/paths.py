"""Fits along a penalty, and the search for the best."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pairstat._progress import progress_bar
from pairstat._typing import Floats, Ints, Penalty
from pairstat.errors import NoFiniteEstimateError
from pairstat.fitting.folds import RESCUE_RIDGE, held_out_losses
from pairstat.fitting.mixed.problem import marginal_ridge
from pairstat.fitting.penalties import AFTER_EDGE, MARGINAL_LIKELIHOOD, STANDARD_AFTER_EDGE, Penalties
from pairstat.fitting.problem import Fit, Problem

# Criteria that differ by less than this share differ by rounding, and by less than the next by the solver's error.
_ROUNDING = 1e-9
_SOLVER_ERROR = 1e-7
# A rise in held-out loss below this share may be the noise of a few busy items, with the signal still to come.
_SLIGHT_RISE = 0.002
_FAILURES_IN_A_ROW = 3


def best(criterion: Sequence[float]) -> int:
    """The position of the least; of values that differ by rounding alone, that of the strongest penalty."""
    values = np.asarray(criterion)
    return int(np.argmax(values <= values.min() + _ROUNDING * abs(values.min())))


def _is_past_best(criterion: list[float], patience: int) -> bool:
    """Whether the criterion has been worse than its least for long enough, and is still rising."""
    at = best(criterion)
    if len(criterion) - 1 - at < patience:
        return False
    return criterion[-1] > criterion[-2] > criterion[at] * (1 + _SOLVER_ERROR)


@dataclass
class Trace:
    """Fits from the strongest value of the penalty ``name`` down, with their cross-validated losses if known."""

    name: str
    fits: list[Fit] = field(default_factory=list)
    losses: list[float] | None = None
    notes: list[str] = field(default_factory=list)

    def criterion(self, rule: str) -> list[float]:
        """Each fit's AIC, BIC or cross-validated loss."""
        if rule == "cv":
            assert self.losses is not None
            return self.losses
        return [fit.criterion(rule) for fit in self.fits]


class RidgeChoice(NamedTuple):
    """A ridge, the rule that chose it if one did, and the path on which it lies if there is one."""

    value: float
    chosen_by: dict[str, str]
    trace: Trace | None = None


@dataclass(frozen=True)
class Tuner:
    """Follows the penalties of a problem. Its folds keep ``groups`` whole, and are dealt from ``seed``."""

    problem: Problem
    groups: Ints | None
    seed: int
    progress: bool

    def trace(self, name: str, grid: Floats, others: Penalties, rule: str | None = None) -> Trace:
        """Fit each value of a penalty, until the estimate diverges or ``rule`` is clearly past its best."""
        trace = Trace(name)
        patience = None if rule is None else self.problem.patience(name, rule)
        estimates = self.problem.follow(others.at(name, value) for value in grid)
        with progress_bar(f"Following {name}", len(grid), self.progress) as bar:
            for value in grid:
                try:
                    trace.fits.append(Fit(self.problem, next(estimates)))
                except NoFiniteEstimateError:
                    if not trace.fits:
                        raise
                    trace.notes.append(f"The path stops before {name} = {value:g}, where the estimate diverges.")
                    break
                bar.update()
                latest = trace.fits[-_FAILURES_IN_A_ROW:]
                if sum(not fit.estimate.converged for fit in latest) == _FAILURES_IN_A_ROW:
                    trace.notes.append("The path stops after three fits in a row that did not converge.")
                    break
                if rule is not None and patience is not None and _is_past_best(trace.criterion(rule), patience):
                    trace.notes.append(f"The path stops where {rule.upper()} is clearly past its best.")
                    break
        return trace

    def cross_validate(
        self, name: str, path: Sequence[Penalties], patience: int | None
    ) -> tuple[list[float], list[str]]:
        """The held-out log loss at each of the penalties, until it is past its best; and notes on the folds."""
        losses: list[float] = []
        with progress_bar(f"Cross-validating {name}", len(path), self.progress) as bar:
            each, degenerate = held_out_losses(self.problem, name, path, self.groups, self.seed)
            for loss in each:
                losses.append(loss)
                bar.update()
                is_slight = name == "lam" and loss < (1 + _SLIGHT_RISE) * min(losses)
                if patience is not None and _is_past_best(losses, 2 * patience if is_slight else patience):
                    break
        if not degenerate:
            return losses, []
        return losses, [
            f"{degenerate} of the folds that chose {name} had no estimate, and took a ridge or were left out."
        ]

    def search(self, name: str, rule: str, others: Penalties) -> Trace:
        """As much of the default path as a rule needs."""
        grid = self.problem.grid(name, others, None)
        if rule != "cv":
            return self.trace(name, grid, others, rule)
        path = [others.at(name, value) for value in grid]
        # Data without an estimate are refused in their own terms, not in a fold's.
        self.problem.solve(path[0], rough=True)
        losses, notes = self.cross_validate(name, path, self.problem.patience(name, rule))
        trace = self.trace(name, grid[: len(losses)], others)
        return Trace(name, trace.fits, losses[: len(trace.fits)], trace.notes + notes)

    def ridge(self, ridge: Penalty, lam: float | None = np.inf) -> RidgeChoice:
        """A number, or a rule's choice. In a model with both penalties it is made first, with ``lam`` infinite.

        A rule that ends on the edge of its grid has found no best value. The marginal likelihood then chooses.
        """
        if not isinstance(ridge, str):
            return RidgeChoice(ridge, {})
        if ridge == MARGINAL_LIKELIHOOD:
            return RidgeChoice(self._marginal_ridge(), {"ridge": ridge})
        others = Penalties(lam=lam)
        trace = self.search("ridge", ridge, others)
        value = trace.fits[best(trace.criterion(ridge))].estimate.penalties.ridge
        strongest, *_, weakest = self.problem.grid("ridge", others, None)
        if weakest < value < strongest:
            return RidgeChoice(value, {"ridge": ridge}, trace)
        try:
            return RidgeChoice(self._marginal_ridge(), {"ridge": AFTER_EDGE})
        except ValueError:
            # The model has no accurate marginal likelihood. Nearly equal abilities claim nothing, so they may stand.
            if value == strongest:
                return RidgeChoice(value, {"ridge": ridge}, trace)
            return RidgeChoice(RESCUE_RIDGE, {"ridge": STANDARD_AFTER_EDGE})

    def _marginal_ridge(self) -> float:
        with progress_bar("Choosing the ridge", None, self.progress):
            return marginal_ridge(self.problem.linear_part())
