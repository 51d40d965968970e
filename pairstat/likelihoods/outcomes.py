"""From η to the probabilities of a contest's outcomes: the link, and the treatment of ties."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from pairstat._kernels import contests as kernels
from pairstat._threads import run_all, spans
from pairstat._typing import Floats
from pairstat.errors import check_choice, listing

LINKS = ("logit", "probit", "cauchit")
TIES = ("half", "davidson", "rao-kupper")

# Counts and probabilities have one row for each of these outcomes, which give the first side these shares.
OUTCOMES = ["first", "tie", "second"]
SHARES = np.array([1.0, 0.5, 0.0])


class RowDerivatives(NamedTuple):
    """The log-likelihood of all the rows, and its derivatives by row. The last three belong to the tie models."""

    loglike: float
    score: Floats
    information: Floats
    tie_score: Floats | None = None
    mixed_information: Floats | None = None
    tie_information: Floats | None = None


@dataclass(frozen=True)
class OutcomeModel:
    """With F the inverse of the link, and η the first side's ability less the second's:

    - ``"half"``: P(first) = F(η), and a tie is half a win for each side.
    - ``"davidson"``: first : tie : second = exp(η / 2) : exp(tie) : exp(-η / 2) (Davidson, 1970).
    - ``"rao-kupper"``: P(first) = F(η - tie) and P(second) = F(-η - tie) (Rao and Kupper, 1967).
    """

    link: str = "logit"
    ties: str = "half"

    def __post_init__(self) -> None:
        check_choice("link", self.link, LINKS)
        check_choice("ties", self.ties, TIES)
        if self.ties == "davidson" and self.link != "logit":
            raise ValueError("Davidson's model needs link='logit'. ties='rao-kupper' takes any link.")

    @property
    def models_ties(self) -> bool:
        """Whether a tie is a third outcome, with the parameter ``tie``."""
        return self.ties != "half"

    def require_possible(self, share: Floats) -> None:
        """A model of three outcomes has no place for a share such as 0.7."""
        if not self.models_ties:
            return
        is_partial = 2 * share != np.rint(2 * share)
        if is_partial.any():
            raise ValueError(
                f"ties={self.ties!r} needs each outcome to be a win, a tie or a loss, but the data have the shares "
                f"{listing(np.unique(share[is_partial]), 3)}. Use ties='half'."
            )

    def as_modelled(self, counts: Floats) -> Floats:
        """Counts of the three outcomes, with each tie as half a win for each side unless ties are modelled."""
        return counts if self.models_ties else counts + np.outer([0.5, -1, 0.5], counts[1])

    def cdf(self, eta: Floats) -> Floats:
        """F(η)"""
        if self.link == "cauchit":
            return np.asarray(np.arctan2(1, -eta) / np.pi)
        return np.asarray(special.expit(eta) if self.link == "logit" else special.ndtr(eta))

    def probabilities(self, eta: Floats, tie: float = 0.0) -> Floats:
        """One row for each outcome."""
        if self.ties == "davidson":
            return np.asarray(special.softmax([eta / 2, np.full_like(eta, tie), -eta / 2], axis=0))
        # F is symmetric, and a difference of lower tails does not cancel.
        lower = -np.abs(eta)
        return np.array([self.cdf(eta - tie), self.cdf(lower + tie) - self.cdf(lower - tie), self.cdf(-eta - tie)])

    def mean(self, eta: Floats, tie: float = 0.0) -> Floats:
        """The first side's expected share."""
        return np.tensordot(SHARES, self.probabilities(eta, tie), 1) if self.models_ties else self.cdf(eta)

    def derivatives(
        self, eta: Floats, counts: Floats, tie: float = 0.0, *, expected: bool = False, each: Floats | None = None
    ) -> RowDerivatives:
        """Of rows with those counts. For two outcomes, ``expected`` gives Fisher's information, not the observed.

        If ``each`` is an array of zeros, it takes each row's log-likelihood in place of the total.
        """
        by_row = np.empty((5 if self.models_ties else 2, len(eta)))
        link = LINKS.index(self.link)

        def loglike(rows: slice) -> float:
            if self.ties == "half":
                return kernels.two_outcomes(link, expected, eta, counts, by_row, rows.start, rows.stop, each)
            if self.ties == "davidson":
                return kernels.davidson(tie, eta, counts, by_row, rows.start, rows.stop, each)
            return kernels.rao_kupper(link, tie, eta, counts, by_row, rows.start, rows.stop, each)

        work = 30 * len(eta)
        pieces = spans(len(eta), work, most=4)
        total = loglike(pieces[0]) if len(pieces) == 1 else sum(run_all(loglike, pieces, work))
        return RowDerivatives(total, *by_row) if self.models_ties else RowDerivatives(total, by_row[0], by_row[1])

    def tie_between_equals(self, share_tied: float) -> float:
        """The tie parameter at which equal items tie that share of their contests."""
        if self.ties == "davidson":
            return float(np.log(2 * share_tied / (1 - share_tied)))
        # share_tied = F(tie) - F(-tie) = 2 F(tie) - 1
        level = (1 + share_tied) / 2
        if self.link == "cauchit":
            return float(np.tan(np.pi * (level - 0.5)))
        return float(special.logit(level) if self.link == "logit" else special.ndtri(level))
