"""GraphML, GEXF, GML and Pajek files, as networkx graphs."""

import copy
import io
import re
from collections.abc import Callable
from typing import Any
from xml.etree import ElementTree

from lsjm.data.files.opening import FilePath, decode, format_of, naming, read_bytes
from lsjm.data.text import exact_labels, is_number

_SEVERAL = "it holds several networks. Save each as a file of its own"
_PAJEK_SHAPES = {"ellipse", "box", "diamond", "triangle", "cross", "empty", "house", "man", "woman"}
_PAJEK_STYLES = {"ic", "bc", "lc", "bw", "la", "lr", "lphi", "fos", "font", "phi", "r", "q", "url"}
_PAJEK_STYLES |= {"s_size", "x_fact", "y_fact"}


def _one_graph(data: bytes, namespace: str) -> tuple[Any, Any]:
    """The root and its only graph, in the version of the format that networkx knows."""
    root = ElementTree.fromstring(data)
    own = root.tag.rpartition("}")[0]
    for element in root.iter():
        if "}" not in element.tag:
            element.tag = f"{{{namespace}}}{element.tag}"
        elif own:
            element.tag = element.tag.replace(own, "{" + namespace)
    graphs = root.findall("{*}graph")
    if len(graphs) != 1:
        raise ValueError(_SEVERAL if graphs else "it holds no graph")
    return root, graphs[0]


def _as_arcs(edges: list[Any], one_way: list[bool]) -> list[Any]:
    """The edges, with each undirected one both ways if any other is directed."""
    for edge in edges:
        edge.attrib = {k: v for k, v in edge.items() if k not in ("id", "type", "directed")}
    mirrors = (
        [copy.deepcopy(x) for x, arc in zip(edges, one_way) if not arc] if any(one_way) else []
    )
    for edge in mirrors:
        edge.attrib |= {"source": edge.get("target"), "target": edge.get("source")}
    return edges + mirrors


def _graphml(nx: Any, data: bytes) -> Any:
    root, graph = _one_graph(data, "http://graphml.graphdrawing.org/xmlns")
    for key in root.findall("{*}key"):
        key.attrib = {"attr.name": key.get("id"), "attr.type": "string"} | key.attrib
        if key.get("for", "all") == "all":
            root.append(twin := copy.deepcopy(key))
            key.attrib["for"], twin.attrib["for"] = "node", "edge"
            twin.attrib["id"] += " of edges"
    # networkx passes over nested graphs, so their contents are moved up.
    nested = [(x, edge) for x in root.iterfind(".//{*}graph") for edge in x.findall("{*}edge")]
    one_way = [
        edge.get("directed") in ("true", "1")
        or (edge.get("directed") is None and part.get("edgedefault") == "directed")
        for part, edge in nested
    ]
    others = graph.findall(".//{*}node") + graph.findall(".//{*}hyperedge")
    for node in others:
        node.attrib.pop("yfiles.foldertype", None)
    graph[:] = others + _as_arcs([edge for _, edge in nested], one_way)
    if nested:
        graph.set("edgedefault", "directed" if any(one_way) else "undirected")
    return nx.read_graphml(io.BytesIO(ElementTree.tostring(root)), force_multigraph=True)


def _gexf(nx: Any, data: bytes) -> Any:
    root, graph = _one_graph(data, "http://www.gexf.net/1.2draft")
    edges, usual = graph.findall(".//{*}edge"), graph.get("defaultedgetype")
    one_way = [edge.get("type", usual) == "directed" for edge in edges]
    if edges:
        graph.set("defaultedgetype", "directed" if any(one_way) else "undirected")
        holder = ElementTree.Element(edges[0].tag + "s")
        holder.extend(_as_arcs(edges, one_way))
        graph.insert(0, holder)
    return nx.read_gexf(io.BytesIO(ElementTree.tostring(root)))


def _gml(nx: Any, data: bytes) -> Any:
    # networkx would read 2e-05 as 2, followed by a key e.
    text = re.sub(
        r'"[^"]*"|(?<=\s)([-+]?\d+)([eE][-+]?\d+)\b',
        lambda found: f"{found[1]}.0{found[2]}" if found[1] else found[0],
        re.sub(r"multigraph \d", "", decode(data)),
    )
    # Without this flag it refuses repeated edges, which we merge and report.
    graph = nx.parse_gml(re.sub(r"\bgraph\s*\[", "graph [ multigraph 1", text, count=1), label=None)
    for key in ("label", "name"):
        names = {node: str(name) for node, name in graph.nodes(data=key) if name is not None}
        if len(set(names.values())) == len(graph):
            return nx.relabel_nodes(graph, names)
    return graph


