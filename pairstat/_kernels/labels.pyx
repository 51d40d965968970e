"""Numbering the distinct values of an array of Python objects."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, uint64_t


def number_objects(array):
    """Each value's number, and the distinct values. Readers reuse one object for equal text, so an object that was
    seen lately is recognised by its address, several times faster than by its hash."""
    cdef Py_ssize_t count = len(array), i
    # A memoryview of objects would refuse an array that is read-only.
    array = np.ascontiguousarray(array, dtype=object).reshape(count)
    cdef PyObject** values = <PyObject**> <size_t> array.ctypes.data
    cdef int bits = min(int(count).bit_length() + 1, 16)
    cdef uint64_t[::1] addresses = np.zeros(1 << bits, np.uint64)
    result = np.empty(count, np.int32)
    cdef int32_t[::1] numbers = result, remembered = np.empty(1 << bits, np.int32)
    cdef dict number_of = {}
    cdef uint64_t address, slot
    for i in range(count):
        address = <size_t> values[i]
        slot = address * 0x9E3779B97F4A7C15ULL >> (64 - bits)
        if addresses[slot] != address:
            if not i & 0xFFFF:
                PyErr_CheckSignals()
            value = <object> values[i]
            number = number_of.get(value)
            if number is None:
                # Every NaN is a value of its own to a dict.
                key = None if isinstance(value, float) and value != value else value
                number = number_of.setdefault(key, len(number_of))
            addresses[slot], remembered[slot] = address, number
        numbers[i] = remembered[slot]
    return result, list(number_of)
