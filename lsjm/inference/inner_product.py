"""The penalised loss of the joint inner-product model (Zhang, Xu and Zhu, 2022)."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lsjm.inference.identify import principal_axes
from lsjm.inference.objective import Objective, is_sampled
from lsjm.inference.regression import inverse_blocks, regress
from lsjm.inference.result import Fit, Info, Status
from lsjm.inference.spectral import spectral_start
from lsjm.model.blocks import Block, attribute_blocks, join_responses, network_block
from lsjm.model.cells import observed_counts
from lsjm.model.linalg import beside, invert, matmul, pack_outer, unpack
from lsjm.model.parameters import (
    AttributeParameters,
    Factors,
    NetworkParameters,
    Uncertainty,
    product,
)
from lsjm.model.pytree import pytree, static
from lsjm.model.views import Attributes, Network

LEVEL_PRECISION = 0.01
"""The prior on overall levels is this much weaker. It only keeps constant data finite."""
LEAST_INFORMATION = 0.01
"""A parameter that the loss bends less for has a standard error above 10, on a logit's scale."""


class Point(NamedTuple):
    nodes: Float[Array, "nodes dim+1"]
    """`[Z, α]`"""
    columns: tuple[Float[Array, "columns dim+1"], ...]
    """`[Bᵀ, γ]` for each block of attributes"""

    @property
    def positions(self) -> Array:
        return self.nodes[:, :-1] - self.nodes[:, :-1].mean(0)

    @property
    def links(self) -> Factors:
        positions, effects = self.positions, self.nodes[:, -1]
        return Factors(product, beside(positions, effects, 1.0), beside(positions, 1.0, effects))

    @property
    def design(self) -> Array:
        return beside(self.positions, 1.0)


