"""The memory of limited-memory BFGS."""

import numpy as np

from pairstat._kernels.simd cimport add_scaled, dispatched, dot


cdef dispatched _project(
    double* vector, const double* along, const double* onto, double scale, double offset, Py_ssize_t n, double* amount
) noexcept nogil:
    amount[0] = scale * dot(along, vector, n)
    add_scaled(vector, offset - amount[0], onto, n)


cdef class Secants:
    """The latest steps and the changes in the gradient that they made."""

    cdef double[:, ::1] steps, changes
    cdef double[::1] inverses, amounts
    cdef Py_ssize_t newest
    cdef public Py_ssize_t count

    def __init__(self, Py_ssize_t capacity, Py_ssize_t size):
        self.steps, self.changes = np.empty((capacity, size)), np.empty((capacity, size))
        self.inverses, self.amounts = np.empty(capacity), np.empty(capacity)
        self.newest, self.count = capacity - 1, 0

    def remember(self, const double[::1] step, const double[::1] change):
        """Keeps the pair if its curvature is positive, and returns that curvature."""
        cdef Py_ssize_t n = self.steps.shape[1]
        cdef double curvature = dot(&step[0], &change[0], n)
        if curvature > 1e-300:
            self.newest = (self.newest + 1) % self.steps.shape[0]
            self.count = min(self.count + 1, self.steps.shape[0])
            self.steps[self.newest, :] = step
            self.changes[self.newest, :] = change
            self.inverses[self.newest] = 1 / curvature
        return curvature

    def first_loop(self, double[::1] vector):
        """In place, the half of the inverse Hessian's product that comes before the initial metric."""
        cdef Py_ssize_t age, at, capacity = self.steps.shape[0]
        with nogil:
            for age in range(self.count):
                at = (self.newest - age + capacity) % capacity
                _project(
                    &vector[0], &self.steps[at, 0], &self.changes[at, 0], self.inverses[at], 0, self.steps.shape[1],
                    &self.amounts[at],
                )

    def second_loop(self, double[::1] vector):
        """In place, the half that comes after it."""
        cdef Py_ssize_t age, at, capacity = self.steps.shape[0]
        cdef double unused
        with nogil:
            for age in range(self.count - 1, -1, -1):
                at = (self.newest - age + capacity) % capacity
                _project(
                    &vector[0], &self.changes[at, 0], &self.steps[at, 0], self.inverses[at], self.amounts[at],
                    self.steps.shape[1], &unused,
                )
