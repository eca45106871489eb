"""The two kinds of data on a set of nodes: networks and attribute tables."""

import numbers
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lsjm.model.cells import Cells, Dense, check_dense_size, observed_counts, to_dense
from lsjm.model.families import TWO_NUMBERS, Kind
from lsjm.model.pytree import is_traced, pytree, static, transient

Labels = tuple[Hashable, ...] | None
"""Names in order. None stands for 0, 1, ..., n − 1."""


def spell_out(labels: Labels, size: int) -> Sequence[Hashable]:
    return range(size) if labels is None else labels


def counted(number: Any, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Origin(NamedTuple):
    """What was decided while reading a view and, for a table, the user's own copy."""

    notes: tuple[str, ...] = ()
    table: Any = None
    rows: Sequence[Hashable] | None = None
    """The labels of the table's rows, once the view's own have been put in another order."""
    marks: frozenset[Hashable] | None = None
    """What stands for a missing value in the table, if the user said so."""


@pytree
class Network:
    """Ties between nodes. Make one with `lsjm.network`.

    Real-valued ties are stored as `(value − center) / scale`. The columns of a two-mode network
    are a second set of nodes.
    """

    cells: Cells
    center: Float[Array, ""]
    scale: Float[Array, ""]
    covariates: Float[Array, "covariates nodes nodes"] | None
    kind: Kind = static()
    directed: bool = static()
    two_mode: bool = static(default=False)
    labels: Labels = static(default=None)
    column_labels: Labels = static(default=None)
    covariate_names: Labels = static(default=None)
    origin: Origin | None = transient()

    @property
    def n_nodes(self) -> int:
        return self.cells.shape[0]

    @property
    def nodes(self) -> Sequence[Hashable]:
        return spell_out(self.labels, self.n_nodes)

    @property
    def column_nodes(self) -> Sequence[Hashable]:
        """The second set of nodes of a two-mode network, and otherwise `nodes`."""
        return spell_out(self.column_labels, self.cells.shape[1]) if self.two_mode else self.nodes

    @property
    def family(self) -> str:
        return self.kind.name

    @property
    def symmetric(self) -> bool:
        return not (self.directed or self.two_mode)

    @property
    def n_edges(self) -> Any:
        """The number of observed ties that are not zero. An undirected one counts once."""
        xp: Any = jnp if is_traced(self) else np
        cells = self.cells
        values = xp.asarray(cells.values if isinstance(cells, Dense) else cells.nonzero.values)
        axes = (-2, -1) if isinstance(cells, Dense) else (-1,)
        center, scale = (xp.expand_dims(xp.asarray(x), axes) for x in (self.center, self.scale))
        # The margin is the rounding of a zero that was centred and scaled.
        count = xp.sum(abs(values * scale + center) > 1e-6 * abs(center), axes)
        count = count // 2 if self.symmetric else count
        return int(count) if xp is np and count.ndim == 0 else count

    def to_array(self) -> Float[Array, "nodes columns"]:
        """The adjacency matrix, with NaN for unobserved pairs and on the diagonal."""
        check_dense_size(self.cells.shape, "The matrix", "Keep it sparse, as lsjm.network did.")
        return to_dense(self.cells) * self.scale + self.center

    def __repr__(self) -> str:
        direction = "two-mode" if self.two_mode else "directed" if self.directed else "undirected"
        size = f"{self.n_nodes:,}" + (f" × {self.cells.shape[1]:,}" if self.two_mode else "")
        head = f"Network: {size} nodes, {direction}, {self.family}"
        if is_traced(self) or np.ndim(self.scale):
            return head
        rows, columns = self.cells.shape
        seen = np.asarray(observed_counts(self.cells, 1)).sum(dtype=float)
        unseen = int(rows * (columns - (not self.two_mode)) - seen) // (1 + self.symmetric)
        head += f", {counted(self.n_edges, 'edge')}" + (
            f", {counted(unseen, 'unobserved pair')}" if unseen else ""
        )
        if self.covariates is not None:
            names = spell_out(self.covariate_names, len(self.covariates))
            head += "\n  covariates: " + ", ".join(map(str, names))
        return _with_notes(head, self.origin)


@pytree
class Attributes:
    """A table with a row for each node. Make one with `lsjm.attributes`.

    Real columns are stored as `(value − center) / scale`, and ordinal and categorical ones as the
    index of their level in `levels`. The `undecided` columns hold a few whole numbers, which an
    estimator may take for ranks or codes once it sees the other views.
    """

    cells: Cells
    center: Float[Array, " columns"]
    scale: Float[Array, " columns"]
    kinds: tuple[Kind, ...] = static()
    labels: Labels = static(default=None)
    column_labels: Labels = static(default=None)
    levels: tuple[Labels, ...] | None = static(default=None)
    undecided: tuple[int, ...] = static(default=())
    origin: Origin | None = transient()

    @property
    def n_nodes(self) -> int:
        return self.cells.shape[0]

    @property
    def n_attributes(self) -> int:
        return self.cells.shape[1]

    @property
    def nodes(self) -> Sequence[Hashable]:
        return spell_out(self.labels, self.n_nodes)

    @property
    def columns(self) -> Sequence[Hashable]:
        return spell_out(self.column_labels, self.n_attributes)

    @property
    def families(self) -> tuple[str, ...]:
        return tuple(kind.name for kind in self.kinds)

    def to_array(self) -> Float[Array, "nodes columns"]:
        """The table as numbers, with NaN for unobserved cells."""
        check_dense_size(self.cells.shape, "The table", "Keep it sparse, as lsjm.attributes did.")
        values = to_dense(self.cells) * self.scale + self.center
        for column, (low, high) in (
            x for x in level_scores(self).items() if self.kinds[x[0]] == TWO_NUMBERS
        ):
            values = values.at[..., column].set(low + (high - low) * values[..., column])
        return values

    def to_frame(self) -> Any:
        """The modelled columns as a labelled data frame, with levels by name."""
        from lsjm.report.frames import attribute_frame

        return attribute_frame(self)

    def __repr__(self) -> str:
        head = (
            f"Attributes: {counted(self.n_nodes, 'node')}, {counted(self.n_attributes, 'column')}"
        )
        if is_traced(self) or np.ndim(self.scale) > 1:
            return head
        seen = np.asarray(observed_counts(self.cells, 0)).sum(dtype=float)
        unseen = int(self.n_nodes * self.n_attributes - seen)
        head += f", {counted(unseen, 'unobserved cell')}" if unseen else ""
        for family in dict.fromkeys(self.families):
            names = [str(c) for c, name in zip(self.columns, self.families) if name == family]
            more = f" and {len(names) - 8:,} more" if len(names) > 8 else ""
            head += f"\n  {family}: {', '.join(names[:8])}{more}"
        if self.undecided:
            names = [str(self.columns[k]) for k in self.undecided[:8]]
            head += f"\n  may be ranks or codes, which a fit decides: {', '.join(names)}"
        return _with_notes(head, self.origin)


View = Network | Attributes


def level_scores(table: Any) -> dict[int, np.ndarray]:
    """The levels of those columns whose levels are numbers."""
    return {
        column: np.resize(np.array(levels, float), kind.levels)
        for column, (kind, levels) in enumerate(zip(table.kinds, table.levels or ()))
        if kind.levels and levels and all(isinstance(level, numbers.Real) for level in levels)
    }


def _with_notes(head: str, origin: Origin | None) -> str:
    return "\n  ".join((head, *(origin.notes if origin else ())))
