# %% [markdown]
# # A leaderboard with honest uncertainty
#
# Voters compare the answers of two chatbots. Which bot is best, and how sure can we be?
#
# The data are **simulated**, so that the truth is known: twelve bots, from A (best) to L, and 150 voters who cast 80
# votes each. Voters like long answers, bot G is wordy, and each voter has tastes of their own.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit

import pairstat as ps

rng = np.random.default_rng(1)
bots, quality = np.array([f"bot {letter}" for letter in "ABCDEFGHIJKL"]), np.linspace(0.8, -0.8, 12)
voter = np.repeat(np.arange(150), 80)
a = rng.integers(12, size=len(voter))
b = (a + rng.integers(1, 12, len(voter))) % 12
taste = quality + rng.normal(0, 0.8, (150, 12))
length_a, length_b = (np.rint(rng.lognormal(5.5 + 1.5 * (side == 6), 0.5)) for side in (a, b))
a_won = rng.random(len(voter)) < expit(taste[voter, a] - taste[voter, b] + 0.8 * np.log(length_a / length_b))
votes = pd.DataFrame({"model_a": bots[a], "model_b": bots[b], "winner": np.where(a_won, "model_a", "model_b")})
votes = votes.assign(voter=voter, length_a=length_a, length_b=length_b)
print(votes.head(3))

# %% [markdown]
# ## The plain leaderboard

# %%
pair = ("model_a", "model_b")
plain = ps.BradleyTerry.from_formula("winner ~ item", votes, pair=pair).fit()
print(plain.abilities(scale="elo").head(4).round(0))

# %% [markdown]
# Bot G, seventh in quality, is at the top.
#
# ## Control for style, and cluster by voter
#
# `sided` gives each side its own `length`. One voter's votes are not independent, so the errors are clustered.

# %%
sided = {"length": ("length_a", "length_b")}
model = ps.BradleyTerry.from_formula("winner ~ item + np.log(length)", votes, pair=pair, sided=sided)
result = model.fit(cov_type="cluster", groups="voter")
print(result.summary())
print(f"Clustering widens the bots' errors by a factor of {(result.bse / model.fit().bse)[:12].mean():.2f}")

# %% [markdown]
# At equal length, G falls back to the middle. Errors that ignored the voters would have been much too small.

# %%
result.plot_abilities(scale="elo")

# %% [markdown]
# ## What can be said about ranks?
#
# Simultaneous intervals hold for all twelve bots at once, with 95% confidence. Resampling whole voters checks the
# normal approximation behind them.

# %%
ranks = result.rank_intervals(scale="elo").round(0)
resampled = result.bootstrap(500, rng=0).rank_intervals()
print(ranks.join(resampled[["lower", "upper"]].add_suffix(" (bootstrap)")))
print(f"{(result.contrasts()['pvalue'] < 0.05).sum()} of the 66 pairs differ after Holm's adjustment")

# %% [markdown]
# Every true rank lies in its interval, and the two methods agree. Even 12,000 votes do not name one
# winner: an honest leaderboard reports the ranges.

# %%
plt.show()
