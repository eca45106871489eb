"""Any optax optimiser as a solver."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lsjm.inference.driver import Report
from lsjm.inference.objective import Objective, resample
from lsjm.inference.result import Fit, Info
from lsjm.model.pytree import pytree, static


class State(NamedTuple):
    parameters: Any
    optimizer: Any
    key: Array
    previous: Array
    movement: Array
    """A running mean of the size of recent changes in the loss."""


@pytree
class OptaxSolver:
    """It stops when steps change the loss by less than `tolerance` for each node."""

    objective: Objective
    tolerance: Float[Array, ""]
    optimizer: Any = static()

    def start(self, key: Array, attempt: Array) -> State:
        parameters = self.objective.initial(key, attempt)
        unknown = jnp.asarray(float(self.objective.n_nodes))
        return State(parameters, self.optimizer.init(parameters), key, jnp.zeros(()), unknown)

    def step(self, state: State, index: Array) -> tuple[State, Report]:
        import optax

        loss_of = resample(self.objective, jax.random.fold_in(state.key, index)).loss
        loss, gradient = jax.value_and_grad(loss_of)(state.parameters)
        updates, optimizer = optax.with_extra_args_support(self.optimizer).update(
            gradient, state.optimizer, state.parameters, value=loss, grad=gradient, value_fn=loss_of
        )
        change = jnp.where(index == 0, state.movement, jnp.abs(loss - state.previous))
        movement = 0.7 * state.movement + 0.3 * change
        slack = movement / (self.tolerance * self.objective.n_nodes)
        parameters = optax.apply_updates(state.parameters, updates)
        return State(parameters, optimizer, state.key, loss, movement), Report(loss, slack)

    def finish(self, state: State, info: Info) -> Fit:
        return self.objective.result(state.parameters, info)
