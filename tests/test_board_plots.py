"""Plots of items name all that they draw, and say what they leave out."""

import itertools

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import special

import pairstat as ps

matplotlib.use("Agg")

TEAMS = np.array([f"Team {number}" for number in range(90)])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def games(teams, size=8_000):
    """Three styles that counter one another, with strengths that differ by surface."""
    rng = np.random.default_rng(0)
    first = rng.integers(len(teams), size=size)
    second = (first + rng.integers(1, len(teams), size=size)) % len(teams)
    surface = rng.integers(2, size=size)
    ability = rng.normal(0, 0.5, (len(teams), 2))
    eta = ability[first, surface] - ability[second, surface] + 1.5 * np.sin((second - first) * 2 * np.pi / 3)
    won = rng.random(size) < special.expit(eta)
    return pd.DataFrame({"p": teams[first], "q": teams[second], "y": won, "surface": np.array(["$", "Clay"])[surface]})


@pytest.fixture(scope="module")
def by_surface():
    return ps.BradleyTerry.from_formula("y ~ item:surface", games(TEAMS), pair=("p", "q")).fit()


def named(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def any_overlap(texts):
    boxes = [matplotlib.text.Text.get_window_extent(text).padded(-1) for text in texts]
    return any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


@pytest.mark.parametrize("plot", ["plot_abilities", "plot_matchups"])
def test_the_top_is_drawn_and_named(by_surface, plot):
    draw = getattr(by_surface, plot)
    ax = draw()
    ax.figure.canvas.draw()
    assert set(named(ax.yaxis)) == set(by_surface.abilities().index[:60])
    assert not any_overlap(ax.get_yticklabels())
    assert ax.get_title() == "The top 60 of 90 items"
    assert "averaged over surface" in ax.get_xlabel()

    ax = draw(top=1_000)
    assert (sorted(named(ax.yaxis)), ax.get_title()) == (sorted(TEAMS), "")
    assert len(named(draw(items=iter(TEAMS[:70])).yaxis)) == 70

    ax = draw(at={"surface": "$"}, items=TEAMS[:20], top=5)
    best = by_surface.abilities(at={"surface": "$"})["ability"][TEAMS[:20]].nlargest(5)
    assert (named(ax.yaxis), ax.get_title()) == (best.index.tolist(), "The top 5 of 20 items")
    assert "at surface = $" in ax.get_xlabel()

    small = draw(pyplot.subplots(figsize=(4, 3))[1])
    assert small.get_title() == f"The top {len(named(small.yaxis))} of 90 items"
    assert not any_overlap(small.get_yticklabels())
    with pytest.raises(ValueError, match="top must be"):
        draw(top=-1)


def test_the_plots_show_the_tables_numbers(by_surface):
    at = {"surface": "Clay"}
    table = by_surface.abilities(at=at, scale="worth").head(7)
    ax = by_surface.plot_abilities(at=at, scale="worth", top=7)
    assert_allclose(ax.lines[0].get_xdata(), table["ability"])
    assert_allclose(np.array(ax.collections[0].get_segments())[:, :, 0], table[["lower", "upper"]])
    drawn = by_surface.plot_matchups(at=at, top=7).images[0].get_array().filled(0.5)
    assert_allclose(drawn, by_surface.win_matrix(table.index, at=at))


def test_too_many_items_to_name_are_refused():
    result = ps.NaiveWinRate.from_formula("y ~ item", games(np.arange(600)), pair=("p", "q")).fit()
    with pytest.raises(ValueError, match="smaller top"):
        result.plot_matchups(top=600)


@pytest.mark.parametrize("name", ["Team {}", "The Royal and Ancient Society of {} Players of the Northern League"])
def test_the_embedding_names_every_point(name):
    teams = np.array([name.format(number) for number in range(45)])
    result = ps.GeneralIntrans.from_formula("y ~ item", games(teams), pair=("p", "q")).fit(lam=20.0)
    ax = result.plot_embedding()
    ax.figure.canvas.draw()
    texts = [text for text in ax.texts if text.get_text() not in ("", "counters")]
    assert len({text.get_text() for text in texts}) == len(ax.collections[0].get_offsets()) == 30
    assert max(len(text.get_text()) for text in texts) <= 36
    assert not any_overlap(texts)
    assert "The top 30 of 45 items" in ax.get_title()
    assert_allclose(np.sort(ax.collections[0].get_array())[::-1], result.abilities()["ability"][:30])
    assert len(result.plot_embedding(items=teams[:4]).collections[0].get_offsets()) == 4


def test_plots_of_rankings_take_items_and_a_top():
    orderings = np.argsort(np.arange(6) + 3 * np.random.default_rng(0).gumbel(size=(300, 6)))
    result = ps.ContinuumBS(ps.Rankings.from_orderings(orderings)).fit(lam=0.1)
    ax = result.plot_rank_probabilities(items=[5, 3, 1, 0], top=2)
    assert (named(ax.yaxis), named(ax.xaxis)) == (["0", "1"], ["1", "2", "3", "4"])
    assert_allclose(ax.images[0].get_array(), result.rank_probabilities([5, 3, 1, 0]).loc[[0, 1]])
    ax = result.plot_gamma(items=[5, 3, 0], top=2)
    assert ax.get_title() == "The top 2 of 3 items"
    assert_allclose(ax.images[0].get_array(), result.gamma.loc[[0, 3], [0, 3]])
    for plot in (result.plot_gamma, result.plot_rank_probabilities):
        with pytest.raises(ValueError, match="no contexts"):
            plot(at={"surface": "Clay"})
