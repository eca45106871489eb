"""The variational bound of the latent space joint model (Gollini and Murphy, 2016)."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lsjm.inference.identify import principal_axes
from lsjm.inference.merge import merge, source_posterior
from lsjm.inference.objective import Objective, is_sampled
from lsjm.inference.result import Fit, Info, Status
from lsjm.inference.starts import path_embedding, principal_components, union
from lsjm.inference.threshold import median_link_probability
from lsjm.model.blocks import (
    Block,
    attribute_blocks,
    in_own_units,
    join_responses,
    network_block,
    standardize_covariates,
)
from lsjm.model.families import softplus
from lsjm.model.kernel import Sums, Terms, Tile, pair_sum
from lsjm.model.linalg import beside, invert, matmul
from lsjm.model.parameters import (
    AttributeParameters,
    Factors,
    Gaussians,
    NetworkParameters,
    Uncertainty,
    covariate_term,
    product,
)
from lsjm.model.pytree import pytree, static
from lsjm.model.views import Network

COEFFICIENT_VARIANCE = 100.0
"""The prior variance of the coefficient of a standardised covariate."""


class Priors(NamedTuple):
    """`α ~ N(intercept_mean, intercept_variance)` and `z_i ~ N(0, position_variance · I)`."""

    intercept_mean: Any = 0.0
    intercept_variance: Any = 2.0
    position_variance: Any = 1.0


def expected_link_terms(
    block: Block, posterior: Gaussians, intercept: Gaussians, coefficients: Array | None
) -> Float[Array, ""]:
    """Jensen's lower bound on a network's expected log-likelihood. With `C = I + 4Σ`, it is

    `Σ_pairs [y (ξ − 2 tr Σ − |δ|²) − softplus(ξ + ψ²/2 − ½ log det C − δᵀ C⁻¹ δ)]`.
    """
    means, covariance = posterior
    inverse, log_determinant = invert(jnp.eye(len(covariance)) + 4 * covariance)

    def sides(scaled: Array, constant: Array) -> tuple[Array, Array]:
        offsets = constant / 2 - jnp.sum(scaled * means, 1)
        return beside(2 * means, offsets, 1.0), beside(means, 1.0, offsets)

    def term(tile: Tile, rows: Any, columns: Any, shared: Any) -> tuple[Array, Array]:
        extra = covariate_term(tile, shared[1])
        blurred = tile.dot(matmul(rows[1], shared[0]), columns[1])
        return tile.dot(rows[0], columns[0]) + extra, softplus(blurred + extra)

    level = intercept.means + (intercept.covariances - log_determinant) / 2
    linear = sides(means, intercept.means - 2 * jnp.trace(covariance))
    rows, columns = zip(linear, sides(matmul(means, inverse), level))
    inputs = Sums(rows, columns, (jax.scipy.linalg.block_diag(inverse, jnp.eye(2)), coefficients))
    return pair_sum(term, Terms(block.symmetric), block.cells, inputs, block.covariates)


def expected_attribute_terms(
    block: Block, posterior: Gaussians, columns: Array, shape: Array
) -> Float[Array, ""]:
    """A block's expected log-likelihood, where `columns` holds `[Bᵀ, γ]`."""
    loadings = columns[:, :-1]
    variances = jnp.sum(matmul(loadings, posterior.covariances) * loadings, 1)
    spread = Factors(lambda tile, rows, columns, shared: columns, None, variances)
    return block.log_likelihood(
        Factors(product, beside(posterior.means, 1.0), columns), shape, spread
    )


