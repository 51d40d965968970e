"""The sampled normaliser, against the exact one."""

import numpy as np
import pandas as pd
import pytest
import simulate
from numpy.testing import assert_allclose

import pairstat as ps


def theta_of(shape, size, rng):
    place = np.arange(size)
    if shape == "concentrated":
        return 0.35 * (place - place[:, None]) + simulate.planted_theta(size, rng)[1]
    return simulate.planted_theta(size, rng)[0]


def drawn(shape, size, seed, count=2_000):
    rng = np.random.default_rng(seed)
    if shape != "two-humped":
        return ps.RankingDistribution(theta_of(shape, size, rng)).sample(count, rng=rng)
    # Half the rankings scatter around one centre, and half around another.
    centres = [rng.permutation(size) for _ in range(2)]
    halves = [ps.RankingDistribution(0.5 * np.sign(at - at[:, None])).sample(count // 2, rng=rng) for at in centres]
    return ps.Rankings.from_ranks(pd.concat([half.to_ranks() for half in halves]))


def exact_loglike(fit):
    return ps.RankingDistribution(fit.theta, normalizer="exact").logpmf(fit.model.data) @ fit.model.data.weights


def penalty(fit):
    return fit.lam * np.abs(fit.gamma.to_numpy()).sum() / 2


SHAPES = pytest.mark.parametrize("shape", ["planted", "concentrated", "two-humped"])


@SHAPES
def test_bic_chooses_as_the_exact_path_would(shape):
    rankings = drawn(shape, 12, 1)
    path = ps.ContinuumBS(rankings, normalizer="cd").fit_path(n_lams=12)
    result, best = path.select("bic"), ps.ContinuumBS(rankings).fit_path(path.table["lam"]).select("bic")
    assert result.converged
    assert np.log(2_000) * result.df_model - 2 * exact_loglike(result) < best.bic + 2 * np.log(2_000)
    assert "Monte Carlo error" in " ".join(result.summary().notes)


@SHAPES
def test_the_optimum_is_reached_and_llf_se_is_honest(shape):
    rankings = drawn(shape, 12, 2)
    best, model = ps.ContinuumBS(rankings).fit(lam=25), ps.ContinuumBS(rankings, normalizer="cd")
    fits = [model.fit(lam=25, rng=seed, precision=0.15) for seed in range(8)]
    truth = np.array([exact_loglike(fit) for fit in fits])
    assert (best.llf - penalty(best) - (truth - list(map(penalty, fits))) < 1.5).all()
    z = (truth - [fit.llf for fit in fits]) / [fit.llf_se for fit in fits]
    assert 0.3 < np.sqrt(np.mean(z**2)) < 1.8
    assert all(np.sum(fit.gamma.to_numpy() == 0) > 12 for fit in fits)


@pytest.mark.parametrize("kind", ["top-k", "tied", "subsets"])
def test_partial_rankings(kind):
    rankings = simulate.rankings(kind, 11, 500, 3)[0]
    best, found = (ps.ContinuumBS(rankings, normalizer=name).fit(lam=8) for name in ("exact", "cd"))
    assert found.llf_se > 0
    assert best.llf - penalty(best) - exact_loglike(found) + penalty(found) < 1.5
    assert abs(found.llf - exact_loglike(found)) < 4 * found.llf_se


@pytest.mark.parametrize("constraint", [None, "sequential"])
def test_admm(constraint):
    rankings = drawn("planted", 9, 4)
    best = ps.ContinuumBS(rankings, constraint=constraint).fit(lam=25)
    found = ps.ContinuumBS(rankings, constraint=constraint, normalizer="cd").fit(lam=25, method="admm")
    assert best.llf - penalty(best) - exact_loglike(found) + penalty(found) < 1.5


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0"])
@pytest.mark.parametrize("model", [ps.BradleyTerryMallows, ps.BabingtonSmith])
def test_standard_errors(model, cov_type):
    rankings = drawn("planted", 9, 5)
    exact, sampled = (model(rankings, normalizer=name).fit(cov_type=cov_type) for name in ("exact", "cd"))
    assert_allclose(sampled.bse, exact.bse, rtol=0.05)
    assert np.abs((sampled.params - exact.params) / exact.bse).max() < 0.5


def test_more_precision_can_be_asked_for():
    model = ps.BradleyTerryMallows(drawn("planted", 10, 6), normalizer="cd")
    assert model.fit(precision=0.1).llf_se < 0.5 * model.fit(precision=0.4).llf_se


def test_one_seed_gives_one_answer_whatever_the_threads(monkeypatch):
    model, fits = ps.ContinuumBS(simulate.rankings("complete", 30, 300, 7)[0]), []
    for threads in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        fits.append(model.fit(lam=15, precision=0.3))
    assert fits[0].llf_se > 0
    assert (fits[0].llf, fits[0].params.tolist()) == (fits[1].llf, fits[1].params.tolist())


def test_held_out_choices_and_cross_validation():
    training, held_out = drawn("planted", 7, 8, 1_000).split((1, 1), rng=0)
    exact, sampled = (ps.ContinuumBS(training, normalizer=name) for name in ("exact", "cd"))
    best = exact.fit_path(n_lams=8).select(held_out).evaluate(held_out)["log_loss"]
    for found in (sampled.fit_path(n_lams=8, precision=0.2).select(held_out), sampled.fit(lam="cv", precision=0.5)):
        assert found.evaluate(held_out)["log_loss"] == pytest.approx(best, abs=0.02)
    options = {"lam": 15}
    assert_allclose(*(model.cross_validate(fit_options=options)["log_loss"] for model in (exact, sampled)), atol=0.02)


def test_planted_pairs_are_found_among_forty_items():
    theta, gamma = simulate.planted_theta(40, np.random.default_rng(9))
    found = ps.ContinuumBS(ps.RankingDistribution(theta).sample(2_000, rng=10)).fit(lam=53).gamma.to_numpy()
    assert (found * gamma > 0).sum() >= 2 * 38
    assert (np.abs(found[gamma == 0]) > 0.05).sum() <= 2 * 2


def test_poor_mixing_is_reported():
    theta = 6 * np.sign(simulate.antisymmetric(30, 1.0, np.random.default_rng(11)))
    with pytest.warns(ps.ConvergenceWarning, match="mix poorly"):
        ps.RankingDistribution(theta).sample(10, rng=0)


@pytest.mark.parametrize("name", ["skating.toc", "nascar_2002.csv"])
def test_two_seeds_agree_on_real_data(shared, name):
    file = shared / "data/rankings" / name
    if name.endswith("csv"):
        rankings = ps.Rankings.from_long(
            pd.read_csv(file), item="driver", rank="position", ranking="race", unranked="absent"
        )
    else:
        rankings = ps.read_preflib(file)
    one, other = (ps.BradleyTerryMallows(rankings).fit(ridge=1, rng=seed) for seed in (1, 2))
    assert one.converged and other.converged
    assert abs(one.llf - other.llf) < 4 * np.hypot(one.llf_se, other.llf_se)
    assert np.sqrt(np.mean(((one.params - other.params) / one.bse) ** 2)) < 0.3


def test_an_estimate_that_does_not_exist_is_refused():
    cyclic = ps.Rankings.from_orderings(map(list, ["abc", "bca", "cab"] * 10 + ["ab", "bc", "ca"]), unranked="absent")
    with pytest.raises(ps.NoFiniteEstimateError, match="agrees with two of"):
        ps.BabingtonSmith(cyclic, normalizer="cd").fit()
    orders = np.argsort(np.random.default_rng(12).random((200, 6)), axis=1)
    zero_first = ps.Rankings.from_orderings([order for order in orders.tolist() if order.index(0) < order.index(1)])
    with pytest.raises(ps.NoFiniteEstimateError, match=r"\(0, 1\)"):
        ps.ContinuumBS(zero_first, normalizer="cd").fit(lam=4).refit()
