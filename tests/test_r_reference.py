"""Every case that was fitted in R."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pairstat as ps

BASEBALL = {"pair": ("home_team", "away_team")}
HOME = BASEBALL | {"sided": {"home": (1, 0)}}
FOOTBALL = HOME | {"codes": {1: 1, 0: 0.5, -1: 0}}
CEMS_TERMS = {
    "WOR=yes:LAT": "WOR[T.yes]:LAT",
    "DEG=yes:St.Gallen": "DEG[T.yes]:I(item == 'St.Gallen')",
    "STUD=commerce:Paris": "I(STUD == 'commerce'):I(item == 'Paris')",
    "St.Gallen:STUD=commerce": "I(STUD == 'commerce'):I(item == 'St.Gallen')",
    "St.Gallen:ENG=poor": "ENG[T.poor]:I(item == 'St.Gallen')",
    "FRA=poor:London": "FRA[T.poor]:I(item == 'London')",
    "Paris:FRA=poor": "FRA[T.poor]:I(item == 'Paris')",
    "SPA=poor:Barcelona": "SPA[T.poor]:I(item == 'Barcelona')",
    "London:ITA=poor": "ITA[T.poor]:I(item == 'London')",
    "ITA=poor:Milano": "ITA[T.poor]:I(item == 'Milano')",
    "Milano:SEX=male": "SEX[T.male]:I(item == 'Milano')",
}
CEMS = " + ".join(name[:3] + name[name.index("]") + 1 :] if "[" in name else name for name in CEMS_TERMS.values())
RENAMED = CEMS_TERMS | {"log_nu": "tie", "tau": "tie"}
CASES = {
    "baseball_plain": ("counts(home_wins, away_wins) ~ item", BASEBALL),
    "baseball_plain_probit": ("counts(home_wins, away_wins) ~ item", BASEBALL | {"link": "probit"}),
    "baseball_home": ("counts(home_wins, away_wins) ~ item + home", HOME),
    "baseball_home_probit": ("counts(home_wins, away_wins) ~ item + home", HOME | {"link": "probit"}),
    "cems_plain_cluster": ("counts(win1, win2, ties=tied) ~ item", {"pair": ("school1", "school2")}),
    "cems_interactions": (f"counts(win1, win2, tied) ~ item + {CEMS}", {"pair": ("school1", "school2")}),
    "chameleons": (
        "~ prev_wins_2 + ch_res + prop_main",
        {"pair": ("winner", "loser"), "sided": {"prev_wins_2": ("winner_prev_wins_2", "loser_prev_wins_2")}},
    ),
    "citations_plain": ("counts(win1, win2) ~ item", {"pair": ("journal1", "journal2")}),
    "citations_br": ("counts(win1, win2) ~ item", {"pair": ("journal1", "journal2")}),
    "flatlizards_covariates_complete": ("~ throat_PC1 + throat_PC3 + head_length + SVL", {"pair": ("winner", "loser")}),
    "football_davidson_home": ("result ~ item + home", FOOTBALL | {"ties": "davidson"}),
    "football_raokupper_home": ("result ~ item + home", FOOTBALL | {"ties": "rao-kupper"}),
    "football_glenndavid_home": ("result ~ item + home", FOOTBALL | {"ties": "rao-kupper", "link": "probit"}),
    "germanparties2009_btmodel": ("win1 ~ item", {"pair": ("item1", "item2")}),
    "icehockey_plain": ("result ~ item", {"pair": ("visitor", "opponent")}),
    "icehockey_home": ("result ~ item + home", {"pair": ("visitor", "opponent"), "sided": {"home": (0, "home_ice")}}),
    "pudding_davidson": ("counts(win1, win2, tie) ~ item", {"pair": ("brand1", "brand2"), "ties": "davidson"}),
    "springall": ("counts(win1, win2, tie) ~ flav + gel + flav_2 + gel_2 + flav_gel", {"pair": ("item1", "item2")}),
}


def close(actual, expected, tolerance=1e-6):
    assert_allclose(actual, expected, rtol=0, atol=tolerance)


def fitted(shared, case, **options):
    folder = shared / "reference" / case
    frame = pd.read_csv(folder / "contests.csv")
    if (folder / "judges.csv").exists():
        frame = frame.merge(pd.read_csv(folder / "judges.csv"), how="left")
    items = pd.read_csv(folder / "items.csv", index_col="item") if (folder / "items.csv").exists() else None
    formula, arguments = CASES[case]
    result = ps.BradleyTerry.from_formula(formula, frame, item_data=items, **arguments).fit(
        firth=case == "citations_br", **options
    )
    return result, frame, json.loads((folder / "expected.json").read_text())


def as_in_r(result, expected, names):
    """Coefficients and standard errors, with abilities measured from R's reference item."""
    table = pd.DataFrame({"ability": result.params, "se": result.bse})
    abilities = result.abilities(ref=expected.get("reference"))
    if "averaged" in abilities.attrs:
        # R's coefficients hold at the baseline of each context, where pairstat's abilities are averages.
        source = result.model.data.source
        baselines = {name: source[name].min() for name in abilities.attrs["averaged"]} | {"STUD": "other"}
        abilities = result.abilities(ref=expected["reference"], at=baselines)
    table = pd.concat([table, abilities[["ability", "se"]]])
    return table.loc[[RENAMED.get(name, name) for name in names]].to_numpy().T


def test_no_case_is_left_out(shared):
    cases = {folder.name for folder in (shared / "reference").iterdir()}
    assert cases == {*CASES, "flatlizards_no_mle", "nascar_plackettluce"}


