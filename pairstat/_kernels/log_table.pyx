"""The subset recursion on logarithms. It is slower, cannot underflow, and also yields places, draws and the mode.

`low[s, j] + high[t, j]` is the log-weight of j coming after the subset whose low bits are s and high bits t.
Kernels work on the subsets from `start` to `stop`, so that callers can answer Ctrl-C in between.
"""

from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t

cdef enum:
    # Room for the largest set, which has 25 items.
    MOST = 32

# A term this far below the largest is lost in the sum's rounding: exp(-45) is 3e-20.
cdef double LOST_IN_ROUNDING = 45
# A step this unlikely carries no flow that counts, and would bring slow subnormal numbers: exp(-600) is 3e-261.
cdef double NO_FLOW = 600


cdef inline int _last_items(
    const double[:, ::1] low, const double[:, ::1] high, const double[::1] table, Py_ssize_t subset, int* items,
    double* terms,
) noexcept nogil:
    """For each member, the log-weight of the subset's orderings that end with it. Returns how many there are."""
    cdef Py_ssize_t low_bits = subset & (low.shape[0] - 1)
    cdef Py_ssize_t high_bits = subset // low.shape[0]
    cdef int count = 0
    cdef int i, j
    for j in range(low.shape[1]):
        # Without a branch: an item that is not a member is written over by the next.
        items[count] = j
        count += subset >> j & 1
    for i in range(count):
        j = items[i]
        terms[i] = table[subset ^ (1LL << j)] + low[low_bits, j] + high[high_bits, j]
    return count


def fill(
    const double[:, ::1] low, const double[:, ::1] high, double[::1] table, bint best_only, Py_ssize_t start,
    Py_ssize_t stop,
):
    """table[S] = log Z(S), or with `best_only` the log-weight of the best ordering of S. The empty set's stays 0."""
    cdef int[MOST] items
    cdef double[MOST] terms
    cdef Py_ssize_t subset
    cdef int i, count
    cdef double top, total
    with nogil:
        for subset in range(max(start, 1), stop):
            count = _last_items(low, high, table, subset, items, terms)
            top = -INFINITY
            for i in range(count):
                top = max(top, terms[i])
            if best_only:
                table[subset] = top
                continue
            total = 0
            for i in range(count):
                if terms[i] > top - LOST_IN_ROUNDING:
                    total += exp(terms[i] - top)
            table[subset] = top + log(total)


def drain(
    const double[:, ::1] low, const double[:, ::1] high, const double[::1] table, double[::1] flow,
    double[:, ::1] low_mass, double[:, ::1] high_mass, double[:, ::1] places, Py_ssize_t start, Py_ssize_t stop,
):
    """Passes each subset's flow to the subsets one smaller, and records who was last and in what place.

    The flow through S is Σ count × P(an ordering begins with the members of S). Of that, S - j takes the share of the
    orderings of S that end with j. `low_mass` and `high_mass` are laid out as `low` and `high`.
    """
    cdef int[MOST] items
    cdef double[MOST] terms
    cdef Py_ssize_t subset
    cdef int i, j, count
    cdef double mass
    with nogil:
        for subset in range(stop - 1, start - 1, -1):
            if flow[subset] == 0:
                continue
            count = _last_items(low, high, table, subset, items, terms)
            for i in range(count):
                if terms[i] > table[subset] - NO_FLOW:
                    j = items[i]
                    mass = flow[subset] * exp(terms[i] - table[subset])
                    flow[subset ^ (1LL << j)] += mass
                    low_mass[subset & (low.shape[0] - 1), j] += mass
                    high_mass[subset // low.shape[0], j] += mass
                    places[j, count - 1] += mass


cdef inline int _largest(const double* terms, int count) noexcept nogil:
    cdef int best = 0
    cdef int i
    for i in range(count):
        if terms[i] >= terms[best]:
            best = i
    return best


cdef inline int _drawn(const double* terms, int count, double log_total, double uniform) noexcept nogil:
    """A term drawn with the probability exp(term - log_total). What rounding leaves over goes to the largest."""
    cdef int i
    for i in range(count):
        uniform -= exp(terms[i] - log_total)
        if uniform < 0:
            return i
    return _largest(terms, count)


def walk(
    const double[:, ::1] low, const double[:, ::1] high, const double[::1] table, const double[:, ::1] uniforms,
    bint best_only, int32_t[:, ::1] orders,
):
    """Fills each ordering from its last place: at random, or with `best_only` by the best choice."""
    cdef int[MOST] items
    cdef double[MOST] terms
    cdef Py_ssize_t row, subset
    cdef int count, place, chosen
    with nogil:
        for row in range(orders.shape[0]):
            subset = table.shape[0] - 1
            for place in range(orders.shape[1] - 1, -1, -1):
                count = _last_items(low, high, table, subset, items, terms)
                if best_only:
                    chosen = _largest(terms, count)
                else:
                    chosen = _drawn(terms, count, table[subset], uniforms[row, place])
                orders[row, place] = items[chosen]
                subset ^= 1LL << items[chosen]
