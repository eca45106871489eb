"""The pair-sum kernel: sums over the observed cells of a matrix, in bounded memory.

Every likelihood in the package has the form

    Σ_observed [ y_ij · natural_ij − cumulant_ij ]

where both terms are cheap functions of products of row and column factors. `sweep` cuts the
matrix into tiles and hands them to a visitor. The functions after it are the visitors in use.
"""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.sharding import PartitionSpec
from jaxtyping import Array, Float

from lsjm.model.cells import CHUNK, Cells, Dense, Entries, Sparse, map_values
from lsjm.model.linalg import matmul, sum_all


class Tile(NamedTuple):
    """Part of a matrix: a rectangle of cells or, if `listed`, a list of them.

    `values` weighs the term that is linear in the data, and `counts` the term that every observed
    cell has. A count is zero for an unobserved cell, above one for a sampled cell, and minus one
    to take back a cell that a rectangle counted. Either is None if the tile has no such term.
    """

    values: Array | None = None
    counts: Array | None = None
    covariates: Array | None = None
    listed: bool = False

    def dot(self, left: Array, right: Array) -> Array:
        """Each cell's inner product of its row's and its column's factors."""
        return jnp.sum(left * right, -1) if self.listed else matmul(left, right.T)

    def per_row(self, vector: Array) -> Array:
        """Spread a value for each row over the cells. Values for columns broadcast as they are."""
        return vector if self.listed else vector[:, None]

    def to_rows(self, weights: Array, features: Array) -> Array:
        """Each row's weighted sum of the columns' features."""
        return weights[:, None] * features if self.listed else matmul(weights, features)

    def to_columns(self, weights: Array, features: Array) -> Array:
        """Each column's weighted sum of the rows' features."""
        return self.to_rows(weights.T, features)


class Sums(NamedTuple):
    """Three pytrees: one with a row for each row, one for each column, and grand totals."""

    rows: Any = None
    columns: Any = None
    total: Any = None


Visitor = Callable[[Tile, Any, Any, Any], Sums]


