"""The log-likelihood of data under a fit."""

import dataclasses
from typing import Any

from jaxtyping import Array, Float

from lsjm.analysis.access import check_fit, column_nodes, map_draws
from lsjm.data.join import check_views, match, match_columns
from lsjm.data.whole_numbers import as_fitted
from lsjm.estimators.shell import bare, prepare
from lsjm.inference.compiling import by_fit, tiered_jit
from lsjm.inference.result import Fit
from lsjm.model.likelihood import attribute_log_likelihood, network_log_likelihood
from lsjm.model.views import Attributes, Network, View


def matched_views(fit: Fit, views: tuple[View, ...], first: int = 0) -> tuple[Any, ...]:
    """The views over the fit's nodes, checked against `fit.views[first:]`."""
    check_fit(fit)
    check_views(views)
    if first < 0 or first + len(views) > len(fit.views):
        raise ValueError(f"The fit has only {len(fit.views)} views. Pass them in the fit's order.")
    matched = []
    for number, view in enumerate(views, first):
        if isinstance(view, Network) and view.two_mode and hasattr(fit.views[number], "geometry"):
            view = match_columns(view, column_nodes(fit, number))
        view = as_fitted(view, fit.views[number])
        check_same_variables(view, fit.views[number], number)
        matched.append(match(view, fit.labels, fit.n_nodes))
    return tuple(matched)


def check_same_variables(view: View, parameters: Any, number: int) -> None:
    fields = (
        ("kinds", "levels")
        if isinstance(view, Attributes)
        else ("kind", "directed", "covariate_names")
    )
    for field in (*fields, "column_labels"):
        ours, theirs = getattr(view, field), getattr(parameters, field, ...)
        if ours != theirs and not (field == "column_labels" and None in (ours, theirs)):
            cause = (
                "is of another type" if theirs is ... else f"has other {field.replace('_', ' ')}"
            )
            raise ValueError(
                f"This view {cause} than view {number} of the fit. Pass the views in the fit's "
                "order, read with the same columns, families= and directed=."
            )


@tiered_jit(by_fit, static_argnums=2)
def _total(fit: Fit, views: tuple[Any, ...], first: int) -> Array:
    def of_one(one: Fit) -> Any:
        terms: Any = {Attributes: attribute_log_likelihood, Network: network_log_likelihood}
        parts = zip(views, one.views[first:])
        return sum(terms[type(view)](one.positions, fitted, view) for view, fitted in parts)

    return map_draws(of_one, fit).reshape(fit.positions.shape[:2]) if fit.has_draws else of_one(fit)


def log_likelihood(fit: Fit, *views: View, view: int = 0) -> Float[Array, "..."]:
    """The log-probability of the observed data, which `jax.grad` can differentiate.

    An undirected pair counts once, and normalising constants are included. Draws give a value
    each. The sum is exact, so it takes time in proportion to the number of pairs.

    Args:
        fit: any estimator's, or a simulation's truth.
        views: data for `fit.views[view]` and those after it.

    Example:
        >>> import lsjm
        >>> sim = lsjm.simulate.joint(0, n_nodes=100, dim=2, n_attributes=50)
        >>> fit = lsjm.fit_mle(sim.network, dim=2)
        >>> bool(log_likelihood(fit, sim.network) > log_likelihood(sim.truth, sim.network))
        True
    """
    prepared = prepare(matched_views(fit, views, view), sampled=False)
    return _total(dataclasses.replace(bare(fit), covariates=None), prepared, view)
