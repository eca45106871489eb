"""Linear algebra on small matrices, at full precision on every back end."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

# GPUs and TPUs round float32 factors to 10 bits or fewer unless told otherwise.
matmul = partial(jnp.matmul, precision="highest")
einsum = partial(jnp.einsum, precision="highest")


@jax.custom_jvp
def invert(
    matrices: Float[Array, "*batch dim dim"],
) -> tuple[Float[Array, "*batch dim dim"], Float[Array, "*batch"]]:
    """Inverses and log-determinants of symmetric matrices; NaN if not positive definite.

    This is Gauss-Jordan elimination in plain array operations, because batched LAPACK calls
    inside a loop can deadlock on a machine with few cores.

    Example:
        >>> invert(jnp.array([[1.0, 1.0], [1.0, 2.0]]))[0].tolist()
        [[2.0, -1.0], [-1.0, 1.0]]
    """
    dim = matrices.shape[-1]
    index = jnp.arange(dim)

    def eliminate(work: Array, k: Array) -> tuple[Array, Array]:
        pivot = work[k, k]
        chosen = (index == k)[:, None]
        column = jnp.where(chosen, -1.0, work[k])
        others = jnp.where(chosen[:, None] | chosen[None], 0.0, work)
        return others - column[:, None] * column[None] / pivot, pivot

    # The batch goes last so that the loops over it vectorise.
    work = jnp.moveaxis(matrices.reshape(-1, dim, dim), 0, -1)
    work, pivots = jax.lax.scan(eliminate, work, index, unroll=dim <= 2)
    log_determinants = jnp.log(pivots).sum(0)
    inverses = jnp.where(jnp.isfinite(log_determinants), -work, jnp.nan)
    return (
        jnp.moveaxis(inverses, -1, 0).reshape(matrices.shape),
        log_determinants.reshape(matrices.shape[:-2]),
    )


@invert.defjvp
def _invert_jvp(primals: tuple[Array], tangents: tuple[Array]) -> Any:
    inverses, _ = result = invert(*primals)
    change = matmul(inverses, tangents[0])
    return result, (-matmul(change, inverses), jnp.trace(change, axis1=-2, axis2=-1))


def sum_all(values: Array) -> Float[Array, ""]:
    """The sum, as a product. On a CPU, XLA would interpret the arithmetic before a plain sum."""
    return matmul(values, jnp.ones(values.shape[-1], values.dtype)).sum()


def apply(
    matrices: Float[Array, "*batch dim dim"], vectors: Float[Array, "*batch dim"]
) -> Float[Array, "*batch dim"]:
    """Multiply each vector by its own matrix."""
    return jnp.sum(matrices * vectors[..., None, :], axis=-1)


def pack_outer(design: Float[Array, "rows dim"]) -> Float[Array, "rows packed"]:
    """The upper triangle of each row's outer product with itself."""
    first, second = np.triu_indices(design.shape[-1])
    return design[:, first] * design[:, second]


def unpack(packed: Float[Array, "rows packed"]) -> Float[Array, "rows dim dim"]:
    """Symmetric matrices from their upper triangles."""
    dim = int(np.sqrt(2 * packed.shape[-1]))
    index = np.zeros((dim, dim), int)
    index[np.triu_indices(dim)] = np.arange(packed.shape[-1])
    return packed[:, np.maximum(index, index.T)]


def beside(*parts: Array | float) -> Float[Array, "rows columns"]:
    """Stack matrices, vectors and constants as the columns of one matrix."""
    rows = next(jnp.shape(part)[0] for part in parts if jnp.ndim(part))
    columns = [p if jnp.ndim(p) == 2 else jnp.broadcast_to(p, (rows,))[:, None] for p in parts]
    return jnp.concatenate(columns, axis=1)
