"""Attribute files, as typed frames."""

import os
import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from lsjm.data.files.sheets import read_sheet
from lsjm.data.frames import label_column
from lsjm.data.labels import as_labels
from lsjm.data.text import (
    LABEL_NAMES,
    TRUTH,
    clean,
    exact_labels,
    parse_numbers,
    simple_name,
    without_repeated_header,
)
from lsjm.model.families import CATEGORICAL


def read_table_file(
    path: str | os.PathLike[str], sheet_name: str | None, nodes: Any, families: Any, chosen: Any
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """A typed frame. The labels and declared categories keep their spelling."""
    sheet = read_sheet(path, sheet_name)
    declared = (
        {simple_name(k): v for k, v in families.items()} if hasattr(families, "items") else {}
    )
    spelled = {
        "",
        "name",
        *LABEL_NAMES,
        *declared,
        simple_name(nodes if isinstance(nodes, str) else ""),
    }
    # The labels may be in the first column with a heading, after a margin or row numbers.
    names = [x for x in enumerate(sheet.first) if simple_name(x[1]) not in ("", "unnamed0")][1:]
    frame = sheet.cells(True, [k for k, name in names if simple_name(name) not in spelled])
    if re.fullmatch(r"-?[\d.]+([eE][-+]\d+)?", frame.columns[0]):
        raise ValueError(f"{path} starts with numbers. Add a first row that names the columns.")
    if list(frame.columns).count("") > 1:
        raise ValueError(
            f"Several columns of {path} have no heading. Name them all, in a header of one row."
        )
    as_labels(frame.columns, what="column")
    frame = without_repeated_header(frame)
    label = label_column(frame, nodes)
    notes = sheet.notes
    if label is not None and _ends_in_totals(frame, label):
        frame, notes = frame[:-1], (*notes, "skipped the row of totals")
    if label is None and nodes is None:
        notes += ("no column of node labels found, so rows count from 0 (nodes= names one)",)

    def typed(name: Hashable) -> Any:
        if name == label:
            return exact_labels(frame[name])
        if declared.get(simple_name(name)) == CATEGORICAL:
            return clean(frame[name])
        try:
            numbers = parse_numbers(frame[name], sheet.separator == ";")
        except ValueError:
            if chosen is None or simple_name(name) in map(simple_name, chosen):
                raise
            numbers = None
        if numbers is None or not len(numbers):
            return clean(frame[name])
        if str(frame[name].iloc[np.argmax(~np.isnan(numbers))]).lower() in TRUTH:
            return clean(frame[name])
        whole = (np.abs(numbers) < 2**53).all() and (numbers == numbers.round()).all()
        return numbers.astype(np.int64) if whole else numbers

    return pd.DataFrame({name: typed(name) for name in frame}), notes


def _ends_in_totals(frame: pd.DataFrame, label: Hashable) -> bool:
    """A node may be called Total, but its values would not be the sums of the others'."""
    if len(frame) < 3 or not re.search("(?i)total|sum", frame[label].iloc[-1]):
        return False
    numbers = frame.apply(pd.to_numeric, errors="coerce")
    return bool((np.isclose(numbers[:-1].sum(), numbers.iloc[-1]) & numbers.iloc[-1].ne(0)).any())
