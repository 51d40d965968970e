"""What every reader of rankings produces: one (ranking, item, level) triple for each item that is listed."""

from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from pairstat._typing import Floats, Ints


class LongRows(NamedTuple):
    """The source rows of long data that belong to a ranking, and beside each the first row of that ranking."""

    rows: Ints
    first: Ints


@dataclass(frozen=True, kw_only=True)
class Placings:
    """Rankings as they were read, in any order and not yet checked."""

    source: pd.DataFrame
    items: pd.Index
    unranked: str | None

    # One value a triple. A lower level is better, and equal levels tie. A negative entry is no item.
    owner: Ints
    entries: Ints
    level: Floats | Ints

    # One value a ranking: its weight (NaN if missing), its name, and its first row of the source.
    weights: Floats
    names: pd.Index
    rows: Ints

    dropped: dict[str, int] = field(default_factory=dict)
    long: LongRows | None = None
