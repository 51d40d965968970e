"""The Mallows model in closed form. ``concentration`` is -log φ."""

import numpy as np

from pairstat import limits
from pairstat._kernels.orderings import improve_by_insertion
from pairstat._typing import Floats, Ints
from pairstat.likelihoods.babington_smith.log_table import LogTable


def mallows_moments(concentration: float, largest: int) -> Floats:
    """log Z, and the mean and variance of the pairs out of order, for sets of 0 to ``largest`` items.

    Inserting the i-th item adds between 0 and i - 1 inversions, independently and with geometric weights.
    """
    back = np.arange(largest)
    weights = np.exp(-concentration * back)
    total, first, second = np.cumsum([weights, weights * back, weights * back**2], axis=1)
    steps = [np.log(total), first / total, second / total - (first / total) ** 2]
    return np.asarray(np.cumsum(np.pad(steps, ((0, 0), (1, 0))), axis=1))


def matching_concentration(inversions: float, by_size: Floats) -> float:
    """The concentration at which ``by_size[s]`` rankings of s items expect that many inversions in all."""
    low, high = 0.0, 50.0
    for _ in range(70):
        middle = (low + high) / 2
        if mallows_moments(middle, len(by_size) - 1)[1] @ by_size > inversions:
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
    rng, totals = np.random.default_rng(0), gain.sum(axis=1)
    if len(gain) <= limits.EXACT_ITEMS:
        return np.asarray(LogTable(gain, best_only=True).orderings(1, rng)[0])
    found = []
    for attempt in range(20):
        order = np.argsort(-totals + attempt / 40 * totals.std() * rng.standard_normal(len(gain))).astype(np.int32)
        while improve_by_insertion(gain, order) > 1e-12 * np.abs(totals).max():
            pass
        found.append(order)
    return max(found, key=lambda order: np.triu(gain[np.ix_(order, order)]).sum())
