"""A Gaussian mixture as the prior on the positions."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from lsjm.inference.result import Mixture
from lsjm.inference.shrinkage import Normals
from lsjm.model.linalg import matmul

RESTARTS = 12
MOST_POINTS = 2**14
"""k-means sees at most this many of the nodes."""
SIZE_VARIANCE = 0.25
"""The prior variance of a cluster's log-variance around the mean of all clusters'."""


def log_joint(positions: Normals, mixture: Mixture) -> Float[Array, "nodes clusters"]:
    """Each cluster's log-weight plus its expected log-density at each node, less a constant."""
    weights, means, variances = mixture
    squares = matmul(positions.means**2 + positions.variances, 1 / variances.T)
    squares += jnp.sum(means**2 / variances + jnp.log(variances), 1)
    squares -= 2 * matmul(positions.means, (means / variances).T)
    return jnp.log(jnp.maximum(weights, 1e-30)) - squares / 2


def mixture_divergence(positions: Normals, mixture: Mixture) -> Float[Array, ""]:
    """A bound on the KL divergence from the mixture, with the best memberships."""
    entropy = jnp.sum(positions.log_variances + 1, 1) / 2
    return -jnp.sum(jax.nn.logsumexp(log_joint(positions, mixture), 1) + entropy)


def with_rest(mixture: Mixture) -> Mixture:
    """Half this mixture and half a standard normal, so that no node has to choose a component."""
    weights, means, variances = mixture
    rest = jnp.zeros_like(means[:1])
    return Mixture(
        jnp.append(weights, 1) / 2, jnp.vstack([means, rest]), jnp.vstack([variances, rest + 1])
    )


class Clusters(NamedTuple):
    """A mixture's free parameters. Only the first `count` of the slots are used.

    So one compiled fit serves every number of clusters in a range.
    """

    logits: Float[Array, " slots"]
    means: Float[Array, "slots dim"]
    log_variances: Float[Array, "slots dim"]

    def used(self, count: Array) -> Array:
        return jnp.arange(len(self.logits)) < count

    def mixture(self, count: Array) -> Mixture:
        weights = jax.nn.softmax(jnp.where(self.used(count), self.logits, -jnp.inf))
        return Mixture(weights, self.means, jnp.exp(self.log_variances))

    def resumed(self, mixture: Mixture, count: Array) -> "Clusters":
        """An earlier fit's clusters in place of these, if it had `count` of them."""
        size = min(len(mixture.weights), len(self.logits))
        is_alike = jnp.sum(mixture.weights > 0) == count
        known = jnp.log(mixture.weights + 1e-30), mixture.means, jnp.log(mixture.variances)
        return Clusters(
            *(jnp.where(is_alike, x.at[:size].set(y[:size]), x) for x, y in zip(self, known))
        )

    def penalty(self, count: Array) -> Float[Array, ""]:
        """Weak priors: one more node in each cluster, and clusters of similar spread."""
        used = self.used(count)
        typical = jnp.sum(used[:, None] * self.log_variances, 0) / count
        each = (
            jnp.sum(self.means**2 / 4 + (self.log_variances - typical) ** 2 / SIZE_VARIANCE, 1) / 2
        )
        each -= jnp.log(jnp.where(used, count * self.mixture(count).weights, 1))
        return jnp.sum(used * each) + 0.05 * jnp.sum(jnp.exp(-typical))

    def metric(self, count: Array, n_nodes: int) -> "Clusters":
        sizes = n_nodes * self.mixture(count).weights[:, None] + 1
        spread = jnp.broadcast_to(2 / (sizes + 2 / SIZE_VARIANCE), self.means.shape)
        return Clusters(1 / sizes[:, 0], jnp.exp(self.log_variances) / sizes, spread)


def initial_clusters(key: Array, positions: Normals, slots: int, count: Int[Array, ""]) -> Clusters:
    """The best of several runs of k-means, each from seeds that are drawn far apart."""
    stride = -(-len(positions.means) // MOST_POINTS)
    positions = Normals(*(part[::stride] for part in positions))
    points, used = positions.means, jnp.arange(slots) < count

    def squares(centres: Array) -> Array:
        across = jnp.sum(centres**2, 1) - 2 * matmul(points, centres.T)
        return jnp.where(used, jnp.sum(points**2, 1, keepdims=True) + across, jnp.inf)

    def members(centres: Array) -> Array:
        return jax.nn.one_hot(squares(centres).argmin(1), slots, dtype=points.dtype)

    def seed(nearest: Array, draw: Array) -> tuple[Array, Array]:
        running = jnp.cumsum(nearest + 1e-9)
        centre = points[jnp.sum(running < draw * running[-1])]
        return jnp.minimum(nearest, jnp.sum((points - centre) ** 2, 1)), centre

    def recentre(_: Any, centres: Array) -> Array:
        chosen = members(centres)
        return (matmul(chosen.T, points) + 1e-3 * centres) / (chosen.sum(0)[:, None] + 1e-3)

    def run(draws: Array) -> tuple[Array, Array]:
        centres = jax.lax.scan(seed, jnp.full(len(points), 1e3, points.dtype), draws)[1]
        centres = jax.lax.fori_loop(0, 12, recentre, centres)
        return centres, squares(centres).min(1).sum()

    runs, misfits = jax.lax.map(run, jax.random.uniform(key, (RESTARTS, slots)))
    centres = runs[misfits.argmin()]
    chosen = members(centres)
    variances = jnp.mean((points - matmul(chosen, centres)) ** 2 + positions.variances, 0)
    log_variances = jnp.broadcast_to(jnp.log(variances), centres.shape)
    return Clusters(jnp.log(chosen.sum(0) + 1), centres, log_variances)
