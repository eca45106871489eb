"""The posterior of nodes that a fit has not seen, with everything else held fixed."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lsjm.inference.objective import Objective
from lsjm.inference.result import Fit, Info
from lsjm.inference.starts import tie_counts
from lsjm.model.blocks import Block
from lsjm.model.kernel import multiply
from lsjm.model.linalg import beside, invert, matmul
from lsjm.model.moments import attribute_spread, link_spread
from lsjm.model.parameters import Factors, NetworkParameters, attribute_factors, link_factors
from lsjm.model.pytree import pytree, replace

CROSS = {"sender_effects": "sender_cross", "receiver_effects": "receiver_cross"}


def effect_fields(fit: Fit) -> list[tuple[int, str]]:
    """The views and fields that hold an effect for each node."""
    found = []
    for number, view in enumerate(fit.views):
        names = ["node_effects"]
        if isinstance(view, NetworkParameters):
            names = ["sender_effects", *["receiver_effects"] * (view.column_positions is None)]
        found += [(number, name) for name in names if getattr(view, name) is not None]
    return found


def extend(fit: Fit, means: Array, covariances: Array) -> Fit:
    """The fit with more nodes, each given as its position followed by its effects."""
    dim, views = fit.dim, list(fit.views)

    def grown(holder: Any, **rows: Array) -> Any:
        old: Any = {name: getattr(holder, name, None) for name in rows}
        new = {k: jnp.concatenate([old[k], rows[k]]) for k in rows if old[k] is not None}
        return (
            replace(holder, **new)
            if hasattr(holder, "__dataclass_fields__")
            else holder and holder._replace(**new)
        )

    for index, (number, name) in enumerate(effect_fields(fit), dim):
        known = {
            name: covariances[:, index, index],
            CROSS.get(name, "_"): covariances[:, index, :dim],
        }
        view = grown(views[number], **{name: means[:, index]})
        views[number] = replace(view, variances=grown(view.variances, **known))
    spatial = covariances[:, :dim, :dim]
    views = [
        replace(v, variances=grown(v.variances, positions=spatial), posterior=None) for v in views
    ]
    return replace(grown(fit, positions=means[:, :dim], covariances=spatial), views=tuple(views))


class Sighting(NamedTuple):
    """What one view saw of the new nodes: blocks with a row, or with a column, for each."""

    as_rows: tuple[Block, ...] = ()
    as_columns: tuple[Block, ...] = ()


@pytree
class NewNodes(Objective):
    """The prior is a normal with the old nodes' own mean and covariance, effects included.

    The result is the mode, with the inverse curvature there as its covariance.
    """

    fit: Fit
    covariances: Float[Array, "nodes dim dim"]
    sightings: tuple[Sighting, ...]
    of_old_nodes: tuple[Sighting, ...]
    """The same without the ties among new nodes, which would couple their curvatures."""

    @property
    def n_nodes(self) -> int:
        return next(b.cells.shape[0] for sighting in self.sightings for b in sighting.as_rows)

    def _old(self) -> tuple[Array, Array, Array]:
        """The old nodes' values, their average uncertainty, and the prior's covariance."""
        fit, fields = self.fit, effect_fields(self.fit)
        values = beside(fit.positions, *(getattr(fit.views[k], name) for k, name in fields))
        known = [getattr(fit.views[k].variances, name, None) for k, name in fields]
        effects = jnp.array([0.0 if variances is None else variances.mean() for variances in known])
        typical = jax.scipy.linalg.block_diag(self.covariances.mean(0), jnp.diag(effects))
        typical += 1e-4 * jnp.eye(len(typical))
        centred = values - values.mean(0)
        return values, typical, matmul(centred.T, centred) / len(values) + typical

    def initial(self, key: Array, attempt: Array) -> Array:
        """Among its neighbours, for a node that has any."""
        values = self._old()[0]
        sums = jnp.tile(0.1 * jnp.append(values.mean(0), 1), (self.n_nodes, 1))
        features = jnp.pad(beside(values, 1.0), ((0, self.n_nodes), (0, 0)))
        for block in (b for sighting in self.of_old_nodes for b in sighting.as_rows):
            if (
                block.responses is None
                and block.cells.shape[1] == len(features)
                and not block.family.has_unit
            ):
                sums += multiply(block.cells, of_columns=features)[0]
        return sums[:, :-1] / sums[:, -1:]

    def loss(self, means: Array, sightings: tuple[Sighting, ...] | None = None) -> Array:
        values, typical, prior = self._old()
        centred, n_old = means - values.mean(0), len(values)
        loss = jnp.sum(matmul(centred, invert(prior)[0]) * centred) / 2
        whole: Any = extend(
            self.fit, means, jnp.broadcast_to(typical, (len(means), *typical.shape))
        )

        def cut(factors: Factors | None, rows: slice, columns: slice) -> Any:
            return factors and factors._replace(
                rows=jax.tree.map(lambda x: x[rows], factors.rows),
                columns=jax.tree.map(lambda x: x[columns], factors.columns),
            )

        new, old, every = slice(n_old, None), slice(n_old), slice(None)
        for view, sighting in zip(whole.views, sightings or self.sightings):
            is_network = isinstance(view, NetworkParameters)
            mean_of: Any = link_factors if is_network else attribute_factors
            spread_of: Any = link_spread if is_network else attribute_spread
            factors = mean_of(whole.positions, view)
            spread = (
                spread_of(whole.positions, whole.covariances, view)
                if whole.method == "fit"
                else None
            )
            parts = [(b, new, every) for b in sighting.as_rows] + [
                (b, old, new) for b in sighting.as_columns
            ]
            for block, rows, columns in parts:
                both, shape = [cut(x, rows, columns) for x in (factors, spread)], view.shape
                if not is_network:
                    both, shape = (
                        [x and block.pick_columns(x) for x in both],
                        block.pick_shape(shape),
                    )
                loss -= block.pair_terms(both[0], shape, both[1])
        return loss

    def metric(self, means: Array) -> Array:
        ties = sum(tie_counts(b, 1) for sighting in self.sightings for b in sighting.as_rows)
        return 1 / (1 / jnp.diagonal(self._old()[2]) + jnp.reshape(ties, (-1, 1)) / 2)

    def result(self, means: Array, info: Info) -> Fit:
        def bend(direction: Array) -> Array:
            gradient = jax.grad(lambda x: self.loss(x, self.of_old_nodes))
            return jax.jvp(gradient, (means,), (jnp.broadcast_to(direction, means.shape),))[1]

        hessians = jnp.moveaxis(jax.lax.map(bend, jnp.eye(means.shape[1])), 0, 1)
        covariances = invert((hessians + hessians.swapaxes(1, 2)) / 2)[0]
        # At a saddle or a flat mode, the data are taken to say nothing about the spread.
        prior = self._old()[2]
        narrower = jnp.trace(covariances, axis1=1, axis2=2) < 1.01 * jnp.trace(prior)
        covariances = jnp.where(narrower[:, None, None], covariances, prior)
        return replace(extend(self.fit, means, covariances), info=info)
