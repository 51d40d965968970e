"""A lasso on the pairs of θ[j, k] = α[j] - α[k] + γ[j, k], and a metric in which its proximal step is exact.

Vectors are (β, γ), with α = loadings @ β. With p items, the curvature in α is about p times that in γ, and γ overlaps
α; the metric takes out both, so that a step in it is nearly Newton's.
"""

import numpy as np

from pairstat._arrays import sums
from pairstat._kernels.shrinkage import shrink_to_zero_sums, shrink_with_shifts
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Floats, Ints
from pairstat.likelihoods.babington_smith.layout import PairLayout, laplacian

# A shift raises an item's α and lowers all its γ, and so leaves θ alone. To keep the proximal step unique, the metric
# gives a shift this share of the curvature that its change in γ would have alone.
_SHIFT_CURVATURE = 1e-4
# This share of the diagonal is added before a matrix is inverted, since a fold may leave it singular.
_JITTER = 1e-11
# It keeps the division by an empty run's total finite.
_TINY = 1e-300


def _soft_threshold(values: Floats, thresholds: Floats) -> Floats:
    """Each value moved towards zero by its threshold, but not past it."""
    return values - np.minimum(np.maximum(values, -thresholds), thresholds)


def _inverse(layout: PairLayout, matrix: Floats, ridge: float) -> Floats:
    """(matrix + ridge I)⁻¹ in β. Free abilities are kept to a sum of zero."""
    size = layout.n_linear
    diagonal = matrix.diagonal()
    if layout.loadings is not None:
        return Subspace.centring(size, []).inverse(matrix + np.diag(ridge + _JITTER * diagonal))
    # An item that a fold never saw has no diagonal of its own.
    jitter = _JITTER * (diagonal + diagonal.max())
    return Subspace.centring(size, [slice(0, size)]).inverse(matrix + np.diag(ridge + jitter))


class PairMetric:
    """An approximate Hessian, from ``by_pair`` (the curvature of one γ) and ``by_item`` (the curvature in α).

    Both are items × items. Let H be the curvature in β, C the diagonal matrix of the pairs' curvatures, and D the map
    from β to the pairs' differences of α. The squared length of a step (b, g) is

        (b + O g)' (H + ridge) (b + O g) + g'C g,  where O = (H + ridge)⁻¹ H (D'C D)⁻¹ D'C.

    O g is the change in β that the transitive part of g amounts to. With shifts, the last term counts little but the
    rest of g: it is the least over a of (g + D a)' C (g + D a) + _SHIFT_CURVATURE a'D'C D a + ridge a'a.
    """

    def __init__(self, layout: PairLayout, by_pair: Floats, by_item: Floats, ridge: float) -> None:
        self.layout = layout
        self.ridge = ridge
        self.by_pair = by_pair[layout.first, layout.second]

        in_beta = layout.by_item(layout.by_item(by_item).T)  # H
        self.linear = in_beta + ridge * np.eye(layout.n_linear)
        self.linear_inverse = _inverse(layout, in_beta, ridge)
        if len(self.by_pair) > 0:
            through_pairs = layout.by_item(layout.by_item(laplacian(by_pair)).T)  # D'C D
            self._overlap = self.linear_inverse @ in_beta @ _inverse(layout, through_pairs, 0.0)
            self._shift_inverse = _inverse(layout, (1 + _SHIFT_CURVATURE) * through_pairs, ridge)

    def _gather(self, gamma: Floats) -> Floats:
        """D'C gamma"""
        layout = self.layout
        weighted = self.by_pair * gamma
        net = sums(layout.first, weighted, layout.n_items) - sums(layout.second, weighted, layout.n_items)
        return layout.by_item(net)

    def _scatter(self, beta: Floats) -> Floats:
        """C D beta"""
        alpha = self.layout.alpha(beta)
        return np.asarray(self.by_pair * (alpha.take(self.layout.first) - alpha.take(self.layout.second)))

    def overlap(self, gamma: Floats) -> Floats:
        """O gamma"""
        return np.asarray(self._overlap @ self._gather(gamma))

    def overlap_transposed(self, beta: Floats) -> Floats:
        """O' beta"""
        return self._scatter(beta @ self._overlap)

    def times(self, vector: Floats, with_shifts: bool) -> Floats:
        """The metric's product with a vector (β, γ)."""
        beta, gamma = np.split(vector, [self.layout.n_linear])
        if len(gamma) == 0:
            return self.linear @ beta
        by_beta = self.linear @ (beta + self.overlap(gamma))
        by_gamma = self.by_pair * gamma
        if with_shifts:
            by_gamma -= self._scatter(self._shift_inverse @ self._gather(gamma))
        return np.concatenate([by_beta, by_gamma + self.overlap_transposed(by_beta)])

    def diagonal(self) -> Floats:
        """About the curvature of each parameter alone."""
        return np.concatenate([self.linear.diagonal(), self.by_pair])


