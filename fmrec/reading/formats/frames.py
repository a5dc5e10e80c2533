"""Polars and pandas data frames."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from fmrec.data.ids import as_id
from fmrec.errors import FmrecError
from fmrec.reading.table import Table

# NumPy's letters for kinds of dtype.
_DATETIME_KIND = "M"
_NUMBER_KINDS = "iufb"


def read(name: str, frame: Any) -> Table:
    """A frame as a table, which messages call `name`."""
    if isinstance(frame, pl.LazyFrame):
        return Table.typed(name, frame.collect())
    if isinstance(frame, pl.DataFrame):
        return Table.typed(name, frame)
    if hasattr(frame, "iloc"):
        return Table.typed(name, _from_pandas(frame))
    kind = type(frame).__name__
    raise FmrecError(f"{name} must be a path or a pandas or Polars frame, not {kind}")


def column_of(name: str, values: Sequence[Any]) -> pl.Series:
    """Python objects as a column. Mixed kinds, UUIDs and the like become text, losing nothing."""
    kinds = set(map(type, values)) - {type(None)}
    if np.ndarray in kinds:  # An array's own text leaves out the middle of a long one.
        lists = [value.tolist() if type(value) is np.ndarray else value for value in values]
        return column_of(name, lists)
    all_numbers = kinds <= {int, float}
    one_plain_kind = len(kinds) == 1 and issubclass(next(iter(kinds)), str | bool | date | list)
    if all_numbers or one_plain_kind:
        return pl.Series(name, values, strict=False)
    texts = [None if value is None else as_id(value) for value in values]
    return pl.Series(name, texts, pl.String)


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column, which needs no pyarrow. A named index counts as a column."""
    index_names = frame.index.names
    if any(index_names) and set(index_names).isdisjoint(frame):
        frame = frame.reset_index()
    return pl.DataFrame([_from_pandas_column(str(name), column) for name, column in frame.items()])


def _from_pandas_column(name: str, column: Any) -> pl.Series:
    if column.dtype.kind == _DATETIME_KIND:
        return pl.Series(name, column.to_numpy("datetime64[us]"))
    if column.dtype.type is str and getattr(column.dtype, "storage", None) == "pyarrow":
        # It is in Polars's own format already, so no cell need become a Python object.
        return pl.Series(name, column.array.__arrow_array__()).cast(pl.String)
    values = column.to_numpy()
    if values.dtype.kind in _NUMBER_KINDS and not column.hasnans:
        return pl.Series(name, values)
    objects = column.astype(object).where(column.notna(), None)
    return column_of(name, objects.tolist())
