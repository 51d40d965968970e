"""Duan et al.'s interaction between two items, a'Σb + a'Γa - b'Γb, over many pairs.

a and b are the rows of an embedding for the first item and the second. Σ is antisymmetric and Γ symmetric, so that
the interaction changes sign when the items change places.
"""

import numpy as np

from libc.math cimport exp
from libc.stdint cimport int32_t, int64_t

from pairstat._kernels.counts cimport FIRST_WINS, SECOND_WINS, TIES
from pairstat._kernels.simd cimport add_scaled, dispatched, dot


cdef dispatched _products(
    const int32_t[::1] first,
    const int32_t[::1] second,
    const double[:, ::1] left,
    const double[:, ::1] right,
    double[::1] out,
) noexcept nogil:
    cdef Py_ssize_t pair
    for pair in range(first.shape[0]):
        out[pair] = dot(&left[first[pair], 0], &right[second[pair], 0], left.shape[1])


def products(
    const int32_t[::1] first,
    const int32_t[::1] second,
    const double[:, ::1] left,
    const double[:, ::1] right,
    double[::1] out,
):
    """out[pair] = left[first[pair]] · right[second[pair]]"""
    with nogil:
        _products(first, second, left, right, out)


cdef dispatched _gather(
    const int32_t[::1] first,
    const int32_t[::1] second,
    const double[::1] values,
    double mirror,
    const double[:, ::1] rows,
    double[:, ::1] out,
) noexcept nogil:
    cdef Py_ssize_t pair
    for pair in range(first.shape[0]):
        # A fold or a resample leaves many pairs without weight.
        if values[pair] != 0:
            add_scaled(&out[first[pair], 0], values[pair], &rows[second[pair], 0], rows.shape[1])
            add_scaled(&out[second[pair], 0], mirror * values[pair], &rows[first[pair], 0], rows.shape[1])


def gather(
    const int32_t[::1] first,
    const int32_t[::1] second,
    const double[::1] values,
    double mirror,
    const double[:, ::1] rows,
):
    """The product M @ rows, where M[first, second] = values and M[second, first] = mirror × values.

    A `mirror` of 1 makes M symmetric, and -1 antisymmetric.
    """
    result = np.zeros((rows.shape[0], rows.shape[1]))
    cdef double[:, ::1] out = result
    with nogil:
        _gather(first, second, values, mirror, rows, out)
    return result


cdef struct Row:
    # One row of contests, between items at a and b. It touches these coordinates, in this order: the coefficients
    # of its `width` linear terms, a, b, Σ and Γ.
    const int64_t* coordinates
    Py_ssize_t n_coordinates
    const double* values  # Of the linear terms.
    Py_ssize_t width
    Py_ssize_t dim
    double wins  # Of the first item, with half of the ties.
    double games


cdef inline void _add_gradient(Row row, const double* x, double scale, double* by_x, double* out) noexcept nogil:
    """Adds scale × the gradient at x of minus the row's log-likelihood, in the row's coordinates.

    That gradient is (games × P(first) - wins) ∂eta / ∂x. `by_x` is workspace for ∂eta / ∂x.
    """
    cdef Py_ssize_t width = row.width
    cdef Py_ssize_t dim = row.dim
    cdef const double* a = x + row.coordinates[width]
    cdef const double* b = x + row.coordinates[width + dim]
    cdef const double* sigma = x + row.coordinates[width + 2 * dim]
    cdef const double* gamma = sigma + dim * dim
    cdef double* by_a = by_x + width
    cdef double* by_b = by_a + dim
    cdef double* by_sigma = by_b + dim
    cdef double* by_gamma = by_sigma + dim * dim
    cdef double eta = 0
    cdef Py_ssize_t i, j
    for i in range(width):
        by_x[i] = row.values[i]
        eta += row.values[i] * x[row.coordinates[i]]
    for i in range(dim):
        by_a[i] = 0
        by_b[i] = 0
        for j in range(dim):
            # ∂eta/∂a = Σb + 2Γa, and ∂eta/∂b = -Σa - 2Γb.
            by_a[i] += sigma[i * dim + j] * b[j] + 2 * gamma[i * dim + j] * a[j]
            by_b[i] -= sigma[i * dim + j] * a[j] + 2 * gamma[i * dim + j] * b[j]
            # Σ stays antisymmetric, so it takes the antisymmetric part of ab'.
            by_sigma[i * dim + j] = (a[i] * b[j] - b[i] * a[j]) / 2
            by_gamma[i * dim + j] = a[i] * a[j] - b[i] * b[j]
        # The interaction is homogeneous of degree two in (a, b), so Euler's theorem gives it from its derivatives.
        eta += (a[i] * by_a[i] + b[i] * by_b[i]) / 2
    add_scaled(out, scale * (row.games / (1 + exp(-eta)) - row.wins), by_x, row.n_coordinates)


def descend(
    const int64_t[::1] order,
    const int32_t[::1] first,
    const int32_t[::1] second,
    const int32_t[:, ::1] columns,
    const double[:, ::1] values,
    const double[:, ::1] counts,
    Py_ssize_t n_linear,
    Py_ssize_t dim,
    const double[::1] anchor,
    const double[::1] gradient_shares,
    const double[::1] precision_shares,
    const double[::1] step_sizes,
    double[::1] x,
):
    """One stochastic gradient step on x = (linear terms, embedding, Σ, Γ) for each row in `order`, under the logit.

    A row's gradient at `anchor` is exchanged for its share of the whole gradient there. That leaves the steps
    unbiased and takes their noise to zero at the optimum (Johnson and Zhang 2013). Each row also bears a share of
    the ridge. The shares and the step sizes are by coordinate.
    """
    cdef Py_ssize_t width = columns.shape[1]
    cdef Py_ssize_t n_coordinates = width + 2 * dim + 2 * dim * dim
    # Σ and Γ come last in x and in every row. The coordinates before them are set for each row.
    cdef int64_t[::1] coordinates = np.arange(x.shape[0] - n_coordinates, x.shape[0], dtype=np.int64)
    cdef double[::1] workspace = np.empty(n_coordinates)
    cdef double[::1] gradient_change = np.empty(n_coordinates)
    cdef Py_ssize_t visit, index, k, i
    cdef Row row
    row.coordinates = &coordinates[0]
    row.n_coordinates = n_coordinates
    row.width = width
    row.dim = dim
    with nogil:
        for visit in range(order.shape[0]):
            index = order[visit]
            row.values = &values[index, 0]
            row.wins = counts[FIRST_WINS, index] + counts[TIES, index] / 2
            row.games = counts[FIRST_WINS, index] + counts[TIES, index] + counts[SECOND_WINS, index]
            for k in range(width):
                coordinates[k] = columns[index, k]
            for k in range(dim):
                coordinates[width + k] = n_linear + first[index] * dim + k
                coordinates[width + dim + k] = n_linear + second[index] * dim + k

            # The row's gradient at x, less its gradient at the anchor.
            gradient_change[:] = 0
            _add_gradient(row, &x[0], 1, &workspace[0], &gradient_change[0])
            _add_gradient(row, &anchor[0], -1, &workspace[0], &gradient_change[0])
            for k in range(n_coordinates):
                i = coordinates[k]
                x[i] -= step_sizes[i] * (
                    gradient_change[k] + gradient_shares[i] + precision_shares[i] * (x[i] - anchor[i])
                )
