"""A lasso on the pairs of θ[j, k] = α[j] - α[k] + γ[j, k], and a metric in which its proximal step is exact.

Vectors are (β, γ), with α = loadings @ β. The curvature in α is about p times that in γ, and γ overlaps α; the metric
takes out both, so that a step in it is nearly Newton's.
"""

import numpy as np

from pairstat._arrays import sums
from pairstat._kernels.shrinkage import shrink_to_zero_sums, shrink_with_shifts
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Floats, Ints
from pairstat.likelihoods.babington_smith.layout import PairLayout, laplacian

# Shifting an item's α and all its γ together leaves θ alone. The metric gives that move this much curvature.
_STIFFNESS = 1e-4


class PairMetric:
    """An approximate Hessian, from ``by_pair`` (the curvature of one γ) and ``by_item`` (the curvature in α)."""

    def __init__(self, layout: PairLayout, by_pair: Floats, by_item: Floats, ridge: float) -> None:
        self.layout, self.ridge = layout, ridge
        size, free = layout.n_linear, layout.loadings is None
        space = Subspace.centring(size, [slice(0, size)] * free)

        def inverse(matrix: Floats, ridge: float) -> Floats:
            return space.inverse(matrix + np.diag(ridge + 1e-11 * (matrix.diagonal() + matrix.diagonal().max() * free)))

        stiff = layout.by_item(layout.by_item(by_item).T)
        self.linear = stiff + ridge * np.eye(size)
        self.linear_inverse = inverse(stiff, ridge)
        self.by_pair = by_pair[layout.first, layout.second]
        if len(self.by_pair):
            gentle = layout.by_item(layout.by_item(laplacian(by_pair)).T)
            # How far β must move to undo the transitive part of a change in γ.
            self._overlap = self.linear_inverse @ stiff @ inverse(gentle, 0.0)
            self._shifts = inverse((1 + _STIFFNESS) * gentle, ridge)

    def _gather(self, gamma: Floats) -> Floats:
        layout, weighted = self.layout, self.by_pair * gamma
        size = layout.n_items
        return layout.by_item(sums(layout.first, weighted, size) - sums(layout.second, weighted, size))

    def _scatter(self, beta: Floats) -> Floats:
        alpha = self.layout.alpha(beta)
        return np.asarray(self.by_pair * (alpha.take(self.layout.first) - alpha.take(self.layout.second)))

    def overlap(self, gamma: Floats) -> Floats:
        return np.asarray(self._overlap @ self._gather(gamma))

    def overlap_transposed(self, beta: Floats) -> Floats:
        return self._scatter(beta @ self._overlap)

    def times(self, vector: Floats, with_shifts: bool) -> Floats:
        beta, gamma = np.split(vector, [self.layout.n_linear])
        if not len(gamma):
            return self.linear @ beta
        linear = self.linear @ (beta + self.overlap(gamma))
        own = self.by_pair * gamma - (self._scatter(self._shifts @ self._gather(gamma)) if with_shifts else 0)
        return np.concatenate([linear, own + self.overlap_transposed(linear)])

    def diagonal(self) -> Floats:
        return np.concatenate([self.linear.diagonal(), self.by_pair])


class Lasso:
    """Σ thresholds |γ| in a metric. With ``runs``, γ also sums to zero between each two of those offsets.

    ``anchor`` is extra curvature in every γ, for a function that adds a quadratic of its own.
    """

    def __init__(self, metric: PairMetric, thresholds: Floats, runs: Ints | None = None, anchor: float = 0.0) -> None:
        self.metric, self.thresholds, self.runs = metric, thresholds, runs
        self.n_linear = metric.layout.n_linear
        self._curvature = metric.by_pair + anchor
        self._with_shifts = runs is None and metric.layout.loadings is None and not anchor
        self._is_smooth = thresholds == 0

    def value(self, x: Floats) -> float:
        return float(self.thresholds @ np.abs(x[self.n_linear :]))

    def times(self, vector: Floats) -> Floats:
        """The metric's product."""
        return self.metric.times(vector, self._with_shifts)

    def _shrink(self, targets: Floats, curvature: Floats) -> Floats:
        if self.runs is not None:
            return shrink_to_zero_sums(targets, curvature, self.thresholds, self.runs)
        reach = self.thresholds / curvature
        return targets - np.minimum(np.maximum(targets, -reach), reach)

    def step(self, x: Floats, gradient: Floats, rate: float = 1.0) -> Floats:
        """The minimiser of gradient·d + ½ d' metric d / rate + the penalty at x + d."""
        metric, layout, size = self.metric, self.metric.layout, self.n_linear
        beta, gamma = x[:size] - rate * (metric.linear_inverse @ gradient[:size]), x[size:]
        if not len(gamma):
            return beta
        reduced, curvature = gradient[size:] - metric.overlap_transposed(gradient[:size]), self._curvature / rate
        if self._with_shifts:
            moved = shrink_with_shifts(
                layout.first,
                layout.second,
                gamma,
                reduced,
                curvature,
                self.thresholds,
                size,
                _STIFFNESS,
                metric.ridge / rate,
            )
        else:
            moved = self._shrink(gamma - reduced / curvature, curvature)
        return np.concatenate([beta - metric.overlap(moved - gamma), moved])

    def slope(self, x: Floats, gradient: Floats) -> Floats:
        """The smallest subgradient, which is zero at the optimum alone."""
        gamma, by_pair = x[self.n_linear :], gradient[self.n_linear :]
        # A pair that is not at zero feels its whole threshold, and cannot be shrunk any further.
        pulled, slack = by_pair + self.thresholds * np.sign(gamma), self.thresholds * (gamma == 0)
        if self.runs is not None:
            least = shrink_to_zero_sums(pulled, np.ones(len(gamma)), slack, self.runs)
        else:
            least = pulled - np.minimum(np.maximum(pulled, -slack), slack)
        return np.concatenate([gradient[: self.n_linear], least])

    def confine(self, x: Floats, reference: Floats) -> None:
        """In place, set to zero each penalised γ that has left the sign of ``reference``."""
        gamma = x[self.n_linear :]
        gamma *= (gamma * reference[self.n_linear :] > 0) | self._is_smooth
        if self.runs is not None and len(gamma):
            run = np.repeat(np.arange(len(self.runs) - 1), np.diff(self.runs))
            excess, total = sums(run, gamma), sums(run, np.abs(gamma))
            gamma -= np.abs(gamma) * (excess / np.maximum(total, 1e-300))[run]
