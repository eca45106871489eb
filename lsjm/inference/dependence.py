"""Direct dependence of each attribute on the others and on neighbours, for imputation."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from lsjm.inference.objective import Objective
from lsjm.inference.result import Fit, Info
from lsjm.model.blocks import group_responses
from lsjm.model.families import Kind
from lsjm.model.linalg import matmul
from lsjm.model.pytree import pytree, static

H = dict(direct=(0.3, 1.0), neighbours=(0.3, 1.0), own=0.2, sym=0.5)


class Evidence(NamedTuple):
    """What is known about some rows' responses, without any response's own value."""

    offsets: Float[Array, "rows responses"]
    """The latent model's predictors."""
    own: Float[Array, "clues rows responses"]
    """Summaries of the same response at other nodes."""
    direct: Float[Array, "rows inputs"]
    neighbours: Float[Array, "rows inputs"]


class Coefficients(NamedTuple):
    intercepts: Float[Array, " responses"]
    common: Float[Array, "clues 1"]
    own: Float[Array, "clues responses"]
    direct: Float[Array, "inputs responses"]
    neighbours: Float[Array, "inputs responses"]

    def predictors(self, evidence: Evidence) -> Float[Array, "rows responses"]:
        own = jnp.sum((self.common + self.own)[:, None] * evidence.own, 0)
        others = matmul(evidence.direct, self.direct) + matmul(evidence.neighbours, self.neighbours)
        return evidence.offsets + self.intercepts + own + others


def by_family(name: str, kinds: tuple[Kind, ...], eta: Array, shape: Array) -> Array:
    """A family's method at each response's predictors, over the family's dispersion if it is one."""
    result = eta
    for kind, responses in group_responses(kinds).items():
        index: Any = slice(None) if len(responses) == eta.shape[-1] else np.array(responses)
        own = shape[index, : kind.family.shape_size(kind.levels)]
        result = result.at[..., index].set(getattr(kind.family, name)(eta[..., index], own))
    return result


def _heavy_tails(values: Array, scale: float, power: float) -> Array:
    """Most coefficients are near zero, and a few, such as between exclusive columns, are large."""
    return power * jnp.sum(jnp.sqrt(values**2 + scale**2))


@pytree
class Dependence(Objective):
    """One penalised regression for each response, on top of the latent predictors."""

    evidence: Evidence
    values: Float[Array, "rows responses"]
    weights: Float[Array, "rows responses"]
    """Zero where unobserved, and otherwise one over the dispersion."""
    allowed: Bool[Array, "inputs responses"]
    """False where an input comes from the response's own column."""
    inputs: Array
    shape: Float[Array, "responses shape"]
    h: Any
    kinds: tuple[Kind, ...] = static()

    @property
    def n_nodes(self) -> int:
        return len(self.values)

    def initial(self, key: Array, attempt: Array) -> Coefficients:
        own, direct = jnp.zeros_like(self.evidence.own[:, 0]), jnp.zeros(self.allowed.shape)
        return Coefficients(own[0], own[:, :1], own, direct, direct)

    def _masked(self, point: Coefficients) -> Coefficients:
        return point._replace(direct=point.direct * self.allowed)

    def loss(self, point: Coefficients) -> Array:
        h = self.h
        eta = self._masked(point).predictors(self.evidence)
        cumulants = by_family("cumulant", self.kinds, eta, self.shape)
        loss = jnp.sum(self.weights * (cumulants - self.values * eta))
        loss += (jnp.sum(point.intercepts**2) + jnp.sum(point.common**2)) / 2
        loss += jnp.sum(point.own**2) / (2 * h["own"] ** 2)
        square = point.direct[:, self.inputs]
        loss += h["sym"] * jnp.sum((square - square.T) ** 2) / 4
        for values, (scale, power, tail) in ((point.direct, h["direct"]), (point.neighbours, h["neighbours"])):
            loss += power * tail * jnp.sum(jnp.log1p(jnp.sqrt(values**2 + scale**2) / tail))
        return loss

    def metric(self, point: Coefficients) -> Coefficients:
        h = self.h
        eta = self._masked(point).predictors(self.evidence)
        curvature = (self.weights > 0) * by_family("curvature", self.kinds, eta, self.shape)
        own = jnp.sum(curvature * self.evidence.own**2, 1)

        def of(design: Array, values: Array, prior: Any) -> Array:
            return 1 / (matmul(design.T**2, curvature) + prior[1] / jnp.sqrt(values**2 + prior[0] ** 2))

        return Coefficients(
            1 / (curvature.sum(0) + 1),
            1 / (own.sum(1, keepdims=True) + 1),
            1 / (own + 1 / h["own"] ** 2),
            of(self.evidence.direct, point.direct, h["direct"]),
            of(self.evidence.neighbours, point.neighbours, h["neighbours"]),
        )

    def result(self, point: Coefficients, info: Info) -> Fit:
        """The coefficients travel in the place of a view's parameters."""
        coefficients: Any = self._masked(point)
        return Fit(coefficients.direct, (coefficients,), info=info)
