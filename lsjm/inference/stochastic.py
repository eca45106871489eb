"""Preconditioned stochastic gradient descent, for losses whose pair sums are sampled."""

from typing import Any, NamedTuple

from jaxtyping import Array, Float

from lsjm.inference.objective import Objective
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
