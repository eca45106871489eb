"""What each column of an edge list is: an end, the values, or something that is safe to ignore."""

import itertools
import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from lsjm.data.labels import show
from lsjm.data.text import TRUTH, clean, find_column, is_number, simple_name
from lsjm.data.ties import Reading

SOURCE_WORDS = ("source", "from", "sender", "src", "origin", "ego")
TARGET_WORDS = ("target", "to", "receiver", "recipient", "dst", "dest", "destination", "alter")
END_NAMES = (
    ("tail", "head"),
    ("node1", "node2"),
    ("id1", "id2"),
    ("v1", "v2"),
    ("i", "j"),
    ("u", "v"),
)
WEIGHT_NAMES = ("weight", "value", "count")
TIME_NAMES = re.compile(r"t|ts|(start|end|unix)?time|.*(timestamp|date)|year|month|week|day|wave")
_NUMBERING_NAMES = ("layer", "id", "key", "edgeid", "unnamed0")
_DENIALS = ({"none"}, {"absent"}, {"nein"}, {"non"}, {"y", "n"}, {"t", "f"}, {"+", "-"}, {"x", ""})
UNIX_TIMES = 6e8, 4e9
SAMPLE = 10_000
"""Rows that are enough to tell what a column holds."""


def named_ends(columns: Iterable[Hashable]) -> tuple[Hashable, Hashable] | None:
    """The two columns whose names say that they are the ends of the edges."""
    names = {simple_name(column): column for column in columns}
    words = itertools.product(("", "id", "node", "nodeid", "name"), SOURCE_WORDS, TARGET_WORDS)
    pairs = (*((a + ending, b + ending) for ending, a, b in words), *END_NAMES)
    return next(((names[a], names[b]) for a, b in pairs if a in names and b in names), None)


def default_names(top: pd.DataFrame) -> list[str]:
    """Names for a file without any. By custom, numbers in the third column are weights."""
    names = [f"column {k + 1}" for k in range(top.shape[1])]
    if len(names) > 2 and _could_be_values(top[2]):
        seconds = pd.to_numeric(top[2], errors="coerce").between(*UNIX_TIMES).all()
        names[2] = "time" if seconds else "weight"
    return names


def chosen_ends(frame: pd.DataFrame, reading: Reading) -> Any:
    """The ends as the caller or the headings name them, or None."""
    if (reading.source is None) != (reading.target is None):
        raise ValueError("Pass both source= and target=, or neither.")
    if reading.source is None:
        return named_ends(frame.columns)
    return [find_column(frame, getattr(reading, end), end) for end in ("source", "target")]


def with_names(reading: Reading, columns: pd.Index) -> Reading:
    """The reading, with the columns of the layers and the weights under their own headings."""
    blank, given = pd.DataFrame(columns=columns), {"layer": reading.layer, "weight": reading.weight}
    named: Any = {
        k: find_column(blank, x, k) for k, x in given.items() if x is not None and x is not False
    }
    return reading._replace(**named)


