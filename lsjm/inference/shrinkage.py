"""Gaussian posteriors under priors whose variances are learned."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lsjm.model.linalg import invert, matmul

PRIOR_SQUARE = 0.1
"""A learned variance counts one more value, with this square, so that it cannot reach zero."""


class Normals(NamedTuple):
    """An independent normal posterior for each entry of a matrix."""

    means: Float[Array, "rows columns"]
    log_variances: Float[Array, "rows columns"]

    @classmethod
    def of(cls, means: Array, variances: Any) -> Self:
        return cls(means, jnp.broadcast_to(jnp.log(variances), means.shape).astype(means.dtype))

    @property
    def variances(self) -> Array:
        return jnp.exp(self.log_variances)

    def preconditioner(self, gradient: "Normals") -> Callable[[Any], Any]:
        """The inverse Fisher information, which turns a gradient into a merge of the sources.

        A variance's slope says by what factor the data would narrow it. Until it has narrowed,
        the mean would move too far by that factor, so the step is shortened.
        """
        excess = jnp.maximum(2 * gradient.log_variances, 1e-3)
        metric = jnp.stack([self.variances / (1 + excess), 2 * jnp.log1p(excess) / excess])
        normals: list[Array] = []
        for normal in self.fixed_directions():
            for earlier in normals:
                normal -= earlier * jnp.sum(earlier * metric * normal, (0, 1))
            normals.append(normal * jax.lax.rsqrt(jnp.sum(metric * normal**2, (0, 1)) + 1e-30))

        def scaled(vector: Normals) -> Normals:
            move = metric * jnp.stack(vector)
            for normal in normals:
                move -= metric * normal * jnp.sum(normal * move, (0, 1))
            return type(self)(*move)

        return scaled

    def fixed_directions(self) -> list[Float[Array, "2 rows columns"]]:
        """The gradients of whatever the bound takes out of each column, which steps must keep.

        Otherwise a step of a loosely known node would shift or rescale all the firmly known ones.
        """
        return []

    def centred(self) -> "Normals":
        return self._replace(means=self.means - self.means.mean(0))

    def standardized(self) -> "Normals":
        """Columns with mean 0 and second moment 1, which is the best fit of a standard prior.

        Scale then lives in the weights and loadings alone, and the two need not trade it slowly.
        """
        means = self.centred().means
        moment = jnp.mean(means**2 + self.variances, 0)
        return Normals(means / jnp.sqrt(moment), self.log_variances - jnp.log(moment))

    def standard_divergence(self) -> Float[Array, ""]:
        """The KL divergence of `standardized` columns from the standard normal."""
        return -self.log_variances.sum() / 2

    def learned_divergence(self, square: float = PRIOR_SQUARE) -> Float[Array, ""]:
        """The KL divergence from a centred normal with the best variance for each column."""
        count = len(self.means) + 1
        prior = (jnp.sum(self.means**2 + self.variances, 0) + square) / count
        return (jnp.sum(jnp.log(prior) - self.log_variances) + jnp.log(prior / square).sum()) / 2

    def correlation_gain(self) -> Float[Array, ""]:
        """What `learned_divergence` falls by if the prior's columns may be correlated."""
        scaled = self.means / jnp.sqrt(jnp.sum(self.means**2 + self.variances, 0) + PRIOR_SQUARE)
        correlations = jnp.where(jnp.eye(scaled.shape[1]), 1, matmul(scaled.T, scaled))
        return -(len(scaled) + 1) / 2 * invert(correlations)[1]


class Effects(Normals):
    """Normals that enter the bound `centred`."""

    def fixed_directions(self) -> list[Array]:
        return [jnp.stack([jnp.ones_like(self.means), jnp.zeros_like(self.means)])]


class Positions(Effects):
    """Normals that enter the bound `standardized`."""

    def fixed_directions(self) -> list[Array]:
        return [*super().fixed_directions(), jnp.stack([2 * self.centred().means, self.variances])]

    def preconditioner(self, gradient: Normals) -> Callable[[Any], Any]:
        """With a Newton step on `drift`, along the direction that changes nothing else."""
        within, means = super().preconditioner(gradient), self.centred().means

        def scaled(vector: Normals) -> Normals:
            growth = jnp.sum(means * vector.means + 2 * vector.log_variances, 0) / (2 * len(means))
            move = within(vector)
            return Positions(move.means + growth * means, move.log_variances + 2 * growth)

        return scaled

    def drift(self) -> Float[Array, ""]:
        """A penalty on the scale that `standardized` takes out, which is zero at any optimum.

        The bound does not depend on that scale, so it could wander until no step has any effect.
        """
        moment = jnp.mean(self.centred().means ** 2 + self.variances, 0)
        return len(self.means) * jnp.sum(jnp.log(moment) ** 2) / 4
