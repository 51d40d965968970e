"""Resamples of groups that have random effects of their own, as judges have under ``random(item):judge``.

A judge who is drawn twice should be two judges, but twice the weight makes one judge with twice the data. Taking half
of the groups needs no copies, and an estimate from half varies around the whole's as that does around the truth.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from pairstat._typing import Bools, Ints
from pairstat.data.resampling import occupied
from pairstat.fitting.mixed.problem import MixedProblem


def nested_effects(problem: MixedProblem, groups: Ints) -> Bools:
    """Which parameters belong to a random term whose every effect lies within one group."""
    is_nested = np.zeros(problem.effects.size, dtype=bool)
    entries = problem.linear.likelihood.entry_of_cell()
    if entries is None:
        return is_nested
    is_observed = problem.weights > 0
    design = problem.linear.design[entries[is_observed]]
    cell, slot = np.nonzero(design.values)
    columns = design.columns[cell, slot]
    group = groups[is_observed][cell]
    # Each column takes one of its groups. It is shared if it also has another.
    some_group = np.zeros(design.size, dtype=np.int64)
    some_group[columns] = group
    is_shared = np.bincount(columns, group != some_group[columns], design.size) > 0
    for component in problem.effects.components:
        is_nested[component.columns] = not is_shared[component.columns].any()
    return is_nested


def half_samples(
    problem: MixedProblem, groups: Ints, is_nested: Bools, rng: np.random.Generator
) -> Iterator[MixedProblem]:
    """The problem on half of the groups, again and again. An odd group is in every other half."""
    groups = occupied(groups, problem.weights)
    n_groups = int(groups.max()) + 1
    if n_groups < 2:
        raise ValueError("A bootstrap of groups needs at least two groups.")
    for number in count():
        is_drawn = rng.permutation(n_groups) < (n_groups + number % 2) // 2
        resample = problem.resampled(problem.weights * is_drawn[groups], number, rng)
        assert resample.centre is not None
        # Drawing the groups has drawn their effects already.
        yield replace(resample, centre=resample.centre * ~is_nested)
