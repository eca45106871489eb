"""Node labels: checking them, and finding them again."""

import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from lsjm.model.views import Labels


def show(labels: Iterable[Any], limit: int = 5) -> str:
    """A few labels for a message."""
    items = [x.item() if isinstance(x, np.generic) else x for x in labels]
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(repr, items[:limit])) + more


def as_labels(names: Any, size: int | None = None, what: str = "node") -> tuple[Hashable, ...]:
    """Names as a tuple of plain Python values, checked to be distinct."""
    if isinstance(names, str | int):
        raise TypeError(f"Expected a list of {what} labels, not {names!r}.")
    if hasattr(names, "tolist"):
        labels = tuple(names.tolist())
    else:
        labels = tuple(x.item() if isinstance(x, np.generic) else x for x in names)
    if size is not None and len(labels) != size:
        raise ValueError(
            f"There are {len(labels):,} {what} labels for {size:,} {what}s. Give one for each."
        )
    if len(set(labels)) < len(labels):
        seen: set[Hashable] = set()
        repeated = dict.fromkeys(x for x in labels if x in seen or seen.add(x))  # type: ignore[func-returns-value]
        raise ValueError(f"Duplicate {what} labels: {show(repeated)}. Give each {what} its own.")
    return labels


def plain(labels: Labels) -> Labels:
    """None if the labels are the default ones."""
    is_default = labels is None or (
        labels[:1] in ((), (0,)) and labels == tuple(range(len(labels)))
    )
    return None if is_default else labels


def find(wanted: Any, labels: Sequence[Hashable]) -> np.ndarray:
    """The position of each wanted label, or −1.

    A number and its spelling match, since one file's column may hold only numbers where
    another's holds names too. So do the two ways in which Unicode writes an accent.
    """
    if isinstance(labels, range) and np.asarray(wanted[:1]).dtype.kind in "iu":
        numbers = np.asarray(wanted)
        if numbers.dtype.kind in "iu" and numbers.ndim == 1:
            return np.where((numbers >= 0) & (numbers < len(labels)), numbers, -1).astype(np.int64)
    import pandas as pd

    def index(values: Any) -> Any:
        return pd.Index(values if hasattr(values, "dtype") else list(values), tupleize_cols=False)

    known, sought = index(labels), index(wanted)
    found = known.get_indexer(sought)
    lost = found < 0
    if lost.any() and not (known.dtype.kind in "iuf" and sought.dtype.kind in "iuf"):
        spelled = known.map(_spelling)
        if spelled.is_unique:
            found[lost] = spelled.get_indexer(sought[lost].map(_spelling))
    return found


def _spelling(label: Hashable) -> str:
    return unicodedata.normalize("NFC", str(label))


def locate(wanted: Any, labels: Sequence[Hashable], what: str = "node") -> np.ndarray:
    """The position of each wanted label, or an error that names the unknown ones."""
    found = find(wanted, labels)
    if (found < 0).any():
        unknown = dict.fromkeys(x for x, place in zip(wanted, found) if place < 0)
        raise ValueError(f"Unknown {what} labels: {show(unknown)}. The labels are {show(labels)}.")
    return found


def locate_pairs(
    pairs: Any, row_labels: Sequence[Hashable], column_labels: Sequence[Hashable]
) -> tuple[np.ndarray, np.ndarray]:
    """Positions of the two ends of each pair of labels."""
    if hasattr(pairs, "shape"):
        table = np.asarray(pairs)
        good, ends = table.ndim == 2 and table.shape[1] == 2, table.T
    else:
        pairs = list(pairs)
        good = all(hasattr(p, "__len__") and not isinstance(p, str) and len(p) == 2 for p in pairs)
        ends = (list(zip(*pairs)) or [(), ()]) if good else []  # type: ignore[assignment]
    if not good:
        raise ValueError("Pairs must have shape (m, 2), with two node labels in each row.")
    return locate(ends[0], row_labels), locate(ends[1], column_labels)
