"""Gaussian posteriors under priors whose variances are learned."""

from typing import Any, NamedTuple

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
    def of(cls, means: Array, variances: Any) -> "Normals":
        return cls(means, jnp.broadcast_to(jnp.log(variances), means.shape).astype(means.dtype))

    @property
    def variances(self) -> Array:
        return jnp.exp(self.log_variances)

    @property
    def metric(self) -> "Normals":
        """The inverse Fisher information, which turns a gradient into a merge of the sources."""
        return Normals(self.variances, jnp.full_like(self.means, 2))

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
