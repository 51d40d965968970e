"""Rankings from long data whose positions have been evaluated already, as a formula's left-hand side is."""

import pandas as pd

from pairstat._typing import Bools, Label, PerRow
from pairstat.data.long_rows import NoPosition, long_placings
from pairstat.data.rankings import Rankings


def read_long(
    frame: pd.DataFrame,
    *,
    item: Label,
    ranking: Label,
    position: pd.Series,
    position_name: str,
    weights: PerRow | None,
    ascending: bool,
    unranked: str | None,
    no_position: NoPosition = None,
    outside: Bools | None = None,
) -> Rankings:
    """Read one row for each item of each ranking, exactly as `Rankings.from_long` does.

    ``position`` has one value a row, as the user gave it; messages call it ``position_name``. ``outside`` marks the
    rows that a subset leaves out.
    """
    placings = long_placings(
        frame,
        item=item,
        ranking=ranking,
        position=position,
        position_name=position_name,
        weights=weights,
        ascending=ascending,
        unranked=unranked,
        no_position=no_position,
        outside=outside,
    )
    return Rankings.from_placings(placings)
