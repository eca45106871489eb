"""The log-likelihood of a view, as a differentiable function of positions and parameters."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lsjm.model.blocks import Block, attribute_blocks, network_block
from lsjm.model.cells import to_dense
from lsjm.model.families import CATEGORICAL
from lsjm.model.kernel import Tile
from lsjm.model.parameters import (
    AttributeParameters,
    Factors,
    NetworkParameters,
    attribute_factors,
    link_factors,
    response_columns,
)
from lsjm.model.views import Attributes, Network


def network_log_likelihood(
    positions: Float[Array, "nodes dim"], parameters: NetworkParameters, network: Network
) -> Float[Array, ""]:
    """The log-probability of a network's observed ties. An undirected pair counts once.

    Example:
        >>> import lsjm
        >>> net = lsjm.network(np.array([[0, 1], [1, 0]]))
        >>> chance = NetworkParameters(intercept=0.0, geometry="distance")
        >>> round(float(network_log_likelihood(jnp.eye(2), chance, net)), 3)  # log σ(−√2)
        -1.632
    """
    block, factors = network_block(network), link_factors(positions, parameters)
    shape = jnp.zeros_like(block.initial_shape) if parameters.shape is None else parameters.shape
    if not block.family.has_unit:
        return block.log_likelihood(factors, shape)
    shift, ratio = _change_of_unit(parameters, network)

    def predict(tile: Tile, rows: Any, columns: Any, shared: Any) -> Array:
        return shared[1] + shared[2] * factors.predict(tile, rows, columns, shared[0])

    rescaled = Factors(predict, factors.rows, factors.columns, (factors.shared, shift, ratio))
    return _in_own_unit(block, rescaled, shape, ratio, network.scale)


def attribute_log_likelihood(
    positions: Float[Array, "nodes dim"], parameters: AttributeParameters, attributes: Attributes
) -> Float[Array, ""]:
    """The log-probability of a table's observed cells.

    Example:
        >>> import lsjm
        >>> table = lsjm.attributes(np.array([[0], [1]]))
        >>> chance = AttributeParameters(jnp.zeros(1), jnp.zeros((2, 1)), table.kinds)
        >>> round(float(attribute_log_likelihood(jnp.eye(2), chance, table)), 3)  # 2 log ½
        -1.386
    """
    factors = attribute_factors(positions, parameters)
    columns = response_columns(attributes.kinds)
    units = jax.tree.map(
        lambda x: x[columns], (*_change_of_unit(parameters, attributes), attributes.scale)
    )

    def of_block(block: Block) -> Array:
        right, shape = block.pick(factors.columns), block.pick_shape(parameters.shape)
        if block.kind.name == CATEGORICAL:
            return _of_levels(
                block, factors._replace(columns=right), block.columns_of(attributes.kinds)
            )
        if not block.family.has_unit:
            return block.log_likelihood(factors._replace(columns=right), shape)
        shift, ratio, scale = block.pick(units)
        is_intercept = np.arange(right.shape[1]) == positions.shape[1]
        right = right * ratio[:, None] + shift[:, None] * is_intercept
        return _in_own_unit(block, factors._replace(columns=right), shape, ratio, scale)

    return sum(map(of_block, attribute_blocks(attributes)), jnp.zeros(()))


def _of_levels(block: Block, factors: Factors, columns: np.ndarray) -> Array:
    """Each level's chance is its indicator's, divided by the sum over the column's levels."""
    logs, chosen = jax.nn.log_sigmoid(factors.evaluate()), to_dense(block.cells) == 1
    parts = (jax.nn.log_softmax(logs[:, columns == column]) for column in np.unique(columns))
    return jnp.sum(jnp.concatenate(list(parts), axis=1), where=chosen)


def _change_of_unit(parameters: Any, view: Any) -> tuple[Array, Array]:
    """Parameters may come from other data, and so be standardised differently from the view."""
    return (parameters.center - view.center) / view.scale, parameters.scale / view.scale


def _in_own_unit(block: Block, factors: Factors, shape: Array, ratio: Array, scale: Array) -> Array:
    standardized = block.log_likelihood(factors, shape + 2 * jnp.log(ratio)[..., None])
    return standardized - jnp.sum(block.count * jnp.log(scale))
