# Branch-free exp and log1p, good to rounding. The compiler can vectorise a loop over these, but not over libm's.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

cdef enum:
    # The layout of an IEEE 754 double.
    MANTISSA_BITS = 52
    EXPONENT_BIAS = 1023
    # exp(-708) is the least normal double, below which a power of two cannot be made from its exponent alone.
    GREATEST_DECAY = 700


cdef inline double exp_of_minus(double x) noexcept nogil:
    """exp(-x) for x ≥ 0, and never less than exp(-700).

    exp(-x) = 2^k exp(r), where k is the whole number nearest to -x / log 2 and so |r| ≤ (log 2) / 2.
    """
    cdef double log2_of_e = 1.4426950408889634
    # log 2 in two parts, the first so short that its product with k is exact (Cody and Waite 1980).
    cdef double ln2_high = 0.6931471803691238
    cdef double ln2_low = 1.9082149292705877e-10
    # Adding 1.5 × 2^52 rounds to a whole number, which is left in the low bits.
    cdef double rounder = 6755399441055744.0

    x = x if x < GREATEST_DECAY else GREATEST_DECAY
    cdef double shifted = rounder - x * log2_of_e
    cdef double k = shifted - rounder
    cdef double r = (-x - k * ln2_high) - k * ln2_low

    # 2^k, by moving k into the exponent's bits.
    cdef uint64_t bits
    cdef double power
    memcpy(&bits, &shifted, sizeof(double))
    bits = (bits + EXPONENT_BIAS) << MANTISSA_BITS
    memcpy(&power, &bits, sizeof(double))

    # Σ r^n / n! up to n = 13, by Horner's rule. The next term is under 1e-17.
    cdef double series = 1.0 / 6227020800.0
    series = (((series * r + 1.0 / 479001600) * r + 1.0 / 39916800) * r + 1.0 / 3628800) * r + 1.0 / 362880
    series = (((series * r + 1.0 / 40320) * r + 1.0 / 5040) * r + 1.0 / 720) * r + 1.0 / 120
    series = ((((series * r + 1.0 / 24) * r + 1.0 / 6) * r + 0.5) * r + 1) * r + 1
    return power * series


cdef inline double log1p_of_fraction(double x) noexcept nogil:
    """log(1 + x) for 0 ≤ x ≤ 1, as 2 artanh(s) with s = x / (2 + x) ≤ 1/3."""
    cdef double s = x / (2 + x)
    cdef double z = s * s
    # artanh(s) / s = Σ z^n / (2n + 1), here up to n = 16. The next term is under 1e-17.
    cdef double series = 1.0 / 33
    series = (((series * z + 1.0 / 31) * z + 1.0 / 29) * z + 1.0 / 27) * z + 1.0 / 25
    series = (((series * z + 1.0 / 23) * z + 1.0 / 21) * z + 1.0 / 19) * z + 1.0 / 17
    series = (((series * z + 1.0 / 15) * z + 1.0 / 13) * z + 1.0 / 11) * z + 1.0 / 9
    series = (((series * z + 1.0 / 7) * z + 1.0 / 5) * z + 1.0 / 3) * z + 1
    return 2 * s * series
