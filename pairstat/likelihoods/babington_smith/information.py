"""The information and the scores of the Babington Smith family, in the coordinates (β, γ) of a layout.

The family is exponential. With T the sufficient statistics, a set's log Z has the gradient E[T] and the Hessian Cov T.
"""

import numpy as np

from pairstat import limits
from pairstat._typing import Bools, Floats, Ints
from pairstat.likelihoods.babington_smith.annealing import DEFAULT_PRECISION
from pairstat.likelihoods.babington_smith.chains import Chains
from pairstat.likelihoods.babington_smith.exact_information import (
    exact_information,
    exact_information_cost,
    exact_means,
)
from pairstat.likelihoods.babington_smith.layout import PairLayout
from pairstat.likelihoods.babington_smith.likelihood import ThetaLikelihood
from pairstat.likelihoods.babington_smith.normalizers import Normalizer
from pairstat.likelihoods.babington_smith.sets import Sets, Statistics

# The chains' statistics are made this many numbers at a time, to bound the memory.
_BLOCK = 1 << 19
# The inverse of a sampled information is too large by about parameters / draws, which these keep to 2.5%.
_DRAWS_A_PARAMETER = 40
_FEWEST_DRAWS = 20_000
# Where the sets' counts cancel, their noise does not. The draws make up for cancelling by up to this factor.
_MOST_CANCELLING = 5
# Settling a chain costs more than a draw from it, so each gives several, some sweeps apart.
_FEWEST_DRAWS_A_CHAIN = 4
_MOST_CHAINS = 4_000
_SWEEPS_A_DRAW = 2
# Noise in a set's mean inflates the scores' variance by one part in the number of draws.
_DRAWS_A_MEAN = 400
_CHAINS_FOR_MEANS = 2_000


def information(
    likelihood: ThetaLikelihood, layout: PairLayout, theta: Floats, precision: float, rng: np.random.Generator
) -> Floats:
    """Minus the Hessian: -Σ count × Cov T. Sampled sets contribute the covariance of their draws."""
    limits.require(layout.size, limits.RANKING_PARAMS, "parameters for a ranking model's information matrix")
    matrix = exact_information(likelihood.exact.sets, layout, theta)
    if likelihood.sampled is not None:
        draws = max(_DRAWS_A_PARAMETER * layout.size, _FEWEST_DRAWS) * (DEFAULT_PRECISION / precision) ** 2
        draws *= np.clip(likelihood.sampled_share, 1, _MOST_CANCELLING) ** 2
        chains = Chains(likelihood.sampled, min(draws / _FEWEST_DRAWS_A_CHAIN, _MOST_CHAINS), rng)
        chains.settle(theta)
        rounds = int(np.ceil(draws / chains.count))
        for _ in range(rounds):
            chains.advance(theta, _SWEEPS_A_DRAW)
            matrix += drawn_information(layout, chains) / rounds
    return np.asarray((matrix + matrix.T) / 2)


def information_cost(likelihood: ThetaLikelihood, layout: PairLayout) -> float:
    """The steps that the exact part of `information` takes. One gradient takes `recursion_cost` of them."""
    return exact_information_cost(likelihood.exact.sets, layout)


def drawn_information(layout: PairLayout, chains: Chains) -> Floats:
    """-Σ count × Cov T, from the chains as they stand. A chain's copies in the groups are independent draws."""
    matrix = np.zeros((layout.size, layout.size))
    for chosen in _blocks(len(chains.weights), layout):
        drawn = np.array([_chain_statistics(layout, chains, group, chosen) for group in range(chains.n_groups)])
        drawn -= drawn.mean(axis=0)
        weighted = drawn * chains.weights[chosen, None]
        matrix -= weighted.reshape(-1, layout.size).T @ drawn.reshape(-1, layout.size)
    return matrix / (chains.n_groups - 1)


def scores(
    statistics: Statistics, normalizer: Normalizer, layout: PairLayout, theta: Floats, rng: np.random.Generator
) -> Floats:
    """The score of each distinct ranking: T of the pairs seen, plus E[T] of its tied blocks, less E[T] of its set."""
    data = statistics.distinct
    sets = statistics.sets
    cells = (len(data.weights) + len(sets)) * (layout.size + layout.n_items)
    limits.require(cells, limits.DENSE_CELLS // 2, "distinct rankings times parameters for a robust covariance")
    is_exact = sets.sizes <= normalizer.largest_exact
    if is_exact.all():
        means = exact_means(sets, layout, theta)
    else:
        means = np.empty((len(sets), layout.size))
        means[is_exact] = exact_means(sets.select(is_exact), layout, theta)
        means[~is_exact] = _sampled_means(sets.select(~is_exact), layout, theta, rng)
    seen = _sufficient_statistics(layout, data.entries, data.tied, data.offsets)
    return np.asarray(seen + statistics.incidence @ means)


def _sampled_means(sets: Sets, layout: PairLayout, theta: Floats, rng: np.random.Generator) -> Floats:
    """E[T] in each set, from equally many draws of each."""
    chains = Chains(sets.counted(np.ones(len(sets))), _CHAINS_FOR_MEANS, rng)
    chains.settle(theta)
    sweeps = int(np.ceil(_DRAWS_A_MEAN / chains.per_set.min()))
    means = np.zeros((len(sets), layout.size))
    for _ in range(sweeps):
        chains.advance(theta)
        for group in range(chains.n_groups):
            for chosen in _blocks(len(chains.weights), layout):
                set_of = chains.set_of[chosen]
                share = 1 / (sweeps * chains.per_set[set_of])
                np.add.at(means, set_of, _chain_statistics(layout, chains, group, chosen) * share[:, None])
    return means


def _sufficient_statistics(layout: PairLayout, entries: Ints, tied: Bools, offsets: Ints) -> Floats:
    """T of each ordering: ±½ for each pair seen in order, pulled back to (β, γ)."""
    count = len(offsets) - 1
    owner = np.repeat(np.arange(count), np.diff(offsets))
    # Entries that are tied make a block. Each entry has some of its ordering's ahead of its block, and some behind.
    block_starts = np.flatnonzero(~tied)
    block_stops = np.append(block_starts[1:], len(tied))
    block = np.cumsum(~tied) - 1
    ahead = block_starts[block] - offsets[owner]
    behind = offsets[owner + 1] - block_stops[block]
    of_alpha = np.zeros((count, layout.n_items))
    of_alpha[owner, entries] = (behind - ahead) / 2
    if not len(layout.first):
        return layout.by_item(of_alpha)
    # An item that was not on offer has no place, and so comes neither before another nor after it.
    place = np.full(of_alpha.shape, np.nan, dtype=np.float32)
    place[owner, entries] = ahead
    first = place.take(layout.first, axis=1)
    second = place.take(layout.second, axis=1)
    of_gamma = ((first < second).view(np.int8) - (first > second).view(np.int8)) / 2
    return np.hstack([layout.by_item(of_alpha), of_gamma])


def _chain_statistics(layout: PairLayout, chains: Chains, group: int, chosen: slice) -> Floats:
    """T of the ``chosen`` chains of one group."""
    offsets = chains.layout.offsets[chosen.start : chosen.stop + 1]
    entries = chains.orders[group, offsets[0] : offsets[-1]]
    return _sufficient_statistics(layout, entries, np.zeros(len(entries), dtype=bool), offsets - offsets[0])


def _blocks(count: int, layout: PairLayout) -> list[slice]:
    rows = max(_BLOCK // (layout.size + layout.n_items), 1)
    return [slice(start, min(start + rows, count)) for start in range(0, count, rows)]
