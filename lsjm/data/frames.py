"""Attribute frames: which column holds the labels, and how each of the others is coded."""

import os
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lsjm.data.files import read_sheet
from lsjm.data.labels import as_labels, show
from lsjm.data.text import clean, exact_labels, find_column, is_text, parse_numbers, simple_name
from lsjm.model.families import CATEGORICAL, MAX_LEVELS
from lsjm.model.views import Labels

LABEL_NAMES = ("node", "nodeid", "id", "vertex", "vertexnames")
WEAK_LABEL_NAMES = ("name", "label")


class Column(NamedTuple):
    """Numbers, or the index of each value in `levels`. The family is None until it is guessed."""

    values: np.ndarray
    family: str | None
    levels: Labels = None


def read_table_file(
    path: str | os.PathLike[str], sheet_name: str | None, nodes: Any, families: Any
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """A typed frame. The labels and declared categories keep their spelling."""
    sheet = read_sheet(path, sheet_name)
    frame = sheet.strings(header=True)
    if len(frame.columns) > 1 and all(
        name.lstrip("-").replace(".", "").isdigit() for name in frame
    ):
        raise ValueError(f"{path} starts with numbers. Add a first row that names the columns.")
    as_labels(frame.columns, what="column")
    frame = frame[~frame.eq(list(frame.columns)).all(axis=1)].reset_index(drop=True)
    label = label_column(frame, nodes)
    declared = (
        {simple_name(k): v for k, v in families.items()} if hasattr(families, "items") else {}
    )

    def typed(name: Hashable) -> Any:
        if name == label:
            return exact_labels(frame[name])
        if declared.get(simple_name(name)) == CATEGORICAL:
            return clean(frame[name])
        numbers = parse_numbers(frame[name], sheet.separator == ";")
        if numbers is None or frame[name].str.contains("(?i)^(?:true|false|yes|no)$").any():
            return clean(frame[name])
        whole = (np.abs(numbers) < 2**53).all() and (numbers == numbers.round()).all()
        return numbers.astype(np.int64) if whole else numbers

    return pd.DataFrame({name: typed(name) for name in frame}), sheet.notes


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
    if not has_default_index(frame):
        return None
    first = frame.columns[0]
    is_row_names = simple_name(first) in ("", "unnamed0")
    # R writes row numbers even if the next column holds the real labels.
    if is_row_names and frame.shape[1] > 1 and _counts_rows(frame[first]):
        second = frame.columns[1]
        return second if _is_distinct_text(frame[second]) else first
    is_id = simple_name(first).endswith("id") or simple_name(first) in WEAK_LABEL_NAMES
    if is_row_names or _counts_rows(frame[first]) or _is_distinct_text(frame[first]):
        return first
    if is_id and frame[first].is_unique and frame[first].dtype.kind != "f":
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


def _is_distinct_text(column: pd.Series) -> bool:
    if not (is_text(column) and column.is_unique and len(column) > 2):
        return False
    return not column.astype(str).str.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?|NA|").all()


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
        return "dates or times, to be converted to numbers"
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
