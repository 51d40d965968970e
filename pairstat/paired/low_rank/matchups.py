"""The predictor η = X linear + a'Σb + a'Γa - b'Γb, and the likelihood of contests under it.

a and b are the two items' rows of an embedding U. Σ and Γ are called the forms.
"""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from pairstat._arrays import sums
from pairstat._caching import cached_property
from pairstat._kernels import interactions
from pairstat._threads import run_all, spans
from pairstat._typing import Floats, Ints
from pairstat.data.comparisons import Pairs
from pairstat.fitting.existence import row_lengths
from pairstat.formula.design import Design
from pairstat.likelihoods.outcomes import OutcomeModel, RowDerivatives

# How a matrix over the items continues below its diagonal.
SYMMETRIC = 1.0
ANTISYMMETRIC = -1.0
# The kernels are bound by memory, so more threads than this gain nothing.
_MAX_THREADS = 4
# The information that a game is taken to have at least. It keeps a step finite where a contest is all but certain.
_LEAST_INFORMATION = 1e-6


def turn(planes: int) -> Floats:
    """The Σ of planes whose two columns are side by side: in each, a'Σb = a[0] b[1] - a[1] b[0]."""
    return np.kron(np.eye(planes), [[0.0, 1.0], [-1.0, 0.0]])


@dataclass(frozen=True)
class Matchups:
    """The parameters, or anything of their shape, such as a score.

    ``embedding`` is items × dim. ``sigma`` is antisymmetric and ``gamma`` symmetric, both dim × dim.
    """

    linear: Floats
    embedding: Floats
    sigma: Floats
    gamma: Floats

    @property
    def dim(self) -> int:
        return len(self.sigma)

    def flat(self) -> Floats:
        """The four parts as one new vector."""
        return np.concatenate([self.linear, self.embedding.ravel(), self.sigma.ravel(), self.gamma.ravel()])

    def like(self, x: Floats) -> "Matchups":
        """The inverse of `flat`. The parts are views, so writing to them writes to ``x``."""
        embedding_start = len(self.linear)
        forms_start = embedding_start + self.embedding.size
        embedding = x[embedding_start:forms_start].reshape(self.embedding.shape)
        sigma, gamma = x[forms_start:].reshape(2, self.dim, self.dim)
        return Matchups(x[:embedding_start], embedding, sigma, gamma)

    @cached_property
    def own(self) -> Floats:
        """Each item's a'Γa."""
        return np.asarray(np.einsum("ij,ij->i", self.embedding @ self.gamma, self.embedding))

    def interaction(self, first: Ints, second: Ints) -> Floats:
        """a'Σb + a'Γa - b'Γb for some pairs: their η, but for the linear terms."""
        crossed = np.zeros(len(first))
        work = len(first) * self.dim
        if work == 0:
            return crossed
        turned = self.embedding @ self.sigma

        def fill(rows: slice) -> None:
            interactions.products(first[rows], second[rows], turned, self.embedding, crossed[rows])

        run_all(fill, spans(len(first), work, most=_MAX_THREADS), work)
        if not self.gamma.any():
            return crossed
        return crossed + (self.own.take(first) - self.own.take(second))


class Evaluation(NamedTuple):
    """The log-likelihood and its derivatives."""

    loglike: float
    by_row: RowDerivatives


