"""Duan et al.'s (2017) two tables, on Chen and Joachims' match records and their three folds."""

import pandas as pd
from tables import heading, row
from workloads import shared

import pairstat as ps

FILES = ["election_a5", "sf4_5000", "sf4_25000", "dota", "starcraft_hots"]
PUBLISHED_CYCLES = {"election_a5": ("0.44%", "6"), "sf4_5000": ("23.86%", "34"), "dota": ("97.58%", "550")}
PUBLISHED_ACCURACY = {
    "election_a5": ["0.6507 ± 0.0031", "0.6531 ± 0.0038", "0.6533 ± 0.0043", "", "0.6535 ± 0.0055"],
    "sf4_5000": ["0.5297 ± 0.0102", "0.5329 ± 0.0044", "0.5329 ± 0.0062", "", "0.5355 ± 0.0080"],
}
MODELS = {
    "Naive": (ps.NaiveWinRate, {}, {}),
    "Bradley-Terry": (ps.BradleyTerry, {}, {"ridge": "cv"}),
    "Blade-Chest": (ps.BladeChest, {"dim": "cv"}, {}),
    "Nuclear": (ps.GeneralIntrans, {}, {}),
    "Frobenius": (ps.GeneralIntrans, {"penalty": "frobenius"}, {}),
}

data = {
    name: ps.Comparisons.from_frame(pd.read_csv(shared(f"data/paired/{name}.csv")), pair=("winner", "loser"))
    for name in FILES
}

heading("Data", "Players", "Games", "3-cycles", "Intrans@3", "Published", "Players in them", "Published", "Test's p")
for name, games in data.items():
    found, (share, players) = ps.intransitivity(games), PUBLISHED_CYCLES.get(name, ("", ""))
    counts = [f"{count:,}" for count in (len(games.items), games.nobs, found.n_cycles)]
    involved = str(len(found.items_in_cycles))
    row(name, *counts, f"{100 * found.intrans3:.3g}%", share, involved, players, f"{found.test().pvalue:.3f}")

heading("Data", "Measure", *MODELS)
for name, games in data.items():
    folds = [model(games, **given).cross_validate("fold", fit_options=fit) for model, given, fit in MODELS.values()]
    if name in PUBLISHED_ACCURACY:
        row(name, "published accuracy", *PUBLISHED_ACCURACY[name])
    for measure in ("accuracy", "log_loss"):
        row(
            name, measure.replace("_", " "), *(f"{one[measure].mean():.4f} ± {one[measure].std():.4f}" for one in folds)
        )
