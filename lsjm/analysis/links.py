"""Predicting ties: expected values, intervals and calls."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from lsjm.analysis.access import average, column_nodes, map_draws, network_number
from lsjm.data.labels import locate_pairs, plain
from lsjm.data.layout import namespace
from lsjm.estimators.shell import bare
from lsjm.inference.compiling import by_fit, tiered_jit
from lsjm.inference.result import Fit
from lsjm.model.cells import check_dense_size
from lsjm.model.moments import link_spread, link_variances
from lsjm.model.parameters import link_factors
from lsjm.model.pytree import is_traced

PAIRS_AT_ONCE = 2**19
CELLS_AT_ONCE = 2**24


def link_predictors(fit: Fit, view: int, rows: Any = None, columns: Any = None) -> Array:
    factors = link_factors(fit.positions, fit.views[view])  # type: ignore[arg-type]
    return factors.evaluate(fit.covariates and fit.covariates[view], rows, columns)


def expected_ties(fit: Fit, view: int, rows: Any = None, columns: Any = None) -> Array:
    """Expected ties at row numbers, as `Factors.evaluate` takes them, and 0 for loops."""

    def of_one(fit: Fit) -> Array:
        network: Any = fit.views[view]
        family, eta = network.kind.family, link_predictors(fit, view, rows, columns)
        if network.geometry != "learned" or fit.covariances is None:
            return network.center + network.scale * family.mean(eta, network.shape)
        spread = link_spread(fit.positions, fit.covariances, network)
        variance = spread.evaluate(None, rows, columns)
        return network.center + network.scale * family.expected_mean(eta, variance, network.shape)

    return _without_loops(average(of_one, fit), fit, view, rows, columns)


def _without_loops(values: Array, fit: Fit, view: int, rows: Any, columns: Any) -> Array:
    if fit.views[view].column_positions is not None:  # type: ignore[union-attr]
        return values
    if columns is None:
        columns = jnp.arange(fit.n_nodes)
        rows = (columns if rows is None else rows)[:, None]
    return jnp.where(rows == columns, 0, values)


jitted_expected_ties = tiered_jit(by_fit, static_argnums=1)(expected_ties)


def over_pairs(
    function: Callable[..., Array], fit: Fit, view: int, pairs: Any, at_once: int = PAIRS_AT_ONCE
) -> Array:
    """`function(fit, view, rows, columns)` for pairs of labels."""
    if is_traced(pairs):
        if plain(fit.labels) is not None:
            raise ValueError("Traced pairs cannot be matched to labels. Close over them instead.")
        rows, columns = pairs[:, 0], pairs[:, 1]
        known = (
            (pairs.min(1) >= 0) & (rows < fit.n_nodes) & (columns < len(column_nodes(fit, view)))
        )
        return jnp.where(known, function(bare(fit), view, rows, columns), jnp.nan)
    cells = locate_pairs(pairs, fit.nodes, column_nodes(fit, view))
    return at_cells(function, fit, view, *cells, at_once)


def at_cells(
    function: Callable[..., Array],
    fit: Fit,
    view: int,
    rows: Any,
    columns: Any,
    at_once: int = PAIRS_AT_ONCE,
) -> Array:
    """The same for row and column numbers, in chunks of a few fixed sizes."""
    count, fit = len(rows), bare(fit)
    size = min(max(1 << (count - 1).bit_length(), 1024), at_once)
    padded = np.zeros((2, max(-(-count // size), 1) * size), np.int32)
    padded[:, :count] = rows, columns
    parts = [function(fit, view, *chunk) for chunk in np.split(padded, padded.shape[1] // size, 1)]
    return jax.device_put(namespace(parts).concatenate(parts, axis=-1)[..., :count])


def row_blocks(
    rows: np.ndarray, width: int, cells: int = CELLS_AT_ONCE
) -> Iterator[tuple[np.ndarray, int]]:
    """Rows in blocks of one size, whose predictions fit in memory, and how many are not padding."""
    n_blocks = math.ceil(len(rows) / max(cells // width, 1))
    height = math.ceil(len(rows) / n_blocks) if n_blocks else 1
    for start in range(0, len(rows), height):
        yield np.resize(rows[start : start + height], height), min(height, len(rows) - start)


def predict_links(fit: Fit, pairs: Any = None, *, view: int = 0) -> Float[Array, "..."]:
    """Expected ties: probabilities for a binary network.

    Args:
        fit: any estimator's. Posterior draws are averaged over.
        pairs: (m, 2) node labels. If None, the whole matrix, with zeros on the diagonal.
        view: the network's place in `fit.views`.

    Example:
        >>> import lsjm
        >>> net, _ = lsjm.datasets.karate()
        >>> within, across = predict_links(lsjm.fit_mle(net, dim=2), [(1, 3), (1, 32)])
        >>> bool(within > 0.5 > across)
        True
    """
    view = network_number(fit, view)
    if pairs is not None:
        return over_pairs(jitted_expected_ties, fit, view, pairs)
    shape = fit.n_nodes, len(column_nodes(fit, view))
    check_dense_size(
        shape, "All predictions", "Use predict_links(fit, pairs) or top_links(fit, net)."
    )
    return jitted_expected_ties(bare(fit), view)


@tiered_jit(by_fit, static_argnums=2)
def _intervals(level: Array, fit: Fit, view: int, rows: Array, columns: Array) -> Array:
    tails = jnp.stack([1 - level, 1 + level]) / 2
    if fit.has_draws:
        return jnp.quantile(
            map_draws(lambda one: expected_ties(one, view, rows, columns), fit), tails, 0
        )
    network: Any = fit.views[view]
    covariates = fit.covariates and fit.covariates[view]
    shift, variance = link_variances(
        fit.positions, fit.covariances, network, rows, columns, covariates
    )
    deviations = jax.scipy.special.ndtri(tails)[:, None] * jnp.sqrt(variance)
    eta = link_predictors(fit, view, rows, columns) + shift + deviations
    bounds = network.center + network.scale * network.kind.family.mean(eta, network.shape)
    return _without_loops(bounds, fit, view, rows, columns)


def link_intervals(
    fit: Fit, pairs: Any, *, view: int = 0, level: float = 0.95
) -> tuple[Float[Array, " pairs"], Float[Array, " pairs"]]:
    """Lower and upper bounds for the values of `predict_links`.

    Draws give quantiles. Other fits give a normal interval for each predictor, from the two
    nodes' covariances.

    Example:
        >>> import lsjm
        >>> fit = lsjm.fit_mle(lsjm.datasets.karate()[0], dim=2)
        >>> lower, upper = link_intervals(fit, [(1, 3)])
        >>> bool(lower[0] < predict_links(fit, [(1, 3)])[0] < upper[0])
        True
    """
    view = network_number(fit, view)
    if not is_traced(level) and not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
    variances = fit.views[view].variances
    if (
        not fit.has_draws
        and fit.covariances is None
        and getattr(variances, "positions", None) is None
    ):
        raise ValueError("This fit carries no uncertainty. Use lsjm.fit, or sampled=False.")
    at_once = 1024 if fit.has_draws else PAIRS_AT_ONCE // 8
    lower, upper = over_pairs(partial(_intervals, level), fit, view, pairs, at_once)
    return lower, upper


def call_links(fit: Fit, pairs: Any = None, *, view: int = 0) -> Bool[Array, "..."]:
    """Whether each pair's probability is above τ, the median over the observed links.

    The variational fits carry τ as `fit.views[view].threshold`. Other fits use one half.

    Example:
        >>> import lsjm
        >>> call_links(lsjm.fit_lsm(lsjm.datasets.karate()[0]), [(1, 3), (5, 32)]).tolist()
        [True, False]
    """
    network: Any = fit.views[network_number(fit, view)]
    if network.kind.name != "bernoulli":
        raise ValueError(f"Only binary ties can be called, and these are {network.kind.name}.")
    threshold = 0.5 if network.threshold is None else network.threshold
    return predict_links(fit, pairs, view=view) > threshold
