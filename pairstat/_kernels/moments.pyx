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

from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t
from libc.string cimport memset

from pairstat._kernels.simd cimport add_scaled, dispatched, source, target

cdef enum:
    # Room for the largest set, which has 25 items.
    MOST = 32
    # The components of T are taken this many at a time: one AVX register.
    LANES = 4

LANE_COUNT = LANES

# A subset with a smaller Z has no mass that counts, and 1 / Z could overflow.
cdef double NEGLIGIBLE = 1e-290


cdef struct Part:
    # What some members of a subset bring to the step of each item j: their weights [j] and statistics [j, component].
    double* weights
    double* statistics
    # The sum of mass × (A + t / 2) over the steps that they shared, [j, component].
    double* cross


cdef struct Pass:
    int size
    int column_bits
    Py_ssize_t components
    bint on_logs
    # One part for each item, one for each column, and one for the row in hand.
    Part items
    Part columns
    Part row
    const double* onward
    const int32_t* slots
    # Z and A of the subsets, by their row's slot and their column.
    double* z
    double* means


cdef inline Part _part(const Pass* state, Part parts, Py_ssize_t index) noexcept nogil:
    cdef Py_ssize_t start = index * state.size
    parts.weights += start
    parts.statistics += start * state.components
    parts.cross += start * state.components
    return parts


cdef inline void _make_empty(const Pass* state, Part part) noexcept nogil:
    cdef int j
    for j in range(state.size):
        part.weights[j] = 0 if state.on_logs else 1
    memset(part.statistics, 0, state.size * state.components * sizeof(double))
    memset(part.cross, 0, state.size * state.components * sizeof(double))


cdef inline void _join(const Pass* state, Part part, Part other) noexcept nogil:
    """Adds the members of `other` to those of `part`."""
    cdef int j
    for j in range(state.size):
        if state.on_logs:
            part.weights[j] += other.weights[j]
        else:
            part.weights[j] *= other.weights[j]
    add_scaled(part.statistics, 1, other.statistics, state.size * state.components)


cdef inline void _start_columns(const Pass* state) noexcept nogil:
    """A column is the column without its highest member, and that member."""
    cdef Py_ssize_t lower
    cdef int k
    cdef Part column
    _make_empty(state, state.columns)
    for k in range(state.column_bits):
        for lower in range(1 << k):
            column = _part(state, state.columns, (1 << k) + lower)
            _make_empty(state, column)
            _join(state, column, _part(state, state.columns, lower))
            _join(state, column, _part(state, state.items, k))


cdef inline void _finish_columns(const Pass* state) noexcept nogil:
    """Hands each column's sums to its highest member, and to the column without that member."""
    cdef Py_ssize_t lower, length = state.size * state.components
    cdef int k
    cdef double* cross
    for k in range(state.column_bits - 1, -1, -1):
        for lower in range(1 << k):
            cross = _part(state, state.columns, (1 << k) + lower).cross
            add_scaled(_part(state, state.items, k).cross, 1, cross, length)
            add_scaled(_part(state, state.columns, lower).cross, 1, cross, length)


cdef struct Steps:
    # The steps that end one subset: for each, the item j, where S - j is kept, and a weight in proportion to p(j | S).
    int count
    Py_ssize_t[MOST] items
    Py_ssize_t[MOST] origins
    double[MOST] weights


cdef inline double _weigh(const Pass* state, Steps* steps, Part column, Py_ssize_t at) noexcept nogil:
    """Fills in the steps' weights and the subset's Z. Returns the weights' total."""
    cdef double total = 0, top = -INFINITY, weight
    cdef Py_ssize_t i, j
    if not state.on_logs:
        for i in range(steps.count):
            j = steps.items[i]
            weight = state.z[steps.origins[i]] * (column.weights[j] * state.row.weights[j])
            steps.weights[i] = weight
            total += weight
        state.z[at] = total
        return total
    for i in range(steps.count):
        j = steps.items[i]
        steps.weights[i] = state.z[steps.origins[i]] + column.weights[j] + state.row.weights[j]
        top = max(top, steps.weights[i])
    for i in range(steps.count):
        steps.weights[i] = exp(steps.weights[i] - top)
        total += steps.weights[i]
    state.z[at] = top + log(total)
    return total


cdef inline void _take_steps(
    const Steps* steps, Py_ssize_t stride, double to_probability, double to_mass, const double* means, double* mean,
    source column_statistics, source row_statistics, target column_cross, target row_cross,
) noexcept nogil:
    """A(S) and the steps' terms of `cross`, for LANES components."""
    cdef double[LANES] total, term, column_sum, row_sum
    cdef double weight, mass, added, earlier
    cdef Py_ssize_t i, k, at
    cdef const double* origin
    for k in range(LANES):
        total[k] = 0
    for i in range(steps.count):
        at = steps.items[i] * stride
        origin = means + steps.origins[i] * stride
        weight = steps.weights[i]
        mass = weight * to_mass
        # All loads come before all stores, which lets the compiler make each line one instruction.
        for k in range(LANES):
            added = column_statistics[at + k] + row_statistics[at + k]
            earlier = origin[k]
            total[k] += weight * (earlier + added)
            term[k] = earlier + 0.5 * added
            column_sum[k] = column_cross[at + k] + mass * term[k]
            row_sum[k] = row_cross[at + k] + mass * term[k]
        for k in range(LANES):
            column_cross[at + k] = column_sum[k]
        for k in range(LANES):
            row_cross[at + k] = row_sum[k]
    for k in range(LANES):
        mean[k] = total[k] * to_probability


