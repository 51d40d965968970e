# %% [markdown]
# # Many items: the sampled normaliser
#
# Among 50 items there are 1,225 pairs. Can we find the few whose order the abilities do not explain? The exact
# normaliser would need 2^50 terms, so pairstat samples. The script is the same; the diagnostics are new.
#
# The 1,500 rankings are **simulated**, with 25 planted pairs.

# %%
import matplotlib.pyplot as plt
import numpy as np

import pairstat as ps

rng = np.random.default_rng(0)
planted = np.zeros((50, 50))
planted[tuple(rng.permutation(np.transpose(np.triu_indices(50, 1)))[:25].T)] = rng.choice([-1.0, 1.0], 25)
planted -= planted.T.copy()
alpha = np.linspace(0.1, -0.1, 50)
rankings = ps.RankingDistribution(alpha[:, None] - alpha + planted).sample(1_500, rng=rng)

result = ps.ContinuumBS(rankings).fit()
print(result.summary(max_rows=6))

# %% [markdown]
# ## Reading the diagnostics
#
# - **Monte Carlo error** is the noise that sampling adds to the estimates, as a share of their standard errors. The fit
#   runs until it is below `precision`.
# - **Log-likelihood se** is the noise in `llf`. A path shares most of it, so it hardly affects the choice of λ.
# - **Effective sample size** and **memory** say whether the draws can be trusted. If the first collapses or the second
#   stays high, the fit warns and sets `converged=False`.

# %%
found = result.gamma.to_numpy()
print(f"Planted pairs found: {np.sum(found * planted > 0) // 2} of 25")
print(f"Others selected: {np.sum(found[planted == 0] != 0) // 2}, the largest {np.abs(found[planted == 0]).max():.2f}")
result.plot_gamma()

# %% [markdown]
# Every planted pair is found, and the false ones are small beside them. The search stopped once BIC was clearly
# past its best.

# %%
result.path.plot()

# %% [markdown]
# ## How far can sampling be trusted?
#
# On 15 of the items both normalisers run, so the sampled one can be checked. Halving `precision` about halves the
# error, and takes four times as long.

# %%
few = ps.Rankings.from_ranks(rankings.to_ranks().iloc[:, :15])
exact = ps.BradleyTerryMallows(few, normalizer="exact").fit()
print(f"exact:          llf = {exact.llf:.2f}")
for precision in (0.2, 0.1, 0.05):
    sampled = ps.BradleyTerryMallows(few, normalizer="cd").fit(precision=precision)
    error = np.sqrt(np.mean(((sampled.params - exact.params) / exact.bse) ** 2))
    print(f"precision {precision:.2f}: llf = {sampled.llf:.2f} ± {sampled.llf_se:.2f}; estimates off by {error:.3f} se")

# %% [markdown]
# The stated errors cover the exact value, and the estimates differ by a small part of a standard error.

# %%
plt.show()
