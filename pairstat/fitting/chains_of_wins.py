"""Free abilities have a finite estimate just when each item reaches each other by a chain of wins (Ford, 1957)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pairstat._kernels.graphs import surely_connected
from pairstat._typing import Ints, Label
from pairstat.data.graph import components
from pairstat.errors import NoFiniteEstimateError, listing
from pairstat.likelihoods.base import Record

# With fewer observations than this, there may be no fold from which to choose a ridge.
_LEAST_FOR_CROSS_VALIDATION = 10


@dataclass(frozen=True)
class Remedies:
    """Which of the ways out a model has, so that an error offers none that would fail.

    Attributes
    ----------
    container : str
        What the user would call the data.
    has_unseen_orders : bool
        Whether rankings have ties. Those hide orders, so the estimate may exist without the chains.
    """

    container: str = "comparisons"
    has_firth: bool = False
    has_unseen_orders: bool = False
    has_random: bool = False
    has_ridge: bool = True

    def shrinking(self, nobs: float) -> list[str]:
        """The ways to shrink the abilities, best first."""
        offers = ["write random(item) in place of item in from_formula"] if self.has_random else []
        if self.has_ridge:
            offers.append("use fit(ridge='cv')" if nobs >= _LEAST_FOR_CROSS_VALIDATION else "use fit(ridge=1)")
        return offers


def require_chains_of_wins(items: pd.Index, record: Record, remedies: Remedies, nobs: float) -> None:
    """Raise, naming the items, unless there are such chains. A tie links both ways."""
    size = len(items)
    if surely_connected(size, record.first, record.second, record.counts):
        return
    won, tied, lost = record.counts > 0
    winners = np.concatenate([record.first[won | tied], record.second[lost | tied]])
    losers = np.concatenate([record.second[won | tied], record.first[lost | tied]])
    strong = components(size, winners, losers)
    if not strong.any():
        return

    has_won = np.bincount(winners, minlength=size) > 0
    has_lost = np.bincount(losers, minlength=size) > 0
    never_lost = items[has_won & ~has_lost].tolist()
    never_won = items[has_lost & ~has_won].tolist()
    groups = _members(components(size, winners, losers, "weak"), items)
    linked = _members(strong, items)

    verb = "may not" if remedies.has_unseen_orders else "does not"
    lines = [f"The maximum likelihood estimate {verb} exist: not every item reaches every other by a chain of wins."]
    if len(groups) > 1:
        shown = "; ".join(f"{len(group):,} ({listing(group, 4)})" for group in groups[:6])
        lines.append(f"The {size:,} items form {len(groups):,} groups that never met, of sizes {shown}.")
    if never_lost:
        lines.append(f"{len(never_lost):,} never lost: {listing(never_lost)}.")
    if never_won:
        lines.append(f"{len(never_won):,} never won: {listing(never_won)}.")
    if len(lines) == 1:
        beaten = strong[losers][strong[winners] != strong[losers]]
        top = strong[~np.isin(strong, beaten)][0]
        lines.append(f"These never lost to the others: {listing(items[strong == top])}.")
    lines.append(f"The largest set with such chains has {len(linked[0]):,} of the {size:,} items.")

    offers = [f"To shrink the abilities, {' or '.join(remedies.shrinking(nobs))}"]
    if remedies.has_firth and len(groups) == 1:
        offers.append("or use fit(firth=True)")
    if len(linked[0]) > 1 and not remedies.has_unseen_orders:
        offers.append(
            "or keep that set, with subset='largest_component' in from_formula or with "
            f"{remedies.container}.largest_component()"
        )
    advice = "; ".join(offers) + "."
    if remedies.container == "rankings":
        advice += " To win is to be ranked before another item."
    facts = {"never_lost": never_lost, "never_won": never_won, "groups": groups, "components": linked}
    raise NoFiniteEstimateError("\n".join([*lines, advice]), facts)


def _members(component: Ints, items: pd.Index) -> list[list[Label]]:
    """The labels in each component, largest first."""
    order = np.argsort(component, kind="stable")
    starts = np.flatnonzero(np.diff(component[order])) + 1
    groups = [group.tolist() for group in np.split(items.to_numpy(dtype=object)[order], starts)]
    return sorted(groups, key=len, reverse=True)
