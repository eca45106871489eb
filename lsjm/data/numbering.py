"""From the labels at the ends of edges to node numbers."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from lsjm.data.labels import as_labels, show
from lsjm.data.text import MISSING, exact_labels


def number_nodes(ends: tuple[Any, ...], from_text: bool) -> tuple[list[np.ndarray], Any]:
    """Each end's numbers, and the labels. They are sorted, so the rows' order does not matter."""
    codes, found = zip(*map(pd.factorize, ends))
    found = [np.asarray(each) for each in found]
    same = len({each.dtype.kind for each in found}) == 1
    merged, labels = pd.factorize(np.concatenate(found, dtype=None if same else object))
    labels = pd.Index(labels, tupleize_cols=False)
    blank = labels.isin([""] if from_text else [])
    labels = exact_labels(labels) if from_text else labels
    order = np.arange(len(labels))
    if labels.inferred_type == "string":
        # Python sorts text several times faster than NumPy sorts objects.
        order = np.array(sorted(order.tolist(), key=labels.tolist().__getitem__), int)
    elif labels.inferred_type in ("integer", "floating"):
        order = labels.argsort()
    ranks = np.where(blank, -1, np.argsort(order))[merged]
    tables = np.split(ranks, np.cumsum([len(each) for each in found[:-1]]))
    numbers = [np.append(table, -1).astype(np.int32)[end] for table, end in zip(tables, codes)]
    if lacking := [int(end.argmin()) + 1 for end in numbers if (end < 0).any()]:
        hint = "" if from_text else " If a node is called NA, pass the file's path."
        raise ValueError(
            f"Edge {lacking[0]} lacks one of its two ends. Complete or remove it; isolated nodes "
            f"go in nodes=.{hint}"
        )
    return numbers, as_labels(labels[order])


def check_spelling(labels: tuple[Hashable, ...], from_text: bool) -> None:
    """Refuse labels that may be one node spelled twice or, in a file, no node at all."""
    if not any(isinstance(label, str) for label in labels):
        return
    remedy = "list the nodes in nodes= if they are meant"
    folded = [str(x).casefold() if from_text else str(x).strip() for x in labels]
    if len(set(folded)) < len(labels):
        twins = [x for x, twin in zip(labels, pd.Index(folded).duplicated(keep=False)) if twin]
        cause = "letter case" if from_text else "type or outer spaces"
        raise ValueError(
            f"The labels {show(twins, 6)} differ only in {cause}. Spell them alike, or {remedy}."
        )
    words = [x for x, text in zip(labels, folded) if not text.isdigit()] if from_text else []
    if 0 < len(words) < len(labels) and all(
        str(x).lower() in MISSING or str(x)[0] in "#%" for x in words
    ):
        raise ValueError(
            f"The nodes are numbers, apart from {show(words)}. Remove those rows and put isolated "
            f"nodes in nodes=, or {remedy}."
        )
