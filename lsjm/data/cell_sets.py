"""Sets of cells, as sorted 64-bit keys. NumPy's own set functions take several times as long."""

from typing import Any

import numpy as np

from lsjm.data.layout import Coordinates


def cell_set(rows: np.ndarray, columns: np.ndarray, hollow: bool) -> np.ndarray:
    """The distinct cells, without those on the diagonal if `hollow`."""
    keys = np.sort(_keys(rows, columns)[(rows != columns) | (not hollow)])
    return keys[np.diff(keys, prepend=-1) > 0]


def among(keys: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Which of the keys are in a set of cells."""
    return np.append(cells, -1)[np.searchsorted(cells, keys)] == keys


def filled_with(value: float, keys: np.ndarray, dtype: Any) -> Coordinates:
    return Coordinates(keys >> 32, keys & (2**32 - 1), np.full(len(keys), value, dtype))


def hide(cells: Any, rows: np.ndarray, columns: np.ndarray, symmetric: bool, hollow: bool) -> Any:
    """Mark cells of a host matrix, in place, or of a list as unobserved."""
    if symmetric:
        rows, columns = np.append(rows, columns), np.append(columns, rows)
    if not isinstance(cells, Coordinates):
        cells[rows, columns] = np.nan
        return cells
    hidden = cell_set(rows, columns, hollow)
    kept = cells.where(~among(_keys(cells.rows, cells.columns), hidden))
    parts = zip(kept, filled_with(np.nan, hidden, cells.values.dtype))
    return Coordinates(*map(np.concatenate, parts))


def _keys(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return rows.astype(np.int64) << 32 | columns
