"""What holds for all the models: tiny data, text, plots, pickles and threads."""

import io
import multiprocessing
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pandas as pd
import pytest
import simulate
import tqdm
from matplotlib import pyplot
from numpy.testing import assert_allclose

import pairstat as ps

matplotlib.use("agg")

MODELS = {
    "BradleyTerry": ps.BradleyTerry,
    "nuclear": ps.GeneralIntrans,
    "frobenius": lambda data: ps.GeneralIntrans(data, penalty="frobenius"),
    "inner": ps.BladeChest,
    "distance": lambda data: ps.BladeChest(data, kind="distance", strengths=False),
    "naive": ps.NaiveWinRate,
    "Mallows": ps.Mallows,
    "BTM": ps.BradleyTerryMallows,
    "BS": ps.BabingtonSmith,
    "continuum": ps.ContinuumBS,
    "sequential": lambda data: ps.ContinuumBS(data, constraint="sequential"),
    "sampled": lambda data: ps.BradleyTerryMallows(data, normalizer="cd"),
    "PlackettLuce": ps.PlackettLuce,
}
EACH = pytest.mark.parametrize("name", MODELS)
AWKWARD = ["<b>", "a&b_%", "=1+1", r"$\bad{$", "__import__('os')"]


def built(name, rankings):
    return MODELS[name](rankings.to_comparisons() if list(MODELS).index(name) < 6 else rankings)


def awkward(name):
    ranks = simulate.rankings("complete", 5, 400, 0)[0].to_ranks()
    return built(name, ps.Rankings.from_ranks(ranks.set_axis(AWKWARD, axis=1)))


def fitted(model):
    """By default, but for the published penalty, whose search is slow."""
    return model.fit(lam=30.0, ridge=30.0) if getattr(model, "penalty", None) == "frobenius" else model.fit()


def plots(result):
    yield from (getattr(result, name) for name in dir(result) if name.startswith("plot_"))
    if hasattr(result.model, "fit_path"):
        yield result.model.fit_path(n_lams=4).plot


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@EACH
@pytest.mark.filterwarnings("ignore::pairstat.DataWarning")
def test_two_items(name):
    model = built(name, ps.Rankings.from_orderings([["w", "l"], ["l", "w"]], weights=[7, 3]))
    result = model.fit()
    assert result.converged
    assert (
        10 * np.log(0.5) - 1e-6
        <= result.llf
        <= 7 * np.log(0.7) + 3 * np.log(0.3) + 4 * getattr(result, "llf_se", 0) + 1e-9
    )
    assert result.evaluate(model.data)["log_loss"] == pytest.approx(-result.llf / 10, abs=0.01)
    assert "Log-likelihood" in str(result.summary())
    assert model.cross_validate(2)["log_loss"].notna().any()
    for plot in plots(result):
        plot().figure.canvas.draw()
    if hasattr(result, "bootstrap"):
        assert len(result.bootstrap(20).conf_int())
    if name in ("BradleyTerry", "BTM", "PlackettLuce", "continuum"):
        result = result.refit() if name == "continuum" else result
        assert result.abilities(ref="w").loc["l", ["ability", "se"]].round(4).tolist() == [-0.8473, 0.6901]
        assert (len(result.contrasts()), result.rank_intervals()["upper"].tolist()) == (1, [2, 2])


@EACH
def test_text_stays_text(name):
    result = fitted(awkward(name))
    summary = result.summary()
    assert all(label in summary.as_text() for label in AWKWARD)
    assert "&lt;b&gt;" in summary.as_html() and "<b>" not in summary._repr_html_()
    assert r"a\&b\_\%" in summary.as_latex() and r"\bad" not in summary.as_latex()
    assert not re.search(r"(?<!\\)[$%_#]", summary.as_latex())
    assert all(isinstance(table, pd.DataFrame) for table in summary.tables)
    for plot in plots(result):
        given = pyplot.subplots()[1]
        assert plot(ax=given) is given
        assert given.get_ylabel()
        # Read as mathematics, one of the labels would make this raise.
        given.figure.savefig(io.BytesIO())


def test_a_long_table_is_cut_in_print_alone():
    summary = (
        ps.BradleyTerry.from_formula("y ~ item", simulate.contests(300, 20_000, 1), pair=simulate.PAIR).fit().summary()
    )
    assert "... 260 more" in str(summary)
    assert (len(str(summary).splitlines()) < 70, len(summary.tables[1])) == (True, 300)


def test_the_embedding_plot_shows_who_counters_whom():
    result = ps.GeneralIntrans(ps.Comparisons.from_matrix([[0, 90, 10], [10, 0, 90], [90, 10, 0]])).fit()
    points = np.asarray(result.plot_embedding().collections[0].get_offsets()) @ [1, 1j]
    assert_allclose(np.angle(np.roll(points, -1) / points), 2 * np.pi / 3, atol=1e-3)


@EACH
def test_models_and_results_pickle(name):
    model = awkward(name)
    result = fitted(model)
    assert_allclose(fitted(pickle.loads(pickle.dumps(model))).params, result.params)
    assert str(pickle.loads(pickle.dumps(result)).summary()) == str(result.summary())


def fitted_and_forecast(model, frame):
    return (result := model.fit()), result.predict(frame)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("start", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()}))
def test_formulas_travel_between_processes(start):
    frame = simulate.contests(30, 150_000, 2)
    model = ps.BradleyTerry.from_formula(
        "y ~ item + np.tanh(standardize(x))", frame, pair=simulate.PAIR, sided={"x": ("x_a + 1", "x_b")}
    )
    # This starts the threads, which a forked worker must not wait for.
    expected = model.fit().predict(frame[:5])
    with multiprocessing.get_context(start).Pool(1) as pool:
        result, forecast = pool.apply_async(fitted_and_forecast, (model, frame[:5])).get(60)
    assert_allclose([forecast, result.predict(frame[:5])], [expected, expected])


def test_fits_in_several_threads():
    models = [awkward(name) for name in MODELS]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda model: fitted(model).params, models * 2))
    for found, name in zip(together, list(MODELS) * 2, strict=True):
        assert_allclose(found, fitted(awkward(name)).params, atol=1e-12)


def test_without_matplotlib_only_plots_fail():
    code = (
        "import sys; sys.modules['matplotlib'] = None; import pairstat as ps;"
        "result = ps.BradleyTerry(ps.Comparisons.from_matrix([[0, 7], [3, 0]])).fit();"
        "print(result.summary()); result.plot_abilities()"
    )
    run = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True)
    assert "Log-likelihood" in run.stdout
    assert "'plot' extra" in run.stderr


@pytest.mark.parametrize(("terminal", "progress"), [(True, True), (True, False), (False, True)])
def test_progress_shows_on_a_terminal_unless_it_is_turned_off(monkeypatch, terminal, progress):
    screen, bar = io.StringIO(), tqdm.tqdm
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(tqdm, "tqdm", lambda **options: bar(**options | {"delay": 0}))
    awkward("nuclear").fit(progress=progress)
    assert ("Cross-validating lam" in screen.getvalue()) == bool(screen.getvalue()) == (terminal and progress)
