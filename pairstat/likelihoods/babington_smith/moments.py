"""Exact covariances of statistics that add up over the pairs of an ordering.

``statistics[k, j]`` is an antisymmetric array of vectors, and T = ½ Σ statistics[k, j] over k before j. The kernel
``moments`` has the recursion for E[T T'].

Cov T = E[T T'] - E[T] E[T]' would cancel if one ordering had nearly all the probability. So T is centred: each pair
adds nothing in its likelier order, and the whole of statistics[k, j] in the other. That moves T by a constant, and
makes it zero at such an ordering.
"""

import functools
import itertools
from dataclasses import dataclass

import numpy as np

from pairstat._kernels import subsets
from pairstat._kernels.moments import LANE_COUNT, aligned, cross_moments
from pairstat._progress import tick
from pairstat._threads import run_all, spans
from pairstat._typing import Floats, Ints
from pairstat.likelihoods.babington_smith.exact import Subsets, TableSums, sum_table, table_cost
from pairstat.likelihoods.babington_smith.sets import log_weights

# Up to this many items a whole table stays in the cache, and many can go through one kernel call.
LARGEST_STACKED = 13
# The means that one pass keeps take at most this many numbers, or else LANE_COUNT components do: 370 MB at 25 items.
_KEPT_MEANS = 1 << 22
# More components a pass than this would push the columns' sums out of the cache.
_MOST_COMPONENTS = 24
# Longer rows would too; shorter ones spend their time on being set up.
_MOST_COLUMN_BITS = 6
# The kernel takes four columns at a time.
_FEWEST_COLUMN_BITS = 2
# A kernel call takes about this many steps at most, so that Ctrl-C is answered between calls.
_STEPS_A_CALL = 1e8
# Where calls are short anyway, threads share a wave in up to this many pieces.
_PIECES = 8
# Measured, in gradients: the table itself with the weights of its steps, and then each component of T.
_FIXED_COST = 2.0
_COMPONENT_COST = 0.7


def covariance_cost(sizes: Ints | int, components: Ints | int) -> Floats:
    """The steps that the covariance of that many components takes, in the units of `table_cost`."""
    return np.asarray(table_cost(sizes) * (_FIXED_COST + _COMPONENT_COST * padded(components)))


def padded(components: Ints | int) -> Ints:
    """Rounded up to fill the kernel's vector lanes, at least once."""
    groups = (components + LANE_COUNT - 1) // LANE_COUNT
    return np.asarray(LANE_COUNT * np.maximum(groups, 1))


@dataclass(frozen=True)
class _Schedule:
    """The order in which the rows of a table are visited, and the slots in which they are kept."""

    column_bits: int
    waves: list[Ints]
    # By row.
    wave_of: Ints
    slots: Ints
    n_slots: int

    def space(self, components: int) -> tuple[Floats, Floats]:
        """Room for the Z and the means of the rows that are kept."""
        z = np.empty((self.n_slots, 1 << self.column_bits))
        return z, aligned(z.size * components).reshape(self.n_slots, -1, z.shape[1], LANE_COUNT)


