"""Ties as they were read, before they are checked and stored."""

import dataclasses
from typing import Any

import numpy as np

from lsjm.data.labels import show
from lsjm.data.layout import Coordinates
from lsjm.model.views import Labels, counted, spell_out


@dataclasses.dataclass
class Ties:
    """A matrix or a list of cells, with what its source said about it.

    In a matrix, a pair with only one direction is asymmetric. In an edge list (`listed`), it may
    be an undirected edge that was written once.
    """

    cells: Any
    shape: tuple[int, int]
    labels: Labels = None
    column_labels: Labels = None
    directed: bool | None = None
    two_mode: bool = False
    listed: bool = False
    notes: list[str] = dataclasses.field(default_factory=list)
    extra: Any = None
    """An edge list's other columns, which may hold covariates."""

    def name_pair(self, row: int, column: int) -> str:
        others = self.column_labels if self.two_mode else self.labels
        ends = spell_out(self.labels, self.shape[0])[row], spell_out(others, self.shape[1])[column]
        return f"({show(ends)})"

    def asymmetry(self, row: int, column: int) -> ValueError:
        return ValueError(
            f"directed=False, but the pair {self.name_pair(row, column)} differs between its two "
            "directions. Pass directed=True, or make the ties symmetric first."
        )


def settle_matrix(ties: Ties) -> None:
    """Blank the diagonal, decide the direction, and hide the mirror of each unobserved pair."""
    values = ties.cells
    if loops := np.count_nonzero(np.nan_to_num(np.diagonal(values))):
        ties.notes.append(f"ignored {counted(loops, 'self-loop')}")
    np.fill_diagonal(values, np.nan)
    if ties.directed:
        return
    unobserved = np.isnan(values)
    either = unobserved | unobserved.T
    differs = (values != values.T) & ~either
    if differs.any():
        # A product such as X Xᵀ is symmetric only to rounding.
        differs &= ~np.isclose(values, values.T, rtol=1e-6, atol=0) | (values == np.round(values))
        if differs.any():
            if ties.directed is False:
                raise ties.asymmetry(*np.argwhere(differs)[0])
            ties.directed = True
            ties.notes.append("read as directed: the matrix is not symmetric")
            return
        values[:] = (values + values.T) / 2
    one_sided = np.count_nonzero(either) - np.count_nonzero(unobserved)
    if one_sided and either.all():
        raise ValueError(
            "Every pair is unobserved in at least one direction. If the matrix is one triangle of "
            "an undirected network, fill in the other; otherwise pass directed=True."
        )
    if one_sided:
        ties.notes.append(f"took {counted(one_sided, 'pair')} with one NA as unobserved both ways")
        values[either] = np.nan
    ties.directed = False


def settle_list(ties: Ties, add_repeats: bool) -> None:
    """Drop self-loops, merge repeated edges and decide the direction. One sort serves all three."""
    cells: Coordinates = ties.cells
    if not ties.two_mode:
        loop = cells.rows == cells.columns
        if loops := np.count_nonzero(np.nan_to_num(cells.values[loop])):
            ties.notes.append(f"ignored {counted(loops, 'self-loop')}")
        cells = cells.where(~loop)
    either_way = not (ties.two_mode or ties.directed)
    keys, values = _sorted_keys(cells, either_way)

    repeat = keys[1:] == keys[:-1]
    if repeat.any():
        first = np.append(True, ~repeat)
        if add_repeats:
            values = np.add.reduceat(values, np.flatnonzero(first))
        else:
            clash = repeat & ~np.isclose(values[1:], values[:-1], 0, 0, equal_nan=True)
            if clash.any():
                pair = ties.name_pair(*(end[0] for end in _ends(keys[1:][clash][:1], True)))
                raise ValueError(
                    f"The pair {pair} is listed more than once, with different values. Combine "
                    "them first, or split the list into views with lsjm.networks(..., layer=)."
                )
            values = values[first]
        keys = keys[first]
        ties.notes.append(
            f"{'added up' if add_repeats else 'merged'} {counted(repeat.sum(), 'repeated edge')}"
        )

    if either_way:
        keys, values = _decide_direction(ties, keys, values, add_repeats)
    cells = Coordinates(*_ends(keys, bool(ties.directed)), values)
    ties.cells = cells if ties.directed or ties.two_mode else cells.mirrored()


def _sorted_keys(cells: Coordinates, either_way: bool) -> tuple[np.ndarray, np.ndarray]:
    """64-bit keys (one end, the other end, whether they were swapped) in order, with the values."""
    rows, columns, values = cells
    keys = (np.minimum(rows, columns) if either_way else rows).astype(np.int64)
    keys <<= 31
    keys |= np.maximum(rows, columns) if either_way else columns
    keys <<= 1
    if either_way:
        keys |= rows > columns
    if (values == values[:1]).all():
        keys.sort()
        return keys, values
    order = np.argsort(keys)
    return keys[order], values[order]


def _ends(keys: np.ndarray, restore_order: bool) -> tuple[np.ndarray, np.ndarray]:
    first, second = (keys >> 32).astype(np.int32), (keys.astype(np.uint32) >> 1).view(np.int32)
    if not restore_order:
        return first, second
    swapped = (keys & 1).astype(bool)
    return np.where(swapped, second, first), np.where(swapped, first, second)


def _decide_direction(
    ties: Ties, keys: np.ndarray, values: np.ndarray, add_repeats: bool
) -> tuple[np.ndarray, np.ndarray]:
    mutual = np.flatnonzero((keys[1:] ^ keys[:-1]) == 1)
    forth, back = values[mutual], values[mutual + 1]
    differs = mutual[(forth != back) & ~np.isnan(forth + back)]
    lone = np.abs(values) > 0
    lone[mutual] = lone[mutual + 1] = False
    written_once = ties.listed and not len(mutual)
    symmetric = not len(differs) and not lone.any()
    if ties.directed is None:
        ties.directed = not (symmetric or written_once)
        if ties.directed:
            ties.notes.append("read as directed: some pairs differ between their two directions")
            return keys, values
        if ties.listed:
            reason = (
                "each pair is listed once" if written_once else "every edge is listed both ways"
            )
            ties.notes.append(f"read as undirected: {reason} (pass directed=True if it is not)")
    elif not ties.listed and not symmetric:
        culprit = np.append(differs, np.flatnonzero(lone))[:1]
        raise ties.asymmetry(*(end[0] for end in _ends(keys[culprit], True)))
    elif len(differs):
        raise ties.asymmetry(*(end[0] for end in _ends(keys[differs[:1]], True)))
    elif len(mutual) and not symmetric:
        if add_repeats:
            raise ValueError(
                "Some undirected pairs are listed both ways and some once, so their counts could "
                "be added up or merged. List each pair in one order, or pass directed=True."
            )
        ties.notes.append(f"merged the two directions of {counted(len(mutual), 'edge')}")
    if not len(mutual):
        return keys, values
    values = values.copy()
    values[mutual] = np.where(np.isnan(back), back, forth)
    return np.delete(keys, mutual + 1), np.delete(values, mutual + 1)
