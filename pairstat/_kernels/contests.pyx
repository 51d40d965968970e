"""The log-likelihood of contests and its derivatives, for each row of a paired design.

`eta` is the linear predictor, in favour of the first item. `counts` and `out` have a column for each row of the
design. Each kernel fills the columns from `start` to `stop` of `out`, and returns their log-likelihood. If it is
given `each`, an array of zeros, it puts each row's log-likelihood there instead.

No probability is taken as 1 minus one that may be near 1, so that counts of 1e9 to 1 lose no accuracy.
"""

from libc.math cimport INFINITY, M_LN2, M_PI, atan2, erfc, exp, expm1, fabs, log, log1p, sqrt
from libc.string cimport memset

from pairstat._kernels.counts cimport FIRST_WINS, SECOND_WINS, TIES
from pairstat._kernels.elementary cimport exp_of_minus, log1p_of_fraction
from pairstat._kernels.simd cimport dispatched, source, target

# The links. F is the distribution function that inverts one, and f its density, which is symmetric.
cdef enum:
    LOGIT
    PROBIT
    CAUCHIT

# The rows of `out`. Only models with a tie parameter have the last three.
cdef enum:
    SCORE  # ∂ loglike / ∂eta
    INFORMATION  # -∂² loglike / ∂eta²
    TIE_SCORE  # ∂ loglike / ∂tie
    CROSS_INFORMATION  # -∂² loglike / ∂eta ∂tie
    TIE_INFORMATION  # -∂² loglike / ∂tie²

cdef enum:
    # A vectorised loop keeps its log-likelihood in this many running sums, since a compiler may not split one.
    LANES = 256
    # Beyond this many SDs erfc is about to underflow, and six terms of Mills' ratio are exact to rounding.
    FAR_NORMAL_TAIL = 35


cdef struct Tail:
    double cdf  # F
    double log_cdf
    double score  # (log F)' = f / F
    double density_score  # (log f)' = f' / f


cdef inline Tail _lower_tail(int link, double x) noexcept nogil:
    """The probit or the cauchit at x ≤ 0."""
    cdef double cdf, z, series, log_cdf
    if link == CAUCHIT:
        cdf = atan2(1, -x) / M_PI
        return Tail(cdf, log(cdf), 1 / (M_PI * (1 + x * x) * cdf), -2 * x / (1 + x * x))
    if x < -FAR_NORMAL_TAIL:
        # F / f = (1 - 1/x² + 3/x⁴ - 15/x⁶ + ...) / |x|  (Abramowitz and Stegun, 26.2.12)
        z = 1 / (x * x)
        series = 1 - z * (1 - 3 * z * (1 - 5 * z * (1 - 7 * z * (1 - 9 * z))))
        log_cdf = -x * x / 2 + log(series / (-x * sqrt(2 * M_PI)))
        return Tail(exp(log_cdf), log_cdf, -x / series, -x)
    cdf = erfc(-x / sqrt(2)) / 2
    return Tail(cdf, log(cdf), exp(-x * x / 2) / (sqrt(2 * M_PI) * cdf), -x)


cdef inline double _log_complement(double p) noexcept nogil:
    """log(1 - p) for 0 ≤ p < 1, as accurate as log1p and faster.

    Rounding 1 - p makes an error that is known exactly, and that is the first-order correction for small p.
    """
    cdef double rounded = 1 - p
    return log(rounded) - (p - (1 - rounded))


cdef inline Tail _mirrored(Tail lower) noexcept nogil:
    """The link at -x, from the link at x ≤ 0."""
    cdef double cdf = 1 - lower.cdf
    return Tail(cdf, _log_complement(lower.cdf), lower.score * lower.cdf / cdf, -lower.density_score)


