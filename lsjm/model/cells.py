"""Matrices with unobserved cells: the storage behind every view."""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from lsjm.model.pytree import pytree, static

CHUNK = 2**15
"""Listed cells are visited this many at a time."""
MAX_DENSE_CELLS = 2**28
"""The largest matrix that is built on the user's behalf: 1 GB in float32."""


class Entries(NamedTuple):
    """A list of cells, padded with zero values so that lists of similar length share code."""

    rows: Int[Array, " entries"]
    columns: Int[Array, " entries"]
    values: Float[Array, " entries"]


class Sampler(NamedTuple):
    """How to draw columns: in proportion to integer weights, given with their running sum."""

    key: Array
    weights: Int[Array, " columns"]
    cumulative: Int[Array, " columns"]


@pytree
class Dense:
    """Every cell, with NaN where it is unobserved."""

    values: Float[Array, "rows columns"]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[-2:]


@pytree
class Sparse:
    """The non-zero cells and the unobserved ones. All others are observed zeros.

    `hidden` lists single unobserved cells, with value 1, and the two masks switch off whole rows
    and columns. `hollow` leaves out the diagonal. With a `sampler`, sums over all cells are
    estimated from `partners` columns for each row. With a `mesh`, the lists are split over devices.
    With a `zero_share`, only that share of the zeros is observed, and each counts for so much.
    """

    nonzero: Entries
    hidden: Entries | None
    has_row: Bool[Array, " rows"]
    has_column: Bool[Array, " columns"]
    sampler: Sampler | None = None
    zero_share: Float[Array, ""] | None = None
    hollow: bool = static(default=False)
    partners: int = static(default=0)
    mesh: jax.sharding.Mesh | None = static(default=None)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.has_row.shape[-1], self.has_column.shape[-1]


Cells = Dense | Sparse


def check_dense_size(shape: tuple[int, ...], what: str, remedy: str) -> None:
    """Refuse at once to build a matrix that may not fit in memory."""
    cells = math.prod(map(int, shape))
    if cells > MAX_DENSE_CELLS:
        size = " × ".join(f"{length:,}" for length in shape)
        raise ValueError(
            f"{what} would be {size} values ({cells * 4 / 1e9:,.1f} GB), over the limit of "
            f"{MAX_DENSE_CELLS:,}. {remedy}"
        )


def to_dense(cells: Cells) -> Float[Array, "rows columns"]:
    """All cells as one matrix, with NaN where unobserved."""
    if isinstance(cells, Dense):
        return cells.values
    rows, columns, values = cells.nonzero
    matrix = jnp.zeros(cells.shape, values.dtype).at[rows, columns].add(values)
    if cells.hidden is not None:
        rows, columns, flags = cells.hidden
        matrix = matrix.at[rows, columns].add(jnp.where(flags > 0, jnp.nan, 0.0))
    observed = cells.has_row[:, None] & cells.has_column
    if cells.hollow:
        observed &= ~jnp.eye(len(matrix), dtype=bool)
    return jnp.where(observed, matrix, jnp.nan)


def observed_counts(cells: Cells, axis: int) -> Float[Array, " sums"]:
    """The number of observed cells in each column (`axis=0`) or row (`axis=1`)."""
    if isinstance(cells, Dense):
        return jnp.sum(~jnp.isnan(cells.values), axis, dtype=cells.values.dtype)
    kept, summed = (cells.has_row, cells.has_column)[:: 1 if axis else -1]
    counts = (kept * (summed.sum() - cells.hollow)).astype(cells.nonzero.values.dtype)
    if cells.hidden is not None:
        counts = counts.at[cells.hidden[1 - axis]].add(-cells.hidden.values)
    if cells.zero_share is None:
        return counts
    nonzero = value_sums(cells, axis, lambda y: (y != 0).astype(y.dtype))
    return nonzero + cells.zero_share * (counts - nonzero)


def value_sums(cells: Cells, axis: int, transform: Callable[[Array], Array] = lambda y: y) -> Array:
    """Sums of `transform(value)` along an axis. The transform must map zero to zero."""
    if isinstance(cells, Dense):
        return transform(jnp.where(jnp.isnan(cells.values), 0.0, cells.values)).sum(axis)
    index, size = cells.nonzero[1 - axis], cells.shape[1 - axis]
    return jax.ops.segment_sum(transform(cells.nonzero.values), index, size)


def with_sampler(cells: Cells) -> Cells:
    """Give cells that are marked for sampling their weights.

    Half of the weight follows the columns' numbers of non-zero cells, since busy columns dominate
    the sums, and half is even, so that no column is left out.
    """
    if isinstance(cells, Dense) or not cells.partners:
        return cells
    counts = value_sums(cells, 0, lambda y: (y != 0).astype(y.dtype))
    # The weights sum to under 2³⁰, so positions along them fit 32-bit integers.
    unit = min(16.0, 2**28 / cells.shape[1])
    weights = (unit * (1 + counts / jnp.maximum(counts.mean(), 1e-6))).astype(jnp.int32) + 1
    sampler = Sampler(jax.random.key(0), weights, jnp.cumsum(weights, dtype=jnp.int32))
    return dataclasses.replace(cells, sampler=sampler)


def map_values(cells: Cells, transform: Callable[[Array], Array]) -> Cells:
    """The cells with a transform, which must map zero to zero, applied to the observed ones."""
    if isinstance(cells, Dense):
        return Dense(jnp.where(jnp.isnan(cells.values), jnp.nan, transform(cells.values)))
    nonzero = cells.nonzero._replace(values=transform(cells.nonzero.values))
    return dataclasses.replace(cells, nonzero=nonzero)
