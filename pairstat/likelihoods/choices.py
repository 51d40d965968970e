"""Rankings as sequences of choices: the Plackett-Luce likelihood of the abilities, and its derivatives.

Each place goes to one of the items left, with probability proportional to exp(ability) (Luce 1959; Plackett 1975).
A tie is an order that was not observed, and its probability sums over those orders. `pairstat._kernels.choices`
has the formulas.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from pairstat import limits
from pairstat._arrays import sums
from pairstat._caching import cached_property
from pairstat._kernels import choices as kernel
from pairstat._threads import run_all, spans
from pairstat._typing import Floats, Ints
from pairstat.data.rankings import Rankings

# `sparse` keeps the pairs that are at most this many places apart, so it is exact for rankings of up to 11 items.
NEAR_PLACES = 10

# Rough counts of operations, which decide when threads pay: for an entry, for an entry of an inner tie (one above
# other items, which needs a quadrature), and for a cell of the matrix that each thread of `dense` must have.
_ENTRY_WORK = 20
_TIED_ENTRY_WORK = 2_000
_CELL_WORK = 4
# Each span of rankings adds into an array of its own, so there are few.
_MOST_SPANS = 4


class _Shares(NamedTuple):
    """What the log-probabilities leave behind for the information, by entry and in the kernels' order."""

    chosen: Floats
    passed: Floats
    tie_log_odds: Floats
    tie_scores: Floats


class _Edges(NamedTuple):
    """The graph of which a span of rankings' information is the Laplacian, in the kernels' order."""

    entries: Ints
    tied: Ints
    offsets: Ints
    chosen: Floats
    passed: Floats
    onward: Floats
    to_rest: Floats
    within: Floats


class _Span(NamedTuple):
    """Consecutive rankings that one thread takes."""

    rows: slice
    offsets: Ints
    n_tied_pairs: int


@dataclass(frozen=True)
class _Layout:
    """The rankings as the kernels read them."""

    entries: Ints
    tied: Ints
    largest_tie: int
    spans: list[_Span]
    work: float


