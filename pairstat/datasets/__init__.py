"""Small published tables.

They were reshaped from the R packages BradleyTerry2 and mlogit; the figures are their authors' published data.
"""

from importlib.resources import files

import pandas as pd

__all__ = ["load_baseball", "load_citations", "load_game_platforms", "load_icehockey", "load_lizards"]


def _load(name: str) -> pd.DataFrame:
    with files(__name__).joinpath(f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)


def load_baseball() -> pd.DataFrame:
    """The 1987 American League East: ``home_wins`` and ``away_wins`` by ``home_team`` and ``away_team``.

    Source: Agresti (2002), *Categorical Data Analysis*, p. 438.
    """
    return _load("baseball")


def load_citations() -> pd.DataFrame:
    """Citations between four statistics journals; ``win1`` counts those of ``journal1`` by ``journal2``.

    Source: Stigler (1994), *Statistical Science* 9, 94-108.
    """
    return _load("citations")


def load_icehockey() -> pd.DataFrame:
    """The 2009-10 season of US college men's ice hockey, one game a row.

    ``result`` is the visitor's (1, 0.5 or 0); ``home_ice`` is 1 where the opponent was at home.

    Source: collegehockeystats.net, via Turner and Firth's BradleyTerry2.
    """
    return _load("icehockey")


def load_lizards() -> tuple[pd.DataFrame, pd.DataFrame]:
    """91 contests between 75 male flat lizards (``winner``, ``loser``); and four measurements, indexed by lizard.

    Source: Whiting et al. (2006), *Animal Behaviour* 72, 353-363.
    """
    return _load("lizard_contests"), _load("lizards").set_index("lizard")


def load_game_platforms() -> pd.DataFrame:
    """91 people's ranks (1 is best) of six gaming platforms, one column a platform.

    Source: Fok, Paap and van Dijk (2012), *Journal of Applied Econometrics* 27, 831-846.
    """
    return _load("game_platforms")
