"""Which sets are summed exactly, and which are sampled."""

from dataclasses import dataclass

import numpy as np

from pairstat import limits
from pairstat.errors import check_choice
from pairstat.likelihoods.babington_smith.exact import Enumeration, Recursion, recursion_cost, table_cost
from pairstat.likelihoods.babington_smith.sets import Sets

NORMALIZERS = ("auto", "exact", "enumeration", "cd")
# "auto" is exact below the cost of one table of 23 items, which keeps a whole path to a minute or so.
AUTO_ITEMS = 22
# Beside sampled sets, the exact ones may cost this many steps, about as much as a sweep of the chains.
_BESIDE_CHAINS = 2e7
# Whatever they cost, sets this small are summed faster than they are sampled; and none larger than this is summed.
_ALWAYS_EXACT = 6
_LARGEST_BESIDE_CHAINS = 16
# One gradient of this many steps takes about a minute, and a fit takes many.
_MOST_STEPS = 10**11
_DESCRIPTIONS = {"exact": "exact (recursion)", "enumeration": "exact (enumeration)", "cd": "cd (sampled)"}


@dataclass(frozen=True)
class Normalizer:
    """The normaliser that runs: sets of up to ``largest_exact`` items are exact, and larger ones are sampled."""

    name: str
    largest_exact: int

    @classmethod
    def choose(cls, asked: str, sets: Sets, auto_items: int = AUTO_ITEMS) -> "Normalizer":
        """Settle ``"auto"`` by cost, and refuse at once what would not fit."""
        check_choice("normalizer", asked, NORMALIZERS)
        largest = int(sets.sizes.max(initial=0))
        if asked == "enumeration":
            has_exact = largest <= limits.EXACT_ITEMS and recursion_cost(sets) <= _MOST_STEPS
            remedy = "Use normalizer='exact' or normalizer='cd'." if has_exact else "Use normalizer='cd'."
            limits.require(largest, limits.ENUMERATED_ITEMS, "items in a ranking to enumerate", remedy)
            return cls(asked, largest)
        if asked == "exact" or (asked == "auto" and recursion_cost(sets) < table_cost(auto_items + 1)):
            remedy = "Use normalizer='cd', which samples."
            limits.require(largest, limits.EXACT_ITEMS, "items in a ranking for the exact normaliser", remedy)
            limits.require(recursion_cost(sets), _MOST_STEPS, "steps for the exact normaliser", remedy)
            return cls("exact", largest)
        # The smallest sets stay exact, as far as is affordable. The largest are sampled, as was asked or is needed.
        by_size = np.bincount(sets.sizes)[:largest]
        is_affordable = np.cumsum(by_size * table_cost(np.arange(len(by_size)))) <= _BESIDE_CHAINS
        largest_affordable = int(is_affordable.sum()) - 1
        return cls("cd", min(max(largest_affordable, _ALWAYS_EXACT), largest - 1, _LARGEST_BESIDE_CHAINS))

    def exact_part(self, sets: Sets) -> Enumeration | Recursion:
        """The normaliser of those ``sets`` that are summed exactly."""
        if self.name == "enumeration":
            return Enumeration(sets)
        return Recursion(sets if self.name == "exact" else sets.select(sets.sizes <= self.largest_exact))

    def sampled_part(self, sets: Sets) -> Sets | None:
        """Those ``sets`` that are sampled, if any are."""
        is_large = sets.sizes > self.largest_exact
        return sets.select(is_large) if self.name == "cd" and is_large.any() else None

    def __str__(self) -> str:
        return _DESCRIPTIONS[self.name]
