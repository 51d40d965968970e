"""The Plackett-Luce likelihood of ragged rankings, with ties read as orders that were not observed.

Number the entries of a ranking from the best. Entry j has the worth w_j = exp(ability), and R_j = w_j + w_{j+1} + ...
is the worth that is left at its turn. All derivatives are sums of products of

    chosen_j = w_j / R_j    and    passed_j = R_{j+1} / R_j,

which lie between 0 and 1 however far apart the abilities are. Neither is ever computed as 1 minus the other.

The information is the Laplacian of a graph on the entries. The edge between j and a later k has the weight

    onward_j w_k / R_{j+1},    where    w_k / R_{j+1} = passed_{j+1} ... passed_{k-1} chosen_k,

so that a product with it takes one pass in each direction. An inner tie (one above other items) that stops before
entry e adds to_rest_j w_k / R_e for j inside it and k ≥ e, and a weight `within` for each pair inside it.

Each function takes some consecutive rankings: `offsets` and the arrays by ranking are cut to them, and the arrays by
entry are whole.
"""

import numpy as np

from libc.math cimport exp, log, log1p, rint
from libc.stdint cimport int32_t, int64_t, uint8_t

from pairstat._kernels.ties cimport WORKSPACE_PER_ITEM, tie_information, tie_log_probability

# A worth is held as exp(level) × mantissa, where the level is the multiple of this that is nearest to the ability.
# Ordinary abilities all have the level 0. A power of two leaves ability - level exact.
cdef double LEVEL_WIDTH = 64
# A running product is folded away when it passes these, long before it could overflow or underflow.
cdef double HUGE_PRODUCT = 1e100
cdef double TINY_PRODUCT = 1e-100


cdef inline Py_ssize_t _block_start(const uint8_t* tied, Py_ssize_t entry) noexcept nogil:
    """The first entry that is level with `entry`."""
    while tied[entry]:
        entry -= 1
    return entry


cdef inline Py_ssize_t _block_stop(const uint8_t* tied, Py_ssize_t entry, Py_ssize_t stop) noexcept nogil:
    """The first entry that is below `entry`, or the `stop` of its ranking."""
    entry += 1
    while entry < stop and tied[entry]:
        entry += 1
    return entry


cdef inline Py_ssize_t _pairs(Py_ssize_t size) noexcept nogil:
    return size * (size - 1) // 2


cdef struct Worth:
    double level
    double mantissa


cdef inline void _join(Worth* rest, Worth worth, double* chosen, double* passed) noexcept nogil:
    """Adds an entry's worth to that of the entries after it, and gives the share that each has of the sum."""
    if worth.level > rest.level:
        rest.mantissa *= exp(rest.level - worth.level)
        rest.level = worth.level
    elif worth.level < rest.level:
        worth.mantissa *= exp(worth.level - rest.level)
    cdef double total = rest.mantissa + worth.mantissa
    chosen[0] = worth.mantissa / total
    passed[0] = rest.mantissa / total
    rest.mantissa = total


def split_worths(const double[::1] abilities, double[:, ::1] worths):
    """Fills a row of `worths` with each item's level and mantissa."""
    cdef Py_ssize_t item
    cdef double level
    with nogil:
        for item in range(abilities.shape[0]):
            level = LEVEL_WIDTH * rint(abilities[item] / LEVEL_WIDTH)
            worths[item, 0] = level
            worths[item, 1] = exp(abilities[item] - level)


