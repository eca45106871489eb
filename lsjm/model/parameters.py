"""Each view's parameters, and the predictors that they give with the positions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lsjm.model.families import Kind
from lsjm.model.geometries import GEOMETRIES
from lsjm.model.kernel import Tile
from lsjm.model.linalg import beside
from lsjm.model.pytree import pytree, static
from lsjm.model.views import Labels


class Gaussians(NamedTuple):
    """A normal distribution for each node's position. One covariance may serve all nodes."""

    means: Float[Array, "nodes dim"]
    covariances: Float[Array, "*nodes dim dim"]


class Uncertainty(NamedTuple):
    """Variances of a view's parameters, under their own names.

    `sender_cross` and `receiver_cross` are the covariances of a node's effects with its position.
    `positions` holds the sampling covariances of a point estimate, which has no posterior.
    """

    intercept: Any = None
    positions: Any = None
    column_positions: Any = None
    sender_cross: Any = None
    receiver_cross: Any = None
    sender_effects: Any = None
    receiver_effects: Any = None
    coefficients: Any = None
    loadings: Any = None
    node_effects: Any = None


@pytree
class NetworkParameters:
    """The parameters of one network. Those that a model does not have are None.

    The predictor of the tie from i to j is

        intercept + sender_effects[i] + receiver_effects[j] + coefficients · x_ij + g(z_i, z_j)

    where g is the geometry, and the expected tie is `center + scale * mean(predictor)`.

    Attributes:
        sender_effects: α or a. An undirected network uses them for both ends.
        interaction: W, in the learned geometry.
        distance_share: κ, in the learned geometry.
        column_positions: the second set of nodes of a two-mode network.
        shape: the family's further parameters.
        threshold: τ, the fitted probability above which a pair is called a link.
        posterior: the positions as this view alone sees them, in a merged fit.
        relevance: the variance that each dimension adds to the predictor.
    """

    intercept: Float[Array, ""] | float = 0.0
    sender_effects: Float[Array, " nodes"] | None = None
    receiver_effects: Float[Array, " columns"] | None = None
    coefficients: Float[Array, " covariates"] | None = None
    interaction: Float[Array, "dim dim"] | None = None
    distance_share: Float[Array, ""] | None = None
    column_positions: Float[Array, "columns dim"] | None = None
    shape: Float[Array, " shape"] | None = None
    center: Float[Array, ""] | float = 0.0
    scale: Float[Array, ""] | float = 1.0
    threshold: Float[Array, ""] | None = None
    variances: Uncertainty | None = None
    posterior: Gaussians | None = None
    relevance: Float[Array, " dim"] | None = None
    geometry: str = static(default="inner_product")
    kind: Kind = static(default=Kind("bernoulli"))
    directed: bool = static(default=False)
    column_labels: Labels = static(default=None)
    covariate_names: Labels = static(default=None)

    @property
    def node_effects(self) -> Float[Array, " nodes"] | None:
        """The sender effects, under their usual name for an undirected network."""
        return self.sender_effects

    @property
    def standard_errors(self) -> Float[Array, " covariates"] | None:
        """The standard errors of `coefficients`."""
        variances = None if self.variances is None else self.variances.coefficients
        return None if variances is None else jnp.sqrt(variances)


@pytree
class AttributeParameters:
    """The parameters of one attribute table.

    A column is one response, except that a categorical column has one for each level. The
    predictor of response m at node i is

        intercepts[m] + node_effects[i] + z_i · loadings[:, m]

    and the expected value is `center + scale * mean(predictor)`, so the loadings of a real column
    are in standard deviations of that column.

    Attributes:
        intercepts: γ.
        loadings: B.
        node_effects: r, a node's tendency to high values on all binary and count columns.
        shape: each response's further parameters, padded with zeros.
        posterior: the positions as this view alone sees them, in a merged fit.
        relevance: the variance that each dimension adds to a predictor, on average.
    """

    intercepts: Float[Array, " responses"]
    loadings: Float[Array, "dim responses"]
    kinds: tuple[Kind, ...] = static()
    node_effects: Float[Array, " nodes"] | None = None
    shape: Float[Array, "responses shape"] | None = None
    center: Float[Array, " columns"] | float = 0.0
    scale: Float[Array, " columns"] | float = 1.0
    variances: Uncertainty | None = None
    posterior: Gaussians | None = None
    relevance: Float[Array, " dim"] | None = None
    column_labels: Labels = static(default=None)
    levels: tuple[Labels, ...] | None = static(default=None)

    @property
    def noise_variances(self) -> Float[Array, " responses"]:
        """Ψ, in the columns' own units. NaN for responses that are not Gaussian."""
        columns = response_columns(self.kinds)
        real = np.array([kind.family.has_unit for kind in self.kinds])[columns]
        scale = jnp.broadcast_to(self.scale, len(self.kinds))[columns]
        shape = self.shape[:, 0] if self.shape is not None and real.any() else 0.0
        return jnp.where(real, jnp.exp(shape) * scale**2, jnp.nan)


