"""Projected gradient descent: Algorithm 1 of Zhang, Xu and Zhu (2022), and their one step."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lsjm.inference.driver import Report
from lsjm.inference.inner_product import InnerProductLoss, Point
from lsjm.inference.result import Fit, Info, Status
from lsjm.model.linalg import beside, matmul, unpack
from lsjm.model.pytree import pytree

NEWTON_STEPS = 6
"""Enough to refit a column from its last fit. A separable one would never settle."""


class State(NamedTuple):
    point: Point
    rates: Float[Array, " dim+1"]
    """`[η_Z, ..., η_Z, η_α]`"""
    previous: Point
    gradient: Float[Array, "nodes dim+1"]
    """The gradient at `previous`."""
    change: Float[Array, ""]
    """The loss at `previous`, less the loss at the start."""


def _node_gradient(loss: InnerProductLoss, point: Point) -> Array:
    """`−[2 R Z + λ (Y − f′(H)) Bᵀ, 2 R 1]` plus the ridge's, with the first part centred."""
    return jax.grad(lambda nodes: loss.loss(point._replace(nodes=nodes)))(point.nodes)


@pytree
class ProjectedGradient:
    """A gradient step in Z and α, a regression for each attribute, and centring.

    The step sizes are `η / ‖Z⁰‖²` in the spectral norm and `η / 2n`. A step that raises the loss
    is taken again at half the size. The change is judged from the slopes at its two ends, which
    costs nothing, where the loss itself would double the time of a step.
    """

    objective: InnerProductLoss
    tolerance: Float[Array, ""]
    step_size: Float[Array, ""]

    def start(self, key: Array, attempt: Array) -> State:
        point = self.objective.regress(self.objective.initial(key, attempt))
        n_nodes, dim = point.positions.shape
        norm = jnp.linalg.eigvalsh(matmul(point.positions.T, point.positions))[-1]
        rates = self.step_size / jnp.append(jnp.full(dim, jnp.maximum(norm, 1)), 2 * n_nodes)
        return State(point, rates, point, jnp.zeros_like(point.nodes), jnp.zeros(()))

    def step(self, state: State, index: Array) -> tuple[State, Report]:
        gradient = _node_gradient(self.objective, state.point)
        move = state.point.nodes - state.previous.nodes
        rise = jnp.sum((state.gradient + gradient) * move) / 2
        # Slopes can miss a rise on a long move, as the likelihood is linear far from the data.
        accepted = (rise <= 0) & (jnp.max(jnp.abs(move)) < 5) | (index == 0)
        point, gradient = jax.tree.map(
            lambda new, old: jnp.where(accepted, new, old),
            (state.point, gradient),
            (state.previous, state.gradient),
        )
        rates = jnp.where(accepted, state.rates, state.rates / 2)
        change = jnp.where(accepted, state.change + rise, state.change)
        moved = self.objective.regress(
            point._replace(nodes=point.nodes - rates * gradient), NEWTON_STEPS
        )
        slack = jnp.sum(rates * gradient**2) / (self.tolerance * self.objective.n_nodes)
        return State(moved, rates, point, gradient, change), Report(
            change + 0 * gradient.sum(), slack
        )

    def finish(self, state: State, info: Info) -> Fit:
        loss = self.objective.loss(state.point)
        # Step k reported the change up to the point that it started from, so shift by one.
        gradient = _node_gradient(self.objective, state.point)
        last = jnp.sum((state.gradient + gradient) * (state.point.nodes - state.previous.nodes)) / 2
        assert info.trace is not None
        trace = jnp.append(info.trace[1:], jnp.nan) + (loss - state.change - last)
        trace = trace.at[jnp.maximum(info.steps - 1, 0)].set(loss)
        return self.objective.result(state.point, info._replace(objective=loss, trace=trace))


def one_step(loss: InnerProductLoss, step_size: Array | None, key: Array) -> Fit:
    """`Z + η [(1 − λ̃) R Z + λ̃ (Y − f′(H)) Bᵀ]` with `λ̃ = λ / (λ + 2)`, from `loss.init`."""
    assert loss.init is not None
    point = loss.regress(loss.initial(key, jnp.array(0)))
    gradient = _node_gradient(loss, point)[:, :-1] / (loss.weight + 2)
    if step_size is None:
        blocks = unpack(loss.node_information(point)[0])[:, :-1, :-1]
        curvature = jnp.linalg.eigvalsh(blocks.mean(0))[-1]
        steepest = jnp.sqrt(jnp.sum(blocks**2, (1, 2))).max()
        # A Newton step for the typical node, unless that would overshoot for the stiffest.
        step_size = (loss.weight + 2) / (
            jnp.maximum(curvature, steepest / 2) + 2 * loss.ridge + 1e-6
        )
    point = point._replace(nodes=beside(point.positions - step_size * gradient, point.nodes[:, -1]))
    point = loss.regress(point)
    value = loss.loss(point)
    status = jnp.where(jnp.isfinite(value), int(Status.CONVERGED), int(Status.NOT_FINITE))
    return loss.result(point, Info(status, jnp.array(1), value))
