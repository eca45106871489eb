"""GraphML, GEXF, GML and Pajek files, parsed by networkx."""

import io
import os
import re
from collections.abc import Callable
from typing import Any

from lsjm.data.text import exact_labels


def _xml(reader: str) -> Callable[[Any, str], Any]:
    def read(nx: Any, text: str) -> Any:
        # The text is already decoded, and networkx knows GEXF 1.3 only under its other address.
        text = re.sub(r"^\s*<\?xml[^>]*\?>", "", text)
        text = text.replace('xmlns="http://www.gexf.net/1.3"', 'xmlns="http://gexf.net/1.3"')
        return getattr(nx, reader)(io.BytesIO(text.encode()))

    return read


def _gml(nx: Any, text: str) -> Any:
    # Without this flag networkx refuses repeated edges, which we merge and report.
    text = re.sub(
        r"\bgraph\s*\[", "graph [ multigraph 1", re.sub(r"multigraph \d", "", text), count=1
    )
    graph = nx.parse_gml(text, label=None)
    for key in ("label", "name"):
        names = {node: str(name) for node, name in graph.nodes(data=key) if name is not None}
        if len(set(names.values())) == len(graph):
            return nx.relabel_nodes(graph, names)
    return graph


def _pajek(nx: Any, text: str) -> Any:
    lines = [line.strip() for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith("%")]
    sections: dict[str, list[str]] = {}
    current: list[str] = []
    for line in lines:
        if line.startswith("*"):
            current = sections.setdefault(line.split()[0].lower(), [])
        else:
            current.append(line)
    declared = re.search(r"(?i)\*vertices\s+(\d+)", text)
    if declared is None:
        raise ValueError("it has no *Vertices line")
    if unknown := set(sections) - {"*network", "*vertices", "*arcs", "*edges"}:
        raise ValueError(f"only *Vertices, *Arcs and *Edges are read, not {min(unknown)}")
    # networkx needs a line for every vertex, and reads one section of ties.
    size = int(declared[1])
    given = {line.split()[0]: line for line in sections["*vertices"]}
    vertices = [given.get(str(k), f"{k} {k}") for k in range(1, size + 1)]
    arcs, edges = sections.get("*arcs", []), sections.get("*edges", [])
    if arcs:
        arcs += edges + [re.sub(r"^(\S+)\s+(\S+)", r"\2 \1", edge) for edge in edges]
    ties = ["*arcs", *arcs] if arcs else ["*edges", *edges]
    graph = nx.parse_pajek([f"*vertices {size}", *vertices, *ties])
    if len(graph) != size:
        raise ValueError(f"it declares {size} vertices, but has {len(graph)} distinct labels")
    return graph


GRAPH_READERS: dict[str, Callable[[Any, str], Any]] = {
    ".graphml": _xml("read_graphml"),
    ".gexf": _xml("read_gexf"),
    ".gml": _gml,
    ".net": _pajek,
    ".paj": _pajek,
}


def read_graph(path: str | os.PathLike[str], text: str, ending: str) -> Any:
    import networkx as nx

    try:
        graph = GRAPH_READERS[ending](nx, text)
    except (nx.NetworkXError, SyntaxError, ValueError, KeyError, IndexError) as error:
        raise ValueError(f"Could not read {path} as a {ending} file: {error}") from error
    # igraph numbers the nodes n0, n1, ... and keeps their names apart.
    names = dict(graph.nodes(data="name"))
    if all(re.fullmatch(r"n\d+", str(node)) for node in graph) and len(set(names.values())) == len(
        graph
    ):
        graph = nx.relabel_nodes(graph, names)
    return nx.relabel_nodes(graph, dict(zip(graph, exact_labels(list(graph)).tolist())))