def block_height(n_rows: int, width: int) -> int:
    """Rows in a tile: enough to fill the back end's caches or cores, in blocks of equal size."""
    budget = 2**19 if jax.default_backend() == "cpu" else 2**25
    n_blocks = -(-n_rows // max(64, budget // max(width, 1)))
    return -(-n_rows // n_blocks)


def sweep(
    visit: Visitor,
    cells: Cells,
    inputs: Sums,
    zeros: Sums,
    covariates: Array | None = None,
    values: bool = True,
    counts: bool = True,
) -> Sums:
    """Add up `visit(tile, *inputs)` over the tiles of `cells`, starting from `zeros`.

    The visitor sees only the tile's own rows and columns of `inputs`. Switch `values` or
    `counts` off if it does not need tiles that carry that term alone.
    """
    if isinstance(cells, Dense):
        return _sweep_rectangles(visit, cells, inputs, zeros, covariates)

    def run(part: Sparse, inputs: Sums, sums: Sums, device: Any = 0, n_devices: int = 1) -> Sums:
        if counts:
            sums = _sweep_rectangles(visit, part, inputs, sums, None, device, n_devices)
        share = 1.0 if part.zero_share is None else part.zero_share
        if counts and part.hidden is not None:
            sums = _sweep_list(visit, part.hidden, inputs, sums, lambda y: Tile(counts=-share * y))
        if counts and part.zero_share is not None:
            # The rectangles took every cell for a zero, but the others count in full.
            sums = _sweep_list(
                visit, part.nonzero, inputs, sums, lambda y: Tile(counts=(1 - share) * (y != 0))
            )
        return _sweep_list(visit, part.nonzero, inputs, sums, Tile) if values else sums

    if cells.mesh is None:
        return run(cells, inputs, zeros)
    axes, n_devices = cells.mesh.axis_names, cells.mesh.size

    def run_share(lists: Any, rest: Sparse, inputs: Sums, zeros: Sums) -> Sums:
        part = dataclasses.replace(rest, nonzero=lists[0], hidden=lists[1])
        return jax.lax.psum(run(part, inputs, zeros, jax.lax.axis_index(axes), n_devices), axes)

    split, whole = PartitionSpec(axes), PartitionSpec()
    rest = dataclasses.replace(cells, nonzero=None, hidden=None)  # type: ignore[arg-type]
    return jax.shard_map(
        run_share,
        mesh=cells.mesh,
        in_specs=(split, whole, whole, whole),
        out_specs=whole,
        check_vma=False,
    )((cells.nonzero, cells.hidden), rest, inputs, zeros)


def _take(tree: Any, index: Array) -> Any:
    return jax.tree.map(lambda leaf: leaf.at[index].get(mode="promise_in_bounds"), tree)


def _add(tree: Any, update: Any, index: Array | None = None) -> Any:
    if index is None:
        return jax.tree.map(jnp.add, tree, update)
    return jax.tree.map(lambda a, b: a.at[index].add(b, mode="promise_in_bounds"), tree, update)


def _sweep_list(
    visit: Visitor, entries: Entries, inputs: Sums, sums: Sums, as_tile: Callable[[Array], Tile]
) -> Sums:
    def add_chunk(sums: Sums, chunk: Entries) -> tuple[Sums, None]:
        rows, columns, values = chunk
        tile = as_tile(values)._replace(listed=True)
        new = visit(tile, _take(inputs.rows, rows), _take(inputs.columns, columns), inputs.total)
        return Sums(*map(_add, sums, new, (rows, columns, None))), None

    chunks = jax.tree.map(lambda part: part.reshape(-1, min(CHUNK, part.size)), entries)
    return jax.lax.scan(add_chunk, sums, chunks)[0]


def _sweep_rectangles(
    visit: Visitor,
    cells: Cells,
    inputs: Sums,
    sums: Sums,
    covariates: Array | None,
    device: Any = 0,
    n_devices: int = 1,
) -> Sums:
    n_rows, n_columns = cells.shape
    sampled = isinstance(cells, Sparse) and cells.sampler is not None
    if isinstance(cells, Sparse) and sampled:
        height = _sampled_height(cells, to_columns=sums.columns is not None)
    else:
        height = block_height(n_rows, n_columns)
    n_blocks = -(-n_rows // height)
    share = -(-n_blocks // n_devices)
    if isinstance(cells, Sparse) and sampled:
        partners, partner_counts = _draw_partners(cells, n_blocks)

    def add_block(position: Any, sums: Sums) -> Sums:
        block = device * share + position
        # The last block is moved back to fit, and the rows it shares with others are masked.
        start = jnp.minimum(block * height, n_rows - height)
        rows = start + jnp.arange(height)
        fresh = (rows >= block * height)[:, None] if n_blocks * n_devices > 1 else True

        def cut(leaf: Array, axis: int = 0) -> Array:
            whole = height == n_rows
            return leaf if whole else jax.lax.dynamic_slice_in_dim(leaf, start, height, axis)

        chosen, columns = None, inputs.columns
        if isinstance(cells, Dense):
            values = cut(cells.values)
            observed = (values == values) & fresh
            extra = None if covariates is None else cut(covariates, 1)
            tile = Tile(jnp.where(observed, values, 0.0), observed.astype(values.dtype), extra)
        else:
            index, weights = jnp.arange(n_columns), cells.has_column
            if sampled:
                index = chosen = partners[block]
                columns, weights = _take(columns, chosen), partner_counts[block]
            weights = weights if cells.zero_share is None else weights * cells.zero_share
            observed = cut(cells.has_row)[:, None] & fresh
            if cells.hollow:
                observed &= rows[:, None] != index
            tile = Tile(counts=jnp.where(observed, weights.astype(cells.nonzero.values.dtype), 0))

        def paste(total: Array, part: Array) -> Array:
            return jax.lax.dynamic_update_slice_in_dim(total, cut(total) + part, start, 0)

        new = visit(tile, jax.tree.map(cut, inputs.rows), columns, inputs.total)
        return Sums(
            jax.tree.map(paste, sums.rows, new.rows),
            _add(sums.columns, new.columns, chosen),
            _add(sums.total, new.total),
        )

    return add_block(0, sums) if share == 1 else jax.lax.fori_loop(0, share, add_block, sums)


def _sampled_height(cells: Sparse, to_columns: bool) -> int:
    """Rows that share a sample of columns.

    If the columns get sums too, there must be enough tiles to give each a fair share of visits.
    """
    n_rows, n_columns = cells.shape
    fair = min(n_rows, max(cells.partners, cells.partners * n_rows // n_columns // 4), 2048)
    tall = min(n_rows // 128, block_height(n_rows, 4 * cells.partners))
    return fair if to_columns else max(fair, tall)


def _draw_partners(cells: Sparse, n_blocks: int) -> tuple[Array, Array]:
    """Columns for each block of rows, and how many columns each stands for.

    The columns' weights are laid end to end and cut into equal strata. A block takes one point in
    each stratum, and the blocks' points are evenly spaced from a random offset. So each block has
    an unbiased sample, and together they cover the columns almost exactly in proportion.
    """
    assert cells.sampler is not None
    key, weights, cumulative = cells.sampler
    total = cumulative[-1]
    stratum = total // cells.partners + 1
    offsets = jax.random.randint(key, (cells.partners,), 0, stratum, cumulative.dtype)
    spacing = (jnp.arange(n_blocks) / n_blocks * stratum).astype(cumulative.dtype)
    points = jnp.arange(cells.partners) * stratum + (offsets + spacing[:, None]) % stratum
    partners = jnp.searchsorted(cumulative, jnp.minimum(points, total - 1), side="right")
    used = (points < total) & cells.has_column[partners]
    return partners, jnp.where(used, stratum / weights[partners], 0.0)


Term = Callable[[Tile, Any, Any, Any], tuple[Array, Array]]


class Terms(NamedTuple):
    """Which of the two terms of sparse cells to sum.

    `symmetric` promises that cell (i, j) equals cell (j, i), and that every parameter enters the
    row and column inputs alike or else through the shared ones. Each pair then counts once, and
    the gradient needs only the rows' half of the work.
    """

    symmetric: bool
    values: bool = True
    counts: bool = True


def _cell_values(term: Term, tile: Tile, *inputs: Any) -> Array:
    natural, cumulant = term(tile, *inputs)
    if tile.values is None:
        assert tile.counts is not None
        return -tile.counts * cumulant
    linear = tile.values * natural
    return linear if tile.counts is None else linear - tile.counts * cumulant


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def pair_sum(
    term: Term, terms: Terms, cells: Cells, inputs: Sums, covariates: Array | None = None
) -> Float[Array, ""]:
    """`Σ_observed [y · natural − cumulant]`, where `term(tile, *inputs)` gives the two.

    The gradient with respect to `inputs` comes from the same single pass, so nothing of the size
    of the matrix is kept for it. The data count as constants.
    """

    def visit(tile: Tile, *inputs: Any) -> Sums:
        return Sums(total=sum_all(_cell_values(term, tile, *inputs)))

    zero = jnp.zeros((), jnp.result_type(*jax.tree.leaves(inputs)))
    total = sweep(visit, cells, inputs, Sums(total=zero), covariates, *terms[1:]).total
    return total / 2 if terms.symmetric else total


@pair_sum.defjvp
def _pair_sum_jvp(term: Term, terms: Terms, primals: Any, tangents: Any) -> tuple[Array, Array]:
    (cells, inputs, covariates), symmetric = primals, terms.symmetric

    def visit(tile: Tile, *inputs: Any) -> Sums:
        values, pull_back = jax.vjp(partial(_cell_values, term, tile), *inputs)
        rows, columns, shared = pull_back(jnp.ones_like(values))
        return Sums(rows, None if symmetric else columns, (sum_all(values), shared))

    rows, columns, shared = jax.tree.map(jnp.zeros_like, inputs)
    zero = jnp.zeros((), jnp.result_type(*jax.tree.leaves(inputs)))
    zeros = Sums(rows, None if symmetric else columns, (zero, shared))
    rows, columns, (total, shared) = sweep(visit, cells, inputs, zeros, covariates, *terms[1:])

    def along(gradient: Any, tangent: Any) -> Any:
        return sum(jax.tree.leaves(jax.tree.map(lambda g, t: jnp.sum(g * t), gradient, tangent)))

    change = tangents[1]
    if symmetric:
        return total / 2, along(rows, change.rows) + along(shared, change.total) / 2
    return total, along(Sums(rows, columns, shared), change)


def weighted_sums(
    weigh: Callable[[Tile, Any, Any, Any], Array],
    cells: Cells,
    inputs: Sums,
    *,
    of_columns: Array | None = None,
    of_rows: Array | None = None,
    covariates: Array | None = None,
) -> tuple[Any, Any]:
    """`W @ of_columns` and `Wᵀ @ of_rows`, with `W = weigh(tile, *inputs)` on observed cells."""

    def visit(tile: Tile, rows: Any, columns: Any, shared: Any) -> Sums:
        assert tile.counts is not None
        weights = tile.counts * weigh(tile, rows[0], columns[0], shared)
        return _spread(tile, weights, rows[1], columns[1])

    inputs = Sums((inputs.rows, of_rows), (inputs.columns, of_columns), inputs.total)
    zeros = _zeros_for(cells, of_rows, of_columns)
    return sweep(visit, cells, inputs, zeros, covariates=covariates, values=False)[:2]


def multiply(
    cells: Cells, *, of_columns: Array | None = None, of_rows: Array | None = None
) -> tuple[Any, Any]:
    """`Y @ of_columns` and `Yᵀ @ of_rows`, with unobserved cells read as zero."""

    def visit(tile: Tile, rows: Any, columns: Any, _: None) -> Sums:
        assert tile.values is not None
        return _spread(tile, tile.values, rows, columns)

    zeros = _zeros_for(cells, of_rows, of_columns)
    return sweep(visit, cells, Sums(of_rows, of_columns), zeros, counts=False)[:2]


def observed_sums(
    cells: Cells, *, of_columns: Array | None = None, of_rows: Array | None = None
) -> tuple[Any, Any]:
    """`M @ of_columns` and `Mᵀ @ of_rows`, where `M` is 1 at observed cells and 0 elsewhere."""
    if isinstance(cells, Dense):
        return multiply(map_values(cells, jnp.ones_like), of_columns=of_columns, of_rows=of_rows)
    if (share := cells.zero_share) is not None:
        features: Any = {"of_columns": of_columns, "of_rows": of_rows}
        whole = observed_sums(dataclasses.replace(cells, zero_share=None), **features)
        nonzero = multiply(map_values(cells, lambda y: (y != 0).astype(y.dtype)), **features)
        return jax.tree.map(lambda every, ties: ties + share * (every - ties), whole, nonzero)
    taken: Any = (None, None)
    if cells.hidden is not None:
        hidden = dataclasses.replace(cells, nonzero=cells.hidden)
        taken = multiply(hidden, of_columns=of_columns, of_rows=of_rows)

    def total(features: Any, summed: Array, kept: Array, taken: Any) -> Any:
        if features is None:
            return None
        everything = jnp.sum(summed[:, None] * features, 0) - (features if cells.hollow else 0)
        return kept[:, None] * everything - (0 if taken is None else taken)

    return (
        total(of_columns, cells.has_column, cells.has_row, taken[0]),
        total(of_rows, cells.has_row, cells.has_column, taken[1]),
    )


def _spread(tile: Tile, weights: Array, of_rows: Array | None, of_columns: Array | None) -> Sums:
    return Sums(
        None if of_columns is None else tile.to_rows(weights, of_columns),
        None if of_rows is None else tile.to_columns(weights, of_rows),
    )


def _zeros_for(cells: Cells, of_rows: Array | None, of_columns: Array | None) -> Sums:
    return Sums(
        *(
            None if features is None else jnp.zeros((size, features.shape[1]), features.dtype)
            for size, features in zip(cells.shape, (of_columns, of_rows))
        )
    )
