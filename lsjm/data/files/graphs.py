"""GraphML, GEXF, GML and Pajek files, parsed by networkx."""

import io
import os
import re
from collections.abc import Callable
from typing import Any

from lsjm.data.files.sheets import format_of, naming, read_text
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
    sections: dict[str, list[str]] = {}
    current: list[str] = []
    for line in map(str.strip, text.splitlines()):
        if line.startswith("*"):
            current = sections.setdefault(line.split()[0].lower(), [])
        elif line and not line.startswith("%"):
            current.append(line)
    declared = re.search(r"(?i)\*vertices[ \t]+(\d+)(?:[ \t]+(\d+))?", text)
    if declared is None:
        raise ValueError("it has no *Vertices line")
    if len(set(re.findall(r"(?m)^\*\w+\s+:(\d+)", text))) > 1:
        raise ValueError("it holds several relations. Save each as a file of its own")
    arcs, edges = (_pajek_ties(sections, kind) for kind in ("*arcs", "*edges"))
    for row, line in enumerate(sections.pop("*matrix", []), 1):
        arcs += [f"{row} {k} {x}" for k, x in enumerate(line.split(), 1) if float(x)]
    if unknown := set(sections) - {"*network", "*vertices"}:
        raise ValueError(f"only vertices and ties are read, not {min(unknown)}")
    if declared[2] and re.search(r"(?i)\*matrix", text):
        raise ValueError("a two-mode *Matrix is not read. Save it with *Edges")
    # networkx needs a line for every vertex, and reads one section of ties.
    size = int(declared[1])
    given = {line.split()[0]: line for line in sections["*vertices"]}
    vertices = [given.get(str(k), f"{k} {k}") for k in range(1, size + 1)]
    if arcs:
        arcs += edges + [re.sub(r"^(\S+)\s+(\S+)", r"\2 \1", edge) for edge in edges]
    ties = ["*arcs", *arcs] if arcs else ["*edges", *edges]
    graph = nx.parse_pajek([f"*vertices {size}", *vertices, *ties])
    if len(graph) != size:
        raise ValueError(f"it declares {size} vertices, but has {len(graph)} distinct labels")
    if declared[2]:
        sides = {node: k >= int(declared[2]) for k, node in enumerate(graph)}
        nx.set_node_attributes(graph, sides, "bipartite")
    return graph


def _pajek_ties(sections: dict[str, list[str]], kind: str) -> list[str]:
    """Take out the ties of one kind, given one a line or as lists of neighbours."""
    lists = map(str.split, sections.pop(kind + "list", []))
    return sections.pop(kind, []) + [f"{ends[0]} {end}" for ends in lists for end in ends[1:]]


GRAPH_READERS: dict[str, Callable[[Any, str], Any]] = {
    ".graphml": _xml("read_graphml"),
    ".gexf": _xml("read_gexf"),
    ".gml": _gml,
    ".net": _pajek,
    ".paj": _pajek,
}


def read_graph(path: str | os.PathLike[str]) -> Any:
    import networkx as nx

    text = read_text(path)
    with naming(path, nx.NetworkXError, SyntaxError, ValueError, KeyError, IndexError):
        graph = GRAPH_READERS[format_of(path)](nx, text)
    # igraph numbers the nodes n0, n1, ... and keeps their names apart.
    names = {node: name for node, name in graph.nodes(data="name") if name is not None}
    numbered = all(re.fullmatch(r"n\d+", str(node)) for node in graph)
    if numbered and len(set(names.values())) == len(graph):
        graph = nx.relabel_nodes(graph, names)
    return nx.relabel_nodes(graph, dict(zip(graph, exact_labels(list(graph)).tolist())))


def drawing_columns(columns: Any) -> list[str]:
    """The node attributes in which Gephi and Pajek keep position, size and colour."""
    drawn = {"viz", "graphics"}
    if {"r", "g", "b"} <= set(columns) or {"x", "y", "shape"} <= set(columns):
        drawn |= {"r", "g", "b", "x", "y", "z", "size", "shape"}
    return [name for name in columns if name in drawn]
