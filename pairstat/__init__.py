"""Statistical models for paired comparisons and rankings."""

from pairstat import datasets
from pairstat.base.compare import compare
from pairstat.base.path import RegularizationPath
from pairstat.data.comparisons import Comparisons
from pairstat.data.preflib import read_preflib
from pairstat.data.rankings import Rankings
from pairstat.errors import ConvergenceWarning, DataWarning, NoFiniteEstimateError
from pairstat.paired.bradley_terry import BradleyTerry
from pairstat.ranking.babington_smith import BabingtonSmith
from pairstat.ranking.bradley_terry_mallows import BradleyTerryMallows
from pairstat.ranking.continuum import ContinuumBS
from pairstat.ranking.distribution import RankingDistribution
from pairstat.ranking.mallows import Mallows
from pairstat.ranking.plackett_luce import PlackettLuce
