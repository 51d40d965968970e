"""Numbering the distinct values of an array of Python objects."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, uint64_t

cdef enum:
    # The table of recent objects has at most 2^16 slots, so that it stays in the processor's cache.
    MOST_SLOT_BITS = 16
    # Ctrl-C is looked for once in this many values.
    VALUES_A_CHECK = 65536


def number_objects(array):
    """Each value's number, and the distinct values in the order of their first appearance. NaN becomes None.

    Readers reuse one object for equal text, so an object that was seen lately is recognised by its address,
    several times faster than by its hash.
    """
    cdef Py_ssize_t count = len(array)
    array = np.ascontiguousarray(array, dtype=object).reshape(count)
    # A memoryview of objects would refuse an array that is read-only.
    cdef PyObject** values = <PyObject**> <size_t> array.ctypes.data
    result = np.empty(count, np.int32)
    cdef int32_t[::1] numbers = result
    cdef dict number_of = {}

    # Each slot remembers the last object that fell in it. A short array gets two to four slots a value.
    cdef int slot_bits = min(int(count).bit_length() + 1, MOST_SLOT_BITS)
    cdef uint64_t[::1] slot_addresses = np.zeros(1 << slot_bits, np.uint64)
    cdef int32_t[::1] slot_numbers = np.empty(1 << slot_bits, np.int32)
    cdef uint64_t address, slot
    cdef Py_ssize_t i
    for i in range(count):
        address = <size_t> values[i]
        # Fibonacci hashing: the top bits of the product with 2^64 over the golden ratio.
        slot = (address * 0x9E3779B97F4A7C15ULL) >> (64 - slot_bits)
        if slot_addresses[slot] != address:
            if i % VALUES_A_CHECK == 0:
                PyErr_CheckSignals()
            value = <object> values[i]
            number = number_of.get(value)
            if number is None:
                # Every NaN is a value of its own to a dict.
                key = None if isinstance(value, float) and value != value else value
                number = number_of.setdefault(key, len(number_of))
            slot_addresses[slot] = address
            slot_numbers[slot] = number
        numbers[i] = slot_numbers[slot]
    return result, list(number_of)
