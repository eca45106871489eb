"""An edge list, and the ties that it holds."""

import dataclasses
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from lsjm.data.edge_columns import column_named, value_column
from lsjm.data.labels import as_labels, find, show
from lsjm.data.layout import Coordinates
from lsjm.data.numbering import check_spelling, number_nodes
from lsjm.data.text import clean, exact_labels, find_column, parse_numbers
from lsjm.data.ties import Reading, Ties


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
    one_way: bool = False
    """Whether a pair that is listed once is known to be a directed tie."""
    harmless: tuple[Hashable, ...] = ()
    """Columns that cannot hold the ties' values."""
    is_graph: bool = False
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

    def split(self, reading: Reading) -> dict[Hashable, "EdgeTable"]:
        column = find_column(
            self.others, "layer" if reading.layer is None else reading.layer, "layer"
        )
        names = self.others[column]
        if clean(names).isna().any():
            row = int(np.argmax(clean(names).isna())) + 1
            raise ValueError(f"Edge {row} has no layer. Fill in column {column!r}.")
        rows, columns, *nodes = self._number(self.two_mode or bool(reading.two_mode), reading)
        sources, targets = (np.fromiter(n, object)[end] for n, end in zip(nodes, (rows, columns)))
        codes, layers = pd.factorize(names)
        # A list that gives both directions of some pairs would give them for every mutual tie.
        arcs = pd.MultiIndex.from_arrays([codes, rows, columns])[rows != columns]
        one_way = self.one_way or bool(arcs.swaplevel().isin(arcs).any())
        return {
            name: dataclasses.replace(
                self,
                sources=sources[codes == code],
                targets=targets[codes == code],
                others=self.others[codes == code].drop(columns=column),
                nodes=(nodes[0], nodes[1]),
                one_way=one_way,
            )
            for code, name in enumerate(as_labels(exact_labels(list(layers))))
        }

    def to_ties(self, reading: Reading) -> Ties:
        layer = column_named(self.others, "layer")
        if layer is not None and self.others[layer].nunique() > 1:
            raise ValueError(
                f"Column {layer!r} holds several layers. Use lsjm.networks(data, layer={layer!r}) "
                "for one view each."
            )
        two_mode = self.two_mode if reading.two_mode is None else reading.two_mode
        rows, columns, labels, column_labels = self._number(two_mode, reading)
        weight = value_column(self.others.drop(columns=list(self.harmless)), reading, self.numbers)
        values = np.ones(len(rows), np.float32) if weight is None else self.numbers(weight)
        directed, declared = self._declared_direction()
        self.unused = tuple(c for c in self.others if c not in (weight, declared))
        notes = list(self.notes)
        if weight is not None and reading.weight is None:
            notes.append(f"took the values from column {weight!r}")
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
            one_way=self.one_way,
            unordered=self._unordered(labels, column_labels, two_mode, reading),
            notes=notes,
            extra=self,
        )

    def _number(self, two_mode: bool, reading: Reading) -> tuple[np.ndarray, np.ndarray, Any, Any]:
        if self.nodes is not None:
            return find(self.sources, self.nodes[0]), find(self.targets, self.nodes[1]), *self.nodes
        if two_mode:
            (rows,), labels = number_nodes((self.sources,), self.from_text)
            (columns,), column_labels = number_nodes((self.targets,), self.from_text)
        else:
            (rows, columns), labels = number_nodes((self.sources, self.targets), self.from_text)
            column_labels = labels
        if reading.nodes is None:
            check_spelling(labels, self.from_text)
        if two_mode:
            check_spelling(column_labels, self.from_text)
        return rows, columns, labels, column_labels

    def _unordered(self, rows: Any, columns: Any, two_mode: bool, reading: Reading) -> Any:
        """Labels that are in an order which the user neither gave nor could take for granted."""
        for labels in ([] if reading.nodes is not None else [rows]) + (
            [columns] if two_mode else []
        ):
            counting = [tuple(range(start, start + len(labels))) for start in (0, 1)]
            # A graph has an order of its own, which misleads only if its labels suggest another.
            has_order = self.is_graph and set(labels) not in map(set, counting)
            if labels not in counting and not has_order:
                return labels
        return None

    def _declared_direction(self) -> tuple[bool | None, Hashable]:
        """Gephi writes each edge's direction in a column."""
        column = column_named(self.others, "type")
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
