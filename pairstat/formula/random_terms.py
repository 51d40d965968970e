"""``random(...)`` terms: one normal effect for each cell that occurs, with one standard deviation for the term."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._typing import Bools, Floats, Ints
from pairstat.data import labels
from pairstat.formula import covariates
from pairstat.formula.covariates import Covariate
from pairstat.formula.design import Design
from pairstat.formula.expressions import Expression, Scope
from pairstat.formula.misreadings import refuse_identifiers
from pairstat.formula.parsing import ITEM, MATCHUP, WrittenRandom, names_in
from pairstat.formula.sources import Entries, Sources


class Loadings(NamedTuple):
    """A term on some rows: its design over the fitted cells, and over cells that the fit has not seen, if any."""

    known: Design
    fresh: Design | None


@dataclass(frozen=True)
class RandomTerm:
    """The effect of an entry's cell, times the entry's ``slopes``. A cell is one level of each of ``factors``.

    Attributes
    ----------
    factors : dict
        For each grouping factor, its levels and its expression. ``item`` and ``matchup`` have no expression.
    cells : array
        The cells that occur in the fitted data, sorted, each as one number in which the last factor varies fastest.
    sd : float or None
        The standard deviation, if the formula fixes it.
    unit : float
        The root mean square of the slope. The standard deviation times this is on the scale of η.
    """

    name: str
    factors: Mapping[str, tuple[pd.Index, Expression | None]]
    slopes: Mapping[str, Covariate]
    cells: Ints
    sd: float | None
    unit: float
    has_sided_index: bool
    of_item_alone: bool
    uses_item_data: bool

    @property
    def by_item(self) -> bool:
        return ITEM in self.factors

    @property
    def key(self) -> tuple[frozenset[str], frozenset[str]]:
        """Equal for two ways to write one term."""
        return frozenset(self.factors), frozenset(self.slopes)

    @property
    def is_item_intercept(self) -> bool:
        """Whether it is ``random(item)`` itself."""
        return list(self.factors) == [ITEM] and not self.slopes

    @property
    def codes(self) -> list[str]:
        """The expressions that it evaluates."""
        return [code for code in [*self.factors, *self.slopes] if code not in (ITEM, MATCHUP)]

    def levels_of_cells(self) -> dict[str, Ints]:
        """Each cell's level of each factor. A pair of items j < k is the level j × p + k of ``matchup``."""
        return dict(zip(self.factors, np.unravel_index(self.cells, _shape(self.factors)), strict=True))

    def labels(self) -> pd.Index:
        """The cells' labels, with one level of the index for each factor and two for a pair."""
        columns = {}
        for code, at in self.levels_of_cells().items():
            levels = self.factors[code][0]
            if code == MATCHUP:
                columns["first"] = levels[at // len(levels)]
                columns["second"] = levels[at % len(levels)]
            else:
                columns[code] = levels[at]
        if len(columns) == 1:
            ((name, index),) = columns.items()
            return index.rename(name)
        return pd.MultiIndex.from_arrays(list(columns.values()), names=list(columns))

    def loadings(
        self, variables: Mapping[str, pd.Series], entries: Entries, positions: Sequence[Ints], described: Bools | None
    ) -> Loadings:
        """The term on other rows. An entry that is not ``described`` by ``item_data`` has levels of its own."""
        rows = len(entries) * len(entries.sides)
        if described is not None and not self.uses_item_data:
            described = None
        levels = []
        for code, (known, expression) in self.factors.items():
            if expression is not None:
                own = _levels_or_new(covariates.unboxed(expression(variables), rows), known)
                if described is not None:
                    own = np.where(described, own, own.max(initial=len(known)) + 1 + entries.stacked())
            else:
                # A new item's level follows those of the fitted items.
                position = np.concatenate(positions)
                own = np.where(position >= 0, position, len(known) + entries.stacked())
                if code == MATCHUP:
                    own = _pairs_or_new(own, len(known))
            levels.append(own)

        shape = _shape(self.factors)
        has_known_levels = np.all([own < size for own, size in zip(levels, shape, strict=True)], axis=0)
        keys = np.ravel_multi_index(tuple(levels), shape, mode="clip")
        cell = np.minimum(np.searchsorted(self.cells, keys), len(self.cells) - 1)
        is_known = has_known_levels & (self.cells[cell] == keys)
        values = {code: covariate(variables, rows) for code, covariate in self.slopes.items()}
        slope = _slope(values, positions, MATCHUP in self.factors)
        known_part = self.design(cell, slope * is_known, len(entries.sides), len(self.cells))
        if is_known.all():
            return Loadings(known_part, None)
        new_cell = np.zeros(rows, dtype=np.int64)
        new_cell[~is_known] = np.unique(np.array(levels)[:, ~is_known], axis=1, return_inverse=True)[1].ravel()
        return Loadings(known_part, self.design(new_cell, slope * ~is_known, len(entries.sides), new_cell.max() + 1))

    def design(self, cell: Ints, slope: Floats, n_sides: int, size: int) -> Design:
        """The first side's entry, less the second's if there are two."""
        cell = cell.reshape(n_sides, -1, 1)
        slope = slope.reshape(n_sides, -1, 1)
        if n_sides == 1 or MATCHUP in self.factors:
            return Design(cell[0], slope[0], size)
        if not self.has_sided_index:
            return Design(cell[0], slope[0] - slope[1], size)
        # Where both sides are in one cell, the first slot takes their difference.
        is_same = cell[0] == cell[1]
        return Design(np.hstack(list(cell)), np.hstack([slope[0] - is_same * slope[1], ~is_same * -slope[1]]), size)


def learn_random(
    written: WrittenRandom, scope: Scope, sources: Sources, variables: Mapping[str, pd.Series], entries: Entries
) -> tuple[RandomTerm, Design]:
    """A term's cells in the fitted data, and its design there."""
    n_sides = len(entries.sides)
    rows = len(entries) * n_sides
    factors: dict[str, tuple[pd.Index, Expression | None]] = {}
    levels: dict[str, Ints] = {}
    slopes = {}
    values = {}
    for code in (written.group, *written.others):
        if code == MATCHUP and n_sides == 1:
            raise ValueError(
                "random(matchup) belongs to paired models. In rankings, ContinuumBS finds effects of pairs."
            )
        if code in (ITEM, MATCHUP):
            factors[code] = (entries.items, None)
            levels[code] = entries.stacked() if code == ITEM else _pairs_or_new(entries.stacked(), len(entries.items))
            continue
        # What is inside random(...) is a grouping, even if its labels are numbers.
        learned = covariates.learn(code, scope, variables, rows, is_categorical=code == written.group)
        if learned.covariate.levels is not None:
            factors[code] = (labels.as_index(learned.covariate.levels), learned.covariate.expression)
            levels[code] = np.asarray(learned.values, dtype=np.int64)
        elif learned.values.shape[1] == 1:
            if any(code in (name, f"Q({name!r})", f'Q("{name}")') for name in sources.shared):
                refuse_identifiers(code, np.asarray(learned.values, dtype=np.float64), written.name)
            slopes[code] = learned.covariate
            values[code] = learned.values
        else:
            raise ValueError(f"{code!r} has several columns. Give each its own term beside random({written.group}).")

    shape = _shape(factors)
    limits.require(math.prod(shape), np.iinfo(np.int64).max, f"combinations of levels in {written.name!r}")
    cell, cells = pd.factorize(np.ravel_multi_index(tuple(levels.values()), shape), sort=True)
    slope = _slope(values, entries.sides, MATCHUP in factors)
    reads = {
        code: {name for name in names_in(code) if sources.defines(name)}
        for code in [*factors, *slopes]
        if code != MATCHUP
    }
    names = set().union(*reads.values())
    term = RandomTerm(
        name=written.name,
        factors=factors,
        slopes=slopes,
        cells=cells,
        sd=written.sd,
        unit=float(np.sqrt(np.mean(slope[slope != 0] ** 2))) if slope.any() else 1.0,
        has_sided_index=any(not reads.get(code, set()) <= set(sources.shared) for code in factors),
        of_item_alone=MATCHUP not in factors and names <= {*sources.of_items, ITEM},
        uses_item_data=not names.isdisjoint(sources.of_items),
    )
    if MATCHUP in factors and not names <= set(sources.shared):
        raise ValueError(
            f"In {written.name!r}, whatever stands beside random(matchup) must be the same for both sides."
        )

    design = term.design(cell, slope, n_sides, len(cells))
    is_constant = n_sides == 1 and len(cells) == 1 and np.ptp(slope) == 0
    if is_constant or not design.values.any():
        raise ValueError(
            f"The term {written.name!r} is the same for all the items being compared, so it cancels. For an effect "
            f"that differs by item, write random(item):C({written.group}); and in a paired model, for a leaning "
            f"towards the first side, random({written.group}):first with sided={{'first': (1, 0)}}."
        )
    return term, design


def require_distinct(learned: Sequence[tuple[RandomTerm, Design]]) -> None:
    """Raise if two terms have the same effects under other labels. Only the sum of their variances would be known."""
    estimated = [(term, design) for term, design in learned if term.sd is None]
    for (one, design), (other, other_design) in itertools.combinations(estimated, 2):
        if design.size != other_design.size or not np.array_equal(design.values, other_design.values):
            continue
        renumbered = np.zeros(design.size, dtype=np.int64)
        renumbered[design.columns] = other_design.columns
        if np.array_equal(renumbered[design.columns], other_design.columns):
            raise ValueError(
                f"In these data {one.name!r} and {other.name!r} describe the same effects. Keep one of them."
            )


def _shape(factors: Mapping[str, tuple[pd.Index, Expression | None]]) -> tuple[int, ...]:
    return tuple(len(levels) ** (2 if code == MATCHUP else 1) for code, (levels, _) in factors.items())


def _levels_or_new(values: object, known: pd.Index) -> Ints:
    """Positions among the known levels. Each new label gets a number past those."""
    (codes,), found = labels.encode(values)
    at = labels.look_up(found, known)
    return np.where(at >= 0, at, len(known) + np.arange(len(found)))[codes]


def _pairs_or_new(stacked: Ints, n_items: int) -> Ints:
    """The number of each contest's pair, for both sides. A pair with a new item has a number past p²."""
    first, second = stacked.astype(np.int64).reshape(2, -1)
    low = np.minimum(first, second)
    high = np.maximum(first, second)
    return np.tile(
        np.where(high < n_items, low * n_items + high, n_items**2 + low * (high.max(initial=0) + 1) + high), 2
    )


def _slope(values: Mapping[str, covariates.Values], sides: Sequence[Ints], is_matchup: bool) -> Floats:
    """The product of the numeric factors. A pair's effect favours its item with the lower number."""
    slope = np.ones(len(sides[0]) * len(sides))
    for column in values.values():
        slope *= column[:, 0]
    if is_matchup:
        slope *= np.tile(np.where(sides[0] < sides[1], 1.0, -1.0), 2)
    return slope
