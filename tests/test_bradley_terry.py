"""Bradley-Terry: estimates, existence, penalties and forecasts."""

import numpy as np
import oracles
import pandas as pd
import pytest
import simulate
from numpy.testing import assert_allclose
from scipy import special, stats
from simulate import PAIR

import pairstat as ps

SIDED = {"home": (1, 0), "x": ("x_a", "x_b")}
FAMILIES = [(link, ties) for link in ("logit", "probit", "cauchit") for ties in ("half", "rao-kupper")]
FAMILIES.append(("logit", "davidson"))


def design_of(frame):
    first, second = (pd.get_dummies(frame[side]).to_numpy(float) for side in PAIR)
    return np.column_stack([first - second, np.ones(len(frame)), frame["x_a"] - frame["x_b"]])


def by_row(params, frame, link, ties):
    """Each row's probabilities and log-likelihood."""
    design, share = design_of(frame), frame["y"].to_numpy()
    tie = 0.0 if ties == "half" else params[-1]
    first, level, second = outcomes = oracles.outcome_probabilities(design @ params[: design.shape[1]], tie, link, ties)
    if ties == "half":
        return outcomes, share * np.log(first) + (1 - share) * np.log(second)
    return outcomes, np.log(np.select([share == 1, share == 0], [first, second], level))


def test_figures_from_r():
    options = {"pair": ("home_team", "away_team"), "sided": {"home": (1, 0)}}
    games = ps.BradleyTerry.from_formula(
        "counts(home_wins, away_wins) ~ item + home", ps.datasets.load_baseball(), **options
    ).fit()
    boston = games.abilities(ref="Baltimore").loc["Boston", ["ability", "se"]]
    assert_allclose(
        [*boston, games.params["home"], games.bse["home"], games.llf],
        [1.143802653, 0.3378425352, 0.3022606555, 0.1309437075, -169.5428715],
        rtol=0,
        atol=1e-6,
    )

    cited = ps.BradleyTerry.from_formula(
        "counts(win1, win2) ~ item", ps.datasets.load_citations(), pair=("journal1", "journal2")
    )
    jasa = cited.fit().abilities(ref="Biometrika", method="profile").loc["JASA"]
    assert_allclose(jasa, [-0.4795697698, 0.06058872925, 0.04284587885, -0.5988203654, -0.3612591367], atol=1e-5)
    jasa = cited.fit(firth=True).abilities(ref="Biometrika").loc["JASA", ["ability", "se"]]
    assert_allclose(jasa, [-0.479075261, 0.06057469823], atol=1e-6)

    options = {"pair": ("visitor", "opponent"), "sided": {"home": (0, "home_ice")}}
    hockey = ps.BradleyTerry.from_formula("result ~ item + home", ps.datasets.load_icehockey(), **options).fit()
    assert_allclose([hockey.params["home"], hockey.bse["home"]], [0.4028985912, 0.07086797723], atol=1e-6)


@pytest.mark.parametrize(("link", "ties"), FAMILIES)
def test_every_family_matches_its_definition(link, ties):
    frame = simulate.contests(5, 400, 1, ties=0.2)
    model = ps.BradleyTerry.from_formula("y ~ item + home + x", frame, pair=PAIR, sided=SIDED, link=link, ties=ties)
    result = model.fit()
    params = result.params.to_numpy()
    outcomes, logs = by_row(params, frame, link, ties)
    scores = oracles.gradient(lambda x: by_row(x, frame, link, ties)[1], params).T
    assert_allclose([result.llf, result.df_model, params[:5].sum()], [logs.sum(), len(params) - 1, 0], atol=1e-8)
    assert_allclose(scores.sum(axis=0), 0, atol=1e-6)
    assert_allclose(result.predict(frame, which="outcomes").T, outcomes, atol=1e-12)
    assert_allclose(result.predict(frame), outcomes[0] + outcomes[1] / 2)
    assert_allclose(result.evaluate(frame)["log_loss"], -logs.mean())
    assert_allclose(model.score(params + 0.1), oracles.gradient(model.loglike, params + 0.1), atol=1e-5)
    assert_allclose(model.hessian(params), oracles.gradient(model.score, params), atol=1e-5)

    slopes = oracles.gradient(lambda x: by_row(x, frame, link, ties)[0], params)
    expected = (slopes[:, 0] / outcomes[0] / outcomes[2]) @ slopes[:, 0].T
    bread = np.linalg.pinv(expected if ties == "half" else -model.hessian(params), 1e-8)
    assert_allclose(result.cov_params(), bread, atol=1e-8)
    assert_allclose(model.fit(cov_type="HC0").cov_params(), bread @ scores.T @ scores @ bread, atol=1e-8)
    totals = pd.DataFrame(scores).groupby(frame["judge"]).sum().to_numpy()
    assert_allclose(
        model.fit(cov_type="cluster", groups="judge").cov_params(),
        bread @ totals.T @ totals @ bread * 25 / 24,
        atol=1e-8,
    )
    errors = result.get_prediction(frame, which="outcomes").summary_frame()[["first_se", "tie_se", "second_se"]]
    assert_allclose(errors.T**2, np.einsum("ior,ij,jor->or", slopes, bread, slopes), atol=1e-9)


