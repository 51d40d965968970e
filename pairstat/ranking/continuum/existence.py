"""Quick signs that pairs without a penalty have no finite estimate."""

import numpy as np
import pandas as pd

from pairstat._typing import Bools, Label
from pairstat.errors import listing
from pairstat.likelihoods.babington_smith.likelihood import ThetaLikelihood

# Counts that differ by less than this share are equal but for rounding.
_ROUNDING = 1e-12

Pair = tuple[Label, Label]


def why_not_finite(likelihood: ThetaLikelihood, items: pd.Index, is_free: Bools) -> tuple[str, list[Pair]] | None:
    """Among the free pairs: those that were seen one way only, or three that no ranking goes against twice."""
    before = likelihood.before
    is_free = is_free & likelihood.offered
    # A pair that was seen in neither order is listed once.
    is_listed = (before.T > 0) | np.tri(len(items), dtype=bool)
    later, earlier = np.nonzero((before == 0) & is_free & is_listed)
    if len(later):
        pairs = list(zip(items[earlier].tolist(), items[later].tolist(), strict=True))
        return f"in these pairs the second item was never seen before the first: {listing(pairs, 5)}", pairs

    sets = likelihood.sets
    if len(sets) > 1 and likelihood.sampled is None:
        # An exact fit sees the divergence for itself.
        return None
    owner = np.repeat(np.arange(len(sets)), sets.sizes)
    for item in np.flatnonzero(is_free.any(axis=1)):
        # Every ranking of three items goes against at least one link of a cycle through them. If none goes against
        # two, the likelihood rises for ever as θ grows around that cycle.
        least = -sets.select(owner[sets.members == item]).together()
        against = before[:, item, None] + before.T + before[item]
        are_free = is_free & is_free[item] & is_free[item, :, None]
        tight = np.argwhere((against <= least * (1 + _ROUNDING)) & are_free)
        if len(tight):
            a, b, c = items[[item, *tight[0]]].tolist()
            reason = f"every ranking agrees with two of {a!r} > {b!r}, {b!r} > {c!r} and {c!r} > {a!r}"
            return reason, [(a, b), (b, c), (c, a)]
    return None
