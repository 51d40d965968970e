"""Describing contests before any model: records, the table of wins, and who met whom."""

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._arrays import sums
from pairstat._typing import Floats
from pairstat.data import graph
from pairstat.data.contests import ContestCells
from pairstat.errors import listing
from pairstat.summary import Summary, Table, format_value

# The table of groups names this many items of each, which fit on one line.
_NAMED_MEMBERS = 3


def win_table(data: ContestCells) -> pd.DataFrame:
    """The wins of the row over the column, with a tie as half a win for each."""
    size = len(data.items)
    limits.require(size * size, limits.DENSE_CELLS, "cells in a table of wins", "See summary() for the records.")
    wins = np.zeros((size, size))
    np.add.at(wins, (data.first, data.second), data.weights * data.share)
    np.add.at(wins, (data.second, data.first), data.weights * (1 - data.share))
    return pd.DataFrame(wins, index=data.items, columns=data.items, copy=False)


def records(data: ContestCells) -> pd.DataFrame:
    """Each item's ``won``, ``tied`` and ``lost``. A share that is not a half is split between won and lost."""
    size = len(data.items)
    ties = data.weights * (data.share == 0.5)
    wins = (data.weights - ties) * data.share
    losses = (data.weights - ties) * (1 - data.share)

    def total(as_first: Floats, as_second: Floats) -> Floats:
        return sums(data.first, as_first, size) + sums(data.second, as_second, size)

    columns = {"won": total(wins, losses), "tied": total(ties, ties), "lost": total(losses, wins)}
    return pd.DataFrame(columns, index=data.items)


def summarise(data: ContestCells) -> Summary:
    """See `Comparisons.summary`."""
    size = len(data.items)
    totals = data.totals()
    # A tie links its items both ways, since the models give each a share of the win.
    winners, losers = data.edges(ties=True)
    groups = graph.members(graph.components(size, winners, losers, "weak"), data.items)
    largest = int(graph.largest_component(size, winners, losers).sum())
    pairs_met = int(np.count_nonzero(sums(data.pairs.of_cell, data.weights)))
    header = [
        ("Contests", data.nobs),
        ("Items", size),
        ("Ties", totals.ties),
        ("Pairs that met", f"{pairs_met:,} of {size * (size - 1) // 2:,}"),
        ("Connected groups", len(groups)),
        ("Largest component", largest),
    ]

    record = records(data)
    record["games"] = record.sum(axis=1)
    record["win rate"] = (record["won"] + record["tied"] / 2) / record["games"]
    # Among equal rates, the longer record is the better evidence.
    record = record.sort_values(["win rate", "games"], ascending=False, kind="stable")
    tables = [Table("Records", record if totals.ties > 0 else record.drop(columns="tied"))]
    if len(groups) > 1:
        columns = {"items": map(len, groups), "members": (listing(group, _NAMED_MEMBERS) for group in groups)}
        by_group = pd.DataFrame(columns, index=pd.RangeIndex(1, len(groups) + 1))
        tables.append(Table("Groups that never met", by_group, tail=False))

    notes = [f"Outcome: {data.reading}; first / tie / second = {' / '.join(map(format_value, totals))}."]
    played = record[record["games"] > 0]
    for title, result in (("Unbeaten", "lost"), ("Without a win", "won")):
        without = played.index[played[result] == 0]
        if len(without):
            notes.append(f"{title}: {listing(without)}.")
    if largest < size:
        remedy = f", or keep the {largest:,} that do with .largest_component()" if largest > 1 else ""
        notes.append(
            "Not all items reach each other by chains of wins, so free abilities have no finite estimate. "
            f"Fit with a ridge{remedy}."
        )
    return Summary("Comparisons", header, tables, notes + data.removal_notes())
