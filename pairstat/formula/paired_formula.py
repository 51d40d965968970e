"""A formula over contests: which rows it uses, who won them, and their design."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pairstat._typing import Bools, Ints, Label
from pairstat.base.expressions import ITEM, Expression, Parsed, Scope, call_arguments, names_in
from pairstat.base.terms import ItemTable, Terms, item_variables
from pairstat.data import labels, outcomes
from pairstat.data.columns import column, has_column, is_missing
from pairstat.data.comparisons import Comparisons, check_pair, first_won, read_contests
from pairstat.data.outcomes import Outcomes, Sides
from pairstat.data.tables import as_frame
from pairstat.errors import listing
from pairstat.formula.design import Design
from pairstat.formula.rows import LARGEST, evaluate, outside_subset, refuse_clashes


@dataclass(frozen=True)
class _ResponseReader:
    code: str
    scope: Scope
    codes: Mapping[Any, float] | None

    def __call__(self, frame: pd.DataFrame, sides: Sides) -> Outcomes:
        for function, parameters, read in (
            ("counts", ("first", "second", "ties"), outcomes.from_counts),
            ("beats", ("score_a", "score_b"), outcomes.from_scores),
        ):
            if arguments := call_arguments(self.code, function, parameters):
                if self.codes is not None:
                    raise ValueError(f"codes explains an outcome column; it has no use beside {function}(...).")
                return read([(code, evaluate(code, self.scope, frame, as_numbers=True)) for code in arguments])
        return outcomes.from_column(evaluate(self.code, self.scope, frame), self.code, sides, self.codes)


def check_sided(sided: Any) -> dict[str, tuple[Any, Any]]:
    """The ``sided`` option, as two values for each name."""
    if not isinstance(sided, Mapping | None):
        raise TypeError("sided must be a dict, as in sided={'home': (1, 0)}.")
    for name, values in (sided or {}).items():
        if name == ITEM:
            raise ValueError("'item' is reserved for the items themselves, so sided cannot define it.")
        if not isinstance(values, tuple | list) or len(values) != 2 or any(map(np.ndim, values)):
            raise ValueError(
                f"sided[{name!r}] must be a column, an expression or a constant for each side, such as (1, 0)."
            )
    return {name: (values[0], values[1]) for name, values in (sided or {}).items()}


class PairedFormula:
    """How a frame of contests becomes a design. The same object serves the fit and every prediction."""

    def __init__(self, data: Comparisons) -> None:
        """``~ item``, on data that have been read already."""
        self.pair = data.pair
        self.terms = Terms.of_items(data.items)
        self.table: ItemTable | None = None
        self._scope = Scope()
        self._sided: dict[str, list[Any]] = {}
        self._shared: list[str] = []
        self.columns: list[Label] = []

    @classmethod
    def learn(
        cls,
        parsed: Parsed,
        scope: Scope,
        data: pd.DataFrame,
        pair: Sequence[Label],
        sided: dict[str, tuple[Any, Any]],
        item_data: pd.DataFrame | None,
        codes: Mapping[Any, float] | None,
        weights: Any,
        subset: Any,
    ) -> tuple["PairedFormula", Comparisons, Design | None]:
        """The formula, the contests, and the design of each of their cells unless the formula is ``~ item``."""
        frame, pair = as_frame(data), check_pair(pair)
        if parsed.response is None and codes is not None:
            raise ValueError("codes explains an outcome column, but the formula has no left-hand side.")
        table = None if item_data is None else ItemTable(item_data)
        names = dict.fromkeys(name for term in parsed.terms for code in term if code != ITEM for name in names_in(code))
        sources, consumed = dict[str, list[Any]](), list[Label]()
        for name in names.keys() & sided.keys():
            sources[name] = []
            for value in sided[name]:
                if isinstance(value, str) and not has_column(frame, value):
                    value = Expression(value, scope)
                    consumed += [used for used in value.names if has_column(frame, used)]
                elif isinstance(value, str):
                    consumed.append(value)
                sources[name].append(value)
        in_table = {name for name in names if table is not None and name in table.frame.columns} - {ITEM}
        in_data = [name for name in names if name != ITEM and has_column(frame, name)]
        unconsumed = set(in_data) - {*consumed, *pair}
        refuse_clashes({"sided": set(sources), "item_data": in_table, "data": unconsumed})
        shared = [name for name in in_data if name not in sources and name not in in_table]

        exclude = outside_subset(subset, scope, frame)
        columns = list(dict.fromkeys([*shared, *sorted(consumed, key=str)]))
        if columns:
            exclude["with a missing value"] = lacking(frame, columns)
        reader = first_won if parsed.response is None else _ResponseReader(parsed.response, scope, codes)
        contests = read_contests(frame, pair, reader, weights, exclude).trimmed()
        if isinstance(subset, str) and subset == LARGEST:
            contests = contests.largest_component()
        self = cls(contests)
        self.table, self._scope, self._sided, self._shared, self.columns = table, scope, sources, shared, columns
        if parsed.terms == ((ITEM,),):
            return self, contests, None

        # Transforms learn from each row once, however many kinds of outcome it counts.
        starts_row = np.diff(contests.rows, prepend=-1) > 0
        sides = [contests.first[starts_row], contests.second[starts_row]]
        rows = len(sides[0])
        variables = self._variables(frame, contests.rows[starts_row])
        variables |= item_variables(names, table, contests.items, np.concatenate(sides))
        self.terms, values = Terms.learn(
            parsed.terms, scope, variables, in_table, contests.items, 2 * rows, lambda v: (v[:rows] == v[rows:]).all()
        )
        design = self.terms.design(self.terms.terms, values, sides)
        return self, contests, design if starts_row.all() else design[np.cumsum(starts_row) - 1]

    def _variables(self, frame: pd.DataFrame, rows: Ints) -> dict[str, pd.Series]:
        """The sided and the shared variables on those rows, with the sides stacked."""
        used = frame[self.columns].iloc[rows] if len(rows) < len(frame) else frame

        def side(source: Any) -> pd.Series:
            if isinstance(source, Expression):
                source = source({name: used[name] for name in source.names if name in self.columns})
            elif isinstance(source, str):
                source = used[source]
            return pd.Series(source if np.ndim(source) else np.full(len(used), source), copy=False)

        stacked = {name: [used[name]] * 2 for name in self._shared}
        stacked |= {name: list(map(side, sources)) for name, sources in self._sided.items()}
        return {name: pd.concat(sides, ignore_index=True) for name, sides in stacked.items()}

    def rows(
        self, frame: pd.DataFrame, unknown: str, table: ItemTable | None = None
    ) -> tuple[Ints, Ints, Design, Bools]:
        """The two sides and the design of the rows of ``frame`` that have all they need; and which rows those are."""
        codes, items = labels.encode(column(frame, self.pair[0]), column(frame, self.pair[1]))
        usable = (codes[0] >= 0) & (codes[1] >= 0) & ~lacking(frame, self.columns)
        rows = np.flatnonzero(usable)
        return *self.contests(frame, rows, codes[0][rows], codes[1][rows], items, unknown, table), usable

    def contests(
        self,
        frame: pd.DataFrame,
        rows: Ints,
        first: Ints,
        second: Ints,
        items: pd.Index,
        unknown: str,
        table: ItemTable | None = None,
    ) -> tuple[Ints, Ints, Design]:
        """Contests among ``items`` at ``rows`` of ``frame``, renumbered by the model's items, and their design."""
        table, terms = table or self.table, self.terms.terms
        stacked = np.concatenate([first, second])
        known = labels.look_up(items, self.terms.items)
        used = np.bincount(stacked, minlength=len(items)) > 0
        needs_labels = self.terms.blocks or not any(term.uses_item_data for term in terms)
        if unknown == "raise" and needs_labels and (unseen := used & (known < 0)).any():
            raise ValueError(
                f"These items were not in the fitted data: {listing(items[unseen])}. "
                "Pass unknown='average' to treat them as average items."
            )
        names = self.terms.variables_of(terms)
        variables = self._variables(frame, rows) | item_variables(names, None, items, stacked)
        undescribed = None
        if table is not None and any(term.uses_item_data for term in terms):
            described = labels.look_up(items, table.items) >= 0
            if unknown == "raise":
                table.rows(items[used])
            stand_in = table.items[table.rows(self.terms.items[:1])[0]] if not described[used].all() else None
            renamed = labels.as_index(label if ok else stand_in for label, ok in zip(items, described, strict=True))
            present = np.cumsum(used) - 1
            variables = item_variables(names, table, renamed[used], present[stacked]) | variables
            undescribed = ~described[stacked]
        sides = [known[first], known[second]]
        values = self.terms.values_of(terms, variables, len(stacked))
        return sides[0], sides[1], self.terms.design(terms, values, sides, undescribed)


def lacking(frame: pd.DataFrame, columns: Sequence[Label]) -> Bools:
    """The rows without a value in one of the columns."""
    marked = np.zeros(len(frame), dtype=bool)
    for name in columns:
        marked |= is_missing(column(frame, name))
    return marked
