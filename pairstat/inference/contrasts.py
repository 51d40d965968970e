"""Comparing abilities: all pairwise contrasts, and intervals for ranks."""

import numpy as np
import pandas as pd
from scipy import special

from pairstat._typing import Floats, Ints
from pairstat.errors import check_choice, check_level
from pairstat.inference.hypotheses import critical_value, two_sided, z_scores

# Simulating the largest of all the contrasts costs draws × items²; past this, Šidák's bound is nearly as tight.
SIMULATED_ITEMS = 300
# With so many draws, the level of a 95% interval has a Monte Carlo error of 0.3%.
_DRAWS = 5_000
# Abilities that are closer than this differ by the solver's error alone, and share a rank.
_TIED = 1e-10


def contrast_variances(covariance: Floats) -> Floats:
    """The variance of every difference: var(a_j - a_k) = V_jj + V_kk - 2 V_jk."""
    diagonal = covariance.diagonal()
    # In place, since the matrix may be large.
    variances = -2 * covariance
    variances += diagonal
    variances += diagonal[:, None]
    return np.maximum(variances, 0, out=variances)


def _sidak_critical_value(alpha: float, count: float) -> float:
    """The half-width at which ``count`` normal intervals all hold with probability at least 1 - alpha.

    Each has the level 1 - (1 - alpha)^(1 / count), whatever their correlations (Šidák, 1967).
    """
    check_level(alpha)
    return critical_value(float(-np.expm1(np.log1p(-alpha) / count)))


def _adjusted_pvalues(pvalues: Floats, adjust: str | None) -> Floats:
    """P-values that control the family-wise error rate, unless ``adjust`` is None."""
    count = len(pvalues)
    if adjust is None:
        return pvalues
    if adjust == "bonferroni":
        return np.minimum(count * pvalues, 1)
    # Holm (1979): the i-th smallest is multiplied by count - i + 1, and none may fall below an earlier one.
    rising = np.argsort(pvalues)
    adjusted = np.empty(count)
    adjusted[rising] = np.maximum.accumulate(pvalues[rising] * np.arange(count, 0, -1))
    return np.minimum(adjusted, 1)


def all_contrasts(
    items: pd.Index, abilities: Floats, covariance: Floats, alpha: float, adjust: str | None
) -> pd.DataFrame:
    """Every difference of two abilities, the better item first. With ``adjust``, the intervals are simultaneous."""
    check_choice("adjust", adjust, ("holm", "bonferroni", None))
    best_first = np.argsort(-abilities, kind="stable")
    earlier, later = np.triu_indices(len(items), 1)
    better = best_first[earlier]
    worse = best_first[later]

    differences = abilities[better] - abilities[worse]
    errors = np.sqrt(contrast_variances(covariance)[better, worse])
    z = z_scores(differences, errors)
    family_size = 1 if adjust is None else len(differences)
    half_widths = errors * _sidak_critical_value(alpha, family_size)
    columns = {
        "difference": differences,
        "se": errors,
        "z": z,
        "pvalue": _adjusted_pvalues(two_sided(z), adjust),
        "lower": differences - half_widths,
        "upper": differences + half_widths,
    }
    index = pd.MultiIndex(levels=[items, items], codes=[better, worse], names=["first", "second"])
    return pd.DataFrame(columns, index=index)


def normal_draws(covariance: Floats) -> Floats | None:
    """Seeded draws of the abilities' errors, one a row, unless there are too many items to use them."""
    if len(covariance) > SIMULATED_ITEMS:
        return None
    # The symmetric root exists for a singular covariance, and does not depend on the signs of the eigenvectors.
    values, vectors = np.linalg.eigh(covariance)
    root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    return np.asarray(np.random.default_rng(0).standard_normal((_DRAWS, len(covariance))) @ root)


def _rank_critical_values(errors: Floats, draws: Floats | None, alpha: float, simultaneous: bool) -> Floats:
    """For each item, the 1 - alpha quantile of the largest |z| among its contrasts, or among all if ``simultaneous``.

    ``errors`` holds the standard error of every contrast.
    """
    size = len(errors)
    if draws is None:
        family_size = special.comb(size, 2) if simultaneous else size - 1
        return np.full(size, _sidak_critical_value(alpha, family_size))

    check_level(alpha)
    reciprocals = np.divide(1, errors, out=np.zeros_like(errors), where=errors > 0)
    largest = np.empty((size, len(draws)))
    for item in range(size):
        largest[item] = (np.abs(draws - draws[:, [item]]) * reciprocals[item]).max(axis=1)
    if simultaneous:
        return np.full(size, np.quantile(largest.max(axis=0), 1 - alpha))
    return np.asarray(np.quantile(largest, 1 - alpha, axis=1))


def ranks(abilities: Floats) -> Ints:
    """One more than the number of better items."""
    return 1 + len(abilities) - np.searchsorted(np.sort(abilities), abilities + _TIED, side="right")


def rank_intervals(
    items: pd.Index, abilities: Floats, covariance: Floats, draws: Floats | None, alpha: float, simultaneous: bool
) -> pd.DataFrame:
    """Each item's rank lies between those surely above it and those surely below (Mogstad et al., 2024).

    ``draws`` are simulated errors of the abilities, one set a row. Without them, Šidák's bound is used.
    """
    errors = np.sqrt(contrast_variances(covariance))
    critical = _rank_critical_values(errors, draws, alpha, simultaneous)
    # Row j holds a_j - a_k, and the half-widths of item j's intervals for them.
    differences = abilities[:, None] - abilities
    half_widths = critical[:, None] * errors + _TIED
    surely_above = (differences < -half_widths).sum(axis=1)
    surely_below = (differences > half_widths).sum(axis=1)
    columns = {
        "ability": abilities,
        "rank": ranks(abilities),
        "lower": 1 + surely_above,
        "upper": len(items) - surely_below,
    }
    best_first = np.argsort(-abilities, kind="stable")
    return pd.DataFrame(columns, index=items).iloc[best_first]