class ChoiceInformation:
    """Minus the Hessian of the weighted log-likelihood in the abilities. Nothing is computed until it is asked for.

    It is a graph Laplacian, diag(A 1) - A, where A ≥ 0 holds a weight for each pair of items that share a ranking.
    So every element is a sum of terms of one sign, and keeps its relative accuracy.
    """

    def __init__(self, layout: _Layout, shares: _Shares, weights: Floats, n_items: int) -> None:
        self._layout = layout
        self._shares = shares
        self._weights = weights
        self._n_items = n_items

    def dense(self) -> Floats:
        """The whole matrix, in a new array."""
        size = self._n_items
        edges = self._edges

        def add_up(group: slice) -> Floats:
            one_way = np.zeros((size, size))
            for span in edges[group]:
                kernel.add_edges(*span, one_way)
            return one_way

        work = _ENTRY_WORK * len(self._layout.entries) - _CELL_WORK * size**2
        one_way = _total(run_all(add_up, spans(len(edges), work), work))
        return laplacian_of(one_way)

    def add_edges(self, one_way: Floats) -> None:
        """Add each pair's weight to one of its two cells. `laplacian_of` turns such sums into an information."""
        for span in self._edges:
            kernel.add_edges(*span, one_way)

    def times(self, vector: Floats) -> Floats:
        """The product with a vector, in time proportional to the entries and the pairs inside inner ties."""
        vector = np.ascontiguousarray(vector, dtype=np.float64)
        return self._degrees * vector - self._adjacency_times(vector)

    def diagonal(self) -> Floats:
        """The diagonal, at the cost of one product."""
        return self._degrees.copy()

    def sparse(self) -> csr_array:
        """The Laplacian of the pairs that are at most `NEAR_PLACES` apart in a ranking, for a preconditioner."""
        one_way = csr_array(sum(self._near_edges(span) for span in self._edges))
        adjacency = one_way + one_way.T
        return csr_array(diags_array(adjacency.sum(axis=1)) - adjacency)

    @cached_property
    def _edges(self) -> list[_Edges]:
        layout = self._layout
        shares = self._shares
        onward = np.empty(len(layout.entries))
        to_rest = np.empty(len(shares.tie_scores))

        def weigh(span: _Span) -> _Edges:
            within = np.empty(span.n_tied_pairs)
            weights = self._weights[span.rows]
            kernel.weigh_edges(layout.tied, span.offsets, layout.largest_tie, weights, *shares, onward, to_rest, within)
            return _Edges(
                layout.entries, layout.tied, span.offsets, shares.chosen, shares.passed, onward, to_rest, within
            )

        return run_all(weigh, layout.spans, layout.work)

    @cached_property
    def _degrees(self) -> Floats:
        return self._adjacency_times(np.ones(self._n_items))

    def _adjacency_times(self, vector: Floats) -> Floats:
        def multiply(span: _Edges) -> Floats:
            product = np.zeros(self._n_items)
            kernel.add_products(*span, vector, product)
            return product

        return _total(run_all(multiply, self._edges, _ENTRY_WORK * len(self._layout.entries)))

    def _near_edges(self, span: _Edges) -> csr_array:
        lengths = np.diff(span.offsets)
        # A ranking of n items has n - d pairs that are d places apart, for d from 1 to the reach.
        reaches = np.minimum(lengths - 1, NEAR_PLACES)
        count = int(np.sum(lengths * reaches - reaches * (reaches + 1) // 2))
        earlier = np.empty(count, dtype=np.int32)
        later = np.empty(count, dtype=np.int32)
        edge_weights = np.empty(count)
        kernel.list_near_edges(*span, NEAR_PLACES, earlier, later, edge_weights)
        return csr_array((edge_weights, (earlier, later)), shape=(self._n_items, self._n_items))


@dataclass(frozen=True)
class ChoiceDerivatives:
    """The Plackett-Luce likelihood at some abilities.

    Attributes
    ----------
    log_probabilities : one value a ranking
    entry_scores : one value an entry
        The derivative of a ranking's log-probability in the ability of each item that it lists. Not weighted.
    score : one value an item
        The gradient of the weighted log-likelihood.
    information : ChoiceInformation
    """

    log_probabilities: Floats
    entry_scores: Floats
    score: Floats
    information: ChoiceInformation


class Choices:
    """Distinct completed rankings, as sequences of choices."""

    def __init__(self, rankings: Rankings) -> None:
        self.rankings = rankings
        self._layout = _lay_out(rankings)

    def at(self, abilities: Floats, weights: Floats) -> ChoiceDerivatives:
        """The likelihood and its derivatives, for an ability of each item and a weight of each ranking."""
        layout = self._layout
        n_items = len(abilities)
        n_entries = len(layout.entries)
        weights = np.ascontiguousarray(weights, dtype=np.float64)
        worths = np.empty((n_items, 2))
        kernel.split_worths(np.ascontiguousarray(abilities, dtype=np.float64), worths)

        n_for_ties = n_entries if layout.largest_tie > 1 else 0
        shares = _Shares(np.empty(n_entries), np.empty(n_entries), np.empty(n_for_ties), np.empty(n_for_ties))
        log_probabilities = np.empty(len(weights))
        entry_scores = np.empty(n_entries)

        def evaluate(span: _Span) -> Floats:
            score = np.zeros(n_items)
            kernel.evaluate(
                layout.entries,
                layout.tied,
                span.offsets,
                layout.largest_tie,
                worths,
                weights[span.rows],
                *shares,
                log_probabilities[span.rows],
                entry_scores,
                score,
            )
            return score

        score = _total(run_all(evaluate, layout.spans, layout.work))
        information = ChoiceInformation(layout, shares, weights, n_items)
        return ChoiceDerivatives(log_probabilities, entry_scores, score, information)


def laplacian_of(one_way: Floats) -> Floats:
    """diag(A 1) - A, for A = one_way + one_wayᵀ."""
    matrix = one_way + one_way.T
    degrees = matrix.sum(axis=1)
    np.negative(matrix, out=matrix)
    matrix.flat[:: len(matrix) + 1] = degrees
    return matrix


def _lay_out(rankings: Rankings) -> _Layout:
    """Finds the inner ties, and cuts the rankings into spans."""
    n_rankings = len(rankings.weights)
    # A tie begins one entry before `tied` turns true, and stops where it turns false.
    turns = np.flatnonzero(np.diff(rankings.tied, append=False))
    starts = turns[::2]
    stops = turns[1::2] + 1
    owners = np.searchsorted(rankings.offsets, starts, side="right") - 1
    # A last tie needs no sum: its items follow the others in any order.
    is_inner = stops < rankings.offsets[owners + 1]
    sizes = (stops - starts)[is_inner]
    largest_tie = int(sizes.max(initial=1))
    limits.require(largest_tie, limits.TIED_ITEMS, "items in one tie, above other items, for Plackett-Luce")

    tied_pairs = sums(owners[is_inner], sizes * (sizes - 1) // 2, n_rankings)
    work = _ENTRY_WORK * len(rankings.entries) + _TIED_ENTRY_WORK * int(sizes.sum())
    cut = [
        _Span(rows, rankings.offsets[rows.start : rows.stop + 1], int(tied_pairs[rows].sum()))
        for rows in spans(n_rankings, work, most=_MOST_SPANS)
    ]
    return _Layout(rankings.entries, rankings.tied.view(np.uint8), largest_tie, cut, work)


def _total(parts: list[Floats]) -> Floats:
    """The sum of some arrays, in the first of them."""
    for part in parts[1:]:
        parts[0] += part
    return parts[0]
