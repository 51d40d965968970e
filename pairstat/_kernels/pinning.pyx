"""Turns a dense system under linear constraints into an unconstrained one, which Cholesky's method can solve.

The system is A x = b on the subspace C x = 0. With S = diag(A)^(-1/2) and x = S y it becomes (S A S) y = S b on
C S y = 0, in which no parameter's units appear. Let R be an orthonormal basis of the rows of C S, and P = I - RᵀR.
The pinned matrix M = P S A S P + RᵀR is positive definite if A is so on the subspace, and x = S M⁻¹ P S b.
"""

from libc.math cimport fabs, sqrt
from libc.stdlib cimport free, malloc

from pairstat._kernels.simd cimport add_scaled, dispatched, dot


cdef inline void _project(double* vector, const double[:, ::1] rows, Py_ssize_t count) noexcept nogil:
    """In place, removes the vector's parts along the first `count` of some orthonormal rows."""
    cdef Py_ssize_t size = rows.shape[1], k
    for k in range(count):
        add_scaled(vector, -dot(vector, &rows[k, 0], size), &rows[k, 0], size)


cdef dispatched _standardise(double[:, ::1] matrix, const double[::1] precision, double[::1] scale) noexcept nogil:
    """Adds the precision to the diagonal, which gives A. Then fills in S, and overwrites A with S A S."""
    cdef Py_ssize_t size = scale.shape[0], j, k
    cdef double own
    for j in range(size):
        matrix[j, j] += precision[j]
        scale[j] = 1 / sqrt(fabs(matrix[j, j])) if matrix[j, j] != 0 else 1
    for j in range(size):
        own = scale[j]
        for k in range(size):
            matrix[j, k] = matrix[j, k] * own * scale[k]


cdef void _orthonormalise(double[:, ::1] rows, const double[::1] scale) noexcept nogil:
    """Overwrites C with R, by Gram and Schmidt's method."""
    cdef Py_ssize_t size = scale.shape[0], j, k
    cdef double norm
    for k in range(rows.shape[0]):
        for j in range(size):
            rows[k, j] *= scale[j]
        # Scaling can leave two rows nearly parallel. A second pass removes the rounding of the first.
        _project(&rows[k, 0], rows, k)
        _project(&rows[k, 0], rows, k)
        norm = sqrt(dot(&rows[k, 0], &rows[k, 0], size))
        for j in range(size):
            rows[k, j] /= norm


cdef dispatched _pin_row(double[:, ::1] matrix, const double* row, double* update) noexcept nogil:
    """(I - r rᵀ) M (I - r rᵀ) + r rᵀ, which is M - r uᵀ - u rᵀ for u = M r - (rᵀ M r + 1) r / 2."""
    cdef Py_ssize_t size = matrix.shape[0], j
    for j in range(size):
        update[j] = dot(&matrix[j, 0], row, size)
    add_scaled(update, -(dot(update, row, size) + 1) / 2, row, size)
    for j in range(size):
        add_scaled(&matrix[j, 0], -row[j], update, size)
        add_scaled(&matrix[j, 0], -update[j], row, size)


def pin(double[:, ::1] matrix, const double[::1] precision, double[:, ::1] rows, double[::1] scale):
    """For A = matrix + diag(precision): overwrites `matrix` with M, `rows` (C) with R, and `scale` with S."""
    cdef Py_ssize_t k
    cdef double* update = <double*> malloc((scale.shape[0] + 1) * sizeof(double))
    if update == NULL:
        raise MemoryError
    with nogil:
        _standardise(matrix, precision, scale)
        _orthonormalise(rows, scale)
        for k in range(rows.shape[0]):
            _pin_row(matrix, &rows[k, 0], update)
    free(update)


def scale_and_project(const double[::1] vector, const double[::1] scale, const double[:, ::1] rows, double[::1] out):
    """out = P S vector"""
    cdef Py_ssize_t j
    for j in range(scale.shape[0]):
        out[j] = scale[j] * vector[j]
    if rows.shape[0]:
        _project(&out[0], rows, rows.shape[0])
