"""Simulated inputs, and the optional third-party folder."""

import importlib
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

import pairstat as ps

SHARED = Path(__file__).resolve().parents[2] / "shared"
PAIR = ("model_a", "model_b")
STYLE = ["x0", "x1", "x2", "x3"]


class UnavailableError(Exception):
    """A job needs something that is not here."""


def shared(name):
    if not (SHARED / name).exists():
        raise UnavailableError(f"needs ../shared/{name}")
    return SHARED / name


def baselines():
    sys.path.append(str(shared("baselines")))
    return importlib.import_module("baselines")


def battles(size, count, rng, *, style=False, cycle=0.0):
    """Text labels, one battle a row. A ring of wins both ways makes sure that the estimate exists."""
    first = rng.integers(size, size=count)
    second = (first + rng.integers(1, size, count)) % size
    ability, angle = rng.normal(0, 1, size), rng.uniform(0, 2 * np.pi, size)
    features = rng.normal(size=(4 * style, count))
    margin = (
        ability[first] - ability[second] + 0.2 * features.sum(axis=0) + cycle * np.sin(angle[second] - angle[first])
    )
    won = rng.random(count) < special.expit(margin)
    first[:size], second[:size], won[:size] = np.arange(size), np.roll(np.arange(size), 1), True
    names, sides = pd.Index([f"model-{index}" for index in range(size)]), pd.Index(PAIR)
    frame = pd.DataFrame({"model_a": names[first], "model_b": names[second], "winner": sides[1 - won]})
    return frame.assign(**dict(zip(STYLE, features, strict=False)))


def judged_battles(size, judges, count, rng):
    """Each judge's view of each item departs from the common one, with an SD of 0.7."""
    first = rng.integers(size, size=count)
    second = (first + rng.integers(1, size, count)) % size
    judge = rng.integers(judges, size=count)
    views = rng.normal(0, 1, size) + rng.normal(0, 0.7, (judges, size))
    won = rng.random(count) < special.expit(views[judge, first] - views[judge, second])
    names = pd.Index([f"judge-{index}" for index in range(judges)])
    return pd.DataFrame({PAIR[0]: first, PAIR[1]: second, "judge": names[judge], "winner": pd.Index(PAIR)[1 - won]})


def ladder(size, rng):
    """Each item plays the next two, and wins and loses against each at least once."""
    first = np.tile(np.arange(size - 2).repeat(6), 2)
    second = first + np.repeat([1, 2], len(first) // 2)
    won = rng.random(len(first)) < 0.6
    won[::6] = True
    won[1::6] = False
    return pd.DataFrame({PAIR[0]: first, PAIR[1]: second, "winner": pd.Index(PAIR)[1 - won]})


def comparisons(frame):
    return ps.Comparisons.from_frame(frame, pair=PAIR, outcome="winner")


def luce_orders(size, count, length, rng):
    """Orderings of ``length`` items out of ``size``, one a row."""
    offered = np.argsort(rng.random((count, size)), axis=1)[:, :length]
    noisy = rng.normal(0, 0.6, size)[offered] + rng.gumbel(size=offered.shape)
    return np.take_along_axis(offered, np.argsort(-noisy, axis=1), axis=1)


def preflib_text(orders):
    lines = [f"1: {','.join(map(str, order))}" for order in (orders + 1).tolist()]
    return "\n".join([f"# NUMBER ALTERNATIVES: {orders.max() + 1}", *lines])
