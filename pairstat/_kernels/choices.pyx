"""The Plackett-Luce likelihood of ragged orderings, with ties read as orders that were not observed."""

import numpy as np

from libc.math cimport exp, expm1, log, sqrt
from libc.stdint cimport int32_t, int64_t


cdef double _tied_block(
    const double* worth, Py_ssize_t size, double rest, double* slope, double* bend, double* share
) noexcept nogil:
    """log P(the block comes before the rest), with its gradient and Hessian in the block's abilities.

    Items arrive after exponential times, so P = ∫ exp(-t) Π (1 - exp(-t worth / rest)) dt. In log t the integrand
    is smooth and dies fast on both sides, and the trapezoid rule is exact to rounding.
    """
    cdef double step = 0.25 / sqrt(max(1.0, size / 4.0)), at = log(45.0 + 3 * size), top = -1e300, total = 0
    cdef double height = 0, mass, z, shrink
    cdef Py_ssize_t j, k
    for j in range(size):
        slope[j] = 0
    for j in range(size * size):
        bend[j] = 0
    while height > top - 38:
        height = at - exp(at)
        for j in range(size):
            z = exp(at) * worth[j] / rest
            mass = -expm1(-z)
            height += log(mass)
            share[j] = z * exp(-z) / mass
        if height > top:
            shrink, top = exp(top - height), height
            total *= shrink
            for j in range(size):
                slope[j] *= shrink
            for j in range(size * size):
                bend[j] *= shrink
        mass = exp(height - top)
        total += mass
        for j in range(size):
            slope[j] += mass * share[j]
            bend[j * size + j] += mass * share[j] * (1 - share[j] - exp(at) * worth[j] / rest)
            for k in range(size):
                bend[j * size + k] += mass * share[j] * share[k]
        at -= step
    for j in range(size):
        slope[j] /= total
    for j in range(size):
        for k in range(size):
            bend[j * size + k] = bend[j * size + k] / total - slope[j] * slope[k]
    return top + log(total * step)


def plackett_luce(
    const double[::1] abilities, const int32_t[::1] entries, const unsigned char[::1] tied, const int64_t[::1] offsets,
    const double[::1] weights, Py_ssize_t largest_tie, double[::1] log_probability, double[::1] score,
    double[::1] diagonal, double[:, ::1] curvature,
):
    """Fills each ordering's log-probability and each entry's score, and adds up the weighted information.

    Its diagonal goes to `diagonal`. Unless `curvature` is None, that gets each other entry on one side or the other.
    """
    cdef Py_ssize_t p = abilities.shape[0], row, start, length, at, end, size, j, k
    cdef double[::1] worth = np.empty(p), rest = np.empty(p + 1), slope = np.empty(largest_tie)
    cdef double[::1] share = np.empty(largest_tie), bend = np.empty(largest_tie * largest_tie)
    cdef double top, value, product, pull, spread, weight, total, across, all_across, later
    cdef bint dense = curvature is not None
    cdef const int32_t* item
    with nogil:
        for row in range(weights.shape[0]):
            start, length, weight = offsets[row], offsets[row + 1] - offsets[row], weights[row]
            item, top = &entries[start], -1e300
            for j in range(length):
                top = max(top, abilities[item[j]])
            rest[length] = 0
            for j in range(length - 1, -1, -1):
                worth[j] = exp(abilities[item[j]] - top)
                rest[j] = rest[j + 1] + worth[j]
            # `pull` and `spread` sum what earlier choices add to the score and the Hessian of each later item.
            value, product, pull, spread, at = 0, 1, 0, 0, 0
            while at < length:
                end = at + 1
                while end < length and tied[start + end]:
                    end += 1
                size = end - at
                for j in range(at, end):
                    score[start + j] = -pull * worth[j]
                    diagonal[item[j]] += weight * worth[j] * (pull - spread * worth[j])
                    for k in range(j + 1, end if dense else 0):
                        curvature[item[j], item[k]] -= weight * spread * worth[j] * worth[k]
                if end == length:
                    break
                if size == 1:
                    slope[0] = rest[end] / rest[at]
                    bend[0] = -slope[0] * worth[at] / rest[at]
                    product *= worth[at] / rest[at]
                    if product < 1e-100:
                        value, product = value + log(product), 1
                else:
                    value += _tied_block(&worth[at], size, rest[end], &slope[0], &bend[0], &share[0])
                total = all_across = 0
                for j in range(size):
                    across = 0
                    for k in range(size):
                        across += bend[j * size + k]
                        if dense and k > j:
                            curvature[item[at + j], item[at + k]] -= weight * bend[j * size + k]
                    score[start + at + j] += slope[j]
                    diagonal[item[at + j]] -= weight * bend[j * size + j]
                    later = weight * (across / rest[end] - spread * worth[at + j])
                    for k in range(end, length if dense else 0):
                        curvature[item[at + j], item[k]] += later * worth[k]
                    total += slope[j]
                    all_across += across
                pull += total / rest[end]
                spread += (all_across + total) / rest[end] / rest[end]
                at = end
            log_probability[row] = value + log(product)
