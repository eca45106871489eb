"""Views cut into matrices of one family each, with the summaries that estimators reuse."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lsjm.model.cells import (
    Cells,
    Dense,
    Entries,
    observed_counts,
    to_dense,
    value_sums,
    with_sampler,
)
from lsjm.model.families import CATEGORICAL, QUASI_POISSON, Family, Kind
from lsjm.model.kernel import Sums, Terms, Tile, pair_sum, sweep, weighted_sums
from lsjm.model.linalg import einsum, invert, sum_all
from lsjm.model.parameters import (
    Factors,
    NetworkParameters,
    Uncertainty,
    link_factors,
    response_columns,
)
from lsjm.model.pytree import pytree, static
from lsjm.model.views import Attributes, Network


@pytree
class Block:
    """Cells of one family.

    A table's block has a count, a total and statistics for each column, and `responses` says
    which of the table's responses those are. A network's block has one of each, over its pairs.
    """

    cells: Cells
    count: Float[Array, "*columns"]
    total: Float[Array, "*columns"]
    statistics: Float[Array, "*columns statistics"]
    kind: Kind = static()
    covariates: Float[Array, "covariates rows columns"] | None = None
    symmetric: bool = static(default=False)
    responses: tuple[int, ...] | None = static(default=None)
    quasi: bool = static(default=False)

    @property
    def family(self) -> Family:
        return _family(self.kind, self.quasi)

    @property
    def null_predictor(self) -> Array:
        """The predictor that fits best when nothing else is known."""
        return self.family.link(self.total, self.count)

    @property
    def initial_shape(self) -> Array:
        return self.family.initial_shape(self.statistics)

    def evidence(self, axis: int) -> Array:
        """What each row (`axis=1`) or column of a network says about its own level."""
        counts = observed_counts(self.cells, axis)
        level = self.family.link(value_sums(self.cells, axis), counts)
        return counts * self.family.curvature(level, self.initial_shape)

    def base(self, shape: Array) -> Float[Array, ""]:
        """The part of the log-likelihood that does not involve the predictors."""
        return self.family.base(self.statistics, self.count, shape).sum()

    def pair_terms(
        self, factors: Factors, shape: Array, spread: Factors | None = None
    ) -> Float[Array, ""]:
        """The rest of the log-likelihood, or its expectation given the predictors' variances."""

        def part(spread: Factors | None, terms: Terms) -> Array:
            def term(tile: Tile, *inputs: Any) -> tuple[Array, Array]:
                eta, variance, shape = unpack(tile, *inputs)
                if variance is None:
                    cumulant = self.family.cumulant(eta, shape)
                else:
                    cumulant = self.family.expected_cumulant(eta, variance, shape)
                dispersion = self.family.dispersion(shape)
                return eta / dispersion, cumulant / dispersion

            inputs, unpack = self._inputs(factors, shape, spread)
            return pair_sum(term, terms, self.cells, inputs, self.covariates)

        terms = Terms(self.symmetric)
        if spread is None or isinstance(self.cells, Dense):
            return part(spread, terms)
        # The edges' own term needs no variances, and is much faster without them.
        return part(spread, terms._replace(values=False)) + part(None, terms._replace(counts=False))

    def log_likelihood(
        self, factors: Factors, shape: Array, spread: Factors | None = None
    ) -> Float[Array, ""]:
        return self.pair_terms(factors, shape, spread) + self.base(shape)

    def information(
        self,
        factors: Factors,
        shape: Array,
        *,
        of_columns: Array | None = None,
        of_rows: Array | None = None,
    ) -> tuple[Any, Any]:
        """Sums of features for each row and column, weighted by the cells' Fisher information."""

        def weigh(tile: Tile, *inputs: Any) -> Array:
            eta, _, shape = unpack(tile, *inputs)
            return self.family.curvature(eta, shape)

        inputs, unpack = self._inputs(factors, shape, None)
        return weighted_sums(
            weigh,
            self.cells,
            inputs,
            of_columns=of_columns,
            of_rows=of_rows,
            covariates=self.covariates,
        )

    def shortfall(self, factors: Factors, shape: Array, spread: Factors) -> Float[Array, ""]:
        """By how much binary predictors must rise for the predictions to add up to the data.

        The bound overstates what uncertainty adds to a small chance, so it sets them that low.
        """

        def visit(tile: Tile, *inputs: Any) -> Sums:
            assert tile.counts is not None
            moments = unpack(tile, *inputs)
            chance = self.family.expected_mean(*moments)
            parts = Family.expected_mean(self.family, *moments) - chance, chance * (1 - chance)
            return Sums(total=jnp.stack([sum_all(tile.counts * part) for part in parts]))

        inputs, unpack = self._inputs(factors, shape, spread)
        zeros = Sums(total=jnp.zeros(2))
        gap, slope = sweep(visit, self.cells, inputs, zeros, self.covariates, values=False).total
        return gap / (slope + 1)

    def _inputs(
        self, factors: Factors, shape: Array, spread: Factors | None
    ) -> tuple[Sums, Callable[..., Any]]:
        by_column = self.responses is not None
        predict, predict_variance = factors.predict, spread and spread.predict

        def unpack(tile: Tile, rows: Any, columns: Any, shared: Any) -> Any:
            eta = predict(tile, rows[0], columns[0], shared[0])
            variance = predict_variance and predict_variance(tile, rows[1], columns[1], shared[1])
            return eta, variance, columns[2] if by_column else shared[2]

        _, rows, columns, shared = spread or (None,) * 4
        return Sums(
            (factors.rows, rows),
            (factors.columns, columns, shape if by_column else None),
            (factors.shared, shared, None if by_column else shape),
        ), unpack

    def pick(self, by_response: Any) -> Any:
        """This block's part of arrays that have a row for each of the table's responses."""
        index = np.asarray(self.responses)
        return jax.tree.map(lambda x: x if len(x) == len(index) else x[index], by_response)

    def pick_columns(self, factors: Factors) -> Factors:
        return factors._replace(columns=self.pick(factors.columns))

    def columns_of(self, kinds: tuple[Kind, ...]) -> np.ndarray:
        """The table's column behind each of this block's responses."""
        return response_columns(kinds)[np.asarray(self.responses)]

    def pick_shape(self, shape: Array | None) -> Array:
        if shape is None:
            return jnp.zeros_like(self.initial_shape)
        return self.pick(shape)[:, : self.family.shape_size(self.kind.levels)]


