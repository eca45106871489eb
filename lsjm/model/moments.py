"""Variances of predictors when positions and parameters are uncertain."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lsjm.model.geometries import GEOMETRIES
from lsjm.model.linalg import apply, beside, matmul
from lsjm.model.parameters import Factors, NetworkParameters, Uncertainty


def link_variances(
    positions: Float[Array, "nodes dim"],
    covariances: Float[Array, "nodes dim dim"] | None,
    network: NetworkParameters,
    rows: Array,
    columns: Array,
    covariates: Any,
) -> tuple[Float[Array, " pairs"], Float[Array, " pairs"]]:
    """For listed pairs, the predictor's mean less its plug-in value, and its variance.

    Both come from a second-order expansion in the two positions, which is exact for every geometry
    but the plain distance. The two nodes are taken to be independent.
    """
    known, geometry = network.variances or Uncertainty(), GEOMETRIES[network.geometry]
    covariances = known.positions if covariances is None else covariances
    assert covariances is not None
    two_mode = network.column_positions is not None
    others: Any = network.column_positions if two_mode else positions
    other_covariances = known.column_positions if two_mode else covariances
    dim = positions.shape[1]

    def term(both: Array) -> Array:
        left, right = geometry.factors(both[None, :dim], both[None, dim:], network)
        value = jnp.sum(left.coordinates * right.coordinates) + jnp.sum(
            left.offsets + right.offsets
        )
        return value if geometry.transform is None else geometry.transform(value)

    slopes = jax.vmap(jax.grad(term))(beside(positions[rows], others[columns]))
    ends = (
        (slopes[:, :dim], covariances[rows], rows, known.sender_effects, known.sender_cross),
        (slopes[:, dim:], other_covariances[columns], columns)
        + (
            (known.sender_effects, known.sender_cross)
            if known.receiver_effects is None
            else (known.receiver_effects, known.receiver_cross)
        ),
    )
    variance = 0.0 if known.intercept is None else known.intercept
    for slope, covariance, index, effects, cross in ends:
        variance += jnp.sum(slope * apply(covariance, slope), 1)
        variance += 0.0 if effects is None else effects[index]
        variance += 0.0 if cross is None else 2 * jnp.sum(slope * cross[index], 1)
    if covariates is not None and known.coefficients is not None:
        centred = covariates[:, rows, columns] - jnp.nanmean(covariates, (1, 2))[:, None]
        variance += matmul(known.coefficients, centred**2)
    if geometry.transform is not None:
        return jnp.zeros_like(variance), variance  # type: ignore[return-value]

    bend = jax.hessian(term)(jnp.zeros(2 * dim, positions.dtype))
    first, second = ends[0][1], ends[1][1]
    own, other = matmul(first, bend[:dim, :dim]), matmul(second, bend[dim:, dim:])
    across, back = matmul(first, bend[:dim, dim:]), matmul(second, bend[dim:, :dim])

    def trace(left: Array, right: Array) -> Array:
        return jnp.sum(left * right.swapaxes(1, 2), (1, 2))

    variance += trace(across, back) + (trace(own, own) + trace(other, other)) / 2
    # The learned geometry is fitted as a function of the means, so they are its centre already.
    shift = jnp.trace(own + other, axis1=1, axis2=2) / 2 * (network.geometry != "learned")
    return shift, variance  # type: ignore[return-value]


def link_spread(positions: Any, covariances: Any, network: NetworkParameters) -> Factors | None:
    return None


def attribute_spread(positions: Any, covariances: Any, table: Any) -> Factors | None:
    return None
