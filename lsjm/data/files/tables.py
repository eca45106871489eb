"""Attribute files, as frames."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from lsjm.data.files.opening import FilePath
from lsjm.data.files.sheets import Sheet, read_sheet
from lsjm.data.labels import as_labels, show
from lsjm.data.row_labels import is_named_id, label_column, required_labels
from lsjm.data.text import (
    LABEL_NAMES,
    MISSING,
    TOTAL,
    WEAK_LABEL_NAMES,
    doubtful_marks,
    exact_labels,
    is_code,
    is_number,
    parse_numbers,
    simple_name,
)
from lsjm.model.families import CATEGORICAL


def read_node_file(path: FilePath) -> Any:
    frame, label, _ = table_cells(read_sheet(path, None), None, (), as_text=False)
    if frame.shape[1] == 1:
        label = frame.columns[0]
        if not (is_named_id(label) or simple_name(label) in LABEL_NAMES):
            raise ValueError(
                f"The first line of {path}, {label!r}, could be a heading or a node. Head the "
                "column 'node', or pass the labels as a list."
            )
    return exact_labels(required_labels(frame, label))


def read_table_file(
    path: FilePath, sheet_name: str | None, nodes: Any, families: Any, chosen: Any, marks: Any
) -> tuple[pd.DataFrame, Hashable, tuple[str, ...]]:
    """A frame in which plain numerals are numbers, its column of labels, and notes."""
    sheet = read_sheet(path, sheet_name)
    is_mapping = hasattr(families, "items")
    declared = {simple_name(k): v for k, v in families.items()} if is_mapping else {}
    named = [*declared, *(() if chosen is None else chosen)]
    frame, label, notes = table_cells(sheet, nodes, named, as_text=marks is not None)
    if label is None and nodes is None:
        notes += ("no column of node labels found, so rows count from 0 (nodes= names one)",)

    def typed(name: Hashable) -> Any:
        column = frame[name]
        if name == label:
            return exact_labels(column)
        if column.dtype.kind in "iuf":
            return column
        is_used = chosen is None or simple_name(name) in map(simple_name, chosen)
        found = set(column.unique())
        doubtful = doubtful_marks(found) - ({"NA"} if sheet.is_from_r else set())
        if marks is None and doubtful and is_used:
            raise ValueError(
                f"In column {name!r}, {show(doubtful)} could mark a missing value, or be a level "
                f"like {show(sorted(found - doubtful - {''}), 3)}. Pass missing={min(doubtful)!r} "
                "if it is a mark, or missing='' if it is a level."
            )
        usual = {x for x in found if x.lower() in MISSING} - doubtful
        empty = usual.union(marks or ())
        column = column.mask(column.isin(empty))
        if declared.get(simple_name(name)) == CATEGORICAL or not _are_numerals(found - empty):
            return column
        try:
            numbers = parse_numbers(column, sheet.separator == ";")
        except ValueError:
            if is_used:
                raise
            return column
        if numbers is None or (np.abs(numbers) >= 2**53).any():
            return column
        return numbers.astype(np.int64) if (numbers % 1 == 0).all() else numbers

    return pd.DataFrame({name: typed(name) for name in frame}), label, notes


def _are_numerals(cells: set[str]) -> bool:
    """Whether numbers would say all that the cells say, unlike 007, 10% or yes."""
    return not any(is_code(x) or not re.fullmatch(r"[-+−\d.,\s'’eE]+", x) for x in cells)


def table_cells(
    sheet: Sheet, nodes: Any, named: Any, as_text: bool = True
) -> tuple[pd.DataFrame, Hashable, tuple[str, ...]]:
    """The rows that are nodes, the column of their labels, and notes.

    Columns of real numbers are parsed as such, which is far sooner, unless `as_text`.
    """
    names, is_first = _header(sheet, [*named, *([nodes] if isinstance(nodes, str) else [])])
    if names.count("") > 1:
        raise ValueError(
            f"Several columns of {sheet.path} have no heading. Name all, in a header of one row."
        )
    as_labels(names, what="column")
    kept = {"", "name", *LABEL_NAMES, *map(simple_name, named), simple_name(nodes)}
    real = [
        k
        for k, name in enumerate(names)
        if k
        and simple_name(name) not in kept
        and sheet.below[k].str.match(r"-?\d*\.\d*[1-9]").any()
    ]
    frame = sheet.cells(is_first, numbers=() if as_text else real).set_axis(names, axis=1)
    notes = sheet.notes
    if _ends_in_totals(frame, sheet):
        frame, notes = frame[:-1], (*notes, "skipped the row of totals")
    label = label_column(frame, nodes)
    last = frame.iloc[-1] if len(frame) > 1 and len(names) > 1 else None
    is_note = last is not None and last[1:].map(lambda x: x == "" or x != x).all()
    if is_note and last is not None and re.search(r": |^\*|\w \w+ \w+ \w", str(last.iloc[0])):
        raise ValueError(
            f"The last row of {sheet.path}, {last.iloc[0]!r}, could be a note or a node. Start it "
            "with # to skip it, or write NA in its empty cells."
        )
    return frame, label, notes


def _header(sheet: Sheet, named: list[Any]) -> tuple[list[str], bool]:
    """The columns' names, and whether they are the first row, and not the comment above it."""
    first, below, commented = sheet.first, sheet.below, sheet.commented_header
    known = {"", *LABEL_NAMES, *WEAK_LABEL_NAMES, *map(simple_name, named)}
    is_named = simple_name(first[0]) in known or known & {*map(simple_name, first)} - {""}
    if is_named or sheet.has_words_over_numbers:
        return first, True
    numerals = [x for x in first if x and is_number(x)]
    # Columns may be headed by years or waves, or by the numbers that pandas gives them.
    steps = np.diff([int(x) for x in numerals]) if all(map(str.isdigit, numerals)) else [0]
    is_series = (
        len(set(steps)) == 1 and steps[0] > 0 and (int(numerals[0]) > 1800 or len(steps) > 1)
    )
    is_data = (numerals and not is_series) or any(first[k] in set(below[k]) - {""} for k in below)
    if commented and (is_data or simple_name(commented[0]) in known):
        return commented, False
    if is_data and not (is_series and int(numerals[0]) > 1800):
        raise ValueError(
            f"{sheet.path} starts with {show(first)}, which looks like a node's values. Add a "
            "first row that names the columns or, if this is it, name its labels in nodes=."
        )
    return first, True


def _ends_in_totals(frame: pd.DataFrame, sheet: Sheet) -> bool:
    """A node may be called Total, but its values would not be the sums of the others'."""
    if len(frame) < 3 or not any(TOTAL.fullmatch(str(x)) for x in frame.iloc[-1, :2]):
        return False
    numbers = frame.apply(
        lambda x: pd.to_numeric(x.map(str).str.replace(",", "."), errors="coerce")
    )
    last = numbers.iloc[-1].dropna()
    sums, means = (
        np.isclose(x, last, 0.01)[last != 0]
        for x in numbers[last.index][:-1].agg(["sum", "mean"]).to_numpy()
    )
    if sums.any() and not (sums | means).all():
        raise ValueError(f"The last row of {sheet.path} could be totals or a node. Remove it.")
    return bool(sums.any())
