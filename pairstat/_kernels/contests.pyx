"""The log-likelihood of contests and its derivatives, by row.

`counts` has the rows (first, tie, second). Each kernel fills columns start to stop of `out` and returns their
log-likelihood. The rows of `out` are the slope and the curvature (the second derivative, negated) in the margin;
tie models add the slope in the tie parameter, the mixed curvature and the tie parameter's curvature.
"""

from libc.math cimport INFINITY, M_PI, atan2, erfc, exp, expm1, fabs, log, log1p, sqrt
from libc.string cimport memset

from pairstat._kernels.elementary cimport exp_of_minus, log1p_of_fraction
from pairstat._kernels.simd cimport dispatched, source, target

cdef enum:
    LOGIT, PROBIT, CAUCHIT


cdef struct Tail:
    double log_cdf
    double hazard  # f / F
    double bend  # f' / f


cdef inline Tail _tail(int link, double x) noexcept nogil:
    cdef double small, cdf, series
    if link == LOGIT:
        small = exp(-fabs(x))
        cdf = (1 if x > 0 else small) / (1 + small)
        return Tail(min(x, 0) - log1p(small), (small if x > 0 else 1) / (1 + small), 1 - 2 * cdf)
    if link == CAUCHIT:
        cdf = atan2(1, -x) / M_PI
        return Tail(log(cdf), 1 / (M_PI * (1 + x * x) * cdf), -2 * x / (1 + x * x))
    if x < -35:
        # erfc underflows here, and the expansion of Mills' ratio is exact to rounding.
        small = 1 / (x * x)
        series = 1 - small * (1 - 3 * small * (1 - 5 * small * (1 - 7 * small * (1 - 9 * small))))
        return Tail(-x * x / 2 + log(series / (-x * sqrt(2 * M_PI))), -x / series, -x)
    cdf = erfc(-x / sqrt(2)) / 2
    return Tail(log(cdf), exp(-x * x / 2) / (sqrt(2 * M_PI) * cdf), -x)


