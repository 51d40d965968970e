"""Draws of orderings. Each chain has its own stream of random numbers, so threads cannot change a result."""

import numpy as np

from libc.math cimport exp, expm1, log1p
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memmove

from pairstat._kernels.simd cimport dispatched, source, target
from pairstat._kernels.uniforms cimport uniform

cdef enum:
    # So many chains move the same item in turn, while that item's rows are in the cache.
    BATCH = 16
    # Each rotation of a shorter stretch is one insertion.
    SHORTEST_ROTATED = 4

# Below this concentration, Mallows' model is uniform to rounding, and its inverse distribution function is 0 / 0.
cdef double UNIFORM_BELOW = 1e-12
# A term this far below the largest is lost in the sum's rounding: exp(-45) is 3e-20.
cdef double LOST_IN_ROUNDING = 45
# Products of odds are trusted between these, which are short of overflow and underflow.
cdef double LARGEST_PRODUCT = 1e290
cdef double SMALLEST_PRODUCT = 1e-290
# A rotation costs nearly as much as a sweep, so only this share of the sweeps end with one.
cdef double ROTATING = 0.2
# This share of the rotations take a random stretch, and the others the whole ordering.
cdef double PARTIAL = 0.5


def draw_mallows(double concentration, int32_t[::1] orders, const int64_t[::1] offsets, uint64_t[::1] streams):
    """Replaces each ordering by an exact Mallows draw centred on it, by repeated insertion.

    The i-th item goes back past 0 to i of those before it, with weights exp(-concentration × back): see Doignon,
    Pekeč and Regenwetter (2004). That truncated geometric distribution is drawn by inversion.
    """
    cdef Py_ssize_t chain, i, back
    cdef int32_t item
    cdef int32_t* order
    cdef double u
    with nogil:
        for chain in range(streams.shape[0]):
            order = &orders[offsets[chain]]
            for i in range(1, offsets[chain + 1] - offsets[chain]):
                item = order[i]
                u = uniform(&streams[chain])
                if concentration < UNIFORM_BELOW:
                    back = <Py_ssize_t> (u * (i + 1))
                else:
                    back = <Py_ssize_t> min(-log1p(u * expm1(-concentration * (i + 1))) / concentration, i)
                memmove(order + i - back + 1, order + i - back, back * sizeof(int32_t))
                order[i - back] = item


cdef inline void _accumulate_logs(double* cumulative, Py_ssize_t count) noexcept nogil:
    """Log-weights in, running sums of the weights out."""
    cdef double top = cumulative[0]
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(count):
        top = max(top, cumulative[k])
    for k in range(count):
        if cumulative[k] > top - LOST_IN_ROUNDING:
            total += exp(cumulative[k] - top)
        cumulative[k] = total


cdef inline Py_ssize_t _pick(const double* cumulative, Py_ssize_t count, uint64_t* stream) noexcept nogil:
    """An index drawn from running sums of weights, by a bisection without branches."""
    cdef double level = uniform(stream) * cumulative[count - 1]
    cdef Py_ssize_t first = 0
    cdef Py_ssize_t half
    while count > 1:
        half = count >> 1
        first += half * (cumulative[first + half - 1] <= level)
        count -= half
    return first


cdef inline void _slot_weights(
    source odds, source theta, const int32_t* order, Py_ssize_t others, target cumulative
) noexcept nogil:
    """Running sums of the weights of an item's slots among the others.

    Falling behind item k multiplies its weight by odds[k] = exp(-theta[k]). Two a step halves the chain of products.
    """
    cdef double weight = 1
    cdef double total = 1
    cdef double first, between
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
    # Odds that are too extreme to multiply are NaN, and fail this test too.
    if not (total < LARGEST_PRODUCT and weight > SMALLEST_PRODUCT):
        cumulative[0] = 0
        for k in range(others):
            cumulative[k + 1] = cumulative[k] - theta[order[k]]
        _accumulate_logs(cumulative, others + 1)


cdef inline void _rotate(
    const double[:, ::1] theta, int32_t* order, Py_ssize_t size, double* cumulative, int32_t* spare, uint64_t* stream
) noexcept nogil:
    """Draws among the rotations of a stretch. Cyclic preferences have one hump a rotation, which insertions miss."""
    cdef Py_ssize_t one_end, other_end, shift, i, k
    cdef double even, odd, unpaired
    if uniform(stream) < PARTIAL:
        one_end = <Py_ssize_t> (uniform(stream) * (size + 1))
        other_end = <Py_ssize_t> (uniform(stream) * (size + 1))
        order += min(one_end, other_end)
        size = max(one_end, other_end) - min(one_end, other_end)
    if size < SHORTEST_ROTATED:
        return
    # Each further rotation takes one item from the front to the back, which loses its θ against all the others.
    cumulative[0] = 0
    for i in range(size - 1):
        even = odd = 0
        for k in range(size >> 1):
            even += theta[order[i], order[2 * k]]
            odd += theta[order[i], order[2 * k + 1]]
        unpaired = theta[order[i], order[size - 1]] if size & 1 else 0
        cumulative[i + 1] = cumulative[i] - even - odd - unpaired
    _accumulate_logs(cumulative, size)
    shift = _pick(cumulative, size, stream)
    memcpy(spare, order, size * sizeof(int32_t))
    memcpy(order, spare + shift, (size - shift) * sizeof(int32_t))
    memcpy(order + size - shift, spare, shift * sizeof(int32_t))


cdef dispatched _reinsert(
    int32_t item, int32_t* order, Py_ssize_t size, const double* odds, const double* theta, target before, double weight,
    double* cumulative, uint64_t* stream,
) noexcept nogil:
    """One Gibbs step: takes the item out, and draws its slot given the order of the others."""
    cdef int32_t at = 0
    cdef int32_t k
    cdef Py_ssize_t slot
    # A search without branches, which the compiler can vectorise: the mask is all ones at the item, and else zero.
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
    """The item precedes order[i] if its slot is i or less, which has the weight cumulative[i]."""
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
    cdef Py_ssize_t batch, start, stop, chain, move, size, longest
    cdef int32_t item
    cdef bint counting = before is not None
    with nogil:
        for batch in range((streams.shape[0] + BATCH - 1) // BATCH):
            start = batch * BATCH
            stop = min(start + BATCH, streams.shape[0])
            longest = 0
            for chain in range(start, stop):
                longest = max(longest, offsets[chain + 1] - offsets[chain])
            for move in range(longest):
                for chain in range(start, stop):
                    size = offsets[chain + 1] - offsets[chain]
                    if move < size:
                        item = members[offsets[chain] + move]
                        _reinsert(
                            item, &orders[offsets[chain]], size, &odds[item, 0], &theta[item, 0],
                            &before[item, 0] if counting else NULL, weights[chain], &cumulative[0], &streams[chain],
                        )
            for chain in range(start, stop):
                if uniform(&streams[chain]) < ROTATING:
                    size = offsets[chain + 1] - offsets[chain]
                    _rotate(theta, &orders[offsets[chain]], size, &cumulative[0], &spare[0], &streams[chain])
