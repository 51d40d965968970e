"""From a formula and a user's frame to what a model is built on: the data, the formula and the design."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

import numpy as np
import pandas as pd

from pairstat._typing import Bools, Floats, Label, PerRow, Table
from pairstat.data import labels, outcomes
from pairstat.data.columns import column, numbers, per_row
from pairstat.data.comparisons import Comparisons, check_pair, first_won, read_contests
from pairstat.data.long_form import read_long
from pairstat.data.long_rows import NoPosition
from pairstat.data.observations import Observations
from pairstat.data.outcomes import Outcomes, Sides
from pairstat.data.rankings import Rankings
from pairstat.data.tables import as_frame
from pairstat.errors import listing
from pairstat.formula.design import Design
from pairstat.formula.expressions import Scope, evaluate
from pairstat.formula.formula import Formula, learn
from pairstat.formula.parsing import call_arguments, parse
from pairstat.formula.sources import Entries, ItemTable, Sided, Sources, check_sided

DataT = TypeVar("DataT", bound=Observations, covariant=True)

LARGEST_COMPONENT = "largest_component"


@dataclass(frozen=True)
class ModelFrame(Generic[DataT]):
    """Observations with their design, as in R's model frame.

    The design has one row for each cell of `Comparisons`, or for each item of `Rankings`. Under ``~ item`` it is None.
    """

    data: DataT
    formula: Formula
    design: Design | None = None

    def reweighted(self, weights: Floats) -> Self:
        """With other weights on the cells."""
        return replace(self, data=self.data.reweighted(weights))

    def keeping(self, columns: Iterable[Label]) -> Self:
        """Without the user's columns, but for these and those that the formula reads."""
        return replace(self, data=self.data.keeping([*self.formula.sources.columns, *columns]))


def contest_frame(
    formula: str,
    data: Table,
    namespace: Mapping[str, object],
    *,
    pair: Sequence[Label],
    sided: Sided | None,
    item_data: Table | None,
    codes: Mapping[Label, float | None] | None,
    weights: PerRow | None,
    subset: PerRow | None,
) -> ModelFrame[Comparisons]:
    """Read contests. The arguments are those of a paired model's ``from_formula``."""
    parsed = parse(formula)
    frame = as_frame(data)
    pair = check_pair(pair)
    sided = check_sided(sided)
    if parsed.response is None and codes is not None:
        raise ValueError("codes explains an outcome column, but the formula has no left-hand side.")
    by_side = [value for values in sided.values() for value in values]
    known = {*frame.columns, *_column_names(item_data), *sided}
    scope = Scope.capture(namespace, [parsed.response, *parsed.covariates, subset, *by_side], known)
    sources = Sources.find(parsed, scope, frame, pair, sided, item_data)

    exclude = {}
    outside = _outside(subset, scope, frame)
    if outside is not None:
        exclude["outside the subset"] = outside
    if sources.columns:
        exclude["with a missing value"] = sources.lacking(frame, outside)
    reader = first_won if parsed.response is None else _Response(parsed.response, scope, codes)
    contests = read_contests(frame, pair, reader, weights, exclude).trimmed()
    if _wants_largest_component(subset):
        contests = contests.largest_component()
    if parsed.is_plain:
        return ModelFrame(contests, Formula(contests.items, 2, formula))

    # Transforms learn from each row once, however many kinds of outcome it counts.
    starts_row = np.diff(contests.rows, prepend=-1) > 0
    if starts_row.all():
        return ModelFrame(contests, *learn(parsed, scope, sources, entries_of(contests)))
    learned, by_row = learn(parsed, scope, sources, entries_of(contests.select(starts_row)))
    return ModelFrame(contests, learned, by_row[np.cumsum(starts_row) - 1])


