"""A fitted generalised intransitivity model."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import linalg

from pairstat import limits
from pairstat._caching import cached_property
from pairstat.paired.low_rank.matchups import Matchups
from pairstat.paired.low_rank.results import LowRankResults
from pairstat.summary import Table

if TYPE_CHECKING:
    from pairstat.paired.general_intrans import GeneralIntrans


class GeneralIntransResults(LowRankResults):
    """The results of `GeneralIntrans.fit`. With rows a and b of `embedding`, the log-odds are a'Σb + a'Γa - b'Γb."""

    model: "GeneralIntrans"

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
        return pd.DataFrame(self._published.sigma + 0.0, self._columns, self._columns)

    @property
    def Gamma(self) -> pd.DataFrame:
        """The form of each item with itself."""
        return pd.DataFrame(self._published.gamma + 0.0, self._columns, self._columns)

    @property
    def lam(self) -> Any:
        """The penalty on the interaction, or the triple that was given."""
        return self._settings.triple or self._settings.lam

    @property
    def _columns(self) -> pd.Index:
        return pd.RangeIndex(1, self._published.dim + 1)

    @cached_property
    def _published(self) -> Matchups:
        at, rest = self._cyclic, self._abilities(None)
        if self.model.penalty == "frobenius":
            at, rest = self._matchups, rest - self._row_means(self._matchups)
            if not rest.any():
                return at
        embedding = np.column_stack([at.embedding, np.sqrt(rest - rest.min())])
        return Matchups(at.linear, embedding, np.pad(at.sigma, (0, 1)), linalg.block_diag(at.gamma, 1.0))

    def _description(self) -> list[tuple[str, Any]]:
        return [("Penalty", self.model.penalty), *super()._description()]

    def _body(self, alpha: float, max_rows: int | None) -> tuple[list[Table], list[str]]:
        tables, notes = super()._body(alpha, max_rows)
        if self.model.penalty == "frobenius":
            triple = self._settings.triple or (1, self._settings.lam, self.ridge)
            notes.append("The penalties (λ1, λ2, λ3) are ({:.4g}, {:.4g}, {:.4g}); ridge is λ1 λ3.".format(*triple))
        elif self.model.dim is None and self._matchups.dim == limits.DEFAULT_RANK:
            notes.append(f"The rank has reached its default cap of {limits.DEFAULT_RANK}; dim= raises it.")
        return tables, notes
