"""Errors name what is at fault, and each remedy that one offers works."""

import re

import numpy as np
import pandas as pd
import pytest
from remedies import as_advised, refusal

import pairstat as ps

SIDED = {"home": (1, 0), "X": ("x", 0), "Z": ("z", 0)}


def tosses(n_items, n_games):
    rng = np.random.default_rng(1)
    first = np.arange(n_games) % n_items
    columns = {
        "a": first,
        "b": (first + rng.integers(1, n_items, n_games)) % n_items,
        "y": rng.choice([0, 0.5, 1], n_games),
        "x": rng.normal(size=n_games),
        "z": rng.normal(size=n_games),
        "c": rng.choice(list("uvw"), n_games),
    }
    return pd.DataFrame(columns)


def build(terms, frame, model=ps.BradleyTerry, **options):
    items = pd.DataFrame({"mass": np.sqrt(np.arange(frame.a.max() + 1))})
    formula = "y ~ " + " + ".join(terms)
    return model.from_formula(formula, frame, pair=("a", "b"), sided=SIDED, item_data=items, **options)


def plays(frame, *items):
    return frame.a.isin(items) | frame.b.isin(items)


def advised_terms(message, terms):
    """Each list of terms that the message leads to."""
    verb, named = re.search(
        r"([Dd]rop|[Ww]rite 'item' in place of) ('[^']+'(?: (?:or|and) '[^']+')*)", message
    ).groups()
    added = [] if verb.lower() == "drop" else ["item"]
    for choice in named.split(" or "):
        dropped = re.findall(r"'([^']+)'", choice)
        assert set(dropped) <= set(terms)
        yield added + [term for term in terms if term not in dropped]


@pytest.mark.parametrize(("n_items", "n_games"), [(5, 600), (2000, 100_000)])
def test_an_error_names_only_the_cells_at_fault(n_items, n_games):
    frame = tosses(n_items, n_games)
    constant = frame.assign(x=frame.x.mask(plays(frame, 0, 2, 3), 2000))
    assert re.findall(r"item\[(\d+)\]", refusal(build, ["item", "item:x"], constant)) == ["0", "2", "3"]
    lacking = frame[~(plays(frame, 3) & (frame.c == "v"))]
    assert re.findall(r"item\[.*?'", refusal(build, ["item:c"], lacking)) == ["item[3]:c[v]'"]
    assert "item[" not in refusal(build, ["item", "item:x", "item:z"], frame.assign(z=frame.x))
    beside = refusal(build, ["item", "mass", "home"], frame)
    assert "Drop 'mass'." in beside
    assert "home" not in beside


FRAME = tosses(5, 600)
NOT_IDENTIFIED = {
    "twins": (["item", "X", "Z", "home"], FRAME.assign(z=FRAME.x)),
    "two faults": (["item", "mass", "X", "Z"], FRAME.assign(z=FRAME.x)),
    "a missing cell": (["item:c"], FRAME[~(plays(FRAME, 3) & (FRAME.c == "v"))]),
    "a term within another": (["item", "home", "X", "home:c"], FRAME.assign(x=1.0)),
    "timestamps": (["item", "home", "X", "Z"], FRAME.assign(x=1.7e9 + FRAME.index, z=FRAME.index)),
}


@pytest.mark.parametrize("case", NOT_IDENTIFIED)
def test_dropping_what_is_advised_identifies_the_model(case):
    terms, frame = NOT_IDENTIFIED[case]
    for kept in advised_terms(refusal(build, terms, frame), terms):
        assert build(kept, frame).fit().converged


SEPARATED = {
    "complete": (["item", "home", "X", "Z"], FRAME.assign(x=FRAME.y - 0.5)),
    "the only term": (["X"], FRAME.assign(x=FRAME.y - 0.5)),
    "two terms apart": (["item", "X", "Z"], FRAME.assign(x=(FRAME.y == 1) * FRAME.x**2, z=(FRAME.y == 0) * FRAME.z**2)),
    "two terms together": (["item", "X", "Z"], FRAME.assign(x=FRAME.z + (FRAME.y == 1) * (FRAME.c == "u"))),
    "one cell": (["item:c"], FRAME.assign(y=FRAME.y.mask(plays(FRAME, 3) & (FRAME.c == "v"), 1.0 * (FRAME.a == 3)))),
}


@pytest.mark.parametrize("case", SEPARATED)
@pytest.mark.parametrize("options", [{}, {"link": "probit"}, {"ties": "davidson"}])
def test_each_remedy_for_separation_works(case, options):
    terms, frame = SEPARATED[case]
    model = build(terms, frame, **options)
    message = refusal(model.fit)
    assert "separation" in message
    for kept in advised_terms(message, terms):
        assert build(kept, frame, **options).fit().converged
    if "firth=True" in message:
        assert model.fit(firth=True).converged
    if "ridge=" in message:
        assert as_advised("ridge", model.fit).converged
    if "ties='half'" in message:
        assert build(terms, frame, **options | {"ties": "half"}).fit().converged


