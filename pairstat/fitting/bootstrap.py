"""Refits on resampled observations."""

import itertools
from collections.abc import Iterator

import numpy as np

from pairstat._typing import Ints
from pairstat.data.resampling import resampler
from pairstat.errors import NoFiniteEstimateError
from pairstat.fitting.mixed.half_samples import half_samples, nested_effects
from pairstat.fitting.mixed.problem import MixedProblem
from pairstat.fitting.problem import Estimate, Fit, Problem


def refits(fit: Fit, count: int, groups: Ints | None, rng: np.random.Generator) -> Iterator[Estimate | str]:
    """For each resample of observations or of whole groups: its estimate at the same penalties, or why it has none."""
    for resample in itertools.islice(_resamples(fit.problem.for_resampling(fit.estimate), groups, rng), count):
        try:
            estimate = resample.solve(fit.estimate.penalties, fit.estimate.params, rough=True)
        except NoFiniteEstimateError as error:
            yield " ".join(str(error).splitlines()[:2])
        else:
            yield estimate if estimate.converged else "The fit did not converge."


def _resamples(problem: Problem, groups: Ints | None, rng: np.random.Generator) -> Iterator[Problem]:
    """The problem under one resample after another."""
    if groups is None:
        problem = problem.collapsed()
    elif isinstance(problem, MixedProblem):
        is_nested = nested_effects(problem, groups)
        if is_nested.any():
            return half_samples(problem, groups, is_nested, rng)
    draw = resampler(problem.weights, groups)
    return (problem.resampled(draw(rng), number, rng) for number in itertools.count())
