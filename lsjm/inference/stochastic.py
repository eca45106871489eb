"""Annealed Adam, for losses whose pair sums are sampled."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from lsjm.inference.driver import Report
from lsjm.inference.objective import Objective, resample
from lsjm.inference.result import Fit, Info
from lsjm.model.pytree import pytree, static

RATE = 0.15
LEAST_STEPS = 50
"""A shorter schedule cannot settle, so it ends as not converged."""


def default_steps(n_nodes: int) -> int:
    """The largest networks average out more noise in each step, and pay most for one."""
    return round(min(max(40_000 / n_nodes**0.5, 80), 400))


class State(NamedTuple):
    parameters: Any
    optimizer: Any
    key: Array


@pytree
class Stochastic:
    """Each step draws a fresh sample. The rate rises briefly, and falls to zero at `steps`."""

    objective: Objective
    steps: int = static()

    @property
    def optimizer(self) -> Any:
        import optax

        warm_up = self.steps // 20
        # A few steps at the full rate would only shake a resumed fit out of its optimum.
        is_resumed = getattr(self.objective, "init", None) is not None
        peak = RATE * min(self.steps / LEAST_STEPS, 1) if is_resumed else RATE
        rate = optax.warmup_cosine_decay_schedule(peak / 5, peak, warm_up, self.steps + 1)
        return optax.adam(rate, b1=0.7, b2=0.8)

    def start(self, key: Array, attempt: Array) -> State:
        parameters = self.objective.initial(key, attempt)
        return State(parameters, self.optimizer.init(parameters), key)

    def step(self, state: State, index: Array) -> tuple[State, Report]:
        objective = resample(self.objective, jax.random.fold_in(state.key, index))
        loss, gradient = jax.value_and_grad(objective.loss)(state.parameters)
        updates, optimizer = self.optimizer.update(gradient, state.optimizer)
        rates = objective.rates(state.parameters)
        parameters = jax.tree.map(lambda x, r, dx: x + r * dx, state.parameters, rates, updates)
        done = index + 1 >= max(self.steps, LEAST_STEPS)
        slack = jnp.where(done, 0, jnp.inf).astype(loss.dtype)
        return State(parameters, optimizer, state.key), Report(loss, slack)

    def finish(self, state: State, info: Info) -> Fit:
        return self.objective.result(state.parameters, info)
