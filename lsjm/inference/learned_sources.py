"""What each network and each table adds to the bound of `lsjm.fit`."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lsjm.inference.shrinkage import PRIOR_SQUARE, Effects, Normals, Positions
from lsjm.model.blocks import Block, in_own_units, join_responses
from lsjm.model.linalg import beside, matmul
from lsjm.model.moments import attribute_spread, link_spread, stretch_cost
from lsjm.model.parameters import (
    AttributeParameters,
    NetworkParameters,
    Uncertainty,
    attribute_factors,
    link_factors,
    takes_node_effect,
)
from lsjm.model.pytree import pytree, static

LEVEL_VARIANCE = 25.0
"""The prior variance of intercepts around the null model's, and of coefficients."""
WEIGHT_VARIANCE = 9.0
ASYMMETRY_VARIANCE = 0.25
SIZE_VARIANCE = 1.0
ROW_EFFECT_SQUARE = 0.01


class Axes(NamedTuple):
    """An order and signs for the dimensions, which change no predictor."""

    order: Array
    signs: Array

    def turn(self, matrix: Array) -> Array:
        return (matrix * self.signs)[:, self.order]


class Links(NamedTuple):
    """A network's free parameters. Those that it does not need are None."""

    level: Float[Array, ""]
    weights: Float[Array, " dim"]
    distance_share: Float[Array, ""]
    shape: Array
    effects: Normals
    """A column of sender effects and, if the network is directed, one of receiver effects."""
    asymmetry: Float[Array, "dim dim"] | None = None
    coefficients: Float[Array, " covariates"] | None = None
    columns: Positions | None = None
    column_effects: Normals | None = None