cdef inline Tail _tail(int link, double x) noexcept nogil:
    """Any link at any x."""
    cdef double odds, cdf, complement
    if link == LOGIT:
        # The odds of the less likely side.
        odds = exp(-fabs(x))
        cdf = (1 if x > 0 else odds) / (1 + odds)
        complement = (odds if x > 0 else 1) / (1 + odds)
        return Tail(cdf, min(x, 0) - log1p(odds), complement, complement - cdf)
    if x > 0:
        return _mirrored(_lower_tail(link, -x))
    return _lower_tail(link, x)


cdef inline double _information(Tail tail) noexcept nogil:
    """-(log F)'' = (f / F) (f / F - f' / f)"""
    return tail.score * (tail.score - tail.density_score)


cdef dispatched _logistic(
    source eta,
    source first_wins,
    source ties,
    source second_wins,
    target scores,
    target information,
    target loglikes,
    Py_ssize_t n,
) noexcept nogil:
    """The logit, seen from the side of the favourite. It has no branches, and adds to `loglikes`."""
    cdef Py_ssize_t row
    cdef double wins, losses, favourite_wins, upsets, upset_odds, p_favourite
    for row in range(n):
        wins = first_wins[row] + ties[row] / 2
        losses = second_wins[row] + ties[row] / 2
        favourite_wins = wins if eta[row] > 0 else losses
        upsets = losses if eta[row] > 0 else wins
        upset_odds = exp_of_minus(fabs(eta[row]))
        p_favourite = 1 / (1 + upset_odds)
        # wins × (1 - p) - losses × p, and games × p (1 - p).
        scores[row] = (p_favourite if eta[row] > 0 else -p_favourite) * (favourite_wins * upset_odds - upsets)
        information[row] = (wins + losses) * upset_odds * p_favourite * p_favourite
        loglikes[row] -= fabs(eta[row]) * upsets + (wins + losses) * log1p_of_fraction(upset_odds)


def two_outcomes(
    int link,
    bint expected,
    const double[::1] eta,
    const double[:, ::1] counts,
    double[:, ::1] out,
    Py_ssize_t start,
    Py_ssize_t stop,
    double[::1] each=None,
):
    """P(first) = F(eta), and a tie is half a win for each side.

    `expected` asks for the expected information, not the observed. Under the logit they are the same.
    """
    cdef Py_ssize_t row, lane
    cdef double loglike = 0
    cdef double wins, losses
    cdef double[LANES] loglikes
    cdef Tail win, loss
    with nogil:
        if link == LOGIT:
            memset(loglikes, 0, sizeof(loglikes))
            row = start
            while row < stop:
                _logistic(
                    &eta[row],
                    &counts[FIRST_WINS, row],
                    &counts[TIES, row],
                    &counts[SECOND_WINS, row],
                    &out[SCORE, row],
                    &out[INFORMATION, row],
                    &loglikes[0] if each is None else &each[row],
                    min(<Py_ssize_t> LANES, stop - row),
                )
                row += LANES
            for lane in range(LANES):
                loglike += loglikes[lane]
        else:
            for row in range(start, stop):
                wins = counts[FIRST_WINS, row] + counts[TIES, row] / 2
                losses = counts[SECOND_WINS, row] + counts[TIES, row] / 2
                if eta[row] > 0:
                    loss = _lower_tail(link, -eta[row])
                    win = _mirrored(loss)
                else:
                    win = _lower_tail(link, eta[row])
                    loss = _mirrored(win)
                if each is None:
                    loglike += wins * win.log_cdf + losses * loss.log_cdf
                else:
                    each[row] = wins * win.log_cdf + losses * loss.log_cdf
                out[SCORE, row] = wins * win.score - losses * loss.score
                if expected:
                    # games × f² / (F (1 - F))
                    out[INFORMATION, row] = (wins + losses) * win.score * loss.score
                else:
                    out[INFORMATION, row] = wins * _information(win) + losses * _information(loss)
    return loglike


