"""Proximal steps of a lasso on pairs. Pair e joins the items first[e] and second[e]."""

import numpy as np

from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int64_t

from pairstat._kernels.simd cimport dispatched, dot

# A pivot below this share of its diagonal entry is zero but for rounding.
cdef double ZERO_PIVOT = 1e-11
# A line search ends when its next correction would be below this share of the step.
cdef double LINE_TOLERANCE = 1e-6
# Shifts that move by less than this have reached the rounding error of γ.
cdef double NEGLIGIBLE_STEP = 1e-14
# The relative rounding error of a run's sum.
cdef double ROUNDING = 1e-15

# Every search here is on a piecewise linear function, and ends once it finds the right piece. That takes a few steps;
# the limits only end a search that rounding has spoilt.
cdef enum:
    MAX_NEWTON_STEPS = 100
    MAX_LINE_STEPS = 30
    MAX_MULTIPLIER_STEPS = 200


cdef inline double _soft_threshold(double value, double threshold) noexcept nogil:
    """The value moved towards zero by the threshold, but not past it."""
    return value - min(max(value, -threshold), threshold)


cdef inline bint _same_sign(double one, double other) noexcept nogil:
    return (one > 0) == (other > 0) and (one < 0) == (other < 0)


cdef dispatched _solve_in_place(double* matrix, double* vector, Py_ssize_t size) noexcept nogil:
    """vector ← matrix⁻¹ vector, by Cholesky on the lower triangle. A pivot that vanishes holds its unknown at zero."""
    cdef Py_ssize_t i, j
    cdef double pivot
    cdef double* row
    # The factor L, with reciprocals on its diagonal; and with each of its rows, one entry of L⁻¹ vector.
    for i in range(size):
        row = matrix + i * size
        for j in range(i):
            row[j] = (row[j] - dot(row, matrix + j * size, j)) * matrix[j * size + j]
        pivot = row[i] - dot(row, row, i)
        row[i] = 1 / sqrt(pivot) if pivot > ZERO_PIVOT * row[i] else 0
        vector[i] = (vector[i] - dot(row, vector, i)) * row[i]
    # Back substitution in L'.
    for i in range(size - 1, -1, -1):
        row = matrix + i * size
        vector[i] *= row[i]
        for j in range(i):
            vector[j] -= row[j] * vector[i]


cdef struct ShiftProblem:
    # The arguments of shrink_with_shifts.
    Py_ssize_t n_pairs
    Py_ssize_t n_items
    const int64_t* first
    const int64_t* second
    const double* start
    const double* gradient
    const double* curvature
    const double* thresholds
    double shift_curvature
    double ridge


cdef void _best_gamma(ShiftProblem problem, const double* shifts, double* targets, double* gamma) noexcept nogil:
    """The best γ for these shifts, and the targets: curvature × what γ would be without its penalty."""
    cdef Py_ssize_t e
    cdef double shifted_start
    for e in range(problem.n_pairs):
        shifted_start = problem.start[e] - shifts[problem.first[e]] + shifts[problem.second[e]]
        targets[e] = problem.curvature[e] * shifted_start - problem.gradient[e]
        gamma[e] = _soft_threshold(targets[e], problem.thresholds[e]) / problem.curvature[e]


cdef void _newton_step(
    ShiftProblem problem, const double* shifts, const double* gamma, double* hessian, double* step
) noexcept nogil:
    """Newton's step in the shifts. `hessian` is room for items × items numbers."""
    cdef Py_ssize_t size = problem.n_items
    cdef Py_ssize_t e, j, k
    cdef double weight, derivative
    for j in range(size):
        for k in range(j):
            hessian[j * size + k] = 0
        hessian[j * size + j] = problem.ridge
        step[j] = -problem.ridge * shifts[j]
    for e in range(problem.n_pairs):
        j = problem.first[e]
        k = problem.second[e]
        # The Hessian is a Laplacian. A γ that is not at zero follows the shifts, and so adds little to it.
        weight = problem.curvature[e] * (problem.shift_curvature + (gamma[e] == 0))
        hessian[j * size + j] += weight
        hessian[k * size + k] += weight
        hessian[max(j, k) * size + min(j, k)] -= weight
        derivative = problem.curvature[e] * (
            gamma[e] - problem.start[e] + (1 + problem.shift_curvature) * (shifts[j] - shifts[k])
        )
        step[j] -= derivative
        step[k] += derivative
    _solve_in_place(hessian, step, size)


cdef bint _keeps_signs(
    ShiftProblem problem, const double* targets, const double* gamma, const double* step
) noexcept nogil:
    """Whether the whole step leaves each penalised γ its sign or its zero. If so, it ends at the optimum."""
    cdef Py_ssize_t e
    cdef double target
    for e in range(problem.n_pairs):
        target = targets[e] - problem.curvature[e] * (step[problem.first[e]] - step[problem.second[e]])
        if problem.thresholds[e] > 0 and not _same_sign(_soft_threshold(target, problem.thresholds[e]), gamma[e]):
            return False
    return True