cdef dispatched _logistic(
    source margins, source firsts, source ties, source seconds, target slopes, target bends, target logs, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t row
    cdef double wins, losses, small, likely, expected, upsets
    for row in range(n):
        wins, losses = firsts[row] + ties[row] / 2, seconds[row] + ties[row] / 2
        expected, upsets = (wins if margins[row] > 0 else losses), (losses if margins[row] > 0 else wins)
        small = exp_of_minus(fabs(margins[row]))
        likely = 1 / (1 + small)
        slopes[row] = (likely if margins[row] > 0 else -likely) * (expected * small - upsets)
        bends[row] = (wins + losses) * small * likely * likely
        logs[row] -= fabs(margins[row]) * upsets + (wins + losses) * log1p_of_fraction(small)


def two_outcomes(
    int link, bint expected, const double[::1] margins, const double[:, ::1] counts, double[:, ::1] out,
    Py_ssize_t start, Py_ssize_t stop,
):
    """A tie is half a win for each side. `expected` asks for the expected curvature, not the observed."""
    cdef Py_ssize_t row
    cdef double total = 0, wins, losses
    cdef double[256] logs
    cdef Tail up, down
    with nogil:
        if link == LOGIT:
            memset(logs, 0, sizeof(logs))
            for row in range(start, stop, 256):
                _logistic(
                    &margins[row], &counts[0, row], &counts[1, row], &counts[2, row], &out[0, row], &out[1, row], logs,
                    min(256, stop - row),
                )
            for row in range(256):
                total += logs[row]
        else:
            for row in range(start, stop):
                wins, losses = counts[0, row] + counts[1, row] / 2, counts[2, row] + counts[1, row] / 2
                up, down = _tail(link, margins[row]), _tail(link, -margins[row])
                total += wins * up.log_cdf + losses * down.log_cdf
                out[0, row] = wins * up.hazard - losses * down.hazard
                if expected:
                    out[1, row] = (wins + losses) * up.hazard * down.hazard
                else:
                    out[1, row] = (
                        wins * up.hazard * (up.hazard - up.bend) + losses * down.hazard * (down.hazard - down.bend)
                    )
    return total


def davidson(
    double tie, const double[::1] margins, const double[:, ::1] counts, double[:, ::1] out,
    Py_ssize_t start, Py_ssize_t stop,
):
    """first : tie : second = exp(margin / 2) : exp(tie) : exp(-margin / 2)"""
    cdef Py_ssize_t row
    cdef double total = 0, half, top, first, level, second, norm, games
    with nogil:
        for row in range(start, stop):
            half = margins[row] / 2
            top = max(fabs(half), tie)
            first, level, second = exp(half - top), exp(tie - top), exp(-half - top)
            norm, games = first + level + second, counts[0, row] + counts[1, row] + counts[2, row]
            first, level, second = first / norm, level / norm, second / norm
            total += (
                counts[0, row] * (half - top) + counts[1, row] * (tie - top) - counts[2, row] * (half + top)
                - games * log(norm)
            )
            out[0, row] = (counts[0, row] - counts[2, row] - games * (first - second)) / 2
            out[1, row] = games * (first * second + level * (first + second) / 4)
            out[2, row] = counts[1, row] - games * level
            out[3, row] = -games * level * (first - second) / 2
            out[4, row] = games * level * (first + second)
    return total


def rao_kupper(
    int link, double tie, const double[::1] margins, const double[:, ::1] counts, double[:, ::1] out,
    Py_ssize_t start, Py_ssize_t stop,
):
    """P(first) = F(margin - tie) and P(second) = F(-margin - tie)."""
    cdef Py_ssize_t row, side, k
    cdef double total = 0, sign, count, slope, curve, gap, upper, lower, by_margin, by_tie
    cdef Tail one, other
    if tie <= 0:
        return -INFINITY
    with nogil:
        for row in range(start, stop):
            for k in range(5):
                out[k, row] = 0
            for side in range(2):
                sign, count = 1 - 2 * side, counts[2 * side, row]
                if count > 0:
                    one = _tail(link, sign * margins[row] - tie)
                    slope, curve = count * one.hazard, count * one.hazard * (one.hazard - one.bend)
                    total += count * one.log_cdf
                    out[0, row] += sign * slope
                    out[1, row] += curve
                    out[2, row] -= slope
                    out[3, row] -= sign * curve
                    out[4, row] += curve
            count = counts[1, row]
            if count > 0:
                # The tie's probability is a difference of two lower tails, which does not cancel.
                sign = -1 if margins[row] > 0 else 1
                one, other = _tail(link, sign * margins[row] + tie), _tail(link, sign * margins[row] - tie)
                gap = -expm1(other.log_cdf - one.log_cdf)
                upper, lower = one.hazard / gap, other.hazard * exp(other.log_cdf - one.log_cdf) / gap
                by_margin, by_tie = upper - lower, upper + lower
                curve = upper * one.bend - lower * other.bend
                total += count * (one.log_cdf + log(gap))
                out[0, row] += count * sign * by_margin
                out[1, row] += count * (by_margin * by_margin - curve)
                out[2, row] += count * by_tie
                out[3, row] += count * sign * (by_margin * by_tie - upper * one.bend - lower * other.bend)
                out[4, row] += count * (by_tie * by_tie - curve)
    return total


def tally(const int[::1] row_of_cell, const double[::1] share, const double[::1] weights, double[:, ::1] counts):
    """Adds each cell's weight to its row's (first, tie, second); any other share is split between the sides."""
    cdef Py_ssize_t cell, row
    cdef double tied
    with nogil:
        for cell in range(share.shape[0]):
            row, tied = row_of_cell[cell], weights[cell] * (share[cell] == 0.5)
            counts[0, row] += (weights[cell] - tied) * share[cell]
            counts[1, row] += tied
            counts[2, row] += (weights[cell] - tied) * (1 - share[cell])
