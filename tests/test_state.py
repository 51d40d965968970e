"""Models and results do not change behind the user's back, and pickles hold only what was used."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pairstat as ps

SECRET = "kept-to-myself"
PAIRED = {
    ps.BradleyTerry: {},
    ps.GeneralIntrans: {"lam": 3, "ridge": 1},
    ps.BladeChest: {"lam": 3, "ridge": 1},
    ps.NaiveWinRate: {},
}
RANKING = {
    ps.PlackettLuce: {},
    ps.BradleyTerryMallows: {},
    ps.ContinuumBS: {"lam": 3},
    ps.BabingtonSmith: {},
    ps.Mallows: {},
}
OPTIONS = PAIRED | RANKING
ITEM_DATA = pd.DataFrame({"mass": [1.0, 3, 2, 5], "owner": SECRET}, index=list("pqrs"))


def contests():
    rng = np.random.default_rng(6)
    sides = np.array([rng.permutation(list("pqrs"))[:2] for _ in range(300)])
    columns = {"a": sides[:, 0], "b": sides[:, 1], "y": rng.integers(2, size=300), "judge": np.arange(300) % 20}
    return pd.DataFrame(columns).assign(note=SECRET, **{name: rng.normal(size=300) for name in ("xa", "xb", "z")})


def ballots():
    rng = np.random.default_rng(7)
    places = np.array([rng.permutation(4) + 1 for _ in range(150)])
    voter = np.arange(600) // 4
    columns = {"voter": voter, "name": list("pqrs") * 150, "place": places.ravel(), "judge": voter % 20}
    return pd.DataFrame(columns).assign(note=SECRET)


def by_formula(model, terms="item", **options):
    if issubclass(model, tuple(PAIRED)):
        return model.from_formula(f"y ~ {terms}", contests(), pair=("a", "b"), **options)
    return model.from_formula(f"place ~ {terms}", ballots(), item="name", ranking="voter", **options)


def ways_in(model):
    yield by_formula(model)
    if model in PAIRED:
        yield model(ps.Comparisons.from_frame(contests(), pair=("a", "b"), outcome="y"))
    else:
        yield model(ps.Rankings.from_long(ballots(), item="name", ranking="voter", rank="place"))
        wide = ballots().pivot(index="voter", columns="name", values="place").assign(judge=range(150), note=SECRET)
        yield model(ps.Rankings.from_ranks(wide, columns=list("pqrs")))
    if model not in (ps.NaiveWinRate, ps.BabingtonSmith, ps.Mallows):
        yield by_formula(model, "np.log(mass)", item_data=ITEM_DATA)


def sent(thing):
    content = pickle.dumps(thing)
    assert SECRET.encode() not in content
    return pickle.loads(content)


@pytest.mark.parametrize("model", OPTIONS)
def test_options_cannot_be_changed(model):
    built = by_formula(model)
    for name in (*model.option_names, "data", "items", "formula"):
        with pytest.raises(AttributeError):
            setattr(built, name, getattr(built, name))
        with pytest.raises(AttributeError):
            delattr(built, name)


@pytest.mark.parametrize("model", OPTIONS)
def test_a_subclass_stays_itself(model):
    class Mine(model):
        def fit(self, **options):
            fitted.append(type(self))
            return super().fit(**options)

    fitted = []
    mine = by_formula(Mine)
    assert type(mine.fit(**OPTIONS[model]).model) is Mine
    mine.cross_validate(2, fit_options=OPTIONS[model])
    assert fitted == [Mine] * 3


@pytest.mark.parametrize("model", OPTIONS)
def test_using_a_fit_leaves_no_trace_on_the_next(model):
    built = by_formula(model)
    first = built.fit(**OPTIONS[model])
    expected = first.params.copy()
    first.bootstrap(2)
    if model is ps.ContinuumBS:
        built = first.refit().model
    for table in (first.params, first.abilities()):
        table.iloc[:] = 0
    pd.testing.assert_series_equal(first.params, expected)
    pd.testing.assert_series_equal(built.fit(**OPTIONS[model]).params, expected)


@pytest.mark.parametrize("model", OPTIONS)
def test_pickles_hold_no_unused_column_and_still_work(model):
    for built in ways_in(model):
        options = {name: value for name, value in OPTIONS[model].items() if name != "ridge"}
        fit = built.fit(groups="judge", **options)
        text = fit.summary().as_text()
        copy = sent(fit)
        assert copy.summary().as_text() == text
        assert_allclose(copy.bootstrap(2).params, sent(fit.bootstrap(2)).params)
        assert_allclose(copy.bootstrap(2, groups="judge").params, fit.bootstrap(2).params)
        if model in PAIRED:
            assert_allclose(copy.predict(contests()), fit.predict())
            assert_allclose(copy.evaluate(contests()), fit.evaluate(contests()))
        if hasattr(built, "fit_path") and (options or "mass" not in (built.formula or "")):
            path = built.fit_path([4, 3], groups="judge")
            assert_allclose(sent(path.select("bic")).path[1].params, path[1].params)
            assert sent(path).summary().as_text() == path.summary().as_text()


@pytest.mark.parametrize("arrangement", ["shuffled", "sides swapped", "columns swapped", "counted"])
def test_nesting_does_not_depend_on_the_arrangement(arrangement):
    def fit(terms, frame, pair=("a", "b"), x=("xa", "xb"), **options):
        sided = {"X": x, "Z": ("z", 0)}
        return ps.BradleyTerry.from_formula(f"y ~ {terms}", frame, pair=pair, sided=sided, **options).fit()

    frame = contests().round()
    other = frame.sample(frac=1, random_state=1)
    options = {}
    if arrangement == "sides swapped":
        other = other.assign(y=1 - other.y)
        options = {"pair": ("b", "a"), "x": ("xb", "xa")}
    elif arrangement == "columns swapped":
        other = other.assign(a=other.b, b=other.a, xa=other.xb, xb=other.xa, y=1 - other.y)
    elif arrangement == "counted":
        other = other.value_counts(["a", "b", "y", "xa", "xb"]).reset_index()
        options = {"weights": "count"}
    larger = fit("item + X + Z", frame)
    assert_allclose(
        larger.compare_lr_test(fit("item + X", other, **options)), larger.compare_lr_test(fit("item + X", frame))
    )
    with pytest.raises(ValueError, match="not a special case"):
        larger.compare_lr_test(fit("item + I(X ** 2)", other, **options))


@pytest.mark.parametrize("model", [ps.BradleyTerry, ps.BladeChest, ps.PlackettLuce, ps.ContinuumBS])
def test_a_formula_sees_the_functions_of_the_chosen_caller(model):
    def halved(values):
        return values / 2

    built = by_formula(model, "halved(mass)", item_data=ITEM_DATA, eval_env=1)
    plain = by_formula(model, "mass", item_data=ITEM_DATA)
    options = {"lam": 1e3} if "lam" in OPTIONS[model] else {}
    assert built.fit(**options).params.iloc[0] == pytest.approx(2 * plain.fit(**options).params.iloc[0], rel=1e-5)


class Probit(ps.BradleyTerry):
    def __init__(self, comparisons, label):
        super().__init__(comparisons, link="probit")
        self.label = label


def test_a_subclass_with_a_constructor_of_its_own():
    data = ps.Comparisons.from_frame(contests(), pair=("a", "b"), outcome="y")
    for mine in (Probit(data, "mine"), Probit(comparisons=data, label="mine"), by_formula(Probit, label="mine")):
        copy = sent(mine.fit()).model
        assert (type(copy), copy.label, copy.link) == (Probit, "mine", "probit")
        assert_allclose(copy.cross_validate(), ps.BradleyTerry(data, link="probit").cross_validate())
