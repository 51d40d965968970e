"""Wald tests and normal intervals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from pairstat._typing import Floats
from pairstat.errors import check_level
from pairstat.summary import Summary, Table

# An eigenvalue of the scaled covariance below this is zero but for rounding: a constraint fixes that direction.
_ZERO_VARIANCE = 1e-12
# In a fixed direction, a scaled departure above this is no rounding error: the hypothesis contradicts the constraint.
_CONTRADICTION = 1e-4
# Of hypotheses of unit length, a combination that is shorter than this is a repetition, but for rounding.
_REPEATED = 1e-13


def critical_value(alpha: float) -> float:
    """The half-width of a two-sided normal interval, in standard errors."""
    check_level(alpha)
    return float(-special.ndtri(alpha / 2))


def z_scores(estimate: Floats, error: Floats) -> Floats:
    """Estimates over their errors; NaN for one that a constraint fixes."""
    return np.asarray(np.divide(estimate, error, out=np.full(np.shape(estimate), np.nan), where=error > 0))


def two_sided(z: Floats) -> Floats:
    """Normal p-values, 2 Φ(-|z|)."""
    return np.asarray(2 * special.ndtr(-np.abs(z)))


@dataclass(frozen=True, repr=False)
class ContrastResults:
    """Linear combinations of the parameters, each tested against its own null value.

    Attributes
    ----------
    effect : ndarray
        The estimate of each combination.
    sd : ndarray
        Its standard error.
    null : ndarray
        Its value under the null hypothesis.
    names : pandas.Index
        Its label.
    """

    effect: Floats
    sd: Floats
    null: Floats
    names: pd.Index

    @property
    def tvalue(self) -> Floats:
        """The z statistics."""
        return z_scores(self.effect - self.null, self.sd)

    statistic = tvalue

    @property
    def pvalue(self) -> Floats:
        """Two-sided p-values."""
        return two_sided(self.tvalue)

    def conf_int(self, alpha: float = 0.05) -> Floats:
        """One row of lower and upper limits for each combination."""
        half_widths = critical_value(alpha) * self.sd
        return np.column_stack([self.effect - half_widths, self.effect + half_widths])

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The tests as a frame."""
        lower, upper = self.conf_int(alpha).T
        columns = {
            "coef": self.effect,
            "std err": self.sd,
            "z": self.tvalue,
            "P>|z|": self.pvalue,
            f"[{alpha / 2:g}": lower,
            f"{1 - alpha / 2:g}]": upper,
        }
        return pd.DataFrame(columns, index=self.names)

    def summary(self, alpha: float = 0.05) -> Summary:
        """The tests as a table."""
        return Summary("Test for constraints", [], [Table("", self.summary_frame(alpha), None)], [])

    def __repr__(self) -> str:
        return self.summary().as_text()


@dataclass(frozen=True)
class WaldTest:
    """A joint test, whose ``statistic`` is chi-squared on ``df`` degrees of freedom under the null hypothesis."""

    statistic: float
    pvalue: float
    df: int


def orthogonal_hypotheses(rows: Floats, departures: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """The same joint hypothesis, in rows that are orthogonal when each parameter is in units of its error.

    Rows about a raw year and its powers are nearly parallel, and their covariance would square that fault.
    """
    lengths = np.linalg.norm(rows * errors, axis=1)
    lengths[lengths == 0] = 1
    axes, singular_values, _ = np.linalg.svd(rows * errors / lengths[:, None], full_matrices=len(rows) > len(errors))
    is_distinct = np.pad(singular_values, (0, len(rows) - len(singular_values))) > _REPEATED
    combinations = axes.T / lengths
    return combinations @ rows * is_distinct[:, None], combinations @ departures


def wald_test(departures: Floats, covariance: Floats, scale: Floats) -> WaldTest:
    """Test that the departures d are all zero, by d'V⁺d on rank(V) degrees of freedom.

    Departures that the others or a constraint determine add no freedom. ``scale`` is the size that each one's standard
    error would have if its terms did not cancel; the rank is judged in those units.
    """
    scale = np.where(scale > 0, scale, 1)
    variances, axes = np.linalg.eigh(covariance / np.outer(scale, scale))
    # Along the principal axes the departures are uncorrelated.
    components = (departures / scale) @ axes
    is_free = variances > _ZERO_VARIANCE
    df = int(is_free.sum())
    contradicts = (np.abs(components[~is_free]) > _CONTRADICTION).any()
    if df == 0 or contradicts:
        raise ValueError(
            "The hypothesis cannot be tested: it is fixed by, or contradicts, a constraint of the model (abilities "
            "sum to zero), or there are too few clusters."
        )
    statistic = float(np.sum(components[is_free] ** 2 / variances[is_free]))
    return WaldTest(statistic=statistic, pvalue=float(special.chdtrc(df, statistic)), df=df)
