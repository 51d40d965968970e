"""Tests, intervals, resampling and cross-validation."""

import numpy as np
import pandas as pd
import pytest
import simulate
from numpy.testing import assert_allclose
from scipy import linalg, optimize, special, stats
from simulate import PAIR

import pairstat as ps


def model_of(frame, formula="y ~ item", **options):
    return ps.BradleyTerry.from_formula(formula, frame, pair=PAIR, sided={"home": (1, 0)}, **options)


@pytest.fixture(scope="module")
def result():
    return model_of(simulate.contests(6, 900, 1), "y ~ item + home").fit()


def test_wald_tests_and_contrasts(result):
    from_t1 = result.abilities(ref="t1").loc["t0"]
    test = result.t_test("item[t0] = item[t1]")
    assert_allclose([test.effect[0], test.sd[0], *test.conf_int()[0]], from_t1[["ability", "se", "lower", "upper"]])
    assert result.wald_test("home = 0").pvalue == pytest.approx(result.pvalues["home"])
    assert result.wald_test(np.eye(7)[:6]).df == 5

    plain, adjusted = result.contrasts(adjust=None), result.contrasts()
    assert_allclose(
        plain.loc[("t0", "t1"), ["difference", "se", "pvalue"]], [*from_t1[["ability", "se"]], *test.pvalue]
    )
    rising = np.sort(plain["pvalue"])
    holm = [min(1, max((15 - earlier) * rising[earlier] for earlier in range(place + 1))) for place in range(15)]
    assert_allclose(np.sort(adjusted["pvalue"]), holm)
    assert_allclose(
        (adjusted["upper"] - adjusted["difference"]) / adjusted["se"], stats.norm.isf((1 - 0.95 ** (1 / 15)) / 2)
    )


def test_elo_scale(result):
    elo = result.abilities(scale="elo")["ability"]
    assert 1 / (1 + 10 ** ((elo["t3"] - elo["t0"]) / 400)) == pytest.approx(result.win_matrix().loc["t0", "t3"])


def test_profile_interval(result):
    def fall(home):
        best = optimize.minimize(lambda x: -result.model.loglike(np.r_[x, home]), result.params[:6], tol=1e-8)
        return 2 * (result.llf + best.fun)

    assert_allclose(list(map(fall, result.conf_int(method="profile").loc["home"])), stats.chi2.isf(0.05, 1), atol=1e-5)


@pytest.mark.parametrize("options", [{"ridge": 1}, {"firth": True}, {"cov_type": "cluster", "groups": "judge"}])
def test_likelihood_ratio_is_refused_where_it_is_not_valid(result, options):
    with pytest.raises(ValueError, match="not valid"):
        result.model.fit(**options).compare_lr_test(model_of(simulate.contests(6, 900, 1)).fit())


def test_half_wins_and_three_outcomes_are_not_compared():
    frame = simulate.contests(4, 200, 2, ties=0.2)
    with pytest.raises(ValueError, match="cannot be compared"):
        ps.compare({ties: model_of(frame, ties=ties).fit() for ties in ("half", "davidson")})


def test_clustered_intervals_cover_where_plain_ones_do_not():
    rng, judge = np.random.default_rng(3), np.repeat(np.arange(80), 30)
    covered = {"cluster": [], "nonrobust": []}
    for _ in range(600):
        first = rng.integers(4, size=len(judge))
        second, taste = (first + rng.integers(1, 4, len(judge))) % 4, rng.normal(0, 1.2, (80, 4))
        won = rng.random(len(judge)) < special.expit(taste[judge, first] - taste[judge, second])
        model = model_of(pd.DataFrame({"a": first, "b": second, "y": won}))
        for name, hits in covered.items():
            bounds = model.fit(cov_type=name, groups=judge).conf_int()
            hits += list((bounds["lower"] < 0) & (bounds["upper"] > 0))
    assert 0.925 < np.mean(covered["cluster"]) < 0.975
    assert np.mean(covered["nonrobust"]) < 0.8


@pytest.mark.parametrize("spread", [1e-6, 0.4])
def test_rank_intervals_cover(spread):
    rng, ability = np.random.default_rng(4), np.linspace(spread, -spread, 8)
    inside = {True: [], False: []}
    for _ in range(250):
        fit = ps.BradleyTerry(ps.Comparisons.from_matrix(simulate.win_table(ability[:, None] - ability, 40, rng))).fit()
        for simultaneous, hits in inside.items():
            table = fit.rank_intervals(simultaneous=simultaneous).sort_index()
            hits.append((table["lower"] <= table.index + 1) & (table.index + 1 <= table["upper"]))
    assert np.mean(np.all(inside[True], axis=1)) > 0.925
    assert np.mean(inside[False]) > 0.94
    # Where all are nearly equal, the bound is nearly reached; otherwise the intervals still say something.
    assert np.mean(np.all(inside[True], axis=1)) < 0.995 if spread < 0.1 else table["upper"].iloc[0] < 6


