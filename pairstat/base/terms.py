"""The right-hand side of a formula: one item's ability, as columns of a design."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._threads import run_all
from pairstat._typing import Bools, Floats, Ints
from pairstat.base.expressions import ITEM, Factor, Scope
from pairstat.data import labels
from pairstat.data.columns import column, is_missing
from pairstat.data.tables import as_frame
from pairstat.errors import listing
from pairstat.formula.design import Design


class ItemTable:
    """Item covariates, matched by label."""

    def __init__(self, item_data: pd.DataFrame) -> None:
        self.frame = as_frame(item_data, "item_data")
        self.items = labels.declared(self.frame.index, "item_data")

    def rows(self, items: pd.Index) -> Ints:
        """The row of each of ``items``."""
        rows = labels.look_up(items, self.items)
        if (rows < 0).any():
            raise ValueError(
                f"These items are missing from item_data: {listing(items[rows < 0])}. Its index must hold the "
                "items' labels; use .set_index(column) if a column does."
            )
        return rows

    def values(self, name: str, rows: Ints) -> pd.Series:
        """One covariate at those rows."""
        whole = column(self.frame, name)
        if (lacking := is_missing(whole)[rows]).any():
            raise ValueError(f"item_data has no value of {name!r} for {listing(self.items[np.unique(rows[lacking])])}.")
        return whole.iloc[rows].reset_index(drop=True)


@dataclass
class Term:
    """A term's columns. With ``item`` among its factors, each column stands for one parameter an item."""

    factors: tuple[str, ...]
    of_item_alone: bool
    uses_item_data: bool
    codings: dict[str, Floats] = field(default_factory=dict)
    # Each column's name, as the text before and after the item's label.
    titles: list[tuple[str, str]] = field(default_factory=list)
    skipped: int = 0
    start: int = 0
    average: Floats | None = None

    @property
    def name(self) -> str:
        return ":".join(self.factors)

    @property
    def by_item(self) -> bool:
        return ITEM in self.factors

    def columns(self, values: Mapping[str, Any], rows: int) -> Floats:
        """The row-wise products of the factors' columns, the last factor varying fastest."""
        limits.require(rows * len(self.titles), limits.DENSE_CELLS, f"cells in the columns of {self.name!r}")
        blocks = [
            self.codings[code][values[code]] if code in self.codings else values[code]
            for code in self.factors
            if code != ITEM
        ]
        product: Floats = blocks[0] if blocks else np.broadcast_to(1.0, (rows, 1))
        for block in blocks[1:]:
            product = (product[:, :, None] * block[:, None, :]).reshape(rows, -1)
        return product[:, self.skipped :]


