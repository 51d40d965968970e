"""Schedules and counts on which a solver is apt to stall, or to stop too soon."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pairstat as ps

LINKS = {"logit": stats.logistic, "probit": stats.norm, "cauchit": stats.t(1)}
TREES = ["chain", "hub", "knock-out"]
OTHERS = ["ladder of 2", "ladder of 20", "ring", "grid", "core with chains", "two leagues", "sparse"]
# One size for Cholesky's method, and one for conjugate gradients.
SIZES = [36, 900]


def at_random(size, games, rng):
    """A random tree, and ``games`` more pairs."""
    later = np.arange(1, size)
    first = rng.integers(size, size=games)
    second = (first + rng.integers(1, size, size=games)) % size
    return np.r_[np.c_[later, rng.integers(later)], np.c_[first, second]]


def schedule(kind, size, rng):
    """Pairs of items, one a row, under shuffled labels."""
    items = np.arange(size)
    later = items[1:]
    if kind == "chain":
        pairs = np.c_[later - 1, later]
    elif kind == "hub":
        pairs = np.c_[0 * later, later]
    elif kind == "knock-out":
        pairs = np.c_[later & (later - 1), later]
    elif kind.startswith("ladder"):
        pairs = np.concatenate([np.c_[items[:-gap], items[gap:]] for gap in range(1, int(kind.split()[-1]) + 1)])
    elif kind == "ring":
        pairs = np.c_[items, (items + 1) % size]
    elif kind == "grid":
        grid = items.reshape(round(size**0.5), -1)
        pairs = np.r_[np.c_[grid[:-1].ravel(), grid[1:].ravel()], np.c_[grid[:, :-1].ravel(), grid[:, 1:].ravel()]]
    elif kind == "core with chains":
        core = size // 2
        pairs = np.r_[at_random(core, 10 * core, rng), np.c_[items[core:] - 2, items[core:]]]
    elif kind == "two leagues":
        half = size // 2
        pairs = np.r_[at_random(half, 10 * half, rng), half + at_random(half, 10 * half, rng), [[0, half]]]
    else:
        pairs = at_random(size, size, rng)
    return rng.permutation(size)[pairs]


def contests(kind, size, counts, meetings=1):
    """Each pair's wins and losses: a few each, up to 10⁹ in a fair ratio, or up to 10⁹ each independently."""
    rng = np.random.default_rng(0)
    pairs = schedule(kind, size, rng)
    pairs = np.concatenate([pairs[:, ::-1] if meeting % 2 else pairs for meeting in range(meetings)])
    if counts == "even":
        wins, losses = rng.integers(1, 6, (2, len(pairs)))
    elif counts == "uneven":
        wins, losses = np.ceil(10 ** rng.uniform(0, 9, len(pairs)) * rng.uniform(0.2, 0.8, (2, len(pairs))))
    else:
        wins, losses = np.ceil(10 ** rng.uniform(0, 9, (2, len(pairs))))
    return pd.DataFrame({"a": pairs[:, 0], "b": pairs[:, 1], "w": wins, "l": losses, "x": rng.normal(size=len(pairs))})


def model(frame, terms="item", outcome="counts(w, l)", **options):
    sided = {name: sides for name, sides in {"home": (1, 0), "X": ("x", 0)}.items() if name in terms}
    return ps.BradleyTerry.from_formula(f"{outcome} ~ {terms}", frame, pair=("a", "b"), sided=sided, **options)


def differences(frame, by_item):
    return by_item[frame.a] - by_item[frame.b]


def assert_balanced(frame, gained, lost, by_row=1.0, prior=0.0):
    """Each item's score, the sum of ``by_row`` × (gained - lost), is zero on the scale of its own terms."""
    size = max(frame.a.max(), frame.b.max()) + 1
    net = by_row * (gained - lost)
    gross = np.abs(by_row) * (gained + lost)
    score = np.bincount(frame.a, net, size) - np.bincount(frame.b, net, size) - prior
    assert np.abs(score / (np.bincount(frame.a, gross, size) + np.bincount(frame.b, gross, size))).max() < 1e-6


def row_scores(frame, eta, link="logit"):
    """The derivatives in η of the log-likelihood of the wins, and minus that of the losses."""
    noise = LINKS[link]
    return (
        frame.w * np.exp(noise.logpdf(eta) - noise.logcdf(eta)),
        frame.l * np.exp(noise.logpdf(eta) - noise.logcdf(-eta)),
    )


@pytest.mark.parametrize("size", [3, *SIZES])
@pytest.mark.parametrize("kind", TREES)
@pytest.mark.parametrize(
    ("link", "counts"),
    [("logit", "even"), ("logit", "uneven"), ("logit", "lopsided"), ("probit", "lopsided"), ("cauchit", "uneven")],
)
def test_a_tree_fits_every_pair_exactly(kind, size, link, counts):
    frame = contests(kind, size, counts)
    fit = model(frame, link=link).fit()
    rarer = np.minimum(frame.w, frame.l) / (frame.w + frame.l)
    exact = np.sign(frame.l - frame.w) * LINKS[link].ppf(rarer)
    assert fit.converged
    assert np.abs(differences(frame, fit.params.to_numpy()) - exact).max() < 1e-6