def evaluate(
    const int32_t[::1] entries,
    const uint8_t[::1] tied,
    const int64_t[::1] offsets,
    Py_ssize_t largest_tie,
    const double[:, ::1] worths,
    const double[::1] weights,
    double[::1] chosen,
    double[::1] passed,
    double[::1] tie_log_odds,
    double[::1] tie_scores,
    double[::1] log_probabilities,
    double[::1] entry_scores,
    double[::1] score,
):
    """Fills the arrays from `chosen` to `entry_scores`, and adds the weighted scores to `score`, by item.

    `tie_log_odds` (against the rest) and `tie_scores` (of the tie's own probability) are set in inner ties only.
    """
    cdef double[::1] workspace = np.empty(WORKSPACE_PER_ITEM * largest_tie)
    cdef const Worth* worth_of = <const Worth*> &worths[0, 0]
    cdef Py_ssize_t row, start, stop, last_block, first, end, j
    cdef double log_probability, odds_against, odds, exposure, own_scores, weight
    cdef Worth rest, worth
    with nogil:
        for row in range(weights.shape[0]):
            start = offsets[row]
            stop = offsets[row + 1]
            weight = weights[row]

            # From the worst entry to the best. The last block follows the others in any order, with probability 1.
            last_block = _block_start(&tied[0], stop - 1)
            rest = worth_of[entries[stop - 1]]
            chosen[stop - 1] = 1
            passed[stop - 1] = 0
            for j in range(stop - 2, last_block - 1, -1):
                _join(&rest, worth_of[entries[j]], &chosen[j], &passed[j])

            # The probability is exp(log_probability) / (1 + odds_against). So one logarithm serves many choices,
            # and keeps its relative accuracy when they are all nearly certain.
            log_probability = 0
            odds_against = 0
            end = last_block
            while end > start:
                first = _block_start(&tied[0], end - 1)
                if end - first > 1:
                    for j in range(first, end):
                        worth = worth_of[entries[j]]
                        tie_log_odds[j] = (worth.level - rest.level) + log(worth.mantissa / rest.mantissa)
                    log_probability += tie_log_probability(
                        &tie_log_odds[first], end - first, &tie_scores[first], &workspace[0]
                    )
                    for j in range(end - 1, first - 1, -1):
                        _join(&rest, worth_of[entries[j]], &chosen[j], &passed[j])
                else:
                    worth = worth_of[entries[first]]
                    _join(&rest, worth, &chosen[first], &passed[first])
                    if worth.level < rest.level:
                        # An upset, whose probability may have underflowed.
                        log_probability += (worth.level - rest.level) + log(worth.mantissa / rest.mantissa)
                    else:
                        odds = passed[first] / chosen[first]
                        odds_against = odds_against * (1 + odds) + odds
                        if odds_against > HUGE_PRODUCT:
                            log_probability -= log1p(odds_against)
                            odds_against = 0
                end = first
            log_probabilities[row] = log_probability - log1p(odds_against)

            # From the best to the worst. An entry's score is that of its own choice, less its chances in the
            # earlier ones. Those sum to chosen_j × exposure, where without ties exposure = Σ_{i<j} R_j / R_i.
            exposure = 0
            first = start
            while first < stop:
                end = _block_stop(&tied[0], first, stop)
                if end - first == 1:
                    entry_scores[first] = passed[first] - exposure * chosen[first]
                    exposure = (exposure + 1) * passed[first]
                else:
                    own_scores = 0
                    for j in range(first, end):
                        entry_scores[j] = -exposure * chosen[j]
                        exposure *= passed[j]
                        if end < stop:
                            entry_scores[j] += tie_scores[j]
                            own_scores += tie_scores[j]
                    exposure += own_scores
                first = end
            for j in range(start, stop):
                score[entries[j]] += weight * entry_scores[j]


def weigh_edges(
    const uint8_t[::1] tied,
    const int64_t[::1] offsets,
    Py_ssize_t largest_tie,
    const double[::1] weights,
    const double[::1] chosen,
    const double[::1] passed,
    const double[::1] tie_log_odds,
    const double[::1] tie_scores,
    double[::1] onward,
    double[::1] to_rest,
    double[::1] within,
):
    """Fills `onward`, and for inner ties `to_rest` and `within`, all multiplied by the weights of the rankings.

    `within` holds the pairs of these rankings only: tie after tie, and in each the pairs j < k, row by row.
    """
    cdef double[::1] workspace = np.empty(WORKSPACE_PER_ITEM * largest_tie)
    cdef Py_ssize_t row, stop, first, end, j
    cdef Py_ssize_t pair = 0
    cdef double squared_exposure
    with nogil:
        for row in range(weights.shape[0]):
            # Choice i gives each pair j, k ≥ i the weight w_j w_k / R_i². So without ties, and at entry j,
            # squared_exposure = weight × Σ_{i≤j} (R_j / R_i)².
            squared_exposure = 0
            first = offsets[row]
            stop = offsets[row + 1]
            while first < stop:
                end = _block_stop(&tied[0], first, stop)
                if end - first == 1:
                    squared_exposure += weights[row]
                for j in range(first, end):
                    onward[j] = squared_exposure * chosen[j] * passed[j]
                    squared_exposure *= passed[j] * passed[j]
                if end - first > 1 and end < stop:
                    squared_exposure += tie_information(
                        &tie_log_odds[first],
                        &tie_scores[first],
                        end - first,
                        weights[row],
                        &within[pair],
                        &to_rest[first],
                        &workspace[0],
                    )
                    pair += _pairs(end - first)
                first = end