cdef dispatched _davidson(
    double tie,
    source eta,
    source first_wins,
    source ties,
    source second_wins,
    target scores,
    target information,
    target tie_scores,
    target cross_information,
    target tie_information,
    target loglikes,
    Py_ssize_t n,
) noexcept nogil:
    """Davidson's model. It has no branches, and adds to `loglikes`."""
    cdef Py_ssize_t row
    cdef double wins, losses, games, half, top, win_odds, tie_odds, loss_odds, least, middle, log_total
    cdef double p_top, p_win, p_tie, p_loss
    for row in range(n):
        wins = first_wins[row]
        losses = second_wins[row]
        games = wins + ties[row] + losses

        # The odds are against the likeliest outcome, so one of them is 1. `least` and `middle` are the other two.
        half = eta[row] / 2
        top = max(fabs(half), tie)
        win_odds = exp_of_minus(top - half)
        tie_odds = exp_of_minus(top - tie)
        loss_odds = exp_of_minus(top + half)
        least = min(win_odds, loss_odds)
        middle = min(max(win_odds, loss_odds), tie_odds)
        p_top = 1 / (1 + least + middle)
        p_win = win_odds * p_top
        p_tie = tie_odds * p_top
        p_loss = loss_odds * p_top
        # log(1 + least + middle), as two logarithms of numbers between 1 and 2.
        log_total = log1p_of_fraction(least) + log1p_of_fraction(middle / (1 + least))
        loglikes[row] -= wins * (top - half) + ties[row] * (top - tie) + losses * (top + half) + games * log_total

        # This is an exponential family. Its scores are observed less expected counts, here written with 1 - p as
        # the sum of the other two probabilities. Its information is the covariance of the counts.
        scores[row] = wins * (p_loss + p_tie / 2) - losses * (p_win + p_tie / 2) - ties[row] * (p_win - p_loss) / 2
        tie_scores[row] = ties[row] * (p_win + p_loss) - (wins + losses) * p_tie
        information[row] = games * (p_win * p_loss + p_tie * (p_win + p_loss) / 4)
        cross_information[row] = -games * p_tie * (p_win - p_loss) / 2
        tie_information[row] = games * p_tie * (p_win + p_loss)


def davidson(
    double tie,
    const double[::1] eta,
    const double[:, ::1] counts,
    double[:, ::1] out,
    Py_ssize_t start,
    Py_ssize_t stop,
    double[::1] each=None,
):
    """P(first) : P(tie) : P(second) = exp(eta / 2) : exp(tie) : exp(-eta / 2)  (Davidson 1970)"""
    cdef Py_ssize_t row = start
    cdef Py_ssize_t lane
    cdef double loglike = 0
    cdef double[LANES] loglikes
    with nogil:
        memset(loglikes, 0, sizeof(loglikes))
        while row < stop:
            _davidson(
                tie,
                &eta[row],
                &counts[FIRST_WINS, row],
                &counts[TIES, row],
                &counts[SECOND_WINS, row],
                &out[SCORE, row],
                &out[INFORMATION, row],
                &out[TIE_SCORE, row],
                &out[CROSS_INFORMATION, row],
                &out[TIE_INFORMATION, row],
                &loglikes[0] if each is None else &each[row],
                min(<Py_ssize_t> LANES, stop - row),
            )
            row += LANES
        for lane in range(LANES):
            loglike += loglikes[lane]
    return loglike


cdef struct Derivatives:
    # Of one row under Rao and Kupper's model, named as the rows of `out` are.
    double loglike
    double score
    double information
    double tie_score
    double cross_information
    double tie_information


cdef inline void _add_wins(
    Derivatives* total, int link, double eta, double tie, double side, double count
) noexcept nogil:
    """Adds count × log F(side × eta - tie). `side` is 1 for the first item and -1 for the second."""
    cdef Tail win = _tail(link, side * eta - tie)
    cdef double score = count * win.score
    cdef double information = count * _information(win)
    total.loglike += count * win.log_cdf
    total.score += side * score
    total.tie_score -= score
    total.information += information
    total.cross_information -= side * information
    total.tie_information += information


