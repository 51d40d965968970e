"""The folds on which a penalty is chosen."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pairstat._typing import Floats, Ints
from pairstat.data import resampling
from pairstat.errors import NoFiniteEstimateError
from pairstat.fitting.penalties import Penalties
from pairstat.fitting.problem import Problem

TUNING_FOLDS = 5
# A standard normal prior on abilities, for a fold in which they have no finite estimate.
RESCUE_RIDGE = 1.0
# A share of a weight that is this small is the rounding of a subtraction.
_ROUNDING = 1e-9


def training_weights(weights: Floats, held_out: Floats) -> Floats:
    """What a fold leaves."""
    rest = weights - held_out
    return np.where(rest > _ROUNDING * weights, rest, 0.0)


@dataclass(frozen=True)
class _Fold:
    """The held-out losses of one fold along a path, and the number of observations that they sum."""

    losses: Iterator[float]
    nobs: float
    is_rescued: bool


def _losses(training: Problem, test: Problem, path: Sequence[Penalties]) -> Iterator[float]:
    """Minus the held-out log-likelihood at each of the penalties; infinite from where there is no estimate."""
    try:
        for loglike in test.loglikes(training.follow(path, rough=True)):
            yield -loglike
    except NoFiniteEstimateError:
        yield from itertools.repeat(np.inf)


def _fold(problem: Problem, held_out: Floats, name: str, path: Sequence[Penalties]) -> _Fold | None:
    """None if the fold cannot be fitted even under the strongest penalty, and so says nothing about the choice."""
    training = problem.reweighted(training_weights(problem.weights, held_out))
    test = problem.reweighted(held_out)
    attempts = [path]
    if name == "lam" and path[0].ridge == 0 and training.has_ridge:
        attempts.append([penalties.at("ridge", RESCUE_RIDGE) for penalties in path])
    for attempt in attempts:
        losses = _losses(training, test, attempt)
        first = next(losses)
        if np.isfinite(first):
            return _Fold(itertools.chain([first], losses), test.nobs, attempt is not path)
    return None


def held_out_losses(
    problem: Problem, name: str, path: Sequence[Penalties], groups: Ints | None, seed: int
) -> tuple[Iterator[float], int]:
    """The cross-validated log loss at each of the penalties in turn, and how many folds had no estimate.

    ``name`` is the penalty that varies. Each of ``groups`` stays in one fold.
    """
    if groups is None:
        problem = problem.collapsed()
        units = int(np.ceil(problem.weights - _ROUNDING).sum())
    else:
        groups = resampling.occupied(groups, problem.weights)
        units = int(groups.max()) + 1
    if units < 2:
        raise ValueError("Cross-validation needs at least two observations (or groups). Give each penalty a number.")
    parts = resampling.deal(problem.weights, [1] * min(TUNING_FOLDS, units), groups, np.random.default_rng(seed))
    attempted = [_fold(problem, part, name, path) for part in parts]
    folds = [fold for fold in attempted if fold is not None]
    if not folds:
        raise ValueError(f"No training fold has a finite estimate, so give {name} a number or 'bic'.")
    nobs = sum(fold.nobs for fold in folds)
    losses = (sum(next(fold.losses) for fold in folds) / nobs for _ in path)
    return losses, len(parts) - sum(not fold.is_rescued for fold in folds)
