"""The one result type, shared by every estimator."""

import dataclasses
import enum
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from lsjm.model.parameters import Gaussians, Parameters
from lsjm.model.pytree import is_traced, pytree, static
from lsjm.model.views import Labels, spell_out

IN_USE = 0.01
"""A dimension is in use if it adds this much variance to some view's predictor."""

BY_NODE = (
    "positions",
    "covariances",
    "memberships",
    "sender_effects",
    "receiver_effects",
    "node_effects",
    "sender_cross",
    "receiver_cross",
)
"""The fields of a fit and its views that have a row for each node."""


class Status(enum.IntEnum):
    """How a fit ended. `fit.info.status` holds one of these as an integer."""

    CONVERGED = 0
    MAX_STEPS = 1
    NOT_FINITE = 2
    NOT_POSITIVE_DEFINITE = 3
    NOT_MIXED = 4
    UNBOUNDED = 5


class Diagnostics(NamedTuple):
    """How well chains mixed, judged on aligned positions and the views' own parameters."""

    r_hat: Float[Array, ""]
    """The largest split R-hat."""
    min_ess: Float[Array, ""]
    median_ess: Float[Array, ""]
    diverging: Bool[Array, "chains draws"]


class Info(NamedTuple):
    """How the estimator ran.

    `objective` is in the estimator's own terms: a loss for `fit_pgd` and `fit_mle`, and a bound
    or log-density, where higher is better, for the others. `trace` holds its value after each
    step, and NaN past the last, or each chain's log-density at each draw.
    """

    status: Int[Array, ""]
    steps: Int[Array, ""]
    objective: Float[Array, ""]
    trace: Float[Array, " max_steps"] | None = None
    diagnostics: Diagnostics | None = None
    unobserved: Int[Array, " views"] | None = None
    """How many of the nodes each view said nothing about."""

    @property
    def converged(self) -> Bool[Array, ""]:
        return self.status == int(Status.CONVERGED)

    def negated(self) -> "Info":
        """Solvers minimise, so a bound is reported through this."""
        return self._replace(objective=-self.objective, trace=-self.trace)  # type: ignore[operator]


class Mixture(NamedTuple):
    """A Gaussian mixture prior on the positions, with one diagonal covariance for each cluster."""

    weights: Float[Array, " clusters"]
    means: Float[Array, "clusters dim"]
    variances: Float[Array, "clusters dim"]


@pytree
class Fit:
    """A fitted latent space model.

    For posterior draws, `positions` and the arrays in `views` start with the axes (chains, draws).

    Attributes:
        positions: Z, a row for each of `nodes`.
        covariances: the posterior covariance of each position, or None for a point estimate.
        views: the parameters of each view, in the order given to the estimator.
        memberships: each node's probability of being in each cluster, if there are clusters.
        covariates: each view's pair covariates, which predictions need.
        prior_variance: σ², the variance of each coordinate before any data.
        sampled: whether sums over non-edges were estimated from a sample.
    """

    positions: Float[Array, "nodes dim"]
    views: tuple[Parameters, ...]
    covariances: Float[Array, "nodes dim dim"] | None = None
    info: Info = None  # type: ignore[assignment]
    memberships: Float[Array, "nodes clusters"] | None = None
    mixture: Mixture | None = None
    covariates: tuple[Array | None, ...] | None = None
    prior_variance: Float[Array, ""] | float = 1.0
    method: str = static(default="given")
    sampled: bool = static(default=False)
    has_draws: bool = static(default=False)
    labels: Labels = static(default=None)

    @property
    def n_nodes(self) -> int:
        return self.positions.shape[-2]

    @property
    def dim(self) -> int:
        return self.positions.shape[-1]

    @property
    def nodes(self) -> Sequence[Hashable]:
        return spell_out(self.labels, self.n_nodes)

    @property
    def dims_in_use(self) -> Any:
        """How many dimensions some view draws on. They come first in `positions`."""
        if self.views[0].relevance is None:
            return self.dim
        relevance = jnp.stack([view.relevance for view in self.views])  # type: ignore[misc]
        return jnp.sum(relevance.max(0) > IN_USE, axis=-1)

    def take(self, rows: Any) -> "Fit":
        """The fit for some of its nodes, given by their row numbers or a mask."""
        rows = np.arange(self.n_nodes)[np.asarray(rows) if np.size(rows) else []].reshape(-1)
        axis = 2 if self.has_draws else 0

        def cut(array: Any) -> Any:
            xp: Any = jnp if is_traced(array) else np
            return None if array is None else jax.device_put(xp.take(xp.asarray(array), rows, axis))

        def cut_fields(holder: Any, keep: tuple[str, ...]) -> dict[str, Any]:
            return {
                n: cut(getattr(holder, n)) for n in BY_NODE if hasattr(holder, n) and n not in keep
            }

        def cut_view(view: Any) -> Any:
            two_mode = getattr(view, "column_positions", None) is not None
            keep = ("receiver_effects", "receiver_cross") if two_mode else ()
            fields = cut_fields(view, (*keep, *("node_effects",) * hasattr(view, "geometry")))
            if view.variances is not None:
                fields["variances"] = view.variances._replace(**cut_fields(view.variances, keep))
            if view.posterior is not None:
                means, spread = view.posterior
                fields["posterior"] = Gaussians(
                    cut(means), cut(spread) if spread.ndim == 3 else spread
                )
            return dataclasses.replace(view, **fields)

        def cut_pairs(view: Any, pairs: Any) -> Any:
            if pairs is None:
                return None
            return (
                pairs[:, rows] if view.column_positions is not None else pairs[:, rows][:, :, rows]
            )

        return dataclasses.replace(
            self,
            **cut_fields(self, ()),
            views=tuple(map(cut_view, self.views)),
            covariates=self.covariates and tuple(map(cut_pairs, self.views, self.covariates)),
            labels=tuple(map(self.nodes.__getitem__, rows.tolist())),
        )

    # Presentation needs labels and pandas, which this layer does not import until asked.

    def __repr__(self) -> str:
        from lsjm.report.summary import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from lsjm.report.summary import as_html

        return as_html(self)

    def to_frame(self, view: int | None = None) -> Any:
        """A labelled data frame of the nodes or, given `view`, of that view's own parameters."""
        from lsjm.report.frames import to_frame

        return to_frame(self, view)

    def to_arviz(self) -> Any:
        """Posterior draws for ArviZ, with the node labels as coordinates."""
        from lsjm.report.export import to_arviz

        return to_arviz(self)
