"""Writing the terms' values into the slots of a design."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pairstat._threads import run_all
from pairstat._typing import Floats, Ints
from pairstat.formula.design import Design
from pairstat.formula.terms import Product, Term

# So many rows stay in the cache while all their slots are filled.
_ROWS_A_PIECE = 16_384


@dataclass(frozen=True)
class Slot:
    """One entry of every row: ``added - taken``, in the column ``first_column``, moved along by ``item`` if given.

    An item with a negative code has no coefficient, and its entry is zero.
    """

    first_column: Ints | int
    added: Floats | None
    taken: Floats | None = None
    item: Ints | None = None


def slots_of(term: Term, product: Product, start: int, n_items: int, sides: Sequence[Ints]) -> list[Slot]:
    """The first side's entry, less the second's if there are two. ``product`` has the sides stacked."""
    values = product.values.reshape(len(sides), -1)
    column = start + product.column * (n_items if term.by_item else 1)
    columns = [column] * len(sides) if isinstance(column, int) else list(column.reshape(len(sides), -1))
    items = list(sides) if term.by_item else [None] * len(sides)
    if len(sides) == 1:
        return [Slot(columns[0], values[0], item=items[0])]
    if not term.has_sided_index:
        return [Slot(columns[0], values[0], values[1])]
    if term.by_item:
        return [Slot(columns[0], values[0], item=items[0]), Slot(columns[1], None, values[1], items[1])]
    # Where both sides are at one level, the first slot takes their difference.
    is_same = columns[0] == columns[1]
    return [Slot(columns[0], values[0], values[1] * is_same), Slot(columns[1], None, values[1] * ~is_same)]


def assemble(slots: Sequence[Slot], rows: int, size: int) -> Design:
    """The design that has those slots."""
    columns = np.empty((rows, len(slots)), dtype=np.int32)
    values = np.empty((rows, len(slots)))

    def fill(piece: slice) -> None:
        for at, slot in enumerate(slots):
            added = 0.0 if slot.added is None else slot.added[piece]
            taken = 0.0 if slot.taken is None else slot.taken[piece]
            column = slot.first_column if isinstance(slot.first_column, int) else slot.first_column[piece]
            if slot.item is None:
                columns[piece, at] = column
                values[piece, at] = added - taken
            else:
                item = slot.item[piece]
                columns[piece, at] = column + np.maximum(item, 0)
                values[piece, at] = (item >= 0) * (added - taken)

    pieces = [slice(start, start + _ROWS_A_PIECE) for start in range(0, rows, _ROWS_A_PIECE)]
    run_all(fill, pieces, 3 * values.size)
    return Design(columns, values, size)
