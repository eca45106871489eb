"""Putting views over one list of nodes, by label."""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from lsjm.data.labels import find, locate, plain, show
from lsjm.data.layout import coordinates, floats, renumber, scatter_rows, sparse_cells
from lsjm.data.whole_numbers import as_fitted, decide_columns
from lsjm.model.cells import Dense
from lsjm.model.pytree import replace
from lsjm.model.views import Attributes, Labels, Network, View


def check_views(views: Sequence[Any]) -> None:
    if not views:
        raise TypeError("Give at least one view: lsjm.network(...) or lsjm.attributes(...).")
    for view in views:
        if not isinstance(view, Network | Attributes):
            raise TypeError(
                f"Expected a view, not {type(view).__name__}. Wrap the data in lsjm.network(...) "
                "or lsjm.attributes(...), and pass several views as separate arguments."
            )


def join(views: Sequence[View], fit: Any = None) -> tuple[tuple[View, ...], Labels]:
    """The views over the union of their nodes, in order of first appearance, and those labels.

    A node that a view lacks is unobserved there. Undecided columns are decided, as they were
    in an earlier `fit` if there is one.
    """
    check_views(views)
    views = [*map(as_fitted, views, fitted := getattr(fit, "views", ())), *views[len(fitted) :]]
    if any(view.labels is None for view in views):
        _check_unlabelled(views)
        return decide_columns(views), None
    nodes = tuple(views[0].nodes)
    for view in views[1:]:
        if view.labels != nodes:
            new = find(view.nodes, nodes) < 0
            _check_strangers(views[0], view, nodes, new)
            nodes += tuple(label for label, is_new in zip(view.nodes, new) if is_new)
    joined = [places_of(view, nodes) for view in views]
    shared = np.bincount(np.concatenate(joined)) > 1
    for number, places in enumerate(joined):
        if len(views) > 1 and not shared[places].any():
            other = views[0 if number else 1]
            raise ValueError(
                f"View {number} shares no node label with the others: it has "
                f"{show(views[number].nodes)}, against {show(other.nodes)}. Name the column that "
                "holds the labels, or list them, with nodes=."
            )
    return decide_columns([move(x, places, nodes) for x, places in zip(views, joined)]), nodes


def _check_strangers(first: View, view: View, nodes: Sequence[Hashable], new: np.ndarray) -> None:
    """Refuse a view's new nodes if they seem to be old ones, spelled or numbered another way."""
    if not new.any():
        return
    from lsjm.data.text import look_alikes

    strangers = [x for x, is_new in zip(view.nodes, new) if is_new]
    absent = [x for x, place in zip(nodes, find(nodes, view.nodes)) if place < 0]
    spelled = {x: str(x).lstrip("0") if str(x).isdigit() else x for x in (*absent, *strangers)}
    alike = set(look_alikes(list(spelled.values())))
    twins = [[x for x in side if spelled[x] in alike][:3] for side in (absent, strangers)]
    if all(twins):
        raise ValueError(
            f"One view has the nodes {show(twins[0])} and another {show(twins[1])}. Spell them "
            "alike, or list them all in nodes= if they are different nodes."
        )
    for table, other in ((first, view), (view, first)):
        lacking = absent if table is view else strangers
        for start, extra in ((1, 0), (0, table.n_nodes)):
            is_numbered = isinstance(table, Attributes) and set(table.nodes) == set(
                range(start, start + table.n_nodes)
            )
            if lacking == [extra] and is_numbered and table.n_nodes - extra not in other.nodes:
                raise ValueError(
                    "One view seems to number the nodes from 0, and another from 1, as R numbers "
                    f"rows. Renumber one, or give the table a row for node {extra}."
                )


