"""Where the names in a formula get their values: the items, their table, the two sides, or the frame."""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from patsy.categorical import _CategoricalBox as CategoricalBox

from pairstat._typing import Bools, Ints, Label, Table
from pairstat.data import labels
from pairstat.data.columns import column, has_column, is_missing
from pairstat.data.tables import as_frame, is_unlabelled
from pairstat.errors import listing
from pairstat.formula.expressions import Expression, Scope
from pairstat.formula.missing import in_any
from pairstat.formula.parsing import ITEM, Parsed, names_in
from pairstat.formula.stacking import stacked

Sided = Mapping[str, Sequence[str | float]]
"""New variables, each with a column, an expression or a constant for each side."""


@dataclass(frozen=True)
class Entries:
    """The items that some rows set against each other: two sides for contests, and one for a list of items.

    ``sides`` holds positions in ``items``. ``rows`` picks the rows of ``frame`` that hold their covariates.
    """

    items: pd.Index
    sides: tuple[Ints, ...]
    frame: pd.DataFrame | None = None
    rows: Ints | None = None

    @classmethod
    def of_items(cls, items: pd.Index) -> "Entries":
        """Each item once."""
        return cls(items, (np.arange(len(items)),))

    def __len__(self) -> int:
        return len(self.sides[0])

    def stacked(self) -> Ints:
        """All the first sides, and then all the second."""
        return np.concatenate(self.sides)


@dataclass(frozen=True)
class ItemTable:
    """Item covariates, matched by label."""

    frame: pd.DataFrame
    items: pd.Index

    @classmethod
    def read(cls, item_data: Table) -> "ItemTable":
        """The labels are the index. A Polars or Arrow table has none, so they are its column ``item``."""
        frame = as_frame(item_data, "item_data")
        # An Arrow table made from pandas brings back its index, which may be no more than the rows' numbers.
        is_numbered = not isinstance(item_data, pd.DataFrame) and isinstance(frame.index, pd.RangeIndex)
        if not is_unlabelled(frame) and not (is_numbered and has_column(frame, ITEM)):
            return cls(frame, labels.declared(frame.index, "item_data"))
        if not has_column(frame, ITEM):
            raise ValueError(
                "item_data is a Polars or Arrow table, which has no index, so it needs the items' labels in a column "
                f"named {ITEM!r}. Rename the column that holds them; the columns are {listing(frame.columns)}."
            )
        return cls(frame.drop(columns=ITEM), labels.declared(column(frame, ITEM), "item_data"))

    def rows(self, items: pd.Index) -> Ints:
        """The row of each of ``items``."""
        rows = labels.look_up(items, self.items)
        if (rows < 0).any():
            raise ValueError(
                f"These items are missing from item_data: {listing(items[rows < 0])}."
                f"{labels.suggestion(items[rows < 0], self.items.difference(items, sort=False))} Its index must hold "
                "the items' labels; use .set_index(column) if a column does."
            )
        return rows

    def values(self, name: str, rows: Ints) -> pd.Series:
        """One covariate at those rows."""
        whole = column(self.frame, name)
        return pd.Series(whole.array.take(rows), dtype=whole.dtype, name=name, copy=False)

    def gaps(self, name: str, rows: Ints) -> Bools:
        """Where one covariate has no value, at those rows."""
        return is_missing(column(self.frame, name)).take(rows)


def check_sided(sided: Sided | None) -> Sided:
    """The ``sided`` option."""
    if sided is None:
        return {}
    if not isinstance(sided, Mapping):
        raise TypeError("sided must be a dict, as in sided={'home': (1, 0)}.")
    for name, values in sided.items():
        if name == ITEM:
            raise ValueError("'item' is reserved for the items themselves, so sided cannot define it.")
        if not isinstance(values, tuple | list) or len(values) != 2 or any(map(np.ndim, values)):
            raise ValueError(
                f"sided[{name!r}] must be a column, an expression or a constant for each side, such as (1, 0)."
            )
    return sided