@pytree
class InnerProductLoss(Objective):
    """`L = −2 ℓ_network − λ ℓ_attributes + ridge (‖Z‖² + ‖α − ᾱ‖² + λ/2 ‖B‖²)`, over centred Z.

    Terms without parameters are left out, as in the paper.
    """

    network: Block
    tables: tuple[Block, ...]
    shapes: tuple[Array, ...]
    weight: Float[Array, ""]
    ridge: Float[Array, ""]
    units: Any
    init: Fit | None
    dim: int = static()
    kinds: Any = static()
    method: str = static()

    @classmethod
    def of(
        cls,
        views: tuple[Network] | tuple[Network, Attributes],
        init: Fit | None,
        settings: Any,
        dim: int,
        method: str,
    ) -> "InnerProductLoss":
        table = views[1] if len(views) == 2 else None
        tables = () if table is None else attribute_blocks(table)
        shapes = [block.initial_shape for block in tables]
        for number, block in enumerate(tables):
            if table is not None and block.family.has_unit:
                # Unit noise in the column's own unit, on the scale at which it is stored.
                own_unit = -2 * jnp.log(table.scale[block.columns_of(table.kinds), None])
                shapes[number] = jnp.where(settings["standardize"], 0.0, own_unit)
        units = tuple({"center": view.center, "scale": view.scale} for view in views)
        weight, ridge, kinds = settings["weight"], settings["ridge"], table and table.kinds
        network = network_block(views[0])
        return cls(network, tables, tuple(shapes), weight, ridge, units, init, dim, kinds, method)

    @property
    def n_nodes(self) -> int:
        return self.network.cells.shape[0]

    @property
    def column_precision(self) -> Array:
        return self.ridge * jnp.array([1.0] * self.dim + [LEVEL_PRECISION])

    def null_columns(self, block: Block) -> Array:
        return beside(jnp.zeros((block.cells.shape[1], self.dim)), block.null_predictor)

    def initial(self, key: Array, attempt: Array) -> Point:
        if self.init is None:
            nodes = beside(*spectral_start(self.network, self.dim, key, attempt))
            return Point(nodes, tuple(map(self.null_columns, self.tables)))
        network, *table = self.init.views
        nodes = beside(self.init.positions, network.sender_effects)  # type: ignore[union-attr, arg-type]
        known = [beside(t.loadings.T, t.intercepts) for t in table]  # type: ignore[union-attr]
        return Point(
            nodes, tuple(b.pick(*known) if known else self.null_columns(b) for b in self.tables)
        )

    def regress(self, point: Point, max_steps: int = 50) -> Point:
        """Refit each attribute's coefficients to the positions."""
        columns = (
            regress(
                block,
                point.design,
                shape,
                start,
                self.null_columns(block),
                self.column_precision,
                max_steps,
            )
            for block, shape, start in zip(self.tables, self.shapes, point.columns)
        )
        return point._replace(columns=tuple(columns))

    def loss(self, point: Point) -> Array:
        effects = point.nodes[:, -1]
        level = 2 * effects.mean() - self.network.null_predictor
        size = jnp.sum(point.positions**2) + jnp.sum((effects - effects.mean()) ** 2)
        loss = -2 * self.network.pair_terms(point.links, self.network.initial_shape)
        loss += self.ridge * (size + LEVEL_PRECISION * level**2)
        for block, shape, columns in zip(self.tables, self.shapes, point.columns):
            penalty = jnp.sum(self.column_precision * (columns - self.null_columns(block)) ** 2) / 2
            fitted = block.pair_terms(Factors(product, point.design, columns), shape)
            loss += self.weight * (penalty - fitted)
        return loss

    def node_information(self, point: Point) -> tuple[Array, list[Array]]:
        """Packed Hessian blocks of the unpenalised loss: the nodes', and each block's over λ."""
        outer = pack_outer(point.design)
        shape = self.network.initial_shape
        nodes = 2 * self.network.information(point.links, shape, of_columns=outer)[0]
        by_block = []
        for block, shape, columns in zip(self.tables, self.shapes, point.columns):
            rows, packed = block.information(
                Factors(product, point.design, columns),
                shape,
                of_columns=pack_outer(beside(columns[:, :-1], 0.0)),
                of_rows=outer,
            )
            nodes += self.weight * rows
            by_block.append(packed)
        return nodes, by_block

    def node_inverses(self, information: Array) -> Array:
        # Without a ridge, a node whose estimate runs off to infinity would take all of each step.
        return inverse_blocks(information, jnp.maximum(2 * self.ridge, 0.1) * jnp.ones(1))

    def metric(self, point: Point) -> Point:
        nodes, by_block = self.node_information(point)
        precision = jnp.maximum(self.column_precision, 0.01)
        weight = jnp.maximum(self.weight, 1e-6)
        return Point(
            self.node_inverses(nodes),
            tuple(inverse_blocks(packed, precision) / weight for packed in by_block),
        )

    def blank_metric(self, point: Point) -> Point:
        return jax.tree.map(lambda leaf: jnp.zeros((*leaf.shape, self.dim + 1)), point)

    def _runs_off(self, of_nodes: Array, of_columns: list[Array]) -> Array:
        """Whether the loss is flat for some node or column that has data.

        Steps then gain little because the estimate is on its way to infinity, not at an optimum.
        """
        parts = [(of_nodes / 2, observed_counts(self.network.cells, 1))]
        parts += [(packed, block.count) for packed, block in zip(of_columns, self.tables)]
        # The inverse is NaN unless every eigenvalue is above what is taken off the diagonal.
        margin = (self.ridge - LEAST_INFORMATION) * jnp.eye(self.dim + 1)
        flat = [jnp.isnan(invert(unpack(x) + margin)[1]) & (count > 0) for x, count in parts]
        return jnp.concatenate(flat).any() & (self.ridge < LEAST_INFORMATION)

    def result(self, point: Point, info: Info) -> Fit:
        axes, variances = principal_axes(point.positions), None
        if not is_sampled(self):
            # This changes nothing at an optimum, unless λ = 0 left the attributes unfitted.
            point = self.regress(point)
            of_nodes, of_columns = self.node_information(point)
            blocks = 2 * self.node_inverses(of_nodes)
            if self.method != "one_step_update":
                runs_off = self._runs_off(of_nodes, of_columns)
                info = info._replace(status=jnp.where(runs_off, int(Status.UNBOUNDED), info.status))
            variances = Uncertainty(
                positions=matmul(axes.T, matmul(blocks[:, :-1, :-1], axes)),
                sender_effects=blocks[:, -1, -1],
                sender_cross=matmul(blocks[:, -1, :-1], axes),
            )
        views: list[Any] = [
            NetworkParameters(
                sender_effects=point.nodes[:, -1],
                shape=self.network.initial_shape,
                variances=variances,
                kind=self.network.kind,
                **self.units[0],
            )
        ]
        if self.tables:
            columns = join_responses(self.tables, point.columns)
            loadings = matmul(columns[:, :-1], axes).T
            shape = join_responses(self.tables, self.shapes)
            views.append(
                AttributeParameters(
                    columns[:, -1], loadings, self.kinds, shape=shape, **self.units[1]
                )
            )
        return Fit(
            matmul(point.positions, axes),
            tuple(views),
            info=info,
            prior_variance=1 / jnp.maximum(self.ridge, 0.01),
            method=self.method,
        )
