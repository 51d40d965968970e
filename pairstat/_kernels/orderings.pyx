"""Sums over the pairs that ragged orderings put in order. `tied` marks an entry that is level with the last."""

import numpy as np

from libc.stdint cimport int32_t, int64_t


cdef inline Py_ssize_t _block_end(const unsigned char[::1] tied, Py_ssize_t at, Py_ssize_t stop) noexcept nogil:
    """The first entry that is behind the one at `at`, and not level with it."""
    at += 1
    while at < stop and tied[at]:
        at += 1
    return at


def precedence(
    const int32_t[::1] entries, const unsigned char[::1] tied, const int64_t[::1] offsets, const double[::1] weights,
    Py_ssize_t size,
):
    """The weight of the orderings in which j is seen before k."""
    result = np.zeros((size, size))
    cdef double[:, ::1] before = result
    cdef Py_ssize_t row, i, k, stop
    cdef Py_ssize_t end = 0
    cdef double weight
    with nogil:
        for row in range(weights.shape[0]):
            weight = weights[row]
            if weight == 0:
                continue
            stop = offsets[row + 1]
            for i in range(offsets[row], stop):
                if i >= end:
                    end = _block_end(tied, i, stop)
                for k in range(end, stop):
                    before[entries[i], entries[k]] += weight
    return result


def energies(
    const int32_t[::1] entries, const unsigned char[::1] tied, const int64_t[::1] offsets, const double[:, ::1] values
):
    """For each ordering, the sum of values[j, k] over all j seen before k."""
    result = np.zeros(offsets.shape[0] - 1)
    cdef double[::1] out = result
    cdef Py_ssize_t row, i, k, stop
    cdef Py_ssize_t end = 0
    # Four running sums, so that an addition need not wait for the last.
    cdef double a, b, c, d
    with nogil:
        for row in range(out.shape[0]):
            a = b = c = d = 0
            stop = offsets[row + 1]
            for i in range(offsets[row], stop):
                if i >= end:
                    end = _block_end(tied, i, stop)
                k = end
                while k + 4 <= stop:
                    a += values[entries[i], entries[k]]
                    b += values[entries[i], entries[k + 1]]
                    c += values[entries[i], entries[k + 2]]
                    d += values[entries[i], entries[k + 3]]
                    k += 4
                for k in range(k, stop):
                    a += values[entries[i], entries[k]]
            out[row] = a + b + c + d
    return result


def improve_by_insertion(const double[:, ::1] gain, int32_t[::1] order):
    """Moves each item to its best place once; gain[j, k] is earned by putting j before k. Returns the total gain."""
    cdef Py_ssize_t size = order.shape[0]
    cdef Py_ssize_t item, at, k, best
    cdef double running, top
    cdef double total = 0
    with nogil:
        for item in range(size):
            at = 0
            while order[at] != item:
                at += 1
            best = at
            top = 0
            # What the item gains by passing the others one at a time: first forwards, and then backwards.
            running = 0
            for k in range(at - 1, -1, -1):
                running += gain[item, order[k]]
                if running > top:
                    best = k
                    top = running
            running = 0
            for k in range(at + 1, size):
                running -= gain[item, order[k]]
                if running > top:
                    best = k
                    top = running
            # Those that it passes close up. One of the two loops is empty.
            for k in range(at, best, -1):
                order[k] = order[k - 1]
            for k in range(at, best):
                order[k] = order[k + 1]
            order[best] = item
            total += top
    return total
