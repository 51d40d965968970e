"""The exact normaliser by recursion over subsets: Z(S) = Σ_j Z(S - j) Π_k weights[k, j].

`weights[k, j]` is at most 1 and weighs k coming before j; its diagonal is 1. Each entry point adds
count × P(k before j) of every set to `before[k, j]`.

A subset's low bits are its place in a row of the table, and its high bits are the row. A product over its members is
then a number for the row times a vector along it, and all but the three lowest bits become vector arithmetic.
"""

import numpy as np

from libc.math cimport log
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from pairstat._kernels.simd cimport add_scaled, dispatched, source, target

cdef enum:
    MOST = 32

# With weights of at most 1, what underflows is negligible beside a Z above this.
cdef double SMALLEST = 1e-200


cdef struct Table:
    int size
    # For the low, middle and high bits: how many there are, and for each item a product and a mass by subset.
    int[3] bits
    double* products[3]
    double* masses[3]
    double* head
    double* tail


cdef Py_ssize_t _lay_out(Table* table, int size, double* space) noexcept nogil:
    """Cuts `space` into the table's arrays, and returns how much that takes."""
    cdef Py_ssize_t used = 0
    cdef int part
    table.size = size
    table.bits[0] = max(3, min(8, 2 * size // 3))
    table.bits[1] = (size - table.bits[0] + 1) // 2
    table.bits[2] = size - table.bits[0] - table.bits[1]
    for part in range(3):
        table.products[part] = space + used
        table.masses[part] = space + used + (size << table.bits[part])
        used += (2 * size << table.bits[part]) + 7 & ~7
    table.head = space + used
    # The gap keeps equal places of the two arrays out of one cache set.
    table.tail = table.head + (1LL << size) + 136
    return used + (2LL << size) + 136


cdef double[::1] _space(int size):
    cdef Table table
    cdef Py_ssize_t needed = max([_lay_out(&table, each, NULL) for each in range(3, max(size, 3) + 1)])
    space = np.empty(needed + 8)
    return space[-space.ctypes.data % 64 // 8 :]


cdef inline void _fill_products(Table* table, const double* weights) noexcept nogil:
    cdef int part, j, k, first = 0
    cdef Py_ssize_t s, half
    cdef double* row
    for part in range(3):
        for j in range(table.size):
            row = table.products[part] + (j << table.bits[part])
            row[0] = 1
            for k in range(table.bits[part]):
                half = 1 << k
                for s in range(half):
                    row[half + s] = row[s] * weights[(first + k) * MOST + j]
        first += table.bits[part]


cdef inline void _row_scales(const Table* table, Py_ssize_t row, double* scales) noexcept nogil:
    cdef Py_ssize_t middle = row & ((1 << table.bits[1]) - 1), high = row >> table.bits[1]
    cdef int j
    for j in range(table.size):
        scales[j] = table.products[1][(j << table.bits[1]) + middle] * table.products[2][(j << table.bits[2]) + high]


cdef inline void _push(target out, double scale, source along, source earlier, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, k
    for i in range(n >> 3):
        for k in range(8):
            out[8 * i + k] += scale * along[8 * i + k] * earlier[8 * i + k]


cdef inline void _pull(
    target out, target mass, target lanes, double scale, source along, source later, source head, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double term
    cdef double[8] sums
    for k in range(8):
        sums[k] = lanes[k]
    for i in range(n >> 3):
        for k in range(8):
            term = scale * along[8 * i + k] * later[8 * i + k]
            out[8 * i + k] += term
            term *= head[8 * i + k]
            mass[8 * i + k] += term
            sums[k] += term
    for k in range(8):
        lanes[k] = sums[k]


cdef inline void _forward_eight(target f, source a, source b, source c, double x, double y, double z) noexcept nogil:
    cdef double f0 = f[0]
    cdef double f1 = f[1] + x * a[0] * f0, f2 = f[2] + y * b[0] * f0, f4 = f[4] + z * c[0] * f0
    cdef double f3 = f[3] + x * a[2] * f2 + y * b[1] * f1
    cdef double f5 = f[5] + x * a[4] * f4 + z * c[1] * f1
    cdef double f6 = f[6] + y * b[4] * f4 + z * c[2] * f2
    f[7] += x * a[6] * f6 + y * b[5] * f5 + z * c[3] * f3
    f[1], f[2], f[3], f[4], f[5], f[6] = f1, f2, f3, f4, f5, f6


cdef inline void _backward_eight(
    target t, target mass, target sums, source f, source along, source scales, Py_ssize_t width
) noexcept nogil:
    cdef int place, j
    cdef double term
    cdef double[8] local
    for place in range(8):
        local[place] = t[place]
    for place in range(6, -1, -1):
        for j in range(3):
            if not place >> j & 1:
                term = scales[j] * along[j * width + place] * local[place | 1 << j]
                local[place] += term
                mass[j * width + place] += term * f[place]
                sums[j] += term * f[place]
    for place in range(8):
        t[place] = local[place]


cdef inline int _lowest_bit(Py_ssize_t multiple_of_eight) noexcept nogil:
    cdef int bit = 3
    while not multiple_of_eight >> bit & 1:
        bit += 1
    return bit


cdef dispatched _forward(Table* table, const double* weights) noexcept nogil:
    """head[S] = Z(S)"""
    cdef int low = table.bits[0], j
    cdef Py_ssize_t width = 1 << low, row, at, span
    cdef double[MOST] scales
    cdef double* along = table.products[0]
    cdef double* f
    _fill_products(table, weights)
    for row in range(1LL << (table.size - low)):
        _row_scales(table, row, scales)
        f = table.head + row * width
        memset(f, 0, width * sizeof(double))
        f[0] = row == 0
        for j in range(low, table.size):
            if row >> (j - low) & 1:
                _push(f, scales[j], along + j * width, f - (1LL << j), width)
        for at in range(0, width, 8):
            if at:
                # The span just finished is the span ahead, less one item.
                j = _lowest_bit(at)
                span = 1 << j
                _push(f + at, scales[j], along + j * width + at - span, f + at - span, span)
            _forward_eight(f + at, along + at, along + width + at, along + 2 * width + at, scales[0], scales[1], scales[2])


cdef dispatched _backward(Table* table, double* before) noexcept nogil:
    """From the seeds in `tail`, the mass of every step "j comes straight after the set S", summed into pairs."""
    cdef int low = table.bits[0], j, k, part, first = 0
    cdef Py_ssize_t width = 1 << low, row, at, start, block
    cdef double[MOST] scales
    cdef double[MOST * 8] lanes
    cdef double[3] sums
    cdef double total
    cdef double* along = table.products[0]
    cdef double* mass = table.masses[0]
    cdef double* f
    cdef double* t
    for part in range(3):
        memset(table.masses[part], 0, (table.size << table.bits[part]) * sizeof(double))
    for row in range((1LL << (table.size - low)) - 1, -1, -1):
        _row_scales(table, row, scales)
        f, t = table.head + row * width, table.tail + row * width
        memset(lanes, 0, table.size * 8 * sizeof(double))
        sums[0] = sums[1] = sums[2] = 0
        for j in range(low, table.size):
            if not row >> (j - low) & 1:
                _pull(t, mass + j * width, lanes + 8 * j, scales[j], along + j * width, t + (1LL << j), f, width)
        for block in range(width >> 3, 0, -1):
            at = 8 * block
            if at < width:
                j = _lowest_bit(at)
                start = at - (1 << j)
                _pull(
                    t + start, mass + j * width + start, lanes + 8 * j, scales[j], along + j * width + start, t + at,
                    f + start, 1 << j,
                )
            _backward_eight(t + at - 8, mass + at - 8, sums, f + at - 8, along + at - 8, scales, width)
        for j in range(table.size):
            total = sums[j] if j < 3 else _sum(lanes + 8 * j, 8)
            table.masses[1][(j << table.bits[1]) + (row & ((1 << table.bits[1]) - 1))] += total
            table.masses[2][(j << table.bits[2]) + (row >> table.bits[1])] += total
    for part in range(3):
        for j in range(table.size):
            mass = table.masses[part] + (j << table.bits[part])
            for k in range(table.bits[part] - 1, -1, -1):
                before[(first + k) * MOST + j] = _sum(mass + (1 << k), 1 << k)
                add_scaled(mass, 1, mass + (1 << k), 1 << k)
        first += table.bits[part]


cdef inline double _sum(source values, Py_ssize_t n) noexcept nogil:
    cdef double even = 0, odd = 0
    cdef Py_ssize_t i
    for i in range(n >> 1):
        even += values[2 * i]
        odd += values[2 * i + 1]
    return even + odd + (values[0] if n == 1 else 0)


cdef bint _solve(
    const double[:, ::1] weights, const int32_t* members, int size, const int64_t* masks, const double* counts,
    Py_ssize_t n_sets, double* space, double* log_z, double[:, ::1] before, bint with_pairs,
) noexcept nogil:
    """One table over `members`, read at `masks`. False, with nothing added, if a Z underflows."""
    cdef double[MOST * MOST] local
    cdef Table table
    cdef Py_ssize_t j, k, padded = max(size, 3)
    for j in range(padded):
        for k in range(padded):
            local[j * MOST + k] = weights[members[j], members[k]] if j < size and k < size else 1
    _lay_out(&table, padded, space)
    _forward(&table, local)
    for j in range(n_sets):
        if not table.head[masks[j]] > SMALLEST:
            return False
        log_z[j] = log(table.head[masks[j]])
    if with_pairs:
        memset(table.tail, 0, (1LL << padded) * sizeof(double))
        for j in range(n_sets):
            table.tail[masks[j]] += counts[j] / table.head[masks[j]]
        _backward(&table, local)
        for j in range(size):
            for k in range(size):
                before[members[j], members[k]] += local[j * MOST + k]
    return True


def shared_table(
    const double[:, ::1] weights, const int32_t[::1] members, const int64_t[::1] masks, const double[::1] counts,
    double[::1] log_z, double[:, ::1] before, bint with_pairs,
):
    """All the sets, as bit masks of `members`, from one table. False if a Z underflows."""
    cdef double[::1] space = _space(members.shape[0])
    cdef bint solved
    with nogil:
        solved = _solve(
            weights, &members[0], members.shape[0], &masks[0], &counts[0], masks.shape[0], &space[0], &log_z[0], before,
            with_pairs,
        )
    return solved


def own_tables(
    const double[:, ::1] weights, const int32_t[::1] members, const int64_t[::1] offsets, const double[::1] counts,
    int largest, double[::1] log_z, double[:, ::1] before, bint with_pairs,
):
    """Each set from a table of its own. Returns the sets whose Z underflows."""
    cdef double[::1] space = _space(largest)
    failures = np.zeros(counts.shape[0], np.uint8)
    cdef unsigned char[::1] failed = failures
    cdef Py_ssize_t i
    cdef int size
    cdef int64_t everything
    with nogil:
        for i in range(counts.shape[0]):
            size = offsets[i + 1] - offsets[i]
            everything = (1LL << size) - 1
            failed[i] = not _solve(
                weights, &members[offsets[i]], size, &everything, &counts[i], 1, &space[0], &log_z[i], before, with_pairs
            )
    return np.flatnonzero(failures)
