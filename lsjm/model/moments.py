"""Variances of predictors when positions and parameters are uncertain."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lsjm.model.geometries import GEOMETRIES
from lsjm.model.linalg import apply, beside, matmul
from lsjm.model.parameters import (
    AttributeParameters,
    Factors,
    NetworkParameters,
    Uncertainty,
    effect_mask,
    product,
)

BOTH_UNKNOWN = 0.3
"""ρ, the weight in the bound of the product of two factors' variances.

Independent posteriors overstate that term, since the true ones are correlated. At 1 it is
charged in full, and a sparse network cannot afford dimensions that do predict its links.
"""
STRETCH, STRETCH_NODES = 0.5, 2000
"""The weight of `stretch_cost` in a large network, and the size at which it is half as much.

It is below 1 as tied nodes err together. At 0 a sparse network sharpens its distances until they
only retrace the ties that it has, unless it is small enough for the prior on W to prevent that.
"""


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
        weights = 1.0 if left.weights is None else left.weights
        value = jnp.sum(weights * left.coordinates * right.coordinates)
        value += jnp.sum(left.offsets + right.offsets)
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
    return shift, variance


def link_spread(
    positions: Float[Array, "nodes dim"], variances: Array, network: NetworkParameters
) -> Factors:
    """The variance of every tie's predictor in the learned geometry, as one product of factors.

    For the sender's end it is `var(a_i) + Σ_c v_ic (u_jc − κ W_cc z_ic)²` with `u_j = W z_j`.
    A distance term is concave, so moving a node can raise it only so far. The Gaussian integral of
    its exponential accounts for that by dividing `v_ic` by `1 + 2 κ W_cc v_ic`.
    """
    known: Any = network.variances
    interaction: Any = network.interaction
    others, other_variances = positions, _diagonal(variances)
    if network.column_positions is not None:
        others, other_variances = network.column_positions, _diagonal(known.column_positions)

    def end(means: Array, variances: Array, effects: Array, matrix: Array) -> tuple[Array, Array]:
        """What this end's uncertainty is, and how much the other end's matters to it."""
        bend = network.distance_share * jnp.diagonal(matrix)
        pull, felt = means * bend, variances / (1 + 2 * jnp.maximum(bend, 0) * variances)
        own = beside(felt, -2 * felt * pull, effects + jnp.sum(felt * pull**2, 1))
        reach = matmul(means, matrix)
        return own, beside(reach**2 + BOTH_UNKNOWN / 2 * matmul(variances, matrix**2), reach, 1.0)

    senders = end(positions, _diagonal(variances), known.sender_effects, interaction)
    receivers = senders
    if known.receiver_effects is not None:
        receivers = end(others, other_variances, known.receiver_effects, interaction.T)
    return Factors(product, beside(*senders), beside(*receivers[::-1]))


def stretch_cost(
    variances: Float[Array, "nodes dim"], ties: Float[Array, " nodes"], network: NetworkParameters
) -> Float[Array, ""]:
    """What uncertainty costs the nodes' ties, by stretching their expected squared distances.

    With `y = 2 κ W_cc v`, a tie loses `y / 4` at each end. A node effect makes up for
    `log(1 + y) / 4` of it, by which the same uncertainty lowers every other pair's chance.
    """
    interaction: Any = network.interaction
    y = 2 * jnp.maximum(network.distance_share * jnp.diagonal(interaction), 0) * variances
    weight = STRETCH * len(ties) / (len(ties) + STRETCH_NODES)
    return weight * matmul(ties, y - jnp.log1p(y)).sum() / 4


def attribute_spread(
    positions: Float[Array, "nodes dim"], variances: Array, table: AttributeParameters
) -> Factors:
    """The variance of every response's predictor, where the loadings are uncertain too."""
    known: Any = table.variances
    rows = beside(_diagonal(variances), positions**2)
    columns = beside((table.loadings**2 + BOTH_UNKNOWN * known.loadings).T, known.loadings.T)
    if known.node_effects is None:
        return Factors(product, rows, columns)
    return Factors(product, beside(rows, known.node_effects), beside(columns, effect_mask(table)))


def _diagonal(variances: Array) -> Float[Array, "nodes dim"]:
    return variances if variances.ndim == 2 else jnp.diagonal(variances, axis1=1, axis2=2)
