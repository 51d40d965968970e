"""Refits on resampled observations."""

from collections.abc import Iterator

import numpy as np

from pairstat._typing import Ints
from pairstat.data.resampling import resampler
from pairstat.errors import NoFiniteEstimateError
from pairstat.fitting.problem import Estimate, Fit


def refits(fit: Fit, count: int, groups: Ints | None, rng: np.random.Generator) -> Iterator[Estimate | str]:
    """For each resample of observations or of whole groups: its estimate at the same penalties, or why it has none."""
    problem = fit.problem.for_resampling(fit.estimate)
    if groups is None:
        problem = problem.collapsed()
    draw = resampler(problem.weights, groups)
    for number in range(count):
        resample = problem.resampled(draw(rng), number, rng)
        try:
            estimate = resample.solve(fit.estimate.penalties, fit.estimate.params, rough=True)
        except NoFiniteEstimateError as error:
            yield " ".join(str(error).splitlines()[:2])
        else:
            yield estimate if estimate.converged else "The fit did not converge."
