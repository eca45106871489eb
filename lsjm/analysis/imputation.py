"""Filling in unobserved attributes."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from lsjm.analysis.attributes import (
    by_column,
    column_values,
    response_means,
    shape_of,
)
from lsjm.analysis.evidence import Gatherer
from lsjm.analysis.likelihood import matched_views
from lsjm.data.filling import fill_table, like_observed, own_numbers
from lsjm.data.join import check_views
from lsjm.data.labels import find
from lsjm.data.layout import floats, in_own_unit
from lsjm.estimators.learned import fit as fit_model
from lsjm.inference.compiling import by_size, tiered_jit
from lsjm.inference.dependence import Coefficients, Dependence, Evidence, regress_on_evidence
from lsjm.inference.result import Fit
from lsjm.model.cells import check_dense_size
from lsjm.model.parameters import response_columns
from lsjm.model.pytree import is_traced
from lsjm.model.views import Attributes, Network, View, level_scores

CELLS_AT_ONCE = 2**23
"""The regressions learn from at most this many cells, and predict this many at a time."""


class Imputation(NamedTuple):
    """`expected` has a row for each of `nodes`, and holds the observed values where there are any.

    Its other cells are as in `predict_attributes`. `table` is the table that `lsjm.attributes` was
    given, with the likeliest value that the column could hold in each empty cell. A column with no
    values stays empty. Several tables stand side by side in
    `expected`, and make `table` a tuple.
    """

    expected: np.ndarray
    table: Any
    nodes: Sequence[Hashable]


def _effort(cells: Any) -> int:
    return by_size(cells.size, 2**12, 2**16)


_regress = tiered_jit(lambda objective: _effort(objective.values))(regress_on_evidence)


@tiered_jit(lambda *arguments: _effort(arguments[2].offsets))
def _predict(table: Any, coefficients: Coefficients, evidence: Evidence, scores: Any) -> Any:
    """Expected values as users read them, and the value to fill in, with levels as indices."""
    eta = coefficients.predictors(evidence)
    expected = by_column(column_values(table, eta, None, scores), table, scores)
    stored = by_column(response_means(table, eta, None), table, {})
    real = np.array([kind.family.has_unit for kind in table.kinds])
    return expected, jnp.where(real, expected, jnp.round(stored))


def _impute_one(fit: Fit, view: int, table: Attributes, networks: Sequence[Network]) -> Any:
    """All the expected values, the unobserved cells, and the value to fill each of those with."""
    n_nodes, width = table.n_nodes, len(response_columns(table.kinds))
    check_dense_size((n_nodes, width), "The imputed table", "Use predict_attributes(fit, nodes).")
    gather, scores = Gatherer(fit, view, table, networks), level_scores(fit.views[view])  # type: ignore[arg-type]
    expected = in_own_unit(table)
    gaps = np.isnan(expected)
    rows = np.flatnonzero(gaps.any(1))
    for column, values in scores.items():
        seen = ~gaps[:, column]
        expected[seen, column] = values[expected[seen, column].astype(int)]
    if not len(rows):
        return expected, gaps, np.zeros(0)

    size = min(n_nodes, max(CELLS_AT_ONCE // width, 256))
    chosen = np.argsort(~gather.present, kind="stable")
    if size < gather.present.sum():
        chosen = np.random.default_rng(0).permutation(np.flatnonzero(gather.present))
    evidence, values, weights = gather(np.sort(chosen[:size]))
    parameters: Any = gather.fit.views[view]
    data: Any = floats(values), floats(weights), gather.allowed, shape_of(parameters), table.kinds
    coefficients = _regress(Dependence(evidence, *data))

    fills = []
    for part in np.split(rows, range(size, len(rows), size)):
        # Chunks are padded to the training size, so that they reuse its compiled code.
        known = evidence if size == n_nodes else gather(np.resize(part, size))[0]
        within = part if size == n_nodes else slice(len(part))
        means, best = (
            np.asarray(x)[within] for x in _predict(parameters, coefficients, known, scores)
        )
        empty = np.isnan(expected[part])
        expected[part] = np.where(empty, means, expected[part])
        fills.append(best[empty])
    return expected, gaps, np.concatenate(fills)


def _complete(view: Attributes, matched: Attributes, expected: Any, gaps: Any, fills: Any) -> Any:
    """The expected values and the user's table, with only what each column could hold filled in."""
    places = find((view.origin and view.origin.rows) or view.nodes, matched.nodes)
    own_row = np.full(matched.n_nodes, -1)
    own_row[places] = np.arange(len(places))
    rows, columns = np.nonzero(gaps)
    order = np.argsort(columns, kind="stable")
    of_column = np.split(order, np.cumsum(gaps.sum(0))[:-1])
    exact, cells = own_numbers(view), {}
    expected = expected.astype(float) if exact else expected
    for column, (kind, own) in enumerate(zip(matched.kinds, of_column)):
        values, seen, numbers = fills[own].astype(float), ~gaps[:, column], expected[:, column]
        if column in exact:
            numbers[places] = np.where(seen[places], exact[column], numbers[places])
        if not seen.any():
            numbers[:] = np.nan
            continue
        if not kind.levels and len(values):
            values = like_observed(values, numbers[seen], column in view.undecided)
            if kind.name != "bernoulli":
                numbers[:] = numbers.clip(numbers[seen].min(), numbers[seen].max())
        if (kept := own_row[rows[own]] >= 0).any():
            cells[column] = own_row[rows[own][kept]], values[kept]
    return expected, fill_table(view, matched.levels, cells)


def impute(*views: View, fit: Fit | None = None) -> Imputation:
    """Fill in unobserved attributes from the positions, the other attributes and the neighbours.

    Each column is regressed on the node's other columns and on its neighbours' means, on top of
    the latent model's prediction. Observed cells never change.

    Args:
        views: networks and at least one attribute table.
        fit: any estimator's fit of these views, in the same order. By default, `lsjm.fit(*views)`.

    Example:
        >>> import lsjm
        >>> net, att = lsjm.datasets.karate()
        >>> clubs = att.to_frame()
        >>> clubs.loc[[1, 32], "club"] = None
        >>> impute(net, lsjm.attributes(clubs)).table.loc[[1, 32], "club"].tolist()
        ['Mr. Hi', 'Officer']
    """
    check_views(views)
    if not any(isinstance(view, Attributes) for view in views):
        raise ValueError("There is no attribute table to impute. Pass one from lsjm.attributes.")
    if is_traced((views, fit)):
        raise ValueError("impute cannot run under jit or vmap. Use predict_attributes there.")
    fit = fit_model(*views) if fit is None else fit
    matched = matched_views(fit, views)
    networks = [view for view in matched if isinstance(view, Network)]
    parts = (
        _complete(view, over_all, *_impute_one(fit, index, over_all, networks))
        for index, (view, over_all) in enumerate(zip(views, matched))
        if isinstance(view, Attributes)
    )
    matrices, tables = zip(*parts)
    if len(tables) == 1:
        return Imputation(matrices[0], tables[0], fit.nodes)
    return Imputation(np.hstack(matrices), tuple(tables), fit.nodes)
