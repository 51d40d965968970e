"""Forecasts of rankings when the abilities are uncertain: a model's distribution, averaged over normal abilities."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse, special

from pairstat._caching import cached_property
from pairstat._progress import tick
from pairstat._solvers.normal_draws import balanced_normals
from pairstat._solvers.quadrature import normal_rules
from pairstat._typing import Floats, Ints
from pairstat.data.rankings import Rankings
from pairstat.likelihoods.choices import Choices
from pairstat.ranking.luce_distribution import PlackettLuceDistribution
from pairstat.ranking.ordering_distribution import OrderingDistribution

# Means are taken over this many fixed draws, which leave a probability an error of a few thousandths at most.
_DRAWS = 512
# In a field of more items than this, each draw costs far more, and so there are fewer.
_SMALL_FIELD = 12
_COSTLY_DRAWS = 32
# A Plackett-Luce log-probability is cheap, and that of a long ranking varies much from draw to draw.
_LUCE_DRAWS = 2_048
# Plackett-Luce ranks in a larger field are counted in this many orderings, which leave a standard error below 0.002.
_COUNTED_ORDERINGS = 100_000
# Abilities are drawn this many numbers at a time, to bound the memory.
_VALUES_A_PIECE = 1 << 20
# This share of the largest variance, added to each, lets a singular covariance have a Cholesky factor.
_JITTER = 1e-10


@dataclass(frozen=True, eq=False)
class NormalAbilities:
    """The abilities are ``mean + loadings @ effects``, where the effects are N(0, ``covariance``)."""

    mean: Floats
    loadings: sparse.csr_array
    covariance: Floats

    def among(self, at: Ints) -> Self:
        return replace(self, mean=self.mean[at], loadings=self.loadings[at])

    @cached_property
    def root(self) -> Floats:
        """R, for which RRᵀ is the abilities' covariance. It has a column an item or an effect, whichever are fewer."""
        if len(self.mean) > len(self.covariance):
            return np.asarray(self.loadings @ _cholesky(self.covariance))
        return _cholesky(self.loadings @ (self.loadings @ self.covariance).T)

    def fixed_draws(self, count: int) -> Iterator[Floats]:
        """The same ``count`` draws each time."""
        normals = balanced_normals(self.root.shape[1], count)
        for piece in _pieces(count, len(self.mean)):
            tick()
            yield from self.mean + normals.T[piece] @ self.root.T

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        """Independent draws, one a row."""
        return self.mean + rng.standard_normal((count, self.root.shape[1])) @ self.root.T


@dataclass(frozen=True, eq=False)
class Mixture(OrderingDistribution):
    """P(ordering) = E P(ordering | abilities). ``given`` makes the model's distribution of items and abilities."""

    items: pd.Index
    abilities: NormalAbilities
    given: Callable[[pd.Index, Floats], OrderingDistribution]

    def among(self, at: Ints) -> Self:
        return replace(self, items=self.items[at], abilities=self.abilities.among(at))

    def log_probabilities(self, rankings: Rankings) -> Floats:
        longest = int(rankings.completed().lengths().max())
        return _log_mean_exp(one.log_probabilities(rankings) for one in self._components(longest))

    def pair_matrix(self) -> Floats:
        size = len(self.items)
        return np.asarray(sum(one.pair_matrix() for one in self._components(size)) / _n_draws(size))

    def rank_matrix(self) -> Floats:
        size = len(self.items)
        return np.asarray(sum(one.rank_matrix() for one in self._components(size)) / _n_draws(size))

    def draw(self, count: int, rng: np.random.Generator) -> Ints:
        # A distribution is costly to make, so in a large sample several orderings share each draw of the abilities.
        n_draws = min(count, _n_draws(len(self.items)))
        shares = np.bincount(np.arange(count) % n_draws).tolist()
        pairs = zip(self.abilities.draws(n_draws, rng), shares, strict=True)
        return rng.permutation(np.vstack([self.given(self.items, one).draw(share, rng) for one, share in pairs]))

    def _components(self, field_size: int) -> Iterator[OrderingDistribution]:
        return (self.given(self.items, one) for one in self.abilities.fixed_draws(_n_draws(field_size)))


@dataclass(frozen=True, eq=False)
class LuceMixture(Mixture):
    """The short cuts that Plackett-Luce allows, and that its fields of hundreds need."""

    given: Callable[[pd.Index, Floats], OrderingDistribution] = PlackettLuceDistribution

    def log_probabilities(self, rankings: Rankings) -> Floats:
        distinct, of_row = rankings.distinct
        choices = Choices(distinct)
        draws = self.abilities.fixed_draws(_LUCE_DRAWS)
        return _log_mean_exp(choices.at(one, distinct.weights).log_probabilities for one in draws)[of_row]

    def pair_matrix(self) -> Floats:
        # A pair's order depends on its own difference alone, so this is the quadrature of a contest.
        covariance = self.abilities.root @ self.abilities.root.T
        first, second = np.triu_indices(len(self.items), 1)
        eta = self.abilities.mean[first] - self.abilities.mean[second]
        variances = covariance[first, first] + covariance[second, second] - 2 * covariance[first, second]
        spread = np.sqrt(np.maximum(variances, 0))
        before = np.zeros_like(covariance)
        for at, nodes, weights in normal_rules(spread):
            values = eta[at] + np.outer(nodes, spread[at])
            before[first[at], second[at]] = weights @ special.expit(values)
            before[second[at], first[at]] = weights @ special.expit(-values)
        return before

    def rank_matrix(self) -> Floats:
        size = len(self.items)
        if size <= _SMALL_FIELD:
            return super().rank_matrix()
        rng = np.random.default_rng(0)
        counts = np.zeros(size**2)
        for piece in _pieces(_COUNTED_ORDERINGS, size):
            # The cell [item, rank] of each entry of each ordering.
            cells = self.draw(piece.stop - piece.start, rng) * size + np.arange(size)
            counts += np.bincount(cells.ravel(), minlength=size**2)
        return counts.reshape(size, size) / _COUNTED_ORDERINGS

    def draw(self, count: int, rng: np.random.Generator) -> Ints:
        orderings = np.empty((count, len(self.items)), dtype=np.int64)
        for piece in _pieces(count, len(self.items)):
            tick()
            abilities = self.abilities.draws(piece.stop - piece.start, rng)
            orderings[piece] = np.argsort(-(abilities + rng.gumbel(size=abilities.shape)), axis=1)
        return orderings


def _n_draws(field_size: int) -> int:
    return _DRAWS if field_size <= _SMALL_FIELD else _COSTLY_DRAWS


def _pieces(count: int, width: int) -> list[slice]:
    """Runs of ``count`` rows of that width."""
    rows = max(_VALUES_A_PIECE // width, 1)
    return [slice(start, min(start + rows, count)) for start in range(0, count, rows)]


def _cholesky(covariance: Floats) -> Floats:
    jitter = _JITTER * (covariance.diagonal().max() or 1.0)
    return np.linalg.cholesky(covariance + jitter * np.eye(len(covariance)))


def _log_mean_exp(logs: Iterator[Floats]) -> Floats:
    """Over some arrays, of which only one is held at a time."""
    total = next(logs)
    count = 1
    for one in logs:
        total = np.logaddexp(total, one)
        count += 1
    return np.asarray(total - np.log(count))