@pytree
class LinkSource:
    """`θ_ij = μ + a_i + b_j + β·x_ij + z_iᵀ W z_j − κ Σ_c W_cc (z_ic² + z_jc²) / 2`"""

    block: Block
    ties: tuple[Array, Array]
    """The number of ties in each column and in each row."""
    covariate_units: Any
    units: Any
    directed: bool = static()
    two_mode: bool = static()

    @property
    def information(self) -> Array:
        """What all the pairs together say about their common level."""
        block = self.block
        return block.count * block.family.curvature(block.null_predictor, block.initial_shape) + 1

    @property
    def evidence(self) -> Float[Array, ""]:
        """Roughly what the pairs say about the nodes, all together."""
        return self.information * (1 if self.two_mode else 2)

    def initial(self, dim: int, weights: Array, distance_share: Array, factor: Array) -> Links:
        def effects(*axes: int) -> Normals:
            evidence = beside(*map(self.block.evidence, axes))
            sizes = beside(*(self.ties[axis] for axis in axes))
            if self.block.kind.name == "poisson":
                sizes = evidence  # For counts, that is each node's total.
            means = 0.7 * jnp.log((sizes + 1) / (sizes.mean(0) + 1))
            return Effects.of(means, 1 / (jnp.maximum(sizes, evidence) + 3))

        blank = jnp.zeros((self.block.cells.shape[1], dim))
        return Links(
            level=-factor * jnp.sum(weights**2) / 4,
            weights=factor * weights,
            distance_share=distance_share,
            shape=self.block.initial_shape,
            effects=effects(1, 0) if self.directed else effects(1),
            asymmetry=jnp.zeros((dim, dim)) if self.directed else None,
            coefficients=self.covariate_units and jnp.zeros_like(self.covariate_units[0]),
            columns=Positions.of(blank, 1.0) if self.two_mode else None,
            column_effects=effects(0) if self.two_mode else None,
        )

    def resume(self, positions: Normals, fitted: Any) -> Links:
        """The inverse of `result`."""
        known, weights = fitted.variances, jnp.diagonal(fitted.interaction)
        senders = Effects.of(fitted.sender_effects[:, None], known.sender_effects[:, None])
        shape = _resumed_shape(self.block, fitted.shape)
        own = Links(jnp.zeros(()), weights, fitted.distance_share, shape, senders)
        intercept = fitted.intercept
        if self.directed or self.two_mode:
            receivers = Effects.of(
                fitted.receiver_effects[:, None], known.receiver_effects[:, None]
            )
        if self.directed:
            effects = Effects(*map(beside, senders, receivers))
            own = own._replace(effects=effects, asymmetry=jnp.triu(fitted.interaction, 1))
        if self.two_mode:
            variances = jnp.diagonal(known.column_positions, axis1=1, axis2=2)
            columns = Positions.of(fitted.column_positions, variances)
            own = own._replace(columns=columns, column_effects=receivers)
        if self.covariate_units is not None:
            own = own._replace(coefficients=fitted.coefficients * self.covariate_units[1])
            intercept += jnp.sum(fitted.coefficients * self.covariate_units[0])
        own = own._replace(level=intercept - self.parameters(positions, own).intercept)
        return own._replace(level=own.level - self._shortfall(positions, own))

    def _shortfall(self, positions: Normals, own: Links) -> Any:
        if self.block.kind.name != "bernoulli":
            return 0.0
        network = self.parameters(positions, own)
        spread = link_spread(positions.means, positions.variances, network)
        return self.block.shortfall(link_factors(positions.means, network), own.shape, spread)

    def parameters(self, positions: Normals, own: Links) -> NetworkParameters:
        senders = own.effects.centred()
        receivers = own.column_effects.centred() if own.column_effects else senders
        columns = own.columns.standardized() if own.columns else positions
        interaction = jnp.diag(own.weights)
        if own.asymmetry is not None:
            interaction += jnp.triu(own.asymmetry, 1) - jnp.triu(own.asymmetry, 1).T
        # The level is that of the average pair, so that it need not follow the weights around.
        squares = (jnp.mean(positions.means**2, 0) + jnp.mean(columns.means**2, 0)) / 2
        offset = own.distance_share * jnp.sum(own.weights * squares)
        two_sided = self.directed or self.two_mode
        return NetworkParameters(
            self.block.null_predictor + own.level + offset,
            senders.means[:, 0],
            receivers.means[:, -1] if two_sided else None,
            own.coefficients,
            interaction,
            own.distance_share,
            columns.means if self.two_mode else None,
            own.shape,
            variances=Uncertainty(
                sender_effects=senders.variances[:, 0],
                receiver_effects=receivers.variances[:, -1] if two_sided else None,
                column_positions=columns.variances if self.two_mode else None,
            ),
            geometry="learned",
            kind=self.block.kind,
            directed=self.directed,
            **self.units,
        )

    def loss(self, positions: Normals, own: Links) -> Array:
        network, effects = self.parameters(positions, own), own.effects.centred()
        spread = link_spread(positions.means, positions.variances, network)
        loss = -self.block.log_likelihood(link_factors(positions.means, network), own.shape, spread)
        loss += effects.learned_divergence() + (own.distance_share - 0.5) ** 2 / 2
        loss += (own.level**2 / LEVEL_VARIANCE + jnp.sum(own.weights**2) / WEIGHT_VARIANCE) / 2
        loss += self.block.family.shape_penalty(own.shape, self.block.count)
        if own.asymmetry is not None:
            loss += jnp.sum(own.asymmetry**2) / (2 * ASYMMETRY_VARIANCE)
        if own.coefficients is not None:
            loss += jnp.sum(own.coefficients**2) / (2 * LEVEL_VARIANCE)
        if own.columns is not None and own.column_effects is not None:
            loss += own.columns.standardized().standard_divergence()
            loss += own.column_effects.centred().learned_divergence()
        return loss + self._stretch(positions, network)

    def _stretch(self, positions: Normals, network: Any) -> Any:
        if self.block.family.has_unit:
            return 0.0
        received, sent = self.ties
        if not self.two_mode:
            return stretch_cost(positions.variances, sent + self.directed * received, network)
        columns = stretch_cost(network.variances.column_positions, received, network)
        return stretch_cost(positions.variances, sent, network) + columns

    def metric(self, positions: Normals, own: Links) -> Links:
        block = self.block
        information = self.information * block.family.dispersion(block.initial_shape)
        information /= block.family.dispersion(own.shape)
        signal = jnp.mean(positions.means**2, 0) + 0.05
        # Ties gather where a dimension's term is nearly constant, so a large weight is less sure.
        reach = signal / (1 + jnp.abs(own.weights) * signal)
        none: Any = None  # The normals bring their own metric.
        return Links(
            1 / information,
            1 / (information * reach**2 + 1),
            4 / (information * (1 + jnp.sum(jnp.abs(own.weights) * signal)) ** 2),
            1 / block.family.shape_information(block.statistics, block.count),
            none,
            1 / (information * reach * reach[:, None] + 4) if self.directed else None,
            self.covariate_units and jnp.ones_like(self.covariate_units[0]) / information,
        )

    def rates(self, own: Links) -> Links:
        """A step in the geometry moves every pair at once, so it must be a short one."""
        asymmetry: Any = 0.1 if self.directed else None
        slow: Any = 0.4
        ones = jax.tree.map(lambda _: 1.0, own)
        return ones._replace(weights=slow, distance_share=slow, asymmetry=asymmetry)

    def relevance(self, positions: Normals, own: Links) -> Float[Array, " dim"]:
        network: Any = self.parameters(positions, own)
        others = network.column_positions if self.two_mode else positions.means
        return jnp.mean(positions.means**2, 0) * matmul(
            network.interaction**2, jnp.mean(others**2, 0)
        )

    def result(self, positions: Normals, own: Links, axes: Axes) -> NetworkParameters:
        own = own._replace(level=own.level + self._shortfall(positions, own))
        network: Any = self.parameters(positions, own)
        network = in_own_units(self.block, self.covariate_units, positions.means, network)
        if self.two_mode:
            variances = network.variances.column_positions[:, axes.order]
            network = dataclasses.replace(
                network,
                column_positions=axes.turn(network.column_positions),
                variances=network.variances._replace(column_positions=as_diagonals(variances)),
            )
        interaction = axes.turn(axes.turn(network.interaction).T).T
        return dataclasses.replace(network, interaction=interaction)


