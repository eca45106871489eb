"""Comparing positions, which are known only up to rotation and reflection."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lsjm.data.labels import locate
from lsjm.data.layout import floats
from lsjm.inference.identify import procrustes
from lsjm.inference.result import Fit
from lsjm.model.linalg import matmul


def _positions(first: Any, second: Any) -> tuple[Array, Array]:
    """Both as arrays. If both are fits, the second's rows follow the first's labels."""
    one, other = (floats(x.positions if isinstance(x, Fit) else x) for x in (first, second))
    if isinstance(first, Fit) and isinstance(second, Fit) and first.labels != second.labels:
        other = other[..., locate(first.nodes, second.nodes), :]
    if min(one.ndim, other.ndim) < 2 or one.shape[-2] != other.shape[-2]:
        raise ValueError(
            f"Positions of shapes {one.shape} and {other.shape} cannot be compared. Both need a "
            "row for each of the same nodes."
        )
    return one, other


def gram_error(
    estimate: Float[Array, "nodes dim"] | Fit, truth: Float[Array, "nodes true_dim"] | Fit
) -> Float[Array, ""]:
    """The paper's Δ_Z: `‖ẐẐᵀ − ZZᵀ‖² / ‖ZZᵀ‖²`, which is blind to rotations.

    Example:
        >>> float(gram_error(2 * jnp.eye(3), jnp.eye(3)))
        9.0
    """
    return _gram_error(*_positions(estimate, truth))


@jax.jit
def _gram_error(estimate: Array, truth: Array) -> Array:
    def squared_norm(first: Array, second: Array) -> Array:
        """`⟨XXᵀ, YYᵀ⟩`, which equals `‖XᵀY‖²` and so needs no n × n matrix."""
        return jnp.sum(matmul(jnp.swapaxes(first, -1, -2), second) ** 2, (-2, -1))

    size = squared_norm(truth, truth)
    difference = squared_norm(estimate, estimate) + size - 2 * squared_norm(estimate, truth)
    return jnp.maximum(difference, 0) / size


def align(
    positions: Float[Array, "*batch nodes dim"] | Fit,
    target: Float[Array, "nodes dim"] | Fit,
    *,
    translate: bool = True,
) -> Float[Array, "*batch nodes dim"]:
    """Rotate, reflect and, if `translate`, shift `positions` to lie closest to `target`.

    Example:
        >>> target = jnp.array([[0.0, 1.0], [2.0, 0.0], [0.0, 0.0]])
        >>> bool(jnp.allclose(align(3 - target[:, ::-1], target), target, atol=1e-5))
        True
    """
    positions, target = _positions(positions, target)
    if positions.shape[-1] != target.shape[-1]:
        raise ValueError(
            f"Cannot align {positions.shape[-1]} dimensions to {target.shape[-1]}. Pad the "
            "narrower with columns of zeros, or compare them with gram_error."
        )
    return _align(positions, target, translate)


@jax.jit
def _align(positions: Array, target: Array, translate: bool) -> Array:
    origin, destination = (x.mean(-2, keepdims=True) * translate for x in (positions, target))
    centred = positions - origin
    return matmul(centred, procrustes(centred, target - destination)) + destination
