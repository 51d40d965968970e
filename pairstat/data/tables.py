"""The gate through which every table of the user's comes in."""

from typing import TypeGuard

import numpy as np
import pandas as pd

from pairstat._typing import Labels, Table

_UNLABELLED = "pairstat_unlabelled"
# From pandas 3 on, a shallow copy is safe from writes to the original.
_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


def is_table(data: object) -> TypeGuard[Table]:
    """Whether `as_frame` takes it. A single column is an Arrow stream too, but has a dtype or chunks."""
    kind = type(data)
    is_column = hasattr(kind, "dtype") or hasattr(kind, "chunks")
    return isinstance(data, pd.DataFrame) or (hasattr(data, "__arrow_c_stream__") and not is_column)


def as_frame(data: Table, name: str = "data") -> pd.DataFrame:
    """The table as a frame that later changes to the caller's cannot reach. ``name`` is the argument's."""
    if isinstance(data, pd.DataFrame):
        return data.copy(deep=not _COPIES_ON_WRITE)
    if not is_table(data):
        raise TypeError(f"{name} must be a pandas DataFrame, or a Polars or Arrow table, not {type(data).__name__}.")
    import pyarrow

    table = pyarrow.table(data)
    for place, field in enumerate(table.schema):
        # Polars hands over lists of text as lists of string views, which PyArrow cannot convert until they are cast.
        if pyarrow.types.is_large_list(field.type) and pyarrow.types.is_string_view(field.type.value_type):
            table = table.set_column(place, field.name, table[place].cast(pyarrow.large_list(pyarrow.large_string())))
    frame = table.to_pandas(date_as_object=False)
    return frame if table.schema.pandas_metadata else unlabelled(frame)


def unlabelled(frame: pd.DataFrame) -> pd.DataFrame:
    """Marks a frame whose index is not the user's, so that values for its rows are matched by position."""
    frame.attrs[_UNLABELLED] = True
    return frame


def no_columns(rows: int) -> pd.DataFrame:
    """The source of data that did not come from a table."""
    # Several times faster than building it from an index, which shows in the time to read a small sample.
    return pd.DataFrame(np.empty((rows, 0)), copy=False)


def is_unlabelled(frame: pd.DataFrame) -> bool:
    """Whether `unlabelled` has marked the frame."""
    return bool(frame.attrs.get(_UNLABELLED))


def only_columns(frame: pd.DataFrame, names: Labels) -> pd.DataFrame:
    """Those of the named columns that the frame has, in a frame that holds on to nothing else of it."""
    wanted = set(names)
    places = [place for place, name in enumerate(frame.columns) if name in wanted]
    if not places:
        kept = pd.DataFrame(index=detached_index(frame.index))
        return unlabelled(kept) if is_unlabelled(frame) else kept
    columns = {place: _detached(frame.iloc[:, place].array) for place in places}
    kept = pd.DataFrame(columns, index=pd.RangeIndex(len(frame)))
    kept.index = detached_index(frame.index)
    kept.columns = pd.Index([frame.columns[place] for place in places], tupleize_cols=False)
    return unlabelled(kept) if is_unlabelled(frame) else kept


def detached_index(index: pd.Index) -> pd.Index:
    """The same labels, without the unused levels or the buffers of a larger index that they were cut from."""
    if isinstance(index, pd.RangeIndex):
        return index
    if isinstance(index, pd.MultiIndex):
        return pd.MultiIndex.from_arrays([detached_index(index.get_level_values(n)) for n in range(index.nlevels)])
    if isinstance(index.dtype, np.dtype):
        return index.copy(deep=True)
    return pd.Index(_detached(index.array), name=index.name, tupleize_cols=False)


def _detached(values: pd.api.extensions.ExtensionArray) -> pd.Series:
    """A copy of the values alone. ``take`` makes one, where ``copy`` would share an Arrow buffer."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.remove_unused_categories()
    elif isinstance(values.dtype, pd.ArrowDtype) and hasattr(values.dtype.pyarrow_dtype, "index_type"):
        # Arrow's form of a categorical, whose dictionary may also hold values that no row has.
        values = values.astype(pd.ArrowDtype(values.dtype.pyarrow_dtype.value_type))
    dtype = values.dtype.numpy_dtype if isinstance(values, pd.arrays.NumpyExtensionArray) else values.dtype
    return pd.Series(values.take(np.arange(len(values))), dtype=dtype)
