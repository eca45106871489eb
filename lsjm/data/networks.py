"""`network` and `networks`: from whatever holds the ties to a checked view."""

import dataclasses
import os
from collections.abc import Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from lsjm.data.cell_sets import hide
from lsjm.data.covariates import read_covariates
from lsjm.data.labels import locate_pairs, show
from lsjm.data.layout import (
    Coordinates,
    dense_array,
    floats,
    sparse_cells,
    sparse_scale,
    standardize,
)
from lsjm.data.sources import read_edge_table, read_layers, read_ties
from lsjm.data.ties import Reading, Ties, settle_list, settle_matrix
from lsjm.model.cells import Cells, Dense, check_dense_size
from lsjm.model.families import FAMILIES, MAX_LEVELS, Kind
from lsjm.model.pytree import is_traced
from lsjm.model.views import Network, Origin, counted, spell_out


def network(
    data: Any,
    *,
    nodes: Any = None,
    directed: bool | None = None,
    family: str = "bernoulli",
    weight: Hashable = None,
    missing: Any = None,
    covariates: Any = None,
    two_mode: bool | None = None,
    source: Hashable = None,
    target: Hashable = None,
    header: bool | None = None,
    sheet: str | None = None,
) -> Network:
    """Make a view of ties between nodes. Its summary lists whatever was decided for you.

    Args:
        data: an adjacency matrix (NumPy, JAX, SciPy sparse or a data frame), an edge list (a data
            frame or a list of tuples), a networkx or igraph graph, or the path of a file. NaN marks
            an unobserved pair, and the diagonal is ignored. Sparse input stays sparse.
        nodes: the labels of a bare matrix's rows. For labelled data, all the nodes in the order
            that you want, which is how an edge list gets its isolated nodes. Give a list, another
            view, or a node table as a frame or a path.
        directed: read from the data if None. A traced matrix needs it.
        family: "bernoulli", "poisson" (counts), "gaussian" (real values) or "ordinal" (ranks from
            0 up, where 0 is no tie).
        weight: the column or edge attribute that holds the values. False ignores them all.
        missing: unobserved pairs, as (m, 2) labels, the path of such a list, or a Boolean matrix.
        covariates: an (n, n) or (n, n, p) array, a mapping of names to (n, n) arrays, a table with
            a row for each pair, or the names of columns of the edge list.
        two_mode: the rows and columns, or sources and targets, are different sets of nodes.
        source, target: the columns of an edge list that hold the two ends, if not the usual ones,
            by name or by number from 0.
        header: whether a file's first row names its columns, where that cannot be told.
        sheet: which sheet of a workbook to read.

    Example:
        >>> network([("ann", "bo"), ("bo", "cy"), ("cy", "cy")])
        Network: 3 nodes, undirected, bernoulli, 2 edges
          ignored 1 self-loop
          read as undirected: each pair is listed once (pass directed=True if it is not)
    """
    reading = Reading(nodes, family, weight, two_mode, source, target, header, sheet)
    return _build(read_ties(data, reading), family, directed, missing, covariates)


def networks(
    data: Any,
    *,
    layer: Hashable = None,
    directed: bool | None = None,
    missing: Any = None,
    covariates: Any = None,
    **options: Any,
) -> dict[Hashable, Network]:
    """Split an edge list into one view for each value of its `layer` column.

    Every view has all the nodes of the list. The other arguments are those of `network`.

    Example:
        >>> import pandas as pd
        >>> edges = pd.DataFrame({"source": [1, 2, 1], "target": [2, 3, 3], "layer": list("aab")})
        >>> {name: net.n_edges for name, net in networks(edges).items()}
        {'a': 2, 'b': 1}
    """
    reading = Reading(**options, layer=layer)
    return {
        name: _build(ties, reading.family, directed, missing, covariates)
        for name, ties in read_layers(data, reading).items()
    }


