"""Starts that draw on all the views at once."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lsjm.inference.spectral import Operator, leading_eigenpairs, neighbour_sums, structural_noise
from lsjm.model.blocks import Block
from lsjm.model.cells import map_values, observed_counts, value_sums
from lsjm.model.kernel import multiply, observed_sums
from lsjm.model.linalg import beside, matmul

LEAST_SHARE = 0.3
"""A dimension that starts knowing less of its variance than this dies before it can learn."""


def _is_tie(block: Block) -> Callable[[Array], Array]:
    """A value counts as a tie if it is positive and not below the average."""
    least = 0.999 * jnp.maximum(block.total.sum() / jnp.maximum(block.count.sum(), 1), 0)
    return lambda values: (values > least).astype(values.dtype)


def tie_counts(block: Block, axis: int) -> Array:
    return value_sums(block.cells, axis, _is_tie(block))


def union(networks: Sequence[Block], n_nodes: int) -> tuple[Operator, Float[Array, " nodes"]]:
    """The product with the sum of the networks' undirected 0/1 matrices, and its row sums."""
    products = [neighbour_sums(map_values(b.cells, _is_tie(b)), b.symmetric) for b in networks]
    degrees = jnp.zeros(n_nodes)
    for block in networks:
        degrees += tie_counts(block, 1) + (0 if block.symmetric else tie_counts(block, 0))
    return lambda vectors: sum((product(vectors) for product in products), 0 * vectors), degrees


def column_spread(block: Block) -> tuple[Array, Array]:
    """Each column's mean and standard deviation, or the whole matrix's for a two-mode network."""
    count = jnp.maximum(observed_counts(block.cells, 0), 1)
    mean = value_sums(block.cells, 0) / count
    variance = value_sums(block.cells, 0, jnp.square) / count - mean**2
    return mean, jnp.sqrt(jnp.maximum(variance, 0) + 1 / count)


def centred_products(block: Block) -> tuple[Operator, Operator]:
    """Products with the standardised matrix and its transpose, where unobserved cells are 0."""
    mean, spread = column_spread(block)

    observed = partial(observed_sums, block.cells)

    def forward(vectors: Array) -> Array:
        vectors = vectors / spread[:, None]
        return (
            multiply(block.cells, of_columns=vectors)[0]
            - observed(of_columns=vectors * mean[:, None])[0]
        )

    def backward(vectors: Array) -> Array:
        sums = (
            multiply(block.cells, of_rows=vectors)[1] - observed(of_rows=vectors)[1] * mean[:, None]
        )
        return sums / spread[:, None]

    return forward, backward


def _table_spectrum(
    tables: Sequence[Block], rank: int, key: Array, attempt: Array
) -> tuple[Float[Array, " rank"], Float[Array, "nodes rank"]]:
    """The leading eigenpairs of `X Xᵀ`, for the standardised columns X of all the tables."""
    products = [centred_products(block) for block in tables]
    busy: Any = sum(tie_counts(block, 1) for block in tables)

    def covariance(vectors: Array) -> Any:
        return sum(forward(backward(vectors)) for forward, backward in products)

    probe = structural_noise(key, attempt, busy, lambda x: 0 * x, rank)
    values, vectors = leading_eigenpairs(covariance, probe, 8)
    return values, vectors + 0.01 * probe / len(probe) ** 0.5


def principal_components(
    tables: Sequence[Block], dim: int, key: Array, attempt: Array
) -> Float[Array, "nodes dim"]:
    """The leading components of the standardised columns, each with variance 1."""
    n_nodes = tables[0].cells.shape[0]
    return _table_spectrum(tables, min(dim + 4, n_nodes), key, attempt)[1][:, :dim] * n_nodes**0.5


