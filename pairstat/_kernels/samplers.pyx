"""Draws of orderings. Each chain has its own stream of random numbers, so threads cannot change a result."""

import numpy as np

from libc.math cimport exp, expm1, log1p
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memmove

from pairstat._kernels.simd cimport dispatched, source, target
from pairstat._kernels.uniforms cimport uniform


def draw_mallows(double concentration, int32_t[::1] orders, const int64_t[::1] offsets, uint64_t[::1] streams):
    """Replaces each ordering by an exact Mallows draw centred on it, by repeated insertion."""
    cdef Py_ssize_t chain, i, back
    cdef int32_t item
    cdef int32_t* order
    cdef double u
    with nogil:
        for chain in range(streams.shape[0]):
            order = &orders[offsets[chain]]
            for i in range(1, offsets[chain + 1] - offsets[chain]):
                u, item = uniform(&streams[chain]), order[i]
                if concentration < 1e-12:
                    back = <Py_ssize_t> (u * (i + 1))
                else:
                    back = <Py_ssize_t> min(-log1p(u * expm1(-concentration * (i + 1))) / concentration, i)
                memmove(order + i - back + 1, order + i - back, back * sizeof(int32_t))
                order[i - back] = item


cdef inline void _accumulate_logs(double* cumulative, Py_ssize_t count) noexcept nogil:
    """Log-weights in, running sums of the weights out."""
    cdef double top = cumulative[0], total = 0
    cdef Py_ssize_t k
    for k in range(count):
        top = max(top, cumulative[k])
    for k in range(count):
        if cumulative[k] > top - 45:
            total += exp(cumulative[k] - top)
        cumulative[k] = total


cdef inline Py_ssize_t _pick(const double* cumulative, Py_ssize_t count, uint64_t* stream) noexcept nogil:
    cdef double level = uniform(stream) * cumulative[count - 1]
    cdef Py_ssize_t first = 0, half
    while count > 1:
        half = count >> 1
        first += half * (cumulative[first + half - 1] <= level)
        count -= half
    return first


cdef inline void _slot_weights(
    source odds, source theta, const int32_t* order, Py_ssize_t others, target cumulative
) noexcept nogil:
    """Running sums of the weights of an item's slots among the others. Two a step halves the chain of products."""
    cdef double weight = 1, total = 1, first, between
    cdef Py_ssize_t k
    cumulative[0] = 1
    for k in range(others >> 1):
        first = odds[order[2 * k]]
        between = weight * first
        weight *= first * odds[order[2 * k + 1]]
        cumulative[2 * k + 1] = total + between
        total += between + weight
        cumulative[2 * k + 2] = total
    if others & 1:
        weight *= odds[order[others - 1]]
        total += weight
        cumulative[others] = total
    if not (total < 1e290 and weight > 1e-290):
        cumulative[0] = 0
        for k in range(others):
            cumulative[k + 1] = cumulative[k] - theta[order[k]]
        _accumulate_logs(cumulative, others + 1)


cdef inline void _rotate(
    const double[:, ::1] theta, int32_t* order, Py_ssize_t size, double* cumulative, int32_t* spare, uint64_t* stream
) noexcept nogil:
    """Draws among the rotations of a stretch. Cyclic preferences have one hump a rotation, which insertions miss."""
    cdef Py_ssize_t start = 0, stop = size, i, k
    cdef double even, odd
    if uniform(stream) < 0.5:
        i, k = <Py_ssize_t> (uniform(stream) * (size + 1)), <Py_ssize_t> (uniform(stream) * (size + 1))
        start, stop = min(i, k), max(i, k)
    order, size = order + start, stop - start
    if size < 4:
        return
    cumulative[0] = 0
    for i in range(size - 1):
        even = odd = 0
        for k in range(size >> 1):
            even += theta[order[i], order[2 * k]]
            odd += theta[order[i], order[2 * k + 1]]
        cumulative[i + 1] = cumulative[i] - even - odd - (size & 1) * theta[order[i], order[size - 1]]
    _accumulate_logs(cumulative, size)
    i = _pick(cumulative, size, stream)
    memcpy(spare, order, size * sizeof(int32_t))
    memcpy(order, spare + i, (size - i) * sizeof(int32_t))
    memcpy(order + size - i, spare, i * sizeof(int32_t))


cdef dispatched _reinsert(
    int32_t item, int32_t* order, Py_ssize_t size, const double* odds, const double* theta, target before, double weight,
    double* cumulative, uint64_t* stream,
) noexcept nogil:
    cdef int32_t at = 0, k
    cdef Py_ssize_t slot
    for k in range(<int32_t> size):
        at |= k & -(order[k] == item)
    memmove(order + at, order + at + 1, (size - 1 - at) * sizeof(int32_t))
    _slot_weights(odds, theta, order, size - 1, cumulative)
    slot = _pick(cumulative, size, stream)
    if before != NULL:
        _tally(before, weight / cumulative[size - 1], order, cumulative, size - 1)
    memmove(order + slot + 1, order + slot, (size - 1 - slot) * sizeof(int32_t))
    order[slot] = item


cdef inline void _tally(target row, double scale, const int32_t* order, source cumulative, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double[4] sums
    # Four loads before four stores: the processor cannot know that the items differ.
    for i in range(n >> 2):
        for k in range(4):
            sums[k] = row[order[4 * i + k]] + scale * cumulative[4 * i + k]
        for k in range(4):
            row[order[4 * i + k]] = sums[k]
    for i in range(n & ~3, n):
        row[order[i]] += scale * cumulative[i]


def sweep(
    const double[:, ::1] theta, const double[:, ::1] odds, const int32_t[::1] members, int32_t[::1] orders,
    const int64_t[::1] offsets, uint64_t[::1] streams, const double[::1] weights, double[:, ::1] before,
):
    """Takes each item of each chain out, and puts it back at a slot drawn from its exact conditional.

    `odds` is exp(-theta). Unless `before` is None, before[j, k] gains the chain's weight times the conditional
    probability, at j's move, that j precedes k. That has far less noise than the order drawn.
    """
    cdef double[::1] cumulative = np.empty(theta.shape[0] + 1)
    cdef int32_t[::1] spare = np.empty(theta.shape[0], np.int32)
    cdef Py_ssize_t batch, chain, move, size, longest, stop
    cdef int32_t item
    cdef bint counting = before is not None
    with nogil:
        # A batch of chains moves the same item in turn, while that item's rows are in the cache.
        for batch in range(0, streams.shape[0], 16):
            stop, longest = min(batch + 16, streams.shape[0]), 0
            for chain in range(batch, stop):
                longest = max(longest, offsets[chain + 1] - offsets[chain])
            for move in range(longest):
                for chain in range(batch, stop):
                    size = offsets[chain + 1] - offsets[chain]
                    if move < size:
                        item = members[offsets[chain] + move]
                        _reinsert(
                            item, &orders[offsets[chain]], size, &odds[item, 0], &theta[item, 0],
                            &before[item, 0] if counting else NULL, weights[chain], &cumulative[0], &streams[chain],
                        )
            for chain in range(batch, stop):
                if uniform(&streams[chain]) < 0.2:
                    size = offsets[chain + 1] - offsets[chain]
                    _rotate(theta, &orders[offsets[chain]], size, &cumulative[0], &spare[0], &streams[chain])
