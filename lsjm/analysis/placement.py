"""Placing new nodes in a fitted space."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from lsjm.analysis.access import check_fit, column_nodes, position_covariances, summarized
from lsjm.data.join import check_views, match_columns, move, places_of
from lsjm.data.keys import as_key
from lsjm.data.labels import find, locate, plain, show
from lsjm.data.layout import floats, in_own_unit, to_scipy
from lsjm.estimators.shell import bare, number, warn_unless_converged
from lsjm.inference.clusters import log_joint
from lsjm.inference.compiling import FULL, LEAST, LIGHT
from lsjm.inference.driver import Plan, Solver, solve
from lsjm.inference.lbfgs import Lbfgs
from lsjm.inference.new_nodes import NewNodes, Sighting
from lsjm.inference.result import Fit
from lsjm.inference.shrinkage import Normals
from lsjm.model.blocks import attribute_blocks, network_block
from lsjm.model.cells import Dense, check_dense_size
from lsjm.model.parameters import NetworkParameters
from lsjm.model.pytree import replace
from lsjm.model.views import Attributes, Network, View, spell_out


def _build(fit: Fit, data: Any, tolerance: Any) -> Solver:
    n_old = fit.n_nodes

    def sighting(view: Any, seen: Any, among_new: bool) -> Sighting:
        if seen is None:
            return Sighting()
        quasi = view.shape is not None and view.shape.shape[-1] > 0
        if not isinstance(view, NetworkParameters):
            table = Attributes(Dense(seen), view.center, view.scale, view.kinds)
            return Sighting(attribute_blocks(table, quasi))

        def block(values: Any, covariates: Any) -> Any:
            one: Any = 1.0
            return network_block(
                Network(Dense(values), one, one, covariates, view.kind, True), quasi
            )

        (values, covariates), *incoming = seen
        if view.column_positions is None:
            partner, own = jnp.arange(values.shape[1]) - n_old, jnp.arange(len(values))[:, None]
            counted = (partner < 0) | (among_new & ((partner > own) | view.directed))
            values = jnp.where(counted, values, jnp.nan)
        return Sighting((block(values, covariates),), tuple(block(*each) for each in incoming))

    every, old = (tuple(sighting(*x, flag) for x in zip(fit.views, data)) for flag in (True, False))
    return Lbfgs(NewNodes(fit, position_covariances(fit), every, old), tolerance)


def place_nodes(fit: Fit, *views: View | None) -> Fit:
    """Add nodes to a fit from their attributes, their ties or both, without refitting.

    The result has the old nodes unchanged and then the new ones, with covariances, and works in
    every function that takes a fit. Posterior draws are first reduced to their means.

    Args:
        fit: any estimator's.
        views: data that include the new nodes. The k-th network goes with the fit's k-th network,
            and likewise for tables; None skips one of the fit's views. An old node that a network
            lacks is unobserved there, so give an edge list all the nodes with `nodes=`.

    Example:
        >>> import lsjm, pandas as pd
        >>> fit = lsjm.fit_mle(*lsjm.datasets.karate(), dim=2)
        >>> placed = place_nodes(fit, lsjm.attributes(pd.DataFrame({"club": ["Officer"]}, ["new"])))
        >>> officer, instructor = lsjm.predict_links(placed, [("new", 33), ("new", 0)])
        >>> bool(officer > instructor)
        True
    """
    check_fit(fit)
    check_views([view for view in views if view is not None])
    fit, given = summarized(fit), _by_view(fit, views)
    nodes = tuple(fit.nodes)
    for view in given.values():
        if view.labels is None and (plain(fit.labels) is not None or view.n_nodes <= fit.n_nodes):
            raise ValueError("The new nodes have no labels. Give them some with nodes=.")
        nodes += tuple(x for x, place in zip(view.nodes, find(view.nodes, nodes)) if place < 0)
    if len(nodes) == fit.n_nodes:
        raise ValueError("The fit already has all these nodes. Give the new ones their own labels.")
    data: list[Any] = [None] * len(fit.views)
    covariates = [_grown(fit, k, len(nodes)) for k in range(len(fit.views))]
    for k, view in given.items():
        if isinstance(view, Attributes):
            data[k] = _cells(view, fit.views[k], nodes[fit.n_nodes :])
        else:
            data[k] = _ties(move(view, places_of(view, nodes), nodes), fit, k, covariates[k])
    core = replace(bare(fit), covariates=None, memberships=None)
    arguments = core, jax.tree.map(floats, data), number(1e-5, "tolerance")
    cells = (len(nodes) - fit.n_nodes) * len(nodes)
    effort = LEAST if cells <= 2**12 else LIGHT if len(nodes) <= 2000 else FULL
    placed: Any = solve(Plan(_build, 500, effort=effort), arguments, as_key(None))
    warn_unless_converged(replace(placed, method="place_nodes"))
    names = ("column_labels", "covariate_names", "levels")
    named = tuple(
        replace(new, **{name: getattr(old, name) for name in names if hasattr(old, name)})
        for new, old in zip(placed.views, fit.views)
    )
    placed = replace(
        placed, views=named, labels=nodes, covariates=jax.tree.map(floats, tuple(covariates))
    )
    placed = replace(placed, info=fit.info)
    if fit.mixture is None:
        return placed
    positions = Normals.of(placed.positions, jnp.diagonal(placed.covariances, axis1=1, axis2=2))
    return replace(placed, memberships=jax.nn.softmax(log_joint(positions, fit.mixture)))


def _by_view(fit: Fit, views: Sequence[View | None]) -> dict[int, View]:
    free = list(range(len(fit.views)))
    given: dict[int, View] = {}
    for view in views:
        alike = (
            k
            for k in free
            if isinstance(fit.views[k], NetworkParameters) == isinstance(view, Network)
        )
        number = next(iter(free) if view is None else alike, None)
        if number is None:
            raise ValueError(f"The fit has no view left for this {type(view).__name__}.")
        free.remove(number)
        given |= {} if view is None else {number: view}
    return given


def _grown(fit: Fit, view: int, size: int) -> Any:
    """A view's pair covariates, with room for the new nodes' unknown ones."""
    old: Any = fit.covariates and fit.covariates[view]
    if old is None:
        return None
    extra = (0, size - fit.n_nodes)
    square = getattr(fit.views[view], "column_positions", None) is None
    return np.pad(old, ((0, 0), extra, extra if square else (0, 0)), constant_values=np.nan)


def _ties(net: Network, fit: Fit, view: int, covariates: Any) -> list[Any]:
    """The new nodes' rows and, if directed, their columns. Fills in their `covariates`."""
    fitted: Any = fit.views[view]
    if net.family != fitted.kind.name or (net.directed, net.two_mode) != (
        fitted.directed,
        fitted.column_positions is not None,
    ):
        raise ValueError(
            f"Read the ties like view {view}'s: the same family=, directed= and two_mode=."
        )
    if (net.covariates is None) != (
        covariates is None
    ) or net.covariate_names != fitted.covariate_names:
        raise ValueError(f"The ties need the same pair covariates as view {view} of the fit.")
    if net.kind.levels > fitted.kind.levels:
        raise ValueError(f"The ties have ranks above {fitted.kind.levels - 1}, the fit's highest.")
    net = match_columns(net, column_nodes(fit, view)) if net.two_mode else net
    n_old, (n_rows, n_columns) = fit.n_nodes, net.cells.shape
    check_dense_size((n_rows - n_old, n_columns), "The new nodes' ties", "Place them in batches.")
    values, missing = to_scipy(net.cells)
    present = [
        np.asarray(getattr(net.cells, f"has_{x}", np.ones(size, bool)))
        for x, size in (("row", n_rows), ("column", n_columns))
    ]

    def part(rows: slice, columns: slice) -> tuple[np.ndarray, Any]:
        seen = (
            present[0][rows, None] & present[1][columns] & (missing[rows, columns].toarray() == 0)
        )
        if not net.two_mode:
            seen &= np.arange(n_rows)[rows, None] != np.arange(n_columns)[columns]
        own = values[rows, columns].toarray() * float(net.scale) + float(net.center)
        stored = np.where(seen, (own - float(fitted.center)) / float(fitted.scale), np.nan)
        known = None if covariates is None else np.asarray(net.covariates)[:, rows, columns]
        return stored, known

    new, old = slice(n_old, None), slice(n_old)
    parts = [part(new, slice(None)), *[part(old, new) for _ in range(net.directed)]]
    if covariates is not None:
        covariates[:, new] = parts[0][1]
        if not net.two_mode:
            covariates[:, old, new] = np.asarray(net.covariates)[:, old, new]
    return parts


