# %% [markdown]
# # From Bradley-Terry-Mallows to Babington Smith
#
# Bradley-Terry-Mallows (BTM) explains rankings by one ability for each item. Babington Smith (BS) has a parameter for
# every pair. Moon and Jeon's continuum runs between them: θ[j, k] = α[j] - α[k] + γ[j, k], with a lasso on γ. How far
# along it do the data ask us to go?
#
# ## 91 rankings of six gaming platforms
#
# The data are Fok, Paap and van Dijk's (2012).

# %%
import tempfile
from collections import Counter
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import pairstat as ps

votes = ps.Rankings.from_ranks(ps.datasets.load_game_platforms())
path = ps.ContinuumBS(votes).fit_path()
path.plot()

# %%
fits = {"BTM": path[0], "by BIC": path.select("bic"), "by AIC": path.select("aic"), "BS": path[-1]}
print(ps.compare(fits | {"Plackett-Luce": ps.PlackettLuce(votes).fit()}).round(1))

# %% [markdown]
# The path starts at BTM, with 5 parameters, and ends at BS, with 15. BIC stops after one pair and AIC goes much
# further; but neither is far ahead of BTM. The bootstrap shows how firm the selection is.

# %%
print(fits["by BIC"].bootstrap(300, rng=0).selection_frequency().head(3).round(2))

# %% [markdown]
# Only the pair of handhelds is selected in a clear majority of resamples. With 91 people, that is all there is to say.
#
# ## Top-k ballots from a PrefLib file
#
# Elections have more data, and voters who stop after a few names. This one is **simulated**: 5,000 voters and seven
# candidates. Two parties have each told their voters which of their two to put first: Ash before Birch, and Fir before
# Elm. The next cell only writes the file.

# %%
names = ["Ash", "Birch", "Cedar", "Date", "Elm", "Fir", "Gum"]
alpha = np.linspace(0.25, -0.25, 7)
gamma = np.zeros((7, 7))
gamma[0, 1], gamma[5, 4] = 1.2, 0.9
truth = ps.RankingDistribution(alpha[:, None] - alpha + gamma - gamma.T)

rng = np.random.default_rng(0)
orders = np.argsort(truth.sample(5_000, rng=rng).to_ranks().to_numpy(), axis=1) + 1
counts = Counter(",".join(map(str, order[: rng.integers(2, 8)])) for order in orders)
lines = [f"# ALTERNATIVE NAME {number}: {name}" for number, name in enumerate(names, 1)]
lines += [f"{count}: {order}" for order, count in counts.most_common()]
folder = tempfile.TemporaryDirectory()
file = Path(folder.name) / "election.soi"
file.write_text("\n".join(lines))
print("\n".join(lines[5:10]))

# %% [markdown]
# A file does not say what leaving a candidate out means, so you must. Here the unlisted rank below the listed.

# %%
ballots = ps.read_preflib(file, unranked="below")
folder.cleanup()
result = ps.ContinuumBS(ballots).fit()
print(result.summary())
result.plot_gamma()

# %% [markdown]
# BIC finds both planted pairs. The lasso shrinks what it selects; `refit()` undoes that, and has standard errors.

# %%
refitted = result.refit()
table = pd.DataFrame({"lasso": result.params, "refit": refitted.params, "se": refitted.bse})
print(table[table["lasso"] != 0].filter(like="gamma", axis=0).round(3))

# %% [markdown]
# The planted values were 1.2 and -0.9. A γ is a weight, not a log-odds. For probabilities, ask the fitted distribution.

# %%
print(f"P(Ash before Birch) = {result.pair_probabilities().loc['Ash', 'Birch']:.3f}")
print("The likeliest ballot:", result.distribution.mode())
result.plot_rank_probabilities()

# %%
plt.show()