def test_innocent_terms_are_not_to_be_dropped():
    terms, frame = SEPARATED["complete"]
    assert list(advised_terms(refusal(build(terms, frame).fit), terms)) == [["item", "home", "Z"]]


@pytest.mark.parametrize(
    ("model", "options"), [(ps.BradleyTerry, {}), (ps.GeneralIntrans, {"lam": 3}), (ps.BladeChest, {"lam": 3})]
)
def test_each_remedy_for_an_unbeaten_item_works(model, options):
    frame = FRAME.assign(y=FRAME.y.mask(plays(FRAME, 3), 1.0 * (FRAME.a == 3)))
    whole = build(["item"], frame, model)
    message = refusal(whole.fit, ridge=0, **options)
    assert as_advised("ridge", whole.fit, ridge=0, **options).converged
    assert ("firth=True" in message) == (model is ps.BradleyTerry)
    assert "subset='largest_component'" in message
    assert build(["item"], frame, model, subset="largest_component").fit(ridge=0, **options).converged
    assert model(whole.data.largest_component()).fit(ridge=0, **options).converged


@pytest.mark.parametrize("model", [ps.PlackettLuce, ps.BradleyTerryMallows, ps.ContinuumBS])
def test_each_remedy_for_an_item_that_always_leads_works(model):
    rankings = ps.Rankings.from_orderings([list("abcd"), list("adcb"), list("acbd")], weights=[6, 5, 4])
    assert as_advised("ridge", model(rankings).fit).converged
    assert "rankings.largest_component()" in refusal(model(rankings).fit)
    assert model(rankings.largest_component()).fit().converged


@pytest.mark.parametrize("model", [ps.BabingtonSmith, ps.Mallows])
@pytest.mark.parametrize("orders", [["abc"], ["abc", "bca", "cab"], ["abc", "bac"], ["ab", "ba", "bc", "cb"]])
def test_the_models_that_are_offered_instead_have_an_estimate(model, orders):
    rankings = ps.Rankings.from_orderings(list(map(list, orders)), weights=[5] * len(orders), unranked="absent")
    if model is ps.Mallows and len(orders) > 1:
        assert model(rankings).fit().converged
        return
    offers = re.findall(r"(\w+)\(\.\.\.\)\.fit\((ridge=1)?\)", refusal(model(rankings).fit))
    assert offers
    for name, ridge in offers:
        assert getattr(ps, name)(rankings).fit(ridge=1 if ridge else 0).converged


@pytest.mark.parametrize(("n_items", "n_offers"), [(13, 2), (26, 1)])
def test_the_normalisers_that_are_offered_take_the_data(n_items, n_offers):
    rankings = ps.Rankings.from_orderings([list(range(n_items)), list(range(n_items))[::-1]])
    assert refusal(ps.BradleyTerryMallows, rankings, normalizer="enumeration").count("normalizer=") == n_offers
    for which in range(n_offers):
        as_advised("normalizer", ps.BradleyTerryMallows, rankings, normalizer="enumeration", which=which)


def test_a_test_is_turned_round_only_if_that_works():
    small, large, other = (build(terms, FRAME).fit() for terms in (["item"], ["item", "X"], ["item", "Z"]))
    assert "larger.compare_lr_test(smaller)" in refusal(small.compare_lr_test, large)
    assert large.compare_lr_test(small)[2] == 1
    assert "compare()" in refusal(large.compare_lr_test, other)
    assert len(ps.compare({"x": large, "z": other})) == 2


def test_a_lasso_fit_is_not_sent_to_a_wald_test():
    votes = ps.Rankings.from_ranks(ps.datasets.load_game_platforms())
    fit = ps.ContinuumBS(votes).fit(lam=5, cov_type="HC0")
    message = refusal(fit.compare_lr_test, ps.BradleyTerryMallows(votes).fit())
    assert "wald_test" not in message
    assert "refit()" in message
    assert (fit.refit().bse.iloc[:6] > 0).all()


def test_the_bootstrap_offers_a_ridge_only_for_abilities():
    rare = FRAME.assign(x=1.0 * (FRAME.index < 2), y=[1.0, 0.0, *FRAME.y[2:]])
    with pytest.warns(ps.DataWarning, match="no estimate") as caught:
        build(["item", "X"], rare).fit(ridge=1).bootstrap(20)
    assert "ridge" not in str(caught[0].message)
