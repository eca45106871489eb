"""Whether a column of a few whole numbers holds codes, ranks or counts. The other data tell."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lsjm.data.labels import show
from lsjm.data.layout import floats, in_own_unit, to_scipy
from lsjm.model.cells import Dense
from lsjm.model.families import CATEGORICAL, MAX_LEVELS, Kind
from lsjm.model.pytree import is_traced, replace
from lsjm.model.views import Attributes, Labels, Network, View

MOST_RANKS = 11
"""A scale from 0 to 10. Longer ones are served as well by their numbers."""
MOST_ROWS, MOST_CLUES = 5000, 32


def could_be_levels(values: np.ndarray) -> bool:
    """Whether these are whole numbers, of which the average one occurs three times or more."""
    values = values[~np.isnan(values)]
    is_whole = (np.abs(values) < 2**20).all() and (values % 1 == 0).all()
    return bool(is_whole and 2 < len(np.unique(values)) <= min(len(values) / 3, MAX_LEVELS))


def decide_columns(views: Sequence[View]) -> tuple[View, ...]:
    """Joined views, with their undecided columns as levels where that suits them better."""
    tables = [view for view in views if isinstance(view, Attributes)]
    if not any(table.undecided for table in tables) or is_traced(views):
        return tuple(views)
    ties = [to_scipy(view.cells)[0] > 0 for view in views if isinstance(view, Network)]
    rows = np.arange(0, views[0].n_nodes, views[0].n_nodes // MOST_ROWS + 1)
    clues = list(_table_clues(tables, rows))

    def decide(table: Attributes) -> Attributes:
        numbers, chosen = in_own_unit(table).round(), {}
        for column in table.undecided:
            values = numbers[:, column]
            levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
            members = (values[:, None] == levels).astype(np.float32)
            others = [x for owner, x in clues if owner != (id(table), column)]
            spare = min(MOST_CLUES, int(members[rows].sum()) // 10)
            known = [*(_shares_nearby(x, members)[rows] for x in ties), *others[:spare]]
            named = tuple(levels.astype(int).tolist())
            if len(levels) > 2 and _are_codes(members[rows], levels, known):
                chosen[column] = Kind(CATEGORICAL, len(levels)), named
            elif table.kinds[column].name == "poisson" and _are_ranks(levels, counts):
                scale = tuple(range(named[0], named[-1] + 1))
                chosen[column] = Kind("ordinal", len(scale)), scale
        return _recoded(table, chosen)

    return tuple(decide(x) if isinstance(x, Attributes) and x.undecided else x for x in views)


def as_fitted(view: Any, fitted: Any) -> Any:
    """A view with its undecided columns read as they were in a fit."""
    if not getattr(view, "undecided", ()) or len(getattr(fitted, "kinds", ())) != len(view.kinds):
        return view
    levelled = (k for k in view.undecided if fitted.kinds[k].levels and fitted.levels)
    return _recoded(view, {k: (fitted.kinds[k], fitted.levels[k]) for k in levelled})


def _recoded(table: Attributes, chosen: dict[int, tuple[Kind, Any]]) -> Attributes:
    if not chosen:
        return replace(table, undecided=())
    numbers, kinds = in_own_unit(table).round(), list(table.kinds)
    names: list[Labels] = list(table.levels or [None] * len(kinds))
    stored, center, scale = map(np.array, (table.cells.values, table.center, table.scale))  # type: ignore[union-attr]
    for column, (kind, levels) in chosen.items():
        values = numbers[:, column]
        seen, matches = ~np.isnan(values), values[:, None] == np.array(levels)
        if (unknown := seen & ~matches.any(1)).any():
            name = table.columns[column]
            raise ValueError(
                f"The fit took column {name!r} for the levels {show(levels)}, and it has "
                f"{values[unknown][0]:g} too. If it holds counts, fit it with "
                f"families={{{name!r}: 'poisson'}}."
            )
        stored[seen, column], center[column], scale[column] = matches.argmax(1)[seen], 0, 1
        kinds[column], names[column] = kind, levels
    arrays = {"cells": Dense(floats(stored)), "center": floats(center), "scale": floats(scale)}
    return replace(table, **arrays, kinds=tuple(kinds), levels=tuple(names), undecided=())


def _table_clues(tables: Sequence[Attributes], rows: np.ndarray) -> Iterator[tuple[Any, Any]]:
    """Centred columns, or indicators of their levels, each with the column that it comes from."""
    for table in (x for x in tables if isinstance(x.cells, Dense)):
        for column, values in enumerate(np.asarray(table.cells.values)[rows].T[: MOST_CLUES + 1]):  # type: ignore[union-attr]
            seen = ~np.isnan(values)
            is_coded = column in table.undecided or table.kinds[column].name == CATEGORICAL
            parts = [values == x for x in np.unique(values[seen])[1:]] if is_coded else [values]
            for part in parts if seen.any() else ():
                yield (id(table), column), np.where(seen, part - part[seen].mean(), 0)[:, None]


def _shares_nearby(ties: Any, members: np.ndarray) -> np.ndarray:
    """How much commoner each level is among a node's neighbours than among all nodes."""
    ties, seen = ties.astype(np.float32), members.sum(1, keepdims=True)
    members = members - seen * members.sum(0) / members.sum()
    if ties.shape[0] == ties.shape[1]:
        return ((ties + ties.T) @ members) / (ties.sum(0) + ties.sum(1) + 1)[:, None]
    # In a two-mode network the neighbours are the other nodes that share a partner.
    around = ties @ (ties.T @ members) - ties.sum(1)[:, None] * members
    return around / (ties @ ties.sum(0) + 1)[:, None]


