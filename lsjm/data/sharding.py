"""Spreading views over several devices."""

from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from lsjm.data.join import join
from lsjm.data.layout import Coordinates, as_sparse, pad
from lsjm.model.cells import Dense, Entries
from lsjm.model.pytree import replace
from lsjm.model.views import Network, View


def shard(*views: View, devices: Any = None) -> tuple[View, ...]:
    """The views, joined, with their rows split over devices. Pass them to any estimator.

    Each device holds an equal share of the edges, in row order, and sums over its own share of
    the rows. Parameters, and tables that are not sparse, are copied to all. With several hosts,
    every process calls `jax.distributed.initialize()` first and then runs the same code.

    Args:
        views: networks without pair covariates, and attribute tables.
        devices: by default `jax.devices()`, which covers all the hosts.

    Example:
        >>> import lsjm
        >>> lsjm.fit_mle(*shard(*lsjm.datasets.karate()), dim=2).positions.shape
        (34, 2)
    """
    mesh = Mesh(np.array(jax.devices() if devices is None else devices).ravel(), ("rows",))

    def place(tree: Any, *axes: str) -> Any:
        def one(leaf: Any) -> jax.Array:
            host, sharding = np.asarray(leaf), NamedSharding(mesh, PartitionSpec(*axes))
            return jax.make_array_from_callback(host.shape, sharding, host.__getitem__)

        return jax.tree.map(one, tree)

    def split(entries: Entries) -> Entries:
        listed = Coordinates(*map(np.asarray, entries))
        listed = listed.where(listed.values != 0)
        order = np.argsort(listed.rows, kind="stable")
        return place(pad(Coordinates(*(part[order] for part in listed)), mesh.size), "rows")

    def spread(view: View) -> View:
        if isinstance(view, Network) and view.covariates is not None:
            raise ValueError("A network with pair covariates is dense, and cannot be sharded.")
        if isinstance(view.cells, Dense) and not isinstance(view, Network):
            return replace(place(view), origin=view.origin)
        cells = as_sparse(view.cells, hollow=isinstance(view, Network) and not view.two_mode)
        rest = place(replace(view, cells=replace(cells, nonzero=None, hidden=None, mesh=mesh)))
        lists = {"nonzero": split(cells.nonzero), "hidden": cells.hidden and split(cells.hidden)}
        return replace(rest, cells=replace(rest.cells, **lists), origin=view.origin)

    return tuple(map(spread, join(views)[0]))