def _cells(table: Attributes, fitted: Any, nodes: Sequence[Any]) -> np.ndarray:
    """The new rows as the fit's table stored its own. A few rows may have been read otherwise."""
    names = spell_out(fitted.column_labels, len(fitted.kinds))
    if table.column_labels is None and table.n_attributes != len(names):
        raise ValueError(f"The table has {table.n_attributes} unnamed columns, not {len(names)}.")
    places = (
        range(len(names)) if table.column_labels is None else locate(table.columns, names, "column")
    )
    rows = find(nodes, table.nodes)
    values = np.where(rows[:, None] >= 0, in_own_unit(table)[rows], np.nan)
    cells = np.full((len(nodes), len(names)), np.nan)
    for own, (column, place) in enumerate(zip(values.T, places)):
        seen, kind = ~np.isnan(column), fitted.kinds[place]
        ours, theirs = table.levels and table.levels[own], fitted.levels and fitted.levels[place]
        found: Any = column[seen] if kind.family.has_unit else np.round(column[seen], 3)
        found = [ours[int(code)] for code in found] if ours else found
        found = locate(found, theirs, f"{names[place]!r} level") if theirs else np.asarray(found)
        if found.dtype.kind not in "fib" or not (
            kind.levels or kind.family.contains(found * 1.0).all()
        ):
            raise ValueError(
                f"Column {names[place]!r} is {kind.name} in the fit, but has {show(found)}."
            )
        cells[seen, place] = found
    return (cells - np.asarray(fitted.center)) / np.asarray(fitted.scale)
