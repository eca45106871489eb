"""One representative among the rotations and reflections that fit equally well."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from lsjm.model.linalg import matmul


def principal_axes(positions: Float[Array, "nodes dim"]) -> Float[Array, "dim dim"]:
    """The rotation that makes `ZᵀZ` diagonal and decreasing, with signs set by `axis_signs`."""
    axes = jnp.linalg.eigh(matmul(positions.T, positions))[1][:, ::-1]
    return axes * axis_signs(matmul(positions, axes))


def axis_signs(positions: Float[Array, "nodes dim"]) -> Float[Array, " dim"]:
    """Signs that put each coordinate's longer tail on the positive side, in any node order."""
    return jnp.where(jnp.sum(positions**3, axis=0) < 0, -1.0, 1.0)


def procrustes(
    positions: Float[Array, "*batch nodes dim"], target: Float[Array, "nodes dim"]
) -> Float[Array, "*batch dim dim"]:
    """The orthogonal matrix that brings `positions` closest to `target`."""
    left, _, right = jnp.linalg.svd(matmul(jnp.swapaxes(positions, -1, -2), target))
    return matmul(left, right)
