"""The exact normaliser as a sum over every permutation."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport exp, log


cdef double _visit(
    const double* log_weights, int size, int* order, int place, double energy, double* after, bint best_only
) except? -1 nogil:
    """The total weight of the orderings that begin with order[:place], or with `best_only` their top energy."""
    cdef int i, k, item
    cdef double total = 0, added, mass
    if place == size - 1:
        return energy if best_only else exp(energy)
    if size - place == 9:
        with gil:
            PyErr_CheckSignals()
    for i in range(place, size):
        item = order[i]
        order[i], order[place] = order[place], item
        added = 0
        for k in range(place + 1, size):
            added += log_weights[item * size + order[k]]
        mass = _visit(log_weights, size, order, place + 1, energy + added, after, best_only)
        if best_only:
            total = mass if i == place else max(total, mass)
        else:
            total += mass
            for k in range(place + 1, size):
                after[item * size + order[k]] += mass
        order[place], order[i] = order[i], item
    return total


def enumerate_orderings(const double[:, ::1] log_weights):
    """log Z, and P(j before k). `log_weights[j, k]` is added for j coming before k."""
    cdef int size = log_weights.shape[0]
    result = np.zeros((size, size))
    cdef double[:, ::1] before = result
    cdef int[::1] order = np.arange(size, dtype=np.intc)
    cdef double top, total
    with nogil:
        top = _visit(&log_weights[0, 0], size, &order[0], 0, 0, NULL, True)
        total = _visit(&log_weights[0, 0], size, &order[0], 0, -top, &before[0, 0], False)
    return top + log(total), result / total
