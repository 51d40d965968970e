"""The information and the scores of the Babington Smith family, in the coordinates (β, γ) of a layout."""

import numpy as np

from pairstat import limits
from pairstat._progress import tick
from pairstat._typing import Bools, Floats, Ints
from pairstat.likelihoods.babington_smith.chains import Chains
from pairstat.likelihoods.babington_smith.layout import PairLayout
from pairstat.likelihoods.babington_smith.likelihood import ThetaLikelihood
from pairstat.likelihoods.babington_smith.normalizers import Normalizer
from pairstat.likelihoods.babington_smith.sets import Sets, Statistics

# Central differences of the exact gradient; with this step they are good to about nine digits.
_STEP = 2e-5
_BLOCK = 1 << 19


def _features(layout: PairLayout, entries: Ints, tied: Bools, offsets: Ints) -> Floats:
    """Each ordering's sufficient statistics: ±½ for each pair seen in order, pulled back to (β, γ)."""
    count, lengths = len(offsets) - 1, np.diff(offsets)
    owner, starts = np.repeat(np.arange(count), lengths), np.flatnonzero(~tied)
    block = np.cumsum(~tied) - 1
    ahead, behind = starts[block] - offsets[owner], offsets[owner + 1] - np.append(starts[1:], len(tied))[block]
    lead = np.zeros((count, layout.n_items))
    lead[owner, entries] = (behind - ahead) / 2
    if not len(layout.first):
        return layout.by_item(lead)
    level = np.full(lead.shape, np.nan, dtype=np.float32)
    level[owner, entries] = ahead
    first, second = level.take(layout.first, axis=1), level.take(layout.second, axis=1)
    return np.hstack([layout.by_item(lead), ((first < second).view(np.int8) - (first > second).view(np.int8)) / 2])


def _chain_features(layout: PairLayout, chains: Chains, group: int, chosen: slice) -> Floats:
    offsets = chains.layout.offsets[chosen.start : chosen.stop + 1]
    entries = chains.orders[group, offsets[0] : offsets[-1]]
    return _features(layout, entries, np.zeros(len(entries), dtype=bool), offsets - offsets[0])


def _blocks(count: int, layout: PairLayout) -> list[slice]:
    rows = max(_BLOCK // (layout.size + layout.n_items), 1)
    return [slice(start, min(start + rows, count)) for start in range(0, count, rows)]


def drawn_information(layout: PairLayout, chains: Chains) -> Floats:
    """Minus the sum over the sets of count × the covariance of the statistics, from the chains as they stand."""
    matrix = np.zeros((layout.size, layout.size))
    for chosen in _blocks(len(chains.weights), layout):
        features = np.array([_chain_features(layout, chains, group, chosen) for group in range(chains.n_groups)])
        features -= features.mean(axis=0)
        weighted = features * chains.weights[chosen, None]
        matrix -= weighted.reshape(-1, layout.size).T @ features.reshape(-1, layout.size)
    return matrix / (chains.n_groups - 1)


def information(
    likelihood: ThetaLikelihood, layout: PairLayout, theta: Floats, precision: float, rng: np.random.Generator
) -> Floats:
    """Minus the Hessian. Sampled sets contribute the covariance of their draws' statistics."""
    limits.require(layout.size, limits.RANKING_PARAMS, "parameters for a ranking model's information matrix")
    matrix = np.zeros((layout.size, layout.size))
    for index, row in enumerate(matrix if len(likelihood.exact.sets) else []):
        tick()
        direction = layout.theta(np.eye(1, layout.size, index)[0])
        if step := _STEP / np.abs(direction).max() if direction.any() else 0.0:
            change = likelihood.exact(theta - step * direction)[1] - likelihood.exact(theta + step * direction)[1]
            row[:] = layout.pull_back((change - change.T) / (4 * step))
    if (sets := likelihood.sampled) is not None:
        # The inverse is too large by about parameters / draws; and where counts cancel, the noise does not.
        draws = max(40 * layout.size, 20_000) * (0.1 / precision) ** 2 * np.clip(likelihood.sampled_share, 1, 5) ** 2
        chains = Chains(sets, min(draws / 4, 4_000), rng)
        chains.settle(theta)
        sweeps = int(np.ceil(draws / chains.count))
        for _ in range(sweeps):
            chains.advance(theta, 2)
            matrix += drawn_information(layout, chains) / sweeps
    return np.asarray((matrix + matrix.T) / 2)


def scores(
    statistics: Statistics, normalizer: Normalizer, layout: PairLayout, theta: Floats, rng: np.random.Generator
) -> Floats:
    """The score of each distinct ranking."""
    data, sets = statistics.distinct, statistics.sets
    cells = (len(data.weights) + len(sets)) * (layout.size + layout.n_items)
    limits.require(cells, limits.DENSE_CELLS // 2, "distinct rankings times parameters for a robust covariance")
    means = np.zeros((len(sets), layout.size))
    is_exact = sets.sizes <= normalizer.largest_exact
    for index in np.flatnonzero(is_exact).tolist():
        tick()
        block, leaning = np.ix_(sets.of(index), sets.of(index)), np.zeros(theta.shape)
        before = normalizer.exact_part(Sets.whole(len(sets.of(index))))(theta[block])[1]
        leaning[block] = (before - before.T) / 2
        means[index] = layout.pull_back(leaning)
    if not is_exact.all():
        rows, large = np.flatnonzero(~is_exact), sets.select(~is_exact)
        chains = Chains(large.counted(np.ones(len(large))), 2_000, rng)
        chains.settle(theta)
        # Noise in a set's mean inflates the scores' variance by one part in the number of draws.
        sweeps = int(np.ceil(400 / chains.per_set.min()))
        for _ in range(sweeps):
            chains.advance(theta)
            for group in range(chains.n_groups):
                for chosen in _blocks(len(chains.weights), layout):
                    of = chains.set_of[chosen]
                    share = 1 / (sweeps * chains.per_set[of])
                    np.add.at(means, rows[of], _chain_features(layout, chains, group, chosen) * share[:, None])
    return np.asarray(_features(layout, data.entries, data.tied, data.offsets) + statistics.incidence @ means)
