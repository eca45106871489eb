"""Writing values into a copy of the user's own table."""

import re
from typing import Any

import numpy as np
import pandas as pd

from lsjm.data.sources import is_frame
from lsjm.data.text import parse_numbers, to_pandas
from lsjm.model.views import Attributes, Labels


def own_numbers(view: Attributes) -> dict[int, np.ndarray]:
    """The user's own real and count columns, which the view holds only to rounding."""
    table: Any = view.origin and view.origin.table
    columns = [k for k, x in enumerate(view.kinds) if not x.levels and x.name != "bernoulli"]
    if is_frame(table):
        frame = to_pandas(table)
        found = {k: frame[view.columns[k]] for k in columns}
        found = {k: x.mask(x.isin(view.origin.marks or ())) for k, x in found.items()}  # type: ignore[union-attr]
        return {k: parse_numbers(x) for k, x in found.items()}  # type: ignore[misc]
    if table is None or hasattr(table, "tocsr") or not columns:
        return {}
    numbers = np.asarray(table, float).reshape(len(table), -1)
    return {k: numbers[:, k] for k in columns}


def like_observed(values: np.ndarray, observed: np.ndarray, are_levels: bool) -> np.ndarray:
    """Values within the observed range and with no more decimals, or else at its nearest level."""
    if are_levels:
        levels = np.unique(observed.round())
        return levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, values)]
    places = next((k for k in range(7) if (observed.round(k) == observed).all()), None)
    return (values if places is None else values.round(places)).clip(observed.min(), observed.max())


def fill_table(view: Attributes, levels: Any, cells: dict[int, tuple[Any, Any]]) -> Any:
    """The table behind a view, of the same type, with values at some rows of each column.

    A value in a column that has `levels` is the index of its level.
    """
    table: Any = None if view.origin is None else view.origin.table
    if table is None and (view.levels or view.column_labels):
        table = view.to_frame()
    cells = {k: (rows, _named(x, levels and levels[k])) for k, (rows, x) in cells.items()}
    if is_frame(table):
        fill = _fill_pandas if hasattr(table, "iloc") else _fill_polars
        return fill(table, {view.columns[k]: each for k, each in cells.items()})
    parts = [(rows, np.full(len(rows), k), np.asarray(x, float)) for k, (rows, x) in cells.items()]
    rows, columns, values = map(np.concatenate, zip(*parts, (np.zeros(0, int),) * 3))
    if hasattr(table, "tocsr"):
        filled = table.tocsr(copy=True)
        filled.sum_duplicates()
        filled[rows, columns] = values
        filled.eliminate_zeros()
        return filled.asformat(table.format)
    filled = np.array(view.to_array() if table is None else table)
    if np.ma.isMaskedArray(table) or filled.dtype.kind == "O":
        filled = filled.astype(float)
    filled[(rows, columns)[: filled.ndim]] = values
    return filled


def _named(values: np.ndarray, levels: Labels) -> list[Any]:
    if levels:
        return [levels[min(int(code), len(levels) - 1)] for code in values]
    return [int(x) if x % 1 == 0 and abs(x) < 2**63 else x for x in values.tolist()]


def _written_like(values: list[Any], cells: Any) -> list[Any]:
    """Numbers in the manner of a column's other cells, if those are text: its unit and decimals."""
    texts = [x.strip() for x in cells[:10_000] if isinstance(x, str) and re.search(r"\d", x)]
    if not texts or any(isinstance(x, str | bool) for x in values):
        return values
    before, after = (re.search(unit, texts[0]) for unit in (r"^[$€£] ?|^", r" ?[%$€£]$|$"))
    assert before and after
    # A comma before exactly three digits is a thousands separator, unless another one is not.
    mark = "," if any(re.search(r",(?!\d{3}\b)|^\D*0,|\..*,", x) for x in texts) else "."
    places = max(len(digits) for x in texts for digits in re.findall(rf"\{mark}(\d+)|$", x))
    exact = places > 6 or any("e" in x.lower() for x in texts)
    numerals = (str(x) if exact else f"{x:.{places}f}" for x in values)
    return [before[0] + x.replace(".", mark) + after[0] for x in numerals]


def _fill_pandas(table: Any, cells: dict[Any, Any]) -> Any:
    filled = table.copy()
    for name, (rows, values) in cells.items():
        dtype, everything = table[name].dtype, table[name].to_numpy(object, copy=True)
        values = list(map(bool, values)) if dtype.kind == "b" else values
        everything[rows] = _written_like(values, everything) if dtype.kind in "OUT" else values
        if isinstance(dtype, pd.CategoricalDtype) and not set(everything[rows]) <= {
            *dtype.categories
        }:
            dtype = None
        filled[name] = pd.Series(
            everything if dtype is not None else list(everything), table.index, dtype
        )
    return filled


def _fill_polars(table: Any, cells: dict[Any, Any]) -> Any:
    filled = table.clone()
    for name, (rows, values) in cells.items():
        column = filled[name]
        everything = np.array(column.to_list(), object)
        everything[rows] = _written_like(values, list(everything))
        filled = filled.with_columns(
            type(column)(name, list(everything), column.dtype, strict=False)
        )
    return filled