def test_conjugate_gradients_among_many_items():
    frame = simulate.contests(900, 40_000, 2)
    model = ps.BradleyTerry.from_formula("y ~ item + home + item:x_a", frame, pair=PAIR, sided=SIDED, ties="half")
    result = model.fit(ridge=0.5)
    residuals = frame["y"] - result.predict()
    for weight, pull in ((1, 0.5 * result.params[:900]), (frame["x_a"], 0)):
        won, lost = ((residuals * weight).groupby(frame[side]).sum() for side in PAIR)
        assert_allclose(won - lost, pull, atol=1e-6)


@pytest.mark.parametrize("link", ["logit", "probit", "cauchit"])
def test_firth_removes_the_leading_bias(link):
    frame = simulate.contests(4, 60, 3)
    model = ps.BradleyTerry.from_formula("y ~ item + home + x", frame, pair=PAIR, sided=SIDED, link=link)
    params, design = model.fit(firth=True).params.to_numpy(), design_of(frame)
    law, margins = {"logit": stats.logistic, "probit": stats.norm, "cauchit": stats.cauchy}[link], design @ params
    weights = law.pdf(margins) ** 2 / law.cdf(margins) / law.sf(margins)
    leverage = weights * np.diag(design @ np.linalg.pinv(design.T * weights @ design, 1e-10) @ design.T)
    bend = (law.logpdf(margins + 1e-6) - law.logpdf(margins - 1e-6)) / 2e-6
    assert_allclose(model.score(params) + design.T @ (leverage * bend / 2), 0, atol=1e-6)


def test_ridge_and_its_path():
    model = ps.BradleyTerry.from_formula("y ~ item + home", simulate.contests(20, 300, 4), pair=PAIR, sided=SIDED)
    path = model.fit_path([0.5, 30, 3])
    assert path.table["lam"].tolist() == [30, 3, 0.5]
    for fit in path:
        ridge, information = np.diag([fit.ridge] * 20 + [0]), -model.hessian(fit.params)
        assert_allclose(model.score(fit.params), ridge @ fit.params, atol=1e-7)
        assert fit.df_model == pytest.approx(np.trace(np.linalg.solve(information + ridge, information)))
    assert path.select("bic").ridge >= path.select("aic").ridge
    assert 1 < model.fit(ridge="cv").ridge < 30
    assert "(by CV)" in str(model.fit(ridge="cv").summary())


def model_of(rows, formula="~ item", columns=("a", "b", "y"), **options):
    return ps.BradleyTerry.from_formula(
        formula, pd.DataFrame(rows, columns=columns[: len(rows[0])]), pair=PAIR, **options
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["ab", "ac", "bc", "cb"], "1 never lost: 'a'"),
        (["ab", "ba", "cd", "dc"], r"2 groups that never met.*'a', 'b'.*'c', 'd'"),
        (["ab", "ba", "cd", "dc", "ac"], "never lost to the others: 'a', 'b'"),
    ],
)
def test_no_chain_of_wins(rows, message):
    model = model_of([tuple(row) for row in rows])
    with pytest.raises(ps.NoFiniteEstimateError, match=message):
        model.fit()
    assert np.isfinite(model.fit(ridge=1).bse).all()
    assert len(model_of([tuple(row) for row in rows], subset="largest_component").fit().params) == 2


@pytest.mark.parametrize("ties", ["davidson", "rao-kupper"])
@pytest.mark.parametrize(
    ("shares", "message"), [([1, 0.5], "without bound"), ([0.5, 0.5], "every contest is a tie"), ([1, 0], "no ties")]
)
def test_tie_parameters_without_an_estimate(ties, shares, message):
    with pytest.raises(ps.NoFiniteEstimateError, match=message):
        model_of([("p", "q", share) for share in shares], "y ~ item", ties=ties).fit()


@pytest.mark.parametrize("link", ["logit", "probit", "cauchit"])
def test_separation_by_a_covariate(link):
    frame = simulate.contests(4, 200, 5)
    frame["lucky"] = (frame["y"] == 1) & (frame.index < 10)
    model = ps.BradleyTerry.from_formula(
        "y ~ item + luck", frame, pair=PAIR, sided={"luck": ("lucky", False)}, link=link
    )
    with pytest.raises(ps.NoFiniteEstimateError, match="'luck' grows without bound"):
        model.fit()
    assert np.isfinite(model.fit(firth=True).bse).all()


