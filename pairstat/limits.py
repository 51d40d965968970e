"""Limits on size. Past one, a call is refused before it allocates. docs/limits.md explains each."""

DENSE_ITEMS = 5_000
DENSE_PARAMS = 12_000
DENSE_CELLS = 500_000_000
EXACT_ITEMS = 25
ENUMERATED_ITEMS = 12
PAIRWISE_ITEMS = 2_000
RANKING_PARAMS = 5_500
TIED_ITEMS = 1_000
LUCE_FIELD = 1_000
DEFAULT_RANK = 32
DIMENSIONS = 256
LISTED_CYCLES = 10_000_000
REPEATED_CONTESTS = 20_000_000
FITS = 100_000
FILE_ITEMS = 1_000_000
OBSERVATIONS = 10**15


def require(size: float, limit: int, what: str, remedy: str = "") -> None:
    """Refuse a size that is past its limit."""
    if size > limit:
        raise ValueError(f"Too many {what}: {int(size):,}, and the limit is {limit:,}. {remedy}".strip())
