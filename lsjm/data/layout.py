"""Building cells and moving them between layouts, without compiling anything for plain arrays."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from lsjm.model.cells import CHUNK, Cells, Dense, Entries, Sparse, to_dense
from lsjm.model.pytree import is_traced

MAX_NODES = 2**31 - 1


class Coordinates(NamedTuple):
    """Cells on the host, with NaN for unobserved ones. Those not listed are zero."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    def where(self, keep: np.ndarray) -> "Coordinates":
        return self if keep.all() else Coordinates(*(part[keep] for part in self))


def namespace(tree: Any) -> Any:
    """NumPy for concrete arrays, which needs no compiling, and `jax.numpy` under a trace."""
    return jnp if is_traced(tree) else np


def floats(values: Any) -> Any:
    """An array on the device, in JAX's current float type."""
    dtype = jax.dtypes.canonicalize_dtype(float)
    return values.astype(dtype) if is_traced(values) else jax.device_put(np.asarray(values, dtype))


def pad(cells: Coordinates, n_devices: int = 1, mirror: bool = False) -> Entries:
    """Round the length up, by at most an eighth for long lists, so that few shapes occur.

    With `mirror`, the cells are followed by their mirror images.
    """
    count = len(cells.values)
    length = max(-(-count * (1 + mirror) // n_devices), 64)
    capacity = 1 << (length - 1).bit_length()
    if capacity > CHUNK:
        unit = max(CHUNK, capacity // 16)
        capacity = -(-length // unit) * unit
    types = np.int32, np.int32, jax.dtypes.canonicalize_dtype(float)
    padded: Any = [_aligned_zeros(capacity * n_devices, np.dtype(each)) for each in types]
    for whole, part, image in zip(padded, cells, (cells.columns, cells.rows, cells.values)):
        whole[:count] = part
        if mirror:
            whole[count : 2 * count] = image
    return Entries(*padded)


def _aligned_zeros(length: int, dtype: np.dtype) -> np.ndarray:
    """On a CPU, JAX takes over an array without copying it if it starts on a 64-byte boundary."""
    spare = np.zeros(length + 64, dtype)
    return spare[-spare.ctypes.data % 64 // dtype.itemsize :][:length]


def sparse_cells(
    cells: Coordinates,
    has_row: np.ndarray,
    has_column: np.ndarray,
    hollow: bool,
    mirror: bool = False,
) -> Sparse:
    """Sparse storage of distinct cells. Those in absent rows and columns are left out."""
    if max(len(has_row), len(has_column)) > MAX_NODES:
        raise ValueError(f"A view can have at most {MAX_NODES:,} nodes.")
    if not (has_row.all() and has_column.all()):
        cells = cells.where(has_row[cells.rows] & has_column[cells.columns])
    hidden = None
    if not (np.abs(cells.values) > 0).all():
        unobserved = np.isnan(cells.values)
        if unobserved.any():
            flags = cells.where(unobserved)._replace(values=np.ones(unobserved.sum()))
            hidden = pad(flags, mirror=mirror)
        cells = cells.where(~unobserved & (cells.values != 0))
    arrays: Any = pad(cells, mirror=mirror), hidden, has_row, has_column
    return jax.device_put(Sparse(arrays[0], arrays[1], arrays[2], arrays[3], hollow=hollow))


def coordinates(cells: Cells) -> tuple[Coordinates, np.ndarray, np.ndarray]:
    """The non-zero and unobserved cells, and which rows and columns are present."""
    if isinstance(cells, Dense):
        values = np.asarray(cells.values)
        rows, columns = np.nonzero(values)
        present = (np.ones(size, bool) for size in cells.shape)
        return Coordinates(rows, columns, values[rows, columns]), *present  # type: ignore[return-value]
    listed = Coordinates(*map(np.asarray, cells.nonzero))
    listed = listed.where(listed.values != 0)
    if cells.hidden is not None:
        hidden = Coordinates(*map(np.asarray, cells.hidden))
        hidden = hidden._replace(values=hidden.values * np.nan).where(hidden.values != 0)
        listed = Coordinates(*map(np.concatenate, zip(listed, hidden)))
    return listed, np.asarray(cells.has_row), np.asarray(cells.has_column)


def to_scipy(cells: Cells) -> tuple[Any, Any]:
    """Two SciPy arrays: the observed values, and ones at the single unobserved cells."""
    from scipy.sparse import csr_array

    listed = coordinates(cells)[0]
    unobserved = np.isnan(listed.values)
    parts = (
        listed.where(~unobserved),
        listed._replace(values=unobserved * np.float32(1)).where(unobserved),
    )
    values, missing = (csr_array((x.values, (x.rows, x.columns)), cells.shape) for x in parts)
    return values, missing


def dense_array(cells: Cells) -> Any:
    """All cells as one matrix, with NaN where unobserved."""
    if is_traced(cells):
        return to_dense(cells)
    if isinstance(cells, Dense):
        return np.asarray(cells.values)
    listed, has_row, has_column = coordinates(cells)
    values = np.zeros(cells.shape, listed.values.dtype)
    values[listed.rows, listed.columns] = listed.values
    values[~has_row], values[:, ~has_column] = np.nan, np.nan
    if cells.hollow:
        np.fill_diagonal(values, np.nan)
    return values


def unobserved_nodes(view: Any) -> Any:
    """How many nodes have no observed cell in a view."""
    cells, xp = view.cells, namespace(view)
    axes = (1, 0) if getattr(view, "directed", False) else (1,)

    def seen(axis: int) -> Any:
        if isinstance(cells, Dense):
            return ~xp.isnan(xp.asarray(cells.values)).all(axis)
        kept, summed = map(xp.asarray, (cells.has_row, cells.has_column)[:: 1 if axis else -1])
        if cells.hidden is None or cells.mesh is not None:
            return kept
        size = {"length" if xp is jnp else "minlength": len(kept)}
        hidden = xp.bincount(
            xp.asarray(cells.hidden[1 - axis]), xp.asarray(cells.hidden.values), **size
        )
        return kept & (hidden < summed.sum() - cells.hollow)

    return xp.sum(~xp.stack([seen(axis) for axis in axes]).any(0), dtype=np.int32)


def as_dense(cells: Cells) -> Dense:
    return cells if isinstance(cells, Dense) else Dense(floats(dense_array(cells)))


def as_sparse(cells: Cells, hollow: bool) -> Sparse:
    if isinstance(cells, Sparse):
        return cells
    listed, has_row, has_column = coordinates(cells)
    listed = listed.where(listed.rows != listed.columns) if hollow else listed
    return sparse_cells(listed, has_row, has_column, hollow)


def fastest_layout(cells: Cells) -> Cells:
    """Small or well-filled matrices are quicker to visit whole than through their lists.

    Their compiled code then also serves every matrix of that size, whatever its number of edges.
    """
    if isinstance(cells, Dense) or cells.mesh is not None:
        return cells
    size = cells.shape[0] * cells.shape[1]
    worthwhile = size <= min(max(2**22, 24 * cells.nonzero.values.size), 2**26)
    return as_dense(cells) if worthwhile else cells


def scatter_rows(values: Any, places: np.ndarray, size: int, fill: Any, axis: int = 0) -> Any:
    """Move the slices along an axis to `places` in a longer axis, and fill the rest."""
    xp, source = namespace(values), np.full(size, -1)
    source[places] = np.arange(len(places))
    known = np.expand_dims(source >= 0, tuple(range(1, np.ndim(values) - axis)))
    return xp.where(known, xp.take(xp.asarray(values), source, axis=axis), fill)


def renumber(cells: Cells, places: np.ndarray, size: int, square: bool) -> Cells:
    """Move row k, and column k if `square`, to `places[k]`. The other rows are unobserved."""
    if isinstance(cells, Dense):
        values = scatter_rows(cells.values, places, size, np.nan)
        return Dense(floats(scatter_rows(values, places, size, np.nan, 1) if square else values))
    xp = namespace(cells)
    new = xp.asarray(places, np.int32)

    def move(entries: Entries) -> Entries:
        columns = new[xp.asarray(entries.columns)] if square else entries.columns
        return Entries(new[xp.asarray(entries.rows)], columns, entries.values)

    has_row = scatter_rows(cells.has_row, places, size, False)
    return jax.device_put(
        dataclasses.replace(
            cells,
            nonzero=move(cells.nonzero),
            hidden=cells.hidden and move(cells.hidden),
            has_row=has_row,
            has_column=has_row if square else cells.has_column,
        )
    )


def standardize(values: Any, axis: int | None) -> tuple[Any, Any]:
    """The mean and standard deviation of the observed values; 0 and 1 where they say nothing."""
    xp = namespace(values)
    observed = xp.isfinite(values)
    count = xp.maximum(observed.sum(axis), 1)
    center = xp.where(observed, values, 0).sum(axis) / count
    deviations = xp.where(observed, values - center, 0)
    # Dividing by the largest first keeps the squares in range, whatever the unit.
    largest = xp.max(abs(deviations), axis=axis, initial=0)
    varies = largest > 8 * xp.finfo(values.dtype).eps * abs(center)
    largest = xp.where(varies, largest, 1)
    spread = largest * xp.sqrt(((deviations / largest) ** 2).sum(axis) / count)
    return center, xp.where(varies, spread, xp.where(center == 0, 1, abs(center)))


def sparse_scale(values: np.ndarray, groups: np.ndarray, n_groups: int, size: int) -> np.ndarray:
    """Standard deviations of groups of `size` cells each, of which the unlisted are zero."""
    unobserved = np.isnan(values)
    values = np.where(unobserved, 0, values).astype(float)
    count = np.maximum(size - np.bincount(groups, unobserved, n_groups), 1)
    mean, square = (np.bincount(groups, v, n_groups) / count for v in (values, values**2))
    variance = square - mean**2
    return np.sqrt(np.where(variance > 1e-12 * square, variance, np.where(square > 0, square, 1)))


EXACT_CELLS = 2**24
"""Sums over more cells than this, 4,096 nodes' worth, are sampled unless told otherwise."""
PARTNERS = 256
"""Sampled columns for each row. Above 100,000 rows, half as many do."""


def worth_sampling(cells: Cells, limit: int) -> bool:
    size = cells.shape[0] * cells.shape[1]
    return isinstance(cells, Sparse) and size > max(limit, 8 * cells.nonzero.values.size)


def choose_layout(view: Any, sampled: bool) -> Any:
    """The view as it is quickest to fit: dense, sparse, or sparse with a sampled pair sum."""
    cells, is_network = view.cells, hasattr(view, "covariates")
    if sampled and is_network:
        if view.covariates is not None or (is_traced(cells) and isinstance(cells, Dense)):
            raise ValueError("Sampling needs sparse ties with no covariates. Pass sampled=False.")
    elif not (sampled and isinstance(cells, Sparse) and cells.shape[1] > 1.5 * PARTNERS):
        return dataclasses.replace(view, cells=fastest_layout(cells))
    cells = as_sparse(cells, hollow=is_network and not view.two_mode)
    partners = min(PARTNERS // (1 + (cells.shape[0] > 100_000)), cells.shape[1])
    return dataclasses.replace(view, cells=dataclasses.replace(cells, partners=partners))


def in_own_unit(view: Any) -> np.ndarray:
    """A view's cells as a new host matrix, as `to_array` gives them but without compiling."""
    values = dense_array(view.cells) * np.asarray(view.scale)
    values += np.asarray(view.center)
    return values
