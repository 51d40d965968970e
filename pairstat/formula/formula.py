"""The right-hand side of a formula, for contests and for rankings: one item's ability."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pairstat._arrays import sums
from pairstat._caching import cached_property, without_caches
from pairstat._typing import Bools, Floats, Ints
from pairstat.data import labels
from pairstat.errors import listing
from pairstat.formula import covariates
from pairstat.formula.covariates import Covariate, Learned, Values
from pairstat.formula.design import Block, Design
from pairstat.formula.expressions import Scope
from pairstat.formula.parsing import ITEM, Parsed, names_in
from pairstat.formula.random_terms import RandomTerm, learn_random, require_distinct
from pairstat.formula.slots import Slot, assemble, slots_of
from pairstat.formula.sources import Entries, ItemTable, Sources
from pairstat.formula.terms import FREE_ABILITIES, Product, Roles, Term, code_term


class Rows(NamedTuple):
    """The design of new rows. ``fresh`` has each random term's design over the cells that the fit has not seen."""

    design: Design
    fresh: Mapping[str, Design]


@dataclass(frozen=True)
class Formula:
    """Terms over a set of items, with all that they have learned. It holds no rows: it turns any into a `design`.

    Attributes
    ----------
    n_sides : int
        2 if a row of the fitted design is a contest, and 1 if it is an item.
    text : str or None
        None if the user wrote no formula, and so has ``~ item``.
    terms, random_terms : tuple
        The fixed terms' coefficients come first.
    averages : dict
        For each term of item covariates, the mean of its columns in the fitted data.
    """

    items: pd.Index
    n_sides: int
    text: str | None = None
    terms: tuple[Term, ...] = (FREE_ABILITIES,)
    covariates: Mapping[str, Covariate] = field(default_factory=dict)
    sources: Sources = field(default_factory=Sources)
    averages: Mapping[str, Floats] = field(default_factory=dict)
    random_terms: tuple[RandomTerm, ...] = ()

    __getstate__ = without_caches

    @property
    def is_plain(self) -> bool:
        """Whether free abilities are all there is."""
        return len(self.terms) == 1 and self.free is not None and not self.random_terms

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Each term's coefficients. Within a term, the item varies fastest."""
        spans = {}
        start = 0
        for term in self.terms:
            stop = start + len(term.titles) * (len(self.items) if term.by_item else 1)
            spans[term.name] = slice(start, stop)
            start = stop
        for random in self.random_terms:
            spans[random.name] = slice(start, start + len(random.cells))
            start += len(random.cells)
        return spans

    @cached_property
    def size(self) -> int:
        """The number of coefficients, random effects included."""
        return self.n_fixed + sum(len(term.cells) for term in self.random_terms)

    @cached_property
    def n_fixed(self) -> int:
        """The number of the fixed terms' coefficients."""
        return int(self.spans[self.terms[-1].name].stop) if self.terms else 0

    @property
    def free(self) -> slice | None:
        """The coefficients of the term ``item``."""
        return self.spans.get(ITEM)

    @cached_property
    def centred(self) -> list[slice]:
        """The runs of one coefficient an item. Each sums to zero."""
        size = len(self.items)
        spans = [self.spans[term.name] for term in self.terms if term.by_item]
        return [slice(start, start + size) for span in spans for start in range(span.start, span.stop, size)]

    @cached_property
    def blocks(self) -> list[Block]:
        """The fixed coefficients, grouped by the numeric column that they multiply."""
        blocks = []
        slot = 0
        for term in self.terms:
            n_slots = self.n_sides if term.has_sided_index else 1
            for columns in term.columns_by_product():
                if term.by_item:
                    columns = np.add.outer(columns * len(self.items), np.arange(len(self.items))).ravel()
                slots = tuple(range(slot, slot + n_slots))
                blocks.append(Block(term.name, self.spans[term.name].start + columns, slots, term.index))
                slot += n_slots
        return blocks

    def names(self) -> list[str]:
        """The fixed coefficients' names."""
        items = self.items.tolist()
        return [
            f"{title.before}{label}{title.after}"
            for term in self.terms
            for title in term.titles
            for label in (items if term.by_item else [""])
        ]

    def with_item_data(self, table: ItemTable | None) -> "Formula":
        """With another table of item covariates, if one is given."""
        return self if table is None else replace(self, sources=replace(self.sources, table=table))

    def positions(self, entries: Entries) -> list[Ints]:
        """Each side's positions in ``items``, negative for an item that is not there."""
        known = labels.look_up(entries.items, self.items)
        return [known.take(side) for side in entries.sides]

    def design(self, entries: Entries, positions: Sequence[Ints], unknown: str) -> Rows:
        """The design of other rows. Under ``unknown="average"``, an item that is not known is an average one."""
        # Covariates or random effects can place an item that the fit has not seen.
        can_place = bool(self.random_terms) or any(term.uses_item_data for term in self.terms)
        needs_labels = bool(self.centred) or not can_place
        if unknown == "raise" and needs_labels and any((side < 0).any() for side in positions):
            unseen = np.unique(entries.stacked()[np.concatenate(positions) < 0])
            raise ValueError(
                f"These items were not in the fitted data: {listing(entries.items[unseen])}."
                f"{labels.suggestion(entries.items[unseen], self.items)} "
                "Pass unknown='average' to treat them as average items."
            )
        return self.of_terms(self._all_terms, entries, positions, may_average=unknown == "average")

    @property
    def has_abilities(self) -> bool:
        """Whether some term depends on the item, alone or in a context."""
        return any(term.of_item_alone for term in self._all_terms) or bool(self.context_terms)

    @cached_property
    def context_terms(self) -> list[Term | RandomTerm]:
        """The terms in which the item meets a context."""
        return [term for term in self._all_terms if self.contexts_of(term)]

    def contexts_of(self, term: Term | RandomTerm) -> list[str]:
        """The shared columns that meet the item in a term. With a sided variable it is no part of an ability."""
        codes = [*term.factors, *term.slopes] if isinstance(term, RandomTerm) else term.factors
        names = {name for code in codes for name in names_in(code)}
        if names.isdisjoint([ITEM, *self.sources.of_items]) or not names.isdisjoint(self.sources.sided):
            return []
        return [name for name in self.sources.shared if name in names]

    def abilities(self, table: ItemTable | None = None) -> Rows:
        """The sum of the terms that depend on the item alone, for the fitted items or for those of a table.

        `Contexts.abilities` adds the terms that have a context.
        """
        if self.is_plain and table is None:
            return Rows(Design.identity(self.size), {})
        if not self.has_abilities:
            raise ValueError(
                "No term of the formula depends on the item alone or in a context: there are no abilities."
            )
        terms = [term for term in self._all_terms if term.of_item_alone]
        entries = Entries.of_items(self.items if table is None else table.items)
        if any(term.by_item and term.of_item_alone for term in self.terms):
            positions = [labels.positions(entries.items, self.items)]
        else:
            positions = self.positions(entries)
        return self.with_item_data(table).of_terms(terms, entries, positions, may_average=False)

    def build(
        self, terms: Sequence[Term], values: Mapping[str, Values], sides: Sequence[Ints], described: Bools | None = None
    ) -> Design:
        """The design of some terms, from their factors' values with the sides stacked.

        ``sides`` are positions in ``items``, negative for an unseen item. Where an entry is not ``described`` by
        ``item_data``, it takes the average of the terms that read it.
        """
        rows = len(sides[0])
        slots = []
        for term in terms:
            start = self.spans[term.name].start
            products = term.products(values, rows * len(sides))
            if described is not None and term.uses_item_data:
                products = [Product(product.values * described, product.column) for product in products]
                is_average = (~described).reshape(len(sides), rows)
                lead = is_average[0] - 1.0 * is_average[1:].sum(axis=0)
                slots += [Slot(start + at, mean * lead) for at, mean in enumerate(self.averages.get(term.name, []))]
            for product in products:
                slots += slots_of(term, product, start, len(self.items), sides)
        return assemble(slots, rows, self.size)

    def of_terms(
        self, terms: Sequence[Term | RandomTerm], entries: Entries, positions: Sequence[Ints], *, may_average: bool
    ) -> Rows:
        """The design of some terms on other rows. An item that the table lacks is an error, unless ``may_average``."""
        table = self.sources.table
        table_rows = None
        described = None
        if table is not None and any(term.uses_item_data for term in terms):
            is_used = np.bincount(entries.stacked(), minlength=len(entries.items)) > 0
            if not may_average:
                # This raises, and names the items that the table lacks.
                table.rows(entries.items[is_used])
            table_rows = labels.look_up(entries.items, table.items)
            if (table_rows[is_used] < 0).any():
                described = (table_rows >= 0)[entries.stacked()]
                # A fitted item stands in while the expressions are evaluated.
                table_rows = np.where(table_rows < 0, table.rows(self.items[:1])[0], table_rows)

        fixed = [term for term in terms if isinstance(term, Term)]
        random = [term for term in terms if isinstance(term, RandomTerm)]
        codes = dict.fromkeys(code for term in fixed for code in term.factors if code != ITEM)
        expressions = [*codes, *(code for term in random for code in term.codes)]
        names = dict.fromkeys(name for code in expressions for name in names_in(code))
        variables = self.sources.variables(names, entries, table_rows)
        values = {code: self.covariates[code](variables, len(entries) * len(entries.sides)) for code in codes}
        design = self.build(fixed, values, positions, described)
        fresh = {}
        for term in random:
            loadings = term.loadings(variables, entries, positions, described)
            design = self.joined(design, term, loadings.known)
            if loadings.fresh is not None:
                fresh[term.name] = loadings.fresh
        return Rows(design, fresh)

    def joined(self, design: Design, term: RandomTerm, of_term: Design) -> Design:
        """A design of this formula, with the slots of a random term added."""
        columns = np.hstack([design.columns, of_term.columns + self.spans[term.name].start])
        return Design(columns, np.hstack([design.values, of_term.values]), self.size)

    @property
    def _all_terms(self) -> list[Term | RandomTerm]:
        return [*self.terms, *self.random_terms]


