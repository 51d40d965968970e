"""Second moments of statistics that add up over the pairs of an ordering, by recursion over subsets.

An ordering is a path of steps "j ends the prefix S". A step adds t(S, j) = Σ_k statistics[k, j], over k in S, to the
vector T. With p(j | S) = Z(S - j) Π_k weights[k, j] / Z(S), the mean of T over the orderings of S is

    A(S) = Σ_j p(j | S) (A(S - j) + t(S, j)).

Given the set of a prefix, its order is independent of all that follows. So, with mass(S, j) a step's probability,

    E[T T'] = C + C',    C = Σ_steps mass(S, j) t(S, j) (A(S - j) + t(S, j) / 2)'.

That is C = Σ_kj statistics[k, j] cross[k, j]', where cross[k, j] sums mass × (A + t / 2) over the steps that put j
after k. The kernel finds `cross`, in one pass from the empty set upwards.

A subset's low bits are its column, and its high bits its row. Each sum or product over its members is then a part for
the column and a part for the row. The components of T lie along the processor's vector lanes.
"""

import numpy as np

from libc.math cimport INFINITY, exp, fabs, log1p
from libc.stdint cimport int32_t
from libc.string cimport memset

from pairstat._kernels.simd cimport add_scaled, dispatched, source, target

cdef enum:
    # Room for the largest set, which has 25 items.
    MOST = 32
    # The components of T are taken in groups of this many: one AVX register.
    LANES = 4

LANE_COUNT = LANES

# A subset with a smaller Z has no mass that counts, and 1 / Z could overflow.
cdef double NEGLIGIBLE = 1e-290


cdef enum Job:
    # What a sweep over a row does with each step. On logarithms, weighing takes a second sweep.
    WEIGH
    WEIGH_LOGS
    LEAVE_LOGS
    AVERAGE


cdef struct Table:
    int size
    int column_bits
    Py_ssize_t width
    Py_ssize_t groups
    bint on_logs
    # By item, [k, j] or [k, j, group, lane].
    const double* weights
    const double* statistics
    double* cross
    # The same, over the members of each column: [j, column] or [group, j, column, lane].
    double* column_weights
    double* column_statistics
    double* column_cross
    # By subset, [row, column].
    const double* onward
    # Z and A of the rows that are kept, [slot, column] and [slot, group, column, lane].
    const int32_t* slots
    double* z
    double* means


cdef struct Row:
    Py_ssize_t slot
    # The row's own members, and for each the slot of the row without it.
    int count
    int[MOST] members
    Py_ssize_t[MOST] slots_without
    # Over those members, [j] or [j, group, lane].
    double[MOST] weights
    double* statistics
    double* cross
    # p(j | S) = terms[j, column] × scales[column], and mass(S, j) = p(j | S) × masses[column].
    double* terms
    double* scales
    double* masses


cdef inline double _joined(const Table* table, double weight, double other) noexcept nogil:
    return weight + other if table.on_logs else weight * other


cdef inline double _neutral(const Table* table) noexcept nogil:
    return 0 if table.on_logs else 1


cdef inline void _start_columns(const Table* table) noexcept nogil:
    """Each further bit doubles the columns: those that hold item k are those that do not, with k's part joined."""
    cdef Py_ssize_t group, j, k, lower
    cdef double* values
    cdef const double* own
    for j in range(table.size):
        values = table.column_weights + j * table.width
        values[0] = _neutral(table)
        for k in range(table.column_bits):
            for lower in range(1 << k):
                values[(1 << k) + lower] = _joined(table, values[lower], table.weights[k * table.size + j])
        for group in range(table.groups):
            values = table.column_statistics + (group * table.size + j) * table.width * LANES
            memset(values, 0, LANES * sizeof(double))
            for k in range(table.column_bits):
                own = table.statistics + ((k * table.size + j) * table.groups + group) * LANES
                _add_to_each(values + (LANES << k), values, own, 1 << k)
    memset(table.column_cross, 0, table.groups * table.size * table.width * LANES * sizeof(double))


