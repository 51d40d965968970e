"""Statistical models for paired comparisons and rankings."""

from pairstat import datasets
from pairstat.data.comparisons import Comparisons
from pairstat.data.preflib import read_preflib
from pairstat.data.rankings import Rankings
from pairstat.errors import ConvergenceWarning, DataWarning, NoFiniteEstimateError
from pairstat.paired.blade_chest import BladeChest, BladeChestResults
from pairstat.paired.bradley_terry import BradleyTerry, BradleyTerryResults
from pairstat.paired.cycles import Intransitivity, intransitivity
from pairstat.paired.general_intrans import GeneralIntrans, GeneralIntransResults
from pairstat.paired.naive import NaiveResults, NaiveWinRate
from pairstat.ranking.babington_smith import BabingtonSmith, BabingtonSmithResults
from pairstat.ranking.bradley_terry_mallows import BradleyTerryMallows, BradleyTerryMallowsResults
from pairstat.ranking.continuum_bs import ContinuumBS, ContinuumResults
from pairstat.ranking.distribution import RankingDistribution
from pairstat.ranking.mallows import Mallows, MallowsResults
from pairstat.ranking.plackett_luce import PlackettLuce, PlackettLuceResults
from pairstat.results.bootstrap import BootstrapResults
from pairstat.results.compare import compare
from pairstat.results.path import RegularizationPath
from pairstat.summary import Summary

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
