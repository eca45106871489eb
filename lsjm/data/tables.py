"""`attributes`: from whatever holds the table to a checked view."""

import dataclasses
import os
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from lsjm.data.labels import as_labels, locate, show
from lsjm.data.layout import (
    Coordinates,
    floats,
    namespace,
    sparse_cells,
    sparse_scale,
    standardize,
)
from lsjm.data.sources import as_matrix, is_frame, read_nodes
from lsjm.data.whole_numbers import could_be_levels
from lsjm.model.cells import Dense, check_dense_size
from lsjm.model.families import CATEGORICAL, FAMILIES, MAX_LEVELS, TWO_NUMBERS, Kind
from lsjm.model.pytree import is_traced
from lsjm.model.views import Attributes, Labels, Origin, spell_out

MAX_CATEGORIES = 1000
Families = str | Mapping[Any, str] | Sequence[str] | None


def attributes(
    data: Any,
    *,
    nodes: Any = None,
    families: Families = None,
    columns: Any = None,
    missing: Any = None,
    sheet: str | None = None,
) -> Attributes:
    """Make a view of a table with a row for each node. NaN marks an unobserved cell.

    Its summary shows each column's family and any column that was left out.

    Args:
        data: a matrix (NumPy, JAX or SciPy sparse), a pandas or Polars frame, a networkx or
            igraph graph with node attributes, or the path of a file.
        nodes: the name of the column that holds the labels, or the rows' labels: a list, a view
            or, for a matrix, the path of a node table. By default a frame's labels are in its
            index or in a column such as `node` or `id`.
        families: "bernoulli", "poisson", "gaussian", "ordinal" or "categorical": one name for all
            columns, a name for each, or a mapping for some. The rest come from the columns:
            two values are Bernoulli, small whole numbers from 0 up are counts, other numbers are
            Gaussian, ordered categories are ordinal and text is categorical. An estimator may
            find that a few whole numbers are ranks or codes.
        columns: the columns of a frame or file to use, or names for those of a bare matrix.
        missing: more marks of an unobserved cell in a frame or file, such as -99, or a list of
            them. NA, null, a dash and the like are marks anyway, unless they look like the column's
            levels. A file that has such a mark needs this argument, which is "" to add none.
        sheet: which sheet of a workbook to read.

    Example:
        >>> import pandas as pd
        >>> people = {"id": list("abc"), "height": [1.6, None, 1.8], "smokes": ["no", "yes", "no"]}
        >>> attributes(pd.DataFrame(people))
        Attributes: 3 nodes, 2 columns, 1 unobserved cell
          gaussian: height
          bernoulli: smokes
          node labels from column 'id'
    """
    origin = Origin(marks=None if missing is None else _marks(missing))
    if isinstance(data, str | os.PathLike):
        data, nodes, origin = _read_file(data, sheet, nodes, families, columns, origin)
    if hasattr(data, "is_directed"):
        data = _node_frame(data)
    if isinstance(data, dict):
        import pandas as pd

        data = pd.DataFrame(data)
    if hasattr(data, "to_frame"):
        data = data.to_frame()
    if is_frame(data):
        return _from_frame(data, nodes, families, columns, origin)
    if missing is not None:
        raise ValueError("missing= is for frames and files. In a matrix, write NaN.")
    values = as_matrix(data)
    if not isinstance(values, Coordinates) and values.ndim == 1:
        values = values[:, None]
    shape = (data if isinstance(values, Coordinates) else values).shape
    if len(shape) != 2 or 0 in shape:
        raise ValueError(f"A table needs rows and columns, and this has shape {shape}.")
    labels = None if nodes is None else read_nodes(nodes, shape[0])
    names = None if columns is None else as_labels(columns, shape[1], "column")
    wanted = _by_column(families, spell_out(names, shape[1]))
    view = _build(values, shape, wanted, labels, names, [None] * shape[1])
    return dataclasses.replace(view, origin=Origin(table=None if is_traced(data) else _copy(data)))


def _copy(data: Any) -> Any:
    return data.copy() if hasattr(data, "copy") else data


def _marks(missing: Any) -> frozenset[Hashable]:
    """Each mark as it was given, and as a file spells it."""
    given = list(missing) if isinstance(missing, list | tuple | set) else [missing]
    return frozenset(("", *given, *map(str, given)))


def _read_file(
    path: Any, sheet: str | None, nodes: Any, families: Families, chosen: Any, origin: Origin
) -> tuple[Any, Any, Origin]:
    """The file's table, `nodes` and what was decided."""
    from lsjm.data.files.graphs import GRAPH_READERS, drawing_columns, read_graph
    from lsjm.data.files.networks import read_matrix_market
    from lsjm.data.files.opening import format_of
    from lsjm.data.files.tables import read_table_file

    ending = format_of(path)
    if ending in GRAPH_READERS:
        frame = _node_frame(read_graph(path))
        drawn = drawing_columns(frame.columns) if chosen is None else []
        notes = (f"left out {show(drawn, 9)}: how the nodes are drawn",) if drawn else ()
        return frame.drop(columns=drawn), nodes, origin._replace(notes=notes)
    if ending == ".mtx":
        return read_matrix_market(path), nodes, origin
    frame, label, found = read_table_file(path, sheet, nodes, families, chosen, origin.marks)
    return frame, label if nodes is None else nodes, origin._replace(notes=found)


