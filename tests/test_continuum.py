"""The lasso path, under the exact normalisers."""

import numpy as np
import oracles
import pandas as pd
import pytest
import simulate
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize

import pairstat as ps


def assert_optimal(fit):
    """The lasso's conditions, to a millionth of the rankings."""
    size, slack = len(fit.model.items), 1e-6 * fit.nobs
    score, gamma = fit.model.score(fit.params), fit.params.to_numpy()[size:]
    assert fit.converged
    assert np.abs(score[:size] - fit.ridge * fit.params[:size]).max() < slack
    assert np.abs(score[size:]).max() < fit.lam + slack
    assert np.abs(score[size:] - fit.lam * np.sign(gamma))[gamma != 0].max(initial=0) < slack


@pytest.mark.parametrize("kind", simulate.KINDS)
def test_the_path_is_optimal_from_end_to_end(kind):
    rankings, orderings, unranked = simulate.rankings(kind, 6, 400, 1)
    path = ps.ContinuumBS(rankings).fit_path(n_lams=12)
    for fit in path:
        assert_optimal(fit)
    assert_allclose(path[0].theta, ps.BradleyTerryMallows(rankings).fit().theta, atol=1e-6)
    assert_allclose(path[-1].theta, ps.BabingtonSmith(rankings).fit().theta, atol=1e-5)
    assert (len(path), path[0].df_model, path[-1].df_model) == (12, 5, 15)
    assert path[1].gamma.any(axis=None)

    middle = path[4]
    expected = oracles.log_probabilities(oracles.babington_smith, middle.theta.to_numpy(), orderings, unranked)
    assert_allclose(middle.llf, expected.sum())
    assert_allclose(middle.model.score(middle.params), oracles.gradient(middle.model.loglike, middle.params), atol=1e-5)
    alpha = middle.abilities()["ability"].sort_index().to_numpy()
    assert_allclose(middle.theta, alpha[:, None] - alpha + middle.gamma, atol=1e-12)


def test_enumeration_gives_the_same_path():
    rankings = simulate.rankings("tied", 5, 200, 2)[0]
    one, other = (ps.ContinuumBS(rankings, normalizer=name).fit_path(n_lams=8) for name in ("exact", "enumeration"))
    assert_allclose(one.params, other.params, atol=1e-6)
    assert "enumeration" in str(other[3].summary())


def test_df_is_the_dimension_of_the_selected_model():
    first, second = np.triu_indices(7, 1)
    differences = np.eye(7)[first] - np.eye(7)[second]
    for fit in ps.ContinuumBS(simulate.rankings("complete", 7, 150, 3)[0]).fit_path():
        selected = np.eye(21)[:, fit.gamma.to_numpy()[first, second] != 0]
        assert fit.df_model == np.linalg.matrix_rank(np.hstack([differences, selected]))


def test_the_split_has_least_absolute_sum_and_then_least_squares():
    first, second = np.triu_indices(5, 1)
    differences = np.eye(5)[first] - np.eye(5)[second]
    for fit in ps.ContinuumBS(simulate.rankings("complete", 5, 500, 4)[0]).fit_path(n_lams=10):
        theta, gamma = (matrix.to_numpy()[first, second] for matrix in (fit.theta, fit.gamma))
        system = np.hstack([differences, np.eye(10), -np.eye(10)])
        cost, bounds = np.r_[np.zeros(5), np.ones(20)], [(None, None)] * 5 + [(0, None)] * 20
        least = optimize.linprog(cost, A_eq=system, b_eq=theta, bounds=bounds).fun
        assert np.abs(gamma).sum() == pytest.approx(least, abs=1e-5)
        # No other split of that sum lies in a direction that shortens γ.
        slope = np.r_[np.zeros(5), gamma, -gamma]
        best = optimize.linprog(slope, A_ub=[cost], b_ub=[least + 1e-9], A_eq=system, b_eq=theta, bounds=bounds)
        assert best.fun > gamma @ gamma - 1e-5


