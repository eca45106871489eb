"""Predicting attributes from the latent model."""

from collections.abc import Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lsjm.analysis.access import average, view_numbers
from lsjm.data.labels import locate
from lsjm.estimators.shell import bare
from lsjm.inference.compiling import by_fit, tiered_jit
from lsjm.inference.result import Fit
from lsjm.model.blocks import by_family
from lsjm.model.cells import check_dense_size
from lsjm.model.families import CATEGORICAL, Ordinal
from lsjm.model.moments import attribute_spread
from lsjm.model.parameters import AttributeParameters, attribute_factors, response_columns
from lsjm.model.views import level_scores, spell_out


def response_moments(fit: Fit, view: int) -> tuple[Array, Array | None]:
    """The mean and, if the fit has one, the variance of each response's predictor at each node."""
    table: Any = fit.views[view]
    eta = attribute_factors(fit.positions, table).evaluate()
    if table.variances is None or fit.covariances is None:
        return eta, None
    return eta, attribute_spread(fit.positions, fit.covariances, table).evaluate()


def response_means(table: AttributeParameters, eta: Array, variance: Array | None) -> Array:
    """Expected responses on the stored scale. A column's level probabilities sum to one."""
    shape, columns = shape_of(table), response_columns(table.kinds)
    if variance is None:
        means = by_family(table.kinds, lambda f, *x: f.mean(*x), eta, shape)
    else:
        means = by_family(table.kinds, lambda f, *x: f.expected_mean(*x), eta, variance, shape)
    indicator = np.array([kind.name == CATEGORICAL for kind in table.kinds])[columns]
    if not indicator.any():
        return means
    totals = jax.ops.segment_sum(means.T, columns, len(table.kinds))[columns].T
    return means / jnp.where(indicator, totals, 1)


def shape_of(table: AttributeParameters) -> Array:
    width = max(kind.family.shape_size(kind.levels) for kind in set(table.kinds))
    return jnp.zeros((len(table.intercepts), width)) if table.shape is None else table.shape


def level_probabilities(table: AttributeParameters, eta: Array, means: Array, column: int) -> Array:
    kind, responses = table.kinds[column], np.flatnonzero(response_columns(table.kinds) == column)
    if isinstance(kind.family, Ordinal):
        first = responses[0]
        return kind.family.probabilities(eta[:, first], shape_of(table)[first, : kind.levels])
    chosen = means[:, responses]
    return chosen if kind.name == CATEGORICAL else jnp.concatenate([1 - chosen, chosen], axis=1)


def column_values(table: AttributeParameters, eta: Array, variance: Any, scores: Any) -> Array:
    """Expected responses, with each ordinal one as the expected value of its level."""
    means = response_means(table, eta, variance)
    columns = response_columns(table.kinds)
    for column, values in scores.items():
        if table.kinds[column].name != CATEGORICAL:
            expected = jnp.sum(level_probabilities(table, eta, means, column) * values, axis=1)
            means = means.at[:, np.searchsorted(columns, column)].set(expected)
    center, scale = (
        jnp.broadcast_to(x, len(table.kinds))[columns] for x in (table.center, table.scale)
    )
    return center + scale * means


def by_column(values: Array, table: AttributeParameters, scores: Any) -> Array:
    """One value for each column: a categorical one gets its likeliest level."""
    columns = response_columns(table.kinds)
    if len(columns) == len(table.kinds):
        return values
    result = values[:, np.searchsorted(columns, np.arange(len(table.kinds)))]
    for column, kind in enumerate(table.kinds):
        if kind.name == CATEGORICAL:
            best = jnp.argmax(values[:, columns == column], axis=1)
            chosen = jnp.asarray(scores[column])[best] if column in scores else best
            result = result.at[:, column].set(chosen.astype(result.dtype))
    return result


@tiered_jit(by_fit, static_argnums=1)
def _predict(fit: Fit, view: int, scores: Any) -> Array:
    def of_one(one: Any) -> Array:
        return column_values(one.views[view], *response_moments(one, view), scores)

    return by_column(average(of_one, fit), fit.views[view], scores)  # type: ignore[arg-type]


def predict_attributes(
    fit: Fit, nodes: Any = None, *, view: int | None = None
) -> Float[Array, "nodes columns"]:
    """Expected attributes under the latent model, in the columns' own units.

    A binary column gets the probability of its second level, an ordinal one its expected level
    and a categorical one its likeliest level. Levels that are not numbers count from 0.

    Args:
        fit: any estimator's. Posterior draws are averaged over.
        nodes: the labels of the rows wanted, by default `fit.nodes`.
        view: the table's place in `fit.views`. By default, all tables side by side.

    Example:
        >>> import lsjm
        >>> net, att = lsjm.datasets.karate()
        >>> (predict_attributes(lsjm.fit_mle(net, att, dim=2), [0, 33]) > 0.5).tolist()
        [[False], [True]]
    """
    tables = view_numbers(fit, AttributeParameters, view)
    fit = fit if nodes is None else fit.take(locate(list(nodes), fit.nodes))
    views: Any = fit.views
    width = sum(views[k].intercepts.shape[-1] for k in tables)
    check_dense_size((fit.n_nodes, width), "All predictions", "Use predict_attributes(fit, nodes).")
    parts = [_predict(bare(fit), k, level_scores(views[k])) for k in tables]
    return parts[0] if len(parts) == 1 else jnp.concatenate(parts, axis=1)


def predict_levels(fit: Fit, column: Hashable, *, view: int | None = None) -> Any:
    """Each node's probability of each level of a binary, ordinal or categorical column.

    Example:
        >>> import lsjm
        >>> fit = lsjm.fit_mle(*lsjm.datasets.karate(), dim=2)
        >>> predict_levels(fit, "club").idxmax(axis=1)[[0, 33]].tolist()
        ['Mr. Hi', 'Officer']
    """
    import pandas as pd

    tables: Any = {k: fit.views[k] for k in view_numbers(fit, AttributeParameters, view)}
    names = {k: spell_out(table.column_labels, len(table.kinds)) for k, table in tables.items()}
    number = next((k for k in tables if column in names[k]), next(iter(tables)))
    table, index = tables[number], int(locate([column], names[number], "column")[0])
    kind = table.kinds[index]
    if not (kind.levels or kind.name == "bernoulli"):
        raise ValueError(
            f"Column {column!r} is {kind.name} and has no levels. Use predict_attributes."
        )

    def of_one(one: Any) -> Array:
        eta, variance = response_moments(one, number)
        means = response_means(one.views[number], eta, variance)
        return level_probabilities(one.views[number], eta, means, index)

    levels = list((table.levels and table.levels[index]) or range(max(kind.levels, 2)))
    values = np.asarray(average(of_one, fit))[:, : len(levels)]
    return pd.DataFrame(
        values / values.sum(1, keepdims=True),
        pd.Index(list(fit.nodes), name="node", tupleize_cols=False),
        levels,
    )
