"""Frames, tuples and graphs as edge lists, unless a frame is a matrix."""

from typing import Any

import numpy as np
import pandas as pd

from lsjm.data.edge_columns import WEIGHT_NAMES, check_first_two, chosen_ends, without_row_numbers
from lsjm.data.edges import EdgeTable
from lsjm.data.labels import as_labels, find, show
from lsjm.data.text import has_default_index, is_number, simple_name, to_pandas
from lsjm.data.ties import Reading


def from_tuples(edges: list[tuple[Any, ...]]) -> EdgeTable:
    lengths = {len(edge) for edge in edges}
    if not (lengths <= {2} or lengths == {3}):
        raise ValueError("Edges must all be (source, target) or all (source, target, weight).")
    frame = pd.DataFrame(edges, columns=["source", "target", "weight"][: max(lengths, default=2)])
    return EdgeTable(frame["source"].to_numpy(), frame["target"].to_numpy(), frame.iloc[:, 2:])


def from_frame(frame: Any, reading: Reading) -> Any:
    """An `EdgeTable`, or the frame itself, in one order both ways, if it is a matrix."""
    frame = to_pandas(frame)
    as_labels(frame.columns, what="column")
    ends = chosen_ends(frame, reading)
    if reading.source is None and (matrix := _as_matrix(frame, reading, ends)) is not None:
        return matrix
    if frame.shape[1] < 2:
        raise ValueError(
            f"An edge list needs two columns, and this has only {show(frame.columns)}. Separate "
            "them with commas, semicolons, tabs or spaces."
        )
    notes: tuple[str, ...] = ()
    if ends is None:
        frame = without_row_numbers(frame)
        ends = frame.columns[:2]
        _refuse_matrix(frame, bool(reading.two_mode))
        if frame.shape[1] > 2:
            check_first_two(frame, reading)
            notes = (f"took columns {show(ends)} as source and target",)
    elif frame.columns[0] not in ends:
        frame = without_row_numbers(frame)
    first, second = (frame[end].array for end in ends)
    return EdgeTable(first, second, frame.drop(columns=list(ends)), notes=notes)


def unequal_names(rows: Any, columns: Any) -> ValueError:
    rows, columns = pd.Index(rows), pd.Index(columns)
    as_labels(rows, what="row")
    only_rows, only_columns = rows[find(rows, columns) < 0], columns[find(columns, rows) < 0]
    return ValueError(
        f"This looks like a matrix, but its names differ: only rows have [{show(only_rows)}], and "
        f"only columns have [{show(only_columns)}]. Make them agree, or pass two_mode=True if they "
        "are two sets of nodes, or source= and target= if it is an edge list."
    )


def _refuse_matrix(frame: pd.DataFrame, two_mode: bool) -> None:
    """A matrix whose names do not match must not pass for an edge list with many columns."""
    if min(frame.shape) < 3:
        return
    if frame.shape[1] > 4 and frame.iloc[:, 0].is_unique:
        raise unequal_names(frame.iloc[:, 0], frame.columns[1:])
    if two_mode and _has_row_names(frame):
        raise ValueError(
            "This could be a two-mode matrix or an edge list. Pass source= and target= for an edge "
            "list, or a frame with the rows' names as its index for a matrix."
        )
    binary = all(frame[end].isin((0, 1, "0", "1")).all() for end in frame.columns[:2])
    if binary or frame.index.inferred_type == "string":
        raise unequal_names(frame.index, frame.columns)


def _has_row_names(frame: pd.DataFrame) -> bool:
    """Whether the first column is distinct names, and the others are numbers."""
    top = frame.head(100).map(lambda cell: is_number(str(cell)) or isinstance(cell, bool))
    return (
        not top.iloc[:, 0].all() and top.iloc[:, 1:].all(axis=None) and frame.iloc[:, 0].is_unique
    )


def _as_matrix(frame: pd.DataFrame, reading: Reading, ends: Any) -> pd.DataFrame | None:
    (height, width), unindexed = frame.shape, has_default_index(frame)
    if unindexed and height == width == 2:
        return None
    if reading.two_mode:
        if unindexed and not ends and width > 3 and _has_row_names(frame):
            return frame.set_index(frame.columns[0])
        numeric = all(dtype.kind in "biuf" for dtype in frame.dtypes)
        labelled = frame.index.inferred_type != "integer" or frame.index.name is not None
        return frame if numeric and (labelled or (width > 3 and not ends)) else None
    if unindexed and width == height + 1:
        frame, unindexed = frame.set_index(frame.columns[0]), False
    if frame.shape[1] != height or not frame.index.is_unique:
        return None
    order = find(frame.index, frame.columns)
    if (order >= 0).all():
        return frame.iloc[:, order]
    if not all(dtype.kind in "biuf" for dtype in frame.dtypes) or width > height:
        return None
    if frame.columns.equals(pd.RangeIndex(width)) and frame.index.inferred_type == "string":
        return frame.set_axis(frame.index, axis=1)
    # Column names alone label both sides, unless the frame could be a very short edge list.
    is_hollow = np.isin(np.nan_to_num(np.diagonal(frame.to_numpy(float))), (0, 1)).all()
    is_wide = height > 3 or (height == 3 and frame.isin((0, 1)).all(axis=None))
    is_matrix = unindexed and is_wide and (is_hollow or not ends)
    return frame.set_axis(frame.columns) if is_matrix else None


def from_graph(graph: Any, reading: Reading) -> EdgeTable:
    """The edges of a networkx or igraph graph, which keeps its nodes' order."""
    if hasattr(graph, "get_edgelist"):
        known = graph.vs.attributes()
        nodes = graph.vs["name"] if "name" in known else range(graph.vcount())
        sides = graph.vs["type"] if "type" in known else None
        labels = np.fromiter(nodes, object, graph.vcount())
        sources, targets = labels[np.array(graph.get_edgelist(), int).reshape(-1, 2).T]
        others = pd.DataFrame({name: graph.es[name] for name in graph.es.attributes()})
    else:
        nodes, edges = list(graph), list(graph.edges(data=True))
        sides = [x.get("bipartite", x.get("type")) for _, x in graph.nodes(data=True)]
        sources, targets = (np.fromiter((e[k] for e in edges), object, len(edges)) for k in (0, 1))
        others = pd.DataFrame([edge[2] for edge in edges])
    if "weight" in others and not others["weight"].isna().all():
        # Both libraries read an edge without a weight as having weight 1.
        others["weight"] = others["weight"].fillna(1)
    rows = columns = as_labels(nodes)
    if reading.two_mode:
        if sides is None or None in sides or len(set(sides)) != 2:
            raise ValueError("A two-mode graph needs a 'bipartite' or 'type' flag on every node.")
        rows, columns = (tuple(n for n, s in zip(nodes, sides) if s == k) for k in sorted({*sides}))
        flipped = find(sources, rows) < 0
        sources, targets = np.where(flipped, targets, sources), np.where(flipped, sources, targets)
        if min(find(sources, rows).min(initial=0), find(targets, columns).min(initial=0)) < 0:
            raise ValueError("This graph has an edge within one of its two sets of nodes.")
    table = EdgeTable(sources, targets, others, graph.is_directed(), nodes=(rows, columns))
    table.is_graph = True
    if reading.family == "bernoulli" and reading.weight is None:
        # An edge of a graph is an edge, whatever its attributes other than the weight say.
        table.harmless = tuple(name for name in others if simple_name(name) not in WEIGHT_NAMES)
    return table
