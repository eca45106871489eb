"""Hiding part of a view, to test a fit on what it has not seen."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from lsjm.data.cell_sets import among, cell_set, filled_with, hide
from lsjm.data.join import check_views
from lsjm.data.keys import host_generator
from lsjm.data.layout import (
    Coordinates,
    coordinates,
    fastest_layout,
    floats,
    in_own_unit,
    sparse_cells,
)
from lsjm.data.networks import with_cells
from lsjm.data.tables import store_table
from lsjm.model.cells import Dense, observed_counts
from lsjm.model.pytree import replace
from lsjm.model.views import Network, View, level_scores

LEAST_ZEROS = 2**18
"""Of a large view's zeros, so many are dealt out, or as many as it has other cells.

A few of them hold most of the predicted ties, so a smaller sample could not add those up.
"""


class Split(NamedTuple):
    """A view with some cells unobserved, and those cells by row and column number.

    Of a large sparse view's zeros, only a random sample is hidden. `weights` says how many
    cells each one stands for, and the zeros left in `train` count for that much less.
    """

    train: Any
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    @property
    def pairs(self) -> np.ndarray:
        """The cells as (m, 2) labels, for `predict_links`."""
        view = self.train
        names = view.nodes, view.column_nodes if isinstance(view, Network) else view.columns
        return np.column_stack(
            [
                index
                if isinstance(labels, range)
                else np.fromiter(labels, object, len(labels))[index]
                for labels, index in zip(names, (self.rows, self.columns))
            ]
        )


def hold_out(view: View, share: float = 0.1, *, key: Any = None) -> Split:
    """Hide a random share of a network's pairs or a table's cells.

    Both directions of an undirected pair go together. The result has `train`, the view to fit,
    and the hidden `pairs` with their `values`, on the scale of the predictions.

    Example:
        >>> import lsjm
        >>> split = hold_out(lsjm.datasets.karate().network, 0.1)
        >>> lsjm.predict_links(lsjm.fit_lsm(split.train), split.pairs).shape == split.values.shape
        True
    """
    check_views((view,))
    if not 0 < share < 1:
        raise ValueError(f"share must be between 0 and 1, such as 0.1, not {share!r}.")
    split = next(cell_splits(view, np.array([0, share]), host_generator(key)))
    for column, scores in ({} if isinstance(view, Network) else level_scores(view)).items():
        own = split.columns == column
        split.values[own] = scores[split.values[own].astype(int)]
    return split


def cell_splits(view: View, cuts: np.ndarray, rng: np.random.Generator) -> Iterator[Split]:
    """Shuffle the cells, and hide those between each two cuts in turn.

    Zeros and other values are dealt out separately, so that every fold has its share of ties.
    """
    cells, weights = observed_cells(view, rng)
    places = np.empty(len(weights))
    for group in (cells.values == 0, cells.values != 0):
        places[group] = (rng.permutation(group.sum()) + 0.5) / max(group.sum(), 1)
    for low, high in zip(cuts, cuts[1:]):
        chosen = (low <= places) & (places < high)
        held = cells.where(chosen)
        train = _without(view, held.rows, held.columns, None)
        if not _is_small(view):
            # The hidden zeros stand for many more, and the others count for that much less.
            zeros, hidden = weights[cells.values == 0].sum(), weights[chosen][held.values == 0]
            share = (zeros - hidden.sum()) / max(zeros - len(hidden), 1)
            earlier: Any = getattr(view.cells, "zero_share", None)
            share = floats(share * (1 if earlier is None else float(earlier)))
            train = replace(train, cells=replace(train.cells, zero_share=share))
        yield Split(train, *held, weights[chosen])


def node_splits(view: View, folds: int, rng: np.random.Generator) -> Iterator[Split]:
    """Hide all that a view says about each fold of the nodes in turn."""
    cells, weights = observed_cells(view, rng)
    fold_of = rng.permutation(view.n_nodes) % folds
    for fold in range(folds):
        gone = fold_of == fold
        chosen = gone[cells.rows] | (gone[cells.columns] if _is_square(view) else False)
        held = cells.where(chosen)
        yield Split(_without(view, held.rows, held.columns, gone), *held, weights[chosen])


def _is_square(view: View) -> bool:
    return isinstance(view, Network) and not view.two_mode


def _is_symmetric(view: View) -> bool:
    return isinstance(view, Network) and view.symmetric


def _is_small(view: View) -> bool:
    return isinstance(fastest_layout(view.cells), Dense)


def observed_cells(view: View, rng: np.random.Generator) -> tuple[Coordinates, np.ndarray]:
    """The observed cells, with an undirected pair once, and how many each stands for."""
    if _is_small(view):
        values = in_own_unit(view)
        observed = ~np.isnan(values)
        rows, columns = np.nonzero(np.triu(observed) if _is_symmetric(view) else observed)
        return Coordinates(rows, columns, values[rows, columns]), np.ones(len(rows), np.float32)
    listed, has_row, has_column = coordinates(view.cells)
    listed = listed.where(listed.rows < listed.columns) if _is_symmetric(view) else listed
    ties = listed.where(~np.isnan(listed.values))
    count = max(len(ties.rows), LEAST_ZEROS)
    rows, columns = (rng.choice(np.flatnonzero(x), count) for x in (has_row, has_column))
    if _is_symmetric(view):
        rows, columns = np.minimum(rows, columns), np.maximum(rows, columns)
    keys = cell_set(rows, columns, _is_square(view))
    keys = keys[~among(keys, cell_set(listed.rows, listed.columns, False))]
    observed = np.asarray(observed_counts(view.cells, 1)).sum(dtype=float) / (
        1 + _is_symmetric(view)
    )
    weights = np.repeat(
        [1, (observed - len(ties.rows)) / max(len(keys), 1)], [len(ties.rows), len(keys)]
    )
    scale = np.broadcast_to(view.scale, view.cells.shape[1])[ties.columns]
    parts = zip(ties._replace(values=ties.values * scale), filled_with(0, keys, np.float32))
    return Coordinates(*map(np.concatenate, parts)), weights


def _without(view: View, rows: np.ndarray, columns: np.ndarray, gone: np.ndarray | None) -> View:
    """The view without these cells, which are all those of the nodes in `gone` if it is given."""
    square, symmetric = _is_square(view), _is_symmetric(view)
    if _is_small(view):
        # Stored afresh, so that the hidden values do not even set the columns' units.
        values = hide(in_own_unit(view), rows, columns, symmetric, square)
        if isinstance(view, Network):
            train = with_cells(view, values)
            if view.center or not train.center:
                return train
            # Sparse real ties are not centred, so that zero still means no tie.
            return replace(
                train, cells=Dense(floats(values / float(train.scale))), center=view.center
            )
        cells, center, scale = store_table(values, view.kinds, values.shape)
        return replace(view, cells=cells, center=center, scale=scale, origin=None)
    if gone is None:
        listed, has_row, has_column = coordinates(view.cells)
        cells = sparse_cells(
            hide(listed, rows, columns, symmetric, square), has_row, has_column, square
        )
        return replace(view, cells=cells, origin=None)
    # The lists keep their length, so that every fold runs the same compiled code.
    old: Any = jax.device_get(view.cells)

    def blank(entries: Any) -> Any:
        lost = gone[entries.rows] | (gone[entries.columns] if square else False)
        return entries._replace(values=entries.values * ~lost)

    present = {
        "has_row": old.has_row & ~gone,
        "has_column": old.has_column & (~gone if square else True),
    }
    cells = replace(
        old, nonzero=blank(old.nonzero), hidden=old.hidden and blank(old.hidden), **present
    )
    return replace(view, cells=jax.device_put(cells), origin=None)
