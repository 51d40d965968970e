"""Duan et al.'s (2017) generalised model of intransitivity."""

import numpy as np
import pandas as pd
from scipy import linalg

from pairstat import limits
from pairstat._caching import cached_property
from pairstat.errors import check_choice
from pairstat.paired.low_rank.frobenius_problem import FrobeniusProblem
from pairstat.paired.low_rank.matchups import Matchups
from pairstat.paired.low_rank.model import Dim, LowRankModel, Triple, check_dim
from pairstat.paired.low_rank.planes import Planes
from pairstat.paired.low_rank.problem import LowRankProblem, PlanesProblem
from pairstat.paired.low_rank.results import LowRankResults, row_means
from pairstat.paired.model import PairedData, contest_problem
from pairstat.results.tables import SummaryParts

_PUBLISHED_DIM = 4


class GeneralIntrans(LowRankModel["GeneralIntransResults"]):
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

    title = "Generalised intransitivity model"
    option_names = ("dim", "penalty")

    def __init__(self, comparisons: PairedData, *, dim: Dim | None = None, penalty: str = "nuclear") -> None:
        check_choice("penalty", penalty, ("nuclear", "frobenius"))
        super().__init__(comparisons)
        self.penalty = penalty
        if penalty == "frobenius":
            self.dim = _PUBLISHED_DIM if dim is None else check_dim(dim, (2, 4, 6, 10))
        else:
            self.dim = None if dim is None else check_dim(dim, (2, 4, 8, 16, 32))

    def pose(self) -> LowRankProblem:
        linear = contest_problem(self.frame, self.outcomes)
        dim = self.largest_dim or limits.DEFAULT_RANK
        if self.penalty == "frobenius":
            return FrobeniusProblem(linear, has_strengths=False, sgd_seed=None, dim=dim)
        return PlanesProblem(
            linear, has_strengths=True, sgd_seed=None, planes=Planes(), max_planes=dim // 2, sides=None
        )

    def results_type(self) -> type["GeneralIntransResults"]:
        return GeneralIntransResults


class GeneralIntransResults(LowRankResults[GeneralIntrans]):
    """The results of `GeneralIntrans.fit`. With rows a and b of `embedding`, the log-odds are a'Σb + a'Γa - b'Γb."""

    @property
    def embedding(self) -> pd.DataFrame:
        """One row an item, in a form that depends on neither the seed nor the order of the data.

        Under the nuclear penalty, each two columns are a plane of the cyclic part, largest first, turned so that the
        item farthest from the origin is on the first axis. The last column is the root of the item's ability less
        the lowest. Under the other, the farthest item is on the first axis, the farthest from that axis in the
        first two, and so on; item covariates add a last column as above.
        """
        return pd.DataFrame(self._published.embedding.copy(), self.model.items, self._columns)

    @property
    def Sigma(self) -> pd.DataFrame:
        """The antisymmetric form between two items."""
        # Adding zero turns -0.0 into 0.0.
        return pd.DataFrame(self._published.sigma + 0.0, self._columns, self._columns)

    @property
    def Gamma(self) -> pd.DataFrame:
        """The form of each item with itself."""
        return pd.DataFrame(self._published.gamma + 0.0, self._columns, self._columns)

    @property
    def lam(self) -> float | Triple | None:
        """The penalty on the interaction, or the triple that was given."""
        return self._triple or super().lam

    def summary_parts(self, alpha: float, max_rows: int | None) -> SummaryParts:
        header, tables, notes = super().summary_parts(alpha, max_rows)
        if self.model.penalty == "frobenius":
            triple = self._triple or (1, self.lam, self.ridge)
            notes.append("The penalties (λ1, λ2, λ3) are ({:.4g}, {:.4g}, {:.4g}); ridge is λ1 λ3.".format(*triple))
        elif self.model.dim is None and self.estimated_parts.dim == limits.DEFAULT_RANK:
            notes.append(f"The rank has reached its default cap of {limits.DEFAULT_RANK}; dim= raises it.")
        return SummaryParts([("Penalty", self.model.penalty), *header], tables, notes)

    @property
    def _triple(self) -> Triple | None:
        return self.problem.triple if isinstance(self.problem, FrobeniusProblem) else None

    @property
    def _columns(self) -> pd.Index:
        return pd.RangeIndex(1, self._published.dim + 1)

    @cached_property
    def _published(self) -> Matchups:
        """The fit in the paper's form. Strengths that the embedding lacks become the square of one more column."""
        at = self.cyclic_part
        strengths = self.own_abilities.values
        if self.model.penalty == "frobenius":
            at = self.estimated_parts
            strengths = strengths - row_means(at)
            if not strengths.any():
                return at
        embedding = np.column_stack([at.embedding, np.sqrt(strengths - strengths.min())])
        return Matchups(at.linear, embedding, np.pad(at.sigma, (0, 1)), linalg.block_diag(at.gamma, 1.0))
