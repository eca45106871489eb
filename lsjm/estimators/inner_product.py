"""Point estimates of the joint inner-product model (Zhang, Xu and Zhu, 2022)."""

import dataclasses
from typing import Any, NamedTuple

from jaxtyping import Array

from lsjm.data.join import check_views, join
from lsjm.data.keys import as_key
from lsjm.data.labels import find, show
from lsjm.estimators.shell import (
    check_dim,
    check_init,
    fastest_solver,
    label,
    number,
    prepare,
    run,
    step_limit,
)
from lsjm.inference.compiling import by_fit, tiered_jit
from lsjm.inference.driver import Plan, Solver
from lsjm.inference.inner_product import InnerProductLoss
from lsjm.inference.optax_solver import OptaxSolver
from lsjm.inference.pgd import ProjectedGradient, one_step
from lsjm.inference.result import Fit
from lsjm.model.views import Attributes, Labels, Network


class _Build(NamedTuple):
    method: str
    dim: int
    max_steps: int
    optimizer: Any = None

    def __call__(self, views: Any, init: Fit | None, settings: dict[str, Any]) -> Solver:
        loss = InnerProductLoss.of(views, init, settings, self.dim, self.method)
        if self.method == "fit_pgd":
            return ProjectedGradient(loss, settings["tolerance"], settings["step_size"])
        if self.optimizer is not None:
            return OptaxSolver(loss, settings["tolerance"], self.optimizer)
        return fastest_solver(loss, settings["tolerance"], self.max_steps)


def _joined(
    net: Network, att: Attributes | None, method: str, init: Any = None
) -> tuple[Any, Labels]:
    views = (net,) if att is None else (net, att)
    check_views(views)
    if not isinstance(net, Network) or isinstance(att, Network):
        raise TypeError(f"{method} takes a network and then a table. lsjm.fit takes any views.")
    if net.directed:
        raise ValueError(
            f"{method} models undirected networks, and this one is directed. Use lsjm.fit or "
            "lsjm.fit_lsm, or make the ties symmetric and pass directed=False to lsjm.network."
        )
    if net.two_mode or net.covariates is not None:
        raise ValueError(f"{method} has no pair covariates or two-mode networks. Use lsjm.fit.")
    if att is not None and net.labels is not None and att.labels not in (None, net.labels):
        absent = [node for node, row in zip(net.nodes, find(net.nodes, att.nodes)) if row < 0]
        if absent:
            raise ValueError(
                f"The attribute table has no row for the nodes {show(absent)}; its labels are "
                f"{show(att.nodes)}. Correct the labels or add rows of NaN, or use lsjm.fit."
            )
    return join(views, init)


def _estimate(
    build: _Build,
    views: Any,
    labels: Labels,
    init: Fit | None,
    key: Any,
    progress: Any,
    **given: Any,
) -> Fit:
    dim = check_dim(build.dim, views[0].n_nodes)
    init = _checked_init(init, views, labels, dim)
    prepared = prepare(views, given.pop("sampled"))
    steps = step_limit(build.max_steps, prepared, least=0)
    build = build._replace(max_steps=steps)
    settings = {name: number(value, name) for name, value in given.items()}
    return label(run(Plan(build, steps), (prepared, init, settings), key, progress), views, labels)


def _checked_init(init: Fit | None, views: Any, labels: Labels, dim: int) -> Fit | None:
    init = check_init(init, views, labels, dim)
    if init is None:
        return None
    if getattr(init.views[0], "geometry", None) != "inner_product":
        raise ValueError(f"Start from a fit of the inner-product model, not of {init.method}.")
    return dataclasses.replace(init, views=init.views[: len(views)])


