"""pairstat beside a peer or a baseline. A race takes a generator, and gives both calls and a check of the answers."""

import compileall
import importlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import workloads
from timing import timed
from workloads import PAIR, STYLE, UnavailableError

import pairstat as ps


@dataclass
class Race:
    """``theirs`` returns a time and an answer. ``gap`` of the two answers may be at most ``tolerance``."""

    ours: Callable
    theirs: Callable
    gap: Callable
    tolerance: float


def peer(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        raise UnavailableError(f"needs {name}, from the benchmark extra") from None


def spread_of_difference(ours, theirs):
    """Abilities agree if they differ by a constant."""
    return float(np.ptp(ours - theirs.loc[ours.index]))


def abilities(size, count, rng, method=None):
    evalica, frame = peer("evalica"), workloads.battles(size, count, rng)
    winners = [evalica.Winner.X if side == PAIR[0] else evalica.Winner.Y for side in frame["winner"]]
    return Race(
        lambda: ps.BradleyTerry(workloads.comparisons(frame)).fit().abilities(method=method)["ability"],
        lambda: timed(lambda: evalica.bradley_terry(frame[PAIR[0]], frame[PAIR[1]], winners).scores),
        # evalica stops after 100 sweeps, short of the optimum for the most extreme items.
        lambda ours, theirs: float(np.median(np.abs((gap := ours - np.log(theirs)) - gap.median()))),
        1e-3,
    )


def arena_python():
    folder = Path(__file__).resolve().parents[1] / ".venv-arena-rank"
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not (folder / "ready").exists():
        venv.create(folder, with_pip=True)
        if subprocess.run([python, "-m", "pip", "install", "arena-rank"], capture_output=True).returncode:
            raise UnavailableError("arena-rank could not be installed")
        (folder / "ready").touch()
    return python


def sandwich(style, call, rng):
    python, frame = arena_python(), workloads.battles(200, 2_000_000, rng, style=style)
    sided = {f"style_{name}": (name, 0) for name in STYLE if style}
    formula = " + ".join(["winner ~ item", *sided])

    def theirs():
        with tempfile.TemporaryDirectory() as folder:
            frame.to_csv(file := Path(folder) / "battles.csv", index=False)
            found = json.loads(subprocess.check_output([python, Path(__file__).with_name("arena_peer.py"), file]))
        return found[call], found["ratings"]

    return Race(
        lambda: (
            ps.BradleyTerry.from_formula(formula, frame, pair=PAIR, sided=sided)
            .fit(cov_type="HC0")
            .abilities(scale="elo")
        ),
        theirs,
        lambda ours, theirs: spread_of_difference(ours["ability"], pd.Series(theirs)),
        0.5,
    )


def bootstrap(rng):
    evalica, frame = peer("evalica"), pd.read_csv(workloads.shared("data/paired/llmfao.csv"))
    winners = [
        {"left": evalica.Winner.X, "right": evalica.Winner.Y, "tie": evalica.Winner.Draw}[w] for w in frame["winner"]
    ]

    def ours():
        result = ps.BradleyTerry.from_formula("winner ~ item", frame, pair=("left", "right")).fit()
        return result.bootstrap(1_000, rng=rng).conf_int().set_axis(result.model.items)

    def theirs():
        options = {"n_resamples": 1_000, "bootstrap_method": "percentile", "random_state": rng}
        return evalica.bootstrap(evalica.bradley_terry, frame["left"], frame["right"], winners, **options)

    def gap(ours, theirs):
        """The mean ratio of the intervals' widths, less one."""
        return abs(float(((ours["upper"] - ours["lower"]) / np.log(theirs.high / theirs.low)).mean()) - 1)

    return Race(ours, lambda: timed(theirs), gap, 0.1)


def random_abilities(rng):
    script = workloads.shared("baselines/peers.R")
    if shutil.which("Rscript") is None:
        raise UnavailableError("needs R, with glmmTMB")
    frame = workloads.battles(2_000, 60_000, rng)

    def ours():
        model = ps.BradleyTerry.from_formula("winner ~ home + random(item)", frame, pair=PAIR, sided={"home": (1, 0)})
        return model.fit()

    def theirs():
        games = pd.DataFrame({"a": frame[PAIR[0]], "b": frame[PAIR[1]], "y": 1 * (frame["winner"] == PAIR[0])})
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "games.csv"
            games.to_csv(file, index=False)
            seconds, home, sd, _ = map(float, subprocess.check_output(["Rscript", script, "random", file]).split())
        return seconds, [home, sd]

    def gap(ours, theirs):
        """Laplace's approximation puts the SD a little low."""
        return np.abs(np.array([ours.params["home"], ours.variance_components["sd"].item()]) - theirs).max()

    return Race(ours, theirs, gap, 0.01)


def plackett_luce(rng):
    choix, orders = peer("choix"), workloads.luce_orders(100, 5_000, 10, rng).tolist()
    return Race(
        lambda: ps.PlackettLuce(ps.Rankings.from_orderings(orders, unranked="absent")).fit().params.to_numpy(),
        lambda: timed(lambda: choix.ilsr_rankings(100, orders)),
        lambda ours, theirs: float(np.ptp(ours - theirs)),
        1e-5,
    )


def recursion(size, rng):
    baselines = workloads.baselines()
    theta = baselines.planted_rankings(size, 1, rng)[1]
    in_order = ps.Rankings.from_orderings([range(size)])

    def ours():
        distribution = ps.RankingDistribution(theta, normalizer="exact")
        return distribution.pair_probabilities().to_numpy(), np.triu(theta).sum() / 2 - distribution.logpmf(in_order)[0]

    return Race(
        ours,
        lambda: timed(lambda: baselines.subset_recursion(theta)),
        lambda ours, theirs: max(np.abs(np.triu(ours[0] - theirs[1], 1)).max(), abs(ours[1] - theirs[0])),
        1e-10,
    )


def penalised(fit):
    return fit.llf - fit.lam * np.abs(fit.gamma.to_numpy()).sum() / 2


def path(size, name, rng):
    baselines = workloads.baselines()
    orders = baselines.planted_rankings(size, 2_000, rng)[0]
    top = ps.ContinuumBS(ps.Rankings.from_orderings(orders)).fit_path(n_lams=1)[0].lam
    lams = np.geomspace(top, top / 100, 20)
    return Race(
        lambda: ps.ContinuumBS(ps.Rankings.from_orderings(orders)).fit_path(lams),
        lambda: timed(lambda: getattr(baselines, name)(orders, lams)),
        lambda ours, theirs: max(value - penalised(fit) for fit, (_, value) in zip(ours, theirs, strict=True)),
        1e-6,
    )


def sampled(lam, rng):
    baselines = workloads.baselines()
    orders, _, planted = baselines.planted_rankings(100, 2_000, rng)

    def mistakes(gamma, theirs):
        """The greater of the planted pairs missed and the false ones above 0.05, of which BIC may keep more."""
        missed, false = np.sum((gamma * planted <= 0) & (planted != 0)), np.sum(np.abs(gamma[planted == 0]) > 0.05)
        return (missed if lam == "bic" else max(missed, false)) / 2

    return Race(
        lambda: ps.ContinuumBS(ps.Rankings.from_orderings(orders)).fit(lam=lam).gamma.to_numpy(),
        lambda: timed(lambda: baselines.sampled_fit(orders, 53, rng)),
        mistakes,
        5,
    )


def low_rank(rng):
    baselines, frame = workloads.baselines(), pd.read_csv(workloads.shared("data/paired/starcraft_hots.csv"))
    frame, lam, ridge = frame.query("winner != loser"), 2.0, 0.2
    winners, losers = np.unique(frame[["winner", "loser"]], return_inverse=True)[1].reshape(-1, 2).T

    def shortfall(ours, theirs):
        is_strength = ours.params.index.str.startswith("item")
        return theirs[1] - (ours.llf - np.where(is_strength, ridge, lam) @ ours.params**2 / 2)

    return Race(
        lambda: ps.GeneralIntrans(ps.Comparisons.from_frame(frame, pair=("winner", "loser")), dim=32).fit(
            lam=lam, ridge=ridge
        ),
        lambda: timed(lambda: baselines.low_rank_fit(winners, losers, max(*winners, *losers) + 1, 32, lam, ridge, rng)),
        shortfall,
        1.0,
    )


def importing(rng):
    def python(code):
        return subprocess.run([sys.executable, "-P", "-c", code]).returncode

    compileall.compile_dir(Path(ps.__file__).parent, quiet=2)
    dependencies = "import numpy, pandas, patsy, scipy.linalg, scipy.sparse.csgraph, scipy.special"
    return Race(
        lambda: python("import sys, pairstat; sys.exit('matplotlib' in sys.modules)"),
        lambda: timed(lambda: python(dependencies)),
        max,
        0,
    )


# The work, the other side, the ratio aimed for, and the race.
RACES = [
    ("Strings to abilities: 30 items, 2,000 rows", "evalica", 1, partial(abilities, 30, 2_000)),
    ("Strings to abilities: 200 items, 2M rows", "evalica", 3, partial(abilities, 200, 2_000_000)),
    ("Strings to abilities: 2,000 items, 500,000 rows", "evalica", 3, partial(abilities, 2_000, 500_000)),
    (
        "The same, with all standard errors",
        "evalica, without them",
        None,
        partial(abilities, 2_000, 500_000, method="wald"),
    ),
    ("Strings to abilities: 10,000 items, 2M rows", "evalica", 12, partial(abilities, 10_000, 2_000_000)),
    *(
        (work, f"arena-rank, {call}", 20, partial(sandwich, style, call))
        for style, work in enumerate(
            ["Sandwich intervals: 200 items, 2M rows", "Sandwich intervals, with four covariates"]
        )
        for call in ("first call", "compiled")
    ),
    ("1,000 bootstrap fits of LLMFAO", "evalica", 10, bootstrap),
    ("Random abilities: 2,000 items, 60,000 rows", "glmmTMB", 20, random_abilities),
    ("Plackett-Luce: 5,000 rankings of 10 out of 100", "choix", 20, plackett_luce),
    *(
        (f"Exact log Z and pair probabilities: {p} items", "recursion in C", 2, partial(recursion, p))
        for p in range(19, 25)
    ),
    ("20-point continuum path: 9 items", "enumeration in NumPy", 300, partial(path, 9, "enumeration_path")),
    ("20-point continuum path: 17 items", "L-BFGS-B on the C recursion", 5, partial(path, 17, "recursion_path")),
    ("One sampled fit: 100 items", "chains in C", 2, partial(sampled, 53)),
    ("Sampled path and choice by BIC: 100 items", "one fit by chains in C", 0.1, partial(sampled, "bic")),
    ("One low-rank fit of StarCraft", "L-BFGS-B in NumPy", 5, low_rank),
    ("Importing", "its dependencies alone", None, importing),
]