def _resumed_shape(block: Block, shape: Array) -> Array:
    """A fit of format 1 has no dispersion for counts."""
    return shape if shape.shape == block.initial_shape.shape else block.initial_shape


def _best_sizes(loadings: Normals) -> Float[Array, "responses 1"]:
    """The responses' factors on the prior that suit these loadings. A fit does not keep them."""
    squares = loadings.means**2 + loadings.variances

    def improve(_: Any, sizes: Array) -> Array:
        scaled = squares / jnp.exp(sizes)
        ratios = scaled * (len(scaled) + 1) / (scaled.sum(0) + PRIOR_SQUARE)
        curvature = ratios.sum(1, keepdims=True) / 2
        slope = curvature - squares.shape[1] / 2 - sizes / SIZE_VARIANCE
        return sizes + (slope / (curvature + 1 / SIZE_VARIANCE)).clip(-1, 1)

    return jax.lax.fori_loop(0, 100, improve, jnp.zeros_like(squares[:, :1]))


def as_diagonals(variances: Float[Array, "rows dim"]) -> Float[Array, "rows dim dim"]:
    return variances[:, :, None] * jnp.eye(variances.shape[1], dtype=variances.dtype)


class Columns(NamedTuple):
    """A table's free parameters."""

    levels: Float[Array, " responses"]
    loadings: Normals
    sizes: Float[Array, "responses 1"]
    """The logarithm of each response's own factor on the prior variances of its loadings."""
    shapes: tuple[Array, ...]
    effects: Normals | None


