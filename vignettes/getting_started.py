# %% [markdown]
# # Getting started
#
# Three questions, and the model that answers each. All the data come with pairstat.
#
# ## Who is best, and what is playing at home worth?
#
# The seven teams of the American League East met each other 13 times in 1987 (Agresti, 2002). Each row counts the
# games at one team's ground.

# %%
import pairstat as ps

games = ps.datasets.load_baseball()
print(games.head(3))

# %% [markdown]
# The right-hand side of a formula describes one team's ability. `item` gives each team its own, and `home` is 1 for the
# first side and 0 for the second.

# %%
league = ps.BradleyTerry.from_formula(
    "counts(home_wins, away_wins) ~ item + home", games, pair=("home_team", "away_team"), sided={"home": (1, 0)}
).fit()
print(league.summary())

# %% [markdown]
# Playing at home adds 0.30 to the log-odds, so it multiplies the odds of winning by 1.35. Baltimore is clearly the
# weakest, but the top five are within two standard errors of each other.
#
# ## Does any team have another's number?
#
# Bradley-Terry assumes that one scale explains every match-up. `GeneralIntrans` adds a rock-paper-scissors part, under
# a penalty that cross-validation chooses.

# %%
duels = ps.Comparisons.from_frame(games, pair=("home_team", "away_team"), counts=("home_wins", "away_wins"))
print(ps.GeneralIntrans(duels).fit().summary(max_rows=7))
print(f"Test of Bradley-Terry: p = {ps.intransitivity(duels).test().pvalue:.2f}")

# %% [markdown]
# The fit finds a small cycle: Detroit over Boston over Baltimore over Detroit. But the test says that 273 games from
# Bradley-Terry often look like this, so the one scale will do.
#
# ## Which consoles do people rank together?
#
# 91 people ranked six gaming platforms (Fok, Paap and van Dijk, 2012). `ContinuumBS` gives each platform an ability,
# and lets a lasso select the pairs whose order the abilities do not explain.

# %%
votes = ps.Rankings.from_ranks(ps.datasets.load_game_platforms())
platforms = ps.ContinuumBS(votes).fit()
print(platforms.summary())

# %% [markdown]
# PC, Xbox and PlayStation lead. BIC keeps one pair, the two handhelds: people put the PSP before the Game Boy more
# often than their abilities would say. A fitted model also answers direct questions, such as who comes first.

# %%
print(platforms.rank_probabilities()[1].sort_values(ascending=False).round(3))