@settings(max_examples=12)
@given(st.permutations(range(6)), st.sampled_from(simulate.KINDS), st.integers(0, 99))
def test_renaming_and_shuffling_change_nothing(names, kind, seed):
    rankings, _, unranked = simulate.rankings(kind, 6, 200, seed)
    table = rankings.to_ranks().set_axis(names, axis=1).sort_index(axis=1).sample(frac=1, random_state=seed)
    one, other = ps.ContinuumBS(rankings).fit(), ps.ContinuumBS(ps.Rankings.from_ranks(table, unranked=unranked)).fit()
    assert_allclose(other.theta.loc[names, names], one.theta, atol=1e-5)
    assert_allclose(other.gamma.loc[names, names], one.gamma, atol=1e-5)
    assert (other.df_model, other.lam) == (one.df_model, pytest.approx(one.lam, rel=1e-5))


@pytest.mark.parametrize("constraint", [None, "sequential"])
@pytest.mark.parametrize("kind", ["complete", "top-k", "tied subsets"])
def test_admm_agrees(kind, constraint):
    model = ps.ContinuumBS(simulate.rankings(kind, 6, 300, 5)[0], constraint=constraint)
    one, other = model.fit_path(n_lams=6), model.fit_path(n_lams=6, method="admm")
    assert_allclose(other.params, one.params, atol=1e-5)
    assert other.table["df"].tolist() == one.table["df"].tolist()


def test_the_sequential_estimator():
    rankings, orderings, _ = simulate.rankings("complete", 4, 300, 6)
    fit = ps.ContinuumBS(rankings, constraint="sequential").fit(lam=3.0)
    upper, seen = np.triu(fit.gamma), oracles.precedence(orderings)
    assert_allclose(upper.sum(axis=0), 0, atol=1e-9)
    assert fit.df_model == 3 + np.maximum((upper != 0).sum(axis=0) - 1, 0).sum()

    def penalised(x):
        gamma = np.zeros((4, 4))
        gamma[:2, 2], gamma[:3, 3] = [x[3], -x[3]], [x[4], x[5], -x[4] - x[5]]
        theta = np.subtract.outer(*[np.r_[0, x[:3]]] * 2) + gamma - gamma.T
        log_z = theta[np.triu_indices(4, 1)].sum() / 2 - np.log(oracles.babington_smith(theta)[0, 1, 2, 3])
        return 300 * log_z - np.sum(seen * theta) / 2 + 3 * np.abs(gamma).sum()

    best = optimize.minimize(penalised, np.full(6, 0.01), method="Nelder-Mead", tol=1e-9, options={"maxiter": 9_000})
    assert 3 * np.abs(upper).sum() - fit.llf == pytest.approx(best.fun, abs=1e-4)


@pytest.mark.parametrize("constraint", [None, "sequential"])
def test_refit(constraint):
    rankings = simulate.rankings("complete", 6, 2_000, 7)[0]
    fit = ps.ContinuumBS(rankings, constraint=constraint).fit()
    for ask in (lambda: fit.bse, fit.conf_int, fit.contrasts, fit.rank_intervals):
        with pytest.raises(ValueError, match=r"refit\(\).*bootstrap\(\)"):
            ask()
    assert "P>|z|" not in str(fit.summary())
    refitted = fit.refit()
    assert ((refitted.gamma != 0) == (fit.gamma != 0)).all(axis=None)
    assert (refitted.df_model, refitted.llf > fit.llf) == (fit.df_model, True)
    covariance, hessian = refitted.cov_params().to_numpy(), oracles.gradient(fit.model.score, refitted.params)
    assert np.trace(-hessian @ covariance) == pytest.approx(fit.df_model, abs=1e-4)
    assert_allclose(covariance @ fit.model.score(refitted.params), 0, atol=1e-6)
    assert refitted.compare_lr_test(ps.BradleyTerryMallows(rankings).fit())[2] == fit.df_model - 5


