"""The exact information, -Σ count × Cov T over sets, at a cost that follows each set's own items and pairs.

T is the vector of sufficient statistics: for each parameter, ½ Σ ∂θ[j, k] over j before k.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pairstat import limits
from pairstat._caching import cached_property
from pairstat._progress import tick
from pairstat._threads import run_all
from pairstat._typing import Floats, Ints
from pairstat.likelihoods.babington_smith import moments
from pairstat.likelihoods.babington_smith.exact import Subsets
from pairstat.likelihoods.babington_smith.layout import PairLayout
from pairstat.likelihoods.babington_smith.sets import Sets

# The arrays of one stack of sets hold about this many numbers each, so that they stay in the cache.
_STACK_CELLS = 1 << 16
# Threads share this many stacks at a time, whose answers wait in memory to be added in order.
_STACKS_AT_ONCE = 16


@dataclass(frozen=True)
class _Coordinates:
    """The coordinates in which the sets' terms are added up: the linear ones, the γ, and a last one for padding.

    The linear ones are the items' α, of which a set has only its own; or the layout's β, where those are fewer.
    """

    layout: PairLayout
    loadings: Floats | None

    @classmethod
    def choose(cls, layout: PairLayout, sets: Sets) -> "_Coordinates":
        is_few = layout.n_linear <= sets.sizes.max(initial=0)
        return cls(layout, layout.loadings if is_few else None)

    @property
    def n_linear(self) -> int:
        return self.layout.n_items if self.loadings is None else self.layout.n_linear

    @property
    def padding(self) -> int:
        return self.n_linear + len(self.layout.first)

    @cached_property
    def _of_pair(self) -> Ints:
        """The coordinate of γ[j, k] at [j, k] alone, and ``padding`` elsewhere."""
        layout = self.layout
        found = np.full((layout.n_items, layout.n_items), self.padding, dtype=np.int32)
        found[layout.first, layout.second] = np.arange(self.n_linear, self.padding)
        return found

    def count_in(self, members: Ints) -> Ints:
        """How many coordinates each of a stack of sets has."""
        count, size = members.shape
        linear = np.full(count, size if self.loadings is None else self.n_linear)
        if not len(self.layout.first):
            return linear
        return np.asarray(linear + np.count_nonzero(_among(self._of_pair, members) != self.padding, axis=(1, 2)))

    def of(self, members: Ints) -> tuple[Ints, Floats]:
        """For a stack of sets, their coordinates [set, component] and ∂θ[j, k] in each, [set, j, k, component]."""
        count, size = members.shape
        components = int(moments.padded(max(int(self.count_in(members).max()), 1)))
        coordinates = np.full((count, components), self.padding)
        if self.loadings is None:
            linear = size
            coordinates[:, :linear] = members
            d_alpha = np.eye(size, components)[None]
        else:
            linear = self.n_linear
            coordinates[:, :linear] = np.arange(linear)
            d_alpha = np.zeros((count, size, components))
            d_alpha[:, :, :linear] = self.loadings[members]
        d_theta = np.empty((count, size, size, components))
        d_theta[:] = d_alpha[:, :, None] - d_alpha[:, None]
        if len(self.layout.first):
            of_pair = _among(self._of_pair, members)
            owner, j, k = np.nonzero(of_pair != self.padding)
            # Each set numbers its own pairs, after its linear components.
            component = linear + np.arange(len(owner)) - np.searchsorted(owner, owner)
            coordinates[owner, component] = of_pair[owner, j, k]
            d_theta[owner, j, k, component] = 1
            d_theta[owner, k, j, component] = -1
        return coordinates, d_theta

    def to_layout(self, values: Floats) -> Floats:
        """From one value for each of these coordinates, along the last axis, to one for each of the layout's."""
        if self.loadings is not None or self.layout.loadings is None:
            return values[..., : self.padding]
        # The statistics of α sum to zero, so a constant in a column of the loadings adds nothing but rounding.
        loadings = self.layout.loadings - self.layout.loadings.mean(axis=0)
        linear = values[..., : self.n_linear] @ loadings
        return np.concatenate([linear, values[..., self.n_linear : self.padding]], axis=-1)


@dataclass(frozen=True)
class _Stack:
    """Some sets of one size: where they stand among all the sets, and their members [set, member]."""

    index: Ints
    members: Ints


