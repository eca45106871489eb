"""Ties as they were read, before they are checked and stored."""

import dataclasses
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from lsjm.data.labels import show
from lsjm.data.layout import Coordinates, distinct_part
from lsjm.data.threads import in_pieces
from lsjm.model.views import Labels, counted, spell_out


class Reading(NamedTuple):
    """The arguments of `network` and `networks` that bear on reading."""

    nodes: Any = None
    family: str = "bernoulli"
    weight: Hashable = None
    two_mode: bool | None = None
    source: Hashable = None
    target: Hashable = None
    header: bool | None = None
    sheet: str | None = None
    layer: Hashable = None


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

    @property
    def symmetric(self) -> bool:
        return not (self.directed or self.two_mode)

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
    """Drop self-loops, merge repeated edges and decide the direction. One sort serves all three.

    An undirected pair is left once, with its lower end first.
    """
    cells: Coordinates = ties.cells
    loops = np.flatnonzero((cells.rows == cells.columns) & (not ties.two_mode))
    if count := np.count_nonzero(np.nan_to_num(cells.values[loops])):
        ties.notes.append(f"ignored {counted(count, 'self-loop')}")
    keys, values = _sorted_keys(cells, ties.symmetric, loops)

    if len(repeats := _followed_by(keys, 0)):
        if add_repeats:
            values = np.add.reduceat(values, np.delete(np.arange(len(keys)), repeats + 1))
        else:
            clash = repeats[~np.isclose(values[repeats], values[repeats + 1], 0, 0, equal_nan=True)]
            if len(clash):
                pair = ties.name_pair(*(end[0] for end in _ends(keys[clash[:1]], True)))
                raise ValueError(
                    f"The pair {pair} is listed more than once, with different values. Combine "
                    "them first, or split the list into views with lsjm.networks(..., layer=)."
                )
            values = _drop(values, repeats + 1)
        keys = _drop(keys, repeats + 1)
        ties.notes.append(
            f"{'added up' if add_repeats else 'merged'} {counted(len(repeats), 'repeated edge')}"
        )

    if ties.symmetric:
        keys, values = _decide_direction(ties, keys, values, add_repeats)
    ties.cells = Coordinates(*_ends(keys, bool(ties.directed)), values)


def _sorted_keys(
    cells: Coordinates, either_way: bool, left_out: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """64-bit keys (one end, the other end, whether they were swapped) in order, with the values."""
    keys, length = np.empty(len(cells.rows), np.int64), len(cells.rows) - len(left_out)

    def fill(piece: slice) -> None:
        rows, columns, own = cells.rows[piece], cells.columns[piece], keys[piece]
        own[:] = np.minimum(rows, columns) if either_way else rows
        own <<= 31
        own |= np.maximum(rows, columns) if either_way else columns
        own <<= 1
        if either_way:
            own |= rows > columns

    in_pieces(fill, len(keys))
    keys[left_out] = np.iinfo(np.int64).max
    if (distinct_part(cells.values) == cells.values[:1]).all():
        keys.sort()
        return keys[:length], np.broadcast_to(cells.values[:1], len(keys))[:length]
    order = np.argsort(keys)[:length]
    return keys[order], cells.values[order]


def _followed_by(keys: np.ndarray, change: int) -> np.ndarray:
    """The places of the keys that the next one differs from in just these bits."""

    def search(piece: slice) -> np.ndarray:
        return np.flatnonzero(keys[piece] ^ keys[1:][piece] == change) + piece.start

    return np.concatenate(in_pieces(search, max(len(keys) - 1, 0)))


def _drop(array: np.ndarray, places: np.ndarray) -> np.ndarray:
    """`np.delete` for sorted places, done in place, as a second long array takes long to get."""
    if len(distinct_part(array)) < len(array):
        return array[: len(array) - len(places)]
    if len(places) > len(array) // 1000:
        return np.delete(array, places)
    for gap, (place, end) in enumerate(zip(places, [*places[1:], len(array)])):
        array[place - gap : end - gap - 1] = array[place + 1 : end]
    return array[: len(array) - len(places)]


def _ends(keys: np.ndarray, restore_order: bool) -> tuple[np.ndarray, np.ndarray]:
    """The two ends of each key, written over the keys."""
    ends = keys.view(np.int32).reshape(-1, 2)

    def unpack(piece: slice) -> None:
        own = keys[piece]
        first, second = (own >> 32).astype(np.int32), (own.astype(np.uint32) >> 1).view(np.int32)
        swap = (second - first) * (own.astype(np.int32) & 1) if restore_order else 0
        ends[piece, 0], ends[piece, 1] = first + swap, second - swap

    in_pieces(unpack, len(keys))
    return ends[:, 0], ends[:, 1]


def _decide_direction(
    ties: Ties, keys: np.ndarray, values: np.ndarray, add_repeats: bool
) -> tuple[np.ndarray, np.ndarray]:
    mutual = _followed_by(keys, 1)
    forth, back = values[mutual], values[mutual + 1]
    differs = mutual[(forth != back) & ~np.isnan(forth + back)]
    lone = np.broadcast_to(np.abs(distinct_part(values)) > 0, len(keys)).copy()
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
    if np.isnan(back).any():
        values = values.copy()
        values[mutual] = np.where(np.isnan(back), back, forth)
    return _drop(keys, mutual + 1), _drop(values, mutual + 1)
