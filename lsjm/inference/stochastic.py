"""Preconditioned stochastic gradient descent, for losses whose pair sums are sampled."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lsjm.inference.driver import Report
from lsjm.inference.objective import Objective, precondition, resample
from lsjm.inference.result import Fit, Info
from lsjm.model.pytree import pytree, static


class State(NamedTuple):
    parameters: Any
    velocity: Any
    metric: Any
    key: Array


@pytree
class Stochastic:
    objective: Objective
    tolerance: Float[Array, ""]
    steps: int = static()
