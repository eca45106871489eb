"""Pair covariates as one array, in the order of the network's nodes."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from lsjm.data.labels import find, locate, show
from lsjm.data.layout import Coordinates, namespace
from lsjm.data.sources import is_frame, load
from lsjm.data.ties import Reading, Ties
from lsjm.model.cells import check_dense_size
from lsjm.model.pytree import is_traced
from lsjm.model.views import Labels, counted, spell_out


def read_covariates(covariates: Any, ties: Ties) -> tuple[Any, Labels]:
    """A (p, rows, columns) array with NaN where a covariate is unknown, and the p names."""
    if covariates is None:
        return None, None
    check_dense_size(ties.shape, "A pair covariate", "Leave out covariates=.")
    if isinstance(covariates, str) and ties.extra is not None and covariates in ties.extra.others:
        covariates = [covariates]
    if isinstance(covariates, list | tuple) and all(isinstance(x, str) for x in covariates):
        if ties.extra is None:
            raise ValueError("Covariates can be named only as columns of an edge list.")
        return _from_rows(ties.extra, list(covariates), ties)
    if isinstance(covariates, str | os.PathLike) or is_frame(covariates):
        table = load(covariates, Reading(family="gaussian", two_mode=ties.two_mode))
        if hasattr(table, "sources"):
            return _from_rows(table, _without_the_ties(table, ties), ties)
        covariates = {"covariate": table}
    names = None
    if isinstance(covariates, Mapping):
        names, layers = tuple(covariates), [_matrix(x, ties) for x in covariates.values()]
    elif isinstance(covariates, list | tuple) and np.ndim(covariates[0]) == 2:
        layers = [_matrix(x, ties) for x in covariates]
    elif np.ndim(covariates) == 3:
        stack = covariates if is_traced(covariates) else np.asarray(covariates)
        layers = [_matrix(stack[..., k], ties) for k in range(stack.shape[-1])]
    else:
        layers = [_matrix(covariates, ties)]
    return namespace(layers).stack(layers), names


def _ends(ties: Ties) -> tuple[Any, Any]:
    others = ties.column_labels if ties.two_mode else ties.labels
    return spell_out(ties.labels, ties.shape[0]), spell_out(others, ties.shape[1])


def _matrix(values: Any, ties: Ties) -> Any:
    if isinstance(values, str | os.PathLike):
        values = load(values, Reading(family="gaussian", two_mode=ties.two_mode))
        if hasattr(values, "sources"):
            raise ValueError("Pass a table with a row for each pair as covariates= itself.")
    if is_frame(values) and not hasattr(values, "iloc"):
        values = load(values, Reading(family="gaussian", two_mode=ties.two_mode))
    if hasattr(values, "iloc"):
        rows, columns = _ends(ties)
        values = values.iloc[locate(rows, values.index), locate(columns, values.columns)]
    else:
        ties.require_order("A covariate matrix")
    if not is_traced(values):
        values = np.array(values.toarray() if hasattr(values, "toarray") else values, float)
    if values.shape != ties.shape:
        raise ValueError(
            f"A covariate has shape {values.shape}, and the network {ties.shape}. Pass one "
            "(n, n) array, an (n, n, p) array or a mapping of names to (n, n) arrays."
        )
    return values


def _without_the_ties(table: Any, ties: Ties) -> list[Any]:
    """The table's columns, less any that repeats the ties and so would explain them perfectly."""
    matrix = ties.cells
    if is_traced(matrix):
        return list(table.others)
    if isinstance(matrix, Coordinates):
        matrix = np.zeros(ties.shape)
        matrix[ties.cells.rows, ties.cells.columns] = ties.cells.values
    rows, columns = map(find, (table.sources, table.targets), _ends(ties))
    inside = (rows >= 0) & (columns >= 0) & ((rows != columns) | ties.two_mode)
    # An undirected edge may be listed in one order here, and in the other or both there.
    matrices = [matrix] if ties.two_mode else [matrix, np.where(matrix == 0, matrix.T, matrix)]
    tied = [each[rows[inside], columns[inside]] for each in matrices]

    def repeats(values: np.ndarray, given: np.ndarray) -> bool:
        known = ~np.isnan(values + given)
        values, given = values[known], given[known]
        same = np.allclose(values, given) if values.all() else ((values != 0) == (given != 0)).all()
        return bool(values.any() and same)

    copies = [c for c in table.others if any(repeats(t, table.numbers(c)[inside]) for t in tied)]
    if copies:
        ties.notes.append(f"left {show(copies)} out of the covariates: it repeats the ties")
    return [name for name in table.others if name not in copies]


def _from_rows(table: Any, names: list[Any], ties: Ties) -> tuple[np.ndarray, Labels]:
    rows, columns = map(find, (table.sources, table.targets), _ends(ties))
    inside = (rows >= 0) & (columns >= 0)
    if not names or not inside.any():
        raise ValueError("The covariate table needs rows for the network's pairs, with values.")
    if not inside.all():
        outside = counted((~inside).sum(), "pair")
        ties.notes.append(f"ignored covariates of {outside} of other nodes (nodes= adds them)")
    values = np.full((len(names), *ties.shape), np.nan)
    for layer, name in zip(values, names):
        given = table.numbers(name)[inside]
        layer[rows[inside], columns[inside]] = given
        if not np.array_equal(layer[rows[inside], columns[inside]], given, equal_nan=True):
            raise ValueError(f"Covariate {show([name])} has several values for one pair.")
    ties.notes[:] = [note for note in ties.notes if not note.startswith("ignored columns")]
    if ties.extra is not None and (unused := [c for c in ties.extra.unused if c not in names]):
        ties.notes.append(f"ignored columns {show(unused)}")
    return values, tuple(names)
