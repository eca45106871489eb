"""From the labels at the ends of edges to node numbers."""

from typing import Any

import numpy as np
import pandas as pd

from lsjm.data.labels import as_labels
from lsjm.data.text import exact_labels
from lsjm.data.threads import in_threads

SORTABLE = ("integer", "string", "floating")


def number_nodes(ends: tuple[Any, ...], from_text: bool) -> tuple[list[np.ndarray], Any]:
    """Each end's numbers, and the labels. They are sorted, so the rows' order does not matter."""
    if not len(ends[0]):
        return [np.zeros(0, int)] * len(ends), ()
    codes, labels = _distinct(ends)
    if labels.dtype.kind == "i" and labels.is_monotonic_increasing and min(map(np.min, codes)) >= 0:
        return codes, tuple(labels.tolist())
    renamed = np.arange(len(labels))
    if from_text:
        renamed[labels == ""] = -1
        labels = exact_labels(labels)
    if labels.inferred_type in SORTABLE:
        # Python sorts text several times faster than NumPy sorts objects.
        order = np.array(sorted(range(len(labels)), key=labels.tolist().__getitem__), int)
        renamed, labels = np.append(np.argsort(order), -1)[renamed], labels[order]
    codes = in_threads(np.append(renamed, -1).astype(np.int32).take, codes)
    if lacking := [int(end.argmin()) + 1 for end in codes if end.min() < 0]:
        hint = "" if from_text else " If a node is called NA, pass the file's path."
        raise ValueError(
            f"Edge {lacking[0]} lacks one of its two ends. Complete or remove it; isolated nodes "
            f"go in nodes=.{hint}"
        )
    return codes, as_labels(labels)


def _distinct(ends: tuple[Any, ...]) -> tuple[list[np.ndarray], pd.Index]:
    """Each end's places in a list of the labels in use, with −1 for a missing label."""
    known = [getattr(end, "categories", None) for end in ends]
    if all(x is not None and x.equals(known[0]) and x.inferred_type in SORTABLE for x in known):
        codes, used = _distinct(tuple(end.codes for end in ends))
        if used.min() >= 0:
            return codes, known[0][used]  # type: ignore[index]
    ends = tuple(map(np.asarray, ends))
    if all(end.dtype.kind == "i" for end in ends):
        low, high = min(map(np.min, ends)), int(max(map(np.max, ends)))
        if low >= 0 and high < 4 * len(ends[0]) + 100:
            return _look_up(ends, high + 1)
    same = len({end.dtype.kind for end in ends}) == 1
    codes, labels = pd.factorize(np.concatenate(ends, dtype=None if same else object))
    return np.split(codes, len(ends)), pd.Index(labels, tupleize_cols=False)


def _look_up(ends: tuple[np.ndarray, ...], size: int) -> tuple[list[np.ndarray], pd.Index]:
    """For small whole numbers, a table of those in use is several times faster than hashing."""
    used = np.zeros(size, bool)
    in_threads(lambda end: used.__setitem__(end, True), ends)
    if used.all():
        return [end.astype(np.int32, copy=False) for end in ends], pd.RangeIndex(size)
    rank = np.cumsum(used, dtype=np.int32) - 1
    return in_threads(rank.__getitem__, ends), pd.Index(np.flatnonzero(used))
