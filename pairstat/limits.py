"""Limits on size. Past one, a call is refused before it allocates. docs/limits.md explains each."""

# Items in a table of all pairs, which then takes 200 MB.
DENSE_ITEMS = 5_000
# Parameters in a dense information or covariance matrix, which then takes 1.2 GB.
DENSE_PARAMS = 12_000
# Cells in any other dense table: 4 GB of doubles.
DENSE_CELLS = 500_000_000
# Items in a ranking for the exact normaliser, whose table has a double for every subset: 256 MiB.
EXACT_ITEMS = 25
# Items whose orderings are listed one by one: 12! is 479 million.
ENUMERATED_ITEMS = 12
# Items in the Babington Smith family, which has a parameter for every pair: 2 million.
PAIRWISE_ITEMS = 2_000
# Parameters in that family's information matrix: the pairs of about 100 items, and their abilities.
RANKING_PARAMS = 5_500
# Items in a Plackett-Luce tie above other items. Each node of its quadrature visits every pair of them.
TIED_ITEMS = 1_000
# Items in Plackett-Luce rank probabilities, which cost n² log n at each node.
LUCE_FIELD = 1_000
# The rank at which a low-rank fit stops growing, unless ``dim`` is given.
DEFAULT_RANK = 32
# The greatest ``dim`` of a low-rank model. Its forms have dim² parameters.
DIMENSIONS = 256
# Cycles in one table.
LISTED_CYCLES = 10_000_000
# Contests that weighted rankings may expand into, when each copy of a ranking has rows of its own.
REPEATED_CONTESTS = 20_000_000
# Items in one plot, each of which is named: a heat map of them is five feet wide.
PLOTTED_ITEMS = 500
# Fits on one path of penalties.
FITS = 100_000
# Items that a file's header may declare, since room is made for them before any ranking is read.
FILE_ITEMS = 1_000_000
# Observations, weights counted. Doubles hold whole numbers exactly up to 9e15.
OBSERVATIONS = 10**15


def require(size: float, limit: int, what: str, remedy: str = "") -> None:
    """Refuse a size that is past its limit."""
    if size > limit:
        raise ValueError(f"Too many {what}: {int(size):,}, and the limit is {limit:,}. {remedy}".strip())
