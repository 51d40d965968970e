# The Plackett-Luce probability that some tied items all come before the rest, in any order, and its derivatives.
#
# Items arrive after independent exponential times. Measure time so that the first of the rest arrives at rate 1,
# and let item j of the tie have the rate r_j = exp(u_j). Then
#
#     P = ∫ exp(-t) G(t) dt,    G(t) = Π_j (1 - exp(-r_j t)).
#
# Write E and Cov for moments under the density exp(-t) G(t) / P, and h_j = z / (exp(z) - 1) at z = r_j t, which is
# the score of log G in u_j. Differentiating under the integral,
#
#     ∂ log P / ∂u_j = E h_j,    ∂² log P / ∂u_j ∂u_k = Cov(h_j, h_k)  for j ≠ k.
#
# In log t every integrand is smooth and dies fast on both sides, so the trapezoid rule converges geometrically
# (Trefethen and Weideman 2014, SIAM Review 56). Long before any item is due the integrands are mere powers of t, and
# there the nodes thin out double-exponentially: log t = x - c exp(-x), for evenly spaced x.

from libc.math cimport INFINITY, M_LN2, exp, expm1, log, log1p, sqrt

from pairstat._kernels.simd cimport add_scaled


cdef extern from *:
    """
    /* An item with greater log-odds u precedes the rest for certain, and r t stays finite for all others. */
    #define TIE_CERTAIN 600.0
    /* Below these log-odds, 1 - exp(-r t) is r t to rounding, so r is a factor of P and changes nothing else. */
    #define TIE_HOPELESS -100.0
    /* If all log-odds are greater than this, P may be so near 1 that log P must come from 1 - P. */
    #define TIE_LIKELY 3.0
    /* Past this z, exp(-z) underflows. */
    #define TIE_UNDERFLOW 745.0
    /* The nodes end where an integrand has fallen to this fraction of its peak, which is less than rounding. */
    #define TIE_TAIL 1e-17
    /* They end in any case before the mass underflows. */
    #define TIE_LEAST_MASS 1e-300
    /* The nodes start to thin out at this fraction of the fastest item's mean time. */
    #define TIE_EARLY 0.2
    """
    const double EARLY "TIE_EARLY"
    const double CERTAIN "TIE_CERTAIN"
    const double HOPELESS "TIE_HOPELESS"
    const double LIKELY "TIE_LIKELY"
    const double UNDERFLOW "TIE_UNDERFLOW"
    const double TAIL "TIE_TAIL"
    const double LEAST_MASS "TIE_LEAST_MASS"


cdef enum:
    # A quadrature needs this many numbers of workspace for each tied item.
    WORKSPACE_PER_ITEM = 4


cdef struct Quadrature:
    # The nodes run from the mode of the integrand to later times, and then from the mode to earlier ones.
    Py_ssize_t size
    Py_ssize_t fastest  # The item with the greatest finite rate, or -1 if all are certain.
    double* rates
    double* arrived_at_mode
    double mode
    double step  # In x.
    double stretch_at_mode  # c, with x = 0 at the mode.
    Py_ssize_t next_node  # x / step
    bint is_finished
    double earliest_peak  # Of the integrand whose mass lies earliest.
    # At the current node:
    double time
    double width  # d log t / dx
    double* arrived  # 1 - exp(-r_j t)
    double* scores  # h_j
    double total_score  # Σ h_j, so that G'(t) = G(t) Σ h_j / t.
    double all_arrived  # G(t) / G(mode)
    double mass  # width × t exp(-t) G(t), over the value of t exp(-t) G(t) at the mode.


cdef inline void _move_to(Quadrature* nodes, double time) noexcept nogil:
    """Sets each item's chance of having arrived by `time`, and its score."""
    cdef double z, waiting, arrived
    cdef Py_ssize_t j
    nodes.time = time
    nodes.total_score = 0
    for j in range(nodes.size):
        z = nodes.rates[j] * time
        if z > UNDERFLOW:
            nodes.arrived[j] = 1
            nodes.scores[j] = 0
            continue
        # The lesser of the two chances is computed, and the greater is its complement.
        if z < M_LN2:
            arrived = -expm1(-z)
            waiting = 1 - arrived
        else:
            waiting = exp(-z)
            arrived = 1 - waiting
        nodes.arrived[j] = arrived
        nodes.scores[j] = z * waiting / arrived
        nodes.total_score += nodes.scores[j]


cdef inline void _start(Quadrature* nodes, const double* log_odds, Py_ssize_t size, double* workspace) noexcept nogil:
    """Sets the rates, and finds the mode."""
    cdef Py_ssize_t j
    nodes.size = size
    nodes.rates = workspace
    nodes.arrived_at_mode = workspace + size
    nodes.arrived = workspace + 2 * size
    nodes.scores = workspace + 3 * size
    nodes.fastest = -1
    for j in range(size):
        if log_odds[j] > CERTAIN:
            nodes.rates[j] = INFINITY
            continue
        nodes.rates[j] = exp(HOPELESS if log_odds[j] < HOPELESS else log_odds[j])
        if nodes.fastest < 0 or log_odds[j] > log_odds[nodes.fastest]:
            nodes.fastest = j

    # At its narrowest the density is a gamma, whose log has an SD of 1 / sqrt(size + 1). The step is under half that.
    nodes.step = 0.5 / sqrt(size + 4.0)

    # The mode in log t solves t = 1 + Σ h_j(t), and 0 ≤ h_j ≤ 1. Bisection finds it to within a step.
    cdef double near_enough = exp(2 * nodes.step)
    cdef double low = 1
    cdef double high = 1 + size
    _move_to(nodes, sqrt(low * high))
    while high > low * near_enough:
        if nodes.time < 1 + nodes.total_score:
            low = nodes.time
        else:
            high = nodes.time
        _move_to(nodes, sqrt(low * high))
    nodes.mode = nodes.time
    for j in range(size):
        nodes.arrived_at_mode[j] = nodes.arrived[j]
    nodes.earliest_peak = 0
    nodes.next_node = 0
    nodes.is_finished = nodes.fastest < 0
    nodes.stretch_at_mode = 0 if nodes.is_finished else EARLY / max(1.0, nodes.rates[nodes.fastest]) / nodes.mode


