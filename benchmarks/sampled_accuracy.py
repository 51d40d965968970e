"""The sampled normaliser against the exact one, on 2,000 rankings of 12 to 18 items."""

import argparse
import warnings

import numpy as np
import pandas as pd
from tables import heading, row

import pairstat as ps

COUNT, LAM, SEEDS = 2_000, 25.0, 20


def drawn(shape, size, rng):
    if shape == "two-humped":
        places = [rng.permutation(size) for _ in range(2)]
        humps = [ps.RankingDistribution(0.5 * np.sign(place - place[:, None])) for place in places]
        return ps.Rankings.from_ranks(pd.concat([hump.sample(COUNT // 2, rng=rng).to_ranks() for hump in humps]))
    theta = np.zeros((size, size))
    theta[tuple(rng.permutation(np.transpose(np.triu_indices(size, 1)))[:size].T)] = rng.choice([-1.0, 1.0], size)
    alpha = -0.35 * np.arange(size) if shape == "concentrated" else rng.normal(0, 2.5 / size, size)
    return ps.RankingDistribution(alpha[:, None] - alpha + theta - theta.T).sample(COUNT, rng=rng)


def exact_llf(fit):
    return ps.RankingDistribution(fit.theta, normalizer="exact").logpmf(fit.model.data).sum()


def penalty(fit):
    return fit.lam * np.abs(fit.gamma.to_numpy()).sum() / 2


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=int(np.random.default_rng().integers(10**6)), help="fresh by default")
parser.add_argument("--shapes", nargs="+", default=["planted", "concentrated", "two-humped"])
parser.add_argument("--sizes", nargs="+", type=int, default=[12, 18])
options = parser.parse_args()
print(f"Seed {options.seed}")
warnings.simplefilter("ignore", ps.ConvergenceWarning)

heading("Model", "Items", "Converged", "Worst shortfall", "Mean llf_se", "Within 3 llf_se", "Excess BIC")
for shape in options.shapes:
    for size in options.sizes:
        rankings = drawn(shape, size, np.random.default_rng(options.seed))
        exact, sampled = (ps.ContinuumBS(rankings, normalizer=name) for name in ("exact", "cd"))
        best, fits = exact.fit(lam=LAM), [sampled.fit(lam=LAM, rng=seed) for seed in range(SEEDS)]
        shortfall = max(best.llf - penalty(best) - exact_llf(fit) + penalty(fit) for fit in fits)
        covered = sum(abs(fit.llf - exact_llf(fit)) <= 3 * fit.llf_se for fit in fits)
        chosen = sampled.fit()
        excess = np.log(COUNT) * chosen.df_model - 2 * exact_llf(chosen) - exact.fit().bic
        converged, error = sum(fit.converged for fit in fits), np.mean([fit.llf_se for fit in fits])
        cells = f"{converged}/{SEEDS}", f"{shortfall:.2f}", f"{error:.2f}", f"{covered}/{SEEDS}", f"{excess:.1f}"
        row(shape, str(size), *cells[:-1], cells[-1] + " (not converged)" * (not chosen.converged))
