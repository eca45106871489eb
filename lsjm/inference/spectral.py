"""Starts from leading eigenvectors, found through products with the data alone."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lsjm.model.blocks import Block
from lsjm.model.cells import Cells, observed_counts, value_sums
from lsjm.model.kernel import Sums, Tile, multiply, weighted_sums
from lsjm.model.linalg import matmul

Operator = Callable[[Array], Array]


def leading_eigenpairs(
    operator: Operator, probe: Float[Array, "nodes rank"], passes: int
) -> tuple[Float[Array, " rank"], Float[Array, "nodes rank"]]:
    """Eigenpairs of largest magnitude by subspace iteration, from the most positive down."""

    def iterate(_: Any, pair: tuple[Array, Array]) -> tuple[Array, Array]:
        basis = orthonormalize(pair[1])
        return basis, operator(basis)

    basis, image = jax.lax.fori_loop(0, passes, iterate, (probe, probe))
    values, rotation = jnp.linalg.eigh(matmul(basis.T, image))
    return values[::-1], matmul(basis, rotation[:, ::-1])


def orthonormalize(vectors: Float[Array, "nodes rank"]) -> Float[Array, "nodes rank"]:
    """The nearest orthonormal columns. Directions that the vectors do not span stay near zero."""
    values, rotation = jnp.linalg.eigh(matmul(vectors.T, vectors))
    floor = 1e-6 * values[-1] + 1e-30
    return matmul(vectors, matmul(rotation / jnp.sqrt(jnp.maximum(values, floor)), rotation.T))


def structural_noise(
    key: Array, attempt: Array, degrees: Float[Array, " nodes"], spread: Operator, width: int
) -> Float[Array, "nodes width"]:
    """Noise that depends on a node's place in the network, and hardly at all on its number.

    It hashes each node's degree and its neighbours' (summed by `spread`), so that renumbering the
    nodes renumbers the start and leads to the same optimum. A trace of plain noise parts twins.
    """

    def mix(bits: Array) -> Array:
        for multiplier in (0x7FEB352D, 0x846CA68B):
            bits = (bits ^ (bits >> 15)) * jnp.uint32(multiplier)
        return bits ^ (bits >> 16)

    words = jax.random.key_data(key)
    seed = mix(mix(words[0]) + words[-1]) + mix(jnp.asarray(attempt, jnp.uint32) + 1)
    salts = mix(seed + jnp.arange(width, dtype=jnp.uint32))

    def scramble(integers: Array) -> Array:
        bits = mix(mix(integers.astype(jnp.int32).astype(jnp.uint32)) + salts)
        return (bits >> 24).astype(degrees.dtype) - 127

    own = scramble(degrees[:, None])
    jitter = scramble(~jnp.arange(len(degrees))[:, None])
    return (scramble(jnp.round(spread(own)) + 3 * own) + 1e-4 * jitter) / 74


def neighbour_sums(cells: Cells, symmetric: bool) -> Operator:
    """The product with the adjacency matrix, made symmetric if it is directed."""
    if symmetric:
        return lambda vectors: multiply(cells, of_columns=vectors)[0]
    return lambda vectors: jnp.add(*multiply(cells, of_columns=vectors, of_rows=vectors))


def spectral_start(
    network: Block, dim: int, key: Array, attempt: Array
) -> tuple[Float[Array, "nodes dim"], Float[Array, " nodes"]]:
    """Positions and node effects of the inner-product model (Ma, Ma and Yuan, 2020).

    Threshold the spectrum of the adjacency matrix, clip what is left to valid means and take the
    link function. The row means give the node effects, and the leading eigenpairs of the doubly
    centred rest give the positions. The n × n matrices exist only as products.
    """
    cells, family = network.cells, network.family
    n_nodes = cells.shape[0]
    rank = min(dim + 6, n_nodes)
    pairs = 2 * network.count
    observed_share = jnp.maximum(pairs, 1) / (n_nodes * (n_nodes - 1.0))
    adjacency = neighbour_sums(cells, symmetric=True)
    degrees = value_sums(cells, 1, lambda y: (y != 0).astype(y.dtype))
    probe = structural_noise(key, attempt, degrees, adjacency, rank)

    values, vectors = leading_eigenpairs(adjacency, probe, 6)
    size = jnp.abs(values)
    noise_level = jnp.sqrt(value_sums(cells, 1, jnp.square).mean())
    among_largest = jnp.sum(size > size[:, None], axis=1) <= dim
    values = jnp.where(among_largest | (size > 2 * noise_level), values, 0) / observed_share

    # With this much prior weight, an estimate of zero becomes about a fifth of the density.
    floor = jnp.clip(0.2 * network.total / jnp.maximum(network.count, 1), 0.5 / n_nodes, 0.1)
    top = 1.0 if network.kind.name == "bernoulli" else jnp.inf

    def linked(tile: Tile, left: Array, right: Array, weight: Array) -> Array:
        means = tile.dot(left, right)
        return family.link((means if family.has_unit else jnp.clip(means, 0, top)) * weight, weight)

    inputs = Sums(vectors * values, vectors, 0.5 / floor)

    def predictors(vectors: Array) -> Array:
        return weighted_sums(linked, cells, inputs, of_columns=vectors)[0]

    counts = observed_counts(cells, 1)
    row_sums = predictors(jnp.ones((n_nodes, 1)))[:, 0]
    mean = jnp.where(pairs > 0, row_sums.sum() / jnp.maximum(pairs, 1), 0.0)
    effects = jnp.where(counts > 0, row_sums / jnp.maximum(counts, 1), mean) - mean / 2

    def residual(tile: Tile, left: Any, right: Any, weight: Array) -> Array:
        return linked(tile, left[0], right[0], weight) - tile.per_row(left[1]) - right[1]

    def centred(vectors: Array) -> Array:
        both = Sums((inputs.rows, effects), (inputs.columns, effects), inputs.total)
        image = weighted_sums(residual, cells, both, of_columns=vectors - vectors.mean(0))[0]
        return (image - image.mean(0)) / observed_share

    values, vectors = leading_eigenpairs(centred, vectors + 1e-2 * probe / n_nodes**0.5, 3)
    positions = vectors[:, :dim] * jnp.sqrt(jnp.maximum(values[:dim], 0))
    # A dimension that starts at exactly zero would stay there.
    positions += 1e-2 * probe[:, :dim]
    return positions - positions.mean(0), effects
