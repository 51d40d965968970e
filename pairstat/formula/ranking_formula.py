"""A formula over rankings in long form."""

from typing import Any

import numpy as np
import pandas as pd

from pairstat._typing import Label
from pairstat.base.expressions import ITEM, Parsed, Scope, names_in
from pairstat.base.terms import ItemTable, Terms, item_variables
from pairstat.data import labels
from pairstat.data.columns import column, has_column
from pairstat.data.long_form import read_long
from pairstat.data.rankings import Rankings
from pairstat.data.tables import as_frame
from pairstat.errors import listing
from pairstat.formula.rows import LARGEST, evaluate, outside_subset, refuse_clashes


def learn(
    parsed: Parsed,
    scope: Scope,
    data: pd.DataFrame,
    item: Label,
    ranking: Label,
    item_data: pd.DataFrame | None,
    ascending: bool,
    unranked: str | None,
    weights: Any,
    subset: Any,
) -> tuple[Rankings, Terms, ItemTable | None]:
    """The rankings, the terms of their items' abilities, and the items' covariates."""
    frame = as_frame(data)
    if parsed.response is None:
        raise ValueError("The left-hand side must give each row's position, as in 'position ~ item'.")
    position = evaluate(parsed.response, scope, frame)
    outside = outside_subset(subset, scope, frame).get("outside the subset")
    rankings = read_long(
        frame,
        item=item,
        ranking=ranking,
        position=position,
        position_name=parsed.response,
        weights=weights,
        ascending=ascending,
        unranked=unranked,
        outside=outside,
    )
    if isinstance(subset, str) and subset == LARGEST:
        rankings = rankings.largest_component()
    items = rankings.items

    names = dict.fromkeys(name for term in parsed.terms for code in term if code != ITEM for name in names_in(code))
    table = None if item_data is None else ItemTable(item_data)
    in_table = {name for name in names if table is not None and name in table.frame.columns} - {ITEM}
    in_data = {name for name in names if name != ITEM and has_column(frame, name)}
    refuse_clashes({"item_data": in_table, "data": in_data - {item}})
    if in_data := in_data - in_table:
        covariates = _by_item(frame if outside is None else frame[~outside], item, items, sorted(in_data))
        if table is not None:
            covariates = covariates.assign(**{name: table.values(name, table.rows(items)).array for name in in_table})
        table = ItemTable(covariates)
    variables = item_variables(names, table, items, np.arange(len(items)))
    terms, _ = Terms.learn(
        parsed.terms, scope, variables, in_table | in_data, items, len(items), lambda v: (v == v[0]).all()
    )
    return rankings, terms, table


def _by_item(frame: pd.DataFrame, item: Label, items: pd.Index, names: list[str]) -> pd.DataFrame:
    """Columns of the long data that have one value for each item."""
    codes = labels.look_up(column(frame, item), items)
    grouped = frame.loc[codes >= 0, names].groupby(codes[codes >= 0])
    if varying := [name for name, counts in grouped.nunique().items() if counts.max() > 1]:
        raise ValueError(
            f"{listing(varying)} must have one value for each item: a ranking model takes item covariates only."
        )
    return grouped.first().set_axis(items)
