"""From the labels at the ends of edges to node numbers."""

from typing import Any

import numpy as np
import pandas as pd

from lsjm.data.labels import as_labels, show
from lsjm.data.text import MISSING, exact_labels, look_alikes
from lsjm.data.ties import Reading


def number_nodes(ends: tuple[Any, ...], reading: Reading) -> tuple[list[np.ndarray], Any]:
    """Each end's numbers, and the labels. They are sorted, so the rows' order does not matter."""
    is_mixed = len({end.dtype.kind for end in ends}) > 1
    codes, found = pd.factorize(
        pd.concat([pd.Series(x, dtype=object if is_mixed else None) for x in ends])
    )
    labels = pd.Index(np.asarray(found), tupleize_cols=False)
    lacking = (codes < 0) | (np.append(labels == "", False)[codes] if reading.from_text else False)
    if lacking.any():
        hint = "" if reading.from_text else " If a node is called NA, pass the file's path."
        raise ValueError(
            f"Edge {lacking.argmax() % len(ends[0]) + 1} lacks one of its two ends. Complete or "
            f"remove it; isolated nodes go in nodes=.{hint}"
        )
    labels = exact_labels(labels) if reading.from_text else labels
    names, order = labels.tolist(), np.arange(len(labels))
    if labels.inferred_type in ("string", "integer", "floating"):
        # Python sorts text several times faster than NumPy sorts objects.
        order = np.array(sorted(range(len(names)), key=names.__getitem__), int)
    if reading.nodes is None and labels.dtype.kind not in "iuf":
        _check_spelling(names, reading.from_text)
    return np.split(np.argsort(order).astype(np.int32)[codes], len(ends)), as_labels(labels[order])


def _check_spelling(labels: list[Any], from_text: bool) -> None:
    """Refuse labels that may be one node spelled twice or, in a file, no node at all."""
    remedy = "or list the nodes in nodes= if they are meant"
    if twins := look_alikes(labels, exactly=not from_text):
        cause = "letter case or punctuation" if from_text else "type or outer spaces"
        raise ValueError(f"The labels {show(twins)} differ only in {cause}. Mend them, {remedy}.")
    words = [x for x in labels if not x.isdigit()] if from_text else []
    if 0 < len(words) < len(labels) and all(x.lower() in MISSING or x[0] in "#%" for x in words):
        raise ValueError(
            f"The nodes are numbers, apart from {show(words)}. Remove those rows and put isolated "
            f"nodes in nodes=, {remedy}."
        )
