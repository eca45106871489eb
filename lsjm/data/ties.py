"""Ties as they were read, before they are checked and stored."""

import dataclasses
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from lsjm.data.labels import show
from lsjm.data.layout import Coordinates
from lsjm.model.views import Labels, counted, spell_out


class Reading(NamedTuple):
    """The arguments of `network` and `networks` that bear on reading, and a file's manner."""

    nodes: Any = None
    family: str = "bernoulli"
    weight: Hashable = None
    two_mode: bool | None = None
    source: Hashable = None
    target: Hashable = None
    header: bool | None = None
    sheet: str | None = None
    layer: Hashable = None
    from_text: bool = False
    decimal_comma: bool = False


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
    notes: list[str] = dataclasses.field(default_factory=list)
    extra: Any = None
    """The `EdgeTable`, whose other columns may hold covariates."""

    @property
    def listed(self) -> bool:
        return self.extra is not None

    @property
    def symmetric(self) -> bool:
        return not (self.directed or self.two_mode)

    def name_pair(self, row: int, column: int) -> str:
        others = self.column_labels if self.two_mode else self.labels
        ends = spell_out(self.labels, self.shape[0])[row], spell_out(others, self.shape[1])[column]
        return f"({show(ends)})"

    def require_order(self, what: str) -> None:
        """Refuse a bare matrix beside nodes whose order the user neither gave nor could assume."""
        rows = self.labels if self.listed and self.extra.reading.nodes is None else None
        for labels in filter(None, (rows, self.column_labels if self.listed else None)):
            counting = [tuple(range(start, start + len(labels))) for start in (0, 1)]
            # A graph has an order of its own, which misleads only if its labels suggest another.
            has_order = self.extra.is_graph and not any(set(labels) == set(x) for x in counting)
            if labels not in counting and not has_order:
                raise ValueError(
                    f"{what} has no labels, and nothing says that it is in the order of the nodes "
                    f"here: {show(labels)}. List the nodes in its order in nodes=, or label it."
                )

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
    loops = (cells.rows == cells.columns) & (not ties.two_mode)
    if count := np.count_nonzero(np.nan_to_num(cells.values[loops])):
        ties.notes.append(f"ignored {counted(count, 'self-loop')}")
    keys, values = _sorted_keys(cells.where(~loops), ties.symmetric)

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
            values = np.delete(values, repeats + 1)
        keys = np.delete(keys, repeats + 1)
        ties.notes.append(
            f"{'added up' if add_repeats else 'merged'} {counted(len(repeats), 'repeated edge')}"
        )

    if ties.symmetric:
        keys, values = _decide_direction(ties, keys, values, add_repeats)
    ties.cells = Coordinates(*_ends(keys, bool(ties.directed)), values)


def _sorted_keys(cells: Coordinates, either_way: bool) -> tuple[np.ndarray, np.ndarray]:
    """64-bit keys (one end, the other end, whether they were swapped) in order, with the values."""
    rows, columns, values = cells
    swapped = (rows > columns) & either_way
    first, second = np.where(swapped, columns, rows), np.where(swapped, rows, columns)
    keys = first.astype(np.int64) << 32 | second.astype(np.int64) << 1 | swapped
    if (values == values[:1]).all():
        return np.sort(keys), values
    order = np.argsort(keys)
    return keys[order], values[order]


def _followed_by(keys: np.ndarray, change: int) -> np.ndarray:
    """The places of the keys that the next one differs from in just these bits."""
    return np.flatnonzero(keys[:-1] ^ keys[1:] == change)


def _ends(keys: np.ndarray, restore_order: bool) -> tuple[np.ndarray, np.ndarray]:
    first, second = (keys >> 32).astype(np.int32), (keys.astype(np.uint32) >> 1).view(np.int32)
    swapped = (keys & 1).astype(bool) & restore_order
    return np.where(swapped, second, first), np.where(swapped, first, second)


def _decide_direction(
    ties: Ties, keys: np.ndarray, values: np.ndarray, add_repeats: bool
) -> tuple[np.ndarray, np.ndarray]:
    mutual = _followed_by(keys, 1)
    forth, back = values[mutual], values[mutual + 1]
    differs = mutual[(forth != back) & ~np.isnan(forth + back)]
    lone = np.abs(values) > 0
    lone[mutual] = lone[mutual + 1] = False
    written_once = ties.listed and not (len(mutual) or ties.extra.one_way)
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
    return np.delete(keys, mutual + 1), np.delete(values, mutual + 1)
