"""Edge lists: from frames, tuples and graphs to ties."""

import dataclasses
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from lsjm.data.labels import as_labels, find, show
from lsjm.data.layout import Coordinates
from lsjm.data.numbering import number_nodes
from lsjm.data.text import (
    clean,
    exact_labels,
    find_column,
    parse_numbers,
    simple_name,
    to_pandas,
)
from lsjm.data.ties import Reading, Ties

END_NAMES = (
    ("source", "target"),
    ("from", "to"),
    ("sender", "receiver"),
    ("src", "dst"),
    ("ego", "alter"),
    ("tail", "head"),
    ("fromnodeid", "tonodeid"),
    ("node1", "node2"),
    ("id1", "id2"),
    ("v1", "v2"),
    ("i", "j"),
    ("u", "v"),
)
WEIGHT_NAMES = ("weight", "value", "count")


def named_ends(columns: Any) -> tuple[Hashable, Hashable] | None:
    """The two columns whose names say that they are the ends of the edges."""
    names = {simple_name(column): column for column in columns}
    return next(((names[a], names[b]) for a, b in END_NAMES if a in names and b in names), None)


def default_names(width: int) -> list[str]:
    return ["source", "target", "weight", *(f"column {k + 1}" for k in range(3, width))][:width]


@dataclasses.dataclass
class EdgeTable:
    """The two ends of each edge, and its other columns."""

    sources: Any
    targets: Any
    others: pd.DataFrame
    directed: bool | None = None
    two_mode: bool = False
    nodes: tuple[Any, Any] | None = None
    """The row and column nodes, if the source lists them."""
    from_text: bool = False
    decimal_comma: bool = False
    notes: tuple[str, ...] = ()
    unused: tuple[Hashable, ...] = ()

    def numbers(self, name: Hashable) -> np.ndarray:
        column = self.others[find_column(self.others, name, "column")]
        values = parse_numbers(column, self.decimal_comma)
        if values is None:
            raise ValueError(f"Column {name!r} must hold numbers, but has {show(column[:3])}.")
        return values

    def _named(self, *names: str) -> Hashable:
        return next((column for column in self.others if simple_name(column) in names), None)

    def split(self, reading: Reading) -> dict[Hashable, "EdgeTable"]:
        column = find_column(
            self.others, "layer" if reading.layer is None else reading.layer, "layer"
        )
        names = self.others[column]
        if clean(names).isna().any():
            row = int(np.argmax(clean(names).isna())) + 1
            raise ValueError(f"Edge {row} has no layer. Fill in column {column!r}.")
        rows, columns, *nodes = self._number(self.two_mode or bool(reading.two_mode))
        sources, targets = (np.fromiter(n, object)[end] for n, end in zip(nodes, (rows, columns)))
        codes, layers = pd.factorize(names)
        return {
            name: dataclasses.replace(
                self,
                sources=sources[codes == code],
                targets=targets[codes == code],
                others=self.others[codes == code].drop(columns=column),
                nodes=(nodes[0], nodes[1]),
            )
            for code, name in enumerate(as_labels(exact_labels(layers)))
        }

    def to_ties(self, reading: Reading) -> Ties:
        layer = self._named("layer")
        if layer is not None and self.others[layer].nunique() > 1:
            raise ValueError(
                f"Column {layer!r} holds several layers. Use lsjm.networks(data, layer={layer!r}) "
                "for one view each."
            )
        two_mode = self.two_mode if reading.two_mode is None else reading.two_mode
        rows, columns, labels, column_labels = self._number(two_mode)
        weight = self._weight_column(reading)
        values = _ones(len(rows)) if weight is None else self.numbers(weight)
        directed, declared = self._declared_direction()
        self.unused = tuple(c for c in self.others if c not in (weight, declared))
        notes = list(self.notes)
        if weight is not None and reading.weight is None:
            notes.append(f"took the values from column {weight!r}")
        if self.from_text and labels and isinstance(labels[0], str):
            folded = list(map(str.casefold, labels))
            if len(set(folded)) < len(labels):
                twins = pd.Index(labels)[pd.Index(folded).duplicated(keep=False)]
                notes.append(f"kept apart labels that differ only in letter case: {show(twins)}")
        if self.unused:
            notes.append(f"ignored columns {show(self.unused)} (weight= names one with values)")
        return Ties(
            Coordinates(rows, columns, values),
            (len(labels), len(column_labels)),
            labels,
            column_labels if two_mode else None,
            directed,
            two_mode,
            listed=True,
            notes=notes,
            extra=self,
        )

    def _number(self, two_mode: bool) -> tuple[np.ndarray, np.ndarray, Any, Any]:
        if self.nodes is not None:
            return find(self.sources, self.nodes[0]), find(self.targets, self.nodes[1]), *self.nodes
        if two_mode:
            (rows,), labels = number_nodes((self.sources,), self.from_text)
            (columns,), column_labels = number_nodes((self.targets,), self.from_text)
            return rows, columns, labels, column_labels
        (rows, columns), labels = number_nodes((self.sources, self.targets), self.from_text)
        return rows, columns, labels, labels

    def _declared_direction(self) -> tuple[bool | None, Hashable]:
        """Gephi writes each edge's direction in a column."""
        column = self._named("type")
        stated = (
            set() if column is None else set(clean(self.others[column]).dropna().map(str.lower))
        )
        if stated == {"directed", "undirected"}:
            raise ValueError(
                "The list mixes directed and undirected edges. List the undirected ones both ways, "
                f"and remove column {column!r}."
            )
        known = stated in ({"directed"}, {"undirected"})
        return (stated == {"directed"}, column) if known else (self.directed, None)

    def _weight_column(self, reading: Reading) -> Hashable:
        if reading.weight is not None:
            wanted = reading.weight
            return None if wanted is False else find_column(self.others, wanted, "weight")
        named = self._named(*WEIGHT_NAMES)
        candidates = [c for c in self.others if simple_name(c) not in ("id", "label", "layer")]
        numeric = [named] if named is not None else [c for c in candidates if self._is_numeric(c)]
        if reading.family == "bernoulli":
            # A row whose value is zero, negative or missing may not be an edge at all.
            doubtful = [
                c for c in numeric if self._is_numeric(c) and not (self.numbers(c) > 0).all()
            ]
            if not doubtful:
                return None
            values = self.numbers(doubtful[0])
            if named is not None and np.isin(values[~np.isnan(values)], (0, 1)).all():
                return named
            raise ValueError(
                f"Column {doubtful[0]!r} has zero, negative or missing values, so some rows may "
                f"not be edges. Pass weight={doubtful[0]!r} to use its values, with family= unless "
                "they are 0 and 1, or weight=False to take every row as an edge."
            )
        if len(numeric) == 1:
            return numeric[0]
        if not numeric and reading.family == "poisson":
            return None
        raise ValueError(
            f"{reading.family!r} ties need values. Name their column with weight=; the "
            f"columns besides the two ends are [{show(self.others.columns, 20)}]."
        )

    def _is_numeric(self, name: Hashable) -> bool:
        column = self.others[name]
        if column.dtype.kind in "biuf":
            return bool(column.notna().any())
        text = clean(column[~column.isin(("", "NA"))].head(100)).dropna()
        return (
            len(text) > 0
            and text.str.fullmatch(r"(?i)[-+]?[\d.,]+(e[-+]?\d+)?|true|false|inf").all()
        )


