"""The log-likelihood of contests and its derivatives, by row.

`counts` has the rows (first, tie, second). Each kernel fills columns start to stop of `out` and returns their
log-likelihood. The rows of `out` are the slope and the curvature (the second derivative, negated) in the margin;
tie models add the slope in the tie parameter, the mixed curvature and the tie parameter's curvature.
"""

from libc.math cimport INFINITY, M_PI, atan2, erfc, exp, expm1, fabs, log, log1p, sqrt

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


def two_outcomes(
    int link, bint expected, const double[::1] margins, const double[:, ::1] counts, double[:, ::1] out,
    Py_ssize_t start, Py_ssize_t stop,
):
    """A tie is half a win for each side. `expected` asks for the expected curvature, not the observed."""
    cdef Py_ssize_t row
    cdef double total = 0, product = 1, wins, losses, games, margin, small, likely
    cdef Tail up, down
    with nogil:
        for row in range(start, stop):
            wins, losses = counts[0, row] + counts[1, row] / 2, counts[2, row] + counts[1, row] / 2
            games, margin = wins + losses, margins[row]
            if link == LOGIT:
                small = exp(-fabs(margin))
                likely = 1 / (1 + small)
                total -= fabs(margin) * (losses if margin > 0 else wins)
                # Single games, the bulk of large data, share one logarithm.
                if games == 1:
                    product *= likely
                    if product < 1e-200:
                        total, product = total + log(product), 1
                else:
                    total -= games * (log(1 + small) if small > 0.01 else log1p(small))
                out[0, row] = likely * (wins * small - losses if margin > 0 else wins - losses * small)
                out[1, row] = games * small * likely * likely
            else:
                up, down = _tail(link, margin), _tail(link, -margin)
                total += wins * up.log_cdf + losses * down.log_cdf
                out[0, row] = wins * up.hazard - losses * down.hazard
                if expected:
                    out[1, row] = games * up.hazard * down.hazard
                else:
                    out[1, row] = (
                        wins * up.hazard * (up.hazard - up.bend) + losses * down.hazard * (down.hazard - down.bend)
                    )
    return total + log(product)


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
