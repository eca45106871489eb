"""Network files: edge lists, matrices and graph formats."""

import io
import re
from typing import Any

import numpy as np
import pandas as pd

from lsjm.data.edge_columns import WEIGHT_NAMES, chosen_ends, default_names, named_ends
from lsjm.data.edge_sources import from_frame, unequal_names
from lsjm.data.edges import EdgeTable
from lsjm.data.files.graphs import GRAPH_READERS, read_graph
from lsjm.data.files.opening import FilePath, format_of, naming, read_bytes
from lsjm.data.files.sheets import Sheet, read_sheet
from lsjm.data.labels import show
from lsjm.data.text import (
    MISSING,
    ROW_NUMBER_NAMES,
    TOTAL,
    exact_labels,
    is_number,
    matrix_numbers,
    simple_name,
)
from lsjm.data.ties import Reading


def read_network_file(path: FilePath, reading: Reading) -> Any:
    """A matrix, a labelled frame, a graph or an `EdgeTable`."""
    ending = format_of(path)
    if ending == ".mtx":
        matrix = read_matrix_market(path)
        # Such a file is an edge list, whose positive weights a binary network ignores.
        if reading.family == "bernoulli" and hasattr(matrix, "tocsr"):
            matrix = matrix.tocsr()
            matrix.data[matrix.data > 0] = 1
        return matrix
    if ending in GRAPH_READERS:
        return read_graph(path)
    sheet = read_sheet(path, reading.sheet)
    # KONECT and SNAP state the kind of network in their first comment.
    stated = re.search(
        r"(?im)^(?:% *(sym|asym|bip)\b|# *(undirected|directed) )", "\n".join(sheet.above)
    )
    if reading.source is None and not (stated and stated[1]):
        matrix = _matrix(sheet, reading)
        if matrix is not None:
            return matrix
    table = _edge_list(sheet, reading)
    if isinstance(table, EdgeTable):
        table.from_text, table.decimal_comma = True, sheet.separator == ";"
        table.notes += sheet.notes
        if stated:
            word = (stated[1] or stated[2]).lower()
            table.two_mode = word == "bip"
            table.directed = None if word in ("asym", "directed") else False
            table.one_way = table.directed is None
    return table


def read_matrix_market(path: FilePath) -> Any:
    import scipy.io

    file = io.BytesIO(read_bytes(path))
    with naming(path, ValueError):
        return scipy.io.mmread(file, spmatrix=False)


def _edge_list(sheet: Sheet, reading: Reading) -> Any:
    names, header, is_sure = _column_names(sheet, reading)
    ends = chosen_ends(pd.DataFrame(columns=names), reading)
    spelled = {
        "layer",
        *map(
            simple_name,
            (reading.layer, *(ends or names[: 2 + (simple_name(names[0]) in ROW_NUMBER_NAMES)])),
        ),
    }
    labels = [k for k, name in enumerate(names) if simple_name(name) in spelled]
    numbers = [k for k in range(len(names)) if k not in labels]
    frame = sheet.cells(header, labels, numbers)
    if not is_sure:
        places = [names.index(end) for end in ends or names[:2]]
        _check_first_row(sheet, frame.iloc[1 - header :, places], header)
    return from_frame(frame.set_axis(names, axis=1), reading)


def _column_names(sheet: Sheet, reading: Reading) -> tuple[list[str], bool, bool]:
    """The names, whether they are the first row, and whether that is known without the others."""
    given = {
        simple_name(x)
        for x in (reading.source, reading.weight, reading.layer)
        if isinstance(x, str)
    }
    if reading.header is not False and given & set(map(simple_name, sheet.first)):
        return sheet.first, True, True
    header, commented = _has_header(sheet), sheet.commented_header
    if commented and not (header and reading.header is not False):
        known = set(map(simple_name, commented)) & {*given, *WEIGHT_NAMES}
        if known or named_ends(commented):
            return commented, False, True
    header = header if reading.header is None else reading.header
    if not header and commented and sheet.separator != " " and sheet.separator in sheet.above[-1]:
        return commented, False, reading.header is not None
    names = (
        sheet.first
        if header
        else default_names(sheet.below if len(sheet.below) else pd.DataFrame([sheet.first]))
    )
    return names, header, reading.header is not None


def _has_header(sheet: Sheet) -> bool:
    """Whether the first row names the ends, or has words where the rows below have numbers."""
    first, below = sheet.first, sheet.below
    if named_ends(first) is not None or first[0] == "" or len(first) < 2:
        return True
    if any(map(is_number, first[:2])):
        # pandas numbers the columns that have no names.
        return (
            first[:2] == ["0", "1"]
            and len(below) > 0
            and not below[[0, 1]].map(is_number).any(axis=None)
        )
    numeric = [below[k].map(is_number).all() and not below[k].isin(MISSING).all() for k in below]
    return any(is_numeric and not is_number(top) for is_numeric, top in zip(numeric, first))


