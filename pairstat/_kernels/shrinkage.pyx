"""Proximal steps of a lasso on pairs. Pair e joins the items first[e] and second[e]."""

import numpy as np

from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t

from pairstat._kernels.simd cimport dispatched, dot


cdef inline double _soft(double value, double threshold) noexcept nogil:
    return value - min(max(value, -threshold), threshold)


cdef dispatched _solve_in_place(double* matrix, double* vector, Py_ssize_t n) noexcept nogil:
    """Cholesky on the lower triangle. A pivot that vanishes holds its unknown at zero."""
    cdef Py_ssize_t i, j
    cdef double pivot
    for i in range(n):
        for j in range(i):
            matrix[i * n + j] = (matrix[i * n + j] - dot(matrix + i * n, matrix + j * n, j)) * matrix[j * n + j]
        pivot = matrix[i * n + i] - dot(matrix + i * n, matrix + i * n, i)
        matrix[i * n + i] = 1 / sqrt(pivot) if pivot > 1e-11 * matrix[i * n + i] else 0
        vector[i] = (vector[i] - dot(matrix + i * n, vector, i)) * matrix[i * n + i]
    for i in range(n - 1, -1, -1):
        vector[i] *= matrix[i * n + i]
        for j in range(i):
            vector[j] -= matrix[i * n + j] * vector[i]


def shrink_with_shifts(
    const int64_t[::1] first, const int64_t[::1] second, const double[::1] start, const double[::1] gradient,
    const double[::1] curvature, const double[::1] thresholds, Py_ssize_t size, double stiffness, double ridge,
):
    """The γ that, with the best shifts a of the items, minimises

        gradient·(γ - start) + Σ thresholds |γ| + ½ Σ curvature ((γ - start + Δa)² + stiffness Δa²) + ½ ridge Σ a²

    where Δa = a[first] - a[second]. Given a, γ is a soft threshold; what is left is a Huber loss in a, which Newton's
    method solves exactly as soon as the pattern of zeros stops changing.
    """
    cdef Py_ssize_t m = start.shape[0], e, j, k, iteration
    result = np.empty(m)
    cdef double[::1] gamma = result, shift = np.zeros(size), step = np.empty(size), pull = np.empty(m)
    cdef double[:, ::1] matrix = np.empty((size, size))
    cdef double weight, force, length, low, high, slope, bend, moved, along
    cdef bint settled = False
    with nogil:
        for iteration in range(100):
            matrix[:, :] = 0
            for j in range(size):
                matrix[j, j], step[j] = ridge, -ridge * shift[j]
            for e in range(m):
                j, k = first[e], second[e]
                pull[e] = curvature[e] * (start[e] - shift[j] + shift[k]) - gradient[e]
                gamma[e] = _soft(pull[e], thresholds[e]) / curvature[e]
                weight = curvature[e] * (stiffness + (gamma[e] == 0))
                force = curvature[e] * (gamma[e] - start[e] + (1 + stiffness) * (shift[j] - shift[k]))
                matrix[j, j] += weight
                matrix[k, k] += weight
                matrix[max(j, k), min(j, k)] -= weight
                step[j] -= force
                step[k] += force
            if settled:
                break
            _solve_in_place(&matrix[0, 0], &step[0], size)
            settled = True
            for e in range(m):
                moved = _soft(pull[e] - curvature[e] * (step[first[e]] - step[second[e]]), thresholds[e])
                if thresholds[e] > 0 and ((moved > 0) != (gamma[e] > 0) or (moved < 0) != (gamma[e] < 0)):
                    settled = False
            length, low, high = 1, 0, 1
            # Otherwise search the line; its slope is piecewise linear and rising.
            for k in range(0 if settled else 30):
                slope = bend = 0
                for j in range(size):
                    slope += ridge * step[j] * (shift[j] + length * step[j])
                    bend += ridge * step[j] * step[j]
                for e in range(m):
                    along = step[first[e]] - step[second[e]]
                    moved = _soft(pull[e] - length * curvature[e] * along, thresholds[e])
                    force = (1 + stiffness) * (shift[first[e]] - shift[second[e]] + length * along) - start[e]
                    slope += along * (moved + curvature[e] * force)
                    bend += along * along * curvature[e] * (stiffness + (moved == 0))
                if slope > 0:
                    high = length
                else:
                    low = length
                if low == 1 or not fabs(slope) > 1e-6 * length * bend:
                    break
                length -= slope / bend
                if not low < length < high:
                    length = (low + high) / 2
            moved = 0
            for j in range(size):
                shift[j] += length * step[j]
                moved = max(moved, fabs(length * step[j]))
            settled = settled or moved < 1e-14
    return result


def shrink_to_zero_sums(
    const double[::1] targets, const double[::1] curvature, const double[::1] thresholds, const int64_t[::1] offsets
):
    """The γ that minimises ½ Σ curvature (γ - targets)² + Σ thresholds |γ| and sums to zero in each run."""
    result = np.zeros(targets.shape[0])
    cdef double[::1] gamma = result
    cdef Py_ssize_t run, e, iteration
    cdef double low, high, price, total, rate, scale
    with nogil:
        for run in range(offsets.shape[0] - 1):
            # The sum falls as the constraint's price rises, and changes sign between these two.
            low, high = 1e300, -1e300
            for e in range(offsets[run], offsets[run + 1]):
                low = min(low, curvature[e] * targets[e] + thresholds[e])
                high = max(high, curvature[e] * targets[e] - thresholds[e])
            if low >= high:
                continue
            price = (low + high) / 2
            for iteration in range(200):
                total = rate = scale = 0
                for e in range(offsets[run], offsets[run + 1]):
                    gamma[e] = _soft(curvature[e] * targets[e] - price, thresholds[e]) / curvature[e]
                    total += gamma[e]
                    rate += (gamma[e] != 0) / curvature[e]
                    scale += fabs(targets[e]) * (gamma[e] != 0)
                if not fabs(total) > 1e-15 * scale:
                    break
                if total > 0:
                    low = price
                else:
                    high = price
                price += total / rate
                if not low < price < high:
                    price = (low + high) / 2
    return result