@pytree
class NetworkSource:
    """A network's share of the bound. Its parameters are `[ξ, log ψ², β]`."""

    block: Block
    units: Any
    priors: Priors
    directed: bool = static()

    def initial(self, dim: int, init: Any) -> Array:
        extra = jnp.zeros(0 if self.units is None else len(self.units[0]))
        intercept = self.block.null_predictor + 1.5
        if init is not None:
            intercept = init.intercept
        if init is not None and self.units is not None and init.coefficients is not None:
            extra = init.coefficients * self.units[1]
            intercept += jnp.sum(init.coefficients * self.units[0])
        variance = getattr(init and init.variances, "intercept", None)
        variance = 1 / self._information() if variance is None else variance
        return jnp.concatenate([jnp.stack([intercept, jnp.log(variance)]), extra])

    def _information(self) -> Array:
        return self.block.total + 1 / self.priors.intercept_variance

    def expected(self, posterior: Gaussians, own: Array) -> Array:
        intercept = Gaussians(own[0], jnp.exp(own[1]))
        return expected_link_terms(
            self.block, posterior, intercept, None if self.units is None else own[2:]
        )

    def penalty(self, own: Array) -> Array:
        mean, variance, _ = self.priors
        divergence = (
            (jnp.exp(own[1]) + (own[0] - mean) ** 2) / variance - 1 - own[1] + jnp.log(variance)
        )
        return (divergence + jnp.sum(own[2:] ** 2) / COEFFICIENT_VARIANCE) / 2

    def metric(self, posterior: Gaussians, own: Array) -> Array:
        return jnp.where(jnp.arange(len(own)) == 1, 2.0, 1.5 / self._information())

    def result(self, posterior: Gaussians, own: Array, axes: Array) -> NetworkParameters:
        fitted = NetworkParameters(
            own[0],
            coefficients=None if self.units is None else own[2:],
            variances=Uncertainty(intercept=jnp.exp(own[1])),
            geometry="squared_distance",
            directed=self.directed,
        )
        threshold = median_link_probability(self.block, posterior.means, fitted)
        fitted = dataclasses.replace(fitted, threshold=threshold)
        return in_own_units(self.block, self.units, posterior.means, fitted)


@pytree
class TableSource:
    """A table's share of the bound. Its parameters are `[Bᵀ, γ]` and the shape, for each block."""

    blocks: tuple[Block, ...]
    units: Any
    kinds: Any = static()

    def initial(self, dim: int, init: Any) -> Any:
        if init is not None:
            columns = beside(init.loadings.T, init.intercepts)
            return [(block.pick(columns), block.pick_shape(init.shape)) for block in self.blocks]
        return [
            (beside(jnp.zeros((len(block.count), dim)), block.null_predictor), block.initial_shape)
            for block in self.blocks
        ]

    def expected(self, posterior: Gaussians, own: Any) -> Any:
        return sum(
            expected_attribute_terms(b, posterior, *part) for b, part in zip(self.blocks, own)
        )

    def _precision(self, block: Block, dim: int) -> Array:
        """Separable columns need a prior on their loadings, and real ones do not."""
        return jnp.array([0.01 if block.family.has_unit else 1.0] * dim + [0.01])

    def penalty(self, own: Any) -> Any:
        total: Any = 0.0
        for block, (columns, shape) in zip(self.blocks, own):
            deviations = columns.at[:, -1].add(-block.null_predictor)
            total += jnp.sum(self._precision(block, columns.shape[1] - 1) * deviations**2) / 2
            total += block.family.shape_penalty(shape, block.count)
        return total

    def metric(self, posterior: Gaussians, own: Any) -> Any:
        metrics = []
        for block, (_, shape) in zip(self.blocks, own):
            weight = block.count * block.family.curvature(block.null_predictor, shape)
            squares = jnp.append(
                jnp.mean(posterior.means**2, 0) + jnp.diagonal(posterior.covariances), 1
            )
            information = weight[:, None] * squares + 1
            metrics.append(
                (1 / information, 1 / block.family.shape_information(block.statistics, block.count))
            )
        return metrics

    def result(self, posterior: Gaussians, own: Any, axes: Array) -> AttributeParameters:
        columns, shape = (join_responses(self.blocks, parts) for parts in zip(*own))
        loadings = matmul(columns[:, :-1], axes).T
        return AttributeParameters(columns[:, -1], loadings, self.kinds, shape=shape, **self.units)


class Point(NamedTuple):
    means: Float[Array, "nodes dim"]
    root: Float[Array, "dim dim"]
    """The shared covariance is `L Lᵀ`, with `L = (I + strict lower triangle) · exp(diagonal)`."""
    sources: tuple[Any, ...]

    @property
    def posterior(self) -> Gaussians:
        factor = (jnp.eye(len(self.root)) + jnp.tril(self.root, -1)) * jnp.exp(
            jnp.diagonal(self.root)
        )
        return Gaussians(self.means, jnp.sum(factor[:, None] * factor, -1))