def _check_unlabelled(views: Sequence[View]) -> None:
    for view in views:
        if plain(view.labels) is not None:
            raise ValueError(
                f"One view has node labels ({show(view.nodes)}) and another has none, so its rows "
                "could only be matched by position. Label them with nodes=, for example "
                "lsjm.attributes(values, nodes=net.nodes) if they are in the network's order."
            )
    sizes = [view.n_nodes for view in views]
    if len(set(sizes)) > 1:
        raise ValueError(
            f"The views have different numbers of nodes ({show(sizes)}) and no labels to match "
            "them by. Give each the same rows, or label them with nodes=."
        )


def places_of(view: View, nodes: Sequence[Hashable]) -> np.ndarray:
    """Where each of a view's nodes is in `nodes`, or −1."""
    return np.arange(len(nodes)) if view.nodes == nodes else find(view.nodes, nodes)


def move(view: View, places: np.ndarray, nodes: Sequence[Hashable]) -> Any:
    """The view over `nodes`, given where each of its own nodes is among them."""
    size, labels = len(nodes), None if isinstance(nodes, range) else tuple(nodes)
    if np.array_equal(places, np.arange(size)):
        return dataclasses.replace(view, labels=labels)
    if view.origin is not None and view.origin.rows is None:
        view = replace(view, origin=view.origin._replace(rows=view.nodes))
    square = isinstance(view, Network) and not view.two_mode
    view = dataclasses.replace(
        view, cells=renumber(view.cells, places, size, square), labels=labels
    )
    if not isinstance(view, Network) or view.covariates is None:
        return view
    covariates = scatter_rows(view.covariates, places, size, np.nan, 1)
    covariates = scatter_rows(covariates, places, size, np.nan, 2) if square else covariates
    return dataclasses.replace(view, covariates=floats(covariates))


def match(view: View, labels: Labels, n_nodes: int) -> Any:
    """The view over the nodes of a fit, which must include all of its own."""
    nodes: Sequence[Hashable] = range(n_nodes) if labels is None else labels
    if view.labels is None and (plain(labels) is not None or view.n_nodes != n_nodes):
        raise ValueError(
            f"The view has {view.n_nodes:,} unlabelled nodes, and the fit has {show(nodes)}. "
            "Label the view's rows with nodes=."
        )
    places = places_of(view, nodes)
    if (places < 0).any():
        unknown = [label for label, place in zip(view.nodes, places) if place < 0]
        raise ValueError(f"The fit does not have the nodes {show(unknown)}. See lsjm.place_nodes.")
    return move(view, places, nodes)


def match_columns(view: Network, nodes: Sequence[Hashable]) -> Network:
    """A two-mode network over a fit's second set of nodes, which must include all of its own."""
    if view.column_labels is None and view.cells.shape[1] != len(nodes):
        raise ValueError(
            f"The network has {view.cells.shape[1]} unlabelled columns, not {len(nodes)}."
        )
    if view.column_labels in (None, nodes):
        return view
    places, size, cells = locate(view.column_nodes, nodes), len(nodes), view.cells
    if isinstance(cells, Dense):
        cells = Dense(floats(scatter_rows(cells.values, places, size, np.nan, 1)))
    else:
        listed, has_row, has_column = coordinates(cells)
        has_column = scatter_rows(has_column, places, size, False)
        cells = sparse_cells(
            listed._replace(columns=places[listed.columns]), has_row, has_column, False
        )
        cells = replace(cells, zero_share=view.cells.zero_share)  # type: ignore[union-attr]
    if view.covariates is not None:
        view = replace(
            view, covariates=floats(scatter_rows(view.covariates, places, size, np.nan, 2))
        )
    return replace(view, cells=cells, column_labels=None if isinstance(nodes, range) else nodes)


def without_labels(view: View) -> View:
    """The view with nothing in its structure but sizes and families, for the compile cache."""
    extra = (
        {"covariate_names": None}
        if isinstance(view, Network)
        else {"levels": None, "undecided": ()}
    )
    return replace(view, labels=None, column_labels=None, origin=None, **extra)