def _build(
    ties: Ties, family: str, directed: bool | None, missing: Any, covariates: Any
) -> Network:
    if family not in FAMILIES:
        raise ValueError(f"Unknown family {family!r} for a network. Use one of {show(FAMILIES)}.")
    if min(ties.shape) < 2 - ties.two_mode:
        raise ValueError(f"A network needs at least 2 nodes, and this one has {min(ties.shape)}.")
    ties.directed = ties.directed if directed is None else bool(directed)
    pair_values, names = read_covariates(covariates, ties)
    if isinstance(missing, int | float):
        raise TypeError(f"missing= takes pairs of nodes. Replace the value {missing} by NaN.")
    if isinstance(missing, str | os.PathLike):
        pairs = read_edge_table(missing, Reading())
        if pairs is None:
            raise ValueError(f"missing= takes a list of pairs, and {missing} is not one.")
        missing = list(zip(pairs.sources, pairs.targets))
    cells: Any
    if is_traced((ties.cells, missing, pair_values)):
        cells, kind = _traced_cells(ties, family, missing, pair_values), Kind(family)
    else:
        cells, kind = _checked_cells(ties, family, missing, pair_values, names)
    cells, center, scale = store_ties(cells, kind, ties.shape, not ties.two_mode, ties.symmetric)
    if pair_values is not None and ties.symmetric:
        pair_values = (pair_values + pair_values.swapaxes(1, 2)) / 2
    return Network(
        cells,
        center,
        scale,
        None if pair_values is None else floats(pair_values),
        kind,
        bool(ties.directed) and not ties.two_mode,
        ties.two_mode,
        ties.labels,
        ties.column_labels,
        names,
        Origin(tuple(ties.notes)),
    )


def store_ties(
    cells: Any, kind: Kind, shape: tuple[int, ...], hollow: bool, mirror: bool = False
) -> tuple[Cells, jax.Array, jax.Array]:
    """Cells, centre and scale from a settled matrix or list."""
    center: Any = 0.0
    scale: Any = 1.0
    if isinstance(cells, Coordinates):
        if kind.family.has_unit:
            size = shape[0] * (shape[1] - hollow) // (1 + mirror)
            scale = sparse_scale(cells.values, np.zeros(len(cells.values), int), 1, size)[0]
            cells = cells._replace(values=cells.values / scale)
        rows, columns = (np.ones(size, bool) for size in shape)
        return sparse_cells(cells, rows, columns, hollow, mirror), floats(center), floats(scale)
    if kind.family.has_unit:
        center, scale = standardize(cells, None)
        cells = (cells - center) / scale
    return Dense(floats(cells)), floats(center), floats(scale)


def _missing_pairs(missing: Any, ties: Ties) -> tuple[Any, Any]:
    if hasattr(missing, "nonzero") and missing.dtype == bool:
        if missing.shape != ties.shape:
            raise ValueError(f"A mask in missing= needs shape {ties.shape}, not {missing.shape}.")
        ties.require_order("The mask in missing=")
        return tuple(map(np.asarray, missing.nonzero()))  # type: ignore[return-value]
    others = ties.column_labels if ties.two_mode else ties.labels
    return locate_pairs(
        missing, spell_out(ties.labels, ties.shape[0]), spell_out(others, ties.shape[1])
    )


def _checked_cells(
    ties: Ties, family: str, missing: Any, covariates: Any, names: Any
) -> tuple[Any, Kind]:
    if isinstance(ties.cells, Coordinates):
        _check_values(ties, family)
        settle_list(ties, add_repeats=family == "poisson")
    elif not ties.two_mode:
        diagonal = np.diagonal(ties.cells).copy()
        np.fill_diagonal(ties.cells, 0)
        _check_values(ties, family)
        np.fill_diagonal(ties.cells, diagonal)
        if missing is not None:
            # What a hidden cell holds must not decide the direction.
            ties.cells[_missing_pairs(missing, ties)] = np.nan
        settle_matrix(ties)
    else:
        _check_values(ties, family)
    if missing is not None:
        rows, columns = _missing_pairs(missing, ties)
        once = ties.symmetric and isinstance(ties.cells, Coordinates)
        if once:
            rows, columns = np.minimum(rows, columns), np.maximum(rows, columns)
        ties.cells = hide(ties.cells, rows, columns, ties.symmetric and not once, not ties.two_mode)
    if covariates is not None:
        _apply_covariates(ties, covariates, names, ties.symmetric)
    values = ties.cells.values if isinstance(ties.cells, Coordinates) else ties.cells
    levels = int(np.nanmax(values, initial=1)) + 1 if family == "ordinal" else 0
    if levels > MAX_LEVELS:
        raise ValueError(
            f"Ordinal ties can have {MAX_LEVELS} levels, and these go up to {levels - 1}. Use "
            "family='poisson' or family='gaussian'."
        )
    return ties.cells, Kind(family, levels)


