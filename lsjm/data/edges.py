"""An edge list, and the ties that it holds."""

import dataclasses
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from lsjm.data.edge_columns import WEIGHT_NAMES, column_named, value_column
from lsjm.data.labels import as_labels, find, show
from lsjm.data.layout import Coordinates
from lsjm.data.numbering import number_nodes
from lsjm.data.text import clean, exact_labels, find_column, parse_numbers, simple_name
from lsjm.data.ties import Reading, Ties


@dataclasses.dataclass
class EdgeTable:
    """The two ends of each edge, and its other columns."""

    sources: Any
    targets: Any
    others: pd.DataFrame
    reading: Reading
    directed: bool | None = None
    nodes: tuple[Any, Any] | None = None
    """The row and column nodes, if the source lists them."""
    is_graph: bool = False
    one_way: bool = False
    """Whether a pair that is listed once is known to be a directed tie."""
    notes: tuple[str, ...] = ()
    unused: tuple[Hashable, ...] = ()

    def numbers(self, name: Hashable) -> np.ndarray:
        column = self.others[find_column(self.others, name, "column")]
        values = parse_numbers(column, self.reading.decimal_comma)
        if values is None:
            raise ValueError(f"Column {name!r} must hold numbers, but has {show(column[:3])}.")
        return values

    def split(self) -> dict[Hashable, "EdgeTable"]:
        wanted = self.reading.layer
        column = find_column(self.others, "layer" if wanted is None else wanted, "layer")
        if (blank := clean(self.others[column]).isna()).any():
            raise ValueError(f"Edge {blank.argmax() + 1} has no layer. Fill in column {column!r}.")
        rows, columns, *nodes = self._number()
        sources, targets = (np.fromiter(n, object)[end] for n, end in zip(nodes, (rows, columns)))
        codes, layers = pd.factorize(self.others[column])
        # A list that gives both directions of some pairs would give them for every mutual tie.
        arcs = pd.MultiIndex.from_arrays([codes, rows, columns])[rows != columns]
        one_way = self.one_way or bool(arcs.swaplevel().isin(arcs).any())
        shared: Any = {"nodes": tuple(nodes), "one_way": one_way}
        others = self.others.drop(columns=column)
        parts = ((name, codes == k) for k, name in enumerate(as_labels(exact_labels(list(layers)))))
        return {
            name: dataclasses.replace(
                self, sources=sources[at], targets=targets[at], others=others[at], **shared
            )
            for name, at in parts
        }

    def to_ties(self) -> Ties:
        layer, reading, candidates = column_named(self.others, "layer"), self.reading, self.others
        if layer is not None and self.others[layer].nunique() > 1:
            raise ValueError(
                f"Column {layer!r} holds several layers. Use lsjm.networks(data, layer={layer!r}) "
                "for one view each."
            )
        rows, columns, labels, column_labels = self._number()
        if self.is_graph and reading.family == "bernoulli" and reading.weight is None:
            # An edge of a graph is an edge, whatever its attributes other than the weight say.
            candidates = candidates[[x for x in candidates if simple_name(x) in WEIGHT_NAMES]]
        weight = value_column(candidates, reading, self.numbers)
        values = np.ones(len(rows), np.float32) if weight is None else self.numbers(weight)
        directed, declared = self._declared_direction()
        self.unused = tuple(c for c in self.others if c not in (weight, declared))
        ties = Ties(Coordinates(rows, columns, values), (len(labels), len(column_labels)), labels)
        ties.directed, ties.extra, ties.notes = directed, self, list(self.notes)
        if reading.two_mode:
            ties.two_mode, ties.column_labels = True, column_labels
        if weight is not None and reading.weight is None:
            ties.notes.append(f"took the values from column {weight!r}")
        if self.unused:
            ties.notes.append(
                f"ignored columns {show(self.unused)} (weight= names one with values)"
            )
        return ties

    def _number(self) -> tuple[np.ndarray, np.ndarray, Any, Any]:
        if self.nodes is not None:
            return find(self.sources, self.nodes[0]), find(self.targets, self.nodes[1]), *self.nodes
        if self.reading.two_mode:
            (rows,), labels = number_nodes((self.sources,), self.reading)
            (columns,), column_labels = number_nodes((self.targets,), self.reading)
            return rows, columns, labels, column_labels
        (rows, columns), labels = number_nodes((self.sources, self.targets), self.reading)
        return rows, columns, labels, labels

    def _declared_direction(self) -> tuple[bool | None, Hashable]:
        """Gephi writes each edge's direction in a column."""
        column = column_named(self.others, "type")
        words = () if column is None else self.others[column].dropna().unique()
        stated = {str(word).strip().lower() for word in words} - {""}
        if stated == {"directed", "undirected"}:
            raise ValueError(
                "The list mixes directed and undirected edges. List the undirected ones both ways, "
                f"and remove column {column!r}."
            )
        known = stated in ({"directed"}, {"undirected"})
        return (stated == {"directed"}, column) if known else (self.directed, None)
