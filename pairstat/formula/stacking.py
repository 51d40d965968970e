"""The two sides of a variable, as one column."""

import itertools

import numpy as np
import pandas as pd

from pairstat._typing import Label
from pairstat.data import labels


def stacked(sides: list[pd.Series]) -> pd.Series:
    """The first side's values, and then the second's. If either side is categorical, so is the whole."""
    dtype = sides[0].dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "if" and all(side.dtype == dtype for side in sides):
        # pandas' own concatenation takes a tenth of a small fit.
        return pd.Series(np.concatenate([side.to_numpy() for side in sides]), copy=False)
    dtypes = [side.dtype for side in sides if isinstance(side.dtype, pd.CategoricalDtype)]
    if not dtypes or all(side.dtype == dtypes[0] for side in sides):
        return pd.concat(sides, ignore_index=True)

    # pandas would fall back on the categories' own type, and so make numbers of numbered levels.
    declared = [_present([labels.clean(level) for level in dtype.categories]) for dtype in dtypes]
    seen = [_present(labels.distinct(side).values) for side in sides]
    by_identity: dict[Label, Label] = {}
    for level in itertools.chain(*declared, *seen):
        by_identity.setdefault(labels.identity(level), level)
    orders = [list(dict.fromkeys(by_identity[labels.identity(level)] for level in order)) for order in declared]
    in_order = labels.in_order(by_identity.values())
    merged = _merged(orders, in_order)
    levels = labels.as_index(merged or in_order)
    codes = np.concatenate([labels.look_up(side, levels) for side in sides])
    is_ordered = merged is not None and all(dtype.ordered for dtype in dtypes)
    return pd.Series(pd.Categorical.from_codes(codes, levels, ordered=is_ordered))


def _present(values: list[Label]) -> list[Label]:
    return [value for value in values if value is not None]


def _merged(orders: list[list[Label]], levels: list[Label]) -> list[Label] | None:
    """The ``levels`` in a sequence that keeps each of ``orders``, or None if those contradict each other.

    Where the orders leave a choice, the sequence of ``levels`` decides. Levels that no order has come last.
    """
    place = {level: index for index, level in enumerate(levels)}
    # Each order is a stack, with its next level on top.
    stacks = [order[::-1] for order in orders]
    waiting = [set(order) for order in orders]
    merged = []
    while any(stacks):
        tops = {stack[-1] for stack in stacks if stack}
        ready = [
            level
            for level in tops
            if all(level not in rest or stack[-1] == level for stack, rest in zip(stacks, waiting, strict=True))
        ]
        if not ready:
            return None
        merged.append(min(ready, key=place.__getitem__))
        for stack, rest in zip(stacks, waiting, strict=True):
            if merged[-1] in rest:
                rest.remove(stack.pop())
    return list(dict.fromkeys([*merged, *levels]))