def learn(parsed: Parsed, scope: Scope, sources: Sources, entries: Entries) -> tuple[Formula, Design]:
    """Learn transforms, levels and codings from the fitted data. Also gives the design of those data."""
    n_sides = len(entries.sides)

    # Read the variables.
    names = dict.fromkeys(name for code in parsed.covariates for name in names_in(code))
    table_rows = sources.table.rows(entries.items) if sources.table is not None and sources.of_items else None
    variables = sources.variables(names, entries, table_rows)

    # Code the factors, and then the terms.
    rows = len(entries) * n_sides
    learned = {code: covariates.learn(code, scope, variables, rows) for code in parsed.fixed_covariates}
    roles = _roles(parsed, learned, sources, n_sides)
    coded = [code_term(factors, learned, roles) for factors in parsed.terms]
    terms = tuple(term for term in coded if term is not None)
    values = {code: one.values for code, one in learned.items()}
    random = [learn_random(written, scope, sources, variables, entries) for written in parsed.random_terms]
    require_distinct(random)
    formula = Formula(
        items=entries.items,
        n_sides=n_sides,
        text=parsed.text,
        terms=terms,
        covariates={code: one.covariate for code, one in learned.items()},
        sources=sources,
        random_terms=tuple(term for term, _ in random),
        averages={
            term.name: _average(term, values, rows) for term in terms if term.uses_item_data and not term.by_item
        },
    )

    # Build the design.
    design = formula.build(terms, values, entries.sides)
    for term, of_term in random:
        design = formula.joined(design, term, of_term)
    return formula, design


def _roles(parsed: Parsed, learned: Mapping[str, Learned], sources: Sources, n_sides: int) -> Roles:
    reads = {code: {name for name in names_in(code) if sources.defines(name)} for code in learned}
    return Roles(
        terms={frozenset(factors) for factors in parsed.terms},
        cancelling={code for code, one in learned.items() if _cancels(one.values, n_sides)},
        of_item={code for code, names in reads.items() if names <= {*sources.of_items, ITEM}},
        of_item_data={code for code, names in reads.items() if not names.isdisjoint(sources.of_items)},
        of_row={code for code, names in reads.items() if names and names <= set(sources.shared)},
    )


def _cancels(values: Values, n_sides: int) -> bool:
    """Whether a factor is the same for both sides of every contest, or for all the items."""
    if n_sides == 1:
        return bool((values == values[0]).all())
    half = len(values) // 2
    return np.array_equal(values[:half], values[half:])


def _average(term: Term, values: Mapping[str, Values], rows: int) -> Floats:
    totals = [
        sums(np.broadcast_to(product.column, rows), product.values, len(term.titles))
        for product in term.products(values, rows)
    ]
    return np.asarray(np.sum(totals, axis=0) / rows)
