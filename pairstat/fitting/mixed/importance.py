"""Importance sampling from an approximation's Gaussian q, which takes its error out of the marginal likelihood."""

from collections.abc import Callable

import numpy as np
from scipy import special

from pairstat._progress import tick
from pairstat._solvers.normal_draws import balanced_normals
from pairstat._typing import Floats
from pairstat.fitting.mixed.marginal import Marginal
from pairstat.fitting.mixed.posterior import DensePosterior

# Draws come in batches, until the standard error is small or the batches are spent.
_BATCH = 256
_FEWEST_BATCHES = 2
_MOST_BATCHES = 16
_LOGLIKE_ERROR = 0.02
# Once the log weights have a greater variance than this, a few draws carry all the weight.
_WIDEST_LOG_WEIGHTS = 6.0


def sampled_loglike(
    marginal: Marginal, posterior: DensePosterior, loglikes: Callable[[Floats], Floats]
) -> tuple[float, float]:
    """log E_q[likelihood × prior / q], and its standard error. ``loglikes`` takes one η a row."""
    is_random = marginal.effects.is_random
    precision = marginal.precision[is_random]
    log_constant = (np.log(precision).sum() - posterior.log_det()[0]) / 2
    log_weights = np.zeros((2, 0))
    for batch in range(1, _MOST_BATCHES + 1):
        tick()
        normals = balanced_normals(len(precision), _BATCH, seed=batch)
        deviations = posterior.deviations(normals)
        effects = marginal.gaussian.x[is_random, None] + deviations
        logs = loglikes(marginal.etas(deviations)) - precision @ effects**2 / 2 + np.sum(normals**2, axis=0) / 2
        # A draw and its opposite share a column.
        log_weights = np.hstack([log_weights, logs.reshape(2, -1)])
        log_mean, error = _log_mean_weight(log_weights)
        if batch >= _FEWEST_BATCHES and error <= _LOGLIKE_ERROR:
            break
    return float(log_constant + log_mean), error


def _log_mean_weight(log_weights: Floats) -> tuple[float, float]:
    """The log of the mean weight, and its standard error. The columns are independent."""
    count = log_weights.shape[1]
    if log_weights.var() > _WIDEST_LOG_WEIGHTS:
        # Each is then a sum over many effects, and so nearly normal: log E exp(w) = E w + var(w) / 2.
        terms = (log_weights + (log_weights - log_weights.mean()) ** 2 / 2).mean(axis=0)
        return float(terms.mean()), float(terms.std() / np.sqrt(count))
    log_mean = float(special.logsumexp(log_weights) - np.log(log_weights.size))
    return log_mean, float(np.exp(log_weights - log_mean).mean(axis=0).std() / np.sqrt(count))
