"""The variational bound behind `lsjm.fit`: any views, with learned priors and geometry."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from lsjm.inference.clusters import (
    Clusters,
    initial_clusters,
    log_joint,
    mixture_divergence,
    with_rest,
)
from lsjm.inference.identify import axis_signs
from lsjm.inference.learned_sources import Axes, ColumnSource, Links, LinkSource, as_diagonals
from lsjm.inference.objective import Objective, is_sampled
from lsjm.inference.result import Fit, Info, Mixture
from lsjm.inference.shrinkage import Normals, Positions
from lsjm.inference.starts import joint_spectrum, tie_counts
from lsjm.model.blocks import Block, attribute_blocks, network_block, standardize_covariates
from lsjm.model.linalg import beside
from lsjm.model.pytree import pytree, static
from lsjm.model.views import Network, View

FIRM_EVIDENCE = 100.0
"""Past this much information for each node, the start's variances shrink in proportion."""
STARTS = ((0.5, 1, False), (0.5, 2, False), (0, 1, False), (1, 1, True), (1, 2, True), (1, 4, True))
"""Each start's κ, its factor on the spectrum's weights, and whether these are all made positive.

The optima differ most in their geometry, which noise in the positions seldom changes.
"""
VIEW_VARIANCE = 0.2
"""The prior variance of a network's weight on a dimension, around that of all networks."""


class Point(NamedTuple):
    positions: Positions
    sources: tuple[Any, ...]
    clusters: Clusters | None


def source_of(view: View, quasi: bool = False) -> LinkSource | ColumnSource:
    units = {"center": view.center, "scale": view.scale}
    if isinstance(view, Network):
        block, covariate_units = standardize_covariates(network_block(view, quasi))
        ties = tie_counts(block, 0), tie_counts(block, 1)
        return LinkSource(block, ties, covariate_units, units, view.directed, view.two_mode)
    return ColumnSource(attribute_blocks(view, quasi), units, view.kinds)


