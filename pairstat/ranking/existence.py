"""Quick signs that pairs without a penalty have no finite estimate."""

import numpy as np
import pandas as pd

from pairstat._typing import Bools
from pairstat.errors import NoFiniteEstimateError, listing
from pairstat.likelihoods.babington_smith.likelihood import ThetaLikelihood

_REMEDY = "ContinuumBS(...).fit() penalises the pairs, and BradleyTerryMallows has none."


def why_not_finite(
    likelihood: ThetaLikelihood, items: pd.Index, is_free: Bools, has_ties: bool
) -> NoFiniteEstimateError | None:
    """Among the free pairs: one that was seen one way only, or three that no ranking goes against twice."""
    before, sets = likelihood.before, likelihood.sets
    lead = f"The Babington Smith estimate {'may not' if has_ties else 'does not'} exist"
    is_free = is_free & likelihood.offered
    first, second = np.nonzero((before == 0) & is_free & ((before.T > 0) | np.tri(len(items), dtype=bool)))
    if len(first):
        pairs = list(zip(items[second].tolist(), items[first].tolist(), strict=True))
        message = f"{lead}: in these pairs the second item was never seen before the first: {listing(pairs, 5)}."
        return NoFiniteEstimateError(f"{message} {_REMEDY}", {"pairs": pairs})
    if len(sets) > 1 and likelihood.sampled is None:
        # An exact fit sees the divergence for itself.
        return None
    owner = np.repeat(np.arange(len(sets)), sets.sizes)
    for item in np.flatnonzero(is_free.any(axis=1)):
        # A ranking of three items must go against one link of a cycle through them.
        least = -sets.select(owner[sets.members == item]).together()
        against = before[:, item, None] + before.T + before[item]
        is_tight = (against <= least * (1 + 1e-12)) & is_free & is_free[item] & is_free[item, :, None]
        if len(tight := np.argwhere(is_tight)):
            a, b, c = items[[item, *tight[0]]].tolist()
            message = f"{lead}: every ranking agrees with two of {a!r} > {b!r}, {b!r} > {c!r} and {c!r} > {a!r}."
            return NoFiniteEstimateError(f"{message} {_REMEDY}", {"pairs": [(a, b), (b, c), (c, a)]})
    return None
