"""Telling what holds the ties, and reading matrices and graphs. Heavy imports wait until needed."""

import os
from collections.abc import Hashable, Iterator, Set
from typing import Any

import numpy as np

from lsjm.data.labels import as_labels, find, show
from lsjm.data.layout import Coordinates, scatter_rows
from lsjm.data.ties import Reading, Ties
from lsjm.model.pytree import is_traced


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns") and hasattr(data, "dtypes")


def read_nodes(nodes: Any, size: int | None = None) -> tuple[Hashable, ...]:
    """Labels from a list, a view, or a node table as a frame or a path."""
    if isinstance(nodes, str | os.PathLike) or is_frame(nodes):
        from lsjm.data.row_labels import listed_nodes

        return as_labels(listed_nodes(nodes), size)
    return as_labels(nodes.nodes if hasattr(nodes, "n_nodes") else nodes, size)


def load(data: Any, reading: Reading) -> Any:
    """A matrix, a graph, a labelled square frame or an `EdgeTable`."""
    if isinstance(data, str | os.PathLike):
        from lsjm.data.files.networks import read_network_file

        return read_network_file(data, reading)
    if isinstance(data, Iterator | Set):
        data = list(data)
    if isinstance(data, list | tuple) and all(isinstance(edge, tuple) for edge in data):
        from lsjm.data.edge_sources import from_tuples

        return from_tuples(list(data), reading)
    if getattr(getattr(data, "index", None), "nlevels", 1) == 2 and data.ndim == 1:
        data = data.to_frame()  # Counts of pairs, from value_counts or groupby.
    if is_frame(data):
        from lsjm.data.edge_sources import from_frame

        return from_frame(data, reading)
    return data


def read_edge_table(data: Any, reading: Reading) -> Any:
    """The data as an `EdgeTable`, or None if they are not a list of pairs."""
    loaded = load(data, reading)
    return loaded if hasattr(loaded, "sources") else None


def read_ties(data: Any, reading: Reading) -> Ties:
    data = load(data, reading)
    if hasattr(data, "is_directed"):
        from lsjm.data.edge_sources import from_graph

        data = from_graph(data, reading)
    if hasattr(data, "sources"):
        return _reorder(data.to_ties(), reading.nodes)
    if reading.weight not in (None, False):
        raise ValueError("weight= names a column of an edge list, and this is a matrix.")
    if is_frame(data):
        ties = _read_matrix(data.to_numpy(), reading)
        ties.labels = as_labels(data.index)
        ties.column_labels = as_labels(data.columns) if ties.two_mode else None
        return _reorder(ties, reading.nodes)
    ties = _read_matrix(data, reading)
    ties.labels = None if reading.nodes is None else read_nodes(reading.nodes, ties.shape[0])
    return ties


def read_layers(data: Any, reading: Reading) -> dict[Hashable, Ties]:
    table = read_edge_table(data, reading)
    if table is None:
        raise ValueError("Layers are read from an edge list, and this is a matrix or a graph.")
    return {name: _reorder(part.to_ties(), reading.nodes) for name, part in table.split().items()}


def as_matrix(data: Any) -> Any:
    """Numbers as a float matrix that is ours to change, `Coordinates`, or the tracer itself."""
    if is_traced(data):
        return data
    if hasattr(data, "tocoo"):
        cells = data.tocsr(copy=True)
        cells.sum_duplicates()
        cells = cells.tocoo()
        return Coordinates(cells.row, cells.col, cells.data.astype(_wide_enough(cells.dtype)))
    try:
        values = np.asanyarray(data)
        if values.dtype.kind in "cmM":
            raise TypeError(f"they are of type {values.dtype}")
        return np.asarray(np.ma.filled(values.astype(_wide_enough(values.dtype)), np.nan))
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"Could not read this {type(data).__name__} as a matrix of numbers ({error}). Text "
            "and labels go in a data frame."
        ) from None


def _wide_enough(dtype: np.dtype) -> type:
    return np.float32 if dtype.itemsize == 1 else np.float64


def _read_matrix(data: Any, reading: Reading) -> Ties:
    cells = as_matrix(data)
    shape = (data if isinstance(cells, Coordinates) else cells).shape
    if len(shape) != 2 or (shape[0] != shape[1] and not reading.two_mode):
        raise ValueError(
            f"An adjacency matrix must be square, and this has shape {shape}. Pass an edge list as "
            "a data frame or a list of tuples, and a two-mode matrix with two_mode=True."
        )
    if reading.weight is False:
        values = cells.values if isinstance(cells, Coordinates) else cells
        values = (values != 0) + 0 * values
        cells = cells._replace(values=values) if isinstance(cells, Coordinates) else values
    return Ties(cells, shape, two_mode=bool(reading.two_mode))


def _reorder(ties: Ties, nodes: Any) -> Ties:
    """Put labelled ties in the order of `nodes`, which may add nodes but not leave any out."""
    if nodes is None:
        return ties
    assert ties.labels is not None
    labels = read_nodes(nodes)
    places, size = find(ties.labels, labels), len(labels)
    if (places < 0).any():
        absent = [label for label, place in zip(ties.labels, places) if place < 0]
        raise ValueError(f"The network has nodes that are not in nodes=: {show(absent)}. Add them.")
    if isinstance(ties.cells, Coordinates):
        rows, columns, values = ties.cells
        ties.cells = Coordinates(
            places[rows], columns if ties.two_mode else places[columns], values
        )
    else:
        for axis in range(1 if ties.two_mode else 2):
            ties.cells = scatter_rows(ties.cells, places, size, np.nan, axis)
    ties.labels, ties.shape = labels, (size, ties.shape[1] if ties.two_mode else size)
    return ties
