"""Fixed draws from the standard normal distribution, over which a mean is smooth, repeatable and nearly exact."""

import numpy as np
from scipy import linalg, special

from pairstat._typing import Floats


def balanced_normals(size: int, count: int, seed: int = 0) -> Floats:
    """An even ``count`` of draws of ``size`` variables, one a column. The second half is minus the first.

    So every odd moment is exact. Each variable takes each of a set of quantiles once (a Latin hypercube; McKay,
    Beckman and Conover, 1979), scaled to a variance of 1. If the draws are many enough, all covariances are exact too.
    """
    half = count // 2
    rng = np.random.default_rng(seed)
    quantiles = special.ndtri(0.5 + (np.arange(half) + 0.5) / count)
    quantiles /= np.sqrt(np.mean(quantiles**2))
    draws = rng.permuted(np.tile(quantiles, (size, 1)), axis=1) * rng.choice([-1.0, 1.0], (size, half))
    if 2 * size <= half:
        root = np.linalg.cholesky(draws @ draws.T / half)
        draws = linalg.solve_triangular(root, draws, lower=True)
    return np.hstack([draws, -draws])
