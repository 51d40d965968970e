# A function that returns `dispatched` is compiled three times, and the processor picks AVX-512, AVX or the
# portable code when the module loads. `source` and `target` tell the compiler that arrays do not overlap.

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__)
    #define PAIRSTAT_DISPATCH __attribute__((target_clones("avx512f", "fma", "default"), flatten))
    #else
    #define PAIRSTAT_DISPATCH
    #endif
    """
    ctypedef void dispatched "PAIRSTAT_DISPATCH void"
    ctypedef const double* source "const double* __restrict"
    ctypedef double* target "double* __restrict"


cdef inline double dot(source a, source b, Py_ssize_t n) noexcept nogil:
    """Σ a[i] b[i]"""
    # Eight running sums fill the widest register. A compiler may not split one sum, since that changes its rounding.
    cdef double[8] sums
    cdef double remainder = 0
    cdef Py_ssize_t i, k
    # n, rounded down to a multiple of eight.
    cdef Py_ssize_t whole = n & ~7
    for k in range(8):
        sums[k] = 0
    for i in range(0, whole, 8):
        for k in range(8):
            sums[k] += a[i + k] * b[i + k]
    for i in range(whole, n):
        remainder += a[i] * b[i]
    return remainder + ((sums[0] + sums[4]) + (sums[1] + sums[5])) + ((sums[2] + sums[6]) + (sums[3] + sums[7]))


cdef inline void add_scaled(target out, double scale, source a, Py_ssize_t n) noexcept nogil:
    """out += scale × a"""
    cdef Py_ssize_t i
    for i in range(n):
        out[i] += scale * a[i]