def _family(kind: Kind, quasi: bool) -> Family:
    return QUASI_POISSON if quasi and kind.name == "poisson" else kind.family


def network_block(network: Network, quasi: bool = False) -> Block:
    """A network as one block. Covariates are as given, with zeros at unobserved pairs."""
    cells, kind = with_sampler(network.cells), network.kind
    share = 0.5 if network.symmetric else 1.0

    def reduce(transform: Callable[[Array], Array]) -> Array:
        return share * value_sums(cells, 1, transform).sum()

    count = share * observed_counts(cells, 1).sum()
    statistics = _family(kind, quasi).statistics(reduce, count, kind.levels)
    covariates = network.covariates
    if covariates is not None:
        covariates = jnp.where(jnp.isnan(to_dense(cells)), 0.0, covariates)
    return Block(
        cells,
        count,
        reduce(lambda y: y),
        statistics,
        kind,
        covariates,
        network.symmetric,
        quasi=quasi,
    )


def standardize_covariates(block: Block) -> tuple[Block, Any]:
    """Give each covariate mean 0 and variance 1 over the observed pairs, and return both."""
    if block.covariates is None:
        return block, None
    observed = ~jnp.isnan(to_dense(block.cells))
    center = jnp.mean(block.covariates, (1, 2), where=observed, keepdims=True)
    scale = jnp.std(block.covariates, (1, 2), where=observed, keepdims=True)
    scale = jnp.where(scale > 1e-6 * jnp.abs(center), scale, 1.0)
    covariates = jnp.where(observed, (block.covariates - center) / scale, 0.0)
    return dataclasses.replace(block, covariates=covariates), (center.ravel(), scale.ravel())