@dataclass(frozen=True)
class Sources:
    """The variables that a formula reads, by where they come from.

    Attributes
    ----------
    shared : tuple of str
        Columns of the frame that hold one value for both sides.
    sided : dict
        For each name, a column's name, an expression or a constant for each side.
    of_items : tuple of str
        Columns of ``table``.
    columns : tuple of str
        Every column of the frame that is read.
    needs : tuple of Expression
        The formula's factors, which say where a missing value matters. They learn apart from the formula's own.
    side_needs : dict
        The same for the expressions in ``sided``, by their code.
    item_columns : tuple of labels
        The columns of the frame that hold the items, one for each side.
    """

    shared: tuple[str, ...] = ()
    sided: Mapping[str, Sequence[str | Expression | float]] = field(default_factory=dict)
    of_items: tuple[str, ...] = ()
    table: ItemTable | None = None
    columns: tuple[str, ...] = ()
    needs: tuple[Expression, ...] = ()
    side_needs: Mapping[str, Expression] = field(default_factory=dict)
    item_columns: tuple[Label, ...] = ()

    @classmethod
    def find(
        cls,
        parsed: Parsed,
        scope: Scope,
        frame: pd.DataFrame,
        item_columns: Collection[Label],
        sided: Sided,
        item_data: Table | None,
    ) -> "Sources":
        """Give each name of the formula its one source. ``item_columns`` are those that hold the items' labels."""
        names = [name for code in parsed.covariates for name in names_in(code) if name != ITEM]
        names = list(dict.fromkeys(names))

        by_side = {}
        read_by_sides: set[str] = set()
        for name in names:
            if name in sided:
                by_side[name] = [_side_source(value, scope, frame) for value in sided[name]]
                read_by_sides.update(used for source in by_side[name] for used in _columns_of(source, frame))

        table = None if item_data is None else ItemTable.read(item_data)
        known = [ITEM, *sided, *([] if table is None else table.frame.columns), *frame.columns]
        for code in parsed.covariates:
            scope.require_defined(code, dict.fromkeys(known))
        of_items = [name for name in names if table is not None and name in table.frame.columns]
        if table is not None:
            table = ItemTable(table.frame[of_items].copy(), table.items)

        in_frame = [name for name in names if has_column(frame, name)]
        # A sided variable may take the name of the column that it is made from.
        own_in_frame = set(in_frame) - read_by_sides - set(item_columns)
        _refuse_clashes({"sided": set(by_side), "item_data": set(of_items), "data": own_in_frame})
        shared = [name for name in in_frame if name not in by_side and name not in of_items]
        columns = dict.fromkeys([*shared, *sorted(read_by_sides)])
        side_codes = [source.code for sides in by_side.values() for source in sides if isinstance(source, Expression)]
        return cls(
            shared=tuple(shared),
            sided=by_side,
            of_items=tuple(of_items),
            table=table,
            columns=tuple(columns),
            needs=tuple(Expression(code, scope) for code in parsed.covariates),
            side_needs={code: Expression(code, scope) for code in side_codes},
            item_columns=tuple(item_columns),
        )

    def defines(self, name: str) -> bool:
        """Whether a name is a variable, rather than something of the caller's."""
        return name == ITEM or name in self.shared or name in self.sided or name in self.of_items

    def lacking(self, frame: pd.DataFrame, skipped: Bools | None = None) -> Bools:
        """The rows without a value that the formula needs. Rows that are ``skipped`` are left out anyway."""
        gaps = {name: is_missing(column(frame, name)) for name in self.columns}
        if not any(need.handles_missing for need in [*self.needs, *self.side_needs.values()]):
            return in_any(gaps.values(), len(frame))
        marked = np.zeros(len(frame), dtype=bool)
        if skipped is not None and skipped.any():
            marked[~skipped] = self.lacking(frame[~skipped])
            return marked

        # From here on the sides are stacked.
        n_sides = len(self.item_columns)
        of_variables = {name: np.tile(gaps[name], n_sides) for name in self.shared}
        for name, sides in self.sided.items():
            of_variables[name] = np.concatenate([self._side_gaps(source, frame, gaps) for source in sides])
        for need in self.needs:
            # What item_data lacks is an error, which `variables` raises.
            if not of_variables.keys().isdisjoint(need.names):
                names = [name for name in need.names if need.handles_missing and self.defines(name)]
                variables = {name: self._on_all_rows(name, frame) for name in names}
                lacking = need.lacking(variables, of_variables, n_sides * len(frame))
                marked |= lacking.reshape(n_sides, len(frame)).any(axis=0)
        return marked

    def variables(self, names: Iterable[str], entries: Entries, table_rows: Ints | None) -> dict[str, pd.Series]:
        """Those variables, with the sides stacked. ``table_rows`` is the row of ``table`` of each of the items."""
        names = list(names)
        if not names:
            return {}
        frame = entries.frame
        # A row of counts has a cell for each outcome, so ``rows`` may repeat some rows and lack others.
        if frame is not None and entries.rows is not None and not np.array_equal(entries.rows, np.arange(len(frame))):
            frame = frame[list(self.columns)].iloc[entries.rows]
        rows_in_table = None if table_rows is None else table_rows[entries.stacked()]
        variables = {}
        for name in names:
            if name == ITEM:
                variables[name] = pd.Series(entries.items.take(entries.stacked()))
            elif name in self.of_items:
                assert self.table is not None and rows_in_table is not None
                variables[name] = self.table.values(name, rows_in_table)
            elif name in self.sided:
                assert frame is not None
                variables[name] = self._both_sides(self.sided[name], frame)
            elif name in self.shared:
                assert frame is not None
                variables[name] = stacked([frame[name] for _ in entries.sides])
        if rows_in_table is not None:
            self._require_item_values(variables, rows_in_table)
        return variables

    def _require_item_values(self, variables: Mapping[str, pd.Series], rows: Ints) -> None:
        """Raise if an expression of these variables needs a value that ``table`` lacks at ``rows``."""
        assert self.table is not None
        gaps = {name: self.table.gaps(name, rows) for name in self.of_items if name in variables}
        for need in self.needs:
            read = sorted(gaps.keys() & set(need.names), key=need.code.find)
            is_evaluated = all(name in variables for name in need.names if self.defines(name))
            # One that handles missing values is always run, so that it learns its summaries from the fitted data.
            if not read or not is_evaluated or not (need.handles_missing or any(gaps[name].any() for name in read)):
                continue
            lacking = need.lacking(variables, gaps, len(rows))
            if lacking.any():
                name = next((name for name in read if (gaps[name] & lacking).any()), need.code)
                items = self.table.items[np.unique(rows[lacking & gaps.get(name, True)])]
                raise ValueError(
                    f"item_data has no value of {name!r} for {listing(items)}. Give one there, or with .fillna(...) "
                    "in the formula."
                )

    def _side_gaps(self, source: str | Expression | float, frame: pd.DataFrame, gaps: Mapping[str, Bools]) -> Bools:
        if isinstance(source, Expression):
            return self.side_needs[source.code].lacking(self._read_by(source, frame), gaps, len(frame))
        return gaps[source] if isinstance(source, str) else np.zeros(len(frame), dtype=bool)

    def _on_all_rows(self, name: str, frame: pd.DataFrame) -> pd.Series:
        """A variable with the sides stacked, before it is known which rows can be used."""
        if name in self.shared:
            return stacked([frame[name] for _ in self.item_columns])
        if name in self.sided:
            sides = [self.side_needs[side.code] if isinstance(side, Expression) else side for side in self.sided[name]]
            return stacked([self._side(source, frame) for source in sides])
        found = labels.distinct(pd.concat([column(frame, side) for side in self.item_columns]))
        items = pd.Series(found.spread(found.values, None, object))
        if name == ITEM:
            return items
        assert self.table is not None
        # An item that the table lacks has a negative row, and so a missing value.
        rows = labels.look_up(items, self.table.items)
        return column(self.table.frame, name).reset_index(drop=True).reindex(rows).reset_index(drop=True)

    def _read_by(self, source: Expression, frame: pd.DataFrame) -> dict[str, pd.Series]:
        return {name: frame[name] for name in source.names if name in self.columns}

    def _both_sides(self, sources: Sequence[str | Expression | float], frame: pd.DataFrame) -> pd.Series:
        constants = [source for source in sources if type(source) in (int, float)]
        if len(constants) == len(sources):
            return pd.Series(np.array(constants).repeat(len(frame)), copy=False)
        return stacked([self._side(source, frame) for source in sources])

    def _side(self, source: str | Expression | float, frame: pd.DataFrame) -> pd.Series:
        if isinstance(source, str):
            return frame[source]
        value = source(self._read_by(source, frame)) if isinstance(source, Expression) else source
        if isinstance(value, CategoricalBox):
            value = pd.Categorical(value.data, categories=value.levels)
        return pd.Series(value if np.ndim(value) else np.full(len(frame), value), copy=False)


def _side_source(value: str | float, scope: Scope, frame: pd.DataFrame) -> str | Expression | float:
    """Text is a column's name if there is such a column, and otherwise an expression."""
    if isinstance(value, str) and not has_column(frame, value):
        scope.require_defined(value, frame.columns)
        return Expression(value, scope)
    return value


def _columns_of(source: str | Expression | float, frame: pd.DataFrame) -> list[str]:
    if isinstance(source, Expression):
        return [name for name in source.names if has_column(frame, name)]
    return [source] if isinstance(source, str) else []


def _refuse_clashes(defined: Mapping[str, set[str]]) -> None:
    """A name in use must have one meaning."""
    for one, other in itertools.combinations(defined, 2):
        clash = defined[one] & defined[other]
        if clash:
            raise ValueError(f"Both {one} and {other} define {listing(sorted(clash))}. Rename or drop one of them.")