def _ones(count: int) -> np.ndarray:
    """Ones that take no memory."""
    return np.broadcast_to(np.float32(1), count)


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
    ends: Any = named_ends(frame.columns)
    if (reading.source is None) != (reading.target is None):
        raise ValueError("Pass both source= and target=, or neither.")
    if reading.source is not None:
        ends = [find_column(frame, getattr(reading, end), end) for end in ("source", "target")]
    if ends is None and (matrix := _as_labelled_matrix(frame, reading)) is not None:
        return matrix
    if frame.shape[1] < 2:
        raise ValueError(
            f"An edge list needs two columns, and this has only {show(frame.columns)}. Separate "
            "them with commas, semicolons, tabs or spaces."
        )
    notes: tuple[str, ...] = ()
    if ends is None:
        ends = frame.columns[:2]
        _refuse_matrix(frame)
        if frame.shape[1] > 2:
            notes = (f"took columns {show(ends)} as source and target",)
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


def _refuse_matrix(frame: pd.DataFrame) -> None:
    """A matrix whose names do not match must not pass for an edge list with many columns."""
    if min(frame.shape) < 3:
        return
    if frame.shape[1] > 4 and frame.iloc[:, 0].is_unique:
        raise unequal_names(frame.iloc[:, 0], frame.columns[1:])
    binary = all(frame[end].isin((0, 1, "0", "1")).all() for end in frame.columns[:2])
    if binary or frame.index.inferred_type == "string":
        raise unequal_names(frame.index, frame.columns)


def _as_labelled_matrix(frame: pd.DataFrame, reading: Reading) -> pd.DataFrame | None:
    unindexed = isinstance(frame.index, pd.RangeIndex)
    if unindexed and frame.shape == (2, 2):
        return None
    labelled_in_first = frame.shape[1] == len(frame) + 1 or (
        reading.two_mode and frame.shape[1] > 3 and frame.dtypes.iloc[0].kind not in "biuf"
    )
    if unindexed and labelled_in_first:
        frame, unindexed = frame.set_index(frame.columns[0]), False
    if reading.two_mode:
        return frame if not unindexed and frame.index.is_unique or frame.shape[1] > 3 else None
    if frame.shape[0] != frame.shape[1] or not frame.index.is_unique:
        return None
    order = find(frame.index, frame.columns)
    if (order >= 0).all():
        return frame.iloc[:, order]
    # Column names alone label both sides, unless the frame could be a very short edge list.
    is_matrix = len(frame) > 3 or (len(frame) == 3 and frame.isin((0, 1)).all(axis=None))
    return frame.set_axis(frame.columns) if unindexed and is_matrix else None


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
        sides = [side for _, side in graph.nodes(data="bipartite")]
        sources, targets = (np.fromiter((e[k] for e in edges), object, len(edges)) for k in (0, 1))
        others = pd.DataFrame([edge[2] for edge in edges])
    if "weight" in others and not others["weight"].isna().all():
        # Both libraries read an edge without a weight as having weight 1.
        others["weight"] = others["weight"].fillna(1)
    rows = columns = as_labels(nodes)
    if reading.two_mode:
        if sides is None or None in sides:
            raise ValueError("A two-mode graph needs a 'bipartite' or 'type' flag on every node.")
        rows, columns = (tuple(n for n, s in zip(nodes, sides) if bool(s) == k) for k in (0, 1))
        flipped = find(sources, rows) < 0
        sources, targets = np.where(flipped, targets, sources), np.where(flipped, sources, targets)
        if min(find(sources, rows).min(initial=0), find(targets, columns).min(initial=0)) < 0:
            raise ValueError("This graph has an edge within one of its two sets of nodes.")
    if reading.weight is None and reading.family == "bernoulli":
        # An edge of a graph is an edge, whatever its other attributes say.
        others = others.map(lambda _: "")
    return EdgeTable(sources, targets, others, graph.is_directed(), nodes=(rows, columns))
