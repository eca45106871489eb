"""Telling a frame that is a labelled matrix from an edge list."""

import re
from typing import Any

import numpy as np
import pandas as pd

from lsjm.data.edge_columns import named_ends
from lsjm.data.labels import as_labels, find, show
from lsjm.data.text import TOTAL, exact_labels, has_default_index, is_number, parse_numbers
from lsjm.data.ties import Reading


def labelled_matrix(frame: pd.DataFrame, reading: Reading) -> pd.DataFrame | None:
    """The frame's numbers, in one order both ways, or None if it is not a matrix."""
    (height, width), named = frame.shape, named_ends(frame.columns)
    rows = None if has_default_index(frame) else frame.index
    is_wide = width > 3 or "" in frame.columns[:1]
    in_first = (
        is_wide and not named and _has_row_names(frame) if reading.two_mode else width == height + 1
    )
    if rows is None and in_first and (is_wide or not reading.from_text):
        rows, frame = pd.Index(frame.iloc[:, 0].to_numpy()), frame.iloc[:, 1:]
    columns = frame.columns
    if reading.two_mode:
        is_labelled = rows is not None and (rows.dtype.kind != "i" or rows.name is not None)
        if not (
            is_labelled or (is_wide and not named and not reading.from_text)
        ) or not _are_numbers(frame):
            return None
        rows = frame.index if rows is None else rows
    elif len(columns) != height or not (rows is None or rows.is_unique):
        return None
    elif rows is None and not (height > 2 and columns.equals(frame.index)):
        # Column names alone label both sides, unless the frame could be a very short edge list.
        if height < 3 or not _are_numbers(frame):
            return None
        is_binary = np.isin(np.nan_to_num(matrix_numbers(frame, reading)), (0, 1))
        could_be_edges = named or is_number(str(columns[0]))
        if not (
            is_binary.all() if height == 3 else is_binary.diagonal().all() or not could_be_edges
        ):
            return None
        rows = columns
    else:
        rows = frame.index if rows is None else rows
        # R turns a column name such as 12 or "a b" into X12 or a.b, and calls unnamed ones V1, V2.
        mangled = [re.sub(r"^(?=\d)", "X", re.sub(r"[^\w.]", ".", str(row))) for row in rows]
        unnamed: list[Any] = [[f"V{k + 1}" for k in range(height)]]
        if rows.dtype.kind == "O":
            unnamed.append(list(range(height)))
        order = find(rows, columns)
        if (order < 0).any() and list(columns) not in (mangled, *unnamed):
            return None
        frame, columns = frame.iloc[:, order] if (order >= 0).all() else frame, rows
    values = matrix_numbers(frame, reading)
    if TOTAL.fullmatch(str(columns[-1])) and np.allclose(
        np.nansum(values[:, :-1], 1), values[:, -1]
    ):
        raise ValueError(f"The matrix ends in {columns[-1]!r}. Remove its totals.")
    return pd.DataFrame(
        values, *(exact_labels(x) if reading.from_text else x for x in (rows, columns))
    )


def refuse_matrix(frame: pd.DataFrame, reading: Reading) -> None:
    """A matrix whose names do not match must not pass for an edge list with many columns."""
    if min(frame.shape) < 3:
        return
    rows, columns = pd.Index(frame.iloc[:300, 0].to_numpy()), frame.columns[1:]
    if reading.two_mode and _has_row_names(frame):
        raise ValueError(
            "This could be a two-mode matrix or an edge list. Pass source= and target= for an edge "
            "list, or a frame with the rows' names as its index for a matrix."
        )
    if frame.index.inferred_type == "string" or frame.iloc[:, :2].isin((0, 1, "0", "1")).all(
        axis=None
    ):
        rows, columns = frame.index, frame.columns
    elif not (
        columns.isin(rows).sum() > 2
        or (
            len(columns) > 2
            and _has_row_names(frame)
            and (len(columns) > 3 or "" in frame.columns[:1])
        )
    ):
        return
    as_labels(rows, what="row")
    raise ValueError(
        f"This looks like a matrix, but its names differ: only rows have "
        f"[{show(rows[find(rows, columns) < 0])}], and only columns have "
        f"[{show(columns[find(columns, rows) < 0])}]. Make them agree, or pass two_mode=True if "
        "they are two sets of nodes, or source= and target= if it is an edge list."
    )


def matrix_numbers(cells: pd.DataFrame, reading: Reading) -> np.ndarray:
    if all(dtype.kind in "biuf" for dtype in cells.dtypes):
        return cells.to_numpy(float, na_value=np.nan)
    text = pd.Series(cells.to_numpy(object).ravel())
    values: Any = parse_numbers(text, reading.decimal_comma, cells.shape[1])
    if values is None:
        raise ValueError("The cells of an adjacency matrix must be numbers or NA.")
    pairs = (np.eye(*cells.shape).ravel() == 0) | bool(reading.two_mode)
    if reading.family != "gaussian" and (text[pairs] == "").any() and (values[pairs] != 0).all():
        raise ValueError(
            "The matrix has empty cells and no zeros, so an empty cell could mean no tie or an "
            "unobserved pair. Write 0 for no tie, and NA for an unobserved pair."
        )
    return values.reshape(cells.shape)


def _are_numbers(frame: pd.DataFrame) -> bool:
    cells = frame.head(100).to_numpy(object).ravel()
    return all(isinstance(x, bool) or pd.isna(x) is True or is_number(str(x)) for x in cells)


def _has_row_names(frame: pd.DataFrame) -> bool:
    """Whether the first column could name the rows, and the others are numbers."""
    first = frame.iloc[:, 0]
    return first.dtype.kind not in "biuf" and first.is_unique and _are_numbers(frame.iloc[:, 1:])
