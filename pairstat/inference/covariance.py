"""The covariance of the estimates: the inverse information, or a sandwich."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pairstat._arrays import sums
from pairstat._caching import cached_property
from pairstat._typing import Floats, Ints
from pairstat.errors import NoFiniteEstimateError, check_choice
from pairstat.fitting.problem import Fit
from pairstat.formula.design import Design
from pairstat.likelihoods.base import Scores

COV_TYPES = ("nonrobust", "HC0", "cluster")


def check_cov_type(cov_type: str, groups: Ints | None, weights: Floats) -> None:
    """Refuse an estimator that does not go with the groups."""
    check_choice("cov_type", cov_type, COV_TYPES)
    if cov_type == "HC0" and groups is not None:
        raise ValueError("cov_type='HC0' treats observations as independent. With groups, use cov_type='cluster'.")
    if cov_type == "cluster":
        if groups is None:
            raise ValueError("cov_type='cluster' needs groups=: a column's name, or one value for each row.")
        if np.count_nonzero(sums(groups, weights)) < 2:
            raise ValueError("cov_type='cluster' needs at least two groups.")


@dataclass(frozen=True)
class Covariance:
    """The parameters are ``basis @ x``, or x if there is no basis, and x has the covariance ``working``.

    Variances are taken in x, where those of a forecast from raw years do not cancel.
    """

    working: Floats
    basis: sparse.csr_array | None

    @cached_property
    def matrix(self) -> Floats:
        """The covariance of the parameters."""
        return self.working if self.basis is None else self._between(self.basis)

    @property
    def errors(self) -> Floats:
        """The parameters' standard errors."""
        return np.sqrt(np.maximum(self.matrix.diagonal(), 0))

    def of(self, rows: Design) -> Floats:
        """The covariance of ``rows @ params``."""
        if self.basis is not None:
            return self._between(rows.to_sparse() @ self.basis)
        if rows.values.shape[1] > 1 or not (rows.values == 1).all():
            return self._between(rows.to_sparse())
        # Each row picks one parameter.
        picked = rows.columns[:, 0]
        if np.array_equal(picked, np.arange(len(picked))):
            return self.working[: len(picked), : len(picked)]
        return self.working[np.ix_(picked, picked)]

    def errors_of(self, rows: Design) -> Floats:
        """The standard error of each of ``rows @ params``."""
        if self.basis is not None:
            rows = Design.of_sparse(rows.to_sparse() @ self.basis)
        return np.sqrt(np.maximum(rows.quadratic_forms(self.working), 0))

    def _between(self, rows: sparse.csr_array) -> Floats:
        return np.asarray(rows @ (rows @ self.working).T)


def covariance_of(fit: Fit, cov_type: str, groups: Ints | None) -> Covariance:
    """H⁻¹, or H⁻¹ M H⁻¹ where M is the observed variance of the score (Huber, 1967; White, 1982)."""
    information = fit.problem.information(fit.estimate)
    try:
        bread = information.inverse()
    except np.linalg.LinAlgError:
        raise NoFiniteEstimateError(
            "The information matrix is singular, so the data do not identify every parameter. Use a smaller model "
            "or a penalty."
        ) from None
    if cov_type == "nonrobust":
        return Covariance(bread, information.basis)
    scores = fit.problem.scores(fit.estimate)
    weights = fit.problem.weights
    meat = _meat(scores, weights) if groups is None else _clustered_meat(scores, weights, groups)
    return Covariance(bread @ meat @ bread, information.basis)


def _meat(scores: Scores, weights: Floats) -> Floats:
    """Σ s sᵀ over the observations."""
    return scores.rows.gram(sums(scores.of_cell, weights, len(scores.rows)) * scores.factors**2)


def _clustered_meat(scores: Scores, weights: Floats, groups: Ints) -> Floats:
    """G / (G - 1) Σ S Sᵀ over the G groups, where S is a group's total score (Liang and Zeger, 1986)."""
    by_cell = weights * np.broadcast_to(scores.factors, len(scores.rows))[scores.of_cell]
    shape = (groups.max() + 1, len(scores.rows))
    totals = sparse.csr_array((by_cell, (groups, scores.of_cell)), shape) @ scores.rows.to_sparse()
    count = np.count_nonzero(sums(groups, weights))
    return np.asarray((totals.T @ totals).toarray() * (count / (count - 1)))
