# Branch-free exp and log1p, good to rounding. The compiler can vectorise a loop over these, but not over libm's.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef inline double exp_of_minus(double x) noexcept nogil:
    """exp(-x) for x ≥ 0, and never less than exp(-700)."""
    x = x if x < 700 else 700
    # Adding 1.5 × 2^52 rounds to a whole number, which is left in the low bits.
    cdef double shifted = 6755399441055744.0 - x * 1.4426950408889634, whole = shifted - 6755399441055744.0, power
    cdef double r = (-x - whole * 0.6931471803691238) - whole * 1.9082149292705877e-10, series = 1.0 / 6227020800.0
    cdef uint64_t bits
    memcpy(&bits, &shifted, 8)
    bits = (bits + 1023) << 52
    memcpy(&power, &bits, 8)
    series = (((series * r + 1.0 / 479001600) * r + 1.0 / 39916800) * r + 1.0 / 3628800) * r + 1.0 / 362880
    series = (((series * r + 1.0 / 40320) * r + 1.0 / 5040) * r + 1.0 / 720) * r + 1.0 / 120
    return power * (((((series * r + 1.0 / 24) * r + 1.0 / 6) * r + 0.5) * r + 1) * r + 1)


cdef inline double log1p_of_fraction(double x) noexcept nogil:
    """log(1 + x) for 0 ≤ x ≤ 1, as 2 artanh(x / (2 + x))."""
    cdef double s = x / (2 + x), z = s * s, series = 1.0 / 33
    series = (((series * z + 1.0 / 31) * z + 1.0 / 29) * z + 1.0 / 27) * z + 1.0 / 25
    series = (((series * z + 1.0 / 23) * z + 1.0 / 21) * z + 1.0 / 19) * z + 1.0 / 17
    series = (((series * z + 1.0 / 15) * z + 1.0 / 13) * z + 1.0 / 11) * z + 1.0 / 9
    return 2 * s * ((((series * z + 1.0 / 7) * z + 0.2) * z + 1.0 / 3) * z + 1)