def _check_values(ties: Ties, family: str) -> None:
    listed = isinstance(ties.cells, Coordinates)
    values = ties.cells.values if listed else ties.cells
    valid = FAMILIES[family].contains(values)
    if valid.all():
        return
    bad = ~(valid | np.isnan(values))
    if listed and not ties.two_mode:
        bad &= ties.cells.rows != ties.cells.columns
    if bad.any():
        first = tuple(np.argwhere(bad)[0])
        pair = (ties.cells.rows[first], ties.cells.columns[first]) if listed else first
        remedy = (
            "Use NaN for an unobserved pair."
            if np.isinf(values[first])
            else "Pass family='poisson' for counts, 'ordinal' for ranks or 'gaussian' for real "
            "values, or weight=False to keep only whether there is a tie."
        )
        raise ValueError(
            f"The tie {ties.name_pair(*pair)} is {values[first]:g}, but {family} ties must be "
            f"{FAMILIES[family].support}. {remedy}"
        )


def _densify(ties: Ties) -> None:
    if isinstance(ties.cells, Coordinates):
        check_dense_size(ties.shape, "A network with pair covariates", "Leave out covariates=.")
        rows, columns = (np.ones(size, bool) for size in ties.shape)
        cells = sparse_cells(ties.cells, rows, columns, not ties.two_mode, ties.symmetric)
        ties.cells = dense_array(cells)


def _apply_covariates(ties: Ties, covariates: np.ndarray, names: Any, symmetric: bool) -> None:
    _densify(ties)
    for name, values in zip(spell_out(names, len(covariates)), covariates):
        if not ties.two_mode:
            np.fill_diagonal(values, 0)
        if np.isinf(values).any():
            pair = ties.name_pair(*np.argwhere(np.isinf(values))[0])
            raise ValueError(f"Covariate {name!r} is infinite at {pair}. Use NaN if it is unknown.")
        if symmetric:
            values[:] = np.where(np.isnan(values), values.T, values)
            differs = ~np.isclose(values, values.T, rtol=1e-5, atol=0, equal_nan=True)
            if differs.any():
                raise ValueError(
                    f"Covariate {name!r} differs between the two directions of the pair "
                    f"{ties.name_pair(*np.argwhere(differs)[0])}, but the network is undirected. "
                    "Make it symmetric, or pass directed=True."
                )
    unknown = np.isnan(covariates).any(0) & ~np.isnan(ties.cells)
    if unknown.any():
        had_zeros = (ties.cells == 0).any()
        ties.cells[unknown] = np.nan
        if np.isnan(ties.cells).all():
            raise ValueError("No observed pair has all its covariates. Check them for NaN.")
        if ties.listed and had_zeros and not (ties.cells == 0).any():
            raise ValueError(
                "The covariates are known only for pairs with a tie, so they cannot explain where "
                "ties are. List the pairs without a tie too."
            )
        count = unknown.sum() // (1 + symmetric)
        ties.notes.append(f"took {counted(count, 'pair')} with an unknown covariate as unobserved")


def _traced_cells(ties: Ties, family: str, missing: Any, covariates: Any) -> jax.Array:
    """The same steps without looking at values. Bad ones become infinite, which fails the fit."""
    if isinstance(ties.cells, Coordinates):
        settle_list(ties, add_repeats=family == "poisson")
        _densify(ties)
    if ties.directed is None and not ties.two_mode:
        raise ValueError("The direction cannot be read from a traced matrix. Pass directed=.")
    if family == "ordinal":
        raise ValueError("The levels of ordinal ties cannot be read from a traced matrix.")
    values = floats(jnp.asarray(ties.cells))
    if missing is not None and getattr(missing, "dtype", None) == np.dtype(bool):
        values = jnp.where(missing, jnp.nan, values)
    elif missing is not None:
        if is_traced(missing) and ties.labels is not None:
            raise ValueError("Traced pairs cannot be matched to labels. Pass a Boolean mask.")
        pairs = tuple(missing.T) if is_traced(missing) else _missing_pairs(missing, ties)
        values = values.at[pairs].set(jnp.nan)
    if covariates is not None:
        values = jnp.where(jnp.isnan(covariates).any(0), jnp.nan, values)
    valid = FAMILIES[family].contains(values)
    if not ties.two_mode:
        values = jnp.where(jnp.eye(len(values), dtype=bool), jnp.nan, values)
    if ties.symmetric:
        valid &= jnp.isclose(values, values.T, rtol=1e-5)
        values = (values + values.T) / 2
    return jnp.where(valid | jnp.isnan(values), values, jnp.inf)


def with_cells(view: Network, cells: Any) -> Network:
    """The same network with other ties, given in its own unit as a host matrix or list."""
    stored, center, scale = store_ties(cells, view.kind, view.cells.shape, not view.two_mode)
    return dataclasses.replace(view, cells=stored, center=center, scale=scale, origin=None)