class Terms:
    """The terms of a formula over a set of items, and the parameters that they have.

    Variables arrive with the sides stacked: all the first sides, then all the second.
    """

    def __init__(self, items: pd.Index, terms: list[Term], factors: Mapping[str, Factor]) -> None:
        self.items, self.terms, self.factors = items, terms, factors
        self.size = 0
        self.blocks: list[slice] = []
        self.free: slice | None = None
        for term in terms:
            term.start = self.size
            width = len(items) if term.by_item else 1
            self.size += width * len(term.titles)
            if term.by_item:
                self.blocks += [slice(start, start + width) for start in range(term.start, self.size, width)]
            if term.factors == (ITEM,):
                self.free = self.blocks[-1]

    @classmethod
    def of_items(cls, items: pd.Index) -> "Terms":
        """``~ item``"""
        return cls(items, [Term((ITEM,), True, False, titles=[("item[", "]")])], {})

    @classmethod
    def learn(
        cls,
        written: Sequence[tuple[str, ...]],
        scope: Scope,
        variables: Mapping[str, Any],
        item_names: set[str],
        items: pd.Index,
        rows: int,
        cancels: Callable[[Any], bool],
    ) -> tuple["Terms", dict[str, Any]]:
        """Learn transforms, levels and codings. Also returns the factors' values on these rows."""
        codes = dict.fromkeys(code for term in written for code in term if code != ITEM)
        factors = {code: Factor(code, scope, variables, rows) for code in codes}
        values: dict[str, Any] = {}
        for code, factor in factors.items():
            values[code], factor.learned_from = factor.learned_from, None
        shared = {code for code in factors if cancels(values[code])}
        present = {frozenset(term) for term in written}
        of_item = {
            code for code in factors if set(factors[code].expression.names) & set(variables) <= item_names | {ITEM}
        }
        terms = []
        for codes_of_term in written:
            names = {name for code in codes_of_term if code != ITEM for name in factors[code].expression.names}
            names &= set(variables)
            term = Term(codes_of_term, set(codes_of_term) <= of_item | {ITEM}, bool(names & item_names))
            if shared.issuperset(codes_of_term):
                if any(frozenset(codes_of_term) < other for other in present):
                    continue
                raise ValueError(_cancelling(term.name))
            _choose_codings(term, factors, values, shared, of_item, present)
            terms.append(term)
        return cls(items, terms, factors), values

    @property
    def is_plain(self) -> bool:
        """Whether the free abilities are all there is."""
        return self.free is not None and len(self.terms) == 1

    def names(self) -> list[str]:
        """The parameters' names."""
        items = self.items.tolist()
        return [
            f"{before}{label}{after}"
            for term in self.terms
            for before, after in term.titles
            for label in (items if term.by_item else [""])
        ]

    def terms_at(self, marked: Bools) -> list[str]:
        """The terms that have a marked parameter."""
        ends = [*(term.start for term in self.terms[1:]), self.size]
        return [term.name for term, end in zip(self.terms, ends, strict=True) if marked[term.start : end].any()]

    def variables_of(self, terms: Iterable[Term]) -> list[str]:
        """The names that those terms read."""
        codes = (code for term in terms for code in term.factors if code != ITEM)
        return list(dict.fromkeys(name for code in codes for name in self.factors[code].expression.names))

    def design(
        self,
        terms: Sequence[Term],
        values: Mapping[str, Any],
        sides: Sequence[Ints],
        undescribed: Bools | None = None,
    ) -> Design:
        """The first side's columns, less the second's if there are two.

        An item with a negative code, or one that ``item_data`` leaves ``undescribed``, counts as an average one.
        """
        rows = len(sides[0])
        # For each place in a row: its first column, the items that move it along, and what is added and taken away.
        places: list[tuple[int, Ints | None, Any, Any]] = []
        for term in terms:
            block = term.columns(values, rows * len(sides))
            if term.uses_item_data:
                if term.average is None:
                    term.average = block.mean(axis=0)
                if undescribed is not None:
                    block = np.where(undescribed[:, None], term.average, block)
            for index in range(len(term.titles)):
                first, second = (*block[:, index].reshape(len(sides), rows), None)[:2]
                if term.by_item:
                    start = term.start + index * len(self.items)
                    places += [(start, sides[0], first, None), (start, sides[-1], None, second)][: len(sides)]
                else:
                    places.append((term.start + index, None, first, second))
        columns, entries = np.empty((rows, len(places)), dtype=np.int32), np.empty((rows, len(places)))

        def fill(at: slice) -> None:
            for place, (start, codes, added, taken) in enumerate(places):
                entry = (0 if added is None else added[at]) - (0 if taken is None else taken[at])
                columns[at, place] = start if codes is None else np.maximum(codes[at], 0) + start
                entries[at, place] = entry if codes is None else (codes[at] >= 0) * entry

        # The rows of one piece stay in the cache while all their places are filled.
        run_all(fill, [slice(start, start + 16_384) for start in range(0, rows, 16_384)], 3 * entries.size)
        return Design(columns, entries, self.size)

    def swapped(self, design: Design, rows: Bools) -> Design:
        """A design of contests, with the two sides exchanged in some rows."""
        order: list[int] = []
        for term in self.terms:
            for _ in term.titles:
                order += [len(order) + 1, len(order)] if term.by_item else [len(order)]
        columns = np.where(rows[:, None], design.columns[:, order], design.columns)
        return Design(columns, np.where(rows[:, None], -design.values[:, order], design.values), self.size)

    def values_of(self, terms: Iterable[Term], variables: Mapping[str, Any], rows: int) -> dict[str, Any]:
        """Those terms' factors on new rows."""
        codes = dict.fromkeys(code for term in terms for code in term.factors if code != ITEM)
        return {code: self.factors[code](variables, rows) for code in codes}

    def abilities(self, table: ItemTable | None, items: pd.Index | None = None) -> Design:
        """Each item's sum of the terms that depend on the item alone."""
        items = self.items if items is None else items
        terms = [term for term in self.terms if term.of_item_alone]
        if not terms:
            raise ValueError("No term of the formula depends on the item alone, so there are no abilities.")
        codes: Ints = np.arange(len(items))
        if items is not self.items:
            codes = labels.positions(items, self.items) if any(term.by_item for term in terms) else codes
        variables = item_variables(self.variables_of(terms), table, items, np.arange(len(items)))
        return self.design(terms, self.values_of(terms, variables, len(items)), [codes])


def item_variables(names: Iterable[str], table: ItemTable | None, items: pd.Index, codes: Ints) -> dict[str, pd.Series]:
    """Those of ``names`` that describe an item, at positions ``codes`` of ``items``."""
    variables = {}
    for name in names:
        if name == ITEM:
            variables[name] = pd.Series(items.take(codes))
        elif table is not None and name in table.frame.columns:
            variables[name] = table.values(name, table.rows(items)[codes])
    return variables


def _cancelling(name: str) -> str:
    return (
        f"The term {name!r} is the same for all the items being compared, so it cancels. For an effect that differs "
        f"by item, write item:{name}; for an item's covariate, pass item_data=; and in a paired model, give each "
        f"side its own value, as in sided={{'home': (1, 0)}}."
    )


def _choose_codings(
    term: Term,
    factors: Mapping[str, Factor],
    values: Mapping[str, Any],
    shared: set[str],
    of_item: set[str],
    present: set[frozenset[str]],
) -> None:
    """A categorical loses a level when the term without it is in the model, or cancels as an intercept does."""
    pieces: list[list[Any]] = []
    all_full = True
    for code in term.factors:
        rest = frozenset(term.factors) - {code}
        if code == ITEM:
            pieces.append([None])
            all_full = False
        elif factors[code].levels is None:
            width = values[code].shape[1]
            pieces.append([code] if width == 1 else [f"{code}[{index}]" for index in range(width)])
            all_full = False
        else:
            # Free abilities hold whatever depends on the item alone.
            is_held = code in shared and bool(rest & of_item) and rest - of_item | {ITEM} in present
            full = not (is_held or rest in present or rest <= shared)
            term.codings[code], suffixes = factors[code].coding(full)
            pieces.append([code + suffix for suffix in suffixes])
            all_full &= full
    term.skipped = int(all_full and shared.isdisjoint(term.factors))
    for parts in list(itertools.product(*pieces))[term.skipped :]:
        at = parts.index(None) if term.by_item else len(parts)
        before, after = ":".join([*parts[:at], "item["]), ":".join(["]", *parts[at + 1 :]])
        term.titles.append((before, after) if term.by_item else (":".join(parts), ""))
    if not term.titles:
        raise ValueError(f"The term {term.name!r} has a categorical with only one level, so it has no columns.")
