"""Where the names in a formula get their values: the items, their table, the two sides, or the frame."""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from pairstat._typing import Bools, Ints, Label, Table
from pairstat.data import labels
from pairstat.data.columns import column, has_column, is_missing
from pairstat.data.tables import as_frame
from pairstat.errors import listing
from pairstat.formula.expressions import Expression, Scope
from pairstat.formula.parsing import ITEM, Parsed, names_in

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
        frame = as_frame(item_data, "item_data")
        return cls(frame, labels.declared(frame.index, "item_data"))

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
        lacking = is_missing(whole)[rows]
        if lacking.any():
            raise ValueError(f"item_data has no value of {name!r} for {listing(self.items[np.unique(rows[lacking])])}.")
        return whole.iloc[rows].reset_index(drop=True)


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
    """

    shared: tuple[str, ...] = ()
    sided: Mapping[str, Sequence[str | Expression | float]] = field(default_factory=dict)
    of_items: tuple[str, ...] = ()
    table: ItemTable | None = None
    columns: tuple[str, ...] = ()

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
        of_items = [name for name in names if table is not None and name in table.frame.columns]
        if table is not None:
            table = ItemTable(table.frame[of_items].copy(), table.items)

        in_frame = [name for name in names if has_column(frame, name)]
        # A sided variable may take the name of the column that it is made from.
        own_in_frame = set(in_frame) - read_by_sides - set(item_columns)
        _refuse_clashes({"sided": set(by_side), "item_data": set(of_items), "data": own_in_frame})
        shared = [name for name in in_frame if name not in by_side and name not in of_items]
        columns = dict.fromkeys([*shared, *sorted(read_by_sides)])
        return cls(tuple(shared), by_side, tuple(of_items), table, tuple(columns))

    def defines(self, name: str) -> bool:
        """Whether a name is a variable, rather than something of the caller's."""
        return name == ITEM or name in self.shared or name in self.sided or name in self.of_items

    def lacking(self, frame: pd.DataFrame) -> Bools:
        """The rows without a value that the formula needs."""
        marked = np.zeros(len(frame), dtype=bool)
        for name in self.columns:
            marked |= is_missing(column(frame, name))
        return marked

    def variables(self, names: Iterable[str], entries: Entries, table_rows: Ints | None) -> dict[str, pd.Series]:
        """Those variables, with the sides stacked. ``table_rows`` is the row of ``table`` of each of the items."""
        frame = entries.frame
        if frame is not None and entries.rows is not None and len(entries.rows) < len(frame):
            frame = frame[list(self.columns)].iloc[entries.rows]
        variables = {}
        for name in names:
            if name == ITEM:
                variables[name] = pd.Series(entries.items.take(entries.stacked()))
            elif name in self.of_items:
                assert self.table is not None and table_rows is not None
                variables[name] = self.table.values(name, table_rows[entries.stacked()])
            elif name in self.sided:
                assert frame is not None
                variables[name] = _stacked([self._side(source, frame) for source in self.sided[name]])
            elif name in self.shared:
                assert frame is not None
                variables[name] = _stacked([frame[name] for _ in entries.sides])
        return variables

    def _side(self, source: str | Expression | float, frame: pd.DataFrame) -> pd.Series:
        if isinstance(source, str):
            return frame[source]
        if isinstance(source, Expression):
            source = source({name: frame[name] for name in source.names if name in self.columns})
        return pd.Series(source if np.ndim(source) else np.full(len(frame), source), copy=False)


def _side_source(value: str | float, scope: Scope, frame: pd.DataFrame) -> str | Expression | float:
    """Text is a column's name if there is such a column, and otherwise an expression."""
    if isinstance(value, str) and not has_column(frame, value):
        return Expression(value, scope)
    return value


def _columns_of(source: str | Expression | float, frame: pd.DataFrame) -> list[str]:
    if isinstance(source, Expression):
        return [name for name in source.names if has_column(frame, name)]
    return [source] if isinstance(source, str) else []


def _stacked(sides: list[pd.Series]) -> pd.Series:
    return pd.concat(sides, ignore_index=True)


def _refuse_clashes(defined: Mapping[str, set[str]]) -> None:
    """A name in use must have one meaning."""
    for one, other in itertools.combinations(defined, 2):
        clash = defined[one] & defined[other]
        if clash:
            raise ValueError(f"Both {one} and {other} define {listing(sorted(clash))}. Rename or drop one of them.")
