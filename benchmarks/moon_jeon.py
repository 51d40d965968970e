"""Moon and Jeon's (2019) tables, on the complete ballots of two American Psychological Association elections."""

import numpy as np
import pandas as pd
from tables import heading, row
from workloads import shared

import pairstat as ps

SPLITS = 30
FITS = ["BS", "BTM", "CBS by AIC", "CBS by BIC", "CBS by validation"]
PUBLISHED = {
    (2008, "kl"): [0.138, 0.163, 0.139, 0.137, 0.135],
    (2008, "tv"): [0.204, 0.235, 0.205, 0.205, 0.201],
    (2009, "kl"): [0.232, 0.227, 0.256, 0.233, 0.201],
    (2009, "tv"): [0.274, 0.272, 0.289, 0.276, 0.254],
}


def scores(ballots, constraint, seed):
    training, validation, test = ballots.split((0.6, 0.2, 0.2), rng=seed)
    path = ps.ContinuumBS(training, constraint=constraint).fit_path()
    fits = [ps.BabingtonSmith(training).fit(), ps.BradleyTerryMallows(training).fit()]
    return pd.DataFrame([fit.evaluate(test) for fit in [*fits, *map(path.select, ["aic", "bic", validation])]])


heading("Year", "Measure", "Source", *FITS)
for year in (2008, 2009):
    ballots = ps.read_preflib(shared(f"data/rankings/apa_{year}.soi")).drop_incomplete()
    found = {name: [scores(ballots, name, seed) for seed in range(SPLITS)] for name in ("sequential", None)}
    for measure in ("kl", "tv"):
        sources = {"published": PUBLISHED[year, measure]}
        sources |= {name or "default": np.mean([one[measure] for one in each], axis=0) for name, each in found.items()}
        for source, values in sources.items():
            row(str(year), measure.upper(), source, *(f"{value:.3f}" for value in values))
