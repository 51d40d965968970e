"""One term of a formula: a product of factors, as columns of a design."""

import itertools
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pairstat import limits
from pairstat._caching import cached_property
from pairstat._typing import Floats, Ints
from pairstat.formula.covariates import Coding, Learned, Values
from pairstat.formula.parsing import ITEM


class Title(NamedTuple):
    """A column's name, as the text before and after the item's label."""

    before: str
    after: str = ""


class Product(NamedTuple):
    """One numeric column of a term, on each row, and the column of the term to which each row's value belongs."""

    values: Floats
    column: Ints | int


@dataclass(frozen=True)
class Term:
    """The columns of a term are the products of its factors' columns, with the last factor varying fastest.

    With ``item`` among the factors, each column stands for one coefficient an item. A categorical whose columns are
    indicators is coded by index: a row holds the one column of its level, however many levels there are.

    Attributes
    ----------
    widths : dict
        The number of columns of each factor but ``item``.
    skipped : int
        1 if the first column is left out, because the columns would otherwise sum to a constant.
    has_sided_index : bool
        Whether the two sides of a contest can have different coefficients.
    """

    factors: tuple[str, ...]
    widths: Mapping[str, int]
    codings: Mapping[str, Coding]
    titles: tuple[Title, ...]
    skipped: int = 0
    has_sided_index: bool = True
    of_item_alone: bool = True
    uses_item_data: bool = False

    @property
    def name(self) -> str:
        return ":".join(self.factors)

    @property
    def by_item(self) -> bool:
        return ITEM in self.factors

    @cached_property
    def _strides(self) -> dict[str, int]:
        """How far the term's column moves when a factor's column moves by one."""
        strides = {}
        stride = 1
        for code in reversed(list(self.widths)):
            strides[code] = stride
            stride *= self.widths[code]
        return strides

    @cached_property
    def _indexed(self) -> dict[str, Ints]:
        """For each categorical that is coded by index, the column of each level."""
        columns = {code: coding.column_of_level for code, coding in self.codings.items()}
        return {code: of_level for code, of_level in columns.items() if of_level is not None}

    @property
    def _dense(self) -> list[str]:
        return [code for code in self.widths if code not in self._indexed]

    def _offsets(self, codes: list[str]) -> Ints:
        """The term's column at each combination of those factors' columns."""
        offsets = np.zeros(1, dtype=np.int64)
        for code in codes:
            offsets = np.add.outer(offsets, self._strides[code] * np.arange(self.widths[code])).ravel()
        return offsets

    @cached_property
    def _dense_offsets(self) -> list[int]:
        offsets: list[int] = (self._offsets(self._dense) - self.skipped).tolist()
        return offsets if self._indexed else offsets[self.skipped :]

    @property
    def index(self) -> Hashable:
        """What picks a coefficient for a numeric column of this term."""
        levels = tuple((code, of_level.tobytes()) for code, of_level in self._indexed.items())
        lacks_first = self.skipped > 0 and bool(levels)
        return self.by_item, levels, self.name if lacks_first else None

    def columns_by_product(self) -> list[Ints]:
        """For each of `products`, all the columns to which it can belong."""
        by_level = self._offsets(list(self._indexed))
        return [(by_level + offset)[by_level + offset >= 0] for offset in self._dense_offsets]

    def products(self, values: Mapping[str, Values], rows: int) -> list[Product]:
        """The term on some rows, given its factors' values there."""
        limits.require(rows * len(self._dense_offsets), limits.DENSE_CELLS, f"cells in the columns of {self.name!r}")
        matrices: list[Floats] = [
            self.codings[code].matrix[np.asarray(values[code], dtype=np.intp)]
            if code in self.codings
            else np.asarray(values[code], dtype=np.float64)
            for code in self._dense
        ]
        dense = matrices[0] if matrices else np.broadcast_to(1.0, (rows, 1))
        for matrix in matrices[1:]:
            dense = (dense[:, :, None] * matrix[:, None, :]).reshape(rows, dense.shape[1] * matrix.shape[1])
        if not self._indexed:
            kept = dense[:, self.skipped :]
            return [Product(kept[:, at], offset) for at, offset in enumerate(self._dense_offsets)]

        by_level = np.zeros(rows, dtype=np.int64)
        has_column = np.ones(rows, dtype=bool)
        for code, of_level in self._indexed.items():
            column = of_level.take(np.asarray(values[code], dtype=np.intp))
            has_column &= column >= 0
            by_level += self._strides[code] * column
        products = []
        for at, offset in enumerate(self._dense_offsets):
            is_kept = has_column & (by_level + offset >= 0)
            products.append(Product(dense[:, at] * is_kept, (by_level + offset) * is_kept))
        return products


