"""The margin X linear + a'Σb + a'Γa - b'Γb, and the likelihood of contests under it."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from pairstat._arrays import sums
from pairstat._caching import cached_property
from pairstat._kernels import interactions
from pairstat._threads import run_all, spans
from pairstat._typing import Floats, Ints
from pairstat.data.comparisons import Pairs
from pairstat.paired.family import Family
from pairstat.paired.model import Contests


def turn(planes: int) -> Floats:
    """The Σ of planes whose two columns are side by side: in each, a'Σb = a[0] b[1] - a[1] b[0]."""
    return np.kron(np.eye(planes), [[0.0, 1.0], [-1.0, 0.0]])


@dataclass(frozen=True)
class Matchups:
    """The parameters, or derivatives in them. ``sigma`` is antisymmetric and ``gamma`` symmetric."""

    linear: Floats
    embedding: Floats
    sigma: Floats
    gamma: Floats

    @property
    def dim(self) -> int:
        return len(self.sigma)

    def but(self, **changes: Any) -> "Matchups":
        return replace(self, **changes)

    def flat(self) -> Floats:
        return np.concatenate([self.linear, self.embedding.ravel(), self.sigma.ravel(), self.gamma.ravel()])

    def like(self, x: Floats) -> "Matchups":
        """The inverse of `flat`, as views."""
        start, stop = len(self.linear), len(self.linear) + self.embedding.size
        sigma, gamma = x[stop:].reshape(2, self.dim, self.dim)
        return Matchups(x[:start], x[start:stop].reshape(self.embedding.shape), sigma, gamma)

    @cached_property
    def own(self) -> Floats:
        """Each item's a'Γa."""
        return np.asarray(np.einsum("ij,ij->i", self.embedding @ self.gamma, self.embedding))

    def interaction(self, first: Ints, second: Ints) -> Floats:
        """The margins of some pairs, but for the linear terms."""
        out, work = np.zeros(len(first)), len(first) * self.dim
        if not work:
            return out
        left = self.embedding @ self.sigma

        def part(rows: slice) -> None:
            interactions.products(first[rows], second[rows], left, self.embedding, out[rows])

        run_all(part, spans(len(first), work, most=4), work)
        return out + (self.own.take(first) - self.own.take(second)) if self.gamma.any() else out


class MatchupLikelihood:
    """Rows of contests. Where a pair has several, as under covariates, its interaction is still computed once."""

    def __init__(self, contests: Contests, counts: Floats, pairs: Pairs, n_items: int, is_by_pair: bool) -> None:
        self.contests, self.counts, self.pairs, self.n_items = contests, counts, pairs, n_items
        self._signs = None if is_by_pair else np.where(contests.first < contests.second, 1.0, -1.0)

    def margins(self, matchups: Matchups) -> Floats:
        by_pair = matchups.interaction(self.pairs.low, self.pairs.high)
        by_row = by_pair if self._signs is None else self._signs * by_pair.take(self.pairs.of_cell)
        return self.contests.design @ matchups.linear + by_row

    def __call__(self, matchups: Matchups) -> tuple[float, Floats]:
        """The log-likelihood, and each row's slope and curvature in its margin."""
        return Family().derivatives(self.margins(matchups), self.counts)

    def by_pair(self, by_row: Floats, *, signed: bool) -> Floats:
        """Each pair's total; if ``signed``, as its item with the lower number sees it."""
        if self._signs is None:
            return by_row
        return np.asarray(sums(self.pairs.of_cell, by_row * self._signs if signed else by_row))

    def gather(self, by_pair: Floats, mirror: float, rows: Floats) -> Floats:
        """M rows, where M has ``by_pair`` above its diagonal and ``mirror`` times that below."""
        if not rows.size:
            return rows
        low, high, work = self.pairs.low, self.pairs.high, 2 * rows.shape[1] * (len(by_pair) - 2 * len(rows))

        def part(at: slice) -> Floats:
            return interactions.gather(low[at], high[at], by_pair[at], mirror, rows)

        return reduce(np.add, run_all(part, spans(len(low), work, most=4), work))

    def totals(self, by_pair: Floats, mirror: float) -> Floats:
        """The row sums of that M, as a column."""
        return self.gather(by_pair, mirror, np.ones((self.n_items, 1)))

    def pull_back(self, matchups: Matchups, slopes: Floats, with_forms: bool) -> Matchups:
        """From a gradient in the margins to one in the parameters; in Σ and Γ only ``with_forms``."""
        embedding, by_pair = matchups.embedding, self.by_pair(slopes, signed=True)
        across = self.gather(by_pair, -1.0, embedding)
        by_embedding = across @ matchups.sigma.T
        by_sigma = by_gamma = np.zeros_like(matchups.sigma)
        if with_forms or matchups.gamma.any():
            along = self.totals(by_pair, -1.0) * embedding
            by_embedding += 2 * along @ matchups.gamma
            if with_forms:
                skew, even = embedding.T @ across, embedding.T @ along
                by_sigma, by_gamma = (skew - skew.T) / 4, (even + even.T) / 2
        return Matchups(self.contests.design.transpose_times(slopes), by_embedding, by_sigma, by_gamma)

    def curvature(self, matchups: Matchups, weights: Floats) -> Matchups:
        """About the diagonal of the information, from each row's curvature."""
        embedding, by_pair = matchups.embedding, self.by_pair(weights, signed=False)
        squares, degrees = embedding**2, self.totals(by_pair, 1.0)
        by_embedding = self.gather(by_pair, 1.0, (embedding @ matchups.sigma) ** 2)
        by_embedding = by_embedding + degrees * (2 * embedding @ matchups.gamma) ** 2
        skew, even = squares.T @ self.gather(by_pair, 1.0, squares), squares.T @ (degrees * squares)
        return Matchups(self.contests.design.gram_diagonal(weights), by_embedding, (skew + skew.T) / 4, even + even.T)