def joint_spectrum(
    networks: Sequence[Block], tables: Sequence[Block], dim: int, key: Array, attempt: Array
) -> tuple[Float[Array, "nodes dim"], Float[Array, " dim"], list[Float[Array, " dim"]]]:
    """Positions, the share of each dimension's variance that they know, and networks' weights.

    The positions are eigenvectors of the degree-normalised adjacency matrix, nudged by the tables'
    components. Negative eigenvalues count too, and give negative weights. How far an eigenvalue
    stands out of the noise says how much of its vector is signal (Benaych-Georges and
    Nadakuditi, 2011).
    """
    if not networks:
        return 0.5**0.5 * principal_components(tables, dim, key, attempt), jnp.full(dim, 0.5), []
    n_nodes = networks[0].cells.shape[0]
    rank = min(dim + 4, n_nodes)
    spread, degrees = union(networks, n_nodes)
    typical = degrees.mean() + 1
    scale = (degrees + typical - 0.9)[:, None] ** -0.5
    hub = scale * degrees[:, None] / jnp.sqrt(jnp.sum((scale * degrees[:, None]) ** 2) + 1e-9)
    if tables:
        sizes, components = _table_spectrum(tables, rank, key, attempt)
        # Columns with no more structure than noise has (Marchenko and Pastur) get no say.
        edge = (n_nodes**0.5 + sum(block.cells.shape[1] for block in tables) ** 0.5) ** 2
        say = jnp.clip(5 * (sizes[0] / edge - 1.1), 0, 1)
        sizes = say * jnp.clip(sizes / (sizes[min(2, rank - 1)] + 1e-3 * sizes[0] + 1e-9), 0, 2)

    def operator(sign: Array, vectors: Array) -> Array:
        vectors -= hub * matmul(hub.T, vectors)
        image = sign * scale * spread(scale * vectors) + shift * vectors
        if tables:
            image += matmul(components * (0.3 * sizes * (sign > 0)), matmul(components.T, vectors))
        return image - hub * matmul(hub.T, image)

    probe, shift = structural_noise(key, attempt, degrees, spread, rank), 0.5 / jnp.sqrt(typical)
    values, vectors = jax.lax.map(
        lambda sign: leading_eigenpairs(partial(operator, sign), probe, 16), jnp.array([1.0, -1.0])
    )
    # Tree-like parts mirror each positive eigenvalue with a negative one that adds nothing. So a
    # negative one must outdo its mirror, or else clear a handicap that grows with sparsity.
    like, unlike = values[:, :dim] - shift
    unlike = jnp.where(unlike > 1.05 * like, unlike, unlike - 1.5 / typical)
    chosen = jnp.argsort(-jnp.append(like, unlike))[:dim]
    vectors = scale * beside(*vectors[:, :, :dim])[:, chosen]

    def quotients(block: Block) -> Array:
        """The eigenvalues in this network alone and, last, the variance of its noise."""
        both = beside(vectors, scale**2)
        return jnp.sum(both * union((block,), n_nodes)[0](both), 0)

    by_network = [quotients(block) for block in networks]
    together: Any = sum(by_network)
    density = jnp.minimum(degrees.mean() / n_nodes / sum(2 - b.symmetric for b in networks), 0.9)
    noise = jnp.sqrt(together[-1] / n_nodes * (1 - density)) + 1e-9
    height = jnp.maximum(jnp.abs(together[:-1]) / noise, 2)
    strength = (height + jnp.sqrt(height**2 - 4)) / 2
    shares = jnp.clip(1 - strength**-2, LEAST_SHARE, 0.7)

    def standardized(x: Array) -> Array:
        return (x - x.mean(0)) / (x.std(0) + 1e-20)

    # Eigenvectors of a sparse network pile up on a few nodes, which arcsinh spreads out.
    positions = standardized(jnp.arcsinh(standardized(vectors)) + 1e-3 * probe[:, :dim])
    size = 0.4 * jnp.minimum(strength, 2) / jnp.sqrt(typical)
    weights = [jnp.where(each[:-1] < 0, -size, size) for each in by_network]
    return positions * jnp.sqrt(shares), shares, weights


def path_embedding(
    networks: tuple[Block, ...], dim: int, key: Array, attempt: Array
) -> Float[Array, "nodes dim"]:
    """Multidimensional scaling of the path lengths to a few pivots (Brandes and Pich, 2007)."""
    n_nodes = networks[0].cells.shape[0]
    spread, degrees = union(networks, n_nodes)
    noise = structural_noise(key, attempt, degrees, spread, max(min(n_nodes // 6, 32), 8, dim + 1))
    scores = noise + 4 * (degrees > 0)[:, None]

    def widen(carry: Any) -> Any:
        reached, lengths, _, depth = carry
        wider = jnp.minimum(reached + spread(reached), 1)
        return wider, lengths + 1 - reached, jnp.any(wider > reached), depth + 1

    pivots = (scores == scores.max(0)).astype(noise.dtype)
    start = (pivots, 0 * pivots, True, 0)
    squares = jax.lax.while_loop(lambda c: c[2] & (c[3] < 30), widen, start)[1] ** 2
    squares -= squares.mean(0)
    squares -= squares.mean(1, keepdims=True)
    values, axes = jnp.linalg.eigh(matmul(squares.T, squares))
    values, axes = jnp.maximum(values[::-1][:dim], 1e-6), axes[:, ::-1][:, :dim]
    positions = matmul(squares, axes) / values**0.25
    positions /= jnp.sqrt(jnp.mean(positions**2)) + 1e-6
    return positions + 0.1 * noise[:, :dim]
