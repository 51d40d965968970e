"""Grouping and reachability on integer codes."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint64_t


cdef void _counting_sort(
    const int32_t[::1] keys, const int64_t[::1] order, int64_t[::1] slots, int64_t[::1] out
) noexcept nogil:
    """A stable sort of `order` by key. `slots` comes zeroed, with one place more than there are keys."""
    cdef Py_ssize_t i
    for i in range(keys.shape[0]):
        slots[keys[i] + 1] += 1
    for i in range(1, slots.shape[0]):
        slots[i] += slots[i - 1]
    for i in range(order.shape[0]):
        out[slots[keys[order[i]]]] = order[i]
        slots[keys[order[i]]] += 1


def number_pairs(Py_ssize_t size, first, second):
    """The distinct unordered pairs, sorted, as (low, high), and the number of each given pair."""
    cdef const int32_t[::1] low = np.minimum(first, second), high = np.maximum(first, second)
    cdef Py_ssize_t n = low.shape[0], most = min(n, size * size), count = 0, i, j, k
    lows, highs, numbers = np.empty(most, np.int32), np.empty(most, np.int32), np.empty(n, np.int32)
    cdef int32_t[::1] pair_low = lows, pair_high = highs, number = numbers
    cdef int32_t[:, ::1] table
    cdef int64_t[::1] order, by_high
    cdef int64_t[:, ::1] slots
    if size * size <= 16 * n:
        table = np.zeros((size, size), np.int32)
        with nogil:
            for i in range(n):
                table[low[i], high[i]] = 1
            for j in range(size):
                for k in range(j, size):
                    if table[j, k]:
                        table[j, k], pair_low[count], pair_high[count] = count, j, k
                        count += 1
            for i in range(n):
                number[i] = table[low[i], high[i]]
    else:
        order, by_high, slots = np.arange(n, dtype=np.int64), np.empty(n, np.int64), np.zeros((2, size + 1), np.int64)
        with nogil:
            _counting_sort(high, order, slots[0], by_high)
            _counting_sort(low, by_high, slots[1], order)
            for i in range(n):
                j = order[i]
                if count == 0 or low[j] != pair_low[count - 1] or high[j] != pair_high[count - 1]:
                    pair_low[count], pair_high[count] = low[j], high[j]
                    count += 1
                number[j] = count - 1
    return lows[:count].copy(), highs[:count].copy(), numbers


def number_rows(const int32_t[::1] values, const int64_t[::1] offsets):
    """One example of each distinct ragged row, and the number of each row. The numbers depend on content alone."""
    cdef Py_ssize_t n = offsets.shape[0] - 1, count = 0, i, k, row, other, run = 0, length
    hashes = np.empty(n, np.uint64)
    cdef uint64_t[::1] digest = hashes
    cdef uint64_t state
    with nogil:
        for i in range(n):
            state = 0
            for k in range(offsets[i], offsets[i + 1]):
                state = (state + <uint64_t> values[k] + 1) * 0x9E3779B97F4A7C15ULL
                state ^= state >> 29
            digest[i] = state
    examples, numbers = np.empty(n, np.int64), np.empty(n, np.int64)
    cdef int64_t[::1] order = np.argsort(hashes).astype(np.int64, copy=False), example = examples, number = numbers
    with nogil:
        for i in range(n):
            row = order[i]
            length = offsets[row + 1] - offsets[row]
            if i and digest[row] != digest[order[i - 1]]:
                run = count
            number[row] = count
            # Rows with one hash are still compared in full.
            for other in range(run, count):
                if offsets[example[other] + 1] - offsets[example[other]] == length:
                    k = 0
                    while k < length and values[offsets[row] + k] == values[offsets[example[other]] + k]:
                        k += 1
                    if k == length:
                        number[row] = other
                        break
            if number[row] == count:
                example[count] = row
                count += 1
    return examples[:count], numbers


def surely_connected(Py_ssize_t size, const int32_t[::1] first, const int32_t[::1] second, const double[:, ::1] counts):
    """Whether a few sweeps over the counts (first, tie, second) find chains of wins both ways between all the items.

    False says nothing. On large, well-linked data it stops long before the last row.
    """
    # Bit 1: item 0 reaches this one. Bit 2: this one reaches item 0.
    cdef unsigned char[::1] marks = np.zeros(size, np.uint8)
    cdef Py_ssize_t sweep, row, done = 0
    cdef unsigned char won, lost, own, other
    marks[0] = 3
    with nogil:
        for sweep in range(12):
            for row in range(first.shape[0]):
                own, other = marks[first[row]], marks[second[row]]
                if own != other:
                    won, lost = counts[0, row] + counts[1, row] > 0, counts[2, row] + counts[1, row] > 0
                    marks[second[row]] |= own & (won | 2 * lost)
                    marks[first[row]] |= other & (lost | 2 * won)
                    while done < size and marks[done] == 3:
                        done += 1
                    if done == size:
                        break
            if done == size:
                break
    return done == size
