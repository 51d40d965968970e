"""Duan et al.'s generalised model of intransitivity."""

from typing import Any, Self

from pairstat import limits
from pairstat.base.estimate import Estimate, Settings
from pairstat.data.comparisons import Comparisons
from pairstat.errors import check_choice
from pairstat.paired.general_intrans_results import GeneralIntransResults
from pairstat.paired.low_rank.frobenius_model import FrobeniusModel
from pairstat.paired.low_rank.model import LowRankModel


class GeneralIntrans(LowRankModel[GeneralIntransResults]):
    """The log-odds that a beats b are a'Σb + a'Γa - b'Γb, in the two items' rows of an embedding.

    Parameters
    ----------
    comparisons : Comparisons
    dim : int, "cv", or a list of int, optional
        Under the nuclear penalty, a bound on the rank of the interaction; by default it grows as far as 32. Under
        the other, the embedding's columns; by default 4. Of several, cross-validation chooses.
    penalty : {"nuclear", "frobenius"}
        The default is a convex problem: strengths under a ridge, plus an antisymmetric interaction A under
        lam / 2 times its nuclear norm. The other is the published estimator, λ1 / 2 Σ‖a‖² + λ2 ‖Σ′‖ + λ3 ‖Γ‖ with
        Σ = Σ′ - Σ′ᵀ. Only λ1 λ2 and λ1 λ3 matter there, and they are ``lam`` and ``ridge``.

    Examples
    --------
    >>> import pairstat as ps
    >>> duels = ps.Comparisons.from_matrix([[0, 90, 10], [10, 0, 90], [90, 10, 0]])
    >>> GeneralIntrans(duels).fit().win_matrix().round(1)
         0    1    2
    0  0.5  0.9  0.1
    1  0.1  0.5  0.9
    2  0.9  0.1  0.5
    """

    _title = "Generalised intransitivity model"

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        is_published = options.get("penalty") == "frobenius"
        return super().__new__(_Published if is_published else cls)  # type: ignore[return-value]

    def __init__(self, comparisons: Comparisons, *, dim: Any = None, penalty: str = "nuclear") -> None:
        check_choice("penalty", penalty, ("nuclear", "frobenius"))
        super().__init__(comparisons)
        self.penalty, self.dim = penalty, None
        if penalty == "frobenius":
            self._set_dim(4 if dim is None else dim, (2, 4, 6, 10))
        elif dim is not None:
            self._set_dim(dim, (2, 4, 8, 16, 32))

    def _results(self, estimate: Estimate, settings: Settings) -> GeneralIntransResults:
        return GeneralIntransResults(self, estimate, settings)

    def _most_planes(self) -> int:
        return int(self.dim or limits.DEFAULT_RANK) // 2

    def _embedding_names(self, dim: int) -> list[str]:
        return [f"embedding[{{}}, {column + 1}]" for column in range(dim)]


class _Published(FrobeniusModel[GeneralIntransResults], GeneralIntrans):
    """What ``penalty="frobenius"`` builds."""


_Published.__name__ = GeneralIntrans.__name__
