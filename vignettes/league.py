# %% [markdown]
# # A league: home advantage, draws and forecasts
#
# Who was the best team in US college ice hockey in 2009-10, and what would happen if the top two met? The 1,083 games
# come from collegehockeystats.net, via Turner and Firth's BradleyTerry2.

# %%
import matplotlib.pyplot as plt
import pandas as pd

import pairstat as ps

games = ps.datasets.load_icehockey()
print(games.head(3).to_string())

# %% [markdown]
# ## Which model?
#
# `beats` reads the winner from the goals, and equal scores are draws. Some games were on neutral ice, so the host's
# `home` is the column `home_ice` and the visitor's is 0. Davidson's and Rao and Kupper's models both make a draw a
# third outcome.


# %%
def model(terms, ties):
    formula = f"beats(o_goals, v_goals) ~ {terms}"
    options = {"pair": ("opponent", "visitor"), "sided": {"home": ("home_ice", 0)}, "ties": ties}
    return ps.BradleyTerry.from_formula(formula, games, **options)


fits = {
    "no home": model("item", "davidson").fit(),
    "Davidson": model("item + home", "davidson").fit(),
    "Rao-Kupper": model("item + home", "rao-kupper").fit(),
}
print(ps.compare(fits).round(1))
statistic, pvalue, df = fits["Davidson"].compare_lr_test(fits["no home"])
print(f"Home advantage: chi-squared = {statistic:.1f} on {df} df, p = {pvalue:.1g}")

# %% [markdown]
# Home ice matters beyond doubt. The two models of draws fit equally well, so take Davidson's.

# %%
result = fits["Davidson"]
print(result.summary(max_rows=12))

# %%
result.plot_abilities()

# %% [markdown]
# Denver is first, but its interval overlaps those of many rivals. The summary warns that quasi standard errors are
# rough here: teams play mostly within their conference, so some contrasts are far better known than others. For one
# comparison, ask for it exactly.

# %%
print(result.t_test("item[Denver] = item[Miami]"))

# %% [markdown]
# ## Forecasts
#
# Denver against Miami: in Denver, on neutral ice, and at Miami.

# %%
fixtures = pd.DataFrame(
    {"opponent": ["Denver", "Denver", "Miami"], "visitor": ["Miami", "Miami", "Denver"], "home_ice": [1, 0, 1]}
)
print(fixtures.join(result.predict(fixtures, which="outcomes").round(3)))
print(result.get_prediction(fixtures).summary_frame().round(3))

# %% [markdown]
# The rink decides who is the favourite, and the interval for the expected score is wide.
#
# With under 40 games a team, maximum likelihood overstates the differences between teams. Does shrinking them forecast
# better? The ridge is tuned inside each training fold.

# %%
for name, options in {"maximum likelihood": {}, "ridge": {"ridge": "cv"}}.items():
    print(f"{name}: held-out log loss {result.model.cross_validate(5, fit_options=options)['log_loss'].mean():.4f}")

# %% [markdown]
# It does, a little. Use the ridge to forecast, and the unpenalised fit to test.

# %%
plt.show()
