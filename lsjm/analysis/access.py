"""Reading any estimator's fit in one way: choosing a view, and averaging over draws."""

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from lsjm.inference.result import Fit
from lsjm.model.parameters import AttributeParameters, NetworkParameters
from lsjm.model.views import spell_out


def check_fit(fit: Any) -> None:
    if not isinstance(fit, Fit):
        raise TypeError(f"Expected a fit, such as lsjm.fit returns, not {type(fit).__name__}.")
    if fit.positions.ndim != (4 if fit.has_draws else 2):
        raise ValueError("This is a batch of fits. Map over it with jax.vmap.")


def view_numbers(fit: Fit, kind: type, view: int | None = None) -> list[int]:
    """The numbers of the fit's networks or tables, or of the one asked for."""
    check_fit(fit)
    numbers = [k for k, parameters in enumerate(fit.views) if isinstance(parameters, kind)]
    what = "attribute table" if kind is AttributeParameters else "network"
    if not numbers:
        raise ValueError(f"This fit has no {what}. Pass one to the estimator.")
    if view is not None and view not in numbers:
        raise ValueError(f"view={view!r} is not one of this fit's {what}s, which are {numbers}.")
    return numbers if view is None else [view]


def network_number(fit: Fit, view: int) -> int:
    """`view`, where 0 also means the first network of a fit that starts with a table."""
    return view_numbers(fit, NetworkParameters, view or None)[0]


def column_nodes(fit: Fit, view: int) -> Sequence[Hashable]:
    network: Any = fit.views[view]
    if network.column_positions is None:
        return fit.nodes
    return spell_out(network.column_labels, network.column_positions.shape[-2])


def _flat_draws(fit: Fit) -> tuple[Any, Callable[[Any], Fit]]:
    count = fit.positions.shape[0] * fit.positions.shape[1]
    draws = jax.tree.map(lambda x: x.reshape(count, *x.shape[2:]), (fit.positions, fit.views))
    return draws, lambda one: dataclasses.replace(
        fit, positions=one[0], views=one[1], has_draws=False
    )


def map_draws(function: Callable[[Fit], Any], fit: Fit) -> Any:
    """A function's value at each draw, with the chains end to end."""
    draws, as_fit = _flat_draws(fit)
    return jax.lax.map(lambda one: function(as_fit(one)), draws)


def average(function: Callable[[Fit], Array], fit: Fit) -> Array:
    """A function of a fit, or its mean over the draws, holding one value at a time."""
    if not fit.has_draws:
        return function(fit)
    draws, as_fit = _flat_draws(fit)
    first = function(as_fit(jax.tree.map(lambda x: x[0], draws)))
    total, _ = jax.lax.scan(
        lambda total, one: (total + (function(as_fit(one)) - first), None),
        jnp.zeros_like(first),
        draws,
    )
    return first + total / len(draws[0])


def one_draw(fit: Fit, rng: np.random.Generator) -> Fit:
    """A random draw as a fit of its own. Other fits are returned as they are."""
    if not fit.has_draws:
        return fit
    index = tuple(rng.integers(fit.positions.shape[:2]))
    positions, views = jax.tree.map(lambda x: np.asarray(x)[index], (fit.positions, fit.views))
    return dataclasses.replace(fit, positions=positions, views=views, has_draws=False)


def summarized(fit: Fit) -> Fit:
    """Draws reduced to their means and the positions' covariances. Other fits stay as they are."""
    if not fit.has_draws:
        return fit
    positions, views = jax.tree.map(lambda x: x.mean((0, 1)), (fit.positions, fit.views))
    centred = (fit.positions - positions).reshape(-1, *positions.shape)
    covariances = jnp.einsum("sni,snj->nij", centred, centred, precision="highest") / len(centred)
    return dataclasses.replace(
        fit, positions=positions, views=views, covariances=covariances, has_draws=False
    )


def position_covariances(fit: Fit) -> Array:
    """The posterior's, or a point estimate's sampling covariances, or else zeros."""
    known = (
        getattr(fit.views[0].variances, "positions", None)
        if fit.covariances is None
        else fit.covariances
    )
    return jnp.zeros((*fit.positions.shape, fit.dim)) if known is None else known