def _pajek(nx: Any, data: bytes) -> Any:
    """networkx reads only one section of ties, and no colours or partitions."""
    sections: list[tuple[str, list[str], list[list[str]]]] = []
    for line in decode(data).splitlines():
        words = [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', line)]
        if line.lstrip().startswith("*"):
            sections.append((words[0].lower(), words[1:], []))
        elif sections and words and not line.lstrip().startswith("%"):
            sections[-1][2].append(
                [word for word in words if not re.fullmatch(r"\[[-\d,*]+]", word)]
            )
    graph, ties, sizes, column = nx.MultiGraph(), list[Any](), list[int](), None
    relations = {words[0] for _, words, _ in sections if words and words[0].startswith(":")}
    if len(relations) > 1 or [kind for kind, *_ in sections].count("*matrix") > 1:
        raise ValueError(_SEVERAL)
    for kind, words, rows in sections:
        if kind in ("*partition", "*vector"):
            column = " ".join(words) or kind[1:]
        elif kind == "*vertices" and column:
            values = zip(graph, (float(row[0]) for row in rows), strict=True)
            nx.set_node_attributes(graph, dict(values), column)
            column = None
        elif kind == "*vertices":
            if sizes:
                raise ValueError(_SEVERAL)
            sizes = list(map(int, words))
            graph.add_nodes_from((k, {"id": str(k)}) for k in range(1, sizes[0] + 1))
            for number, *rest in rows:
                graph.nodes[int(number)].update(_pajek_vertex(rest))
        elif kind in ("*arcs", "*edges"):
            ties += [(kind, *row[:2], _pajek_options(row[2:], ("weight",))) for row in rows]
        elif kind in ("*arcslist", "*edgeslist"):
            ties += [(kind[:-4], row[0], end, {}) for row in rows for end in row[1:]]
        elif kind == "*matrix":
            cells = ((i, j, x) for i, row in enumerate(rows, 1) for j, x in enumerate(row, 1))
            shift = sum(sizes[1:2])
            ties += [("*arcs", i, j + shift, {"weight": float(x)}) for i, j, x in cells if float(x)]
        elif kind != "*network":
            raise ValueError(f"only vertices, ties, partitions and vectors are read, not {kind}")
    if not sizes:
        raise ValueError("it has no *Vertices line")
    if any(kind == "*arcs" for kind, *_ in ties):
        graph = nx.MultiDiGraph(graph)
        ties += [(kind, j, i, options) for kind, i, j, options in ties if kind == "*edges"]
    graph.add_edges_from((int(i), int(j), options) for _, i, j, options in ties)
    names = {node: values.pop("id", None) for node, values in graph.nodes(data=True)}
    if None in names.values() or len(set(names.values())) != sizes[0]:
        raise ValueError(f"its {sizes[0]} vertices need distinct labels, and ties only among them")
    if sizes[1:]:
        nx.set_node_attributes(graph, {node: node > sizes[1] for node in graph}, "bipartite")
    return nx.relabel_nodes(graph, names)


def _pajek_vertex(words: list[str]) -> dict[str, Any]:
    if words[1:] and not (is_number(words[1]) or words[1] in _PAJEK_SHAPES | _PAJEK_STYLES):
        raise ValueError(f"a label with spaces needs quote marks: {' '.join(words)}")
    rest = [word for word in words[1:] if word not in _PAJEK_SHAPES]
    values = _pajek_options(rest, ("x", "y", "z")) | dict(zip(["id"], words))
    style = {name: values.pop(name) for name in _PAJEK_STYLES & set(values)}
    return (
        values | ({"graphics": style} if style else {}) | ({"shape": ""} if "x" in values else {})
    )


def _pajek_options(words: list[str], leading: tuple[str, ...]) -> dict[str, Any]:
    """Numbers that are known by their place, and then names with their values."""
    count = next((k for k, word in enumerate(words) if not is_number(word)), len(words))
    if len(words[count:]) % 2:
        raise ValueError(f"{' '.join(words)!r} is not numbers followed by named options")
    named: dict[str, Any] = dict(zip(words[count::2], words[count + 1 :: 2]))
    return named | dict(zip(leading, map(float, words[:count])))


GRAPH_READERS: dict[str, Callable[[Any, bytes], Any]] = {
    ".graphml": _graphml,
    ".gexf": _gexf,
    ".gml": _gml,
    ".net": _pajek,
    ".paj": _pajek,
}


def read_graph(path: FilePath) -> Any:
    import networkx as nx

    data = read_bytes(path)
    with naming(path, nx.NetworkXError, SyntaxError, ValueError, LookupError):
        graph = GRAPH_READERS[format_of(path)](nx, data)
    for kind, items in (("node", graph.nodes), ("edge", graph.edges)):
        for *_, values in items(data=True):
            values |= graph.graph.get(f"{kind}_default", {}) | values
    # igraph numbers the nodes n0, n1, ... and keeps their names apart.
    names = {node: name for node, name in graph.nodes(data="name") if name is not None}
    numbered = all(re.fullmatch(r"n\d+", str(node)) for node in graph)
    if numbered and len(set(names.values())) == len(graph):
        graph = nx.relabel_nodes(graph, names)
    return nx.relabel_nodes(graph, dict(zip(graph, exact_labels(list(graph)).tolist())))


def drawing_columns(columns: Any) -> list[str]:
    """The node attributes in which Gephi and Pajek keep position, size and colour."""
    drawn = {"viz", "graphics"}
    if {"r", "g", "b"} <= set(columns):
        drawn |= {"r", "g", "b", "x", "y", "z", "size"}
    if {"x", "y", "shape"} <= set(columns):
        drawn |= {"x", "y", "z", "shape"}
    return [name for name in columns if name in drawn]
