"""How often the 95% intervals of fits with random terms cover the truth, and forecasts after a Swiss tournament.

Run it with ``python benchmarks/random_coverage.py [replicates]``.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd

import pairstat as ps

HOME = 0.3
HEIGHT = 0.5
SURFACES = np.array(["clay", "grass", "hard"])


class Scenario(NamedTuple):
    """A random schedule. ``surface_sd`` is the SD of an item's departure on a surface."""

    n_items: int
    n_games: int
    sd: float
    surface_sd: float = 0.0


SCENARIOS = {
    "dense": Scenario(30, 1500, 1.0),
    "dense, small SD": Scenario(30, 1500, 0.2),
    "sparse": Scenario(100, 250, 1.0),
    "sparse, large SD": Scenario(100, 250, 2.0),
    "few items": Scenario(8, 60, 1.0),
    "surfaces": Scenario(50, 800, 1.0, 0.5),
}


def covered(scenario: Scenario, rng: np.random.Generator) -> dict[str, float]:
    """Simulate and fit one season. Gives the share of each kind of interval that holds its true value."""
    size = scenario.n_items
    first = rng.integers(size, size=scenario.n_games)
    second = (first + rng.integers(1, size, size=scenario.n_games)) % size
    surface = rng.integers(len(SURFACES), size=scenario.n_games)
    height = rng.normal(size=size)
    deviation = rng.normal(0, scenario.sd, size)
    on_surface = (HEIGHT * height + deviation)[:, None] + rng.normal(0, scenario.surface_sd, (size, len(SURFACES)))
    won = rng.logistic(size=scenario.n_games) < HOME + on_surface[first, surface] - on_surface[second, surface]
    games = pd.DataFrame({"first": first, "second": second, "surface": SURFACES[surface], "won": won})

    played = np.union1d(first, second)
    players = pd.DataFrame({"height": height - height[played].mean()})
    formula = "won ~ home + height + random(item)" + (" + random(item):surface" if scenario.surface_sd else "")
    result = ps.BradleyTerry.from_formula(
        formula, games, pair=("first", "second"), sided={"home": (1, 0)}, item_data=players
    ).fit(progress=False)

    board = result.abilities(at={"surface": SURFACES[0]} if scenario.surface_sd else None)
    abilities = on_surface[board.index, 0]
    fixed = result.conf_int()
    return {
        "home": _share(fixed.loc[["home"]], HOME),
        "height": _share(fixed.loc[["height"]], HEIGHT),
        "abilities": _share(board, abilities - abilities.mean()),
        "SD": _share(result.variance_components.loc[["random(item)"]], scenario.sd),
    }


def _share(intervals: pd.DataFrame, truth: float | np.ndarray) -> float:
    return float(np.mean((intervals["lower"] <= truth) & (truth <= intervals["upper"])))


def swiss_losses(rng: np.random.Generator, size: int = 1024, rounds: int = 9, n_new: int = 20_000) -> dict[str, float]:
    """The log loss on new games at random, after rounds in which players met others with the same score."""
    ability = rng.normal(size=size)

    def play(first: np.ndarray, second: np.ndarray) -> pd.DataFrame:
        won = rng.logistic(size=len(first)) < ability[first] - ability[second]
        return pd.DataFrame({"first": first, "second": second, "won": won})

    points = np.zeros(size)
    played = []
    for _ in range(rounds):
        order = np.lexsort((rng.random(size), -points))
        games = play(order[::2], order[1::2])
        points[np.where(games["won"], games["first"], games["second"])] += 1
        played.append(games)
    tournament = pd.concat(played, ignore_index=True)
    first = rng.integers(size, size=n_new)
    new = play(first, (first + rng.integers(1, size, size=n_new)) % size)

    random = ps.BradleyTerry.from_formula("won ~ random(item)", tournament, pair=("first", "second"))
    free = ps.BradleyTerry.from_formula("won ~ item", tournament, pair=("first", "second"))
    fits = {"random(item)": random.fit(progress=False)}
    fits |= {f"ridge={rule!r}": free.fit(ridge=rule, progress=False) for rule in ("ml", "cv", "aic")}
    return {name: result.evaluate(new)["log_loss"] for name, result in fits.items()}


def main(replicates: int) -> None:
    print(f"Coverage of 95% intervals in {replicates} seasons")
    for name, scenario in SCENARIOS.items():
        seasons = pd.DataFrame([covered(scenario, np.random.default_rng(seed)) for seed in range(replicates)])
        print(f"{name:18}", *(f"{kind} {share:.1%}" for kind, share in seasons.mean().items()), sep="  ", flush=True)
    print("Log loss after a Swiss tournament, the mean of three")
    print(pd.DataFrame([swiss_losses(np.random.default_rng(seed)) for seed in range(3)]).mean().round(3).to_string())


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
