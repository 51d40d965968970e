"""Comparing abilities: quasi variances, all pairwise contrasts, and intervals for ranks."""

import numpy as np
import pandas as pd
from scipy import special

from pairstat._solvers.krylov import conjugate_gradients, leading_eigenvectors
from pairstat._threads import run_all
from pairstat._typing import Floats
from pairstat.errors import check_choice, check_level
from pairstat.inference.hypotheses import critical_value, two_sided, z_scores

# Simulating the largest of all the contrasts costs draws × items²; past this, Šidák's bound is nearly as tight.
SIMULATED_ITEMS = 300
_DRAWS = 5_000


def contrast_variances(covariance: Floats) -> Floats:
    """The variance of every difference."""
    own = covariance.diagonal()
    variances = -2 * covariance
    variances += own
    variances += own[:, None]
    return np.maximum(variances, 0, out=variances)


def quasi_variances(covariance: Floats) -> Floats:
    """Firth and de Menezes' q, which minimises Σ (log(q_j + q_k) - log var(a_j - a_k))². NaN if there is none."""
    size = len(covariance)
    variances = contrast_variances(covariance)
    if size == 2:
        return np.full(2, variances[0, 1] / 2)
    np.fill_diagonal(variances, np.inf)
    smallest = variances.min(axis=1)
    if smallest.min() <= 1e-12 * covariance.diagonal().max():
        return np.full(size, np.nan)
    np.fill_diagonal(variances, 0)
    totals = variances.sum(axis=1)
    quasi = np.maximum((totals - totals.sum() / (2 * size - 2)) / (size - 2), smallest / 20)
    np.fill_diagonal(variances, 1)

    weights = np.empty((size, size))

    def misfit(quasi: Floats) -> tuple[float, Floats]:
        """The loss and minus half its gradient. It leaves Gauss and Newton's matrix in ``weights``."""

        def part(start: int) -> tuple[float, Floats]:
            rows = slice(start, start + 32)
            inverse = quasi[rows, None] + quasi
            np.fill_diagonal(inverse[:, start:], 1)
            np.reciprocal(inverse, out=inverse)
            residual, squares = np.log(variances[rows] * inverse), np.square(inverse, out=weights[rows])
            np.fill_diagonal(squares[:, start:], 0)
            np.fill_diagonal(squares[:, start:], squares.sum(axis=1))
            return float(np.vdot(residual, residual)), np.einsum("jk,jk->j", residual, inverse)

        losses, slopes = zip(*run_all(part, range(0, size, 32), 5 * size**2), strict=True)
        return sum(losses), np.concatenate(slopes)

    loss, slope = misfit(quasi)
    for _ in range(200):
        # The matrix is a diagonal plus nearly one dyad, which conjugate gradients solve in a few steps.
        step = conjugate_gradients(weights.__matmul__, weights.diagonal().__rtruediv__, slope, 1e-4)
        while np.abs(step / smallest).max() > 1e-7:
            if np.partition(quasi + step, 1)[:2].sum() > 0 and (trial := misfit(quasi + step))[0] <= loss:
                break
            step /= 2
        else:
            break
        quasi, (loss, slope) = quasi + step, trial
    return np.asarray(quasi)


def worst_errors(covariance: Floats, quasi: Floats) -> tuple[float, float]:
    """The least and greatest relative error of a standard error from quasi variances, over all contrasts."""
    if not (quasi > 0).all():
        return np.nan, np.nan
    # In units of the quasi errors, contrasts are the vectors orthogonal to `total`, and ought to have variance 1.
    scale = quasi**-0.5
    total = scale / np.linalg.norm(scale)

    def excess(vector: Floats) -> Floats:
        contrast = vector - (vector @ total) * total
        product = scale * (covariance @ (scale * contrast))
        return np.asarray(product - (product @ total) * total - contrast)

    most = leading_eigenvectors(excess, len(quasi), 1, 1e-3)[0][0]
    least = -leading_eigenvectors(lambda vector: -excess(vector), len(quasi), 1, 1e-3)[0][0]
    return float((1 + most) ** -0.5 - 1), float((1 + least) ** -0.5 - 1) if least > 1e-9 - 1 else np.inf


def _sidak(alpha: float, count: float) -> float:
    check_level(alpha)
    return critical_value(float(-np.expm1(np.log1p(-alpha) / count)))


def all_contrasts(
    items: pd.Index, abilities: Floats, covariance: Floats, alpha: float, adjust: str | None
) -> pd.DataFrame:
    """Every difference of two abilities, the better item first."""
    check_choice("adjust", adjust, ("holm", "bonferroni", None))
    order = np.argsort(-abilities, kind="stable")
    better, worse = (order[side] for side in np.triu_indices(len(items), 1))
    difference = abilities[better] - abilities[worse]
    errors = np.sqrt(contrast_variances(covariance)[better, worse])
    z = z_scores(difference, errors)
    raw = two_sided(z)
    adjusted = raw * (1 if adjust is None else len(raw))
    if adjust == "holm":
        rising = np.argsort(raw)
        adjusted[rising] = np.maximum.accumulate(raw[rising] * np.arange(len(raw), 0, -1))
    reach = errors * _sidak(alpha, 1 if adjust is None else len(raw))
    index = pd.MultiIndex(levels=[items, items], codes=[better, worse], names=["first", "second"])
    columns = {"difference": difference, "se": errors, "z": z, "pvalue": np.minimum(adjusted, 1)}
    return pd.DataFrame(columns | {"lower": difference - reach, "upper": difference + reach}, index=index)


def normal_draws(covariance: Floats) -> Floats | None:
    """Seeded draws of the abilities' errors, unless there are too many items to use them."""
    if len(covariance) > SIMULATED_ITEMS:
        return None
    values, vectors = np.linalg.eigh(covariance)
    root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    return np.asarray(np.random.default_rng(0).standard_normal((_DRAWS, len(covariance))) @ root)


def rank_intervals(
    items: pd.Index, abilities: Floats, covariance: Floats, draws: Floats | None, alpha: float, simultaneous: bool
) -> pd.DataFrame:
    """Each item's rank lies between those surely above it and those surely below (Mogstad et al., 2024)."""
    size = len(items)
    errors = np.sqrt(contrast_variances(covariance))
    critical = np.full(size, _sidak(alpha, special.comb(size, 2) if simultaneous else size - 1))
    if draws is not None:
        scale = np.divide(1, errors, out=np.zeros_like(errors), where=errors > 0)
        largest = np.array([(np.abs(draws - draws[:, [item]]) * scale[item]).max(axis=1) for item in range(size)])
        critical[:] = np.quantile(largest.max(axis=0) if simultaneous else largest, 1 - alpha, axis=-1)
    lead = abilities[:, None] - abilities
    reach = critical[:, None] * errors + 1e-10
    columns = {
        "ability": abilities,
        "rank": 1 + (lead < -1e-10).sum(axis=1),
        "lower": 1 + (lead < -reach).sum(axis=1),
        "upper": size - (lead > reach).sum(axis=1),
    }
    return pd.DataFrame(columns, index=items).iloc[np.argsort(-abilities, kind="stable")]