def in_own_units(
    block: Block, units: Any, positions: Array, network: NetworkParameters
) -> NetworkParameters:
    """Undo `standardize_covariates` in fitted parameters, and add the coefficients' variances.

    The variances are from the Fisher information, with the sender and receiver effects, or else
    the intercept, projected out. The positions are taken as known.
    """
    if units is None:
        return network
    assert block.covariates is not None and network.coefficients is not None
    eta = link_factors(positions, network).evaluate(block.covariates)
    observed = ~jnp.isnan(to_dense(block.cells))
    weights = jnp.where(observed, block.family.curvature(eta, network.shape), 0)  # type: ignore[arg-type]

    def project(_: Any, rest: Array) -> Array:
        for axes in ((1, 2),) if network.sender_effects is None else ((1,), (2,)):
            total = jnp.sum(weights[None], axes, keepdims=True) + 0.5
            rest -= jnp.sum(weights * rest, axes, keepdims=True) / total
        return rest

    rest = jax.lax.fori_loop(0, 2, project, block.covariates)
    information = einsum("pij,qij->pq", weights * rest, rest) / (1 + block.symmetric)
    variances = jnp.diagonal(invert(information + 0.01 * jnp.eye(len(rest)))[0])
    known = (network.variances or Uncertainty())._replace(coefficients=variances / units[1] ** 2)
    return dataclasses.replace(unstandardize(network, units), variances=known)


def unstandardize(network: NetworkParameters, units: Any) -> NetworkParameters:
    """Parameters for the covariates as given, from those for standardised ones."""
    if units is None:
        return network
    coefficients = network.coefficients / units[1]
    intercept = network.intercept - jnp.sum(coefficients * units[0])
    return dataclasses.replace(network, intercept=intercept, coefficients=coefficients)


def group_responses(kinds: tuple[Kind, ...]) -> dict[Kind, list[int]]:
    """The responses of each kind of column. All categorical indicators are one kind."""
    groups: dict[Kind, list[int]] = {}
    for response, column in enumerate(response_columns(kinds)):
        kind = kinds[column]
        kind = Kind(kind.name) if kind.name in (CATEGORICAL, "bernoulli") else kind
        groups.setdefault(kind, []).append(response)
    return groups


def by_family(
    kinds: tuple[Kind, ...], function: Callable[..., Array], *arrays: Any
) -> Float[Array, "rows responses"]:
    """`function(family, *matrices, shape)` for each response. The last array is the shape."""
    *matrices, shape = arrays
    result = matrices[0]
    for kind, responses in group_responses(kinds).items():
        index: Any = slice(None) if len(responses) == result.shape[-1] else np.array(responses)
        # Only `lsjm.fit` gives counts a dispersion. Padding with zeros makes it 1.
        family = _family(kind, quasi=shape.shape[-1] > 0)
        own = shape[index, : family.shape_size(kind.levels)]
        result = result.at[:, index].set(function(family, *(x[:, index] for x in matrices), own))
    return result


def attribute_blocks(table: Attributes, quasi: bool = False) -> tuple[Block, ...]:
    """One block for each kind of column."""
    columns = response_columns(table.kinds)

    def make(kind: Kind, responses: list[int]) -> Block:
        cells = with_sampler(_select_columns(table.cells, columns[responses]))
        if kind.name == CATEGORICAL:
            codes = to_dense(cells)
            level = np.asarray(responses) - np.searchsorted(columns, columns[responses])
            cells = Dense(jnp.where(jnp.isfinite(codes), codes == level, codes))
        count = observed_counts(cells, 0)
        statistics = _family(kind, quasi).statistics(
            lambda f: value_sums(cells, 0, f), count, kind.levels
        )
        total = value_sums(cells, 0)
        return Block(cells, count, total, statistics, kind, responses=tuple(responses), quasi=quasi)

    return tuple(make(*group) for group in group_responses(table.kinds).items())


def join_responses(blocks: tuple[Block, ...], parts: Any) -> Array:
    """Undo `Block.pick`. Parts with a second axis are padded with zeros to the widest."""
    if parts[0].ndim == 2:
        width = max(part.shape[1] for part in parts)
        parts = [jnp.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in parts]
    if len(parts) == 1:
        return parts[0]
    order = np.argsort(np.concatenate([np.asarray(block.responses) for block in blocks]))
    return jnp.concatenate(parts)[order]


def _select_columns(cells: Cells, columns: np.ndarray) -> Cells:
    if np.array_equal(columns, np.arange(cells.shape[1])):
        return cells
    if isinstance(cells, Dense):
        return Dense(cells.values[:, columns])
    position = np.full(cells.shape[1], -1)
    position[columns] = np.arange(len(columns))

    def keep(entries: Entries) -> Entries:
        new = jnp.asarray(position)[entries.columns]
        return Entries(entries.rows, jnp.maximum(new, 0), jnp.where(new < 0, 0, entries.values))

    return dataclasses.replace(
        cells,
        nonzero=keep(cells.nonzero),
        hidden=cells.hidden and keep(cells.hidden),
        has_column=cells.has_column[columns],
    )
