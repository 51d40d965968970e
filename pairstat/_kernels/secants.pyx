"""The memory of limited-memory BFGS, and its two-loop recursion: Nocedal and Wright (2006), algorithm 7.4.

A secant pair is a step s and the change y that it made in the gradient. Its curvature is sᵀy, and ρ = 1 / sᵀy.
"""

import numpy as np

from pairstat._kernels.simd cimport add_scaled, dispatched, dot

# A pair with less curvature is not kept: it would make the inverse Hessian indefinite, or ρ overflow.
cdef double LEAST_CURVATURE = 1e-300


cdef dispatched _first_update(
    double* vector, const double* step, const double* change, double rho, Py_ssize_t size, double* alpha
) noexcept nogil:
    """α = ρ sᵀq, and then q ← q - α y."""
    alpha[0] = rho * dot(step, vector, size)
    add_scaled(vector, -alpha[0], change, size)


cdef dispatched _second_update(
    double* vector, const double* step, const double* change, double rho, Py_ssize_t size, double alpha
) noexcept nogil:
    """β = ρ yᵀr, and then r ← r + (α - β) s."""
    cdef double beta = rho * dot(change, vector, size)
    add_scaled(vector, alpha - beta, step, size)


cdef class Secants:
    """The latest `count` secant pairs, in a ring that holds `capacity`. Setting `count` to 0 forgets them."""

    cdef double[:, ::1] steps, changes
    cdef double[::1] rhos, alphas
    cdef Py_ssize_t capacity, size, newest
    cdef public Py_ssize_t count

    def __init__(self, Py_ssize_t capacity, Py_ssize_t size):
        self.steps = np.empty((capacity, size))
        self.changes = np.empty((capacity, size))
        self.rhos = np.empty(capacity)
        self.alphas = np.empty(capacity)
        self.capacity = capacity
        self.size = size
        self.newest = capacity - 1
        self.count = 0

    def remember(self, const double[::1] step, const double[::1] change):
        """Keeps the pair if its curvature is positive, and returns that curvature."""
        cdef double curvature = dot(&step[0], &change[0], self.size)
        if curvature > LEAST_CURVATURE:
            self.newest = (self.newest + 1) % self.capacity
            self.count = min(self.count + 1, self.capacity)
            self.steps[self.newest, :] = step
            self.changes[self.newest, :] = change
            self.rhos[self.newest] = 1 / curvature
        return curvature

    def first_loop(self, double[::1] vector):
        """In place, the half of the product with the inverse Hessian that comes before the initial one."""
        cdef Py_ssize_t age, k
        with nogil:
            for age in range(self.count):
                k = (self.newest - age + self.capacity) % self.capacity
                _first_update(
                    &vector[0], &self.steps[k, 0], &self.changes[k, 0], self.rhos[k], self.size, &self.alphas[k]
                )

    def second_loop(self, double[::1] vector):
        """In place, the half that comes after it. It uses the α that `first_loop` left."""
        cdef Py_ssize_t age, k
        with nogil:
            for age in range(self.count - 1, -1, -1):
                k = (self.newest - age + self.capacity) % self.capacity
                _second_update(
                    &vector[0], &self.steps[k, 0], &self.changes[k, 0], self.rhos[k], self.size, self.alphas[k]
                )