def test_each_rule_finds_the_planted_pair():
    training, held_out = simulate.rankings("complete", 6, 1_500, 8)[0].split((2, 1), rng=0)
    model = ps.ContinuumBS(training)
    path = model.fit_path()
    losses = [fit.evaluate(held_out)["log_loss"] for fit in path]
    assert path.select(held_out).lam == path[int(np.argmin(losses))].lam
    for rule in ("aic", "bic"):
        assert model.fit(lam=rule).lam == path.table.set_index("lam")[rule].idxmin()
    for rule in ("aic", "bic", "cv"):
        assert model.fit(lam=rule).gamma.stack().idxmax() == (0, 4)


def test_bootstrap_counts_selections():
    fit = ps.ContinuumBS(simulate.rankings("complete", 5, 1_500, 9)[0]).fit()
    frequency = fit.bootstrap(60, rng=1).selection_frequency()
    assert (len(frequency), frequency["gamma[0, 3]"]) == (10, 1)
    assert frequency.min() < 0.7


def test_a_path_stops_before_it_diverges():
    path = ps.ContinuumBS(simulate.rankings("complete", 8, 6, 10)[0]).fit_path()
    assert path.table["lam"].min() > 0
    for fit in path:
        assert_optimal(fit)


def test_pairs_never_on_offer_together_have_no_parameter():
    orderings = [list("ab"), list("ba"), list("bc"), list("cb"), list("ab")]
    fit = ps.ContinuumBS(ps.Rankings.from_orderings(orderings, unranked="absent")).fit(lam=0)
    assert (fit.df_model, fit.gamma.loc["a", "c"]) == (2, 0)


@pytest.mark.parametrize(("budget", "error"), [(np.inf, 1e-5), (0, 0.5)], ids=["exact", "approximate"])
def test_ridge_df(monkeypatch, budget, error):
    monkeypatch.setattr("pairstat.ranking.continuum.lasso_problem._STEPS_FOR_EXACT_DF", budget)
    model = ps.ContinuumBS(simulate.rankings("complete", 6, 100, 11)[0])
    for fit in model.fit_path(n_lams=6, ridge=60):
        assert_optimal(fit)
        free = np.flatnonzero((fit.params != 0) | (np.arange(21) < 6))
        information = -oracles.gradient(model.score, fit.params)[np.ix_(free, free)]
        exact = np.trace(np.linalg.pinv(information + np.diag(60.0 * (free < 6)), 1e-9) @ information)
        assert fit.df_model == pytest.approx(exact, abs=error)


@pytest.mark.parametrize("name", ["apa_2008.soi", "tshirt.soc", "breakfast.soc", "f1_2019.soc"])
def test_real_paths_are_optimal(shared, name):
    result = ps.ContinuumBS(ps.read_preflib(shared / "data/rankings" / name).drop_incomplete()).fit()
    assert result.llf_se == 0
    for fit in result.path:
        assert_optimal(fit)


@pytest.mark.parametrize(
    ("name", "unranked"), [("meath_2002.soi", "below"), ("courses.toi", "below"), ("f1_2020.soi", "absent")]
)
def test_real_partial_rankings_fit_exactly(shared, name, unranked):
    model = ps.ContinuumBS(ps.read_preflib(shared / "data/rankings" / name, unranked=unranked))
    result = model.fit(lam=2.0) if name.startswith("f1") else model.fit()
    assert result.llf_se == 0
    assert_optimal(result)


def test_top_k_ballots_equal_their_completions(shared):
    short, full = (
        ps.read_preflib(shared / f"data/rankings/apa_2009.{kind}", unranked="below") for kind in ("soi", "toc")
    )
    pd.testing.assert_series_equal(ps.ContinuumBS(short).fit().params, ps.ContinuumBS(full).fit().params, atol=1e-7)