FREE_ABILITIES = Term((ITEM,), {}, {}, (Title("item[", "]"),))


@dataclass(frozen=True)
class Roles:
    """What a formula's factors are, as far as the coding of its terms depends on it.

    Attributes
    ----------
    terms : set
        The factors of each term that was written.
    cancelling : set
        The factors that are the same for all the items being compared.
    of_item : set
        The factors that depend on the item alone.
    of_item_data : set
        The factors that read ``item_data``.
    of_row : set
        The factors that read nothing but columns that both sides share.
    """

    terms: set[frozenset[str]]
    cancelling: set[str]
    of_item: set[str]
    of_item_data: set[str]
    of_row: set[str]

    def keeps_every_level(self, code: str, factors: tuple[str, ...]) -> bool:
        """A categorical loses a level when the term without it is in the model, or cancels as an intercept does."""
        rest = frozenset(factors) - {code}
        if rest in self.terms or rest <= self.cancelling:
            return False
        # Free abilities hold whatever depends on the item alone.
        with_free_abilities = (rest - self.of_item) | {ITEM}
        return not (code in self.cancelling and bool(rest & self.of_item) and with_free_abilities in self.terms)


def code_term(factors: tuple[str, ...], learned: Mapping[str, Learned], roles: Roles) -> Term | None:
    """Choose a term's columns. None if it cancels but has a part in an interaction, as ``age`` in ``item * age``."""
    if roles.cancelling.issuperset(factors):
        if any(frozenset(factors) < other for other in roles.terms):
            return None
        name = ":".join(factors)
        raise ValueError(
            f"The term {name!r} is the same for all the items being compared, so it cancels. For an effect that "
            f"differs by item, write item:{name}; for an item's covariate, pass item_data=; and in a paired model, "
            f"give each side its own value, as in sided={{'home': (1, 0)}}."
        )

    codings = {}
    column_names: dict[str, list[str]] = {}
    n_full = 0
    for code in factors:
        if code == ITEM:
            continue
        if learned[code].covariate.levels is None:
            width = learned[code].values.shape[1]
            column_names[code] = [code] if width == 1 else [f"{code}[{index}]" for index in range(width)]
        else:
            is_full = roles.keeps_every_level(code, factors)
            n_full += is_full
            codings[code] = learned[code].coding(full=is_full)
            column_names[code] = [code + suffix for suffix in codings[code].suffixes]

    # The indicators of all the cells sum to one, which cancels.
    skipped = int(n_full == len(factors) and roles.cancelling.isdisjoint(factors))
    titles = [_title(factors, parts) for parts in itertools.product(*column_names.values())][skipped:]
    if not titles:
        raise ValueError(f"The term {':'.join(factors)!r} has a categorical with only one level, so it has no columns.")
    indexed = {code for code, coding in codings.items() if coding.column_of_level is not None}
    return Term(
        factors=factors,
        widths={code: len(names) for code, names in column_names.items()},
        codings=codings,
        titles=tuple(titles),
        skipped=skipped,
        has_sided_index=ITEM in factors or not indexed <= roles.of_row,
        of_item_alone=set(factors) <= roles.of_item | {ITEM},
        uses_item_data=not roles.of_item_data.isdisjoint(factors),
    )


def _title(factors: tuple[str, ...], parts: tuple[str, ...]) -> Title:
    if ITEM not in factors:
        return Title(":".join(parts))
    at = factors.index(ITEM)
    return Title(":".join([*parts[:at], "item["]), ":".join(["]", *parts[at:]]))
