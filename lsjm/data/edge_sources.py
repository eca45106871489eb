"""Frames, tuples and graphs as edge lists."""

from typing import Any

import numpy as np
import pandas as pd

from lsjm.data.edge_columns import check_first_two, chosen_ends, with_names
from lsjm.data.edges import EdgeTable
from lsjm.data.labels import as_labels, find, show
from lsjm.data.matrices import labelled_matrix, refuse_matrix
from lsjm.data.text import is_row_numbers, to_pandas
from lsjm.data.ties import Reading


def from_tuples(edges: list[tuple[Any, ...]], reading: Reading) -> EdgeTable:
    lengths = {len(edge) for edge in edges}
    if not (lengths <= {2} or lengths == {3}):
        raise ValueError("Edges must all be (source, target) or all (source, target, weight).")
    if lengths == {3} and isinstance(edges[0][2], dict):
        raise TypeError("These edges carry a graph's attributes. Pass the graph itself.")
    frame = pd.DataFrame(edges, columns=["source", "target", "weight"][: max(lengths, default=2)])
    return EdgeTable(frame["source"].array, frame["target"].array, frame.iloc[:, 2:], reading)


def from_frame(frame: Any, reading: Reading) -> pd.DataFrame | EdgeTable:
    """A labelled matrix if the frame is one, and else its edges."""
    frame = to_pandas(frame)
    matrix = (
        labelled_matrix(frame, reading)
        if reading.source is None and frame.columns.is_unique
        else None
    )
    if matrix is not None:
        return matrix
    # After set_index or groupby, the index holds one of the ends or both.
    has_ends = any(frame.index.names) and chosen_ends(frame, Reading()) is None
    return edge_table(frame.reset_index() if has_ends else frame, reading)


def edge_table(frame: pd.DataFrame, reading: Reading) -> EdgeTable:
    as_labels(frame.columns, what="column")
    if frame.shape[1] < 2:
        raise ValueError(
            f"An edge list needs two columns, and this has only {show(frame.columns)}. Separate "
            "them with commas, semicolons, tabs or spaces."
        )
    reading = with_names(reading, frame.columns)
    ends, notes = chosen_ends(frame, reading), list[str]()
    if (
        frame.shape[1] > 2
        and frame.columns[0] not in (ends or ())
        and is_row_numbers(frame.iloc[:, 0])
    ):
        frame = frame.iloc[:, 1:]
    if ends is None:
        refuse_matrix(frame, reading)
        taken = [x for x in ("", reading.layer, reading.weight) if x is not False and x in frame]
        rest = frame.drop(columns=taken) if frame.shape[1] - len(taken) > 1 else frame
        ends = rest.columns[:2]
        if rest.shape[1] > 2:
            check_first_two(rest, reading)
            notes.append(f"took columns {show(ends)} as source and target")
    others = frame.drop(columns=[*ends, ""], errors="ignore")
    return EdgeTable(
        frame[ends[0]].array, frame[ends[1]].array, others, reading, notes=tuple(notes)
    )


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
    return EdgeTable(sources, targets, others, reading, graph.is_directed(), (rows, columns), True)