def check_first_two(frame: pd.DataFrame, reading: Reading) -> None:
    """Refuse to take the first two columns for the ends if another could hold nodes as well."""
    some = frame.iloc[:: len(frame) // SAMPLE + 1].astype(object).map(_spelled)
    found = {name: set(some[name]) - {""} for name in some}
    source, target, *others = frame.columns
    nodes, is_headless = found[source] | found[target], source == "column 1"
    never_meet = not reading.two_mode and not found[source] & found[target]

    def overlap(one: Hashable, other: Hashable) -> float:
        shared = found[one] & found[other]
        share = len(shared) / max(len(found[one] | found[other]), 1)
        # Some small numbers are shared by chance, with weights or waves.
        is_few = len(shared) < (2 if never_meet else 5) or share < 0.25
        return 0 if is_few and all(map(is_number, shared)) else share

    def holds_partners(name: Hashable) -> bool:
        """As in a survey that has a row for each node, and a column for each of its choices."""
        stems = [simple_name(x).rstrip("0123456789") for x in (source, target, name)]
        return stems[0] != stems[1] == stems[2] or bool(
            (len(others) > 1 or reading.family == "bernoulli")
            and len(found[name]) > max(len(some) / 3, 3)
            and len(found[name] & nodes) > len(found[name]) * len(some) / len(frame) / 2
            and frame[source].is_unique
            and (some[name] != some[target]).all()
        )

    for name in others:
        closer = max(overlap(source, name), overlap(target, name)) > 2 * overlap(source, target)
        # Names of several words, split at their spaces, give ends that never meet.
        is_part = (
            is_headless and never_meet and not any(map(is_number, found[name] | found[source]))
        )
        is_late = TIME_NAMES.fullmatch(simple_name(source)) or (
            simple_name(source) in _NUMBERING_NAMES and frame[source].is_unique
        )
        is_value = simple_name(name) in WEIGHT_NAMES and not is_headless
        if (
            len(found[name]) > 1
            and not is_value
            and (closer or is_part or is_late or holds_partners(name))
        ):
            raise ValueError(
                f"The first two columns may not be the two ends, as {name!r} could hold nodes "
                f"too: the first row is {show(some.iloc[0], 8)}. Pass source= and target=, as "
                "names or as numbers from 0. Quote names that have spaces, and give each tie a "
                "row of its own."
            )


def _spelled(cell: Any) -> str:
    return "" if pd.isna(cell) is True else str(cell).removesuffix(".0")


def column_named(frame: pd.DataFrame, *names: str) -> Hashable:
    return next((column for column in frame if simple_name(column) in names), None)


def value_column(others: pd.DataFrame, reading: Reading, numbers: Any) -> Hashable:
    """The column of the ties' values, or None if each row is one tie. `numbers` parses a column."""
    if reading.weight is not None:
        return None if reading.weight is False else find_column(others, reading.weight, "weight")
    named = column_named(others, *WEIGHT_NAMES)
    if named is not None and others[named].isna().all():
        named = None
    numeric = [c for c in others if _could_be_values(others[c])] if named is None else [named]
    for name in (x for x in others if named is None and others[x].dtype.kind not in "biuf"):
        words = {_spelled(cell).lower() for cell in others[name].head(SAMPLE)}
        if any(denial <= words if len(denial) == 1 else denial == words for denial in _DENIALS):
            raise ValueError(
                f"Column {name!r} has {show(sorted(words))}, so some rows may not be edges. Keep "
                "only those that are, or pass weight=False to take every row as an edge."
            )
    if reading.family == "bernoulli":
        # A row whose value is zero, negative, missing or a word may not be an edge at all.
        values = (c for c in numeric if not TIME_NAMES.fullmatch(simple_name(c)))
        doubtful = next((c for c in values if not _all_positive(others[c], numbers)), None)
        if doubtful is None:
            return None
        if doubtful == named and np.isin(np.nan_to_num(numbers(named)), (0, 1)).all():
            return named
        raise ValueError(
            f"Column {doubtful!r} has zero, negative or missing values, so some rows may not be "
            f"edges. Pass weight={doubtful!r} to use its values, with family= unless they are 0 "
            "and 1, or weight=False to take every row as an edge."
        )
    if len(numeric) == 1 and not TIME_NAMES.fullmatch(simple_name(numeric[0])):
        return numeric[0]
    is_mapping = any(str(cell).startswith("{'") for cell in others.head(100).to_numpy().ravel())
    if not numeric and reading.family == "poisson" and not is_mapping:
        return None
    raise ValueError(
        f"{reading.family!r} ties need values. Name their column with weight=, or pass "
        "weight=False to count the rows. The columns besides the two ends are "
        f"[{show(others.columns, 20)}]."
    )


def _could_be_values(column: pd.Series) -> bool:
    """Whether a column is mostly numbers or yes and no, and does not name the rows or layers."""
    name = simple_name(column.name)
    if name in _NUMBERING_NAMES or (name == "label" and column.nunique() > 3):
        return False
    if column.dtype.kind in "biuf":
        return bool(column.notna().any())
    text = clean(column[~column.isin(("", "NA"))].head(SAMPLE)).dropna()
    return bool(text.map(lambda x: is_number(x) or x.lower() in (*TRUTH, "inf")).mean() >= 0.5)


def _all_positive(column: pd.Series, numbers: Any) -> bool:
    try:
        return bool((numbers(column.name) > 0).all())
    except ValueError as error:
        raise ValueError(f"{error} To take every row as an edge, pass weight=False.") from None
