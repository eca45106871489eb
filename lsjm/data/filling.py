"""Writing values into a copy of the user's own table."""

from typing import Any

import numpy as np

from lsjm.data.layout import in_own_unit
from lsjm.data.sources import is_frame
from lsjm.model.views import Attributes


def fill_table(view: Attributes, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> Any:
    """The table behind a view, of the same type, with `values` at the given cells.

    A value in a column that has levels is the index of its level.
    """
    table: Any = None if view.origin is None else view.origin.table
    if table is None and (view.levels or view.column_labels):
        table = view.to_frame()

    def spelled(column: int, own: np.ndarray) -> Any:
        levels = view.levels and view.levels[column]
        return [levels[min(int(code), len(levels) - 1)] for code in own] if levels else own

    if is_frame(table):
        changes = {k: columns == k for k in np.unique(columns)}
        cells = {view.columns[k]: (rows[at], spelled(k, values[at])) for k, at in changes.items()}
        return (_fill_pandas if hasattr(table, "iloc") else _fill_polars)(table, cells)
    values = values.astype(float)
    for column in np.unique(columns) if view.levels else ():
        values[columns == column] = spelled(column, values[columns == column])
    if hasattr(table, "tocsr"):
        filled = table.tocsr(copy=True)
        filled.sum_duplicates()
        filled[rows, columns] = values
        filled.eliminate_zeros()
        return filled.asformat(table.format)
    filled = in_own_unit(view) if table is None else np.array(table)
    if np.ma.isMaskedArray(table) or filled.dtype.kind == "O":
        filled = filled.astype(float)
    filled[(rows, columns)[: filled.ndim]] = values
    return filled


def real_columns(view: Attributes) -> dict[int, np.ndarray]:
    """The user's own numbers, which the view holds only to rounding after standardising them."""
    table: Any = view.origin and view.origin.table
    real = [k for k, kind in enumerate(view.kinds) if kind.family.has_unit]
    if is_frame(table):
        found = {k: np.asarray(table[view.columns[k]]) for k in real}
    else:
        found = {k: table[:, k] for k in real if type(table) is np.ndarray and table.ndim == 2}
    return {k: values for k, values in found.items() if values.dtype.kind in "iuf"}


def _fill_pandas(table: Any, cells: dict[Any, Any]) -> Any:
    import pandas as pd

    filled = table.copy()
    for name, (rows, values) in cells.items():
        column = filled[name]
        numbers = isinstance(values, np.ndarray)
        if numbers and (column.dtype.kind in "iub" or np.all(values == np.round(values))):
            values = np.round(values).astype(bool if column.dtype.kind == "b" else np.int64)
        elif numbers:
            values = [float(str(value)) for value in values]
        if numbers and isinstance(column.dtype, pd.StringDtype):
            values = list(map(str, values))
        everything = column.to_numpy(object, copy=True)
        everything[rows] = values
        fits = not (numbers and isinstance(column.dtype, pd.CategoricalDtype))
        filled[name] = pd.Series(everything, table.index, column.dtype if fits else float)
    return filled


def _fill_polars(table: Any, cells: dict[Any, Any]) -> Any:
    filled = table.clone()
    for name, (rows, values) in cells.items():
        column = filled[name]
        everything = np.array(column.to_list(), object)
        if isinstance(values, np.ndarray) and not column.dtype.is_float():
            values = np.round(values).astype(bool if str(column.dtype) == "Boolean" else int)
        everything[rows] = list(values) if isinstance(values, list) else values.tolist()
        filled = filled.with_columns(
            type(column)(name, list(everything), column.dtype, strict=False)
        )
    return filled
