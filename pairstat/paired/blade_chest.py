"""Chen and Joachims' (2016) Blade-Chest model."""

import numpy as np
import pandas as pd

from pairstat.errors import check_choice
from pairstat.paired.low_rank.model import Dim, LowRankModel, check_dim
from pairstat.paired.low_rank.planes import Planes
from pairstat.paired.low_rank.problem import PlanesProblem
from pairstat.paired.low_rank.results import LowRankResults
from pairstat.paired.model import PairedData, contest_problem
from pairstat.results.tables import SummaryParts


class BladeChest(LowRankModel["BladeChestResults"]):
    """Each item has a blade and a chest, under the penalty lam / 2 times their squared norms.

    Parameters
    ----------
    comparisons : Comparisons
    dim : int, "cv", or a list of int
        The length of a blade. Of several, cross-validation chooses; ``"cv"`` is ``[1, 2, 4, 8, 16]``.
    kind : {"inner", "distance"}
        The log-odds that a beats b are blade[a]·chest[b] - blade[b]·chest[a], or
        ‖blade[b] - chest[a]‖² - ‖blade[a] - chest[b]‖².
    strengths : bool
        Whether the difference of a strength for each item is added.

    Examples
    --------
    >>> import pairstat as ps
    >>> duels = ps.Comparisons.from_matrix([[0, 90, 10], [10, 0, 90], [90, 10, 0]])
    >>> BladeChest(duels, dim=1).fit().blade.shape
    (3, 1)
    """

    title = "Blade-Chest model"
    option_names = ("dim", "kind", "strengths")

    def __init__(self, comparisons: PairedData, *, dim: Dim = 2, kind: str = "inner", strengths: bool = True) -> None:
        check_choice("kind", kind, ("inner", "distance"))
        super().__init__(comparisons)
        self.dim = check_dim(dim, (1, 2, 4, 8, 16))
        self.kind = kind
        self.strengths = bool(strengths)

    def pose(self) -> PlanesProblem:
        assert self.largest_dim is not None
        return PlanesProblem(
            linear=contest_problem(self.frame, self.outcomes),
            has_strengths=self.strengths,
            sgd_seed=None,
            planes=Planes(by_distance=self.kind == "distance"),
            max_planes=self.largest_dim,
            sides=("blade", "chest"),
        )

    def results_type(self) -> type["BladeChestResults"]:
        return BladeChestResults


class BladeChestResults(LowRankResults[BladeChest]):
    """The results of `BladeChest.fit`. Columns are orthogonal, largest first; those that the penalty drops are zero."""

    @property
    def blade(self) -> pd.DataFrame:
        """Each item's vector of attack."""
        return self._side(0)

    @property
    def chest(self) -> pd.DataFrame:
        """Each item's vector of defence."""
        return self._side(1)

    def summary_parts(self, alpha: float, max_rows: int | None) -> SummaryParts:
        header, tables, notes = super().summary_parts(alpha, max_rows)
        return SummaryParts([("Kind", self.model.kind), ("Strengths", self.model.strengths), *header], tables, notes)

    def _side(self, which: int) -> pd.DataFrame:
        """A plane's two columns are a blade and a chest."""
        dim = self.model.largest_dim
        assert dim is not None
        used = self.estimated_parts.embedding[:, which::2]
        return pd.DataFrame(np.pad(used, ((0, 0), (0, dim - used.shape[1]))), self.model.items, range(1, dim + 1))
