"""Products with a sparse matrix that has the same number of entries in every row.

Row i of X holds values[i, k] in the column columns[i, k], for each k. X has `size` columns.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t

from pairstat._kernels.simd cimport dot, source, target

cdef enum:
    # Told that a row has no more entries than this, the compiler unrolls the loops over it, which halves the time.
    SHORT_ROW = 8


def times(const int32_t[:, ::1] columns, const double[:, ::1] values, const double[::1] vector, double[::1] out):
    """out = X vector"""
    cdef Py_ssize_t row, k
    cdef double total
    with nogil:
        for row in range(columns.shape[0]):
            total = 0
            for k in range(columns.shape[1]):
                total += values[row, k] * vector[columns[row, k]]
            out[row] = total


def transpose_times(
    const int32_t[:, ::1] columns, const double[:, ::1] values, const double[::1] by_row, Py_ssize_t size
):
    """X' by_row"""
    result = np.zeros(size)
    cdef double[::1] out = result
    cdef Py_ssize_t row, k
    with nogil:
        for row in range(columns.shape[0]):
            for k in range(columns.shape[1]):
                out[columns[row, k]] += values[row, k] * by_row[row]
    return result


def gram_times(
    const int32_t[:, ::1] columns, const double[:, ::1] values, const double[::1] weights, const double[::1] vector
):
    """X' diag(weights) X vector, in one pass."""
    result = np.zeros(vector.shape[0])
    cdef double[::1] out = result
    cdef Py_ssize_t row, k
    cdef double total
    with nogil:
        for row in range(columns.shape[0]):
            total = 0
            for k in range(columns.shape[1]):
                total += values[row, k] * vector[columns[row, k]]
            total *= weights[row]
            for k in range(columns.shape[1]):
                out[columns[row, k]] += values[row, k] * total
    return result


def gram_diagonal(
    const int32_t[:, ::1] columns, const double[:, ::1] values, const double[::1] weights, Py_ssize_t size
):
    """The diagonal of X' diag(weights) X, for rows that hold no column twice."""
    result = np.zeros(size)
    cdef double[::1] out = result
    cdef Py_ssize_t row, k
    with nogil:
        for row in range(columns.shape[0]):
            for k in range(columns.shape[1]):
                out[columns[row, k]] += weights[row] * values[row, k] * values[row, k]
    return result


cdef inline void _add_outer_product(
    const int32_t* columns, source values, Py_ssize_t width, double weight, target out, Py_ssize_t size
) noexcept nogil:
    """Adds half of weight × x x' for one row x: each pair of entries on one side only, and half of each square."""
    cdef Py_ssize_t j, k
    cdef double scaled
    for j in range(width):
        scaled = weight * values[j]
        out[columns[j] * size + columns[j]] += 0.5 * scaled * values[j]
        for k in range(j):
            out[columns[j] * size + columns[k]] += scaled * values[k]


def half_gram(const int32_t[:, ::1] columns, const double[:, ::1] values, const double[::1] weights, Py_ssize_t size):
    """A matrix that, added to its transpose, is X' diag(weights) X."""
    result = np.zeros((size, size))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t width = columns.shape[1]
    cdef Py_ssize_t row
    with nogil:
        for row in range(columns.shape[0]):
            # The two calls do the same. The first is compiled with its bound on the width.
            if width <= SHORT_ROW:
                _add_outer_product(
                    &columns[row, 0], &values[row, 0], min(width, SHORT_ROW), weights[row], &out[0, 0], size
                )
            else:
                _add_outer_product(&columns[row, 0], &values[row, 0], width, weights[row], &out[0, 0], size)
    return result


def quadratic_forms(const int32_t[:, ::1] columns, const double[:, ::1] values, const double[:, :] matrix):
    """The diagonal of X matrix X'."""
    result = np.zeros(columns.shape[0])
    cdef double[::1] out = result
    cdef Py_ssize_t row, j, k
    with nogil:
        for row in range(columns.shape[0]):
            for j in range(columns.shape[1]):
                for k in range(columns.shape[1]):
                    out[row] += values[row, j] * values[row, k] * matrix[columns[row, j], columns[row, k]]
    return result


cdef inline Py_ssize_t _entry(const int64_t* starts, const int32_t* indices, int32_t row, int32_t column) noexcept nogil:
    """Where that entry is in compressed rows with sorted indices, or -1: by a binary search without branches."""
    cdef Py_ssize_t first = starts[row]
    cdef Py_ssize_t count = starts[row + 1] - first
    cdef Py_ssize_t half
    while count > 1:
        half = count >> 1
        first += half * (indices[first + half] <= column)
        count -= half
    return first if count and indices[first] == column else -1


def gram_positions(const int32_t[:, ::1] columns, const int64_t[::1] starts, const int32_t[::1] indices):
    """For each row and each two of its slots, where their product goes in XᵀX, whose compressed rows are given."""
    result = np.empty((columns.shape[0], columns.shape[1], columns.shape[1]), dtype=np.int32)
    cdef int32_t[:, :, ::1] out = result
    cdef Py_ssize_t row, j, k
    with nogil:
        for row in range(columns.shape[0]):
            for j in range(columns.shape[1]):
                for k in range(columns.shape[1]):
                    # Only a product that is zero has no place, and it may go anywhere.
                    out[row, j, k] = max(_entry(&starts[0], &indices[0], columns[row, j], columns[row, k]), 0)
    return result


def sparse_quadratic_forms(
    const int32_t[:, ::1] columns,
    const double[:, ::1] values,
    const int64_t[::1] starts,
    const int32_t[::1] indices,
    const double[::1] entries,
):
    """The diagonal of X M Xᵀ, for a symmetric M in compressed rows."""
    result = np.zeros(columns.shape[0])
    cdef double[::1] out = result
    cdef Py_ssize_t row, j, k, at
    with nogil:
        for row in range(columns.shape[0]):
            for j in range(columns.shape[1]):
                for k in range(j + 1):
                    at = _entry(&starts[0], &indices[0], columns[row, j], columns[row, k])
                    if at >= 0:
                        # An entry below the diagonal stands for its mirror image too.
                        out[row] += (2 if k < j else 1) * values[row, j] * values[row, k] * entries[at]
    return result


def paired_products(
    const int32_t[:, ::1] columns, const double[:, ::1] values, const double[:, ::1] left, const double[:, ::1] right
):
    """The diagonal of X left rightᵀ Xᵀ."""
    result = np.zeros(columns.shape[0])
    cdef double[::1] out = result
    cdef Py_ssize_t row, j, k
    with nogil:
        for row in range(columns.shape[0]):
            for j in range(columns.shape[1]):
                for k in range(columns.shape[1]):
                    out[row] += values[row, j] * values[row, k] * dot(
                        &left[columns[row, j], 0], &right[columns[row, k], 0], left.shape[1]
                    )
    return result