def fit_pgd(
    net: Network,
    att: Attributes | None = None,
    *,
    dim: int,
    weight: float = 2.0,
    ridge: float = 1.0,
    standardize: bool = True,
    step_size: float = 0.2,
    max_steps: int = 20_000,
    tolerance: float = 1e-6,
    init: Fit | None = None,
    key: Array | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fit the joint inner-product model by the paper's projected gradient descent, Algorithm 1.

    `fit_mle` reaches the same estimate in far fewer steps, and describes the other arguments.

    Args:
        step_size: η. It is halved whenever a step would raise the loss, so none diverges.

    Example:
        >>> import lsjm
        >>> sim = lsjm.simulate.joint(0, n_nodes=100, dim=2, n_attributes=50)
        >>> fit = fit_pgd(sim.network, sim.attributes, dim=2)
        >>> bool(lsjm.gram_error(fit.positions, sim.truth.positions) < 0.3)
        True
    """
    return _estimate(
        _Build("fit_pgd", dim, max_steps),
        *_joined(net, att, "fit_pgd", init),
        init,
        key,
        progress,
        sampled=False,
        weight=weight,
        ridge=ridge,
        standardize=standardize,
        tolerance=tolerance,
        step_size=number(step_size, "step_size", positive=True),
    )


def fit_mle(
    net: Network,
    att: Attributes | None = None,
    *,
    dim: int,
    weight: float = 2.0,
    ridge: float = 1.0,
    standardize: bool = True,
    optimizer: Any = None,
    max_steps: int | None = None,
    tolerance: float = 1e-5,
    sampled: bool | None = None,
    init: Fit | None = None,
    key: Array | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fit the joint inner-product model by penalised maximum likelihood.

    Ties follow `logit P(A_ij) = α_i + α_j + z_i·z_j`, and attributes `g(E Y) = 1γᵀ + Z B`. The
    positions come back centred, with `ZᵀZ` diagonal and decreasing.

    Args:
        net: an undirected network.
        att: attributes of its nodes, matched by label.
        dim: the number of latent dimensions.
        weight: λ, the attributes' weight. 2 is the plain joint likelihood, and 0 the network alone.
        ridge: the precision of a normal prior on Z, B and the centred α. 0 is the paper's
            estimator, which does not exist when a node has no ties or a column is separable.
            The fit then warns, with the status UNBOUNDED.
        standardize: take each real column's variance as its noise variance, so that its unit does
            not matter. False takes 1 in the column's own unit, as the paper does.
        optimizer: an optax optimiser to use in place of preconditioned L-BFGS.
        max_steps: the most steps, each of which is about one pass over the data.
        tolerance: stop when steps gain less than this for each node.
        sampled: estimate the sum over non-edges by sampling. By default, large sparse views are.
        init: an earlier fit to resume from, in place of the spectral start.
        key: for the start and the sampling.
        progress: show a progress bar. By default, fits that take over three seconds do.

    Example:
        >>> import lsjm
        >>> sim = lsjm.simulate.joint(0, n_nodes=100, dim=2, n_attributes=50)
        >>> fit = fit_mle(sim.network, sim.attributes, dim=2)
        >>> fit.positions.shape, fit.views[1].loadings.shape, bool(fit.info.converged)
        ((100, 2), (2, 50), True)
    """
    return _estimate(
        _Build("fit_mle", dim, max_steps, optimizer),  # type: ignore[arg-type]
        *_joined(net, att, "fit_mle", init),
        init,
        key,
        progress,
        sampled=sampled,
        weight=weight,
        ridge=ridge,
        standardize=standardize,
        tolerance=tolerance,
    )


@tiered_jit(by_fit)
def _one_step(views: Any, init: Fit, settings: Any, step_size: Any, key: Array) -> Fit:
    loss = InnerProductLoss.of(views, init, settings, init.dim, "one_step_update")
    return one_step(loss, step_size, key)


def one_step_update(
    fit: Fit,
    net: Network,
    att: Attributes,
    *,
    weight: float = 2.0,
    ridge: float = 1.0,
    standardize: bool = True,
    step_size: float | None = None,
) -> Fit:
    """Improve a network-only estimate by one gradient step that also uses the attributes.

    The positions become `Z + η [(1 − λ̃) R Z + λ̃ (Y − f′(H)) Bᵀ]`, less the ridge's pull, where
    `λ̃ = λ / (λ + 2)` and B comes from regressing the attributes on Z. `step_size` is η, and by
    default a Newton step for the typical node.

    Example:
        >>> import lsjm
        >>> sim = lsjm.simulate.joint(0, n_nodes=100, dim=2, n_attributes=50)
        >>> before = lsjm.fit_mle(sim.network, dim=2)
        >>> after = one_step_update(before, sim.network, sim.attributes)
        >>> errors = [lsjm.gram_error(f.positions, sim.truth.positions) for f in (before, after)]
        >>> bool(errors[1] < errors[0])
        True
    """
    views, labels = _joined(net, att, "one_step_update")
    init = _checked_init(fit, views[:1], labels, fit.dim)
    given = {"weight": weight, "ridge": ridge, "standardize": standardize}
    settings = {name: number(value, name) for name, value in given.items()}
    size = None if step_size is None else number(step_size, "step_size")
    return label(
        _one_step(prepare(views, False), init, settings, size, as_key(None)), views, labels
    )