def _are_codes(members: np.ndarray, levels: np.ndarray, clues: list[np.ndarray]) -> bool:
    """Whether the clues tell the levels apart in ways that their order does not.

    For ranks nearly all the signal is in the linear contrast of the levels. For codes every other
    contrast has as much, so the line is drawn at half. Where the clues say nothing, levels are
    codes if a rare one lies between two common ones.
    """
    seen = members.any(1)
    members, count = members[seen].astype(float), int(seen.sum())
    counts = members.sum(0)
    flanks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    has_dip = bool((flanks - counts > 3 * np.sqrt(flanks + counts)).any())
    if not clues or count < 3 * len(levels):
        return has_dip

    def basis(matrix: np.ndarray) -> np.ndarray:
        vectors, sizes, _ = np.linalg.svd(matrix - matrix.mean(0), full_matrices=False)
        return vectors[:, sizes > 1e-4 * max(sizes[0], 1e-6)]

    known, linear = basis(np.hstack(clues)[seen]), basis(members @ levels[:, None])
    others = basis(members - linear @ (linear.T @ members))
    chance = known.shape[1] / (count - 1)
    if chance > 0.5:
        return has_dip
    ordered, unordered = (
        (np.sum((known.T @ x) ** 2, 0) - chance).clip(max=0.99 - chance) / (1 - chance)
        for x in (linear, others)
    )
    # A tie is seen from both its ends, which doubles the variance of a chance association.
    noise = 2 * np.sqrt(known.shape[1]) / count
    signal, rest = (np.sum(share / (1 - share)) for share in (ordered, unordered))
    if unordered.sum() > 3 * noise * np.sqrt(len(unordered)):
        return bool(rest > signal / 2)
    return has_dip and bool(ordered.sum() < 3 * noise)


def _are_ranks(levels: np.ndarray, counts: np.ndarray) -> bool:
    """Counts vary at least as much as their mean, and tail off. A scale ends abruptly."""
    mean = np.average(levels, weights=counts)
    variance = np.average((levels - mean) ** 2, weights=counts)
    is_narrow = variance < mean * (1 - 3 * np.sqrt(2 / counts.sum()))
    return bool(0 < np.ptp(levels) < MOST_RANKS and (is_narrow or counts[-1] > counts.mean() / 2))
