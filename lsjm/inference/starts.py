"""Starts that draw on all the views at once."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lsjm.inference.spectral import Operator, leading_eigenpairs, neighbour_sums, structural_noise
from lsjm.model.blocks import Block
from lsjm.model.cells import map_values, observed_counts, value_sums
from lsjm.model.kernel import multiply, observed_sums
from lsjm.model.linalg import matmul


def _is_tie(values: Array) -> Array:
    return (values > 0).astype(values.dtype)


def union(networks: tuple[Block, ...], n_nodes: int) -> tuple[Operator, Float[Array, " nodes"]]:
    """The product with the sum of the networks' undirected 0/1 matrices, and its row sums."""
    products = [neighbour_sums(map_values(b.cells, _is_tie), b.symmetric) for b in networks]
    degrees = jnp.zeros(n_nodes)
    for block in networks:
        degrees += value_sums(block.cells, 1, _is_tie)
        degrees += 0 if block.symmetric else value_sums(block.cells, 0, _is_tie)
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


def principal_components(
    tables: tuple[Block, ...], dim: int, key: Array, attempt: Array
) -> Float[Array, "nodes dim"]:
    """The leading components of the standardised columns, each with variance 1."""
    n_nodes = tables[0].cells.shape[0]
    products = [centred_products(block) for block in tables]
    busy = sum(value_sums(block.cells, 1, _is_tie) for block in tables)

    def covariance(vectors: Array) -> Array:
        return sum(forward(backward(vectors)) for forward, backward in products)  # type: ignore[return-value]

    probe = structural_noise(key, attempt, busy, lambda x: 0 * x, min(dim + 4, n_nodes))  # type: ignore[arg-type]
    return (
        leading_eigenpairs(covariance, probe, 8)[1][:, :dim] * n_nodes**0.5 + 0.01 * probe[:, :dim]
    )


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
