"""The exact normaliser as a sum over every permutation, depth first."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, exp, log1p

cdef enum:
    # Ctrl-C is answered whenever this many places are left to fill: every few milliseconds.
    PLACES_BETWEEN_SIGNALS = 9


cdef struct Search:
    const double* log_weights
    int size
    # The ordering in hand. Its first places are fixed, and the items in the others are still to be placed.
    int* order
    # The largest energy, which is an ordering's log-weight. The first search finds it, and the second divides by it.
    double top
    # The weight of every ordering but one of the best, so that log Z keeps its digits when that is nearly nothing.
    double others
    bint has_met_best
    # The weight of the orderings in which j comes before k.
    double* before


cdef inline int _answer_signals(const Search* search, int place) except -1 nogil:
    if search.size - place == PLACES_BETWEEN_SIGNALS:
        with gil:
            PyErr_CheckSignals()
    return 0


cdef inline double _added_energy(const Search* search, int place) noexcept nogil:
    """What the item at `place` gains by coming before all the later ones."""
    cdef double added = 0
    cdef int k
    for k in range(place + 1, search.size):
        added += search.log_weights[search.order[place] * search.size + search.order[k]]
    return added


cdef int _find_top(Search* search, int place, double energy) except -1 nogil:
    """Raises `top` to the largest energy among the orderings that begin with order[:place]."""
    cdef int* order = search.order
    cdef int i
    if energy <= search.top:
        # Log-weights are at most 0, so the energy can only fall.
        return 0
    if place == search.size - 1:
        search.top = energy
        return 0
    _answer_signals(search, place)
    for i in range(place, search.size):
        order[i], order[place] = order[place], order[i]
        _find_top(search, place + 1, energy + _added_energy(search, place))
        order[i], order[place] = order[place], order[i]
    return 0


cdef double _add_up(Search* search, int place, double energy, double* others) except -1 nogil:
    """The total weight of the orderings that begin with order[:place]. It adds their part to `others` and `before`."""
    cdef int* order = search.order
    cdef int i, k
    cdef double mass
    cdef double total = 0
    cdef double own_others = 0
    if place == search.size - 1:
        mass = exp(energy - search.top)
        if energy == search.top and not search.has_met_best:
            search.has_met_best = True
        else:
            others[0] += mass
        return mass
    _answer_signals(search, place)
    for i in range(place, search.size):
        order[i], order[place] = order[place], order[i]
        mass = _add_up(search, place + 1, energy + _added_energy(search, place), &own_others)
        total += mass
        for k in range(place + 1, search.size):
            search.before[order[place] * search.size + order[k]] += mass
        order[i], order[place] = order[place], order[i]
    others[0] += own_others
    return total


def enumerate_orderings(const double[:, ::1] log_weights):
    """log Z, and P(j before k). `log_weights[j, k]` is at most 0, and is added for j coming before k."""
    cdef int size = log_weights.shape[0]
    result = np.zeros((size, size))
    cdef double[:, ::1] before = result
    cdef int[::1] order = np.arange(size, dtype=np.intc)
    cdef Search search = Search(
        log_weights=&log_weights[0, 0], size=size, order=&order[0], top=-INFINITY, others=0, has_met_best=False,
        before=&before[0, 0],
    )
    cdef double total
    with nogil:
        _find_top(&search, 0, 0)
        total = _add_up(&search, 0, 0, &search.others)
    return search.top + log1p(search.others), result / total
