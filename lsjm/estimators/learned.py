"""`lsjm.fit`: one model for any views, with nothing to tune."""

import dataclasses
import math
import numbers
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from lsjm.data.join import join
from lsjm.estimators.shell import (
    bare,
    check_count,
    check_dim,
    check_init,
    count_cells,
    fastest_solver,
    label,
    number,
    prepare,
    run,
    step_limit,
)
from lsjm.inference.compiling import by_size
from lsjm.inference.driver import Plan, Solver
from lsjm.inference.learned import LearnedBound, source_of
from lsjm.inference.objective import is_sampled
from lsjm.inference.result import Fit, Mixture
from lsjm.model.pytree import is_traced
from lsjm.model.views import Attributes, View

LEAST_CELLS, LIGHT_CELLS = 2**11, 2**19
"""The most cells for each effort. Compiling harder would take a hundred such fits to pay off."""
TOLERANCE = 3e-4
EXACT_CELLS = 2**22
"""A pair costs more here than in the other estimators, so sampling pays from 2,048 nodes on."""
SHAPED_PRIOR_NODES, COMPONENTS = 10_000, 16
"""Networks with this many nodes learn the shape of the positions' prior too, as a mixture.

With a table, that costs dimensions which the attributes would have used, and predicts worse.
"""


class _Build(NamedTuple):
    dim: int
    max_steps: int
    slots: int
    clustered: bool

    def __call__(self, views: Any, init: Fit | None, n_clusters: Any, tolerance: Array) -> Solver:
        size, sources = (
            (views[0].n_nodes, self.dim),
            tuple(source_of(view, quasi=True) for view in views),
        )
        bound = LearnedBound(sources, init, n_clusters, size, self.slots, self.clustered)
        return fastest_solver(bound, tolerance, self.max_steps)


def default_dim(views: Sequence[View]) -> int:
    """As many dimensions as data of this size can support at a fair cost."""
    n_nodes = views[0].n_nodes
    widths = [view.n_attributes if isinstance(view, Attributes) else n_nodes for view in views]
    wide = any(isinstance(view, Attributes) and view.n_attributes >= 200 for view in views)
    most = 8 if n_nodes > 200_000 else 32 if wide else 16
    return max(1, min(most, max(n_nodes // 6, 4), n_nodes - 1, sum(widths)))


def default_starts(views: Sequence[View]) -> int:
    """As many as add a fraction of a second. They differ in the networks' geometry alone."""
    if is_sampled(views) or all(isinstance(view, Attributes) for view in views):
        return 1
    cells = count_cells(views)
    return 6 if cells <= 2**15 else 3 if cells <= 2**17 else 1


def fit(
    *views: View,
    dim: int | None = None,
    clusters: int | Iterable[int] | None = None,
    key: Array | None = None,
    starts: int | None = None,
    max_steps: int | None = None,
    tolerance: float | None = None,
    sampled: bool | None = None,
    init: Fit | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fit any networks and attribute tables over shared positions, learning everything else.

    It learns the priors, each view's weight on each dimension, the geometry (from inner product
    to distance) and how many dimensions to use. Every node gets a normal posterior. Views are
    joined by label, and a node that a view lacks is unobserved there.

    Args:
        views: networks of any family, directed, undirected or two-mode, and attribute tables.
        dim: the most dimensions. Those in use come first, and the others stay at their prior.
        clusters: a number of clusters, or a range to choose from, for a mixture prior.
        key: for the start and the sampling.
        starts: how many to race. By default, up to six if the data are small.
        max_steps: the most steps from each.
        tolerance: stop when steps gain less than this for each node. By default 3e-4, or 3e-6 on
            data small enough for six starts, whose winner is worth following across a plateau.
        sampled: estimate the sum over non-edges by sampling. By default, large sparse views are.
        init: an earlier result of `fit` to resume from.
        progress: show a progress bar. By default, fits that take over three seconds do.

    Example:
        >>> import lsjm
        >>> sim = lsjm.simulate.joint(jax.random.key(0), n_nodes=100, dim=2, n_attributes=50)
        >>> int(fit(sim.network, sim.attributes, dim=8).dims_in_use)
        2
    """
    views, labels = join(views, init)
    n_nodes = views[0].n_nodes
    if dim is None:
        dim = init.dim if isinstance(init, Fit) else default_dim(views)
    dim, counts = check_dim(dim, n_nodes), _cluster_counts(clusters, n_nodes)
    init = check_init(init, views, labels, dim)
    if init is not None and (init.method != "fit" or len(init.views) != len(views)):
        raise ValueError("init= must be a result of lsjm.fit on the same views, in the same order.")
    prepared = prepare(views, sampled, EXACT_CELLS)
    polish = 100.0 if tolerance is None and default_starts(prepared) == 6 else 1.0
    limit = number(TOLERANCE / polish if tolerance is None else tolerance, "tolerance")
    steps = step_limit(max_steps, prepared)
    rivals = default_starts(prepared) if starts is None else check_count(starts, "starts")

    def solve(start: Fit | None, count: int, slots: int) -> Fit:
        effort = by_size(count_cells(views), LEAST_CELLS, LIGHT_CELLS)
        build = _Build(dim, steps, slots, bool(counts and slots))
        plan = Plan(build, steps, rivals if start is None else 1, effort, trial_slack=3 * polish)
        return run(plan, (prepared, start, np.int32(count), limit), key, progress)

    if not counts:
        has_table = any(isinstance(view, Attributes) for view in views)
        components = 0 if has_table or n_nodes < SHAPED_PRIOR_NODES else COMPONENTS
        return label(solve(init, components, components), views, labels)
    # Clusters are easier to find among settled positions than among the start's.
    init = init or bare(solve(None, 0, 0))
    fits = [solve(init, count, max(counts)) for count in counts]
    return label(_best(fits, counts, init.dims_in_use), views, labels)


def _cluster_counts(clusters: Any, n_nodes: int) -> list[int]:
    if clusters is None:
        return []
    given = [clusters] if isinstance(clusters, numbers.Number | str) else list(clusters)
    counts = [check_count(count, "clusters") for count in given]
    if not counts or max(counts) > n_nodes:
        raise ValueError(f"clusters={clusters!r} must name numbers from 1 to {n_nodes}, the nodes.")
    return counts


def _best(fits: list[Fit], counts: list[int], dims: Any) -> Fit:
    """The fit with the best bound, less BIC's price for each cluster's weight and mean."""
    if len(fits) == 1:
        return fits[0]
    price = (1 + jnp.maximum(dims, 1)) * math.log(fits[0].n_nodes) / 2
    # The bound covers one of the G! ways to number the clusters.
    extras = [math.lgamma(count + 1) - price * count for count in counts]
    scores = jnp.stack([each.info.objective + extra for each, extra in zip(fits, extras)])
    winner = jnp.nanargmax(scores)
    if is_traced(winner):
        # Shapes cannot depend on the winner, so clusters that it lacks stay, with no members.
        return jax.tree.map(partial(jax.lax.select_n, winner), *fits)
    best: Any = fits[int(winner)]
    count = counts[int(winner)]
    mixture = Mixture(*(part[:count] for part in best.mixture))
    return dataclasses.replace(best, memberships=best.memberships[:, :count], mixture=mixture)