@pytree
class JointBound(Objective):
    """The negative of `F = Σ_sources ℓ_k − KL`, with one covariance for all nodes.

    The metric on the means is the merged covariance, so a plain step would be the merge of the
    sources' posteriors. It is shortened at hubs, where the merge overshoots, and the optimiser
    accelerates it under a check that the bound rises.
    """

    sources: tuple[NetworkSource | TableSource, ...]
    degrees: Float[Array, " nodes"]
    priors: Priors
    init: Fit | None
    dim: int = static()
    method: str = static()

    @classmethod
    def of(
        cls, views: Any, init: Fit | None, priors: Priors, dim: int, method: str
    ) -> "JointBound":
        sources = tuple(
            NetworkSource(*standardize_covariates(network_block(view)), priors, view.directed)
            if isinstance(view, Network)
            else TableSource(
                attribute_blocks(view), {"center": view.center, "scale": view.scale}, view.kinds
            )
            for view in views
        )
        networks = tuple(source.block for source in sources if isinstance(source, NetworkSource))
        return cls(sources, union(networks, views[0].n_nodes)[1], priors, init, dim, method)

    @property
    def n_nodes(self) -> int:
        return len(self.degrees)

    def initial(self, key: Array, attempt: Array) -> Point:
        networks = tuple(s.block for s in self.sources if isinstance(s, NetworkSource))
        scale = jnp.sqrt(jnp.minimum(self.priors.position_variance, 1))
        variances = jnp.full(
            self.dim, 1 / (2 * self.degrees.mean() + 2 / self.priors.position_variance)
        )
        root = jnp.diag(jnp.log(variances) / 2)
        if self.init is not None:
            means = self.init.positions
            if self.init.covariances is not None:
                factor = jnp.linalg.cholesky(self.init.covariances.mean(0))
                scales = jnp.diagonal(factor)
                root = jnp.tril(factor / scales, -1) + jnp.diag(jnp.log(scales))
        elif networks:
            means = scale * path_embedding(networks, self.dim, key, attempt)
        else:
            tables = tuple(block for source in self.sources for block in source.blocks)  # type: ignore[union-attr]
            means = scale * principal_components(tables, self.dim, key, attempt)
        known = [*(self.init.views if self.init else ()), *[None] * len(self.sources)]
        own = tuple(source.initial(self.dim, view) for source, view in zip(self.sources, known))
        return Point(means, root, own)

    def loss(self, point: Point) -> Array:
        posterior, variance = point.posterior, self.priors.position_variance
        each = jnp.trace(posterior.covariances) / variance - 2 * jnp.trace(point.root)
        each += self.dim * (jnp.log(variance) - 1)
        loss = (self.n_nodes * each + jnp.sum(point.means**2) / variance) / 2
        for source, own in zip(self.sources, point.sources):
            loss += source.penalty(own) - source.expected(posterior, own)
        return loss

    def metric(self, point: Point) -> Point:
        posterior = point.posterior
        precision = 1 / jnp.diagonal(posterior.covariances)
        from_links = jnp.minimum(
            2 * self.degrees.mean(), precision - 1 / self.priors.position_variance
        )
        load = (self.degrees + 1) / (self.degrees.mean() + 1)
        means = 1 / (precision + jnp.maximum(from_links, 0) * (load[:, None] - 1))
        root = (1 - jnp.eye(self.dim) / 2) / self.n_nodes
        own = tuple(s.metric(posterior, part) for s, part in zip(self.sources, point.sources))
        return Point(means, root, own)

    def result(self, point: Point, info: Info) -> Fit:
        variance, merged = self.priors.position_variance, point.posterior
        own = [merged]
        if len(self.sources) > 1:
            slopes = [
                jax.grad(s.expected)(merged, part) for s, part in zip(self.sources, point.sources)
            ]
            own = [source_posterior(merged, slope, variance) for slope in slopes]
            # At the optimum the merge gives the same posterior back. This removes what is left.
            remerged = merge(own, variance)
            valid = jnp.isfinite(remerged.covariances).all()
            if not is_sampled(self):
                merged = jax.tree.map(
                    lambda a, b: jnp.where(valid & info.converged, a, b), remerged, merged
                )
            info = info._replace(
                status=jnp.where(valid, info.status, int(Status.NOT_POSITIVE_DEFINITE))
            )
        axes = principal_axes(merged.means)

        def rotate(posterior: Gaussians) -> Gaussians:
            covariance = matmul(axes.T, matmul(posterior.covariances, axes))
            return Gaussians(matmul(posterior.means, axes), (covariance + covariance.T) / 2)

        merged = rotate(merged)
        views = tuple(
            dataclasses.replace(source.result(merged, part, axes), posterior=rotate(posterior))
            for source, part, posterior in zip(self.sources, point.sources, own)
        )
        return Fit(
            merged.means,
            views,
            jnp.broadcast_to(merged.covariances, (self.n_nodes, self.dim, self.dim)),
            info.negated(),
            prior_variance=variance,
            method=self.method,
        )
