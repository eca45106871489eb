"""τ: the median fitted probability of a network's observed links."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lsjm.model.blocks import Block
from lsjm.model.cells import Dense
from lsjm.model.parameters import NetworkParameters, link_factors


def median_link_probability(
    block: Block, positions: Array, network: NetworkParameters
) -> Float[Array, ""]:
    """One half if there are no links. Found by bisection, as XLA's sort is slow on a CPU."""
    factors, cells = link_factors(positions, network), block.cells
    if isinstance(cells, Dense):
        logits, is_link = factors.evaluate(block.covariates), cells.values > 0
    else:
        logits, is_link = factors.evaluate(None, *cells.nonzero[:2]), cells.nonzero.values > 0
    values, count = jnp.where(is_link, jax.nn.sigmoid(logits), 2.0), jnp.sum(is_link)

    def halve(_: Any, ends: Any) -> Any:
        middle = jnp.sqrt(ends[0] * ends[1])
        enough = 2 * jnp.sum(values <= middle) >= count
        return jnp.where(enough, ends[0], middle), jnp.where(enough, middle, ends[1])

    _, lower = jax.lax.fori_loop(0, jnp.finfo(values.dtype).nmant + 5, halve, (1e-15, 1.0))
    upper = jnp.where(
        2 * jnp.sum(values <= lower) > count, lower, jnp.min(jnp.where(values > lower, values, 1))
    )
    return jnp.where(count > 0, (lower + upper) / 2, 0.5)
