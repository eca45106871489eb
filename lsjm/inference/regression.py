"""Many generalised linear models on one design, by damped Newton steps."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lsjm.model.blocks import Block
from lsjm.model.linalg import apply, invert, matmul, pack_outer, unpack
from lsjm.model.parameters import Factors, product


def inverse_blocks(
    packed: Float[Array, "rows packed"], precision: Float[Array, "*rows dim"]
) -> Float[Array, "rows dim dim"]:
    """Inverses of information matrices plus a diagonal prior, even where the data say nothing."""
    blocks = unpack(packed)
    identity = jnp.eye(blocks.shape[-1], dtype=blocks.dtype)
    floor = 100 * jnp.finfo(blocks.dtype).eps * jnp.max(blocks, (1, 2))[:, None] + 1e-8
    return invert(blocks + (precision + floor)[..., None] * identity)[0]


def regress(
    block: Block,
    design: Float[Array, "nodes terms"],
    shape: Float[Array, "columns shape"],
    start: Float[Array, "columns terms"],
    prior_mean: Float[Array, "columns terms"],
    prior_precision: Float[Array, " terms"],
    max_steps: int,
) -> Float[Array, "columns terms"]:
    """The penalised maximum-likelihood coefficients of each column of `block` on `design`."""
    outer, reach = pack_outer(design), jnp.max(jnp.abs(design), axis=0)
    eps = jnp.finfo(design.dtype).eps

    def newton(carry: Any) -> Any:
        coefficients, count, _ = carry
        gradient = jax.grad(lambda c: block.pair_terms(Factors(product, design, c), shape))(
            coefficients
        ) - prior_precision * (coefficients - prior_mean)
        _, packed = block.information(Factors(product, design, coefficients), shape, of_rows=outer)
        move = apply(inverse_blocks(packed, prior_precision), gradient)
        # If no predictor moves by more than δ, the curvature grows at most by exp(δ), and the
        # share log(1 + δ) / δ of the Newton step is sure to go downhill (Bach, 2010).
        longest = matmul(jnp.abs(move), reach) * (not block.family.has_unit) + 1e-30
        share = jnp.log1p(longest) / longest
        unsettled = (longest > eps ** (1 / 3)) & (jnp.sum(move * gradient, 1) > eps)
        return coefficients + share[:, None] * move, count + 1, unsettled.any()

    return jax.lax.while_loop(lambda c: c[2] & (c[1] < max_steps), newton, (start, 0, True))[0]
