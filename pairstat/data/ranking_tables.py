"""Describing rankings before any model: tables of counts, mean ranks and the Condorcet winner."""

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._arrays import offsets_of, ranges, sums
from pairstat._kernels.orderings import precedence
from pairstat._typing import Floats
from pairstat.data.observations import SAME_TOTAL
from pairstat.data.ranked_lists import RankedLists
from pairstat.data.resampling import WHOLE_WITHIN
from pairstat.summary import Summary, Table


def rank_table(data: RankedLists) -> pd.DataFrame:
    """See `Rankings.to_ranks`."""
    shape = (len(data.weights), len(data.items))
    limits.require(shape[0] * shape[1], limits.DENSE_CELLS, "cells in a table of ranks")
    ranks = np.full(shape, np.nan)
    owner = data.owner()
    block_start, _ = data.block_bounds()
    ranks[owner, data.entries] = block_start - data.offsets[owner] + 1
    return pd.DataFrame(ranks, index=data.names, columns=data.items)


def contest_table(data: RankedLists) -> pd.DataFrame:
    """A row of ``winner``, ``loser``, ``weight`` and perhaps ``ranking`` for each pair whose order a ranking shows."""
    full = data.completed()
    # A ranking of weight 2.3 is three single rankings, of which the last weighs 0.3.
    copies = np.ceil(full.weights - WHOLE_WITHIN).astype(np.int64)
    is_single = copies.max() == 1 or copies @ (full.lengths() ** 2 / 2) <= limits.REPEATED_CONTESTS
    if is_single:
        last_copy = offsets_of(copies)[1:][copies > 0] - 1
        weights = np.ones(copies.sum())
        weights[last_copy] = (full.weights - copies + 1)[copies > 0]
        full = full.select(np.repeat(np.arange(len(copies)), copies)).reweighted(weights)
    # An entry beats all those from the end of its block to the end of its ranking.
    owner = full.owner()
    _, block_end = full.block_bounds()
    beaten = full.offsets[owner + 1] - block_end
    # Each contest takes a cell in the four columns and in the index.
    limits.require(5 * int(beaten.sum()), limits.DENSE_CELLS, "cells in a table of contests")
    winner = np.repeat(np.arange(len(owner)), beaten)
    loser = ranges(block_end, beaten)
    columns = {
        "winner": pd.Categorical.from_codes(full.entries[winner], data.items),
        "loser": pd.Categorical.from_codes(full.entries[loser], data.items),
        "weight": full.weights[owner[winner]],
    }
    if is_single:
        columns["ranking"] = owner[winner]
    return pd.DataFrame(columns)


def rank_counts(data: RankedLists) -> pd.DataFrame:
    """See `Rankings.rank_counts`."""
    size = len(data.items)
    limits.require(size * size, limits.DENSE_CELLS, "cells in a table of items by ranks")
    owner = data.owner()
    block_start, block_end = data.block_bounds()
    block_size = block_end - block_start
    # The order inside a block of m was not observed, so each of its items has each of its places with chance 1/m.
    share = data.weights[owner] / block_size
    top_place = block_start - data.offsets[owner]
    counts = np.zeros((size, size))
    # Round k gives each entry its share of the k-th place of its block, if the block has one.
    active = np.arange(len(owner))
    for step in range(int(block_size.max())):
        active = active[block_size[active] > step]
        np.add.at(counts, (data.entries[active], top_place[active] + step), share[active])
    return pd.DataFrame(counts, index=data.items, columns=pd.RangeIndex(1, size + 1, name="rank"), copy=False)


def pair_counts(data: RankedLists) -> Floats:
    """The weight of the rankings in which the row's item is seen before the column's."""
    size = len(data.items)
    limits.require(size * size, limits.DENSE_CELLS, "cells in a table of pairs")
    full = data.completed()
    before: Floats = precedence(full.entries, full.tied.view(np.uint8), full.offsets, full.weights, size)
    return before


def mean_ranks(data: RankedLists) -> Floats:
    """Each item's mean rank over the rankings in which it was on offer.

    Tied items have the mean of the places that they share. So have the items below a ballot of k out of p, whose
    places are k + 1 to p.
    """
    size = len(data.items)
    owner = data.owner()
    weights = data.weights[owner]
    block_start, block_end = data.block_bounds()
    # The mean of the places start + 1, ..., end, counted from the start of the ranking.
    rank = (block_start + block_end + 1) / 2 - data.offsets[owner]
    if data.unranked != "below":
        offered = sums(data.entries, weights, size)
        return sums(data.entries, weights * rank, size) / np.where(offered > 0, offered, np.nan)
    # Give every item the rank of the unlisted on every ballot, and then correct those that are listed.
    unlisted_rank = (data.lengths() + 1 + size) / 2
    corrections = sums(data.entries, weights * (rank - unlisted_rank[owner]), size)
    return (float(data.weights @ unlisted_rank) + corrections) / data.nobs


