"""Forecasts of contests, from a formula, a link and estimates. They need none of the fitted data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from pairstat._solvers.quadrature import normal_rules
from pairstat._typing import Bools, Floats, Ints, Label
from pairstat.data import labels
from pairstat.data.columns import column
from pairstat.errors import check_choice
from pairstat.formula.design import Design
from pairstat.formula.formula import Formula
from pairstat.formula.sources import Entries, ItemTable
from pairstat.inference.hypotheses import critical_value
from pairstat.inference.random_effects import MixedUncertainty
from pairstat.inference.uncertainty import Uncertainty
from pairstat.likelihoods.contests import tallied
from pairstat.likelihoods.outcomes import OUTCOMES, SHARES, OutcomeModel

# The probabilities nearest to 0 and 1 that have finite log-odds.
_LEAST = 1e-300
_MOST = 1 - 1e-16


class Contests(NamedTuple):
    """Rows of contests, with their items numbered as the model's. One that it has not seen has a negative code.

    ``fresh`` has the random terms' designs over cells that it has not seen.
    """

    first: Ints
    second: Ints
    design: Design
    fresh: Mapping[str, Design] | None = None


class Request(NamedTuple):
    """The rows to forecast. ``contests`` has those that are ``usable``; the others lack a value."""

    contests: Contests
    usable: Bools
    labels: pd.Index

    def filled(self, values: Floats) -> Floats:
        """Values of the usable rows, with NaN for the others."""
        whole = np.full(len(self.usable), np.nan)
        whole[self.usable] = values
        return whole

    def frame(self, columns: dict[str, Floats]) -> pd.DataFrame:
        return pd.DataFrame({name: self.filled(values) for name, values in columns.items()}, index=self.labels)


@dataclass(frozen=True)
class Predictor:
    """η is the formula's terms times ``coefficients``, plus any ``interaction`` of the two items.

    With ``random`` terms, probabilities are averaged over a normal distribution of η whose SD is its `spread`.
    """

    formula: Formula
    pair: tuple[Label, Label]
    outcomes: OutcomeModel
    coefficients: Floats
    tie: float = 0.0
    interaction: Callable[[Ints, Ints], Floats] | None = None
    random: MixedUncertainty | None = None

    def contests(self, entries: Entries, unknown: str, table: ItemTable | None = None) -> Contests:
        """The design of some contests, perhaps under other item covariates."""
        first, second = self.formula.positions(entries)
        return Contests(first, second, *self.formula.with_item_data(table).design(entries, (first, second), unknown))

    def request(self, frame: pd.DataFrame, unknown: str, table: ItemTable | None) -> Request:
        """Read a user's rows."""
        (first, second), items = labels.encode(column(frame, self.pair[0]), column(frame, self.pair[1]))
        usable = (first >= 0) & (second >= 0) & ~self.formula.sources.lacking(frame)
        rows = np.flatnonzero(usable)
        entries = Entries(items, (first[rows], second[rows]), frame, rows)
        return Request(self.contests(entries, unknown, table), usable, frame.index)

    def eta(self, contests: Contests) -> Floats:
        eta = contests.design @ self.coefficients
        return eta if self.interaction is None else eta + self.interaction(contests.first, contests.second)

    def fresh_variances(self, contests: Contests) -> Floats:
        """What the random effects that the fit has not seen add to the variance of η."""
        variances = np.zeros(len(contests.first))
        for name, loadings in (contests.fresh or {}).items():
            assert self.random is not None
            variances += self.random.sds[name] ** 2 * np.sum(loadings.values**2, axis=1)
        return variances

    def spread(self, contests: Contests) -> Floats | None:
        """The SD of η that comes of the random terms, if there are any."""
        if self.random is None:
            return None
        return np.sqrt(self.random.conditional_variances(contests.design) + self.fresh_variances(contests))

    def probabilities(self, eta: Floats, spread: Floats | None = None) -> Floats:
        """One row for each outcome."""
        if spread is None:
            return self.outcomes.probabilities(eta, self.tie)
        averages = np.empty((len(OUTCOMES), eta.size))
        for at, nodes, weights in normal_rules(spread.ravel()):
            averages[:, at] = weights @ self.probabilities(eta.take(at) + np.outer(nodes, spread.take(at)))
        return averages.reshape(len(OUTCOMES), *eta.shape)

    def mean(self, eta: Floats, spread: Floats | None = None) -> Floats:
        """The first side's expected share."""
        if spread is None:
            return self.outcomes.mean(eta, self.tie)
        return np.tensordot(SHARES, self.probabilities(eta, spread), 1)

    def loglike(self, eta: Floats, share: Floats, weights: Floats, spread: Floats | None = None) -> float:
        """Of contests in which the first side took those shares."""
        self.outcomes.require_possible(share)
        if spread is None:
            return self.outcomes.derivatives(eta, tallied(share, weights), self.tie).loglike
        counts = self.outcomes.as_modelled(tallied(share, weights))
        return float(special.xlogy(counts, self.probabilities(eta, spread)).sum())

    def predict(self, request: Request, which: str) -> pd.Series | pd.DataFrame:
        check_choice("which", which, ("mean", "linear", "outcomes"))
        eta = self.eta(request.contests)
        spread = None if which == "linear" else self.spread(request.contests)
        if which == "outcomes":
            return request.frame(dict(zip(OUTCOMES, self.probabilities(eta, spread), strict=True)))
        values = eta if which == "linear" else self.mean(eta, spread)
        return pd.Series(request.filled(values), request.labels, name=which)


