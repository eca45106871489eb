"""Network files: edge lists, matrices and graph formats."""

import io
import re
from typing import Any

import numpy as np
import pandas as pd

from lsjm.data.edge_columns import (
    TIME_NAMES,
    WEIGHT_NAMES,
    chosen_ends,
    default_names,
    named_ends,
    with_names,
)
from lsjm.data.edge_sources import edge_table
from lsjm.data.files.graphs import GRAPH_READERS, read_graph
from lsjm.data.files.opening import FilePath, format_of, naming, read_bytes
from lsjm.data.files.sheets import Sheet, read_sheet
from lsjm.data.labels import show
from lsjm.data.matrices import labelled_matrix, matrix_numbers
from lsjm.data.text import ROW_NUMBER_NAMES, is_number, simple_name
from lsjm.data.ties import Reading


def read_network_file(path: FilePath, reading: Reading) -> Any:
    """A matrix, a labelled frame, a graph or an `EdgeTable`."""
    if format_of(path) in GRAPH_READERS:
        return read_graph(path)
    if format_of(path) == ".mtx":
        matrix = read_matrix_market(path)
        # Such a file is an edge list, whose positive weights a binary network ignores.
        if reading.family == "bernoulli" and hasattr(matrix, "tocsr"):
            matrix = matrix.tocsr()
            matrix.data[matrix.data > 0] = 1
        return matrix
    if format_of(path) in (".adjlist", ".lgl"):
        raise ValueError(f"{path} lists each node's neighbours. Save a row for each edge instead.")
    sheet = read_sheet(path, reading.sheet)
    reading = reading._replace(from_text=True, decimal_comma=sheet.separator == ";")
    # KONECT and SNAP state the kind of network in their first comment.
    found = re.search(r"(?im)^(% *(a?sym|bip)\b|# *(un)?directed )", "\n".join(sheet.above))
    stated = found[1].strip("%# ").lower() if found else None
    could_be_matrix = reading.two_mode or len(sheet.below) <= len(sheet.first)
    if could_be_matrix and reading.source is None and stated not in ("sym", "asym", "bip"):
        matrix = _matrix(sheet, reading)
        if matrix is not None:
            return matrix
    if stated == "bip" and reading.two_mode is None:
        reading = reading._replace(two_mode=True)
    table = edge_table(_edge_list(sheet, reading), reading)
    table.notes += sheet.notes
    table.one_way = stated in ("asym", "directed")
    table.directed = False if stated in ("sym", "undirected") else None
    return table


def read_matrix_market(path: FilePath) -> Any:
    import scipy.io

    file = io.BytesIO(read_bytes(path))
    with naming(path, ValueError):
        return scipy.io.mmread(file, spmatrix=False)


def _matrix(sheet: Sheet, reading: Reading) -> Any:
    """The table as a matrix of numbers, labelled if it has names, or None if it is not one."""
    top, width = sheet.first, len(sheet.first)
    is_bare = top[0] != "" and all(map(is_number, top))
    if (
        reading.header is not False
        and len(set(top[1:])) == width - 1
        and not (is_bare and reading.two_mode)
    ):
        matrix = labelled_matrix(sheet.cells(True).set_axis(top, axis=1), reading)
        if matrix is not None:
            return matrix
    is_binary = sheet.below.isin(("0", "1")).all(axis=None)
    if not is_bare or (reading.two_mode and width < 4 and not is_binary):
        return None
    cells = sheet.cells(False)
    if not (reading.two_mode or len(cells) == width):
        return None
    values = matrix_numbers(cells, reading)
    is_hollow = len(cells) == width and not np.nan_to_num(values.diagonal()).any()
    if width == 4 and not is_hollow and (values[:, 2] > 0).all() and (values[:, :2] % 1 == 0).all():
        raise ValueError(
            f"{sheet.path} could be a matrix or an edge list with four columns. Pass source=0 and "
            "target=1 for an edge list, or read a matrix with numpy.loadtxt and pass the array."
        )
    return values if is_hollow or width > 3 or reading.two_mode else None


