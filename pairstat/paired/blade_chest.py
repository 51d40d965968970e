"""Chen and Joachims' Blade-Chest model."""

from typing import Any

import numpy as np
import pandas as pd

from pairstat.base.estimate import Estimate, Settings
from pairstat.data.comparisons import Comparisons
from pairstat.errors import check_choice
from pairstat.paired.low_rank.model import LowRankModel
from pairstat.paired.low_rank.planes import Planes
from pairstat.paired.low_rank.results import LowRankResults


class BladeChestResults(LowRankResults):
    """The results of `BladeChest.fit`. Columns are orthogonal, largest first; those that the penalty drops are zero."""

    model: "BladeChest"

    @property
    def blade(self) -> pd.DataFrame:
        """Each item's vector of attack."""
        return self._side(0)

    @property
    def chest(self) -> pd.DataFrame:
        """Each item's vector of defence."""
        return self._side(1)

    def _side(self, which: int) -> pd.DataFrame:
        used, dim = self._matchups.embedding[:, which::2], self.model.dim
        return pd.DataFrame(np.pad(used, ((0, 0), (0, dim - used.shape[1]))), self.model.items, range(1, dim + 1))

    def _description(self) -> list[tuple[str, Any]]:
        return [("Kind", self.model.kind), ("Strengths", self.model.strengths), *super()._description()]


class BladeChest(LowRankModel[BladeChestResults]):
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

    _title = "Blade-Chest model"

    def __init__(self, comparisons: Comparisons, *, dim: Any = 2, kind: str = "inner", strengths: bool = True) -> None:
        check_choice("kind", kind, ("inner", "distance"))
        super().__init__(comparisons)
        self._set_dim(dim, (1, 2, 4, 8, 16))
        self.kind, self.strengths = kind, bool(strengths)
        self._planes, self._has_strengths = Planes(kind == "distance"), self.strengths

    def _results(self, estimate: Estimate, settings: Settings) -> BladeChestResults:
        return BladeChestResults(self, estimate, settings)