@pytest.mark.parametrize("case", CASES)
def test_estimates(shared, case):
    result, _, expected = fitted(shared, case)
    coef, se = as_in_r(result, expected, expected["coef"])
    close(coef, list(expected["coef"].values()))
    close(se, [expected["se"][name] for name in expected["coef"]])
    close(result.llf, expected["loglik_kernel"])
    close(result.aic, expected.get("aic_kernel", expected["aic"]))
    close(result.deviance, expected["deviance"])
    assert result.df_model == expected["n_params"]
    if "pearson_chi2" in expected:
        close((result.resid_pearson**2).sum(), expected["pearson_chi2"])
    if "abilities" in expected:
        table = pd.DataFrame(expected["abilities"]).set_index("item")
        close(result.abilities(ref=expected.get("reference")).loc[table.index, table.columns], table)


@pytest.mark.parametrize("case", CASES)
def test_predictions(shared, case):
    result, frame, expected = fitted(shared, case)
    table = pd.DataFrame(expected["predictions"]).set_index("row")
    rows = frame.loc[table.index]
    mean, linear, outcomes = (
        result.get_prediction(rows, which=which).summary_frame() for which in ("mean", "linear", "outcomes")
    )
    found = {"prob": mean["mean"], "se_prob": mean["mean_se"], "link": linear["mean"], "se_link": linear["mean_se"]}
    for theirs, ours in (("win1", "first"), ("tie", "tie"), ("win2", "second")):
        found |= {f"p_{theirs}": outcomes[ours], f"se_{theirs}": outcomes[f"{ours}_se"]}
    for name in table:
        close(found[name], table[name])
    close(result.predict(rows), mean["mean"], 1e-12)
    close(result.predict().loc[table.index], mean["mean"], 1e-12)


@pytest.mark.parametrize(
    ("case", "judge"),
    [("cems_plain_cluster", "student"), ("cems_interactions", "student"), ("germanparties2009_btmodel", "judge")],
)
def test_clustered_errors(shared, case, judge):
    result, _, expected = fitted(shared, case, cov_type="cluster", groups=judge)
    errors = expected["cluster_by_judge"]["se_HC0"]
    close(as_in_r(result, expected, errors)[1], list(errors.values()))


@pytest.mark.parametrize("case", ["citations_plain", "pudding_davidson"])
def test_quasi_standard_errors(shared, case):
    result, _, expected = fitted(shared, case)
    table = pd.DataFrame(expected["quasi"]["table"]).set_index("item")
    close(result.abilities().loc[table.index, "quasi_se"], table["quasi_se"], 1e-4)
    close(result.quasi_errors(), expected["quasi"]["worst_errors"], 1e-4)


def test_profile_intervals_and_residuals(shared):
    result, _, expected = fitted(shared, "citations_plain")
    table = pd.DataFrame(expected["profile_ci95"]).set_index("item")
    close(result.abilities(ref="Biometrika", method="profile").loc[table.index, table.columns], table, 1e-4)
    close(result.resid_deviance, [row["resid_deviance"] for row in expected["diagnostics"]])


@pytest.mark.parametrize(
    ("larger", "smaller", "key"),
    [
        ("baseball_home", "baseball_plain", "anova_vs_no_home"),
        ("icehockey_home", "icehockey_plain", "anova_vs_no_home"),
        ("cems_interactions", "cems_plain_cluster", "anova_vs_plain"),
    ],
)
def test_likelihood_ratio(shared, larger, smaller, key):
    result, _, expected = fitted(shared, larger)
    found = result.compare_lr_test(fitted(shared, smaller)[0])
    close(found, [expected[key][name] for name in ("lr_stat", "p_value", "df")])


def test_lizards_have_no_estimate_until_they_are_shrunk(shared):
    folder = shared / "reference" / "flatlizards_no_mle"
    expected = json.loads((folder / "expected.json").read_text())
    model = ps.BradleyTerry.from_formula("~ item", pd.read_csv(folder / "contests.csv"), pair=("winner", "loser"))
    with pytest.raises(ps.NoFiniteEstimateError, match=r"(?s)4 groups.*22 never lost: 'lizard003'") as caught:
        model.fit()
    facts = caught.value.facts
    assert facts["never_lost"] == expected["never_lost"]
    assert facts["never_won"] == expected["never_won"]
    assert list(map(len, facts["groups"])) == expected["weak_component_sizes"]
    assert len(facts["components"]) == expected["n_strong_components"]
    result = model.fit(ridge="cv")
    assert result.converged
    assert np.isfinite(result.bse).all()


def test_plackett_luce(shared):
    folder = shared / "reference" / "nascar_plackettluce"
    expected, races = json.loads((folder / "expected.json").read_text()), pd.read_csv(folder / "rankings.csv")
    options = {"item": "driver", "ranking": "race", "unranked": "absent", "subset": "largest_component"}
    result = ps.PlackettLuce.from_formula("position ~ item", races, **options).fit()
    table, quasi = result.abilities(ref=expected["reference"]), pd.DataFrame(expected["quasi"]["table"])
    close(table.loc[list(expected["coef"]), ["ability", "se"]].T, [[*expected[key].values()] for key in ("coef", "se")])
    close([result.llf, result.aic], [expected["loglik_kernel"], expected["aic"]])
    close(table.loc[quasi["item"], "quasi_se"], quasi["quasi_se"], 1e-4)
    field = pd.DataFrame(expected["predictions"])
    close(result.rank_probabilities(field["item"])[1], field["prob_first_of_these_three"])