def _node_frame(graph: Any) -> Any:
    import pandas as pd

    if hasattr(graph, "vs"):
        frame = pd.DataFrame({key: graph.vs[key] for key in graph.vs.attributes()})
        return frame.set_index("name") if "name" in frame else frame.rename_axis("node")
    index = pd.Index(list(graph), name="node", tupleize_cols=False)
    return pd.DataFrame([values for _, values in graph.nodes(data=True)], index)


def _by_column(families: Families, columns: Sequence[Hashable]) -> list[str | None]:
    wanted: list[str | None] = [None] * len(columns)
    if isinstance(families, Mapping):
        for place, family in zip(locate(list(families), columns, "column"), families.values()):
            wanted[place] = family
    elif families is not None:
        wanted = [families] * len(columns) if isinstance(families, str) else list(families)
        if len(wanted) != len(columns):
            raise ValueError(f"There are {len(wanted)} families for {len(columns)} columns.")
    known = (*FAMILIES, CATEGORICAL)
    if unknown := set(wanted) - {None, *known}:
        raise ValueError(f"Unknown family {show(unknown)}. Use one of {show(known, 9)}.")
    return wanted


def _from_frame(
    data: Any, nodes: Any, families: Families, chosen: Any, origin: Origin
) -> Attributes:
    from lsjm.data.frames import encode
    from lsjm.data.row_labels import label_column, row_labels, with_given
    from lsjm.data.text import find_column, is_row_numbers, is_text, simple_name, to_pandas

    frame, notes = to_pandas(data), origin.notes
    as_labels(frame.columns, what="column")
    label = label_column(frame, nodes)
    labels = row_labels(frame, label)
    if label is not None:
        notes += (f"node labels from column {label!r}",)
    if nodes is not None and not isinstance(nodes, str):
        labels = with_given(labels, read_nodes(nodes, len(frame) if labels is None else None))
    names = [name for name in frame.columns if name != label]
    if chosen is not None:
        names = [find_column(frame, name, "columns") for name in as_labels(chosen, what="column")]
    if isinstance(families, Mapping):
        families = {find_column(frame, name, "families"): v for name, v in families.items()}
    columns = {}
    for name, family in zip(names, _by_column(families, names)):
        is_numbering = simple_name(name) in ("", "unnamed0", "id") and isinstance(name, str)
        is_numbering |= name in ("name", "label") and is_text(frame[name])
        is_numbering |= name in frame.columns[:2] and is_row_numbers(frame[name])
        skip = is_numbering and family is None and frame[name].is_unique
        column = "row numbers or identifiers" if skip else encode(frame[name], family, origin.marks)
        if isinstance(column, str):
            notes += (f"left out {name!r}: {column}",)
        else:
            columns[name] = column
    if not len(frame):
        raise ValueError("The table has no rows.")
    if not columns:
        raise ValueError(
            "; ".join(("The table has no columns to model", *notes))
            + ". A table that only lists the nodes goes in lsjm.network(..., nodes=)."
        )
    values, wanted, levels = zip(*columns.values())
    matrix = np.column_stack(values)
    view = _build(matrix, matrix.shape, list(wanted), labels, tuple(columns), list(levels))
    return dataclasses.replace(view, origin=origin._replace(notes=notes, table=_copy(data)))


def _guess(values: np.ndarray, size: int) -> str:
    """The family of a column, from its values other than zeros that were left out."""
    size -= int(np.isnan(values).sum())
    values = values[~np.isnan(values)]
    if FAMILIES["bernoulli"].contains(values).all():
        return "bernoulli"
    # Large whole numbers, such as years or incomes, are measurements rather than counts.
    has_zero = len(values) < size or values.min() == 0
    is_small = values.sum() / size <= (100 if has_zero else 20)
    return "poisson" if FAMILIES["poisson"].contains(values).all() and is_small else "gaussian"


