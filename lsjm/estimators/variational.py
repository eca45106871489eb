"""Variational fits of the squared-distance model, alone or merged over views."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from lsjm.data.join import check_views, join
from lsjm.data.labels import show
from lsjm.estimators.shell import (
    check_count,
    check_dim,
    check_init,
    fastest_solver,
    label,
    number,
    prepare,
    run,
    step_limit,
)
from lsjm.inference.compiling import tiered_jit
from lsjm.inference.driver import Plan, Solver
from lsjm.inference.factor_analysis import FactorAnalysis
from lsjm.inference.merge import merge
from lsjm.inference.objective import is_sampled
from lsjm.inference.result import Fit
from lsjm.inference.shared_covariance import JointBound, Priors
from lsjm.model.blocks import attribute_blocks
from lsjm.model.parameters import Gaussians
from lsjm.model.pytree import is_traced
from lsjm.model.views import Attributes, Network, View


class _Build(NamedTuple):
    method: str
    dim: int
    max_steps: int

    def __call__(self, views: Any, init: Fit | None, priors: Priors, tolerance: Array) -> Solver:
        bound = JointBound.of(views, init, priors, self.dim, self.method)
        return fastest_solver(bound, tolerance, self.max_steps)


def default_starts(n_nodes: int) -> int:
    """Small networks have the worst local optima, and are the cheapest to start again."""
    if n_nodes <= 100:
        return min(1 + n_nodes // 4, 16)
    return 6 if n_nodes <= 500 else 2 if n_nodes <= 2000 else 1


def checked_priors(**given: float) -> Priors:
    if unknown := set(given) - set(Priors._fields):
        raise TypeError(f"Unknown argument {show(unknown)}. The priors are {show(Priors._fields)}.")
    mean, variance, position_variance = Priors(**given)
    return Priors(
        number(mean, "intercept_mean", signed=True),
        number(variance, "intercept_variance", positive=True),
        number(position_variance, "position_variance", positive=True),
    )


def _fit_jointly(
    method: str,
    views: Any,
    dim: int = 2,
    key: Any = None,
    *,
    starts: int | None = None,
    max_steps: int | None = None,
    tolerance: float = 1e-6,
    sampled: bool | None = None,
    init: Fit | None = None,
    progress: bool | None = None,
    **given: float,
) -> Fit:
    priors = checked_priors(**given)
    views, labels = join(views, init)
    networks = [view for view in views if isinstance(view, Network)]
    if any(view.two_mode or view.family != "bernoulli" for view in networks):
        raise ValueError(f"{method} models binary ties within one set of nodes. Use lsjm.fit.")
    n_nodes, prepared = views[0].n_nodes, prepare(views, sampled)
    dim = check_dim(dim, n_nodes)
    if starts is None:
        starts = (
            default_starts(n_nodes) if init is None and networks and not is_sampled(prepared) else 1
        )
    max_steps = step_limit(max_steps, prepared)
    build = _Build(method, dim, max_steps)
    arguments = (
        prepared,
        check_init(init, views, labels, dim),
        priors,
        number(tolerance, "tolerance"),
    )
    plan = Plan(build, max_steps, check_count(starts, "starts"), trial_slack=1000.0)
    return label(run(plan, arguments, key, progress), views, labels)


def fit_lsjm(*views: View, dim: int = 2, key: Array | None = None, **options: Any) -> Fit:
    """Fit the latent space joint model: binary networks and tables that share their positions.

    Each network has `logit P(y_ij) = α − |z_i − z_j|² + β·x_ij`, and each table is a factor model.
    `fit.views[k].posterior` is view k's own posterior, and `merge_posteriors` of these is the
    fit's. Views are joined by label, and a node that a view lacks is unobserved there.
    `fit.info.trace` is the bound after each step, which never falls.

    Args:
        views: networks, directed or not, and attribute tables.
        dim: the number of latent dimensions.
        key: for the starts and the sampling.
        **options: the priors `intercept_mean=0`, `intercept_variance=2` and `position_variance=1`;
            `starts`, of which the best is kept; and `max_steps`, `tolerance`, `sampled`, `init`
            and `progress` as in `fit_mle`.

    Example:
        >>> import lsjm
        >>> sim = lsjm.simulate.lsjm(0, n_nodes=40, intercepts=(1.0, 0.0))
        >>> fit = fit_lsjm(*sim.views)
        >>> merged = merge_posteriors(*(view.posterior for view in fit.views))
        >>> bool(jnp.allclose(merged.means, fit.positions, atol=1e-4))
        True
    """
    return _fit_jointly("fit_lsjm", views, dim, key, **options)


def fit_lsm(net: Network, *, dim: int = 2, key: Array | None = None, **options: Any) -> Fit:
    """Fit the variational latent space model to one binary network: `fit_lsjm` with one view.

    An undirected pair counts once. Reading a symmetric matrix with `directed=True` counts it
    twice, as Gollini and Murphy (2016) do.

    Example:
        >>> import lsjm
        >>> fit = fit_lsm(lsjm.datasets.karate().network)
        >>> fit.positions.shape, fit.covariances.shape
        ((34, 2), (34, 2, 2))
    """
    if isinstance(net, Attributes):
        raise TypeError("fit_lsm takes a network. Use fit_factor_analysis or fit_lsjm for a table.")
    return _fit_jointly("fit_lsm", (net,), dim, key, **options)


class _BuildFactors(NamedTuple):
    dim: int

    def __call__(self, views: Any, tolerance: Array) -> Solver:
        (table,) = views
        units = {"center": table.center, "scale": table.scale}
        return FactorAnalysis(*attribute_blocks(table), units, tolerance, self.dim)  # type: ignore[call-arg, arg-type]


def fit_factor_analysis(
    att: Attributes,
    *,
    dim: int,
    key: Array | None = None,
    max_steps: int = 5000,
    tolerance: float = 1e-5,
    progress: bool | None = None,
) -> Fit:
    """Fit `x_i = μ + Λ z_i + ε` by EM, using each node's observed cells.

    `fit.views[0]` has `loadings`, in standard deviations of the columns, and `noise_variances`.
    With columns that are not Gaussian this is latent trait analysis, by the bound of `fit_lsjm`.

    Args:
        tolerance: stop when no standardised parameter moves further than this.

    Example:
        >>> import lsjm
        >>> sim = lsjm.simulate.factor_analysis(0, n_nodes=300, dim=2, n_attributes=8)
        >>> fit_factor_analysis(sim.attributes, dim=2).views[0].loadings.shape
        (2, 8)
    """
    check_views((att,))
    if not isinstance(att, Attributes):
        raise TypeError("fit_factor_analysis takes a table. Use fit_lsm for a network.")
    if check_dim(dim, att.n_nodes) > sum(kind.width for kind in att.kinds):
        raise ValueError(f"dim={dim} is more than the {att.n_attributes} columns. Choose fewer.")
    if set(att.families) != {"gaussian"}:
        options: Any = {"max_steps": max_steps, "tolerance": tolerance / 10, "progress": progress}
        return _fit_jointly("fit_factor_analysis", (att,), dim, key, sampled=False, **options)
    plan = Plan(_BuildFactors(dim), check_count(max_steps, "max_steps"))
    arguments = prepare((att,), sampled=False), number(tolerance, "tolerance")
    return label(run(plan, arguments, key, progress), (att,), att.labels)


_merge = tiered_jit()(merge)


def merge_posteriors(*posteriors: Gaussians, prior_variance: Array | float = 1.0) -> Gaussians:
    """Merge Gaussian posteriors from independent sources, counting their common prior once.

    `Σ̄ = [Σ_k Σ_k⁻¹ − (K − 1) I/σ²]⁻¹` and `m̄_i = Σ̄ Σ_k Σ_k⁻¹ m_ik`. The sources must share their
    axes, as those within one fit do. If a precision is not positive definite this raises an error
    or, under a trace, gives NaN.

    Args:
        posteriors: pairs of means (n, d) and covariances, either (d, d) or (n, d, d).
        prior_variance: σ².

    Example:
        >>> one = Gaussians(jnp.array([[3.0]]), jnp.array([[0.5]]))
        >>> merge_posteriors(one, one).means.tolist()
        [[4.0]]
    """
    given = [Gaussians(*(jnp.asarray(part, float) for part in each)) for each in posteriors]
    shape = given[0].means.shape if given else ()
    for means, covariances in given or [(jnp.zeros(()),) * 2]:  # type: ignore[list-item]
        if (
            not shape
            or means.shape != shape
            or covariances.shape not in (shape[-1:] * 2, (*shape, shape[-1]))
        ):
            raise ValueError(
                "Give each posterior as its own argument, as means (n, d) and covariances (d, d) "
                f"or (n, d, d) for the same nodes, not {means.shape} and {covariances.shape}."
            )
    merged = _merge(given, number(prior_variance, "prior_variance", positive=True))
    if not is_traced(merged) and not np.isfinite(merged.covariances).all():
        raise ValueError(
            "The merged precision is not positive definite. Each covariance must be positive "
            "definite and no wider than the prior; check prior_variance=."
        )
    return merged
