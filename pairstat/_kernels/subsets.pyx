"""The exact normaliser by recursion over subsets: Z(S) = Σ_j Z(S - j) Π_k weights[k, j], over j and k in S.

`weights[k, j]` is at most 1 and weighs k coming before j. A set has at most 25 items.

The forward pass finds Z. The backward pass finds the weight of going on from S to the end of a counted set,

    onward(S) = count(S) / Z(S) + Σ_j onward(S + j) Π_k weights[k, j],    over j outside S and k in it.

The step "j comes straight after S" has the mass Z(S) Π_k weights[k, j] onward(S + j), which is Σ count × its
probability. Σ count × P(k before j) is the mass of the steps of j from the subsets that hold k.

A subset's low bits are its place in a row of the table, and its high bits are the row. A product over its members is
then a number for the row times a vector along it, and all but the three lowest bits become vector arithmetic.
"""

import numpy as np

from libc.math cimport fabs, log, log1p
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from pairstat._kernels.simd cimport add_scaled, dispatched, source, target

cdef enum:
    # The stride of a set's own square matrices, which have at most 25 rows.
    MOST = 32
    # A subset's bits are cut into three parts. The middle and high ones make up its row.
    LOW = 0
    MIDDLE = 1
    HIGH = 2
    PARTS = 3
    # A row holds at least one block of eight subsets, and is short enough to stay in the fastest cache.
    FEWEST_LOW_BITS = 3
    MOST_LOW_BITS = 8
    # The masses of 25 items by their 8, 9 and 8 bits, and two rows.
    SCRATCH = 25 * 1024 + 512

# With weights of at most 1, what underflows is negligible beside a Z above this.
cdef double SMALLEST = 1e-200
# Closer than this to 1, the rounding of Z would leave log Z with fewer than twelve digits.
cdef double NEAR_ONE = 1e-4


cdef struct Layout:
    int size
    # For each part: how many bits it has, and Π_k weights[k, j] by item j and by the part's subset.
    int[PARTS] bits
    double* products[PARTS]
    # By subset: Z after the forward pass, and onward after the backward pass.
    double* values