def _build(
    values: Any, shape: Any, wanted: list[Any], labels: Labels, columns: Labels, levels: list[Any]
) -> Attributes:
    if isinstance(values, Coordinates) and {CATEGORICAL, "ordinal"} & set(wanted):
        check_dense_size(shape, "A table with levels", "Pass those columns as a second table.")
        matrix = np.zeros(shape)
        matrix[values.rows, values.columns] = values.values
        values = matrix
    undecided: tuple[int, ...] = ()
    if is_traced(values):
        values, kinds = _traced(values, wanted)
    elif isinstance(values, Coordinates):
        # Sparse columns have too few values each to go by, and are all of one sort in practice.
        free = values.values[np.array([family is None for family in wanted])[values.columns]]
        common = _guess(free, shape[0] * wanted.count(None))
        kinds = tuple(Kind(family or common) for family in wanted)
    else:
        values = values.astype(float, copy=False)
        names = spell_out(columns, shape[1])
        found = [_code_levels(*parts) for parts in zip(values.T, wanted, levels, names)]
        kinds, levels = tuple(kind for kind, _ in found), [each for _, each in found]
        width = sum(kind.width for kind in kinds)
        if width > len(kinds):
            check_dense_size((shape[0], width), "The levels' indicators", "Group the levels.")
        guessed = (k for k, family in enumerate(wanted) if family is None and not levels[k])
        undecided = tuple(k for k in guessed if could_be_levels(values[:, k]))
    if not is_traced(values):
        _check_values(values, kinds, spell_out(labels, shape[0]), spell_out(columns, shape[1]))
    has_levels = any(each is not None for each in levels)
    stored = store_table(values, kinds, shape)
    return Attributes(
        *stored, kinds, labels, columns, tuple(levels) if has_levels else None, undecided
    )


def _code_levels(values: np.ndarray, family: Any, levels: Labels, name: Hashable) -> Any:
    """The column's kind and levels. Numbers that name levels become their indices, in place."""
    if levels is None and family in (None, "bernoulli"):
        seen = values[~np.isnan(values)]
        ends = (seen.min(), seen.max()) if len(seen) > (2 if family is None else 1) else (0, 1)
        if ends != (0, 1) and 0 < ends[1] - ends[0] < np.inf and np.isin(seen, ends).all():
            values[~np.isnan(values)] = seen == ends[1]
            return TWO_NUMBERS, tuple(int(x) if x % 1 == 0 else float(x) for x in ends)
    family = family or _guess(values, len(values))
    if family not in ("ordinal", CATEGORICAL):
        return Kind(family), levels
    if levels is None:
        finite = np.isfinite(values)
        found, values[finite] = np.unique(values[finite], return_inverse=True)
        levels = tuple(int(x) if x == int(x) else x for x in found.tolist())
    limit = MAX_LEVELS if family == "ordinal" else MAX_CATEGORIES
    if len(levels) > limit:
        raise ValueError(
            f"Column {name!r} has {len(levels):,} levels, and {family} columns can have {limit:,}. "
            "Group the levels, choose another family, or leave it out with columns=."
        )
    return Kind(family, max(len(levels), 2)), levels


def _traced(values: Any, wanted: list[Any]) -> tuple[Any, tuple[Kind, ...]]:
    """Values cannot be looked at here. Bad ones become infinite, which fails the fit."""
    wanted = [family or ("bernoulli" if values.dtype == bool else None) for family in wanted]
    if {None, "ordinal", CATEGORICAL} & set(wanted):
        raise ValueError(
            "Families and levels cannot be read from a traced table. Pass families= as "
            "'bernoulli', 'poisson' or 'gaussian' for every column."
        )
    values = floats(values)
    for family in sorted(set(wanted)):
        valid = FAMILIES[family].contains(values) | jnp.isnan(values)
        values = jnp.where(valid | (np.array(wanted) != family), values, jnp.inf)
    return values, tuple(map(Kind, wanted))


def _check_values(values: Any, kinds: tuple[Kind, ...], nodes: Any, columns: Any) -> None:
    listed = isinstance(values, Coordinates)
    numbers = values.values if listed else values
    for name in dict.fromkeys(kind.name for kind in kinds):
        family = FAMILIES["ordinal" if name == CATEGORICAL else name]
        applies = np.array([kind.name == name for kind in kinds])
        bad = ~(family.contains(numbers) | np.isnan(numbers))
        bad &= applies[values.columns] if listed else applies
        if bad.any():
            first = tuple(np.argwhere(bad)[0])
            row, column = (values.rows[first], values.columns[first]) if listed else first
            remedy = (
                "Use NaN if it is unobserved" if np.isinf(numbers[first]) else "Change families="
            )
            raise ValueError(
                f"Column {columns[column]!r} is {numbers[first]:g} at node {nodes[row]!r}, but "
                f"{name} values must be {family.support}. {remedy}, or correct the value."
            )


def store_table(values: Any, kinds: tuple[Kind, ...], shape: Any) -> tuple[Any, Any, Any]:
    """Cells, centres and scales from a checked matrix or list."""
    real = np.array([kind.family.has_unit for kind in kinds])
    center, scale = np.zeros(shape[1]), np.ones(shape[1])
    if isinstance(values, Coordinates):
        scale = np.where(real, sparse_scale(values.values, values.columns, *shape[::-1]), 1)
        values = values._replace(values=values.values / scale[values.columns])
        cells = sparse_cells(values, np.ones(shape[0], bool), np.ones(shape[1], bool), False)
        return cells, floats(center), floats(scale)
    if real.any():
        xp, (mean, spread) = namespace(values), standardize(values, 0)
        center, scale = xp.where(real, mean, 0), xp.where(real, spread, 1)
        values = (values - center) / scale
    return Dense(floats(values)), floats(center), floats(scale)
