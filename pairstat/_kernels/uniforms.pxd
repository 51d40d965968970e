# Random numbers for kernels that run without the GIL.

from libc.stdint cimport int64_t, uint64_t


cdef inline double uniform(uint64_t* state) noexcept nogil:
    """A draw from [0, 1) by SplitMix64 (Steele, Lea and Flood 2014), whose whole state is one word."""
    # The state steps by 2^64 over the golden ratio, and two rounds of shifting and multiplying scramble it.
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t mixed = state[0]
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9ULL
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EBULL
    mixed ^= mixed >> 31
    # The top 53 bits, over 2^53. A signed integer converts to a double faster than an unsigned one.
    return <int64_t> (mixed >> 11) / 9007199254740992.0
