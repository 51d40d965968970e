from libc.stdint cimport uint64_t


cdef inline double uniform(uint64_t* state) noexcept nogil:
    """A draw from [0, 1) by Steele, Lea and Flood's SplitMix64, whose whole state is one word."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t mixed = (state[0] ^ (state[0] >> 30)) * 0xBF58476D1CE4E5B9ULL
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EBULL
    return <long long> ((mixed ^ (mixed >> 31)) >> 11) / 9007199254740992.0
