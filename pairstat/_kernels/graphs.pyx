"""Grouping and reachability on integer codes."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from pairstat._kernels.counts cimport FIRST_WINS, SECOND_WINS, TIES

cdef enum:
    # A table of all pairs is faster than a sort while it has at most this many cells for each pair that is given.
    CELLS_A_PAIR = 16
    # Well-linked data need two or three sweeps. Data that need more than this are left to an exact search.
    MOST_SWEEPS = 12

# The marks of `surely_connected`, as bits.
cdef enum:
    FROM_ROOT = 1  # A chain of wins leads from item 0 to this one.
    TO_ROOT = 2  # A chain of wins leads from this one to item 0.
    BOTH_WAYS = 3


def number_pairs(Py_ssize_t size, first, second):
    """The distinct unordered pairs of `size` items, sorted, as (low, high), and the number of each given pair."""
    low = np.minimum(first, second)
    high = np.maximum(first, second)
    cdef Py_ssize_t n_given = len(low)
    cdef Py_ssize_t n_distinct
    distinct_low = np.empty(min(n_given, size * size), np.int32)
    distinct_high = np.empty_like(distinct_low)
    numbers = np.empty(n_given, np.int32)
    if size * size <= CELLS_A_PAIR * n_given:
        n_distinct = _number_by_table(size, low, high, distinct_low, distinct_high, numbers)
    else:
        n_distinct = _number_by_sorting(size, low, high, distinct_low, distinct_high, numbers)
    # The copies let the unused room go.
    return distinct_low[:n_distinct].copy(), distinct_high[:n_distinct].copy(), numbers


cdef Py_ssize_t _number_by_table(
    Py_ssize_t size,
    const int32_t[::1] low,
    const int32_t[::1] high,
    int32_t[::1] distinct_low,
    int32_t[::1] distinct_high,
    int32_t[::1] numbers,
) except -1:
    """Marks the pairs that occur in a square table, and then replaces each mark by its number."""
    cdef int32_t[:, ::1] table = np.zeros((size, size), np.int32)
    cdef Py_ssize_t given, j, k
    cdef Py_ssize_t count = 0
    with nogil:
        for given in range(low.shape[0]):
            table[low[given], high[given]] = 1
        for j in range(size):
            for k in range(j, size):
                if table[j, k]:
                    table[j, k] = count
                    distinct_low[count] = j
                    distinct_high[count] = k
                    count += 1
        for given in range(low.shape[0]):
            numbers[given] = table[low[given], high[given]]
    return count


cdef Py_ssize_t _number_by_sorting(
    Py_ssize_t size,
    const int32_t[::1] low,
    const int32_t[::1] high,
    int32_t[::1] distinct_low,
    int32_t[::1] distinct_high,
    int32_t[::1] numbers,
) except -1:
    """A radix sort, by the high item and then by the low, brings equal pairs together in linear time."""
    cdef int64_t[::1] order = np.arange(low.shape[0], dtype=np.int64)
    cdef int64_t[::1] by_high = np.empty(low.shape[0], np.int64)
    cdef int64_t[:, ::1] slots = np.zeros((2, size + 1), np.int64)
    cdef Py_ssize_t place, given
    cdef Py_ssize_t count = 0
    with nogil:
        _counting_sort(high, order, slots[0], by_high)
        _counting_sort(low, by_high, slots[1], order)
        for place in range(order.shape[0]):
            given = order[place]
            if count == 0 or low[given] != distinct_low[count - 1] or high[given] != distinct_high[count - 1]:
                distinct_low[count] = low[given]
                distinct_high[count] = high[given]
                count += 1
            numbers[given] = count - 1
    return count


cdef void _counting_sort(
    const int32_t[::1] keys, const int64_t[::1] order, int64_t[::1] slots, int64_t[::1] out
) noexcept nogil:
    """A stable sort of `order` by key. `slots` comes zeroed, with one place more than there are keys."""
    cdef Py_ssize_t i
    cdef int32_t key
    for i in range(keys.shape[0]):
        slots[keys[i] + 1] += 1
    # Now slots[key] becomes the next free place for that key.
    for i in range(1, slots.shape[0]):
        slots[i] += slots[i - 1]
    for i in range(order.shape[0]):
        key = keys[order[i]]
        out[slots[key]] = order[i]
        slots[key] += 1


cdef inline uint64_t _hash_row(const int32_t[::1] values, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef uint64_t state = 0
    cdef Py_ssize_t k
    for k in range(start, stop):
        # The multiplier, 2^64 over the golden ratio, carries each bit upwards, and the shift brings it back down.
        state = (state + <uint64_t> values[k] + 1) * 0x9E3779B97F4A7C15ULL
        state ^= state >> 29
    return state


cdef inline bint _rows_are_equal(
    const int32_t[::1] values, const int64_t[::1] offsets, Py_ssize_t row, Py_ssize_t other
) noexcept nogil:
    cdef Py_ssize_t length = offsets[row + 1] - offsets[row]
    cdef Py_ssize_t k
    if offsets[other + 1] - offsets[other] != length:
        return False
    for k in range(length):
        if values[offsets[row] + k] != values[offsets[other] + k]:
            return False
    return True


def number_rows(const int32_t[::1] values, const int64_t[::1] offsets):
    """One example of each distinct ragged row, and the number of each row.

    Row i is values[offsets[i]:offsets[i + 1]]. The numbers follow a hash, so they depend on content alone.
    """
    cdef Py_ssize_t n_rows = offsets.shape[0] - 1
    cdef Py_ssize_t place, row, number
    hashes = np.empty(n_rows, np.uint64)
    cdef uint64_t[::1] hash_of = hashes
    with nogil:
        for row in range(n_rows):
            hash_of[row] = _hash_row(values, offsets[row], offsets[row + 1])

    examples = np.empty(n_rows, np.int64)
    numbers = np.empty(n_rows, np.int64)
    cdef int64_t[::1] example_of = examples
    cdef int64_t[::1] number_of = numbers
    cdef int64_t[::1] order = np.argsort(hashes).astype(np.int64, copy=False)
    cdef Py_ssize_t count = 0
    cdef Py_ssize_t first_with_hash = 0
    with nogil:
        for place in range(n_rows):
            row = order[place]
            if place > 0 and hash_of[row] != hash_of[order[place - 1]]:
                first_with_hash = count
            # Rows with one hash are still compared in full.
            number = first_with_hash
            while number < count and not _rows_are_equal(values, offsets, row, example_of[number]):
                number += 1
            number_of[row] = number
            if number == count:
                example_of[count] = row
                count += 1
    return examples[:count], numbers


def surely_connected(Py_ssize_t size, const int32_t[::1] first, const int32_t[::1] second, const double[:, ::1] counts):
    """Whether a few sweeps over the rows find chains of wins both ways between all the items.

    A tie counts as a win for each side. False says nothing. On large, well-linked data it stops long before the
    last row.
    """
    cdef uint8_t[::1] marks = np.zeros(size, np.uint8)
    cdef Py_ssize_t sweep, row
    # All the items before this one are linked both ways.
    cdef Py_ssize_t n_linked = 0
    cdef uint8_t first_marks, second_marks, first_won, second_won
    marks[0] = BOTH_WAYS
    with nogil:
        for sweep in range(MOST_SWEEPS):
            for row in range(first.shape[0]):
                first_marks = marks[first[row]]
                second_marks = marks[second[row]]
                if first_marks == second_marks:
                    continue
                # FROM_ROOT passes from a winner to its loser, and TO_ROOT from a loser to its winner.
                # Products take the place of branches, which the processor could not predict.
                first_won = counts[FIRST_WINS, row] + counts[TIES, row] > 0
                second_won = counts[SECOND_WINS, row] + counts[TIES, row] > 0
                marks[second[row]] |= first_marks & (FROM_ROOT * first_won | TO_ROOT * second_won)
                marks[first[row]] |= second_marks & (FROM_ROOT * second_won | TO_ROOT * first_won)
                while n_linked < size and marks[n_linked] == BOTH_WAYS:
                    n_linked += 1
                if n_linked == size:
                    break
            if n_linked == size:
                break
    return n_linked == size