def _check_first_row(sheet: Sheet, ends: pd.DataFrame, header: bool) -> None:
    """A first edge of names must meet another edge, and a header must not look like one."""
    top = [sheet.first[k] for k in ends]
    is_plain = named_ends(sheet.first) and all(len(x) > 1 and not x[-1].isdigit() for x in top)
    if "" in top or any(map(is_number, top)) or is_plain:
        return
    if header and set(map(simple_name, sheet.first[2:])) & set(WEIGHT_NAMES):
        return
    stems = {x.rstrip("0123456789") for x in top if x[-1].isdigit()} if header else set()
    alike = any(cell.rstrip("0123456789") in stems for cell in sheet.below[ends.columns[0]])
    if header == (alike or ends.isin(top).any(axis=None)):
        raise ValueError(
            f"The first row of {sheet.path}, {show(sheet.first)}, could be a header or an edge. "
            "Pass header=True or header=False."
        )


def _diagonal_within(cells: pd.DataFrame, *values: str) -> bool:
    diagonal = (cells.iat[k, k] for k in range(min(cells.shape)))
    return all(re.sub(r"\.0*(e\+00)?$", "", x.lower()) in (*values, *MISSING) for x in diagonal)


def _matrix(sheet: Sheet, reading: Reading) -> Any:
    """The table as a matrix of numbers, labelled if it has names, or None if it is not one."""
    top, width, named = sheet.first, len(sheet.first), named_ends(sheet.first) is not None
    is_wide, is_bare = width > 3 or top[0] == "", top[0] != "" and all(map(is_number, top))
    has_row_names = sheet.below[0].is_unique and sheet.below.iloc[:, 1:].map(is_number).all(
        axis=None
    )
    two_mode = reading.two_mode and is_wide and (is_bare or has_row_names)
    if not two_mode and len(sheet.below) > width:
        return _refuse_row_names(sheet)
    cells = pd.concat(
        [pd.DataFrame([top]), sheet.cells(True) if not is_bare else sheet.cells(False)[1:]]
    )
    height, rows, columns, body = len(cells), cells[0].tolist()[1:], top[1:], cells[1:]

    def numbers(block: pd.DataFrame) -> np.ndarray:
        values = matrix_numbers(block, sheet.separator == ";")
        pairs = (np.eye(*values.shape) == 0) | bool(reading.two_mode)
        blank = block.eq("").to_numpy()[pairs].any()
        if blank and reading.family != "gaussian" and not (values[pairs] == 0).any():
            raise ValueError(
                "The matrix has empty cells and no zeros, so an empty cell could mean no tie or an "
                "unobserved pair. Write 0 for no tie, and NA for an unobserved pair."
            )
        if TOTAL.fullmatch(top[-1]) and np.allclose(np.nansum(values[:, :-1], 1), values[:, -1]):
            raise ValueError(
                f"The matrix ends in {top[-1]!r}. Remove its row and column of totals."
            )
        return values

    if height == width and is_wide and reading.header is not False:
        # R turns a column name such as 12 or "a b" into X12 or a.b.
        mangled = [re.sub(r"^(?=\d)", "X", re.sub(r"[^\w.]", ".", row)) for row in rows]
        if columns in (mangled, [f"V{k + 1}" for k in range(len(rows))]) and not reading.two_mode:
            columns = rows
        if len(set(rows)) == len(rows) and set(rows) == set(columns):
            frame = pd.DataFrame(numbers(body.iloc[:, 1:]), rows, columns)[rows]
            return frame.set_axis(exact_labels(rows)).set_axis(exact_labels(rows), axis=1)
    names_on_top = height == width + 1 and len(set(top)) == width and not reading.two_mode
    is_wide |= width == 3 and body.isin(("0", "1")).all(axis=None)
    if names_on_top and is_wide and top[0] and _diagonal_within(body, "0", "1"):
        return pd.DataFrame(numbers(body), exact_labels(top), exact_labels(top))
    if two_mode and not is_bare and not named:
        return pd.DataFrame(numbers(body.iloc[:, 1:]), exact_labels(rows), exact_labels(top[1:]))
    is_hollow = height == width and _diagonal_within(cells, "0")
    if not (is_bare and (two_mode or is_hollow or height == width > 3)):
        return _refuse_row_names(sheet)
    values = numbers(cells)
    if width == 4 and not is_hollow and (values[:, 2] > 0).all() and (values[:, :2] % 1 == 0).all():
        raise ValueError(
            f"{sheet.path} could be a matrix or an edge list with four columns. Pass source=0 and "
            "target=1 for an edge list, or read a matrix with numpy.loadtxt and pass the array."
        )
    return values


def _refuse_row_names(sheet: Sheet) -> None:
    """Refuse a table whose first column names rows, as in a matrix, and not sources."""
    top, side = sheet.first, sheet.below[0]
    if len(top) < 4 or named_ends(top) or (top[0] and all(map(is_number, top))):
        return
    has_names = top[0] == "" and not side.map(is_number).all()
    if has_names or len(set(top[1:]).intersection(side)) > max(len(top) / 2, 2):
        raise unequal_names(sheet.cells(True)[0], top[1:])
