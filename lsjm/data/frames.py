"""Attribute frames: which column holds the labels, and how each of the others is coded."""

import os
import re
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lsjm.data.files.sheets import read_sheet
from lsjm.data.labels import as_labels, show
from lsjm.data.text import (
    LABEL_NAMES,
    WEAK_LABEL_NAMES,
    clean,
    exact_labels,
    find_column,
    is_text,
    parse_numbers,
    simple_name,
    to_pandas,
)
from lsjm.model.families import CATEGORICAL, MAX_LEVELS
from lsjm.model.views import Labels

_DATES = "dates or times, to be converted to numbers"


class Column(NamedTuple):
    """Numbers, or the index of each value in `levels`. The family is None until it is guessed."""

    values: np.ndarray
    family: str | None
    levels: Labels = None


def listed_nodes(table: Any) -> Any:
    """The labels in a node table, which is a frame or the path of a file."""
    is_file = isinstance(table, str | os.PathLike)
    frame = read_sheet(table, None).cells(header=True) if is_file else to_pandas(table)
    label = label_column(frame, None)
    if is_file and frame.shape[1] == 1:
        label = frame.columns[0]
        if not (_is_named_id(label) or simple_name(label) in LABEL_NAMES):
            raise ValueError(
                f"The first line of {table}, {label!r}, could be a heading or a node. Head the "
                "column 'node', or pass the labels as a list."
            )
    labels = row_labels(frame, label)
    if labels is None:
        raise ValueError(
            f"The table in nodes= has no column of labels among {show(frame.columns)}. Call that "
            "column 'node', or pass the labels as a list."
        )
    return exact_labels(labels) if is_file else labels


def label_column(frame: pd.DataFrame, nodes: Any) -> Hashable:
    """The column of node labels, or None if they are in the index or there are none."""
    if isinstance(nodes, str):
        return find_column(frame, nodes, "nodes")
    if not frame.shape[1]:
        return None
    names = {simple_name(column): column for column in frame.columns[::-1]}
    numbered = frame.index.name is None and frame.index.dtype.kind == "i"
    if numbered and (named := [names[name] for name in LABEL_NAMES if name in names]):
        return named[0]
    first = frame.columns[0]
    if not has_default_index(frame):
        # Sorting or filtering leaves row numbers in the index, and those are not labels.
        is_id = simple_name(first).endswith("id") and _holds_labels(frame[first])
        return first if numbered and is_id else None
    is_row_names = simple_name(first) in ("", "unnamed0")
    # R writes row numbers even if the next column holds the real labels.
    if is_row_names and frame.shape[1] > 1 and _counts_rows(frame[first]):
        second = frame.columns[1]
        return second if _holds_labels(frame[second]) else first
    if is_row_names or _counts_rows(frame[first]) or _holds_labels(frame[first]):
        return first
    if simple_name(first) == "name":
        return first
    return names["name"] if "name" in names and frame[names["name"]].is_unique else None


def has_default_index(frame: pd.DataFrame) -> bool:
    index = frame.index
    return (
        index.name is None
        and isinstance(index, pd.RangeIndex)
        and index.equals(pd.RangeIndex(len(index)))
    )


def _counts_rows(column: pd.Series) -> bool:
    if len(column) < 3 or column.dtype.kind not in "iO" or not column.is_unique:
        return False
    numbers = np.sort(pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan))
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _is_named_id(name: Hashable) -> bool:
    return simple_name(name).endswith("id") or simple_name(name) in WEAK_LABEL_NAMES


def _holds_labels(column: pd.Series) -> bool:
    """Distinct words, codes such as 007, or whole numbers under a heading such as `person_id`."""
    if not column.is_unique or column.dtype.kind in "fmM":
        return False
    text = column.astype(str).str
    if text.fullmatch(r"\d+").all():
        return _is_named_id(column.name) or text.match(r"0\d").any()
    words = is_text(column) and not text.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?|NA|").all()
    return words and (len(column) > 2 or _is_named_id(column.name))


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


def encode(column: pd.Series, family: str | None) -> Column | str:
    """The column as numbers, or the reason for leaving it out."""
    if family is None and column.isna().all():
        return "no values"
    if column.dtype == object and not column.map(pd.api.types.is_scalar).all():
        return "lists or mappings"
    if isinstance(column.dtype, pd.CategoricalDtype):
        if family in ("gaussian", "poisson"):
            return encode(column.astype(object), family)
        codes = column.cat.codes.to_numpy()
        levels = as_labels(column.cat.categories, what="level")
        ranked = "ordinal" if column.cat.ordered and len(levels) > 2 else None
        return _coded(codes, levels, family or ranked, column.name)
    if column.dtype.kind in "mM":
        if family is not None:
            raise ValueError(f"Column {column.name!r} holds dates. Convert them to numbers first.")
        return _DATES
    numbers = None if family == CATEGORICAL and is_text(column) else parse_numbers(column)
    if numbers is not None:
        words = is_text(column) and clean(column).dropna().str.isalpha().any()
        if not words:
            return Column(numbers, family)
        # Yes and no keep the user's spelling, so that imputed cells match the observed ones.
        spelled = (column[numbers == k].head(1).tolist() for k in (0, 1))
        levels = tuple(seen[0] if seen else bool(k) for k, seen in enumerate(spelled))
        return Column(numbers, family or "bernoulli", levels)
    if family not in (None, "bernoulli", CATEGORICAL):
        raise ValueError(
            f"Column {column.name!r} holds text such as {show(column.dropna()[:2])}, so it cannot "
            f"be {family}. For ranks, pass it as an ordered pandas Categorical."
        )
    codes, found = pd.factorize(clean(column), sort=True)
    if family is None:
        if all(re.match(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}", text) for text in found):
            return _DATES
        if len(found) > min(MAX_LEVELS, max(3, 0.8 * (codes >= 0).sum())):
            return f"{len(found):,} distinct texts, like an identifier"
        folded = pd.Index(found).str.casefold()
        if folded.has_duplicates:
            raise ValueError(
                f"Column {column.name!r} has levels that differ only in letter case: "
                f"{show(found[folded.duplicated(keep=False)])}. Spell them alike, or pass "
                f"families={{{column.name!r}: 'categorical'}} to keep them apart."
            )
    return _coded(codes, as_labels(found, what="level"), family, column.name)


def _coded(codes: np.ndarray, levels: Any, family: str | None, name: Hashable) -> Column:
    family = family or ("bernoulli" if len(levels) <= 2 else CATEGORICAL)
    if family == "bernoulli" and len(levels) > 2:
        raise ValueError(
            f"Column {name!r} has the levels {show(levels)}, and a bernoulli column has two. Use "
            "'categorical' or 'ordinal'."
        )
    return Column(np.where(codes < 0, np.nan, codes), family, levels)
