# %% [markdown]
# # Is there rock-paper-scissors?
#
# In a strategy game, do some decks counter others? And would knowing it improve forecasts?
#
# The 6,000 matches are **simulated**. There are 15 decks of three styles, each deck with its own strength. Rush beats
# boom, boom beats turtle, and turtle beats rush.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit

import pairstat as ps

rng = np.random.default_rng(3)
decks = np.array([f"{style} {number}" for style in ("rush", "boom", "turtle") for number in range(1, 6)])
strength, angle = rng.normal(0, 0.5, 15), np.repeat([0, 2.1, 4.2], 5) + rng.normal(0, 0.35, 15)
a = rng.integers(15, size=6_000)
b = (a + rng.integers(1, 15, 6_000)) % 15
a_won = rng.random(6_000) < expit(strength[a] - strength[b] + np.sin(angle[b] - angle[a]))
matches = pd.DataFrame({"winner": decks[np.where(a_won, a, b)], "loser": decks[np.where(a_won, b, a)]})
duels = ps.Comparisons.from_frame(matches, pair=("winner", "loser"))

# %% [markdown]
# ## Are the cycles real?

# %%
cycles = ps.intransitivity(duels)
print(cycles.summary(max_rows=4))
print(cycles.test())

# %% [markdown]
# Counting cycles proves nothing, since close match-ups go either way by chance. The test compares the data with 499
# draws from Bradley-Terry, and none is as cyclic. Results redrawn from Bradley-Terry itself show the contrast: they
# have cycles too, but the test is not fooled.

# %%
transitive = ps.BradleyTerry(duels).fit()
redrawn = matches.assign(share=transitive.simulate(matches, rng=0))
noise = ps.intransitivity(ps.Comparisons.from_frame(redrawn, pair=("winner", "loser"), outcome="share"))
print(f"{noise.n_cycles} cycles, p = {noise.test().pvalue:.2f}")

# %% [markdown]
# ## Does modelling them predict better?
#
# Each model sees the same three folds, and tunes its penalties inside the training part.

# %%
models = {
    "naive": ps.NaiveWinRate(duels),
    "Bradley-Terry": ps.BradleyTerry(duels),
    "Blade-Chest": ps.BladeChest(duels, dim=1),
    "GeneralIntrans": ps.GeneralIntrans(duels),
}
print(pd.DataFrame({name: model.cross_validate().mean() for name, model in models.items()}).T.round(4))

# %% [markdown]
# Bradley-Terry misses the counters, and each pair's own record is too noisy. Blade-Chest does best, because we told it
# the true rank. `GeneralIntrans` comes close without being told.
#
# ## Who counters whom?

# %%
result = models["GeneralIntrans"].fit()
print(result.summary(max_rows=6))
result.path.plot()

# %% [markdown]
# One plane enters long before the others, which are small and mostly noise. In that plane the fit has found the three
# styles from the results alone.

# %%
result.plot_embedding()

# %% [markdown]
# With the decks in order of strength, Bradley-Terry would give blue above the diagonal and red below. Each patch of the
# wrong colour is a weaker deck that beats a stronger one.

# %%
result.plot_matchups()

# %%
plt.show()
