"""Direct dependence of each attribute on the others and on neighbours, for imputation."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from lsjm.inference.driver import final_state
from lsjm.inference.lbfgs import Lbfgs
from lsjm.inference.objective import Objective
from lsjm.model.blocks import by_family
from lsjm.model.families import Kind
from lsjm.model.linalg import matmul, sum_all
from lsjm.model.pytree import pytree, static

TOLERANCE, MAX_STEPS = 1e-4, 100
OWN_VARIANCE = 0.04
"""The prior variance of a response's coefficient of a clue, around that of all responses."""
CORE, SLOPE, TAIL = 0.2, 2.0, 3.0
"""The prior on other coefficients is normal within CORE, then Laplace, and past TAIL a power."""


class Evidence(NamedTuple):
    """What is known about some rows' responses, without any response's own value."""

    offsets: Float[Array, "rows responses"]
    """The latent model's predictors."""
    clues: Float[Array, "clues rows responses"]
    """Summaries that mean the same for every response, such as its mean among neighbours."""
    inputs: Float[Array, "rows inputs"]
    """The node's responses and its neighbours' means."""


class Coefficients(NamedTuple):
    intercepts: Float[Array, " responses"]
    common: Float[Array, "clues 1"]
    own: Float[Array, "clues responses"]
    direct: Float[Array, "inputs responses"]

    def predictors(self, evidence: Evidence) -> Float[Array, "rows responses"]:
        clues = jnp.sum((self.common + self.own)[:, None] * evidence.clues, 0)
        return evidence.offsets + self.intercepts + clues + matmul(evidence.inputs, self.direct)


@pytree
class Dependence(Objective):
    """One penalised regression for each response, on top of the latent predictors.

    Most coefficients are near zero, and a few, as between columns that exclude each other, are
    very large. Hence the heavy tails of their prior.
    """

    evidence: Evidence
    values: Float[Array, "rows responses"]
    weights: Float[Array, "rows responses"]
    """Zero where unobserved, and otherwise one over the dispersion."""
    allowed: Bool[Array, "inputs responses"]
    """False where an input comes from the response's own column."""
    shape: Float[Array, "responses shape"]
    kinds: tuple[Kind, ...] = static()

    @property
    def n_nodes(self) -> int:
        return len(self.values)

    def initial(self, key: Array, attempt: Array) -> Coefficients:
        own = jnp.zeros_like(self.evidence.clues[:, 0])
        return Coefficients(own[0], own[:, :1], own, jnp.zeros(self.allowed.shape))

    def masked(self, point: Coefficients) -> Coefficients:
        return point._replace(direct=point.direct * self.allowed)

    def loss(self, point: Coefficients) -> Array:
        eta = self.masked(point).predictors(self.evidence)
        cumulants = by_family(self.kinds, lambda f, x, s: f.cumulant(x, s), eta, self.shape)
        loss = sum_all(self.weights * (cumulants - self.values * eta))
        loss += (jnp.sum(point.intercepts**2) + jnp.sum(point.common**2)) / 2
        loss += jnp.sum(point.own**2) / (2 * OWN_VARIANCE)
        sizes = jnp.sqrt(point.direct**2 + CORE**2)
        return loss + SLOPE * TAIL * jnp.sum(jnp.log((TAIL + sizes) / (TAIL + CORE)))

    def metric(self, point: Coefficients) -> Coefficients:
        eta = self.masked(point).predictors(self.evidence)
        curvature = by_family(self.kinds, lambda f, x, s: f.curvature(x, s), eta, self.shape)
        curvature *= self.weights > 0
        own = jnp.sum(curvature * self.evidence.clues**2, 1)
        prior = SLOPE / jnp.sqrt(point.direct**2 + CORE**2)
        return Coefficients(
            1 / (curvature.sum(0) + 1),
            1 / (own.sum(1, keepdims=True) + 1),
            1 / (own + 1 / OWN_VARIANCE),
            1 / (matmul(self.evidence.inputs.T**2, curvature) + prior),
        )


def regress_on_evidence(objective: Dependence) -> Coefficients:
    solver = Lbfgs(objective, jnp.asarray(TOLERANCE))
    return objective.masked(final_state(solver, jax.random.key(0), MAX_STEPS).parameters)