class Prediction:
    """Forecasts with their standard errors, by the delta method."""

    def __init__(self, predictor: Predictor, uncertainty: Uncertainty, request: Request, which: str) -> None:
        check_choice("which", which, ("mean", "linear", "outcomes"))
        self._predictor = predictor
        self._uncertainty = uncertainty
        self._request = request
        self._which = which
        self._eta = predictor.eta(request.contests)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """``mean``, ``mean_se``, ``mean_ci_lower`` and ``mean_ci_upper``; or those four for each outcome."""
        eta = self._eta
        outcomes = self._predictor.outcomes
        reach = np.array([[-1.0], [1.0]]) * critical_value(alpha)
        eta_error = self._error(np.array([np.ones_like(eta), np.zeros_like(eta)]))
        if self._which == "linear":
            return self._request.frame(_columns("mean", eta, eta_error, eta + reach * eta_error))

        values = self._predictor.probabilities(eta)
        # The gradient of a probability is that probability times its outcome's score.
        gradients = np.array([value * self._scores(share) for value, share in zip(values, SHARES, strict=True)])
        averages = self._predictor.probabilities(eta, self._predictor.spread(self._request.contests))
        names = OUTCOMES
        if self._which == "mean":
            names = ["mean"]
            values = (SHARES @ values)[None]
            averages = (SHARES @ averages)[None]
            gradients = np.tensordot(SHARES, gradients, 1)[None]
        columns: dict[str, Floats] = {}
        for name, value, average, gradient in zip(names, values, averages, gradients, strict=True):
            error = self._error(gradient)
            if outcomes.models_ties or name == "tie":
                # The interval is symmetric in the log-odds, and so stays between 0 and 1.
                inner = np.clip(value, _LEAST, _MOST)
                bounds = special.expit(special.logit(inner) + reach * error / (inner * (1 - inner)))
            else:
                bounds = outcomes.cdf((-eta if name == "second" else eta) + reach * eta_error)
            columns |= _columns(name, average, error, bounds)
        return self._request.frame(columns)

    def _scores(self, share: float) -> Floats:
        """The derivatives of one outcome's log-probability in η and in the tie parameter."""
        counts = tallied(np.full_like(self._eta, share), np.ones_like(self._eta))
        found = self._predictor.outcomes.derivatives(self._eta, counts, self._predictor.tie)
        return np.array([found.score, np.zeros_like(self._eta) if found.tie_score is None else found.tie_score])

    def _error(self, gradient: Floats) -> Floats:
        """The standard error of a forecast that has this gradient in η and the tie parameter."""
        rows = self._request.contests.design.scaled(gradient[0])
        if self._predictor.outcomes.models_ties:
            rows = rows.widened(gradient[1][:, None])
        fresh = self._predictor.fresh_variances(self._request.contests)
        return np.asarray(np.sqrt(self._uncertainty.errors_of(rows) ** 2 + gradient[0] ** 2 * fresh))


def _columns(name: str, value: Floats, error: Floats, bounds: Floats) -> dict[str, Floats]:
    return {name: value, f"{name}_se": error, f"{name}_ci_lower": bounds[0], f"{name}_ci_upper": bounds[1]}
