"""What random terms add to a table of all pairs: each pair's own effect, and the uncertainty of η."""

import numpy as np
from scipy import sparse

from pairstat._typing import Floats, Ints
from pairstat.formula.design import Design
from pairstat.formula.parsing import MATCHUP
from pairstat.inference.abilities import Abilities
from pairstat.results.forecasts import Predictor


def random_part_of_pairs(predictor: Predictor, abilities: Abilities, chosen: Ints) -> tuple[Floats, Floats]:
    """Between each two of some items: the effect of ``random(matchup)``, and the SD of η that random terms leave."""
    random = predictor.random
    assert random is not None
    assert abilities.design is not None
    rows = abilities.design[chosen].to_sparse()
    variances = _of_differences(random.conditional_covariance(rows))
    effects = np.zeros_like(variances)

    formula = predictor.formula
    for term in formula.random_terms:
        if list(term.factors) != [MATCHUP] or term.slopes:
            continue
        # A pair that has not met has a fresh draw.
        variances += random.sds[term.name] ** 2
        place = np.full(len(formula.items), -1)
        place[chosen] = np.arange(len(chosen))
        # A pair's effect favours its item with the lower code.
        low, high = place[np.array(np.divmod(term.cells, len(formula.items)))]
        met = np.flatnonzero((low >= 0) & (high >= 0))
        if not len(met):
            continue
        low = low[met]
        high = high[met]
        columns = formula.spans[term.name].start + met
        effects[low, high] = predictor.coefficients[columns]
        own = sparse.csr_array((np.ones(len(met)), (np.arange(len(met)), columns)), shape=(len(met), rows.shape[1]))
        variances[low, high] = random.conditional_variances(Design.of_sparse(rows[low] - rows[high] + own))
        variances[high, low] = variances[low, high]

    if abilities.fresh:
        fresh = random.fresh_covariance({name: loadings[chosen] for name, loadings in abilities.fresh.items()})
        variances += _of_differences(np.asarray(fresh))
    return effects - effects.T, np.sqrt(np.maximum(variances, 0))


def _of_differences(covariance: Floats) -> Floats:
    """var(a - b) = var(a) + var(b) - 2 cov(a, b)"""
    variances = covariance.diagonal()
    return np.asarray(variances[:, None] + variances - 2 * covariance)
