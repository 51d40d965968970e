"""Duan et al.'s margin, a'Σb + a'Γa - b'Γb, over pairs of rows of an embedding."""

import numpy as np

from libc.math cimport exp
from libc.stdint cimport int32_t, int64_t

from pairstat._kernels.simd cimport add_scaled, dispatched, dot


cdef dispatched _products(
    const int32_t[::1] first, const int32_t[::1] second, const double[:, ::1] left, const double[:, ::1] right,
    double[::1] out,
) noexcept nogil:
    cdef Py_ssize_t pair
    for pair in range(first.shape[0]):
        out[pair] = dot(&left[first[pair], 0], &right[second[pair], 0], left.shape[1])


def products(
    const int32_t[::1] first, const int32_t[::1] second, const double[:, ::1] left, const double[:, ::1] right,
    double[::1] out,
):
    """out[pair] = left[first[pair]] · right[second[pair]]"""
    with nogil:
        _products(first, second, left, right, out)


cdef dispatched _gather(
    const int32_t[::1] first, const int32_t[::1] second, const double[::1] values, double mirror,
    const double[:, ::1] rows, double[:, ::1] out,
) noexcept nogil:
    cdef Py_ssize_t pair
    for pair in range(first.shape[0]):
        if values[pair] != 0:
            add_scaled(&out[first[pair], 0], values[pair], &rows[second[pair], 0], rows.shape[1])
            add_scaled(&out[second[pair], 0], mirror * values[pair], &rows[first[pair], 0], rows.shape[1])


def gather(
    const int32_t[::1] first, const int32_t[::1] second, const double[::1] values, double mirror,
    const double[:, ::1] rows,
):
    """M rows, where M[first, second] = values and M[second, first] = mirror × values."""
    result = np.zeros((rows.shape[0], rows.shape[1]))
    cdef double[:, ::1] out = result
    with nogil:
        _gather(first, second, values, mirror, rows, out)
    return result


cdef inline void _add_gradient(
    const double* x, const int64_t* at, const double* values, Py_ssize_t width, Py_ssize_t dim, double wins,
    double games, double scale, double* partial, double* out,
) noexcept nogil:
    """Adds scale × the gradient of minus one row's log-likelihood, in the coordinates x[at]: terms, a, b, Σ, Γ."""
    cdef const double* a = x + at[width]
    cdef const double* b = x + at[width + dim]
    cdef const double* sigma = x + at[width + 2 * dim]
    cdef const double* gamma = sigma + dim * dim
    cdef double* by_a = partial + width
    cdef double* by_b = by_a + dim
    cdef double* by_sigma = by_b + dim
    cdef double margin = 0
    cdef Py_ssize_t i, j
    for i in range(width):
        partial[i] = values[i]
        margin += values[i] * x[at[i]]
    for i in range(dim):
        by_a[i] = by_b[i] = 0
        for j in range(dim):
            by_a[i] += sigma[i * dim + j] * b[j] + 2 * gamma[i * dim + j] * a[j]
            by_b[i] -= sigma[i * dim + j] * a[j] + 2 * gamma[i * dim + j] * b[j]
            by_sigma[i * dim + j] = (a[i] * b[j] - b[i] * a[j]) / 2
            by_sigma[(dim + i) * dim + j] = a[i] * a[j] - b[i] * b[j]
        # The margin is homogeneous of degree two in (a, b).
        margin += (a[i] * by_a[i] + b[i] * by_b[i]) / 2
    add_scaled(out, scale * (games / (1 + exp(-margin)) - wins), partial, width + 2 * dim * (dim + 1))


def descend(
    const int64_t[::1] order, const int32_t[::1] first, const int32_t[::1] second, const int32_t[:, ::1] columns,
    const double[:, ::1] values, const double[:, ::1] counts, Py_ssize_t n_linear, Py_ssize_t dim,
    const double[::1] anchor, const double[::1] drift, const double[::1] stiffness, const double[::1] rates,
    double[::1] x,
):
    """One stochastic gradient step on x = (terms, embedding, Σ, Γ) for each row in `order`.

    A row's gradient at `anchor` is exchanged for its share, `drift`, of the whole gradient there. That leaves the
    steps unbiased and takes their noise to zero at the optimum (Johnson and Zhang, 2013).
    """
    cdef Py_ssize_t width = columns.shape[1], size = width + 2 * dim * (dim + 1), step, row, k, i
    cdef int64_t[::1] at = np.arange(x.shape[0] - size, x.shape[0], dtype=np.int64)
    cdef double[::1] partial = np.empty(size), change = np.empty(size)
    cdef double wins, games
    with nogil:
        for step in range(order.shape[0]):
            row = order[step]
            wins = counts[0, row] + counts[1, row] / 2
            games = counts[0, row] + counts[1, row] + counts[2, row]
            for k in range(width):
                at[k] = columns[row, k]
            for k in range(dim):
                at[width + k] = n_linear + first[row] * dim + k
                at[width + dim + k] = n_linear + second[row] * dim + k
            change[:] = 0
            _add_gradient(&x[0], &at[0], &values[row, 0], width, dim, wins, games, 1, &partial[0], &change[0])
            _add_gradient(&anchor[0], &at[0], &values[row, 0], width, dim, wins, games, -1, &partial[0], &change[0])
            for k in range(size):
                i = at[k]
                x[i] -= rates[i] * (change[k] + drift[i] + stiffness[i] * (x[i] - anchor[i]))