@pytree
class LearnedBound(Objective):
    """The negative bound, for an independent normal posterior on each coordinate of each node.

    A dimension that the data do not pay for falls back to its prior, and its weights to zero.
    """

    sources: tuple[LinkSource | ColumnSource, ...]
    init: Fit | None
    n_clusters: Array
    size: tuple[int, int] = static()
    slots: int = static()
    """The most components of a mixture prior, or 0 for a standard normal prior."""
    clustered: bool = static()
    """Whether the components are reported as clusters, or only give the prior its shape."""

    @property
    def n_nodes(self) -> int:
        return self.size[0]

    def initial(self, key: Array, attempt: Array) -> Point:
        dim, init = self.size[1], self.init
        if init is not None:
            assert init.covariances is not None
            positions = Positions.of(
                init.positions, jnp.diagonal(init.covariances, axis1=1, axis2=2)
            )
            own = [source.resume(positions, view) for source, view in zip(self.sources, init.views)]
        else:
            networks: list[Block] = []
            tables: list[Block] = []
            for source in self.sources:
                if isinstance(source, ColumnSource):
                    tables += source.blocks
                else:
                    (tables if source.two_mode else networks).append(source.block)
            means, shares, weights = joint_spectrum(networks, tables, dim, key, attempt)
            evidence: Any = sum(source.evidence for source in self.sources) / self.n_nodes
            doubt = (1 - shares) / jnp.maximum(1, evidence / FIRM_EVIDENCE)
            means *= jnp.sqrt((1 - doubt) / shares)
            positions, of_network = Positions.of(means, doubt), iter(weights)
            share, factor, positive = jnp.array(STARTS, float)[attempt % len(STARTS)]
            own = []
            for source in self.sources:
                guess = next(of_network) if _is_square(source) else jnp.full(dim, 0.5)
                guess = jnp.where(positive, jnp.abs(guess), guess)
                own.append(source.initial(dim, guess, share, factor))
        if not self.slots:
            return Point(positions, tuple(own), None)
        clusters = initial_clusters(key, positions, self.slots, self.n_clusters)
        if init is not None and init.mixture is not None:
            clusters = clusters.resumed(init.mixture, self.n_clusters)
        return Point(positions, tuple(own), clusters)

    def loss(self, point: Point) -> Array:
        positions = point.positions.standardized()
        if point.clusters is None:
            loss = positions.standard_divergence()
        else:
            mixture = point.clusters.mixture(self.n_clusters)
            loss = mixture_divergence(positions, mixture if self.clustered else with_rest(mixture))
            loss += point.clusters.penalty(self.n_clusters)
        if not is_sampled(self):
            # Adam's steps have a set length, and under it the scale settles by itself.
            loss += sum(
                x.drift()
                for x in jax.tree.leaves(point, is_leaf=_are_normals)
                if isinstance(x, Positions)
            )
        for source, own in zip(self.sources, point.sources):
            loss += source.loss(positions, own)
        return loss + _ties_between_views([own for own in point.sources if isinstance(own, Links)])

    def metric(self, point: Point) -> Point:
        positions = point.positions.standardized()
        none: Any = None  # The normals bring their own metric.
        return Point(
            none,
            tuple(
                source.metric(positions, own) for source, own in zip(self.sources, point.sources)
            ),
            point.clusters and point.clusters.metric(self.n_clusters, self.n_nodes),
        )

    def blank_metric(self, point: Point) -> Point:
        return jax.tree.map(
            lambda x: None if _are_normals(x) else 0 * x, point, is_leaf=_are_normals
        )

    def preconditioner(self, metric: Point, point: Point, gradient: Point) -> Callable[[Any], Any]:
        def of_part(own: Any, diagonal: Any, slope: Any) -> Any:
            return (
                own.preconditioner(slope) if _are_normals(own) else partial(jnp.multiply, diagonal)
            )

        parts = jax.tree.map(of_part, point, metric, gradient, is_leaf=_are_normals)
        return partial(jax.tree.map, lambda scaled, vector: scaled(vector), parts)

    def rates(self, point: Point) -> Point:
        own = tuple(source.rates(own) for source, own in zip(self.sources, point.sources))
        return Objective.rates(self, point)._replace(sources=own)

    def result(self, point: Point, info: Info) -> Fit:
        positions, parts = point.positions.standardized(), list(zip(self.sources, point.sources))
        relevance = jnp.stack([source.relevance(positions, own) for source, own in parts])
        axes = Axes(jnp.argsort(-relevance.max(0)), axis_signs(positions.means))
        views = tuple(
            dataclasses.replace(source.result(positions, own, axes), relevance=shares[axes.order])
            for (source, own), shares in zip(parts, relevance)
        )
        covariances = as_diagonals(positions.variances[:, axes.order])
        fit = Fit(axes.turn(positions.means), views, covariances, info.negated(), method="fit")
        if point.clusters is None or not self.clustered:
            return fit
        mixture = point.clusters.mixture(self.n_clusters)
        weights, means, variances = (part[jnp.argsort(-mixture.weights)] for part in mixture)
        return dataclasses.replace(
            fit,
            memberships=jax.nn.softmax(log_joint(positions, Mixture(weights, means, variances))),
            mixture=Mixture(weights, axes.turn(means), variances[:, axes.order]),
        )


def _ties_between_views(networks: list[Links]) -> Any:
    """A node's effects may be correlated, and networks tend to weigh a dimension alike."""
    loss: Any = 0.0
    if sum(own.effects.means.shape[1] for own in networks) > 1:
        effects = Normals(*map(beside, *(own.effects for own in networks)))
        loss -= effects.centred().correlation_gain()
    weights = [own.weights for own in networks if own.columns is None]
    if len(weights) > 1:
        loss += len(weights) * jnp.var(jnp.stack(weights), 0).sum() / (2 * VIEW_VARIANCE)
    return loss


def _are_normals(node: Any) -> bool:
    return isinstance(node, Normals)


def _is_square(source: LinkSource | ColumnSource) -> bool:
    return isinstance(source, LinkSource) and not source.two_mode