class Lasso:
    """Σ thresholds |γ| in a metric. With ``runs``, γ also sums to zero between each two of those offsets.

    ``anchor`` is extra curvature in every γ, for a function that adds a quadratic of its own.
    """

    def __init__(self, metric: PairMetric, thresholds: Floats, runs: Ints | None = None, anchor: float = 0.0) -> None:
        self.metric = metric
        self.thresholds = thresholds
        self.runs = runs
        self.n_linear = metric.layout.n_linear
        self._curvature = metric.by_pair + anchor
        self._is_unpenalized = thresholds == 0
        # Shifts need free abilities, and are held back by either a constraint or an anchor.
        self._with_shifts = metric.layout.loadings is None and runs is None and anchor == 0

    def value(self, x: Floats) -> float:
        """The penalty."""
        return float(self.thresholds @ np.abs(x[self.n_linear :]))

    def change(self, x: Floats, step: Floats) -> float:
        """value(x + step) - value(x), taken pair by pair so that a small change does not drown in rounding."""
        gamma = x[self.n_linear :]
        return float(self.thresholds @ (np.abs(gamma + step[self.n_linear :]) - np.abs(gamma)))

    def times(self, vector: Floats) -> Floats:
        """The metric's product."""
        return self.metric.times(vector, self._with_shifts)

    def step(self, x: Floats, gradient: Floats, step_size: float = 1.0) -> Floats:
        """The proximal step: x + d for the d that minimises gradient·d + ½ d' metric d / step_size + value(x + d).

        In the coordinates (β + O γ, γ) the metric is block diagonal, so the two parts move separately.
        """
        metric = self.metric
        beta_gradient = gradient[: self.n_linear]
        beta = x[: self.n_linear] - step_size * (metric.linear_inverse @ beta_gradient)
        gamma = x[self.n_linear :]
        if len(gamma) == 0:
            return beta
        gamma_gradient = gradient[self.n_linear :] - metric.overlap_transposed(beta_gradient)
        new_gamma = self._gamma_step(gamma, gamma_gradient, step_size)
        return np.concatenate([beta - metric.overlap(new_gamma - gamma), new_gamma])

    def _gamma_step(self, gamma: Floats, gradient: Floats, step_size: float) -> Floats:
        """The proximal step in γ, with β + O γ held."""
        curvature = self._curvature / step_size
        if self._with_shifts:
            layout = self.metric.layout
            return shrink_with_shifts(
                layout.first,
                layout.second,
                gamma,
                gradient,
                curvature,
                self.thresholds,
                layout.n_items,
                _SHIFT_CURVATURE,
                self.metric.ridge / step_size,
            )
        targets = gamma - gradient / curvature
        if self.runs is not None:
            return shrink_to_zero_sums(targets, curvature, self.thresholds, self.runs)
        return _soft_threshold(targets, self.thresholds / curvature)

    def least_subgradient(self, x: Floats, gradient: Floats) -> Floats:
        """The shortest subgradient of the smooth function plus the lasso. It is zero at the optimum alone."""
        gamma = x[self.n_linear :]
        # Away from zero the penalty has the derivative ±threshold. At zero it has any value between those.
        by_pair = gradient[self.n_linear :] + self.thresholds * np.sign(gamma)
        leeway = self.thresholds * (gamma == 0)
        if self.runs is not None:
            least = shrink_to_zero_sums(by_pair, np.ones(len(gamma)), leeway, self.runs)
        else:
            least = _soft_threshold(by_pair, leeway)
        return np.concatenate([gradient[: self.n_linear], least])

    def confine(self, x: Floats, reference: Floats) -> None:
        """In place, set to zero each penalised γ that has left the sign of ``reference``."""
        gamma = x[self.n_linear :]
        keeps_sign = gamma * reference[self.n_linear :] > 0
        gamma *= keeps_sign | self._is_unpenalized
        if self.runs is None or len(gamma) == 0:
            return
        # Each run's sum is brought back to zero in proportion to |γ|, which changes no sign and no zero.
        run_of_pair = np.repeat(np.arange(len(self.runs) - 1), np.diff(self.runs))
        imbalance = sums(run_of_pair, gamma) / np.maximum(sums(run_of_pair, np.abs(gamma)), _TINY)
        gamma -= np.abs(gamma) * imbalance[run_of_pair]
