"""Wald tests and normal intervals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from pairstat._typing import Floats
from pairstat.errors import check_level
from pairstat.summary import Summary, Table


def critical_value(alpha: float) -> float:
    """The half-width of a two-sided normal interval, in standard errors."""
    check_level(alpha)
    return float(-special.ndtri(alpha / 2))


def z_scores(estimate: Floats, error: Floats) -> Floats:
    """Estimates over their errors; NaN for one that a constraint fixes."""
    return np.asarray(np.divide(estimate, error, out=np.full(np.shape(estimate), np.nan), where=error > 0))


def two_sided(z: Floats) -> Floats:
    """Normal p-values."""
    return np.asarray(2 * special.ndtr(-np.abs(z)))


@dataclass(frozen=True, repr=False)
class ContrastResults:
    """Linear combinations of the parameters, each tested against its own null value."""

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
        return np.asarray(self.effect[:, None] + np.outer(self.sd, [-1, 1]) * critical_value(alpha))

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The tests as a frame."""
        lower, upper = self.conf_int(alpha).T
        columns = {"coef": self.effect, "std err": self.sd, "z": self.tvalue, "P>|z|": self.pvalue}
        return pd.DataFrame(columns | {f"[{alpha / 2:g}": lower, f"{1 - alpha / 2:g}]": upper}, index=self.names)

    def summary(self, alpha: float = 0.05) -> Summary:
        """The tests as a table."""
        return Summary("Test for constraints", [], [Table("", self.summary_frame(alpha), None)], [])

    def __repr__(self) -> str:
        return self.summary().as_text()


@dataclass(frozen=True)
class WaldTest:
    """A joint chi-squared test."""

    statistic: float
    pvalue: float
    df: int


def wald_test(departures: Floats, covariance: Floats, scale: Floats) -> WaldTest:
    """Test that the departures are all zero. Those that the others or a constraint determine add no freedom."""
    scale = np.where(scale > 0, scale, 1)
    values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    kept = values > 1e-12
    along = (departures / scale) @ vectors
    if not kept.any() or np.abs(along[~kept]).max(initial=0) > 1e-4:
        raise ValueError(
            "The hypothesis cannot be tested: it is fixed by, or contradicts, a constraint of the model (abilities "
            "sum to zero), or there are too few clusters."
        )
    statistic = float(np.sum(along[kept] ** 2 / values[kept]))
    return WaldTest(statistic, float(special.chdtrc(kept.sum(), statistic)), int(kept.sum()))