def ranking_frame(
    formula: str,
    data: Table,
    namespace: Mapping[str, object],
    *,
    item: Label,
    ranking: Label,
    item_data: Table | None,
    ascending: bool,
    unranked: str | None,
    no_position: NoPosition,
    weights: PerRow | None,
    subset: PerRow | None,
) -> ModelFrame[Rankings]:
    """Read rankings in long form. The arguments are those of a ranking model's ``from_formula``."""
    parsed = parse(formula)
    frame = as_frame(data)
    if parsed.response is None:
        raise ValueError("The left-hand side must give each row's position, as in 'position ~ item'.")
    known = {*frame.columns, *_column_names(item_data)}
    scope = Scope.capture(namespace, [parsed.response, *parsed.covariates, subset], known)
    sources = Sources.find(parsed, scope, frame, [item], {}, item_data)

    outside = _outside(subset, scope, frame)
    rankings = read_long(
        frame,
        item=item,
        ranking=ranking,
        position=evaluate(parsed.response, scope, frame),
        position_name=parsed.response,
        weights=weights,
        ascending=ascending,
        unranked=unranked,
        no_position=no_position,
        outside=outside,
    )
    if _wants_largest_component(subset):
        rankings = rankings.largest_component()
    if parsed.is_plain:
        return ModelFrame(rankings, Formula(rankings.items, 1, formula))

    if sources.shared:
        sources = _as_item_covariates(sources, frame if outside is None else frame[~outside], item, rankings.items)
    return ModelFrame(rankings, *learn(parsed, scope, sources, Entries.of_items(rankings.items)))


def entries_of(contests: Comparisons) -> Entries:
    """One row for each cell."""
    return Entries(contests.items, (contests.first, contests.second), contests.source, contests.rows)


@dataclass(frozen=True)
class _Response:
    """Reads who won from the left-hand side of a formula."""

    code: str
    scope: Scope
    codes: Mapping[Label, float | None] | None

    def __call__(self, frame: pd.DataFrame, sides: Sides) -> Outcomes:
        for function, parameters, read in (
            ("counts", ("first", "second", "ties"), outcomes.from_counts),
            ("beats", ("score_a", "score_b"), outcomes.from_scores),
        ):
            arguments = call_arguments(self.code, function, parameters)
            if arguments is None:
                continue
            if self.codes is not None:
                raise ValueError(f"codes explains an outcome column; it has no use beside {function}(...).")
            return read([(code, evaluate(code, self.scope, frame, as_numbers=True)) for code in arguments])
        return outcomes.from_column(evaluate(self.code, self.scope, frame), self.code, sides, self.codes)


def _column_names(item_data: Table | None) -> list[Label]:
    return [] if item_data is None else list(as_frame(item_data, "item_data").columns)


def _wants_largest_component(subset: PerRow | None) -> bool:
    return isinstance(subset, str) and subset == LARGEST_COMPONENT


def _outside(subset: PerRow | None, scope: Scope, frame: pd.DataFrame) -> Bools | None:
    """The rows that ``subset`` leaves out."""
    if subset is None or _wants_largest_component(subset):
        return None
    if isinstance(subset, str):
        chosen = evaluate(subset, scope, frame, masked=False)
    else:
        chosen = per_row(frame, subset, "subset")
    if pd.api.types.infer_dtype(chosen) != "boolean":
        raise ValueError(f"subset must be {LARGEST_COMPONENT!r}, or give True or False for each row.")
    return np.asarray(numbers(chosen, "subset") != 1)


def _as_item_covariates(sources: Sources, frame: pd.DataFrame, item: Label, items: pd.Index) -> Sources:
    """Move the columns of long data, which must have one value for each item, into the table of items."""
    codes = labels.look_up(column(frame, item), items)
    by_item = frame.loc[codes >= 0, list(sources.shared)].groupby(codes[codes >= 0])
    varying = [name for name, counts in by_item.nunique().items() if counts.max() > 1]
    if varying:
        raise ValueError(
            f"{listing(varying)} must have one value for each item: a ranking model takes item covariates only."
        )
    table = by_item.first().set_axis(items)
    if sources.table is not None:
        for name in sources.of_items:
            table[name] = sources.table.values(name, sources.table.rows(items)).array
    of_items = (*sources.of_items, *sources.shared)
    return replace(sources, shared=(), columns=(), of_items=of_items, table=ItemTable(table, items))
