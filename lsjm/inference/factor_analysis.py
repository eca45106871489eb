"""Factor analysis of real columns with missing cells, by EM."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lsjm.inference.driver import Report
from lsjm.inference.identify import axis_signs
from lsjm.inference.result import Fit, Info
from lsjm.inference.starts import principal_components
from lsjm.model.blocks import Block
from lsjm.model.cells import map_values
from lsjm.model.kernel import multiply, observed_sums
from lsjm.model.linalg import apply, beside, invert, matmul, pack_outer, unpack
from lsjm.model.parameters import AttributeParameters, Gaussians
from lsjm.model.pytree import pytree, static

LEAST_NOISE = 1e-3
"""The smallest share of a column's variance that is left to noise."""


class Model(NamedTuple):
    columns: Float[Array, "columns dim+1"]
    """`[Λ, μ]`"""
    noise: Float[Array, " columns"]


class State(NamedTuple):
    model: Model
    """The last model that was checked."""
    loss: Array
    updated: Model
    """Its EM update."""
    trial: Model
    """The update with momentum, which is checked next."""
    run: Array
    """The number of steps since the momentum was last dropped."""


@pytree
class FactorAnalysis:
    """`x_i = μ + Λ z_i + ε`, with `z_i ~ N(0, I)` and `ε ~ N(0, Ψ)` for a diagonal Ψ.

    EM alone can take thousands of steps. Each M step here also refits the factors' mean and
    covariance and folds them into the loadings (Liu, Rubin and Wu, 1998), and steps carry
    momentum for as long as the likelihood rises.
    """

    block: Block
    units: Any
    tolerance: Float[Array, ""]
    dim: int = static()

    def expect(self, model: Model) -> tuple[Gaussians, Array]:
        """Each node's posterior, and the negative marginal log-likelihood."""
        (columns, noise), block = model, self.block
        gram = unpack(
            observed_sums(self.block.cells, of_columns=pack_outer(columns) / noise[:, None])[0]
        )
        products = multiply(block.cells, of_columns=columns / noise[:, None])[0]
        pulls = products[:, :-1] - gram[:, :-1, -1]
        covariances, log_determinants = invert(gram[:, :-1, :-1] + jnp.eye(self.dim))
        means = apply(covariances, pulls)
        squares = multiply(map_values(block.cells, jnp.square), of_columns=1 / noise[:, None])[0][
            :, 0
        ]
        misfit = squares - 2 * products[:, -1] + gram[:, -1, -1] - jnp.sum(means * pulls, 1)
        constant = jnp.sum(block.count * jnp.log(2 * jnp.pi * noise * self.units["scale"] ** 2))
        return Gaussians(means, covariances), (jnp.sum(misfit + log_determinants) + constant) / 2

    def maximize(self, posterior: Gaussians) -> Model:
        means, covariances = posterior
        design, (first, second) = beside(means, 1.0), jnp.triu_indices(self.dim + 1)
        moments = (
            pack_outer(design) + jnp.pad(covariances, ((0, 0), (0, 1), (0, 1)))[:, first, second]
        )
        gram = unpack(observed_sums(self.block.cells, of_rows=moments)[1]) + 1e-6 * jnp.eye(
            self.dim + 1
        )
        products = multiply(self.block.cells, of_rows=design)[1]
        columns = apply(invert(gram)[0], products)
        residuals = self.block.statistics[:, 0] - jnp.sum(columns * products, 1)
        noise = jnp.where(self.block.count > 0, residuals / jnp.maximum(self.block.count, 1), 1)
        centre = means.mean(0)
        spread = matmul((means - centre).T, means - centre) / len(means) + covariances.mean(0)
        loadings = matmul(columns[:, :-1], jnp.linalg.cholesky(spread))
        intercepts = columns[:, -1] + matmul(columns[:, :-1], centre)
        return Model(beside(loadings, intercepts), jnp.maximum(noise, LEAST_NOISE))

    def start(self, key: Array, attempt: Array) -> State:
        means = principal_components((self.block,), self.dim, key, attempt)
        covariances = jnp.broadcast_to(0.1 * jnp.eye(self.dim), (len(means), self.dim, self.dim))
        model = self.maximize(Gaussians(means, covariances))
        return State(model, jnp.array(jnp.inf), model, model, jnp.zeros(()))

    def step(self, state: State, index: Array) -> tuple[State, Report]:
        posterior, loss = self.expect(state.trial)
        updated = self.maximize(posterior)
        momentum = state.run / (state.run + 3)
        ahead = jax.tree.map(lambda new, old: new + momentum * (new - old), updated, state.updated)
        ahead = ahead._replace(
            noise=jnp.maximum(ahead.noise, jnp.maximum(updated.noise / 2, LEAST_NOISE))
        )
        # The loss stops resolving gains long before the parameters settle, so they are watched.
        moved = jnp.abs(beside(*updated) - beside(*state.trial)).max()
        forward = State(state.trial, jnp.minimum(loss, state.loss), updated, ahead, state.run + 1)
        back = state._replace(trial=state.updated, run=jnp.zeros(()))
        accepted = (loss <= state.loss + 30 * jnp.finfo(loss.dtype).eps * jnp.abs(loss)) | (
            state.run == 0
        )
        state = jax.tree.map(partial(jnp.where, accepted), forward, back)
        return state, Report(state.loss, jnp.where(accepted, moved / self.tolerance, jnp.inf))

    def finish(self, state: State, info: Info) -> Fit:
        columns, noise = state.model
        loadings = columns[:, :-1]
        axes = jnp.linalg.eigh(matmul(loadings.T, loadings / noise[:, None]))[1][:, ::-1]
        posterior = self.expect(state.model)[0]
        axes *= axis_signs(matmul(posterior.means, axes))
        posterior = Gaussians(
            matmul(posterior.means, axes), matmul(axes.T, matmul(posterior.covariances, axes))
        )
        table = AttributeParameters(
            columns[:, -1],
            matmul(loadings, axes).T,
            (self.block.kind,) * len(noise),
            shape=jnp.log(noise)[:, None],
            posterior=posterior,
            **self.units,
        )
        return Fit(
            posterior.means,
            (table,),
            posterior.covariances,
            info.negated(),
            method="fit_factor_analysis",
        )
