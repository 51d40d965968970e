"""The Mallows model in closed form. ``concentration`` is -log φ."""

import numpy as np

from pairstat import limits
from pairstat._kernels.orderings import improve_by_insertion
from pairstat._typing import Floats, Ints
from pairstat.likelihoods.babington_smith.log_table import LogTable

# At this concentration an inversion has a chance of 2e-22, and this many bisections of it reach rounding.
_LARGEST_CONCENTRATION = 50.0
_BISECTIONS = 70
# The local search starts this many times. Each start's noise is larger than the last's by this share of the standard
# deviation of the row sums, and so reaches about half of it.
_STARTS = 20
_NOISE_A_START = 1 / 40
# A gain below this share of the largest row sum is rounding, and could go round in circles.
_ROUNDING = 1e-12


def mallows_moments(concentration: float, largest: int) -> Floats:
    """Three rows: log Z, and the mean and the variance of the inversions, for sets of 0 to ``largest`` items.

    Inserting the i-th item adds between 0 and i - 1 inversions, independently and with geometric weights (Fligner
    and Verducci, 1986). So each row is a running sum over the insertions.
    """
    added = np.arange(largest)
    weights = np.exp(-concentration * added)
    total, first_moment, second_moment = np.cumsum([weights, weights * added, weights * added**2], axis=1)
    mean = first_moment / total
    by_insertion = [np.log(total), mean, second_moment / total - mean**2]
    return np.asarray(np.cumsum(np.pad(by_insertion, ((0, 0), (1, 0))), axis=1))


def matching_concentration(inversions: float, by_size: Floats) -> float:
    """The concentration at which ``by_size[s]`` rankings of s items expect that many inversions in all."""
    low = 0.0
    high = _LARGEST_CONCENTRATION
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        _, means, _ = mallows_moments(middle, len(by_size) - 1)
        if means @ by_size > inversions:
            low = middle
        else:
            high = middle
    return low


def mallows_theta(place: Ints, concentration: float) -> Floats:
    """θ of the model whose centre puts each item at ``place``."""
    return np.asarray(concentration * np.sign(place - place[:, None]), dtype=np.float64)


def best_ordering(gain: Floats) -> Ints:
    """The ordering with the largest sum of ``gain[j, k]`` over j before k: Kemeny's.

    It is exact up to ``limits.EXACT_ITEMS``. Beyond, it is the best of 20 local optima under single insertions, the
    first from the order of the row sums and the others from seeded disturbances of it.
    """
    rng = np.random.default_rng(0)
    if len(gain) <= limits.EXACT_ITEMS:
        return np.asarray(LogTable(gain, best_only=True).orderings(1, rng)[0])
    totals = gain.sum(axis=1)
    found = []
    for start in range(_STARTS):
        noise = start * _NOISE_A_START * totals.std() * rng.standard_normal(len(gain))
        order = np.argsort(noise - totals).astype(np.int32)
        while improve_by_insertion(gain, order) > _ROUNDING * np.abs(totals).max():
            pass
        found.append(order)
    return max(found, key=lambda order: np.triu(gain[np.ix_(order, order)]).sum())