def _edge_list(sheet: Sheet, reading: Reading) -> pd.DataFrame:
    """The rows that are edges, under the first row, the comment above it, or default names."""
    first, commented = sheet.first, sheet.commented_header
    given = {
        simple_name(x)
        for x in (reading.source, reading.layer, reading.weight)
        if isinstance(x, str)
    }

    def is_known(names: list[str]) -> bool:
        has_weights = any(name.lower() in WEIGHT_NAMES for name in names[2:])
        return has_weights or not given.isdisjoint(map(simple_name, names))

    header = reading.header is not False and (is_known(first) or _could_be_header(sheet))
    is_sure = reading.header is not None or is_known(first)
    if not header and commented and _is_header(commented, sheet):
        names, is_sure = commented, is_sure or is_known(commented) or bool(named_ends(commented))
    elif header or reading.header:
        names, header = first, True
    else:
        names = default_names(pd.DataFrame([first, *sheet.below.values]))
    reading = with_names(reading, pd.Index(names))
    rest = [name for name in names if name not in (reading.layer, reading.weight)]
    leading = rest[: 3 if simple_name(names[0]) in ROW_NUMBER_NAMES else 2]
    ends = chosen_ends(pd.DataFrame(columns=names), reading) or leading
    spelled = {"layer", *map(simple_name, (reading.layer, *ends))}
    labels = [k for k, name in enumerate(names) if simple_name(name) in spelled]
    frame = sheet.cells(header, labels, [k for k in range(len(names)) if k not in labels])
    if not is_sure:
        _check_first_row(sheet, frame.iloc[1 - header :, list(map(names.index, ends[:2]))], header)
    if reading.nodes is None and len(ends) > 1:
        _check_unanswered(sheet, *(frame[names.index(end)] for end in ends[-2:]))
    return frame.set_axis(names, axis=1)


def _is_header(comment: list[str], sheet: Sheet) -> bool:
    """Between spaces a comment may be a sentence, so each word up to the ends must be known."""
    last = max(comment.index(str(x)) for x in named_ends(comment) or comment[:1])
    known = [
        x for x in comment[:last] if x.lower() in WEIGHT_NAMES or TIME_NAMES.fullmatch(x.lower())
    ]
    is_listed = sheet.separator in sheet.above[-1].replace(" ", "")
    return all(map(simple_name, comment)) and (is_listed or len(known) >= last - 1)


def _check_unanswered(sheet: Sheet, sources: pd.Series, targets: pd.Series) -> None:
    """Refuse an NA that stands for nobody: bare among R's quotes, or all that its senders name."""
    if "NA" in targets.cat.categories and not (sources == "NA").any():
        senders = sources[targets == "NA"]
        if sheet.is_from_r or 1 < len(senders) == sources.isin(senders).sum():
            raise ValueError(
                f"In {sheet.path}, the target 'NA' could be a node or mean nobody. Remove those "
                "rows and put isolated nodes in nodes=, or list NA in nodes= if it is a node."
            )


def _could_be_header(sheet: Sheet) -> bool:
    first = sheet.first
    if named_ends(first) is not None or first[0] == "" or len(first) < 2:
        return True
    # pandas numbers the columns that have no names.
    if first[:2] == ["0", "1"] and len(sheet.below):
        return not sheet.below[[0, 1]].map(is_number).any(axis=None)
    return sheet.has_words_over_numbers and (len(first) > 3 or not any(map(is_number, first[:2])))


def _check_first_row(sheet: Sheet, ends: pd.DataFrame, header: bool) -> None:
    """A first edge of names must meet another edge, and a header must not look like one."""
    top = [sheet.first[k] for k in ends]
    is_plain = named_ends(sheet.first) and all(len(x) > 1 and not x[-1].isdigit() for x in top)
    if is_plain or any(map(is_number, top)):
        return
    stems = {x.rstrip("0123456789") for x in top if header and x[-1].isdigit()}
    alike = any(cell.rstrip("0123456789") in stems for cell in sheet.below[ends.columns[0]])
    if header == (alike or ends.isin(top).any(axis=None)):
        raise ValueError(
            f"The first row of {sheet.path}, {show(sheet.first)}, could be a header or an edge. "
            "Pass header=True or header=False."
        )