cdef inline bint _advance(Quadrature* nodes) noexcept nogil:
    """Moves to the next node, if there is one. The tests are so written that a NaN ends the nodes."""
    cdef double earliest
    cdef Py_ssize_t j
    if nodes.is_finished:
        return False
    cdef double x = nodes.next_node * nodes.step
    cdef double stretch = nodes.stretch_at_mode * exp(-x)
    nodes.width = 1 + stretch
    _move_to(nodes, nodes.mode * exp(x - (stretch - nodes.stretch_at_mode)))
    nodes.all_arrived = 1
    for j in range(nodes.size):
        nodes.all_arrived *= nodes.arrived[j] / nodes.arrived_at_mode[j]
    nodes.mass = nodes.width * nodes.time / nodes.mode * exp(nodes.mode - nodes.time) * nodes.all_arrived

    # The fastest item's score comes from times near 1 / r, however little mass lies there.
    earliest = nodes.mass * nodes.scores[nodes.fastest] / nodes.time
    nodes.earliest_peak = max(nodes.earliest_peak, earliest)
    if nodes.next_node >= 0:
        nodes.next_node = nodes.next_node + 1 if nodes.mass > TAIL else -1
    else:
        nodes.next_node -= 1
        nodes.is_finished = not (nodes.mass > LEAST_MASS and earliest >= TAIL * nodes.earliest_peak)
    return True


cdef inline double tie_log_probability(
    const double* log_odds, Py_ssize_t size, double* scores, double* workspace
) noexcept nogil:
    """log P, for the log-odds u of each tied item against the rest. Fills `scores` with its derivatives in u."""
    cdef Quadrature nodes
    cdef Py_ssize_t j
    cdef bint is_likely = True
    for j in range(size):
        scores[j] = 0
        if not log_odds[j] > LIKELY:
            is_likely = False
    _start(&nodes, log_odds, size, workspace)
    if nodes.fastest < 0:
        return 0

    cdef double total = 0
    cdef double complement = 0
    while _advance(&nodes):
        total += nodes.mass
        add_scaled(scores, nodes.mass, nodes.scores, size)
        if is_likely:
            # By parts, 1 - P = ∫ (1 - exp(-t)) G'(t) dt, in which nothing cancels.
            complement -= nodes.width * expm1(-nodes.time) * nodes.all_arrived * nodes.total_score

    cdef double log_all_arrived = 0
    for j in range(size):
        scores[j] /= total
        log_all_arrived += log(nodes.arrived_at_mode[j])
        if log_odds[j] < HOPELESS:
            log_all_arrived += log_odds[j] - HOPELESS
    if is_likely:
        return log1p(-complement * nodes.step * exp(log_all_arrived))
    return log_all_arrived - nodes.mode + log(nodes.mode * total * nodes.step)


cdef inline double tie_information(
    const double* log_odds,
    const double* scores,
    Py_ssize_t size,
    double weight,
    double* within,
    double* to_rest,
    double* workspace,
) noexcept nogil:
    """The second derivatives of `weight` × log P between different items, none of which is negative.

    `within` gets Cov(h_j, h_k) for j < k, row by row. `to_rest` gets -Cov(h_j, t), the derivative in u_j and in the
    log of the rest's rate. The second derivative in that rate itself is returned: it is the variance of the tie's
    last arrival, whose density given the event is exp(-t) G'(t) / P and whose mean is Σ E h_j.
    """
    cdef Quadrature nodes
    cdef Py_ssize_t j, later
    cdef Py_ssize_t n_pairs = size * (size - 1) // 2
    cdef double* row
    cdef double mean_last = 0
    for j in range(size):
        to_rest[j] = 0
        mean_last += scores[j]
    for j in range(n_pairs):
        within[j] = 0
    _start(&nodes, log_odds, size, workspace)
    if nodes.fastest < 0:
        return 0

    cdef double total = 0
    cdef double variance_last = 0
    cdef double deviation
    while _advance(&nodes):
        total += nodes.mass
        deviation = nodes.time - mean_last
        variance_last += nodes.mass / nodes.time * nodes.total_score * deviation * deviation
        # Centred scores give the covariances without a difference of moments.
        for j in range(size):
            nodes.scores[j] -= scores[j]
        # The first of the rest arrives a unit exponential time after the last of the tie: E t = mean_last + 1.
        add_scaled(to_rest, nodes.mass * (1 - deviation), nodes.scores, size)
        row = within
        for j in range(size - 1):
            later = size - 1 - j
            add_scaled(row, nodes.mass * nodes.scores[j], nodes.scores + j + 1, later)
            row += later

    # Rounding may leave a covariance that vanishes a little below zero.
    cdef double scale = weight / total
    for j in range(size):
        to_rest[j] = 0 if to_rest[j] < 0 else scale * to_rest[j]
    for j in range(n_pairs):
        within[j] = 0 if within[j] < 0 else scale * within[j]
    return scale * variance_last