cdef double _line_search(
    ShiftProblem problem, const double* shifts, const double* targets, const double* step
) noexcept nogil:
    """The best step size up to 1, by Newton's method in a bracket. The derivative is piecewise linear and rises."""
    cdef double step_size = 1
    cdef double low = 0
    cdef double high = 1
    cdef double derivative, curvature, pair_step, pair_shift, shrunk, offset
    cdef Py_ssize_t e, j, _
    for _ in range(MAX_LINE_STEPS):
        derivative = 0
        curvature = 0
        for j in range(problem.n_items):
            derivative += problem.ridge * step[j] * (shifts[j] + step_size * step[j])
            curvature += problem.ridge * step[j] * step[j]
        for e in range(problem.n_pairs):
            pair_step = step[problem.first[e]] - step[problem.second[e]]
            pair_shift = shifts[problem.first[e]] - shifts[problem.second[e]] + step_size * pair_step
            # shrunk is curvature × γ at this step size.
            shrunk = _soft_threshold(targets[e] - step_size * problem.curvature[e] * pair_step, problem.thresholds[e])
            offset = (1 + problem.shift_curvature) * pair_shift - problem.start[e]
            derivative += pair_step * (shrunk + problem.curvature[e] * offset)
            curvature += pair_step * pair_step * problem.curvature[e] * (problem.shift_curvature + (shrunk == 0))
        if derivative > 0:
            high = step_size
        else:
            low = step_size
        if low == 1 or not fabs(derivative) > LINE_TOLERANCE * step_size * curvature:
            break
        step_size -= derivative / curvature
        if not low < step_size < high:
            step_size = (low + high) / 2
    return step_size


def shrink_with_shifts(
    const int64_t[::1] first, const int64_t[::1] second, const double[::1] start, const double[::1] gradient,
    const double[::1] curvature, const double[::1] thresholds, Py_ssize_t size, double shift_curvature, double ridge,
):
    """The γ that, with the best shifts a of the `size` items, minimises

        gradient·(γ - start) + Σ thresholds |γ| + ½ Σ curvature ((γ - start + Δa)² + shift_curvature Δa²) + ½ ridge Σ a²

    where Δa = a[first] - a[second]. Given a, γ is a soft threshold; what is left is a Huber loss in a, which Newton's
    method solves exactly as soon as the pattern of zeros stops changing.
    """
    cdef ShiftProblem problem = ShiftProblem(
        n_pairs=start.shape[0], n_items=size, first=&first[0], second=&second[0], start=&start[0],
        gradient=&gradient[0], curvature=&curvature[0], thresholds=&thresholds[0], shift_curvature=shift_curvature,
        ridge=ridge,
    )
    result = np.empty(problem.n_pairs)
    cdef double[::1] gamma = result
    cdef double[::1] targets = np.empty(problem.n_pairs)
    cdef double[::1] shifts = np.zeros(size)
    cdef double[::1] step = np.empty(size)
    cdef double[::1] hessian = np.empty(size * size)
    cdef double step_size, longest
    cdef bint is_exact
    cdef Py_ssize_t j, _
    with nogil:
        _best_gamma(problem, &shifts[0], &targets[0], &gamma[0])
        for _ in range(MAX_NEWTON_STEPS):
            _newton_step(problem, &shifts[0], &gamma[0], &hessian[0], &step[0])
            is_exact = _keeps_signs(problem, &targets[0], &gamma[0], &step[0])
            step_size = 1 if is_exact else _line_search(problem, &shifts[0], &targets[0], &step[0])
            longest = 0
            for j in range(size):
                shifts[j] += step_size * step[j]
                longest = max(longest, fabs(step_size * step[j]))
            _best_gamma(problem, &shifts[0], &targets[0], &gamma[0])
            if is_exact or longest < NEGLIGIBLE_STEP:
                break
    return result


cdef void _shrink_run(
    const double* targets, const double* curvature, const double* thresholds, Py_ssize_t size, double* gamma
) noexcept nogil:
    """One run of shrink_to_zero_sums, into a `gamma` of zeros.

    Given the constraint's Lagrange multiplier, γ is a soft threshold. Its sum falls as the multiplier rises, and the
    root is found by Newton's method within a bracket.
    """
    cdef double low = INFINITY
    cdef double high = -INFINITY
    cdef double multiplier, total, rate_of_fall, magnitude
    cdef Py_ssize_t e, _
    # At `low` no γ is negative, and at `high` none is positive.
    for e in range(size):
        low = min(low, curvature[e] * targets[e] + thresholds[e])
        high = max(high, curvature[e] * targets[e] - thresholds[e])
    if low >= high:
        # Some multiplier leaves every γ at zero.
        return

    multiplier = (low + high) / 2
    for _ in range(MAX_MULTIPLIER_STEPS):
        total = 0
        rate_of_fall = 0
        magnitude = 0
        for e in range(size):
            gamma[e] = _soft_threshold(curvature[e] * targets[e] - multiplier, thresholds[e]) / curvature[e]
            total += gamma[e]
            # Products in place of branches, which would be mispredicted.
            rate_of_fall += (gamma[e] != 0) / curvature[e]
            magnitude += (gamma[e] != 0) * fabs(targets[e])
        if not fabs(total) > ROUNDING * magnitude:
            return
        if total > 0:
            low = multiplier
        else:
            high = multiplier
        multiplier += total / rate_of_fall
        if not low < multiplier < high:
            multiplier = (low + high) / 2


def shrink_to_zero_sums(
    const double[::1] targets, const double[::1] curvature, const double[::1] thresholds, const int64_t[::1] offsets
):
    """The γ that minimises ½ Σ curvature (γ - targets)² + Σ thresholds |γ| and sums to zero between two offsets."""
    result = np.zeros(targets.shape[0])
    cdef double[::1] gamma = result
    cdef Py_ssize_t run, start
    with nogil:
        for run in range(offsets.shape[0] - 1):
            start = offsets[run]
            _shrink_run(&targets[start], &curvature[start], &thresholds[start], offsets[run + 1] - start, &gamma[start])
    return result