cdef inline void _add_to_each(target out, source values, source added, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, lane
    for i in range(n):
        for lane in range(LANES):
            out[i * LANES + lane] = values[i * LANES + lane] + added[lane]


cdef inline void _finish_columns(const Table* table) noexcept nogil:
    """Item k's share is that of the upper half of the columns, which are then folded onto the lower half."""
    cdef Py_ssize_t group, j, k
    cdef double* sums
    cdef double* own
    for j in range(table.size):
        for group in range(table.groups):
            sums = table.column_cross + (group * table.size + j) * table.width * LANES
            for k in range(table.column_bits - 1, -1, -1):
                own = table.cross + ((k * table.size + j) * table.groups + group) * LANES
                _fold(sums, sums + (LANES << k), own, 1 << k)


cdef inline void _fold(target lower, source upper, target total, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, lane
    for i in range(n):
        for lane in range(LANES):
            total[lane] += upper[i * LANES + lane]
            lower[i * LANES + lane] += upper[i * LANES + lane]


cdef inline void _weigh(
    target terms, target z, source earlier, source weights, double row_weight, Py_ssize_t n
) noexcept nogil:
    """Z(S) gains Z(S - j) Π_k weights[k, j]."""
    cdef Py_ssize_t i
    for i in range(n):
        terms[i] = earlier[i] * (weights[i] * row_weight)
        z[i] += terms[i]


cdef inline void _weigh_logs(
    target terms, target z, source earlier, source weights, double row_weight, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        terms[i] = earlier[i] + weights[i] + row_weight
        z[i] = max(z[i], terms[i]) + log1p(exp(-fabs(z[i] - terms[i])))


cdef inline void _average(
    const double* terms, const double* scales, const double* masses, const double* earlier, double* means,
    const double* column_statistics, const double* row_statistics, double* column_cross, double* row_cross,
    Py_ssize_t n,
) noexcept nogil:
    """A(S) gains p (A(S - j) + t), and `cross` gains mass × (A(S - j) + t / 2), for one group of components.

    The compiler must put the lanes of one column in a register, and not one lane of several columns. It does so when
    it cannot rule out that the arrays overlap, and a column's loads all come before its stores.
    """
    cdef double[LANES] of_row, row_sum, column_sum, mean
    cdef double probability, mass, added, halfway
    cdef Py_ssize_t i, lane, at
    for lane in range(LANES):
        of_row[lane] = row_statistics[lane]
        row_sum[lane] = row_cross[lane]
    for i in range(n):
        at = i * LANES
        probability = terms[i] * scales[i]
        mass = probability * masses[i]
        for lane in range(LANES):
            added = column_statistics[at + lane] + of_row[lane]
            mean[lane] = means[at + lane] + probability * (earlier[at + lane] + added)
            halfway = earlier[at + lane] + 0.5 * added
            column_sum[lane] = column_cross[at + lane] + mass * halfway
            row_sum[lane] += mass * halfway
        for lane in range(LANES):
            means[at + lane] = mean[lane]
        for lane in range(LANES):
            column_cross[at + lane] = column_sum[lane]
    for lane in range(LANES):
        row_cross[lane] = row_sum[lane]


cdef inline void _run(
    const Table* table, const Row* row, Job job, Py_ssize_t group, int j, Py_ssize_t column, Py_ssize_t n,
    Py_ssize_t from_slot, Py_ssize_t from_column,
) noexcept nogil:
    """The steps of item j into n subsets from `column` on, which come from those at `from_slot` and `from_column`."""
    cdef Py_ssize_t width = table.width
    cdef double* terms = row.terms + j * width + column
    cdef double* z = table.z + row.slot * width + column
    cdef double* earlier_z = table.z + from_slot * width + from_column
    cdef Py_ssize_t in_columns = ((group * table.size + j) * width + column) * LANES
    cdef Py_ssize_t in_row = (j * table.groups + group) * LANES
    cdef Py_ssize_t i
    if job == WEIGH:
        _weigh(terms, z, earlier_z, table.column_weights + j * width + column, row.weights[j], n)
    elif job == WEIGH_LOGS:
        _weigh_logs(terms, z, earlier_z, table.column_weights + j * width + column, row.weights[j], n)
    elif job == LEAVE_LOGS:
        for i in range(n):
            terms[i] = exp(terms[i] - z[i])
    else:
        _average(
            terms, row.scales + column, row.masses + column,
            _means_at(table, from_slot, group, from_column), _means_at(table, row.slot, group, column),
            table.column_statistics + in_columns, row.statistics + in_row,
            table.column_cross + in_columns, row.cross + in_row, n,
        )


cdef inline double* _means_at(const Table* table, Py_ssize_t slot, Py_ssize_t group, Py_ssize_t column) noexcept nogil:
    return table.means + ((slot * table.groups + group) * table.width + column) * LANES


cdef inline void _sweep(const Table* table, const Row* row, Job job, Py_ssize_t group) noexcept nogil:
    """Every step into the row's subsets, in an order that finishes a subset before any step leaves it."""
    cdef Py_ssize_t column, i
    cdef int j
    for i in range(row.count):
        _run(table, row, job, group, row.members[i], 0, table.width, row.slots_without[i], 0)
    for column in range(0, table.width, 4):
        if column:
            # With j the lowest member, the 2^j columns just finished are the next 2^j without j.
            j = 2
            while not column >> j & 1:
                j += 1
            _run(table, row, job, group, j, column, 1 << j, row.slot, column - (1 << j))
        # The shortest runs are written out, so that the compiler knows their lengths.
        _run(table, row, job, group, 0, column + 1, 1, row.slot, column)
        _run(table, row, job, group, 1, column + 2, 2, row.slot, column)
        _run(table, row, job, group, 0, column + 3, 1, row.slot, column + 2)


cdef inline void _start_row(const Table* table, Row* row, Py_ssize_t index) noexcept nogil:
    cdef Py_ssize_t length = table.size * table.groups * LANES
    cdef Py_ssize_t bit
    cdef int j, k
    row.slot = table.slots[index]
    row.count = 0
    for j in range(table.size):
        row.weights[j] = _neutral(table)
    memset(row.statistics, 0, length * sizeof(double))
    memset(row.cross, 0, length * sizeof(double))
    for k in range(table.column_bits, table.size):
        bit = 1 << (k - table.column_bits)
        if index & bit:
            row.members[row.count] = k
            row.slots_without[row.count] = table.slots[index ^ bit]
            row.count += 1
            for j in range(table.size):
                row.weights[j] = _joined(table, row.weights[j], table.weights[k * table.size + j])
            add_scaled(row.statistics, 1, table.statistics + k * length, length)


cdef inline void _find_probabilities(const Table* table, const Row* row, Py_ssize_t index) noexcept nogil:
    """The row's Z, and the probabilities and masses of its steps."""
    cdef double* z = table.z + row.slot * table.width
    cdef const double* onward = table.onward + index * table.width
    cdef Py_ssize_t column
    for column in range(table.width):
        z[column] = -INFINITY if table.on_logs else 0
    if index == 0:
        # The empty set has one ordering.
        z[0] = _neutral(table)
    if table.on_logs:
        _sweep(table, row, WEIGH_LOGS, 0)
        _sweep(table, row, LEAVE_LOGS, 0)
        for column in range(table.width):
            row.scales[column] = 1
            row.masses[column] = onward[column]
    else:
        _sweep(table, row, WEIGH, 0)
        for column in range(table.width):
            row.scales[column] = 1 / max(z[column], NEGLIGIBLE)
            row.masses[column] = z[column] * onward[column]


cdef dispatched _visit_rows(const Table* table, Row* row, const int32_t* indices, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t length = table.size * table.groups * LANES
    cdef Py_ssize_t i, group, member
    _start_columns(table)
    for i in range(count):
        _start_row(table, row, indices[i])
        _find_probabilities(table, row, indices[i])
        for group in range(table.groups):
            memset(_means_at(table, row.slot, group, 0), 0, table.width * LANES * sizeof(double))
            _sweep(table, row, AVERAGE, group)
        for member in range(row.count):
            add_scaled(table.cross + row.members[member] * length, 1, row.cross, length)
    _finish_columns(table)


def cross_moments(
    const double[:, :, ::1] weights, bint on_logs, const double[:, ::1] onward, const double[:, :, :, ::1] statistics,
    const int32_t[::1] rows, const int32_t[::1] slots, double[:, ::1] z, double[:, :, :, ::1] means,
):
    """What the subsets in `rows` add to cross[table, k, j, component], for each of a stack of tables.

    The steps into S have the mass Z(S) × onward[S] in all. If `on_logs`, `weights` and `z` are logarithms, and that
    mass is onward[S] itself. The diagonal of `weights` must be neutral, and that of `statistics` zero. The number of
    components is a multiple of LANE_COUNT, and a row has at least four columns.

    Row r keeps its Z in z[slots[r], column] and its A in means[slots[r], group, column, lane]. It needs the rows with
    one member fewer to be there.
    """
    cdef Table table
    table.size = weights.shape[1]
    table.width = z.shape[1]
    table.column_bits = int(table.width).bit_length() - 1
    table.groups = means.shape[1]
    table.on_logs = on_logs
    table.slots = &slots[0]
    table.z = &z[0, 0]
    table.means = &means[0, 0, 0, 0]

    cdef Py_ssize_t components = statistics.shape[3]
    cdef Py_ssize_t steps = table.size * table.width
    cdef double[::1] space = aligned(2 * (steps + table.size) * components + 2 * steps + 2 * table.width)
    cdef Row row
    table.column_statistics = &space[0]
    table.column_cross = table.column_statistics + steps * components
    table.column_weights = table.column_cross + steps * components
    row.statistics = table.column_weights + steps
    row.cross = row.statistics + table.size * components
    row.terms = row.cross + table.size * components
    row.scales = row.terms + steps
    row.masses = row.scales + table.width

    result = np.zeros((weights.shape[0], table.size, table.size, components))
    cdef double[:, :, :, ::1] cross = result
    cdef Py_ssize_t index
    with nogil:
        for index in range(weights.shape[0]):
            table.weights = &weights[index, 0, 0]
            table.statistics = &statistics[index, 0, 0, 0]
            table.cross = &cross[index, 0, 0, 0]
            table.onward = &onward[index, 0]
            _visit_rows(&table, &row, &rows[0], rows.shape[0])
    return result


def aligned(Py_ssize_t length):
    """An empty array that starts on a cache line, so that no vector load straddles two."""
    space = np.empty(length + 8)
    cdef double[::1] view = space
    cdef Py_ssize_t skipped = -<size_t> &view[0] % 64 // sizeof(double)
    return space[skipped : skipped + length]