def _margins_over_the_rest(data: RankedLists, item: int) -> Floats:
    """For each other item, the weight of the rankings that put ``item`` before it, less that of the reverse."""
    size = len(data.items)
    owner = data.owner()
    block_start, _ = data.block_bounds()
    # The item's own block in each ranking: after all the others if it is unlisted below, and NaN if it is absent.
    own = np.full(len(data.weights), np.inf if data.unranked == "below" else np.nan)
    is_item = data.entries == item
    own[owner[is_item]] = block_start[is_item]
    weights = data.weights[owner]
    # The sign is 1 for an entry in a later block, -1 in an earlier one, and 0 in the same.
    margins = sums(data.entries, weights * np.nan_to_num(np.sign(block_start - own[owner])), size)
    if data.unranked == "below":
        # Where it is listed, it also beats every item that is not.
        is_listed = np.isfinite(own)
        margins += float(data.weights @ is_listed) - sums(data.entries, weights * is_listed[owner], size)
    return margins


def condorcet_winner(data: RankedLists, mean_rank: Floats) -> int | None:
    """The item that a majority puts before each other item, if there is one. The best mean rank is tried first.

    Only the items that a candidate does not beat can be the winner in its place, so a few passes over the data are
    enough and no table of all pairs is needed.
    """
    remaining = np.ones(len(data.items), dtype=bool)
    # A margin that is only rounding in the weights is a draw.
    least_margin = SAME_TOTAL * data.nobs
    while remaining.any():
        candidate = int(np.flatnonzero(remaining)[np.argmin(np.nan_to_num(mean_rank[remaining], nan=np.inf))])
        margins = _margins_over_the_rest(data, candidate)
        if np.count_nonzero(margins > least_margin) == len(remaining) - 1:
            return candidate
        # The winner, if there is one, beats this candidate.
        remaining &= margins < -least_margin
    return None


def summarise(data: RankedLists) -> Summary:
    """See `Rankings.summary`."""
    size = len(data.items)
    lengths = data.lengths()
    owner = data.owner()
    weights = data.weights[owner]
    block_start, block_end = data.block_bounds()
    is_first = block_start == data.offsets[owner]
    first_choices = sums(data.entries, weights * is_first / (block_end - block_start), size)
    mean_rank = mean_ranks(data)
    columns = {
        "first choices": first_choices,
        "share": first_choices / data.nobs,
        "listed": sums(data.entries, weights, size),
        "mean rank": mean_rank,
    }
    by_item = pd.DataFrame(columns, index=data.items).sort_values("mean rank", kind="stable")
    counts = sums(lengths, data.weights)
    by_length = pd.DataFrame({"rankings": counts, "share": counts / data.nobs}).rename_axis("length")[counts > 0]

    notes = ["Mean rank: 1 is best, and tied items have the mean of the places that they share."]
    is_short = data.weights[lengths < size].any()
    is_undecided = is_short and data.unranked is None
    if is_short and data.unranked == "below":
        notes[0] += " The items that a ballot leaves out share its last places."
    elif is_short:
        notes[0] += " It is taken over the rankings that list the item."
    if data.tied.any():
        notes.append("Items that tie for first place share that first choice equally.")
    if is_undecided:
        winner = "unknown"
        notes.append("The Condorcet winner depends on what leaving an item out means: read the data with unranked=.")
    else:
        found = condorcet_winner(data, mean_rank)
        winner = "none" if found is None else str(data.items[found])
        notes.append("A Condorcet winner is ranked before each other item more often than after it.")
    header = [("Rankings", data.nobs), ("Items", size), ("Kind", data.kind()), ("Condorcet winner", winner)]
    tables = [
        Table("Items, by mean rank", _whole_counts(by_item)),
        Table("Lengths: the number of items listed", _whole_counts(by_length)),
    ]
    return Summary("Rankings", header, tables, notes + data.removal_notes())


def _whole_counts(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its counts as integers where they are whole, so that they print as such."""
    counts = table.columns.difference(["share", "mean rank"])
    return table.astype({name: np.int64 for name in counts if (table[name] % 1 == 0).all()})
