"""Chains of wins: when free abilities have a finite estimate (Ford, 1957)."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pairstat._typing import Bools, Ints
from pairstat.errors import NoFiniteEstimateError, listing


def components(size: int, winners: Ints, losers: Ints, connection: str = "strong") -> Ints:
    """The number of each item's component."""
    graph = sparse.csr_array((np.ones(len(winners), dtype=bool), (winners, losers)), shape=(size, size))
    numbered: Ints = connected_components(graph, connection=connection)[1]
    return numbered


def largest_component(size: int, winners: Ints, losers: Ints) -> Bools:
    """Which items are in the largest strong component; of equals, the one with the earliest item."""
    numbered = components(size, winners, losers)
    kept: Bools = numbered == numbered[np.bincount(numbered)[numbered].argmax()]
    return kept


def _members(numbered: Ints, items: pd.Index) -> list[list[object]]:
    order = np.argsort(numbered, kind="stable")
    labels = items.to_numpy(dtype=object)[order]
    groups = [group.tolist() for group in np.split(labels, np.flatnonzero(np.diff(numbered[order])) + 1)]
    return sorted(groups, key=len, reverse=True)


def require_chains_of_wins(items: pd.Index, winners: Ints, losers: Ints, lead: str, remedy: str) -> None:
    """Raise, naming the items, unless each reaches each other by a chain of wins."""
    size = len(items)
    if not (strong := components(size, winners, losers)).any():
        return
    won, lost = np.bincount(winners, minlength=size) > 0, np.bincount(losers, minlength=size) > 0
    facts = {
        "never_lost": items[won & ~lost].tolist(),
        "never_won": items[lost & ~won].tolist(),
        "groups": _members(components(size, winners, losers, "weak"), items),
        "components": _members(strong, items),
    }
    lines = [f"{lead}: not every item reaches every other by a chain of wins."]
    if len(groups := facts["groups"]) > 1:
        shown = "; ".join(f"{len(group):,} ({listing(group, 4)})" for group in groups[:6])
        lines.append(f"The {size:,} items form {len(groups):,} groups that never met, of sizes {shown}.")
    lines += [
        f"{len(facts[key]):,} never {verb}: {listing(facts[key])}."
        for key, verb in (("never_lost", "lost"), ("never_won", "won"))
        if facts[key]
    ]
    if len(lines) == 1:
        beaten = strong[losers][strong[winners] != strong[losers]]
        top = items[strong == strong[~np.isin(strong, beaten)][0]]
        lines.append(f"These never lost to the others: {listing(top)}.")
    lines.append(f"The largest set with such chains has {len(facts['components'][0]):,} of the {size:,} items.")
    raise NoFiniteEstimateError("\n".join([*lines, remedy]), facts)
