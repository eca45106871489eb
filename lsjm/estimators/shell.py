"""What every estimator does before and after its compiled part."""

import math
import numbers
import warnings
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from lsjm.data.join import without_labels
from lsjm.data.keys import as_key
from lsjm.data.labels import locate, show
from lsjm.data.layout import (
    EXACT_CELLS,
    choose_layout,
    floats,
    namespace,
    unobserved_nodes,
    worth_sampling,
)
from lsjm.estimators.progress import progress_bar
from lsjm.inference.compiling import LIGHT, under_trace
from lsjm.inference.driver import Plan, Solver, solve, solve_in_stages
from lsjm.inference.lbfgs import Lbfgs
from lsjm.inference.objective import Objective, is_sampled
from lsjm.inference.result import Fit, Status
from lsjm.inference.stochastic import Stochastic, default_steps
from lsjm.model.geometries import GEOMETRIES
from lsjm.model.parameters import NetworkParameters
from lsjm.model.pytree import is_traced, replace
from lsjm.model.views import Labels, Network, View, spell_out

SMALL_FIT_CELLS = 2**14
"""Fits of at most this many cells spend nearly all of a first call on compiling."""
LONG_FIT_CELLS = 2**22
"""Fits of more cells than this run in stages, with a progress bar and room for interrupts."""

ADVICE = {
    Status.MAX_STEPS: "it was still improving after {steps} steps. Raise max_steps=, or resume it "
    "with init=",
    Status.NOT_FINITE: "its objective is not finite. Check the data for values outside their "
    "family's range, and lower the learning rate if you set one",
    Status.NOT_POSITIVE_DEFINITE: "a merged precision is not positive definite",
    Status.UNBOUNDED: "the estimate runs off to infinity, so it depends on where it stopped. "
    "Some node's ties, or some column, can be fitted perfectly. Raise ridge=, or lower dim=",
    Status.NOT_MIXED: "the chains disagree or diverged; see its summary. Raise num_warmup= and "
    "num_samples=",
}


class ConvergenceWarning(RuntimeWarning):
    """A fit stopped before it converged. `fit.info.status` says how."""