Parameters = NetworkParameters | AttributeParameters


def response_columns(kinds: tuple[Kind, ...]) -> np.ndarray:
    """The column that each response belongs to."""
    return np.repeat(np.arange(len(kinds)), [kind.width for kind in kinds])


def takes_node_effect(kind: Kind) -> bool:
    """Whether columns of this kind say how much a node has, so that a node effect makes sense."""
    return kind.name in ("bernoulli", "poisson")


class Factors(NamedTuple):
    """A matrix of predictors, as a function of the factors of its rows and columns."""

    predict: Callable[[Tile, Any, Any, Any], Array]
    rows: Any
    columns: Any
    shared: Any = None

    def evaluate(self, covariates: Any = None, rows: Any = None, columns: Any = None) -> Array:
        """The predictors of listed pairs or, if `columns` is None, of whole rows (None for all)."""
        left, right = (
            side if index is None else jax.tree.map(lambda leaf, at=index: leaf[at], side)
            for side, index in ((self.rows, rows), (self.columns, columns))
        )
        if covariates is not None and rows is not None:
            covariates = covariates[:, rows] if columns is None else covariates[:, rows, columns]
        tile = Tile(covariates=covariates, listed=columns is not None)
        return self.predict(tile, left, right, self.shared)

    def as_product(self) -> tuple[Array, Array]:
        """Two matrices whose product is the predictors, where these are linear in the factors."""
        weights = self.shared[0] if self.predict is _weighted_product else 1.0
        return self.rows * weights, self.columns


def product(tile: Tile, left: Array, right: Array, coefficients: Array | None = None) -> Array:
    """The commonest predictor: an inner product, plus the covariates' term if there is one."""
    return tile.dot(left, right) + covariate_term(tile, coefficients)


def _weighted_product(tile: Tile, left: Array, right: Array, shared: Any) -> Array:
    return product(tile, left * shared[0], right, shared[1])


def covariate_term(tile: Tile, coefficients: Array | None) -> Any:
    if coefficients is None or tile.covariates is None:
        return 0.0
    return sum(weight * covariate for weight, covariate in zip(coefficients, tile.covariates))


def link_factors(positions: Float[Array, "nodes dim"], network: NetworkParameters) -> Factors:
    """The predictors of a network's ties."""
    geometry = GEOMETRIES[network.geometry]
    others = positions if network.column_positions is None else network.column_positions
    left, right = geometry.factors(positions, others, network)
    senders, receivers = network.sender_effects, network.receiver_effects
    senders = jnp.zeros(len(positions), positions.dtype) if senders is None else senders
    if receivers is None:
        two_mode = network.column_positions is not None
        receivers = jnp.zeros(len(others), positions.dtype) if two_mode else senders
    senders, receivers = senders + network.intercept / 2, receivers + network.intercept / 2
    if geometry.transform is None:
        # Adding the node terms inside the product is faster than a pass of their own.
        rows = beside(left.coordinates, senders + left.offsets, 1.0)
        columns = beside(right.coordinates, 1.0, receivers + right.offsets)
        if left.weights is None:
            return Factors(product, rows, columns, network.coefficients)
        weights = jnp.pad(left.weights, (0, 2), constant_values=1)
        return Factors(_weighted_product, rows, columns, (weights, network.coefficients))
    transform = geometry.transform

    def predict(tile: Tile, rows: Any, columns: Any, coefficients: Any) -> Array:
        effects = tile.per_row(rows[1]) + columns[1] + covariate_term(tile, coefficients)
        return transform(tile.dot(rows[0], columns[0])) + effects

    rows_, columns_ = (
        beside(left.coordinates, left.offsets, 1.0),
        beside(right.coordinates, 1.0, right.offsets),
    )
    return Factors(predict, (rows_, senders), (columns_, receivers), network.coefficients)


def attribute_factors(positions: Float[Array, "nodes dim"], table: AttributeParameters) -> Factors:
    """The predictors of a table's responses."""
    rows, columns = beside(positions, 1.0), beside(table.loadings.T, table.intercepts)
    if table.node_effects is None:
        return Factors(product, rows, columns)
    return Factors(product, beside(rows, table.node_effects), beside(columns, effect_mask(table)))


def effect_mask(table: AttributeParameters) -> Float[Array, " responses"]:
    """1 for the responses that the node effects apply to, and 0 for the others."""
    applies = np.array([takes_node_effect(kind) for kind in table.kinds])
    return jnp.asarray(applies[response_columns(table.kinds)], float)