cdef inline void _visit(const Pass* state, Steps* steps, Part column, Py_ssize_t at, double onward) noexcept nogil:
    """All the work of one subset, which is kept at `at`."""
    cdef double total = _weigh(state, steps, column, at)
    cdef double to_probability = 1 / total if total > NEGLIGIBLE else 0
    cdef double to_mass = onward * to_probability if state.on_logs else onward
    cdef Py_ssize_t group, first
    for group in range(state.components // LANES):
        first = group * LANES
        _take_steps(
            steps, state.components, to_probability, to_mass,
            state.means + first, state.means + at * state.components + first,
            column.statistics + first, state.row.statistics + first, column.cross + first, state.row.cross + first,
        )


cdef inline void _visit_row(const Pass* state, Py_ssize_t row) noexcept nogil:
    cdef int bits = state.column_bits, in_row = 0, j
    cdef Py_ssize_t start = <Py_ssize_t> state.slots[row] << bits, column, i
    cdef Py_ssize_t[MOST] earlier_rows
    cdef Steps steps
    _make_empty(state, state.row)
    for j in range(bits, state.size):
        if row >> (j - bits) & 1:
            _join(state, state.row, _part(state, state.items, j))
            steps.items[in_row] = j
            earlier_rows[in_row] = <Py_ssize_t> state.slots[row ^ (1 << (j - bits))] << bits
            in_row += 1
    if row == 0:
        # The empty set has one ordering, in which T = 0.
        state.z[start] = 0 if state.on_logs else 1
        memset(state.means + start * state.components, 0, state.components * sizeof(double))
    for column in range(1 if row == 0 else 0, 1 << bits):
        for i in range(in_row):
            steps.origins[i] = earlier_rows[i] + column
        i = in_row
        for j in range(bits):
            # Without a branch: an item that is not a member is written over by the next.
            steps.items[i] = j
            steps.origins[i] = start + column - (1 << j)
            i += column >> j & 1
        steps.count = i
        _visit(state, &steps, _part(state, state.columns, column), start + column, state.onward[(row << bits) + column])
    for i in range(in_row):
        add_scaled(_part(state, state.items, steps.items[i]).cross, 1, state.row.cross, state.size * state.components)


cdef dispatched _visit_rows(const Pass* state, const int32_t* rows, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    _start_columns(state)
    for i in range(count):
        _visit_row(state, rows[i])
    _finish_columns(state)


def cross_moments(
    double[:, :, ::1] weights, bint on_logs, const double[:, ::1] onward, double[:, :, :, ::1] statistics,
    const int32_t[::1] rows, const int32_t[::1] slots, double[:, ::1] z, double[:, :, ::1] means,
):
    """What the subsets in `rows` add to cross[table, k, j, component], for each of a stack of tables.

    A step's mass is Z(S - j) Π_k weights[k, j] × onward[S]. If `on_logs`, `weights` and `z` are logarithms, and it is
    p(j | S) × onward[S]. The diagonal of `weights` must be neutral, and that of `statistics` zero. The number of
    components is a multiple of LANE_COUNT.

    Row r keeps its Z in z[slots[r]] and its A in means[slots[r]]. It needs the rows with one bit fewer to be there.
    """
    cdef Pass state
    state.size = weights.shape[1]
    state.column_bits = int(z.shape[1]).bit_length() - 1
    state.components = statistics.shape[3]
    state.on_logs = on_logs
    state.slots = &slots[0]
    state.z = &z[0, 0]
    state.means = &means[0, 0, 0]

    # Room for the columns' parts, and then for the row's.
    cdef Py_ssize_t width = z.shape[1], table
    cdef double[:, ::1] part_weights = np.empty((width + 1, state.size))
    cdef double[::1] sums = aligned(2 * (width + 1) * state.size * state.components)
    state.columns.weights = &part_weights[0, 0]
    state.columns.statistics = &sums[0]
    state.columns.cross = &sums[(width + 1) * state.size * state.components]
    state.row = _part(&state, state.columns, width)

    result = np.zeros((weights.shape[0], state.size, state.size, state.components))
    cdef double[:, :, :, ::1] cross = result
    with nogil:
        for table in range(weights.shape[0]):
            state.items.weights = &weights[table, 0, 0]
            state.items.statistics = &statistics[table, 0, 0, 0]
            state.items.cross = &cross[table, 0, 0, 0]
            state.onward = &onward[table, 0]
            _visit_rows(&state, &rows[0], rows.shape[0])
    return result


def aligned(Py_ssize_t length):
    """An empty array that starts on a cache line, so that no vector load straddles two."""
    space = np.empty(length + 8)
    cdef double[::1] view = space
    cdef Py_ssize_t skipped = -<size_t> &view[0] % 64 // sizeof(double)
    return space[skipped : skipped + length]
