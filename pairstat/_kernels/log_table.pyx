"""The subset recursion on logarithms. It is slower, cannot underflow, and also yields places, draws and the mode.

`low[s, j] + high[t, j]` is the log-weight of j coming after the subset whose low bits are s and high bits t.
Kernels work on the subsets from `start` to `stop`, so that callers can answer Ctrl-C in between.
"""

from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t


cdef inline int _last_items(
    const double[:, ::1] low, const double[:, ::1] high, const double[::1] table, Py_ssize_t subset, int* items,
    double* terms,
) noexcept nogil:
    """For each member, the log-weight of the subset's orderings that end with it. Returns how many there are."""
    cdef Py_ssize_t s = subset & (low.shape[0] - 1), t = subset // low.shape[0]
    cdef int j, count = 0
    for j in range(low.shape[1]):
        items[count] = j
        count += subset >> j & 1
    for j in range(count):
        terms[j] = table[subset ^ (1LL << items[j])] + low[s, items[j]] + high[t, items[j]]
    return count


def fill(
    const double[:, ::1] low, const double[:, ::1] high, double[::1] table, bint best_only, Py_ssize_t start,
    Py_ssize_t stop,
):
    """table[S] = log Z(S), or with `best_only` the log-weight of the best ordering of S."""
    cdef int[32] items
    cdef double[32] terms
    cdef Py_ssize_t subset
    cdef int j, count
    cdef double top, total
    with nogil:
        for subset in range(max(start, 1), stop):
            count, top, total = _last_items(low, high, table, subset, items, terms), -INFINITY, 0
            for j in range(count):
                top = max(top, terms[j])
            if not best_only:
                for j in range(count):
                    if terms[j] > top - 45:
                        total += exp(terms[j] - top)
                top += log(total)
            table[subset] = top


def drain(
    const double[:, ::1] low, const double[:, ::1] high, const double[::1] table, double[::1] flow,
    double[:, ::1] low_mass, double[:, ::1] high_mass, double[:, ::1] places, Py_ssize_t start, Py_ssize_t stop,
):
    """Passes each subset's flow to the subsets one smaller, and records who was last and in what place."""
    cdef int[32] items
    cdef double[32] terms
    cdef Py_ssize_t subset
    cdef int j, count
    cdef double mass
    with nogil:
        for subset in range(stop - 1, start - 1, -1):
            if flow[subset] != 0:
                count = _last_items(low, high, table, subset, items, terms)
                for j in range(count):
                    if terms[j] > table[subset] - 600:
                        mass = flow[subset] * exp(terms[j] - table[subset])
                        flow[subset ^ (1LL << items[j])] += mass
                        low_mass[subset & (low.shape[0] - 1), items[j]] += mass
                        high_mass[subset // low.shape[0], items[j]] += mass
                        places[items[j], count - 1] += mass


def walk(
    const double[:, ::1] low, const double[:, ::1] high, const double[::1] table, const double[:, ::1] uniforms,
    bint best_only, int32_t[:, ::1] orders,
):
    """Fills each ordering from its last place: at random, or with `best_only` by the best choice."""
    cdef int[32] items
    cdef double[32] terms
    cdef Py_ssize_t row, subset
    cdef int j, count, place, chosen
    cdef double left
    with nogil:
        for row in range(orders.shape[0]):
            subset = table.shape[0] - 1
            for place in range(orders.shape[1] - 1, -1, -1):
                count, chosen, left = _last_items(low, high, table, subset, items, terms), 0, uniforms[row, place]
                for j in range(count):
                    if terms[j] >= terms[chosen]:
                        chosen = j
                for j in range(0 if best_only else count):
                    left -= exp(terms[j] - table[subset])
                    if left < 0:
                        chosen = j
                        break
                orders[row, place] = items[chosen]
                subset ^= 1LL << items[chosen]
