"""Network files: edge lists, matrices and graph formats."""

import io
import os
import re
from typing import Any

import numpy as np
import pandas as pd

from lsjm.data.edges import EdgeTable, default_names, from_frame, named_ends, unequal_names
from lsjm.data.files.long_lists import read_long_list
from lsjm.data.files.sheets import Sheet, format_of, naming, read_bytes, read_sheet
from lsjm.data.labels import show
from lsjm.data.text import MISSING, exact_labels, is_number, matrix_numbers, without_repeated_header
from lsjm.data.ties import Reading


def read_network_file(path: str | os.PathLike[str], reading: Reading) -> Any:
    """A matrix, a labelled frame, a graph or an `EdgeTable`."""
    from lsjm.data.files.graphs import GRAPH_READERS, read_graph

    ending = format_of(path)
    if ending == ".mtx":
        return read_matrix_market(path)
    if ending in GRAPH_READERS:
        return read_graph(path)
    sheet = read_sheet(path, reading.sheet)
    table = read_long_list(sheet, reading) or _any_table(sheet, reading)
    if isinstance(table, EdgeTable):
        table.from_text, table.decimal_comma = True, sheet.separator == ";"
        table.notes += sheet.notes
        # KONECT and SNAP state the kind of network in their first comment.
        stated = re.search(
            r"(?im)^(?:% *(sym|asym|bip)\b|# *(undirected|directed) )", sheet.comments
        )
        if stated:
            word = (stated[1] or stated[2]).lower()
            table.directed, table.two_mode = word in ("asym", "directed"), word == "bip"
    return table


def read_matrix_market(path: str | os.PathLike[str]) -> Any:
    import scipy.io

    file = io.BytesIO(read_bytes(path))
    with naming(path, ValueError):
        return scipy.io.mmread(file, spmatrix=False)


def _any_table(sheet: Sheet, reading: Reading) -> Any:
    cells = sheet.cells(header=False)
    first, rest = cells.iloc[0].tolist(), cells.iloc[1:].reset_index(drop=True)
    named = named_ends(first) is not None or reading.source is not None
    if not (named and len(first) <= 3) and reading.source is None:
        matrix = _matrix(cells, reading, named, sheet.separator == ";")
        if matrix is not None:
            return matrix
        if not named and _has_row_names(first, rest.iloc[:, 0]):
            raise unequal_names(rest.iloc[:, 0], first[1:])
    header = (
        named or _has_header(first, rest, sheet.path) if reading.header is None else reading.header
    )
    if not header:
        return from_frame(cells.set_axis(default_names(len(first)), axis=1), reading)
    rest = without_repeated_header(rest.set_axis(first, axis=1))
    # R and pandas write row numbers under an empty heading.
    return from_frame(rest.iloc[:, 1:] if first[0] == "" and len(first) > 2 else rest, reading)


def _has_row_names(top: list[str], side: pd.Series) -> bool:
    """Whether the first column names rows, as in a matrix, and is not sources or row numbers."""
    if len(top) < 4 or not len(side) or (top[0] and all(map(is_number, top))):
        return False
    if top[0] == "" and not side.head(100).map(is_number).all():
        return True
    return len(set(top[1:]).intersection(side.unique())) > max(len(top) / 2, 2)


def _has_header(first: list[str], rest: pd.DataFrame, path: str) -> bool:
    if "" in first[:1] or len(first) < 2:
        return True
    if first[:2] == ["0", "1"] and not rest.iloc[:100, :2].map(is_number).any(axis=None):
        return len(rest) > 0  # pandas numbers the columns that have no names.
    if rest.iloc[:, :2].isin(first[:2]).any(axis=None) or all(map(is_number, first[:2])):
        return False
    numeric = [len(rest) > 0 and rest[column].head(100).map(is_number).all() for column in rest]
    if any(numeric):
        return any(is_numeric and not is_number(top) for is_numeric, top in zip(numeric, first))
    raise ValueError(
        f"The first row of {path}, {show(first)}, could be a header or an edge. Pass header=True "
        "or header=False."
    )


def _diagonal_within(cells: pd.DataFrame, *values: str) -> bool:
    diagonal = (cells.iat[k, k] for k in range(min(cells.shape)))
    return all(re.sub(r"\.0*(e\+00)?$", "", x.lower()) in (*values, *MISSING) for x in diagonal)


def _matrix(cells: pd.DataFrame, reading: Reading, named: bool, decimal_comma: bool) -> Any:
    """The table as a matrix of numbers, labelled if it has names, or None if it is not one."""
    height, width = cells.shape
    top, side = cells.iloc[0].tolist(), cells.iloc[:, 0].tolist()

    def numbers(block: pd.DataFrame) -> np.ndarray:
        values = matrix_numbers(block, decimal_comma)
        pairs = (np.eye(*values.shape) == 0) | bool(reading.two_mode)
        blank = block.eq("").to_numpy()[pairs].any()
        if blank and reading.family != "gaussian" and not (values[pairs] == 0).any():
            raise ValueError(
                "The matrix has empty cells and no zeros, so an empty cell could mean no tie or an "
                "unobserved pair. Write 0 for no tie, and NA for an unobserved pair."
            )
        return values

    if height == width and (width > 3 or top[0] == ""):
        rows, columns = side[1:], top[1:]
        # R turns a column name such as 12 or "a b" into X12 or a.b.
        mangled = [re.sub(r"^(?=\d)", "X", re.sub(r"[^\w.]", ".", row)) for row in rows]
        if columns in (mangled, [f"V{k + 1}" for k in range(len(rows))]) and not reading.two_mode:
            columns = rows
        if (
            len(set(rows)) == len(rows)
            and set(rows) == set(columns)
            and reading.header is not False
        ):
            frame = pd.DataFrame(numbers(cells.iloc[1:, 1:]), rows, columns)[rows]
            return frame.set_axis(exact_labels(rows)).set_axis(exact_labels(rows), axis=1)
    body = cells.iloc[1:]
    is_wide = width > 3 or (width == 3 and body.head().isin(("0", "1")).all(axis=None))
    names_on_top = height == width + 1 and len(set(top)) == width and not reading.two_mode
    if names_on_top and is_wide and _diagonal_within(body, "0", "1"):
        return pd.DataFrame(numbers(body), exact_labels(top), exact_labels(top))
    if named:
        return None
    if reading.two_mode and (width > 3 or top[0] == ""):
        if top[0] and all(map(is_number, top)):
            return numbers(cells)
        return pd.DataFrame(
            numbers(cells.iloc[1:, 1:]), exact_labels(side[1:]), exact_labels(top[1:])
        )
    if height == width and all(map(is_number, top)) and (width > 3 or _diagonal_within(cells, "0")):
        return numbers(cells)
    return None
