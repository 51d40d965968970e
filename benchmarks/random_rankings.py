"""Coverage of 95% intervals, and the estimated SD, for ranking models with ``random(item)`` in seeded simulations.

python benchmarks/random_rankings.py [replicates] [approximation] [names of settings ...]
"""

import sys
import time
from typing import NamedTuple

import numpy as np
import pandas as pd

import pairstat as ps

COEFFICIENT = 0.5
CRITICAL = 1.959964


class Setting(NamedTuple):
    """Each item is in ``appearances`` rankings of ``length`` items, of which the first ``places`` are seen."""

    n_items: int
    appearances: int
    length: int
    places: int
    sd: float
    model: type = ps.PlackettLuce


SETTINGS = {
    "dense": Setting(30, 100, 6, 6, 1.0),
    "races": Setting(100, 3, 20, 20, 1.0),
    "eights": Setting(120, 5, 8, 8, 0.5),
    "fours": Setting(120, 3, 4, 4, 1.0),
    "wide-fours": Setting(120, 3, 4, 4, 2.0),
    "wide-threes": Setting(120, 2, 3, 3, 2.0),
    "top-two": Setting(120, 4, 6, 2, 1.0),
    "choices": Setting(200, 5, 4, 1, 1.0),
    "wide-choices": Setting(200, 3, 5, 1, 2.0),
    "pairs": Setting(200, 4, 2, 2, 2.0),
    "wider-fours": Setting(120, 3, 4, 4, 3.0),
    "widest-fours": Setting(120, 3, 4, 4, 5.0),
    "widest-choices": Setting(200, 3, 5, 1, 4.0),
    "mallows": Setting(60, 3, 4, 4, 1.0, ps.BradleyTerryMallows),
}


def simulate(setting: Setting, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Long rankings, and a table of each item's covariate ``x`` and true ``ability``."""
    x = rng.normal(size=setting.n_items)
    effects = rng.normal(0, setting.sd, setting.n_items)
    ability = COEFFICIENT * x + effects - effects.mean()
    fields = np.concatenate([rng.permutation(setting.n_items) for _ in range(setting.appearances)])
    fields = fields.reshape(-1, setting.length)
    if setting.model is ps.PlackettLuce:
        orders = np.argsort(-(ability[fields] + rng.gumbel(size=fields.shape)), axis=1)
    else:
        thetas = [np.subtract.outer(ability[field], ability[field]) for field in fields]
        orders = np.array([ps.RankingDistribution(theta).draw(1, rng)[0] for theta in thetas])
    races = pd.DataFrame(
        {
            "race": np.repeat(np.arange(len(fields)), setting.length),
            "runner": np.take_along_axis(fields, orders, axis=1).ravel(),
            "position": np.tile(np.minimum(np.arange(setting.length), setting.places) + 1, len(fields)),
        }
    )
    return races, pd.DataFrame({"x": x, "ability": ability})


def replicate(setting: Setting, approximation: str, seed: int) -> dict[str, float]:
    """What one simulated data set gives, or only that it was refused."""
    races, truth = simulate(setting, np.random.default_rng(seed))
    model = setting.model.from_formula(
        "position ~ x + random(item)", races, item="runner", ranking="race", unranked="absent", item_data=truth[["x"]]
    )
    started = time.process_time()
    try:
        result = model.fit(approximation=approximation, progress=False)
    except ValueError:
        return {"refused": 1.0}
    seconds = time.process_time() - started
    table = result.abilities().sort_index()
    errors = table["ability"] - truth["ability"]
    return {
        "refused": 0.0,
        "sd": result.mixed.sds["random(item)"],
        "x": result.params["x"],
        "x covered": abs(result.params["x"] - COEFFICIENT) <= CRITICAL * result.bse["x"],
        "abilities covered": ((errors - errors.mean()).abs() <= CRITICAL * table["se"]).mean(),
        "converged": result.converged,
        "seconds": seconds,
    }


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    approximation = sys.argv[2] if len(sys.argv) > 2 else "auto"
    for name in sys.argv[3:] or SETTINGS:
        setting = SETTINGS[name]
        found = pd.DataFrame([replicate(setting, approximation, seed) for seed in range(count)]).astype(float)
        means = ", ".join(f"{column} {mean:.3f}" for column, mean in found.mean().items())
        print(f"{name} (SD {setting.sd:g}): {means}", flush=True)


if __name__ == "__main__":
    main()