def test_a_long_chain_with_lopsided_counts():
    frame = contests("chain", 30_000, "lopsided")
    found = differences(frame, model(frame).fit().params.to_numpy())
    assert np.abs(found - np.log(frame.w / frame.l)).max() < 1e-6


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("kind", OTHERS)
@pytest.mark.parametrize(
    ("link", "counts", "ridge"),
    [("logit", "even", 0), ("logit", "lopsided", 0), ("probit", "uneven", 0.1), ("cauchit", "uneven", 0)],
)
def test_every_item_meets_its_score_equation(kind, size, link, counts, ridge):
    frame = contests(kind, size, counts)
    fit = model(frame, link=link).fit(ridge=ridge)
    ability = fit.params.to_numpy()
    assert fit.converged
    assert_balanced(frame, *row_scores(frame, differences(frame, ability), link), prior=ridge * ability)


@pytest.mark.parametrize("kind", ["chain", "hub", "ladder of 2", "ring", "sparse"])
def test_a_home_term_and_a_slope_for_each_item(kind):
    size = 500
    frame = contests(kind, size, "uneven", meetings=3)
    fit = model(frame, "item + home + item:x").fit()
    ability = fit.params[~fit.params.index.str.contains("home|:")].to_numpy()
    slopes = fit.params[fit.params.index.str.contains(":")].to_numpy()
    eta = differences(frame, ability) + fit.params["home"] + frame.x * differences(frame, slopes)
    gained, lost = row_scores(frame, eta)
    assert fit.converged
    assert_balanced(frame, gained, lost)
    assert_balanced(frame, gained, lost, by_row=frame.x)
    assert gained.sum() == pytest.approx(lost.sum(), rel=1e-9)


@pytest.mark.parametrize("kind", ["chain", "ladder of 2", "core with chains"])
def test_davidsons_model_matches_each_items_points(kind):
    frame = contests(kind, 900, "uneven").assign(t=lambda rows: np.ceil(rows.w / 3))
    fit = model(frame, outcome="counts(w, l, ties=t)", ties="davidson").fit()
    half = differences(frame, fit.params.to_numpy()) / 2
    expected = (frame.w + frame.t + frame.l) * 2 * np.sinh(half) / (2 * np.cosh(half) + np.exp(fit.params["tie"]))
    assert fit.converged
    assert_balanced(frame, frame.w - expected / 2, frame.l + expected / 2)


@pytest.mark.parametrize("kind", ["chain", "knock-out", "ladder of 2", "core with chains"])
@pytest.mark.parametrize("counts", ["uneven", "lopsided"])
def test_plackett_luce_on_rankings_of_two(kind, counts):
    frame = contests(kind, 900, counts)
    orderings = np.r_[frame[["a", "b"]], frame[["b", "a"]]].tolist()
    rankings = ps.Rankings.from_orderings(
        orderings, weights=np.r_[frame.w, frame.l], items=range(900), unranked="absent"
    )
    fit = ps.PlackettLuce(rankings).fit()
    assert fit.converged
    assert_balanced(frame, *row_scores(frame, differences(frame, fit.params.to_numpy())))


def test_one_light_pair_sets_two_heavy_leagues_apart():
    frame = contests("two leagues", 900, "even")
    frame[["w", "l"]] *= 10**8
    frame.loc[len(frame) - 1, ["w", "l"]] = 3, 1
    assert differences(frame, model(frame).fit().params.to_numpy())[-1] == pytest.approx(np.log(3), abs=1e-5)


@pytest.mark.parametrize("kind", TREES)
@pytest.mark.parametrize("counts", ["uneven", "lopsided"])
def test_standard_errors_on_a_tree(kind, counts):
    # The pairs' log-odds are independent, with variances 1 / wins + 1 / losses, and the abilities are linear in them.
    size = 200
    frame = contests(kind, size, counts)
    loadings = np.linalg.pinv(differences(frame, np.eye(size)))
    exact = np.sqrt(loadings**2 @ (1 / frame.w + 1 / frame.l))
    assert np.allclose(model(frame).fit().bse, exact, rtol=1e-5, atol=0)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("terms", ["item + X", "item + item:x"])
@pytest.mark.parametrize("units", [1e-9, 1e12])
def test_a_covariates_units_do_not_matter(size, terms, units):
    frame = contests("ladder of 2", size, "even", meetings=3)
    plain = model(frame, terms).fit()
    scaled = model(frame.assign(x=frame.x * units), terms).fit()
    factors = np.where(np.arange(len(plain.params)) < size, 1, units)
    assert np.allclose(scaled.params * factors, plain.params, rtol=1e-6, atol=1e-6)
    assert np.allclose(scaled.bse * factors, plain.bse, rtol=1e-6, atol=0)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("far", [1e9, 1e15])
def test_a_far_out_value_that_agrees_changes_nothing(link, far):
    frame = contests("sparse", 36, "even", meetings=3)
    frame["x"] += frame.w - frame.l
    without = model(frame[1:], "item + X", link=link).fit()
    frame.loc[0, ["w", "l", "x"]] = 1, 0, far
    assert np.allclose(model(frame, "item + X", link=link).fit().params, without.params, atol=1e-6)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("link", LINKS)
def test_separation_is_found_on_a_ladder(size, link):
    frame = contests("ladder of 2", size, "even", meetings=2).assign(x=0.0)
    frame.loc[:4, ["l", "x"]] = 0, 1
    with pytest.raises(ps.NoFiniteEstimateError, match="separation"):
        model(frame, "item + X", link=link).fit()


def test_a_long_chain_is_identified_unless_a_term_repeats_the_items():
    frame = contests("chain", 30_000, "even", meetings=2)
    assert model(frame, "item + X").fit().converged
    frame["x"] = differences(frame, np.random.default_rng(1).normal(size=30_000))
    with pytest.raises(ps.NoFiniteEstimateError, match="not identified"):
        model(frame, "item + X").fit()