cdef inline void _add_ties(Derivatives* total, int link, double eta, double tie, double count) noexcept nogil:
    """Adds count × log P, where P = F(x + tie) - F(x - tie).

    P is even in eta. With x = -|eta| it is never a difference of two numbers near 1.
    """
    cdef double side = -1 if eta > 0 else 1
    cdef Tail upper = _tail(link, side * eta + tie)
    cdef Tail lower = _tail(link, side * eta - tie)

    # P = F(x + tie) × between, where between = 1 - below. The lesser of those two is computed directly.
    cdef double log_below = lower.log_cdf - upper.log_cdf
    cdef double below, between, log_between
    if log_below < -M_LN2:
        below = exp(log_below)
        between = 1 - below
        log_between = _log_complement(below)
    else:
        between = -expm1(log_below)
        below = 1 - between
        log_between = log(between)

    # f / P at each end, and the scores in x and in the tie parameter.
    cdef double upper_density = upper.score / between
    cdef double lower_density = lower.score * below / between
    cdef double score = upper_density - lower_density
    cdef double tie_score = upper_density + lower_density
    # f' / P at each end. In any two parameters, -(log P)'' is the product of their scores less P'' / P.
    cdef double upper_derivative = upper_density * upper.density_score
    cdef double lower_derivative = lower_density * lower.density_score
    total.loglike += count * (upper.log_cdf + log_between)
    total.score += count * side * score
    total.tie_score += count * tie_score
    total.information += count * (score * score - (upper_derivative - lower_derivative))
    total.cross_information += count * side * (score * tie_score - (upper_derivative + lower_derivative))
    total.tie_information += count * (tie_score * tie_score - (upper_derivative - lower_derivative))


def rao_kupper(
    int link,
    double tie,
    const double[::1] eta,
    const double[:, ::1] counts,
    double[:, ::1] out,
    Py_ssize_t start,
    Py_ssize_t stop,
    double[::1] each=None,
):
    """P(first) = F(eta - tie) and P(second) = F(-eta - tie)  (Rao and Kupper 1967)

    A threshold `tie` that is not positive has the log-likelihood -∞, and leaves `out` as it was.
    """
    cdef Py_ssize_t row
    cdef double loglike = 0
    cdef Derivatives total
    if tie <= 0:
        return -INFINITY
    with nogil:
        for row in range(start, stop):
            total = Derivatives(0, 0, 0, 0, 0, 0)
            if counts[FIRST_WINS, row] > 0:
                _add_wins(&total, link, eta[row], tie, 1, counts[FIRST_WINS, row])
            if counts[SECOND_WINS, row] > 0:
                _add_wins(&total, link, eta[row], tie, -1, counts[SECOND_WINS, row])
            if counts[TIES, row] > 0:
                _add_ties(&total, link, eta[row], tie, counts[TIES, row])
            if each is None:
                loglike += total.loglike
            else:
                each[row] = total.loglike
            out[SCORE, row] = total.score
            out[INFORMATION, row] = total.information
            out[TIE_SCORE, row] = total.tie_score
            out[CROSS_INFORMATION, row] = total.cross_information
            out[TIE_INFORMATION, row] = total.tie_information
    return loglike


def tally(const int[::1] row_of_cell, const double[::1] share, const double[::1] weights, double[:, ::1] counts):
    """Adds each cell's weight to the counts of its row.

    `share` is the first item's share of the win. A half is a tie, and any other is split between the two sides.
    """
    cdef Py_ssize_t cell, row
    cdef double tied, decided
    with nogil:
        for cell in range(share.shape[0]):
            row = row_of_cell[cell]
            # A product and not a branch, which the processor could not predict.
            tied = weights[cell] * (share[cell] == 0.5)
            decided = weights[cell] - tied
            counts[FIRST_WINS, row] += decided * share[cell]
            counts[TIES, row] += tied
            counts[SECOND_WINS, row] += decided * (1 - share[cell])
