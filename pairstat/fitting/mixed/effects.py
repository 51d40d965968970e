"""Which coefficients of a linear problem are random, and the normal prior that each term puts on its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pairstat._caching import cached_property, without_caches
from pairstat._typing import Bools, Floats, Ints
from pairstat.formula.formula import Formula
from pairstat.formula.parsing import ITEM
from pairstat.priors import Normal, precision_of


class Component(NamedTuple):
    """One random term: its coefficients, and its standard deviation if that is given.

    ``unit`` is the typical size of its column, and ``item`` is each effect's item, or -1 if it has none.
    """

    name: str
    columns: slice
    sd: float | None
    unit: float
    item: Ints


@dataclass(frozen=True, eq=False)
class Effects:
    """Among ``size`` parameters x, those of the components are u ~ N(0, Q⁻¹). The others are called β."""

    components: Sequence[Component]
    size: int

    __getstate__ = without_caches

    @classmethod
    def of(cls, formula: Formula, size: int) -> "Effects":
        """The random terms of a formula."""
        components = []
        for term in formula.random_terms:
            item = term.levels_of_cells().get(ITEM, np.full(len(term.cells), -1))
            components.append(Component(term.name, formula.spans[term.name], term.sd, term.unit, item))
        return cls(components, size)

    @cached_property
    def is_random(self) -> Bools:
        is_random = np.zeros(self.size, dtype=bool)
        for component in self.components:
            is_random[component.columns] = True
        return is_random

    @cached_property
    def counts(self) -> Ints:
        """The number of effects of each component."""
        return np.array([len(component.item) for component in self.components])

    @cached_property
    def component_of(self) -> Ints:
        """For each entry of u, its component."""
        return np.repeat(np.arange(len(self.components)), self.counts)

    def precision(self, log_sd: Floats) -> Floats:
        """The diagonal of Q, over all of x."""
        pairs = zip(self.components, np.exp(-2 * log_sd), strict=True)
        return precision_of([Normal(component.columns, precision) for component, precision in pairs], self.size)

    def totals(self, by_effect: Floats) -> Floats:
        """Sums over each component's effects."""
        return np.bincount(self.component_of, by_effect, len(self.components)).astype(np.float64)
