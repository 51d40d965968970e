"""The exact normaliser by recursion over subsets: Z(S) = Σ_j Z(S - j) Π_k weights[k, j].

`weights[k, j]` is at most 1 and weighs k coming before j. A set has at most 25 items.

A subset's low bits are its place in a row of the table, and its high bits are the row. A product over its members is
then a number for the row times a vector along it, and all but the three lowest bits become vector arithmetic.
"""

import numpy as np

from libc.math cimport log
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from pairstat._kernels.simd cimport add_scaled, dispatched, source, target

cdef enum:
    MOST = 32
    # The masses of 25 items by their 8, 9 and 8 bits, and two rows.
    SCRATCH = 25 * 1024 + 512

# With weights of at most 1, what underflows is negligible beside a Z above this.
cdef double SMALLEST = 1e-200


cdef struct Layout:
    int size
    # For the low, middle and high bits: how many there are, and for each item a product by subset.
    int[3] bits
    double* products[3]
    double* values


cdef Py_ssize_t _lay_out(Layout* table, int size, double* space) noexcept nogil:
    """Cuts `space` into the table's arrays, and returns how much that takes."""
    cdef Py_ssize_t used = 0
    cdef int part
    table.size = size = max(size, 3)
    table.bits[0] = max(3, min(8, 2 * size // 3))
    table.bits[1] = (size - table.bits[0] + 1) // 2
    table.bits[2] = size - table.bits[0] - table.bits[1]
    for part in range(3):
        table.products[part] = space + used
        used += (size << table.bits[part]) + 7 & ~7
    table.values = space + used
    return used + (1LL << size)


cdef double[::1] _aligned(Py_ssize_t length):
    cdef double[::1] space = np.empty(length + 8)
    return space[-<size_t> &space[0] % 64 // 8 :]


cdef dispatched _fill_products(Layout* table, const double* weights) noexcept nogil:
    cdef int part, j, k, first = 0
    cdef Py_ssize_t s, half
    cdef double weight
    cdef double* row
    for part in range(3):
        for j in range(table.size):
            row = table.products[part] + (j << table.bits[part])
            row[0] = 1
            for k in range(table.bits[part]):
                # No item follows a set that holds it, so a loop along a row need not skip those.
                half, weight = 1 << k, weights[(first + k) * MOST + j] * (part > 0 or k != j)
                for s in range(half):
                    row[half + s] = row[s] * weight
        first += table.bits[part]


cdef inline void _row_scales(const Layout* table, Py_ssize_t row, double* scales) noexcept nogil:
    cdef Py_ssize_t middle = row & ((1 << table.bits[1]) - 1), high = row >> table.bits[1]
    cdef int j
    for j in range(table.size):
        scales[j] = table.products[1][(j << table.bits[1]) + middle] * table.products[2][(j << table.bits[2]) + high]


cdef inline void _push(target out, double scale, source along, source earlier, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, k
    for i in range(n >> 3):
        for k in range(8):
            out[8 * i + k] += scale * along[8 * i + k] * earlier[8 * i + k]


cdef inline double _weigh(
    target mass, double scale, source along, source later, source head, Py_ssize_t n, target out, bint pushes
) noexcept nogil:
    """Adds each step's mass, and returns their total. If it `pushes`, it also does what `_push` does."""
    cdef Py_ssize_t i, k
    cdef double term
    cdef double[8] sums
    for k in range(8):
        sums[k] = 0
    for i in range(n >> 3):
        for k in range(8):
            term = scale * along[8 * i + k] * later[8 * i + k]
            if pushes:
                out[8 * i + k] += term
            term *= head[8 * i + k]
            mass[8 * i + k] += term
            sums[k] += term
    return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))


cdef inline void _forward_eight(target f, source a, source b, source c, double x, double y, double z) noexcept nogil:
    cdef double f0 = f[0]
    cdef double f1 = f[1] + x * a[0] * f0, f2 = f[2] + y * b[0] * f0, f4 = f[4] + z * c[0] * f0
    cdef double f3 = f[3] + x * a[2] * f2 + y * b[1] * f1
    cdef double f5 = f[5] + x * a[4] * f4 + z * c[1] * f1
    cdef double f6 = f[6] + y * b[4] * f4 + z * c[2] * f2
    f[7] += x * a[6] * f6 + y * b[5] * f5 + z * c[3] * f3
    f[1], f[2], f[3], f[4], f[5], f[6] = f1, f2, f3, f4, f5, f6


cdef inline void _backward_eight(target t, source a, source b, source c, double x, double y, double z) noexcept nogil:
    cdef double t7 = t[7]
    cdef double t6 = t[6] + x * a[6] * t7, t5 = t[5] + y * b[5] * t7, t3 = t[3] + z * c[3] * t7
    cdef double t4 = t[4] + x * a[4] * t5 + y * b[4] * t6
    cdef double t2 = t[2] + x * a[2] * t3 + z * c[2] * t6
    cdef double t1 = t[1] + y * b[1] * t3 + z * c[1] * t5
    t[0] += x * a[0] * t1 + y * b[0] * t2 + z * c[0] * t4
    t[1], t[2], t[3], t[4], t[5], t[6] = t1, t2, t3, t4, t5, t6


cdef inline int _lowest_bit(Py_ssize_t multiple_of_eight) noexcept nogil:
    cdef int bit = 3
    while not multiple_of_eight >> bit & 1:
        bit += 1
    return bit


cdef dispatched _forward(const Layout* table, Py_ssize_t first_row, Py_ssize_t stop) noexcept nogil:
    """values[S] = Z(S)"""
    cdef int low = table.bits[0], j
    cdef Py_ssize_t width = 1 << low, row, at, span
    cdef double[MOST] scales
    cdef double* along = table.products[0]
    cdef double* f
    for row in range(first_row, stop):
        _row_scales(table, row, scales)
        f = table.values + row * width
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
            _forward_eight(
                f + at, along + at, along + width + at, along + 2 * width + at, scales[0], scales[1], scales[2]
            )


cdef inline void _add_to_row(const Layout* table, double** masses, Py_ssize_t row, int j, double total) noexcept nogil:
    masses[1][(j << table.bits[1]) + (row & ((1 << table.bits[1]) - 1))] += total
    masses[2][(j << table.bits[2]) + (row >> table.bits[1])] += total


cdef dispatched _backward(
    const Layout* table, Py_ssize_t first_row, Py_ssize_t stop, const int64_t* masks, const double* counts,
    Py_ssize_t n_sets, double* scratch, double* before,
) noexcept nogil:
    """The mass of every step "j comes straight after the set S", summed into pairs.

    Z(S) is needed at S alone, so the weight of going on from S replaces it. `masks` are sorted, none past `stop`.
    """
    cdef int low = table.bits[0], j, k, part, first = 0
    cdef Py_ssize_t width = 1 << low, row, at, start, block, n_masses = table.values - table.products[0]
    cdef double[MOST] scales
    cdef double total
    cdef double* along = table.products[0]
    cdef double* masses[3]
    cdef double* mass = scratch
    cdef double* t = scratch + n_masses
    cdef double* f
    memset(scratch, 0, (n_masses + 2 * width) * sizeof(double))
    for part in range(3):
        masses[part] = scratch + (table.products[part] - along)
    for row in range(stop - 1, first_row - 1, -1):
        _row_scales(table, row, scales)
        f = table.values + row * width
        memset(t, 0, width * sizeof(double))
        while n_sets and masks[n_sets - 1] >> low == row:
            n_sets -= 1
            t[masks[n_sets] - row * width] += counts[n_sets] / f[masks[n_sets] - row * width]
        for j in range(low, table.size):
            if not row >> (j - low) & 1:
                total = _weigh(mass + j * width, scales[j], along + j * width, f + (1LL << j), f, width, t, True)
                _add_to_row(table, masses, row, j, total)
        for block in range(width >> 3, 0, -1):
            at = 8 * block - 8
            if at + 8 < width:
                j = _lowest_bit(at + 8)
                start = at + 8 - (1 << j)
                _push(t + start, scales[j], along + j * width + start, t + at + 8, 1 << j)
            _backward_eight(
                t + at, along + at, along + width + at, along + 2 * width + at, scales[0], scales[1], scales[2]
            )
        for j in range(low):
            total = _weigh(mass + j * width, scales[j], along + j * width, t + (1 << j), f, width, NULL, False)
            _add_to_row(table, masses, row, j, total)
        memcpy(f, t, width * sizeof(double))
    for part in range(3):
        for j in range(table.size):
            mass = masses[part] + (j << table.bits[part])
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


cdef void _prepare(
    Layout* table, const double[:, ::1] weights, const int32_t* members, int size, double* space
) noexcept nogil:
    cdef double[MOST * MOST] local
    cdef Py_ssize_t j, k
    _lay_out(table, size, space)
    for j in range(table.size):
        for k in range(table.size):
            local[j * MOST + k] = weights[members[j], members[k]] if j < size and k < size else 1
    _fill_products(table, local)


cdef void _add_pairs(const double* local, const int32_t* members, int size, double[:, ::1] before) noexcept nogil:
    cdef Py_ssize_t j, k
    for j in range(size):
        for k in range(size):
            before[members[j], members[k]] += local[j * MOST + k]


cdef class Table:
    """One table over `members`, in `2 ** split` blocks by their highest bits.

    Going forward, a block needs those with one bit fewer; going backward, those with one more. Others may run at once.
    """

    cdef Layout layout
    cdef double[::1] space
    cdef Py_ssize_t size, rows

    def __init__(self, const double[:, ::1] weights, const int32_t[::1] members, int split):
        self.size = members.shape[0]
        self.space = _aligned(_lay_out(&self.layout, self.size, NULL))
        _prepare(&self.layout, weights, &members[0], self.size, &self.space[0])
        self.rows = 1LL << (self.layout.size - self.layout.bits[0] - split)

    def forward(self, Py_ssize_t block):
        with nogil:
            _forward(&self.layout, block * self.rows, (block + 1) * self.rows)

    def read(self, const int64_t[::1] masks, double[::1] log_z):
        """log Z of those subsets; False if one has underflowed."""
        cdef Py_ssize_t i
        for i in range(masks.shape[0]):
            if not self.layout.values[masks[i]] > SMALLEST:
                return False
            log_z[i] = log(self.layout.values[masks[i]])
        return True

    def backward(self, Py_ssize_t block, const int64_t[::1] masks, const double[::1] counts):
        """This block's part of the sum of count × P(k before j), over subsets sorted by mask."""
        cdef double[::1] scratch = _aligned(SCRATCH)
        result = np.empty((MOST, MOST))
        cdef double[:, ::1] before = result
        cdef Py_ssize_t stop = (block + 1) * self.rows, n_sets = masks.shape[0]
        with nogil:
            while n_sets and masks[n_sets - 1] >> self.layout.bits[0] >= stop:
                n_sets -= 1
            _backward(
                &self.layout, stop - self.rows, stop, &masks[0], &counts[0], n_sets, &scratch[0], &before[0, 0]
            )
        return result[: self.size, : self.size]


def own_tables(
    const double[:, ::1] weights, const int32_t[::1] members, const int64_t[::1] offsets, const double[::1] counts,
    int largest, double[::1] log_z, double[:, ::1] before, bint with_pairs,
):
    """Each set of up to `largest` items from a table of its own. Returns the others, and those whose Z underflows."""
    cdef Layout table
    cdef double[::1] space = _aligned(_lay_out(&table, largest, NULL)), scratch = _aligned(SCRATCH)
    cdef double[MOST * MOST] local
    left_out = np.ones(counts.shape[0], np.uint8)
    cdef unsigned char[::1] is_left = left_out
    cdef Py_ssize_t i, rows
    cdef int size
    cdef int64_t everything
    with nogil:
        for i in range(counts.shape[0]):
            size = offsets[i + 1] - offsets[i]
            if size > largest:
                continue
            _prepare(&table, weights, &members[offsets[i]], size, &space[0])
            everything, rows = (1LL << size) - 1, 1LL << (table.size - table.bits[0])
            _forward(&table, 0, rows)
            if table.values[everything] > SMALLEST:
                log_z[i], is_left[i] = log(table.values[everything]), False
                if with_pairs:
                    _backward(&table, 0, rows, &everything, &counts[i], 1, &scratch[0], local)
                    _add_pairs(local, &members[offsets[i]], size, before)
    return np.flatnonzero(left_out)
