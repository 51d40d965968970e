"""The exact information, -Σ count × Cov T over sets, at a cost that follows each set's own items and pairs.

T is the vector of sufficient statistics: for each parameter, ½ Σ ∂θ[j, k] over j before k.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pairstat import limits
from pairstat._caching import cached_property
from pairstat._progress import tick
from pairstat._threads import run_all
from pairstat._typing import Floats, Ints
from pairstat.likelihoods.babington_smith import moments
from pairstat.likelihoods.babington_smith.exact import Subsets
from pairstat.likelihoods.babington_smith.layout import PairLayout
from pairstat.likelihoods.babington_smith.sets import Sets

Entry = TypeVar("Entry", bound=np.generic)

# The arrays of one stack of sets hold about this many numbers each, so that they stay in the cache.
_STACK_CELLS = 1 << 16
# Threads share this many stacks at a time, whose answers wait in memory to be added in order.
_STACKS_AT_ONCE = 16


class _Stack(NamedTuple):
    """Some sets of one size: where they stand among all the sets, and their members [set, member]."""

    rows: Ints
    members: Ints


class _Components(NamedTuple):
    """The components of T in each of a stack of sets."""

    # [set, component]
    coordinates: Ints
    # The derivative of θ[j, k] in that coordinate, [set, j, k, component].
    d_theta: Floats


@dataclass(frozen=True)
class _Coordinates:
    """The coordinates in which the sets' terms are added up: the linear ones, the γ, and a last one for padding.

    The linear ones are the items' α, of which a set has only its own; or the layout's β, where those are fewer.
    """

    layout: PairLayout
    loadings: Floats | None

    @classmethod
    def choose(cls, layout: PairLayout, sets: Sets) -> "_Coordinates":
        are_few = layout.n_linear <= sets.sizes.max(initial=0)
        return cls(layout, layout.loadings if are_few else None)

    @property
    def n_linear(self) -> int:
        return self.layout.n_items if self.loadings is None else self.layout.n_linear

    @property
    def padding(self) -> int:
        """The last coordinate. It takes the zeros of the components that only fill vector lanes."""
        return self.n_linear + len(self.layout.first)

    @cached_property
    def of_pair(self) -> Ints:
        """The coordinate of γ[j, k] at [j, k] alone, and ``padding`` elsewhere."""
        layout = self.layout
        found = np.full((layout.n_items, layout.n_items), self.padding, dtype=np.int32)
        found[layout.first, layout.second] = np.arange(self.n_linear, self.padding)
        return found

    def count_in(self, sets: Sets) -> Ints:
        """How many coordinates each set has."""
        counts = sets.sizes.copy() if self.loadings is None else np.full(len(sets), self.n_linear)
        if len(self.layout.first):
            for stack in _stacks(sets, sets.sizes**2):
                counts[stack.rows] += (_among(self.of_pair, stack.members) != self.padding).sum(axis=(1, 2))
        return counts

    def components(self, members: Ints, most: int) -> _Components:
        """For a stack of sets, none of which has more than ``most`` coordinates."""
        count, size = members.shape
        width = int(moments.padded(most))
        coordinates = np.full((count, width), self.padding)
        if self.loadings is None:
            n_linear = size
            coordinates[:, :n_linear] = members
            d_alpha = np.eye(size, width)[None]
        else:
            n_linear = self.n_linear
            coordinates[:, :n_linear] = np.arange(n_linear)
            d_alpha = np.zeros((count, size, width))
            d_alpha[:, :, :n_linear] = self.loadings[members]
        d_theta = np.empty((count, size, size, width))
        d_theta[:] = d_alpha[:, :, None] - d_alpha[:, None]
        if len(self.layout.first):
            of_pair = _among(self.of_pair, members)
            owner, j, k = np.nonzero(of_pair != self.padding)
            # Each set numbers its own pairs, after its linear components.
            component = n_linear + np.arange(len(owner)) - np.searchsorted(owner, owner)
            coordinates[owner, component] = of_pair[owner, j, k]
            d_theta[owner, j, k, component] = 1
            d_theta[owner, k, j, component] = -1
        return _Components(coordinates, d_theta)

    def to_layout(self, values: Floats) -> Floats:
        """From one value for each of these coordinates, along the last axis, to one for each of the layout's."""
        if self.loadings is not None or self.layout.loadings is None:
            return values[..., : self.padding]
        # The statistics of α sum to zero, so a constant in a column of the loadings adds nothing but rounding. Taking
        # away a middle value leaves a column of indicators as it is.
        middle = np.sort(self.layout.loadings, axis=0)[self.layout.n_items // 2]
        linear = values[..., : self.n_linear] @ (self.layout.loadings - middle)
        return np.concatenate([linear, values[..., self.n_linear : self.padding]], axis=-1)


class _Plan:
    """The cheaper way to the information: one table for all the sets, or one for each."""

    def __init__(self, sets: Sets, layout: PairLayout) -> None:
        self.sets = sets
        self.coordinates = _Coordinates.choose(layout, sets)
        self.own_counts = self.coordinates.count_in(sets)
        self.own_costs = moments.covariance_cost(sets.sizes, self.own_counts)
        self.cost = float(self.own_costs.sum())
        # How many coordinates a shared table has, if there is to be one.
        self.shared_count: int | None = None
        if len(sets) > 1 and len(sets.used) <= limits.EXACT_ITEMS:
            union = Sets(sets.n_items, sets.used, np.array([0, len(sets.used)]), np.ones(1))
            count = int(self.coordinates.count_in(union)[0])
            shared_cost = float(moments.covariance_cost(len(sets.used), count))
            if shared_cost < self.cost:
                self.cost = shared_cost
                self.shared_count = count


def exact_information_cost(sets: Sets, layout: PairLayout) -> float:
    """The steps that `exact_information` takes, in the units of `recursion_cost`."""
    return _Plan(sets, layout).cost


def exact_information(sets: Sets, layout: PairLayout, theta: Floats) -> Floats:
    """Minus the Hessian of Σ count × log Z, in the layout's coordinates."""
    plan = _Plan(sets, layout)
    coordinates = plan.coordinates
    matrix = np.zeros((coordinates.padding + 1, coordinates.padding + 1))
    if plan.shared_count is None:
        _add_own_tables(matrix, plan, theta)
    else:
        at, d_theta = coordinates.components(sets.used[None], plan.shared_count)
        among_used = theta[np.ix_(sets.used, sets.used)]
        matrix[np.ix_(at[0], at[0])] = -moments.summed_covariance(among_used, d_theta[0], Subsets.of(sets))
    return coordinates.to_layout(coordinates.to_layout(matrix).T)


def _add_own_tables(matrix: Floats, plan: _Plan, theta: Floats) -> None:
    """Adds each set's -count × Cov T, in an order that does not depend on the threads."""
    sets = plan.sets

    def terms_of(stack: _Stack) -> tuple[Ints, Floats]:
        at, d_theta = plan.coordinates.components(stack.members, int(plan.own_counts[stack.rows].max()))
        covariances = moments.stacked_covariances(_among(theta, stack.members), d_theta)
        cells = at[:, :, None] * len(matrix) + at[:, None, :]
        return cells, -sets.counts[stack.rows, None, None] * covariances

    # A set's largest array is its table, or its d_theta.
    stacks = _stacks(sets, np.maximum(1 << sets.sizes, sets.sizes**2 * plan.own_counts))
    for size, of_size in itertools.groupby(stacks, key=lambda stack: stack.members.shape[1]):
        waiting = list(of_size)
        # A large table runs alone, for its memory, and threads share its rows.
        at_once = _STACKS_AT_ONCE if size <= moments.LARGEST_STACKED else 1
        for start in range(0, len(waiting), at_once):
            tick()
            running = waiting[start : start + at_once]
            work = sum(plan.own_costs[stack.rows].sum() for stack in running)
            for cells, terms in run_all(terms_of, running, work):
                np.add.at(matrix.reshape(-1), cells.reshape(-1), terms.reshape(-1))


def exact_means(sets: Sets, layout: PairLayout, theta: Floats) -> Floats:
    """E[T] in each set, [set, parameter]."""
    coordinates = _Coordinates(layout, None)
    means = np.zeros((len(sets), coordinates.padding + 1))
    for stack in _stacks(sets, np.maximum(1 << sets.sizes, sets.sizes**2)):
        tick()
        before = moments.stacked_probabilities(_among(theta, stack.members))
        # The statistic of γ[j, k] is ±½, and that of α[j] is the sum of those over k.
        of_gamma = (before - before.swapaxes(1, 2)) / 2
        means[stack.rows[:, None], stack.members] = of_gamma.sum(axis=2)
        if len(layout.first):
            means[stack.rows[:, None, None], _among(coordinates.of_pair, stack.members)] = of_gamma
    return coordinates.to_layout(means)


def _stacks(sets: Sets, cells: Ints) -> Iterator[_Stack]:
    """The sets in stacks, smallest first, given the ``cells`` of memory that each set takes."""
    for size in np.flatnonzero(np.bincount(sets.sizes)).tolist():
        rows = np.flatnonzero(sets.sizes == size)
        length = max(_STACK_CELLS // int(cells[rows].max()), 1)
        for start in range(0, len(rows), length):
            chosen = rows[start : start + length]
            yield _Stack(chosen, sets.members[sets.offsets[chosen, None] + np.arange(size)])


def _among(matrix: NDArray[Entry], members: Ints) -> NDArray[Entry]:
    """The matrix among the members of each of a stack of sets."""
    return matrix[members[:, :, None], members[:, None, :]]