def test_residuals_and_simulation():
    frame = ps.datasets.load_citations()
    result = ps.BradleyTerry.from_formula("counts(win1, win2) ~ item", frame, pair=("journal1", "journal2")).fit()
    games, chance = frame["win1"] + frame["win2"], result.predict(frame)
    assert_allclose(result.resid_pearson, (frame["win1"] - games * chance) / np.sqrt(games * chance * (1 - chance)))
    gap = stats.binom.logpmf(frame["win1"], games, frame["win1"] / games) - stats.binom.logpmf(
        frame["win1"], games, chance
    )
    assert result.deviance == pytest.approx(2 * gap.sum())
    abilities = result.params.to_numpy()
    assert_allclose(result.win_matrix(), special.expit(abilities[:, None] - abilities))

    tied = ps.BradleyTerry.from_formula(
        "y ~ item", simulate.contests(3, 300, 6, ties=0.3), pair=PAIR, ties="davidson"
    ).fit()
    rows = pd.DataFrame({"a": ["t0"] * 20_000, "b": "t2"})
    shares = tied.simulate(rows, rng=0).value_counts(normalize=True)[[1, 0.5, 0]]
    assert_allclose(shares, tied.predict(rows[:1], which="outcomes").iloc[0], atol=0.012)


def test_unseen_items():
    result = model_of([("p", "q"), ("p", "q"), ("q", "p")]).fit()
    frame = pd.DataFrame({"a": ["p", None], "b": ["new", "q"]}, index=[7, 7])
    with pytest.raises(ValueError, match=r"'new'.*unknown='average'"):
        result.predict(frame)
    pd.testing.assert_series_equal(
        result.predict(frame, which="linear", unknown="average"),
        pd.Series([np.log(2) / 2, np.nan], [7, 7], name="linear"),
    )


def test_mistyped_options_are_never_ignored():
    with pytest.raises(TypeError):
        model_of([("p", "q")], tie="half")
    with pytest.raises(TypeError):
        model_of([("p", "q")]).fit(rigde=1)
    with pytest.raises(ValueError, match="'probit'"):
        model_of([("p", "q")], link="normal")


def test_one_call_on_real_data(shared):
    def read(name):
        return pd.read_csv(shared / f"data/paired/{name}.csv")

    options = {"sided": {"home": ("1 - neutral", 0)}, "subset": "largest_component", "ties": "davidson"}
    football = ps.BradleyTerry.from_formula(
        "beats(home_score, away_score) ~ item + home", read("football"), pair=("home_team", "away_team"), **options
    ).fit()
    assert football.tvalues["home"] > 20
    assert "Davidson" in str(football.summary())
    crowd = ps.BradleyTerry.from_formula("winner ~ item", read("llmfao"), pair=("left", "right"))
    assert "cluster" in str(crowd.fit(cov_type="cluster", groups="worker").summary())
    arena = ps.BradleyTerry.from_formula(
        "counts(wins_a, wins_b, ties=ties + both_bad) ~ item", read("chatbot_arena"), pair=("model_a", "model_b")
    ).fit()
    ranks = arena.rank_intervals(scale="elo")
    assert ((ranks["lower"] <= ranks["rank"]) & (ranks["rank"] <= ranks["upper"])).all()
    assert (arena.nobs, ranks["ability"].mean()) == (1_670_250, pytest.approx(1000))


def test_the_logistic_kernel_is_exact_to_rounding():
    model = ps.BradleyTerry(ps.Comparisons.from_matrix([[0, 1], [0, 0]]))
    margins = np.r_[0, np.geomspace(1e-9, 690, 400), -np.geomspace(1e-9, 1e6, 400)]
    assert_allclose([model.loglike([margin, 0]) for margin in margins], special.log_expit(margins), rtol=2e-15)
    assert_allclose([model.score([margin, 0])[0] for margin in margins], special.expit(-margins), rtol=2e-15)


def test_a_long_ring_is_connected():
    order = np.random.default_rng(0).permutation(300)
    assert_allclose(model_of(list(zip(order, np.roll(order, 1), strict=True))).fit().params, 0, atol=1e-12)


def test_many_rows_reach_the_same_optimum_from_a_sample():
    frame = simulate.contests(8, 120_000, 7).assign(rare=lambda rows: (rows.index % 17 == 1) & (rows.index < 900))
    model = ps.BradleyTerry.from_formula(
        "y ~ item + x + luck", frame, pair=PAIR, sided=SIDED | {"luck": ("rare", False)}
    )
    assert_allclose(model.score(model.fit().params), 0, atol=1e-6)
