"""Dense systems under linear constraints."""

from libc.math cimport fabs

from pairstat._kernels.simd cimport add_scaled, dispatched, dot


cdef dispatched _pin(double[:, ::1] matrix, const double[::1] row, double[::1] half) noexcept nogil:
    cdef Py_ssize_t size = row.shape[0], j
    cdef double scale = 0
    for j in range(size):
        half[j] = dot(&matrix[j, 0], &row[0], size)
        scale += row[j] * row[j] * fabs(matrix[j, j])
    add_scaled(&half[0], -(dot(&half[0], &row[0], size) + (scale if scale > 0 else 1)) / 2, &row[0], size)
    for j in range(size):
        add_scaled(&matrix[j, 0], -row[j], &half[0], size)
        add_scaled(&matrix[j, 0], -half[j], &row[0], size)


def pin(double[:, ::1] matrix, const double[:, ::1] rows, double[::1] scratch):
    """In place, makes each of the orthonormal rows an eigenvector of the symmetric matrix, with a positive value of the
    matrix's own scale, and leaves it as it was on the space orthogonal to them."""
    cdef Py_ssize_t k
    with nogil:
        for k in range(rows.shape[0]):
            _pin(matrix, rows[k], scratch)
