"""Quasi variances: one number q for each item, such that var(a_j - a_k) is nearly q_j + q_k for every pair.

Firth and de Menezes (2004), "Quasi-variances", Biometrika 91, 65-80.
"""

from typing import NamedTuple

import numpy as np

from pairstat._solvers.krylov import conjugate_gradients, leading_eigenvectors
from pairstat._threads import run_all
from pairstat._typing import Floats
from pairstat.inference.contrasts import contrast_variances

# A variance below this share of the largest is zero but for rounding, and has no logarithm.
_ZERO_VARIANCE = 1e-12
# Each q starts no lower than this share of its item's least contrast variance, so that every q_j + q_k is positive.
_LEAST_START = 0.05
# Gauss-Newton takes about five steps; the limit only ends a search that has failed.
_MAX_ITERATIONS = 200
# The next step mends what an inexact one leaves, so each is solved loosely.
_STEP_ACCURACY = 1e-4
# A step is negligible below this share of each item's least contrast variance.
_STEP_TOLERANCE = 1e-7
# A q below this share of its item's least contrast variance is zero, to the accuracy of the search.
_ZERO_QUASI = 10 * _STEP_TOLERANCE
# So many rows of an items × items matrix stay in the cache together.
_BLOCK_ROWS = 32
# The worst errors are reported to a tenth of a per cent.
_EIGENVALUE_ACCURACY = 1e-3
# Below this ratio of true to quasi variance, a contrast's true variance is zero but for rounding.
_ZERO_RATIO = 1e-9


class _Misfit(NamedTuple):
    """Σ r_jk² over ordered pairs, with r_jk = log var(a_j - a_k) - log(q_j + q_k); and a quarter of its gradient."""

    loss: float
    gradient: Floats


def _misfit(quasi: Floats, variances: Floats, curvature: Floats) -> _Misfit:
    """The misfit to ``variances``, whose diagonal is 1. The Gauss-Newton matrix is written into ``curvature``.

    The gradient is -Σ_k r_jk / (q_j + q_k). The matrix has 1 / (q_j + q_k)² off its diagonal, and those entries' row
    sums on it.
    """
    size = len(quasi)

    def of_block(start: int) -> _Misfit:
        rows = slice(start, start + _BLOCK_ROWS)
        reciprocals = quasi[rows, None] + quasi
        # An item is not compared with itself: these ones make r_jj zero.
        np.fill_diagonal(reciprocals[:, start:], 1)
        np.reciprocal(reciprocals, out=reciprocals)
        residuals = np.log(variances[rows] * reciprocals)

        block = np.square(reciprocals, out=curvature[rows])
        np.fill_diagonal(block[:, start:], 0)
        np.fill_diagonal(block[:, start:], block.sum(axis=1))
        return _Misfit(float(np.vdot(residuals, residuals)), -np.einsum("jk,jk->j", residuals, reciprocals))

    blocks = run_all(of_block, range(0, size, _BLOCK_ROWS), work=5 * size**2)
    return _Misfit(sum(block.loss for block in blocks), np.concatenate([block.gradient for block in blocks]))


def _gauss_newton(quasi: Floats, variances: Floats, scale: Floats) -> Floats:
    """Minimise the misfit from ``quasi``, until a step is negligible beside ``scale``."""
    curvature = np.empty_like(variances)
    current = _misfit(quasi, variances, curvature)
    for _ in range(_MAX_ITERATIONS):
        # The matrix is a diagonal plus nearly one dyad, which conjugate gradients solve in a few steps.
        step = conjugate_gradients(
            lambda vector: curvature @ vector,
            lambda vector: vector / curvature.diagonal(),
            -current.gradient,
            _STEP_ACCURACY,
        )
        # Halve the step until the loss is defined and no greater.
        while np.abs(step / scale).max() > _STEP_TOLERANCE:
            # One q may be negative, so long as the least sum of two is not.
            least_sum = np.partition(quasi + step, 1)[:2].sum()
            if least_sum > 0:
                trial = _misfit(quasi + step, variances, curvature)
                if trial.loss <= current.loss:
                    break
            step /= 2
        else:
            return quasi
        quasi = quasi + step
        current = trial
    return quasi


def quasi_variances(covariance: Floats) -> Floats:
    """The q that minimises Σ (log(q_j + q_k) - log var(a_j - a_k))². NaN if some contrast has no variance."""
    size = len(covariance)
    variances = contrast_variances(covariance)
    if size == 2:
        # Any split of the one contrast's variance is exact.
        return np.full(2, variances[0, 1] / 2)

    np.fill_diagonal(variances, np.inf)
    least_variances = variances.min(axis=1)
    if least_variances.min() <= _ZERO_VARIANCE * covariance.diagonal().max():
        return np.full(size, np.nan)

    # Least squares without the logarithms has a closed form: row j sums to (n - 2) q_j + Σ q, and all rows to
    # (2n - 2) Σ q.
    np.fill_diagonal(variances, 0)
    row_sums = variances.sum(axis=1)
    least_squares = (row_sums - row_sums.sum() / (2 * size - 2)) / (size - 2)
    start = np.maximum(least_squares, _LEAST_START * least_variances)

    np.fill_diagonal(variances, 1)
    quasi = _gauss_newton(start, variances, least_variances)
    # If the others met only one baseline, its q is exactly zero. Rounding must not make that negative.
    return np.where(np.abs(quasi) < _ZERO_QUASI * least_variances, 0.0, quasi)


def worst_errors(covariance: Floats, quasi: Floats) -> tuple[float, float]:
    """The least and greatest relative error of a standard error from quasi variances, over all contrasts.

    The ratio of true to quasi variance, c'Vc / c'diag(q)c, is a Rayleigh quotient, so its extremes are eigenvalues.
    """
    is_baseline = quasi == 0
    if not (quasi >= 0).all() or is_baseline.sum() > 1:
        return np.nan, np.nan
    # In units of the quasi errors, contrasts are the vectors orthogonal to `total`, and ought to have variance 1.
    if is_baseline.any():
        # Any combination of the others' differences from the baseline is a contrast, so nothing is projected out.
        others = ~is_baseline
        with_baseline = covariance[others][:, is_baseline]
        baseline_variance = covariance[is_baseline, is_baseline]
        covariance = covariance[np.ix_(others, others)] - with_baseline - with_baseline.T + baseline_variance
        quasi = quasi[others]
        scale = quasi**-0.5
        total = np.zeros(len(quasi))
    else:
        scale = quasi**-0.5
        total = scale / np.linalg.norm(scale)

    def discrepancy_times(vector: Floats) -> Floats:
        """The product with the scaled covariance less the identity, among contrasts."""
        contrast = vector - (vector @ total) * total
        product = scale * (covariance @ (scale * contrast))
        return np.asarray(product - (product @ total) * total - contrast)

    greatest, _ = leading_eigenvectors(discrepancy_times, len(quasi), 1, _EIGENVALUE_ACCURACY)
    negated, _ = leading_eigenvectors(lambda vector: -discrepancy_times(vector), len(quasi), 1, _EIGENVALUE_ACCURACY)
    greatest_ratio = 1 + greatest[0]
    least_ratio = 1 - negated[0]

    # The quasi standard error over the true one is ratio^(-1/2).
    least_error = float(greatest_ratio**-0.5 - 1)
    greatest_error = float(least_ratio**-0.5 - 1) if least_ratio > _ZERO_RATIO else np.inf
    return least_error, greatest_error
