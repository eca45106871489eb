"""The table of geometries: what two positions add to the predictor of their tie."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from lsjm.model.linalg import matmul


class Side(NamedTuple):
    """One end of a tie, whose term is `coordinates_i · coordinates_j + offsets_i + offsets_j`."""

    coordinates: Float[Array, "nodes dim"]
    offsets: Float[Array, " nodes"] | float = 0.0
    weights: Float[Array, " dim"] | None = None
    """Factors for the sender's coordinates, kept apart so that both ends stay alike."""


class Geometry(NamedTuple):
    """`factors(senders, receivers, parameters)` gives the two sides of the pair term.

    `transform` is applied to that term if there is one. `translates` says that moving every
    position by the same vector changes nothing.
    """

    factors: Callable[[Array, Array, Any], tuple[Side, Side]]
    transform: Callable[[Array], Array] | None = None
    translates: bool = False


def _inner_product(senders: Array, receivers: Array, _: Any) -> tuple[Side, Side]:
    return Side(senders), Side(receivers)


def _squared_distance(senders: Array, receivers: Array, _: Any) -> tuple[Side, Side]:
    return Side(2 * senders, -jnp.sum(senders**2, 1)), Side(receivers, -jnp.sum(receivers**2, 1))


def _root(negated_square: Array) -> Array:
    # The floor keeps the gradient finite for coincident nodes, and is lost in rounding elsewhere.
    return -jnp.sqrt(jnp.maximum(-negated_square, 10 * jnp.finfo(negated_square.dtype).eps))


def _learned(senders: Array, receivers: Array, network: Any) -> tuple[Side, Side]:
    weights = network.distance_share * jnp.diagonal(network.interaction) / 2
    left, right = (Side(ends, -matmul(ends**2, weights)) for ends in (senders, receivers))
    if network.directed:
        return left._replace(coordinates=matmul(senders, network.interaction)), right
    return left._replace(weights=jnp.diagonal(network.interaction)), right


GEOMETRIES: dict[str, Geometry] = {
    "inner_product": Geometry(_inner_product),
    "squared_distance": Geometry(_squared_distance, translates=True),
    "distance": Geometry(_squared_distance, _root, translates=True),
    "learned": Geometry(_learned),
}