@functools.lru_cache(maxsize=LARGEST_STACKED)
def _schedule(size: int) -> _Schedule:
    column_bits = min(max(size // 2, _FEWEST_COLUMN_BITS), _MOST_COLUMN_BITS)
    rows = np.arange(1 << (size - column_bits), dtype=np.int32)
    if size <= LARGEST_STACKED:
        return _Schedule(column_bits, [rows], wave_of=np.zeros_like(rows), slots=rows, n_slots=len(rows))
    # A row needs only those with one member fewer. So rows go in waves by their number of members, those of one wave
    # can run at once, and two waves are kept: about a third of the table. They fill the slots from opposite ends.
    wave_of = np.bitwise_count(rows)
    waves = [rows[wave_of == members] for members in range(size - column_bits + 1)]
    n_slots = max(len(earlier) + len(wave) for earlier, wave in itertools.pairwise(waves))
    slots = np.empty_like(rows)
    for members, wave in enumerate(waves):
        first = n_slots - len(wave) if members % 2 else 0
        slots[wave] = first + np.arange(len(wave))
    return _Schedule(column_bits, waves, wave_of, slots, n_slots)


def _centred(statistics: Floats, before: Floats) -> Floats:
    """Zero for each pair's likelier order. ``before`` may have been multiplied by a count of either sign."""
    mass = np.abs(before)
    reverse = mass.swapaxes(-1, -2)
    is_upper = ~np.tri(before.shape[-1], dtype=bool)
    is_rarer = np.where(mass == reverse, is_upper, mass < reverse)
    return np.asarray(statistics * is_rarer[..., None])


def _second_moments(statistics: Floats, cross: Floats) -> Floats:
    """E[T T'] = C + C', where C = Σ statistics[k, j] cross[k, j]'. Any leading axis is a stack."""
    by_pair = (*statistics.shape[:-3], -1, statistics.shape[-1])
    half = statistics.reshape(by_pair).swapaxes(-1, -2) @ cross.reshape(by_pair)
    return np.asarray(half + half.swapaxes(-1, -2))


def stacked_probabilities(theta: Floats) -> Floats:
    """P(j before k) in each of a stack of sets of one size, from their θ[set, j, k]."""
    count, size = theta.shape[:2]
    before = np.empty(theta.shape)
    left_out: Ints = np.arange(count)
    if size <= LARGEST_STACKED:
        left_out = subsets.stacked_tables(np.exp(log_weights(theta)), before, np.empty((count, 1 << size)))
    for index in left_out:
        before[index] = sum_table(theta[index], Subsets.whole(np.arange(size))).before
    return before


def stacked_covariances(theta: Floats, statistics: Floats) -> Floats:
    """Cov T in each of a stack of sets of one size, from their θ[set, j, k] and statistics[set, j, k, component].

    The number of components must be `padded`.
    """
    count, size, _, components = statistics.shape
    if size > LARGEST_STACKED:
        covariances = np.empty((count, components, components))
        left_out: Ints = np.arange(count)
    else:
        weights = np.exp(log_weights(theta))
        before = np.zeros(theta.shape)
        onward = np.zeros((count, 1 << size))
        left_out = subsets.stacked_tables(weights, before, onward)
        centred = _centred(statistics, before)
        schedule = _schedule(size)
        z, kept = schedule.space(components)
        cross = cross_moments(weights, False, onward, centred, schedule.waves[0], schedule.slots, z, kept)
        means = before.reshape(count, 1, -1) @ centred.reshape(count, -1, components)
        covariances = _second_moments(centred, cross) - means.swapaxes(1, 2) * means
    for index in left_out:
        covariances[index] = summed_covariance(theta[index], statistics[index], Subsets.whole(np.arange(size)))
    return covariances


def summed_covariance(theta: Floats, statistics: Floats, sets: Subsets) -> Floats:
    """Σ count × Cov T, over sets that share one table. The number of components must be `padded`."""
    table = sum_table(theta, sets)
    centred = _centred(statistics, table.before)
    weights = log_weights(theta) if table.on_logs else np.exp(log_weights(theta))
    schedule = _schedule(len(theta))
    components = statistics.shape[-1]
    affordable = _KEPT_MEANS // (schedule.n_slots << schedule.column_bits) // LANE_COUNT * LANE_COUNT
    a_pass = min(max(affordable, LANE_COUNT), _MOST_COMPONENTS, components)
    cross = np.empty(centred.shape)
    means = np.empty((len(sets.masks), components))
    for first in range(0, components, a_pass):
        chosen = slice(first, first + a_pass)
        part = np.ascontiguousarray(centred[..., chosen])
        cross[..., chosen], means[:, chosen] = _one_pass(weights, table, part, sets.masks)
    return np.asarray(_second_moments(centred, cross) - (means.T * sets.counts) @ means)


def _one_pass(weights: Floats, table: TableSums, statistics: Floats, masks: Ints) -> tuple[Floats, Floats]:
    """The kernel's ``cross`` for a few components, and their means in the subsets ``masks``."""
    size, _, components = statistics.shape
    schedule = _schedule(size)
    z, kept = schedule.space(components)
    rows, columns = np.divmod(masks, 1 << schedule.column_bits)
    wave_of_set = schedule.wave_of[rows]

    def visit(piece: Ints) -> Floats:
        stack = cross_moments(
            weights[None], table.on_logs, table.onward[None], statistics[None], piece, schedule.slots, z, kept
        )
        return np.asarray(stack[0])

    cross = np.zeros(statistics.shape)
    means = np.empty((len(masks), components))
    for index, wave in enumerate(schedule.waves):
        tick()
        # A small table is one wave, whose rows must go in order.
        pieces = [wave]
        work = (len(wave) << schedule.column_bits) * size * components * _COMPONENT_COST
        if len(schedule.waves) > 1:
            pieces = [wave[span] for span in spans(len(wave), work, most=max(_PIECES, int(work / _STEPS_A_CALL)))]
        cross += functools.reduce(np.add, run_all(visit, pieces, work))
        # The wave after next takes over these slots.
        is_here = wave_of_set == index
        means[is_here] = kept[schedule.slots[rows[is_here]], :, columns[is_here]].reshape(-1, components)
    return cross, means