def add_products(
    const int32_t[::1] entries,
    const uint8_t[::1] tied,
    const int64_t[::1] offsets,
    const double[::1] chosen,
    const double[::1] passed,
    const double[::1] onward,
    const double[::1] to_rest,
    const double[::1] within,
    const double[::1] vector,
    double[::1] out,
):
    """Adds to out[item] the sum, over the item's edges, of the edge's weight times `vector` at its other end."""
    cdef Py_ssize_t row, start, stop, first, end, j, k
    cdef Py_ssize_t pair = 0
    cdef double mean, mean_of_rest, carried, from_tie
    with nogil:
        for row in range(offsets.shape[0] - 1):
            start = offsets[row]
            stop = offsets[row + 1]

            # Edges to later entries. At entry j, mean = Σ_{k>j} vector_k w_k / R_{j+1}.
            mean = 0
            end = stop
            while end > start:
                first = _block_start(&tied[0], end - 1)
                mean_of_rest = mean
                for j in range(end - 1, first - 1, -1):
                    out[entries[j]] += onward[j] * mean
                    mean = chosen[j] * vector[entries[j]] + passed[j] * mean
                if end - first > 1 and end < stop:
                    for j in range(first, end):
                        out[entries[j]] += to_rest[j] * mean_of_rest
                end = first

            # Edges to earlier entries. At entry k, carried = Σ_{j<k} vector_j onward_j R_k / R_{j+1}.
            carried = 0
            first = start
            while first < stop:
                end = _block_stop(&tied[0], first, stop)
                for k in range(first, end):
                    out[entries[k]] += chosen[k] * carried
                    carried = passed[k] * carried + onward[k] * vector[entries[k]]
                if end - first > 1 and end < stop:
                    for j in range(first, end):
                        carried += to_rest[j] * vector[entries[j]]
                        from_tie = 0
                        for k in range(j + 1, end):
                            from_tie += within[pair] * vector[entries[k]]
                            out[entries[k]] += within[pair] * vector[entries[j]]
                            pair += 1
                        out[entries[j]] += from_tie
                first = end


cdef inline void _scatter(
    double* out, const int32_t* items, double scale, const double* values, Py_ssize_t count
) noexcept nogil:
    """out[items] += scale × values"""
    cdef Py_ssize_t k
    for k in range(count):
        out[items[k]] += scale * values[k]


def add_edges(
    const int32_t[::1] entries,
    const uint8_t[::1] tied,
    const int64_t[::1] offsets,
    const double[::1] chosen,
    const double[::1] passed,
    const double[::1] onward,
    const double[::1] to_rest,
    const double[::1] within,
    double[:, ::1] edges,
):
    """Adds the weight of every edge to edges[earlier item, later item]."""
    # By place in the ranking. At entry j, w_k / R_{j+1} = scale × shares[k], so that one number changes, not all.
    cdef double[::1] by_place = np.empty(edges.shape[0] + 1)
    cdef double* shares = &by_place[0]
    cdef double scale
    cdef double* out
    cdef const int32_t* items
    cdef Py_ssize_t row, start, length, first, end, j, k
    # The rankings are read backwards, and so are their ties.
    cdef Py_ssize_t pair = within.shape[0]
    with nogil:
        for row in range(offsets.shape[0] - 2, -1, -1):
            start = offsets[row]
            length = offsets[row + 1] - start
            items = &entries[start]
            shares[length - 1] = 1
            scale = 1
            end = length
            while end > 0:
                first = _block_start(&tied[start], end - 1)
                if end - first > 1 and end < length:
                    for j in range(end - 1, first - 1, -1):
                        out = &edges[items[j], 0]
                        _scatter(out, items + end, to_rest[start + j] * scale, shares + end, length - end)
                        pair -= end - 1 - j
                        _scatter(out, items + j + 1, 1, &within[0] + pair, end - 1 - j)
                for j in range(min(end, length - 1) - 1, first - 1, -1):
                    out = &edges[items[j], 0]
                    _scatter(out, items + j + 1, onward[start + j] * scale, shares + j + 1, length - 1 - j)
                    scale *= passed[start + j]
                    if scale < TINY_PRODUCT:
                        for k in range(j + 1, length):
                            shares[k] *= scale
                        scale = 1
                    shares[j] = chosen[start + j] / scale
                end = first


def list_near_edges(
    const int32_t[::1] entries,
    const uint8_t[::1] tied,
    const int64_t[::1] offsets,
    const double[::1] chosen,
    const double[::1] passed,
    const double[::1] onward,
    const double[::1] to_rest,
    const double[::1] within,
    Py_ssize_t reach,
    int32_t[::1] earlier,
    int32_t[::1] later,
    double[::1] edge_weights,
):
    """Lists the items and the weight of each edge between entries that are at most `reach` places apart."""
    cdef Py_ssize_t row, stop, first, end, j, k
    cdef Py_ssize_t pair = 0
    cdef Py_ssize_t edge = 0
    cdef bint is_inner_tie
    cdef double carried
    with nogil:
        for row in range(offsets.shape[0] - 1):
            first = offsets[row]
            stop = offsets[row + 1]
            while first < stop:
                end = _block_stop(&tied[0], first, stop)
                is_inner_tie = end - first > 1 and end < stop
                for j in range(first, end):
                    # At entry k, carried = onward_j R_k / R_{j+1}, and past a tie also to_rest_j R_k / R_e.
                    carried = onward[j]
                    for k in range(j + 1, min(j + 1 + reach, stop)):
                        if is_inner_tie and k == end:
                            carried += to_rest[j]
                        earlier[edge] = entries[j]
                        later[edge] = entries[k]
                        edge_weights[edge] = carried * chosen[k]
                        if is_inner_tie and k < end:
                            edge_weights[edge] += within[pair + k - j - 1]
                        carried *= passed[k]
                        edge += 1
                    if is_inner_tie:
                        pair += end - 1 - j
                first = end
