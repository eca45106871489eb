"""Which node each row of a table belongs to."""

import itertools
import os
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from lsjm.data.labels import as_labels, find, show
from lsjm.data.text import (
    LABEL_NAMES,
    WEAK_LABEL_NAMES,
    find_column,
    has_default_index,
    is_number,
    is_row_numbers,
    simple_name,
    to_pandas,
)
from lsjm.model.views import Labels


def listed_nodes(table: Any) -> Any:
    """The labels in a node table, which is a frame or the path of a file."""
    if isinstance(table, str | os.PathLike):
        from lsjm.data.files.tables import read_node_file

        return read_node_file(table)
    frame = to_pandas(table)
    return required_labels(frame, label_column(frame, None))


def required_labels(frame: pd.DataFrame, column: Hashable) -> tuple[Hashable, ...]:
    labels = row_labels(frame, column)
    if labels is None:
        raise ValueError(
            f"The table in nodes= has no column of labels among {show(frame.columns)}. Call that "
            "column 'node', or pass the labels as a list."
        )
    return labels


def label_column(frame: pd.DataFrame, nodes: Any) -> Hashable:
    """The column of node labels, or None if they are in the index or there are none."""
    if isinstance(nodes, str):
        return find_column(frame, nodes, "nodes")
    index = frame.index
    is_given = isinstance(nodes, pd.Index) and nodes.equals(index)
    if not frame.size or is_given or index.name is not None or index.dtype.kind not in "iu":
        return None
    if isinstance(nodes, pd.Series) and nodes.name in frame and nodes.equals(frame[nodes.name]):
        return nodes.name
    names = {simple_name(column): column for column in frame.columns[::-1]}
    if named := [names[name] for name in LABEL_NAMES if name in names]:
        return named[0]
    # Row numbers come from R, pandas or Polars as a column, or stay in the index after sorting.
    leading = list(itertools.takewhile(lambda x: is_row_numbers(frame[x]), frame.columns))
    numbered, rest = (leading or [None])[-1], frame.columns[len(leading) :]
    if rest.empty or simple_name(rest[0]) in ("", "unnamed0"):
        return frame.columns[0]
    numbers = np.asarray(frame[numbered] if leading else index).astype(np.int64)
    first, values = rest[0], _whole(frame[rest[0]])
    # An index from 1 is someone's choice, and so are numbers that are all large.
    is_chosen = not leading and _counts_from(numbers) == 1
    is_left_over = numbers.min() < max(len(frame), 10) and not is_chosen
    if (is_left_over or simple_name(first).endswith("id")) and _holds_labels(frame[first]):
        return first
    if (
        "name" in names
        and is_left_over
        and (names["name"] == first or frame[names["name"]].is_unique)
    ):
        return names["name"]
    counts_rows = values is not None and (
        np.ptp(values - numbers) == 0
        or (not leading and _counts_from(numbers) == 0 and _counts_from(values) is not None)
    )
    if counts_rows and len(frame) > 2:
        return first
    if nodes is None or not has_default_index(frame):
        _refuse_rivals(frame[rest], numbers, numbered)
    return numbered


def _refuse_rivals(frame: pd.DataFrame, numbers: np.ndarray, numbered: Hashable) -> None:
    """Row numbers are not taken for labels beside a column that could be mistaken for them."""
    size, is_unlabelled = len(frame), numbered is None and has_default_index(frame)
    for place, name in enumerate(frame.columns):
        values = _whole(frame[name])
        if values is None or size < 3 or (values == numbers).all():
            continue
        near = (values >= numbers.min() - size) & (values <= numbers.max() + 1)
        ascends = place == 0 and (np.diff(values[np.argsort(numbers)]) > 0).all()
        if is_unlabelled:
            is_thinned = (
                ascends and frame.shape[1] > 1 and values[0] <= size and values[-1] < 3 * size
            )
            is_rival = is_thinned or (size > 3 and _counts_from(values) == 0)
        else:
            is_rival = size > 3 and (ascends or near.mean() >= 0.5)
        if is_rival:
            other = (
                f"range({size})"
                if is_unlabelled
                else "frame.index"
                if numbered is None
                else repr(numbered)
            )
            raise ValueError(
                f"The node labels could be in column {name!r}, or be the row numbers, which "
                f"sorting and filtering keep. Pass nodes={name!r} or nodes={other}."
            )


def _whole(column: pd.Series) -> np.ndarray | None:
    """The column as integers, if it holds distinct ones."""
    if column.dtype.kind not in "iufO" or not str(column.iloc[0]).removesuffix(".0").isdigit():
        return None
    if not column.is_unique or not column.map(pd.api.types.is_scalar).all():
        return None
    values = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    return values.astype(np.int64) if ((values % 1 == 0) & (values < 2**62)).all() else None


def _counts_from(numbers: np.ndarray) -> int | None:
    """0 or 1, if the numbers count the rows from there in some order."""
    low = int(numbers.min())
    return (
        low
        if low in (0, 1) and np.array_equal(np.sort(numbers), low + np.arange(len(numbers)))
        else None
    )


def is_named_id(name: Hashable) -> bool:
    return simple_name(name).endswith("id") or simple_name(name) in WEAK_LABEL_NAMES


def _holds_labels(column: pd.Series) -> bool:
    """Distinct words, codes such as 007, or whole numbers under a heading such as `person_id`."""
    if column.dtype.kind not in "iuOUT" or not column.map(pd.api.types.is_scalar).all():
        return False
    if not column.is_unique or getattr(column.dtype, "ordered", False):
        return False
    text = column.astype(object).map(str)
    if text.str.fullmatch(r"\d+").all():
        return is_named_id(column.name) or text.str.match(r"0\d").any()
    return not text.map(is_number).all() and (len(column) > 2 or is_named_id(column.name))


def row_labels(frame: pd.DataFrame, column: Hashable) -> Labels:
    if column is None and has_default_index(frame):
        return None
    labels = frame.index.to_flat_index() if column is None else frame[column]
    blank = np.asarray(pd.isna(labels) | (labels == ""))
    if blank.any():
        raise ValueError(
            f"Row {int(np.argmax(blank)) + 1} of the table has no node label. Add one."
        )
    return as_labels(labels)


def with_given(own: Labels, given: tuple[Hashable, ...]) -> Labels:
    """A table's own labels, which must be among those given, or else the given ones."""
    if own is not None and (find(own, given) < 0).any():
        raise ValueError(
            f"The table's own labels ({show(own)}) are not those in nodes= ({show(given)}). "
            "Leave out nodes=, or take the table's own labels out first."
        )
    return own or given