@pytest.mark.parametrize("groups", [None, "judge"])
def test_the_bootstrap_agrees_with_the_sandwich(groups):
    frame = simulate.contests(5, 400, 5).assign(judge=np.arange(400))
    fit = model_of(pd.concat([frame] * 4), "y ~ item + home").fit(
        cov_type="cluster" if groups else "HC0", groups=groups
    )
    resampled = fit.bootstrap(800, rng=0)
    assert_allclose(resampled.bse, fit.bse, rtol=0.1)
    assert (np.abs(resampled.conf_int() - fit.conf_int()).max(axis=1) < 0.6 * fit.bse).all()
    assert (resampled.rank_intervals() - fit.rank_intervals()).abs().max(axis=None) <= 1
    assert resampled.n_degenerate == 0


def test_each_resample_is_a_full_fit():
    fit = ps.BradleyTerry(ps.Comparisons.from_matrix([[0, 70], [30, 0]])).fit()
    wins = 100 * special.expit(2 * fit.bootstrap(200, rng=0).params["item[0]"])
    assert_allclose(wins, np.rint(wins), atol=1e-6)
    assert wins.std() == pytest.approx(np.sqrt(21), rel=0.15)


def test_degenerate_resamples_are_counted():
    fit = ps.BradleyTerry(ps.Comparisons.from_matrix([[0, 9], [1, 0]])).fit()
    with pytest.warns(ps.DataWarning, match="no estimate"):
        resampled = fit.bootstrap(400, rng=0)
    assert resampled.n_degenerate == 400 - len(resampled.params) == pytest.approx(400 * 0.9**10, abs=30)


def test_cross_validation_on_named_folds():
    frame = simulate.contests(5, 300, 6).assign(part=list("xyz") * 100)
    found = model_of(frame, "y ~ item + home").cross_validate("part")
    for part, held_out in frame.groupby("part"):
        assert_allclose(
            found.loc[part], model_of(frame.drop(held_out.index), "y ~ item + home").fit().evaluate(held_out)
        )


def test_one_seed_gives_every_model_the_same_folds():
    data = model_of(simulate.contests(5, 300, 7)).data
    plain = ps.BradleyTerry(data).cross_validate(rng=3, fit_options={"ridge": 1})
    assert_allclose(ps.GeneralIntrans(data).cross_validate(rng=3, fit_options={"ridge": 1, "lam": 1e6}), plain)


def test_a_fold_that_leaves_an_item_unbeaten_is_counted():
    with pytest.warns(ps.DataWarning, match="1 of the 3 training folds"):
        table = ps.BradleyTerry(ps.Comparisons.from_matrix([[0, 11], [1, 0]])).cross_validate()
    assert (table.attrs["n_degenerate"], table.notna().all(axis=None)) == (1, True)


def test_splits_keep_every_observation_and_whole_groups():
    frame = pd.DataFrame({"a": list("ppqqrr"), "b": list("qrprpq"), "n": [10, 20.3, 30, 0.3, 5, 34.4]})
    data = ps.Comparisons.from_frame(frame, pair=PAIR, weights="n")
    parts = data.split((3, 1), rng=0)
    assert sum(part.nobs for part in parts) == pytest.approx(100)
    assert abs(parts[1].nobs - 25) < 1.5
    assert all(part.items.equals(data.items) for part in parts)
    sizes = sorted(part.nobs for part in data.split((1, 1, 1), groups="a", rng=0))
    assert sizes == pytest.approx([30.3, 30.3, 39.4])


def test_worst_errors_of_quasi_variances_among_many_items():
    frame = simulate.contests(90, 9_000, 8)
    # Two leagues that seldom meet make quasi variances a poor summary.
    apart = (frame["a"] < "t45") != (frame["b"] < "t45")
    fit = model_of(frame[~apart | (frame.index % 100 == 0)]).fit()
    contrasts, quasi = np.diff(np.eye(90), axis=0), fit.abilities()["quasi_se"].sort_index() ** 2
    ratios = linalg.eigvalsh(contrasts @ np.diag(quasi) @ contrasts.T, contrasts @ fit.cov_params() @ contrasts.T)
    assert_allclose(fit.quasi_errors(), np.sqrt(ratios[[0, -1]]) - 1, atol=1e-4)
