"""Chains of wins: when free abilities have a finite estimate.

They have one exactly when the directed graph of wins is strongly connected: Ford (1957), "Solution of a ranking
problem from binary comparisons", American Mathematical Monthly 64, 28-33.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pairstat._typing import Bools, Ints, Label
from pairstat.errors import NoFiniteEstimateError, listing

# A message shows this many groups, and this many items of each. The error's `facts` hold them all.
_SHOWN_GROUPS = 6
_SHOWN_MEMBERS = 4


def components(size: int, winners: Ints, losers: Ints, connection: str = "strong") -> Ints:
    """The number of each item's component. A "weak" one ignores who won."""
    graph = sparse.csr_array((np.ones(len(winners), dtype=bool), (winners, losers)), shape=(size, size))
    numbered: Ints = connected_components(graph, connection=connection)[1]
    return numbered


def largest_component(size: int, winners: Ints, losers: Ints) -> Bools:
    """Which items are in the largest strong component; of equals, the one with the earliest item."""
    numbered = components(size, winners, losers)
    size_of_own = np.bincount(numbered)[numbered]
    kept: Bools = numbered == numbered[size_of_own.argmax()]
    return kept


def members(numbered: Ints, items: pd.Index) -> list[list[Label]]:
    """The labels of each component's items, the largest component first."""
    order = np.argsort(numbered, kind="stable")
    labels = items.to_numpy(dtype=object)[order]
    starts = np.flatnonzero(np.diff(numbered[order])) + 1
    return sorted((group.tolist() for group in np.split(labels, starts)), key=len, reverse=True)


def require_chains_of_wins(items: pd.Index, winners: Ints, losers: Ints, lead: str, remedy: str) -> None:
    """Raise, naming the items, unless each reaches each other by a chain of wins."""
    size = len(items)
    strong = components(size, winners, losers)
    if not strong.any():
        return
    won = np.bincount(winners, minlength=size) > 0
    lost = np.bincount(losers, minlength=size) > 0
    never_lost = items[won & ~lost].tolist()
    never_won = items[lost & ~won].tolist()
    groups = members(components(size, winners, losers, "weak"), items)
    strong_groups = members(strong, items)

    causes = []
    if len(groups) > 1:
        shown = "; ".join(f"{len(group):,} ({listing(group, _SHOWN_MEMBERS)})" for group in groups[:_SHOWN_GROUPS])
        causes.append(f"The {size:,} items form {len(groups):,} groups that never met, of sizes {shown}.")
    if never_lost:
        causes.append(f"{len(never_lost):,} never lost: {listing(never_lost)}.")
    if never_won:
        causes.append(f"{len(never_won):,} never won: {listing(never_won)}.")
    if not causes:
        # The wins between strong components form no cycle, so one component was never beaten from outside.
        beaten = strong[losers][strong[winners] != strong[losers]]
        unbeaten = strong[~np.isin(strong, beaten)][0]
        causes.append(f"These never lost to the others: {listing(items[strong == unbeaten])}.")
    lines = [
        f"{lead}: not every item reaches every other by a chain of wins.",
        *causes,
        f"The largest set with such chains has {len(strong_groups[0]):,} of the {size:,} items.",
        remedy,
    ]
    facts = {"never_lost": never_lost, "never_won": never_won, "groups": groups, "components": strong_groups}
    raise NoFiniteEstimateError("\n".join(lines), facts)