def _among(matrix: Floats | Ints, members: Ints) -> np.ndarray:
    """The matrix among the members of each of a stack of sets."""
    return np.asarray(matrix[members[:, :, None], members[:, None, :]])


def _stacks(sets: Sets, coordinates: _Coordinates) -> Iterator[_Stack]:
    for size in np.flatnonzero(np.bincount(sets.sizes)).tolist():
        index = np.flatnonzero(sets.sizes == size)
        components = size + min(size * (size - 1) // 2, len(coordinates.layout.first))
        length = max(_STACK_CELLS // max(size * size * components, 1 << size), 1)
        for start in range(0, len(index), length):
            chosen = index[start : start + length]
            yield _Stack(chosen, sets.members[sets.offsets[chosen, None] + np.arange(size)])


def _shared_cost(sets: Sets, coordinates: _Coordinates) -> float:
    """The steps with one table for all the sets."""
    if len(sets.used) > limits.EXACT_ITEMS:
        return np.inf
    return float(moments.covariance_cost(len(sets.used), coordinates.count_in(sets.used[None])[0]))


def _stack_cost(stack: _Stack, coordinates: _Coordinates) -> float:
    """The steps with a table for each set."""
    components = int(coordinates.count_in(stack.members).max())
    return len(stack.index) * float(moments.covariance_cost(stack.members.shape[1], components))


def exact_information_cost(sets: Sets, layout: PairLayout) -> float:
    """The steps that `exact_information` takes, in the units of `recursion_cost`."""
    if not len(sets):
        return 0.0
    coordinates = _Coordinates.choose(layout, sets)
    own = sum(_stack_cost(stack, coordinates) for stack in _stacks(sets, coordinates))
    return min(own, _shared_cost(sets, coordinates))


def exact_information(sets: Sets, layout: PairLayout, theta: Floats) -> Floats:
    """Minus the Hessian of Σ count × log Z, in the layout's coordinates."""
    coordinates = _Coordinates.choose(layout, sets)
    side = coordinates.padding + 1
    matrix = np.zeros((side, side))
    stacks = list(_stacks(sets, coordinates))
    own_cost = sum(_stack_cost(stack, coordinates) for stack in stacks)

    def terms_of(stack: _Stack) -> tuple[Ints, Floats]:
        at, d_theta = coordinates.of(stack.members)
        covariances = moments.stacked_covariances(_among(theta, stack.members), d_theta)
        return at[:, :, None] * side + at[:, None, :], -sets.counts[stack.index, None, None] * covariances

    if len(sets) > 1 and _shared_cost(sets, coordinates) < own_cost:
        at, d_theta = coordinates.of(sets.used[None])
        among_used = theta[np.ix_(sets.used, sets.used)]
        matrix[np.ix_(at[0], at[0])] = -moments.summed_covariance(among_used, d_theta[0], Subsets.of(sets))
    else:
        for group in _groups(stacks):
            for cells, terms in run_all(terms_of, group, own_cost * len(group) / len(stacks)):
                np.add.at(matrix.reshape(-1), cells.reshape(-1), terms.reshape(-1))
    return coordinates.to_layout(coordinates.to_layout(matrix).T)


def _groups(stacks: list[_Stack]) -> Iterator[list[_Stack]]:
    """Stacks that may run at once. A large table runs alone, for its memory, and threads share its rows."""
    small = [stack for stack in stacks if stack.members.shape[1] <= moments.LARGEST_STACKED]
    for start in range(0, len(small), _STACKS_AT_ONCE):
        tick()
        yield small[start : start + _STACKS_AT_ONCE]
    # The stacks are sorted by size.
    for stack in stacks[len(small) :]:
        tick()
        yield [stack]


def exact_means(sets: Sets, layout: PairLayout, theta: Floats) -> Floats:
    """E[T] in each set, [set, parameter]."""
    coordinates = _Coordinates.choose(layout, sets)
    means = np.zeros((len(sets), coordinates.padding + 1))
    for stack in _stacks(sets, coordinates):
        tick()
        at, d_theta = coordinates.of(stack.members)
        before = moments.stacked_probabilities(_among(theta, stack.members))
        means[stack.index[:, None], at] = np.einsum("sjk,sjkc->sc", before, d_theta) / 2
    return coordinates.to_layout(means)
