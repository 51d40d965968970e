"""From a margin to the probabilities of a contest's outcomes: the link and the treatment of ties."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from pairstat._kernels import contests
from pairstat._threads import run_all, spans
from pairstat._typing import Floats
from pairstat.errors import check_choice, listing
from pairstat.formula.design import Design

LINKS = ("logit", "probit", "cauchit")
TIES = ("half", "davidson", "rao-kupper")


@dataclass(frozen=True)
class Family:
    """Counts and probabilities have the rows (first, tie, second). A tie model has one parameter, ``tie``."""

    link: str = "logit"
    ties: str = "half"

    def __post_init__(self) -> None:
        check_choice("link", self.link, LINKS)
        check_choice("ties", self.ties, TIES)
        if self.ties == "davidson" and self.link != "logit":
            raise ValueError("Davidson's model needs link='logit'. ties='rao-kupper' takes any link.")

    @property
    def models_ties(self) -> bool:
        return self.ties != "half"

    def require_whole_outcomes(self, share: Floats) -> None:
        """A model of three outcomes has no place for a share such as 0.7."""
        if (partial := 2 * share != np.rint(2 * share)).any():
            raise ValueError(
                f"ties={self.ties!r} needs each outcome to be a win, a tie or a loss, but the data have the shares "
                f"{listing(np.unique(share[partial]), 3)}. Use ties='half'."
            )

    def cdf(self, margins: Floats) -> Floats:
        """The link's inverse."""
        if self.link == "cauchit":
            return np.asarray(np.arctan2(1, -margins) / np.pi)
        return np.asarray(special.expit(margins) if self.link == "logit" else special.ndtr(margins))

    def probabilities(self, margins: Floats, tie: float = 0.0) -> Floats:
        if self.ties == "davidson":
            return np.asarray(special.softmax([margins / 2, np.full_like(margins, tie), -margins / 2], axis=0))
        nearer = -np.abs(margins)
        return np.array(
            [self.cdf(margins - tie), self.cdf(nearer + tie) - self.cdf(nearer - tie), self.cdf(-margins - tie)]
        )

    def derivatives(
        self, margins: Floats, counts: Floats, tie: float = 0.0, expected: bool = False
    ) -> tuple[float, Floats]:
        """The log-likelihood, and its derivatives by row in the order that the kernels state."""
        out, link = np.empty((5 if self.models_ties else 2, len(margins))), LINKS.index(self.link)

        def part(rows: slice) -> float:
            arrays = (margins, counts, out, rows.start, rows.stop)
            if self.ties == "half":
                return contests.two_outcomes(link, expected, *arrays)
            return (
                contests.davidson(tie, *arrays) if self.ties == "davidson" else contests.rao_kupper(link, tie, *arrays)
            )

        work = 30 * len(margins)
        return sum(run_all(part, spans(len(margins), work, most=4), work)), out

    def starting_tie(self, counts: Floats) -> list[float]:
        """The tie parameter, if there is one, that fits the share of ties between equal items."""
        if not self.models_ties:
            return []
        share = counts[1].sum() / counts.sum()
        if self.ties == "davidson":
            return [np.log(2 * share / (1 - share))]
        quantile = {"logit": special.logit, "probit": special.ndtri, "cauchit": lambda p: np.tan(np.pi * (p - 0.5))}
        return [quantile[self.link]((1 + share) / 2)]


class ContestCurvature:
    """X' W X, bordered by the tie parameter's row if there is one."""

    def __init__(self, design: Design, derivatives: Floats) -> None:
        self._design, self._weights = design, derivatives[1]
        self._border = None
        if len(derivatives) > 2:
            self._border = np.append(design.transpose_times(derivatives[3]), derivatives[4].sum())

    def dense(self) -> Floats:
        gram = self._design.gram(self._weights)
        return gram if self._border is None else np.block([[gram, self._border[:-1, None]], [self._border]])

    def times(self, vector: Floats) -> Floats:
        if self._border is None:
            return self._design.gram_times(self._weights, vector)
        inner = self._design.gram_times(self._weights, vector[:-1]) + self._border[:-1] * vector[-1]
        return np.append(inner, self._border @ vector)

    def diagonal(self) -> Floats:
        diagonal = self._design.gram_diagonal(self._weights)
        return diagonal if self._border is None else np.append(diagonal, self._border[-1])

    def sparse(self) -> sparse.csr_array:
        gram = self._design.to_sparse().T @ self._design.scaled(self._weights).to_sparse()
        if self._border is not None:
            edge = self._border[None, :-1]
            gram = sparse.block_array([[gram, edge.T], [edge, self._border[None, -1:]]])
        return sparse.csr_array(gram)