def check_count(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < least:
        raise ValueError(f"{name} must be a whole number from {least} up, not {value!r}.")
    return int(value)


def check_dim(dim: Any, n_nodes: int) -> int:
    if check_count(dim, "dim") >= n_nodes:
        raise ValueError(
            f"dim={dim} is too large for {n_nodes} nodes. Choose a dim below the number of nodes."
        )
    return int(dim)


def check_geometry(geometry: str) -> str:
    """One of the geometries that have no parameters of their own."""
    known = [name for name in GEOMETRIES if name != "learned"]
    if geometry not in known:
        raise ValueError(f"Unknown geometry {geometry!r}. Use one of {show(known, 9)}.")
    return geometry


def number(value: Any, name: str, *, positive: bool = False, signed: bool = False) -> Any:
    """A setting as a traced float, so that changing it compiles nothing."""
    if is_traced(value):
        return floats(value)
    if not math.isfinite(value) or (not signed and (value <= 0 if positive else value < 0)):
        limit = "" if signed else " above 0" if positive else " from 0 up"
        raise ValueError(f"{name} must be a finite number{limit}, not {value!r}.")
    return np.asarray(value, jax.dtypes.canonicalize_dtype(float))


def prepare(
    views: Sequence[View], sampled: bool | None, exact_cells: int = EXACT_CELLS
) -> tuple[View, ...]:
    """Joined views in their fastest layout and without labels, ready for compiled code."""
    choices = [sampled] * len(views)
    if sampled is None:
        # Once one view makes the loss noisy, there is no reason to sum any sparse one exactly.
        noisy = any(worth_sampling(view.cells, exact_cells) for view in views)
        choices = [noisy and worth_sampling(view.cells, 0) for view in views]
    return tuple(without_labels(choose_layout(view, bool(x))) for view, x in zip(views, choices))


def bare(fit: Fit) -> Fit:
    """A fit's parameters alone, so that its labels and history stay out of the compile cache."""
    views: Any = fit.views
    views = tuple(
        replace(view, column_labels=None, **{_other_labels(view): None}) for view in views
    )
    return replace(fit, views=views, info=None, labels=None)


def _other_labels(parameters: Any) -> str:
    return "covariate_names" if isinstance(parameters, NetworkParameters) else "levels"


def check_init(init: Fit | None, views: Sequence[View], labels: Labels, dim: int) -> Fit | None:
    """An earlier fit, in this fit's node order."""
    if init is None:
        return None
    n_nodes = views[0].n_nodes
    if not isinstance(init, Fit) or init.positions.shape != (n_nodes, dim):
        found = init.positions.shape if isinstance(init, Fit) else type(init).__name__
        raise ValueError(f"init= must be a fit with {n_nodes} nodes and dim={dim}, not {found}.")
    for view, parameters in zip(views, init.views):
        if getattr(view, "kinds", None) != getattr(parameters, "kinds", None):
            raise ValueError("init= was fitted to other views. Pass the same ones, in order.")
    if labels != init.labels:
        init = init.take(locate(spell_out(labels, n_nodes), init.nodes))
    # It may have been saved in the other precision.
    return jax.tree.map(floats, bare(init))


def step_limit(max_steps: int | None, prepared: Sequence[View], least: int = 1) -> int:
    if max_steps is None:
        return default_steps(prepared[0].n_nodes) if is_sampled(prepared) else 5000
    return check_count(max_steps, "max_steps", least)


def fastest_solver(objective: Objective, tolerance: Array, max_steps: int) -> Solver:
    return (
        Stochastic(objective, max_steps) if is_sampled(objective) else Lbfgs(objective, tolerance)
    )


def count_cells(views: Sequence[View]) -> int:
    return sum(math.prod(view.cells.shape) for view in views)


def run(plan: Plan, arguments: Any, key: Any, progress: bool | None = None) -> Fit:
    """Solve, where `arguments[0]` holds the prepared views."""
    key = as_key(key)
    for place, view in enumerate(arguments[0]):
        if (
            isinstance(view, Network)
            and not is_traced(view)
            and unobserved_nodes(view) == view.n_nodes
        ):
            raise ValueError(
                f"View {place} has no observed pair, so nothing says how dense it is. Leave it "
                "out, or write 0 for the pairs that have no tie."
            )
    size = count_cells(arguments[0])
    if size <= SMALL_FIT_CELLS:
        plan = plan._replace(effort=max(plan.effort, LIGHT))
    if is_traced((arguments, key)) or not (progress or size > LONG_FIT_CELLS) or under_trace():
        fit = solve(plan, arguments, key)
    else:
        total = plan.max_steps * plan.starts if is_sampled(arguments) else None
        with progress_bar(progress, total) as bar:
            fit = solve_in_stages(plan, arguments, key, bar.update)
    return replace(fit, sampled=is_sampled(arguments))


def label(fit: Fit, views: Sequence[View], labels: Labels) -> Fit:
    """Put the names back on a fit, and warn if it did not converge."""
    named = tuple(
        replace(
            parameters,
            column_labels=view.column_labels,
            **{_other_labels(parameters): getattr(view, _other_labels(parameters))},
        )
        for parameters, view in zip(fit.views, views)
    )
    covariates = tuple(view.covariates if isinstance(view, Network) else None for view in views)
    warn_unless_converged(fit)
    unobserved = namespace(views).stack([unobserved_nodes(view) for view in views])
    info = fit.info._replace(unobserved=jnp.asarray(unobserved))
    return replace(fit, views=named, labels=labels, covariates=covariates, info=info)


def warn_unless_converged(fit: Fit) -> None:
    if not is_traced(fit.info.status) and (status := Status(int(fit.info.status))):
        advice = ADVICE[status].format(steps=int(fit.info.steps))
        warnings.warn(f"{fit.method} did not converge: {advice}.", ConvergenceWarning, stacklevel=4)