cdef Py_ssize_t _lay_out(Layout* table, int size, double* space) noexcept nogil:
    """Cuts `space` into the table's arrays, and returns how much that takes. A tiny set is padded with items."""
    cdef Py_ssize_t used = 0
    cdef int part
    table.size = max(size, <int> FEWEST_LOW_BITS)
    table.bits[LOW] = max(<int> FEWEST_LOW_BITS, min(<int> MOST_LOW_BITS, 2 * table.size // 3))
    table.bits[MIDDLE] = (table.size - table.bits[LOW] + 1) // 2
    table.bits[HIGH] = table.size - table.bits[LOW] - table.bits[MIDDLE]
    for part in range(PARTS):
        table.products[part] = space + used
        # Each array is rounded up to whole cache lines.
        used += ((table.size << table.bits[part]) + 7) & ~7
    table.values = space + used
    return used + (1LL << table.size)


cdef double[::1] _aligned(Py_ssize_t length):
    """Space that starts on a cache line, so that no vector load straddles two."""
    cdef double[::1] space = np.empty(length + 8)
    return space[-<size_t> &space[0] % 64 // 8 :]


cdef inline Py_ssize_t _row_count(const Layout* table) noexcept nogil:
    return 1LL << (table.size - table.bits[LOW])


cdef dispatched _fill_products(Layout* table, const double* weights) noexcept nogil:
    """Each further bit doubles the subsets: those that hold item k are those that do not, times its weight."""
    cdef int part, j, k
    cdef int first = 0
    cdef Py_ssize_t subset, half
    cdef double weight
    cdef double* products
    for part in range(PARTS):
        for j in range(table.size):
            products = table.products[part] + (j << table.bits[part])
            products[0] = 1
            for k in range(table.bits[part]):
                half = 1 << k
                # No item follows a set that holds it. With a zero there, a loop along a row need not skip those.
                weight = 0 if part == LOW and k == j else weights[(first + k) * MOST + j]
                for subset in range(half):
                    products[half + subset] = products[subset] * weight
        first += table.bits[part]


cdef inline Py_ssize_t _middle_at(const Layout* table, Py_ssize_t row, int j) noexcept nogil:
    return (j << table.bits[MIDDLE]) + (row & ((1 << table.bits[MIDDLE]) - 1))


cdef inline Py_ssize_t _high_at(const Layout* table, Py_ssize_t row, int j) noexcept nogil:
    return (j << table.bits[HIGH]) + (row >> table.bits[MIDDLE])


cdef inline void _row_scales(const Layout* table, Py_ssize_t row, double* scales) noexcept nogil:
    """scales[j] = Π_k weights[k, j], over the items k of the row."""
    cdef int j
    for j in range(table.size):
        scales[j] = table.products[MIDDLE][_middle_at(table, row, j)] * table.products[HIGH][_high_at(table, row, j)]


cdef inline void _push(target out, double scale, source along, source values, Py_ssize_t n) noexcept nogil:
    """One item's step for n subsets, a multiple of eight: out += scale × along × values."""
    cdef Py_ssize_t i, k
    for i in range(n >> 3):
        for k in range(8):
            out[8 * i + k] += scale * along[8 * i + k] * values[8 * i + k]


cdef inline double _weigh(
    target mass, double scale, source along, source onward, source z, Py_ssize_t n, target out, bint pushes
) noexcept nogil:
    """Adds each step's mass, and returns their total. If it `pushes`, it also does what `_push` does."""
    cdef Py_ssize_t i, k
    cdef double term
    # Eight running sums, because a compiler may not reorder one.
    cdef double[8] sums
    for k in range(8):
        sums[k] = 0
    for i in range(n >> 3):
        for k in range(8):
            term = scale * along[8 * i + k] * onward[8 * i + k]
            if pushes:
                out[8 * i + k] += term
            term *= z[8 * i + k]
            mass[8 * i + k] += term
            sums[k] += term
    return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))


cdef inline void _forward_eight(target z, source along, Py_ssize_t width, source scales) noexcept nogil:
    """The steps of items 0, 1 and 2, written out for a block of eight subsets. a, b and c are their products."""
    cdef const double* a = along
    cdef const double* b = along + width
    cdef const double* c = along + 2 * width
    cdef double z0 = z[0]
    cdef double z1 = z[1] + scales[0] * a[0] * z0
    cdef double z2 = z[2] + scales[1] * b[0] * z0
    cdef double z4 = z[4] + scales[2] * c[0] * z0
    cdef double z3 = z[3] + scales[0] * a[2] * z2 + scales[1] * b[1] * z1
    cdef double z5 = z[5] + scales[0] * a[4] * z4 + scales[2] * c[1] * z1
    cdef double z6 = z[6] + scales[1] * b[4] * z4 + scales[2] * c[2] * z2
    z[7] += scales[0] * a[6] * z6 + scales[1] * b[5] * z5 + scales[2] * c[3] * z3
    z[1] = z1
    z[2] = z2
    z[3] = z3
    z[4] = z4
    z[5] = z5
    z[6] = z6


cdef inline void _backward_eight(target onward, source along, Py_ssize_t width, source scales) noexcept nogil:
    """The same steps as `_forward_eight`, taken from the largest subset down."""
    cdef const double* a = along
    cdef const double* b = along + width
    cdef const double* c = along + 2 * width
    cdef double o7 = onward[7]
    cdef double o6 = onward[6] + scales[0] * a[6] * o7
    cdef double o5 = onward[5] + scales[1] * b[5] * o7
    cdef double o3 = onward[3] + scales[2] * c[3] * o7
    cdef double o4 = onward[4] + scales[0] * a[4] * o5 + scales[1] * b[4] * o6
    cdef double o2 = onward[2] + scales[0] * a[2] * o3 + scales[2] * c[2] * o6
    cdef double o1 = onward[1] + scales[1] * b[1] * o3 + scales[2] * c[1] * o5
    onward[0] += scales[0] * a[0] * o1 + scales[1] * b[0] * o2 + scales[2] * c[0] * o4
    onward[1] = o1
    onward[2] = o2
    onward[3] = o3
    onward[4] = o4
    onward[5] = o5
    onward[6] = o6


cdef inline int _lowest_bit(Py_ssize_t multiple_of_eight) noexcept nogil:
    cdef int bit = 3
    while not multiple_of_eight >> bit & 1:
        bit += 1
    return bit


cdef dispatched _forward(const Layout* table, Py_ssize_t first_row, Py_ssize_t stop) noexcept nogil:
    """values[S] = Z(S), for the rows from `first_row` to `stop`."""
    cdef int low = table.bits[LOW]
    cdef int j
    cdef Py_ssize_t width = 1 << low
    cdef Py_ssize_t row, at, span
    cdef double[MOST] scales
    cdef double* along = table.products[LOW]
    cdef double* z
    for row in range(first_row, stop):
        _row_scales(table, row, scales)
        z = table.values + row * width
        memset(z, 0, width * sizeof(double))
        if row == 0:
            # The empty set has one ordering.
            z[0] = 1
        # The orderings that end with an item of the row come from an earlier row.
        for j in range(low, table.size):
            if row >> (j - low) & 1:
                _push(z, scales[j], along + j * width, z - (1LL << j), width)
        for at in range(0, width, 8):
            if at:
                # The span just finished is the span ahead, less one item.
                j = _lowest_bit(at)
                span = 1 << j
                _push(z + at, scales[j], along + j * width + at - span, z + at - span, span)
            _forward_eight(z + at, along + at, width, scales)


cdef inline void _add_to_row(const Layout* table, double** masses, Py_ssize_t row, int j, double total) noexcept nogil:
    masses[MIDDLE][_middle_at(table, row, j)] += total
    masses[HIGH][_high_at(table, row, j)] += total


cdef inline void _backward_along_row(double* onward, double* along, Py_ssize_t width, double* scales) noexcept nogil:
    """The steps of the low items, which stay within the row."""
    cdef Py_ssize_t block, at, start
    cdef int j
    for block in range(width >> 3, 0, -1):
        at = 8 * block - 8
        if at + 8 < width:
            # The span just finished is the span ahead, and one item more.
            j = _lowest_bit(at + 8)
            start = at + 8 - (1 << j)
            _push(onward + start, scales[j], along + j * width + start, onward + at + 8, 1 << j)
        _backward_eight(onward + at, along + at, width, scales)


cdef inline double _sum(source values, Py_ssize_t n) noexcept nogil:
    """The total of n values, where n is a power of two."""
    cdef double even = 0
    cdef double odd = 0
    cdef Py_ssize_t i
    for i in range(n >> 1):
        even += values[2 * i]
        odd += values[2 * i + 1]
    return even + odd + (values[0] if n == 1 else 0)


cdef inline void _sum_into_pairs(const Layout* table, double** masses, double* before) noexcept nogil:
    """before[k, j] is the mass of j's steps from the upper half of a part's subsets, which are then folded down."""
    cdef int part, j, k
    cdef int first = 0
    cdef double* mass
    for part in range(PARTS):
        for j in range(table.size):
            mass = masses[part] + (j << table.bits[part])
            for k in range(table.bits[part] - 1, -1, -1):
                before[(first + k) * MOST + j] = _sum(mass + (1 << k), 1 << k)
                add_scaled(mass, 1, mass + (1 << k), 1 << k)
        first += table.bits[part]


cdef dispatched _backward(
    const Layout* table, Py_ssize_t first_row, Py_ssize_t stop, const int64_t* masks, const double* counts,
    Py_ssize_t n_sets, double* scratch, double* before,
) noexcept nogil:
    """values[S] = onward(S), and these rows' part of Σ count × P(k before j).

    Z(S) is needed at S alone, so onward(S) can replace it. `masks` are sorted, and none is past `stop`.
    """
    cdef int low = table.bits[LOW]
    cdef int j, part
    cdef Py_ssize_t width = 1 << low
    cdef Py_ssize_t row, at
    cdef double[MOST] scales
    cdef double total
    cdef double* along = table.products[LOW]
    cdef double* z
    # The scratch holds masses, laid out as the products are; then a row; then zeros for steps that leave the row.
    cdef Py_ssize_t n_masses = table.values - along
    cdef double* masses[PARTS]
    cdef double* onward = scratch + n_masses
    memset(scratch, 0, (n_masses + 2 * width) * sizeof(double))
    for part in range(PARTS):
        masses[part] = scratch + (table.products[part] - along)
    for row in range(stop - 1, first_row - 1, -1):
        _row_scales(table, row, scales)
        z = table.values + row * width
        memset(onward, 0, width * sizeof(double))
        while n_sets and masks[n_sets - 1] >> low == row:
            n_sets -= 1
            at = masks[n_sets] - row * width
            onward[at] += counts[n_sets] / z[at]
        # An item outside the row leads to a later row, where onward has already replaced Z.
        for j in range(low, table.size):
            if not row >> (j - low) & 1:
                total = _weigh(scratch + j * width, scales[j], along + j * width, z + (1LL << j), z, width, onward, True)
                _add_to_row(table, masses, row, j, total)
        _backward_along_row(onward, along, width, scales)
        for j in range(low):
            total = _weigh(scratch + j * width, scales[j], along + j * width, onward + (1 << j), z, width, NULL, False)
            _add_to_row(table, masses, row, j, total)
        memcpy(z, onward, width * sizeof(double))
    _sum_into_pairs(table, masses, before)


cdef inline double _step_weight(const Layout* table, int64_t subset, int j) noexcept nogil:
    """Π_k weights[k, j], over k in the subset."""
    cdef int low = table.bits[LOW]
    cdef Py_ssize_t row = subset >> low
    return (
        table.products[LOW][(j << low) + (subset & ((1 << low) - 1))]
        * table.products[MIDDLE][_middle_at(table, row, j)]
        * table.products[HIGH][_high_at(table, row, j)]
    )


cdef double _log_z(const Layout* table, int64_t subset) noexcept nogil:
    """log Z(S), after the forward pass.

    If one ordering has nearly all the weight, Z is 1 + ε, and a count of 1 / ε would magnify its rounding. Then the
    likeliest last item j is taken off, again and again, and ε is never added to 1:
    log Z(S) = log Z(S - j) + log Π_k weights[k, j] + log1p(the other items' terms / j's term).
    """
    cdef double log_z = 0
    cdef double term, largest, others
    cdef int j, last
    if fabs(table.values[subset] - 1) > NEAR_ONE:
        return log(table.values[subset])
    while subset:
        largest = -1
        others = 0
        last = 0
        for j in range(table.size):
            if subset >> j & 1:
                term = table.values[subset ^ (1LL << j)] * _step_weight(table, subset ^ (1LL << j), j)
                others += max(min(term, largest), 0)
                if term > largest:
                    largest = term
                    last = j
        subset ^= 1LL << last
        log_z += log(_step_weight(table, subset, last)) + log1p(others / largest)
    return log_z


cdef void _prepare(
    Layout* table, const double* weights, Py_ssize_t stride, const int32_t* members, int size, double* space
) noexcept nogil:
    """Lays out a table over `members`, or over the first items if that is NULL, and fills in its products."""
    cdef double[MOST * MOST] own
    cdef Py_ssize_t j, k
    _lay_out(table, size, space)
    for j in range(table.size):
        for k in range(table.size):
            if j >= size or k >= size:
                own[j * MOST + k] = 1
            elif members == NULL:
                own[j * MOST + k] = weights[j * stride + k]
            else:
                own[j * MOST + k] = weights[members[j] * stride + members[k]]
    _fill_products(table, own)


cdef class Table:
    """One table over all the items of `weights`, in `2 ** split` blocks by their highest bits.

    Going forward, a block needs those with one bit fewer; going backward, those with one more. Others may run at once.
    """

    cdef Layout layout
    cdef double[::1] space
    cdef Py_ssize_t size, block_rows

    def __init__(self, const double[:, ::1] weights, int split):
        self.size = weights.shape[0]
        self.space = _aligned(_lay_out(&self.layout, self.size, NULL))
        _prepare(&self.layout, &weights[0, 0], self.size, NULL, self.size, &self.space[0])
        self.block_rows = _row_count(&self.layout) >> split

    @property
    def values(self):
        """By subset: Z after the forward pass, and onward after the backward pass. It is not a copy."""
        cdef Py_ssize_t start = self.layout.values - &self.space[0]
        return np.asarray(self.space[start : start + (1LL << self.size)])

    def forward(self, Py_ssize_t block):
        with nogil:
            _forward(&self.layout, block * self.block_rows, (block + 1) * self.block_rows)

    def read(self, const int64_t[::1] masks, double[::1] log_z):
        """log Z of those subsets; False if one has underflowed."""
        cdef Py_ssize_t i
        for i in range(masks.shape[0]):
            if not self.layout.values[masks[i]] > SMALLEST:
                return False
            log_z[i] = _log_z(&self.layout, masks[i])
        return True

    def backward(self, Py_ssize_t block, const int64_t[::1] masks, const double[::1] counts):
        """This block's part of the sum of count × P(k before j), over subsets sorted by mask."""
        cdef double[::1] scratch = _aligned(SCRATCH)
        result = np.empty((MOST, MOST))
        cdef double[:, ::1] before = result
        cdef Py_ssize_t first_row = block * self.block_rows
        cdef Py_ssize_t stop = first_row + self.block_rows
        cdef Py_ssize_t n_sets = masks.shape[0]
        with nogil:
            while n_sets and masks[n_sets - 1] >> self.layout.bits[LOW] >= stop:
                n_sets -= 1
            _backward(&self.layout, first_row, stop, &masks[0], &counts[0], n_sets, &scratch[0], &before[0, 0])
        return result[: self.size, : self.size]


def own_tables(
    const double[:, ::1] weights, const int32_t[::1] members, const int64_t[::1] offsets, const double[::1] counts,
    int largest, double[::1] log_z, double[:, ::1] before, bint with_pairs,
):
    """Each set of up to `largest` items from a table of its own. Returns the others, and those whose Z underflows.

    It writes the sets' `log_z` and, `with_pairs`, adds count × P(j before k) to `before`.
    """
    cdef Layout table
    cdef double[::1] space = _aligned(_lay_out(&table, largest, NULL))
    cdef double[::1] scratch = _aligned(SCRATCH)
    cdef double[MOST * MOST] own_before
    left_out = np.ones(counts.shape[0], np.uint8)
    cdef unsigned char[::1] is_left = left_out
    cdef Py_ssize_t i, j, k
    cdef int size
    cdef int64_t whole
    cdef const int32_t* items
    with nogil:
        for i in range(counts.shape[0]):
            size = offsets[i + 1] - offsets[i]
            if size > largest:
                continue
            items = &members[offsets[i]]
            whole = (1LL << size) - 1
            _prepare(&table, &weights[0, 0], weights.shape[1], items, size, &space[0])
            _forward(&table, 0, _row_count(&table))
            if not table.values[whole] > SMALLEST:
                continue
            log_z[i] = _log_z(&table, whole)
            is_left[i] = False
            if with_pairs:
                _backward(&table, 0, _row_count(&table), &whole, &counts[i], 1, &scratch[0], own_before)
                for j in range(size):
                    for k in range(size):
                        before[items[j], items[k]] += own_before[j * MOST + k]
    return np.flatnonzero(left_out)


def stacked_tables(const double[:, :, ::1] weights, double[:, :, ::1] before, double[:, ::1] onward):
    """P(j before k) and onward(S) of each of a stack of sets, counted once. Returns those whose Z underflows."""
    cdef Layout table
    cdef int size = weights.shape[1]
    cdef int64_t whole = (1LL << size) - 1
    cdef double count = 1
    cdef double[::1] space = _aligned(_lay_out(&table, size, NULL))
    cdef double[::1] scratch = _aligned(SCRATCH)
    cdef double[MOST * MOST] own_before
    left_out = np.ones(weights.shape[0], np.uint8)
    cdef unsigned char[::1] is_left = left_out
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(weights.shape[0]):
            _prepare(&table, &weights[i, 0, 0], size, NULL, size, &space[0])
            _forward(&table, 0, _row_count(&table))
            if not table.values[whole] > SMALLEST:
                continue
            is_left[i] = False
            _backward(&table, 0, _row_count(&table), &whole, &count, 1, &scratch[0], own_before)
            for j in range(size):
                memcpy(&before[i, j, 0], own_before + j * MOST, size * sizeof(double))
            memcpy(&onward[i, 0], table.values, (whole + 1) * sizeof(double))
    return np.flatnonzero(left_out)
