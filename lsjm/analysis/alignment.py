"""Comparing positions, which are known only up to rotation and reflection."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lsjm.data.labels import locate
from lsjm.data.layout import floats
from lsjm.inference.compiling import tiered_jit
from lsjm.inference.identify import procrustes
from lsjm.inference.result import Fit
from lsjm.model.geometries import GEOMETRIES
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

    The positions of `lsjm.fit` have unit variance. Pass the fit itself, and its networks' weights
    give them their scale.

    Example:
        >>> float(gram_error(2 * jnp.eye(3), jnp.eye(3)))
        9.0
    """
    ends = zip(_positions(estimate, truth), (_weights(estimate, truth), _weights(truth, estimate)))
    return _gram_error(*ends)


def _weights(fit: Any, other: Any) -> Any:
    """The factor on each dimension that puts a result of `lsjm.fit` on the other's scale."""
    views: Any = getattr(fit, "views", ())
    learned = [view for view in views if getattr(view, "geometry", None) == "learned"]
    if not learned:
        return np.ones(1, np.float32)
    weights = sum(jnp.diagonal(x.interaction, axis1=-2, axis2=-1) for x in learned) / len(learned)
    theirs = [x.geometry for x in getattr(other, "views", ()) if hasattr(x, "geometry")]
    # A squared distance holds twice the inner product.
    if theirs:
        return weights / (1 + GEOMETRIES[theirs[0]].translates)
    return weights / (1 + (learned[0].distance_share[..., None] > 0.5))


@tiered_jit()
def _gram_error(estimate: tuple[Array, Array], truth: tuple[Array, Array]) -> Array:
    def squared_norm(first: tuple[Array, Array], second: tuple[Array, Array]) -> Array:
        """`⟨XVXᵀ, YWYᵀ⟩`, which is a weighted `‖XᵀY‖²` and so needs no n × n matrix."""
        squares = matmul(jnp.swapaxes(first[0], -1, -2), second[0]) ** 2
        return jnp.sum(first[1][..., None] * squares * second[1][..., None, :], (-2, -1))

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


@tiered_jit()
def _align(positions: Array, target: Array, translate: bool) -> Array:
    origin, destination = (x.mean(-2, keepdims=True) * translate for x in (positions, target))
    centred = positions - origin
    return matmul(centred, procrustes(centred, target - destination)) + destination
