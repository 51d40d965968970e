"""Statistical models for paired comparisons and rankings."""

import importlib
from typing import TYPE_CHECKING

from pairstat import datasets
from pairstat.data.comparisons import Comparisons
from pairstat.errors import ConvergenceWarning, DataWarning, NoFiniteEstimateError
from pairstat.paired.bradley_terry import BradleyTerry, BradleyTerryResults
from pairstat.results.bootstrap import BootstrapResults
from pairstat.results.compare import compare
from pairstat.results.path import RegularizationPath
from pairstat.summary import Summary

if TYPE_CHECKING:
    from pairstat.data.preflib import read_preflib
    from pairstat.data.rankings import Rankings
    from pairstat.paired.blade_chest import BladeChest, BladeChestResults
    from pairstat.paired.cycles import Intransitivity, intransitivity
    from pairstat.paired.general_intrans import GeneralIntrans, GeneralIntransResults
    from pairstat.paired.naive import NaiveResults, NaiveWinRate
    from pairstat.ranking.babington_smith import BabingtonSmith, BabingtonSmithResults
    from pairstat.ranking.bradley_terry_mallows import BradleyTerryMallows, BradleyTerryMallowsResults
    from pairstat.ranking.continuum_bs import ContinuumBS, ContinuumResults
    from pairstat.ranking.distribution import RankingDistribution
    from pairstat.ranking.mallows import Mallows, MallowsResults
    from pairstat.ranking.plackett_luce import PlackettLuce, PlackettLuceResults

__version__ = "0.1.0"

__all__ = [
    "BabingtonSmith",
    "BabingtonSmithResults",
    "BladeChest",
    "BladeChestResults",
    "BootstrapResults",
    "BradleyTerry",
    "BradleyTerryMallows",
    "BradleyTerryMallowsResults",
    "BradleyTerryResults",
    "Comparisons",
    "ContinuumBS",
    "ContinuumResults",
    "ConvergenceWarning",
    "DataWarning",
    "GeneralIntrans",
    "GeneralIntransResults",
    "Intransitivity",
    "Mallows",
    "MallowsResults",
    "NaiveResults",
    "NaiveWinRate",
    "NoFiniteEstimateError",
    "PlackettLuce",
    "PlackettLuceResults",
    "RankingDistribution",
    "Rankings",
    "RegularizationPath",
    "Summary",
    "compare",
    "datasets",
    "intransitivity",
    "read_preflib",
]

# Loading every model would add half to the time to import, so these are loaded on first use (PEP 562).
_ON_FIRST_USE = {
    "data.preflib": ("read_preflib",),
    "data.rankings": ("Rankings",),
    "paired.blade_chest": ("BladeChest", "BladeChestResults"),
    "paired.cycles": ("Intransitivity", "intransitivity"),
    "paired.general_intrans": ("GeneralIntrans", "GeneralIntransResults"),
    "paired.naive": ("NaiveResults", "NaiveWinRate"),
    "ranking.babington_smith": ("BabingtonSmith", "BabingtonSmithResults"),
    "ranking.bradley_terry_mallows": ("BradleyTerryMallows", "BradleyTerryMallowsResults"),
    "ranking.continuum_bs": ("ContinuumBS", "ContinuumResults"),
    "ranking.distribution": ("RankingDistribution",),
    "ranking.mallows": ("Mallows", "MallowsResults"),
    "ranking.plackett_luce": ("PlackettLuce", "PlackettLuceResults"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _ON_FIRST_USE.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f"pairstat.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'pairstat' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