@pytree
class ColumnSource:
    """`η_im = γ_m + r_i + B_mᵀ z_i`, with a learned prior variance for each dimension of B."""

    blocks: tuple[Block, ...]
    units: Any
    kinds: Any = static()

    @property
    def has_effects(self) -> bool:
        return sum(map(takes_node_effect, self.kinds)) >= 10

    @property
    def null_predictors(self) -> Array:
        return join_responses(self.blocks, [block.null_predictor for block in self.blocks])

    def information(self, shapes: Any) -> Array:
        parts = zip(self.blocks, shapes)
        each = [b.count * b.family.curvature(b.null_predictor, shape) for b, shape in parts]
        return join_responses(self.blocks, each)

    @property
    def evidence(self) -> Float[Array, ""]:
        """Roughly what the cells say about the nodes, all together."""
        return self.information([block.initial_shape for block in self.blocks]).sum()

    def initial(self, dim: int, *geometry: Array) -> Columns:
        shapes = tuple(block.initial_shape for block in self.blocks)
        information, n_nodes = self.information(shapes), self.blocks[0].cells.shape[0]
        loadings = Normals.of(jnp.zeros((len(information), dim)), 1 / (information[:, None] + 5))
        effects = Effects.of(jnp.zeros((n_nodes, 1)), 1 / (information.sum() / n_nodes + 5))
        levels = jnp.zeros_like(information)
        return Columns(
            levels, loadings, levels[:, None], shapes, effects if self.has_effects else None
        )

    def resume(self, positions: Normals, fitted: Any) -> Columns:
        """The inverse of `result`."""
        known, effects = fitted.variances, None
        if self.has_effects:
            effects = Effects.of(fitted.node_effects[:, None], known.node_effects[:, None])
        loadings = Normals.of(fitted.loadings.T, known.loadings.T)
        return Columns(
            fitted.intercepts - self.null_predictors,
            loadings,
            _best_sizes(loadings),
            tuple(_resumed_shape(block, block.pick_shape(fitted.shape)) for block in self.blocks),
            effects,
        )

    def parameters(self, own: Columns) -> AttributeParameters:
        effects = own.effects and own.effects.centred()
        return AttributeParameters(
            self.null_predictors + own.levels,
            own.loadings.means.T,
            self.kinds,
            effects.means[:, 0] if effects else None,
            join_responses(self.blocks, own.shapes),
            variances=Uncertainty(
                loadings=own.loadings.variances.T,
                node_effects=effects.variances[:, 0] if effects else None,
            ),
            **self.units,
        )

    def loss(self, positions: Normals, own: Columns) -> Array:
        table = self.parameters(own)
        factors = attribute_factors(positions.means, table)
        spread = attribute_spread(positions.means, positions.variances, table)
        means, log_variances = own.loadings
        loss = Normals(
            means / jnp.exp(own.sizes / 2), log_variances - own.sizes
        ).learned_divergence()
        loss += jnp.sum(own.sizes**2 / SIZE_VARIANCE) / 2 + jnp.sum(own.levels**2) / (
            2 * LEVEL_VARIANCE
        )
        for block, shape in zip(self.blocks, own.shapes):
            loss -= block.log_likelihood(
                block.pick_columns(factors), shape, block.pick_columns(spread)
            )
            loss += block.family.shape_penalty(shape, block.count)
        if own.effects is not None:
            loss += own.effects.centred().learned_divergence(ROW_EFFECT_SQUARE)
        return loss

    def metric(self, positions: Normals, own: Columns) -> Columns:
        none: Any = None  # The normals bring their own metric.
        return Columns(
            1 / (self.information(own.shapes) + 1),
            none,
            jnp.full_like(own.sizes, 2 / (2 + positions.means.shape[1])),
            tuple(1 / b.family.shape_information(b.statistics, b.count) for b in self.blocks),
            None,
        )

    def rates(self, own: Columns) -> Columns:
        slow: Any = Normals(0.3, 1.0)  # type: ignore[arg-type]
        return jax.tree.map(lambda _: 1.0, own)._replace(loadings=slow)

    def relevance(self, positions: Normals, own: Columns) -> Float[Array, " dim"]:
        return jnp.mean(positions.means**2, 0) * jnp.mean(own.loadings.means**2, 0)

    def result(self, positions: Normals, own: Columns, axes: Axes) -> AttributeParameters:
        means, log_variances = own.loadings
        turned = Normals(axes.turn(means), log_variances[:, axes.order])
        return self.parameters(own._replace(loadings=turned))