class MatchupLikelihood:
    """The logistic likelihood of rows of contests, in which a tie is half a win for each side.

    Row r sets ``first[r]`` against ``second[r]``, with the linear terms ``design[r]`` and the counts (first won, tie,
    second won) ``counts[:, r]``. If ``is_by_pair``, the rows are the ``pairs`` themselves. Otherwise a pair may have
    several, as under covariates, and its interaction is still computed once.
    """

    def __init__(
        self, first: Ints, second: Ints, design: Design, counts: Floats, pairs: Pairs, n_items: int, is_by_pair: bool
    ) -> None:
        self.first = first
        self.second = second
        self.design = design
        self.counts = counts
        self.pairs = pairs
        self.n_items = n_items
        self.is_by_pair = is_by_pair
        # The interaction is antisymmetric, so a row that names its pair's high item first takes it negated.
        self._signs = None if is_by_pair else np.where(first < second, 1.0, -1.0)

    @cached_property
    def least_information(self) -> Floats:
        """A floor for each row's information. A far-out value would magnify it, so such a row's is lower."""
        floor = _LEAST_INFORMATION * self.counts.sum(axis=0)
        return np.asarray(floor if self.is_by_pair else floor / row_lengths(self.design) ** 2)

    def eta(self, matchups: Matchups) -> Floats:
        """Each row's log-odds that its first item wins."""
        by_pair = matchups.interaction(self.pairs.low, self.pairs.high)
        by_row = by_pair if self._signs is None else self._signs * by_pair.take(self.pairs.of_cell)
        return self.design @ matchups.linear + by_row

    def __call__(self, matchups: Matchups) -> Evaluation:
        by_row = OutcomeModel().derivatives(self.eta(matchups), self.counts)
        return Evaluation(by_row.loglike, by_row)

    def by_pair(self, by_row: Floats, *, signed: bool) -> Floats:
        """Each pair's total; if ``signed``, as its item with the lower number sees it."""
        if self._signs is None:
            return by_row
        return np.asarray(sums(self.pairs.of_cell, by_row * self._signs if signed else by_row))

    def gather(self, by_pair: Floats, mirror: float, rows: Floats) -> Floats:
        """M @ rows, where the items × items matrix M has ``by_pair`` above its diagonal and mirror × that below."""
        if rows.size == 0:
            return rows
        low = self.pairs.low
        high = self.pairs.high
        # Each thread clears and adds up an output of its own, which offsets the work that it takes over.
        work = 2 * rows.shape[1] * (len(by_pair) - 2 * len(rows))

        def partial_product(chosen: slice) -> Floats:
            return interactions.gather(low[chosen], high[chosen], by_pair[chosen], mirror, rows)

        return reduce(np.add, run_all(partial_product, spans(len(low), work, most=_MAX_THREADS), work))

    def totals(self, by_pair: Floats, mirror: float) -> Floats:
        """The row sums of `gather`'s M, as a column."""
        return self.gather(by_pair, mirror, np.ones((self.n_items, 1)))

    def pull_back(self, matchups: Matchups, scores: Floats, with_forms: bool) -> Matchups:
        """The chain rule, from each row's score in η to the score in the parameters; in Σ and Γ only ``with_forms``.

        Let S be the antisymmetric matrix of the pairs' scores, and D the diagonal matrix of its row sums. The score is
        S U Σ' + 2 D U Γ in U, U'S U / 2 in Σ, and U'D U in Γ.
        """
        embedding = matchups.embedding
        pair_scores = self.by_pair(scores, signed=True)
        across = self.gather(pair_scores, ANTISYMMETRIC, embedding)  # S U
        by_embedding = across @ matchups.sigma.T
        by_sigma = np.zeros_like(matchups.sigma)
        by_gamma = np.zeros_like(matchups.gamma)
        if with_forms or matchups.gamma.any():
            along = self.totals(pair_scores, ANTISYMMETRIC) * embedding  # D U
            by_embedding += 2 * along @ matchups.gamma
            if with_forms:
                by_sigma = antisymmetric_part(embedding.T @ across) / 2
                by_gamma = symmetric_part(embedding.T @ along)
        return Matchups(self.design.transpose_times(scores), by_embedding, by_sigma, by_gamma)

    def information_diagonal(self, matchups: Matchups, information: Floats) -> Matchups:
        """About the diagonal of the information, from each row's information in η.

        It is Σ information × (∂η / ∂parameter)², with each square of a sum taken as the sum of the squares.
        """
        embedding = matchups.embedding
        pair_information = self.by_pair(information, signed=False)
        item_information = self.totals(pair_information, SYMMETRIC)

        # ∂η/∂a = Σb + 2Γa
        through_sigma = self.gather(pair_information, SYMMETRIC, (embedding @ matchups.sigma) ** 2)
        through_gamma = item_information * (2 * embedding @ matchups.gamma) ** 2
        # ∂η/∂Σ = (ab' - ba') / 2, and ∂η/∂Γ = aa' - bb'
        squares = embedding**2
        by_sigma = symmetric_part(squares.T @ self.gather(pair_information, SYMMETRIC, squares)) / 2
        by_gamma = 2 * symmetric_part(squares.T @ (item_information * squares))
        return Matchups(self.design.gram_diagonal(information), through_sigma + through_gamma, by_sigma, by_gamma)


def symmetric_part(matrix: Floats) -> Floats:
    return (matrix + matrix.T) / 2


def antisymmetric_part(matrix: Floats) -> Floats:
    return (matrix - matrix.T) / 2
