"""Each node's likeliest partners among those that it has no tie to."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array
from scipy.spatial import cKDTree

from lsjm.analysis.access import column_nodes, network_number
from lsjm.analysis.likelihood import matched_views
from lsjm.analysis.links import at_cells, expected_ties, jitted_expected_ties, row_blocks
from lsjm.data.labels import locate
from lsjm.data.layout import MAX_NODES, to_scipy
from lsjm.estimators.progress import progress_bar
from lsjm.estimators.shell import bare, check_count
from lsjm.inference.compiling import by_fit, tiered_jit
from lsjm.inference.result import Fit
from lsjm.model.cells import check_dense_size
from lsjm.model.linalg import matmul
from lsjm.model.parameters import link_factors
from lsjm.model.pytree import replace
from lsjm.model.views import Network
from lsjm.report.frames import node_index

CELLS_AT_ONCE = 2**21
EXACT_PAIRS = 2**31
GROUP, CANDIDATES = 512, 8192
"""A search of more pairs than that gives each group of similar nodes this many candidates."""


def _highest(scores: Array, tied: Array, count: int) -> tuple[Array, Array]:
    """The places and values of each row's highest scores, leaving out the `tied` cells.

    They lie in the bundles of columns with the highest maxima, which are quick to find.
    """
    height, width = scores.shape
    depth = min(max(width // (8 * count), 1), 32)
    scores = jnp.where(jnp.isnan(scores), -jnp.inf, scores)
    scores = jnp.pad(scores, ((0, 0), (0, -width % depth)), constant_values=-jnp.inf)
    bundles = scores.at[*tied].set(-jnp.inf, mode="drop").reshape(height, depth, -1)
    best = jax.lax.top_k(bundles.max(1), count)[1][:, None]
    values, inner = jax.lax.top_k(jnp.take_along_axis(bundles, best, 2).reshape(height, -1), count)
    places = (jnp.arange(depth)[:, None] * bundles.shape[2] + best).reshape(height, -1)
    return jnp.minimum(jnp.take_along_axis(places, inner, 1), width - 1), values


@tiered_jit(by_fit, static_argnums=(1, 2))
def _best_untied(fit: Fit, view: int, count: int, rows: Array, tied: Array) -> tuple[Array, Array]:
    return _highest(expected_ties(fit, view, rows), tied, count)


@tiered_jit(static_argnums=0)
def _best_candidates(count: int, own: Array, candidates: Array, tied: Array) -> tuple[Array, Array]:
    return _highest(matmul(own, candidates.T), tied, count)


def _padded(cells: Any) -> np.ndarray:
    """Cells followed by some that are out of range, so that few lengths occur."""
    count = len(cells[0])
    padded = np.full((2, max(4 ** -(-count.bit_length() // 2), 1024)), MAX_NODES, np.int32)
    padded[:, :count] = cells
    return padded


def _search_all(fit: Fit, view: int, ties: Any, rows: np.ndarray, count: int) -> Iterator[Any]:
    done = 0
    for block, size in row_blocks(rows, ties.shape[1], CELLS_AT_ONCE):
        best = _best_untied(fit, view, count, block, _padded(ties[block].nonzero()))
        yield slice(done, done := done + size), *(np.asarray(x)[:size] for x in best)


def _search_nearby(fit: Fit, view: int, ties: Any, rows: np.ndarray, count: int) -> Iterator[Any]:
    """Shortlist by the predictor, first at each group's centre and then at the node itself."""
    network: Any = fit.views[view]
    if network.geometry == "distance":
        network = replace(network, geometry="squared_distance")  # It ranks partners alike.
    left, right = map(np.asarray, link_factors(fit.positions, network).as_product())
    order = cKDTree(left[rows, :-2] * right[:, :-2].std(0), leafsize=GROUP).indices
    size = min(max(CANDIDATES, 8 * count), len(right))
    for group in np.split(order, range(GROUP, len(order), GROUP)):
        own = left[rows[group]]
        candidates = np.sort(np.argpartition(right @ own.mean(0), -size)[-size:])
        members, partners = ties[rows[group]].nonzero()
        places = np.searchsorted(candidates, partners).clip(max=size - 1)
        listed = candidates[places] == partners
        tied = _padded((members[listed], places[listed]))
        best = _best_candidates(
            count, np.resize(own, (GROUP, own.shape[1])), right[candidates], tied
        )
        places, values = (np.asarray(x)[: len(group)] for x in best)
        yield group, candidates[places], values


def top_links(
    fit: Fit,
    net: Network,
    k: int = 10,
    *,
    nodes: Any = None,
    view: int = 0,
    exact: bool | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """For each node, the `k` partners with the highest expected tie that it is not tied to.

    Args:
        fit: any estimator's.
        net: the network whose ties are left out.
        k: partners for each node. A node with fewer left gets fewer rows.
        nodes: whose partners to find, by default everyone's.
        view: the network's place in `fit.views`.
        exact: score every pair. By default, searches of over 2³¹ pairs score only a shortlist
            from nearby in the latent space, and may miss some.

    Example:
        >>> import lsjm
        >>> net = lsjm.datasets.karate().network
        >>> top_links(lsjm.fit_lsm(net), net, 2, nodes=[0]).columns.tolist()
        ['node', 'partner', 'rank', 'expected']
    """
    view = network_number(fit, view)
    (net,) = matched_views(fit, (net,), view)
    rows = np.arange(fit.n_nodes) if nodes is None else locate(list(nodes), fit.nodes)
    ties = to_scipy(net.cells)[0]
    if net.kind.family.has_unit and float(net.center):
        raise ValueError("Every pair of this network has a value. Use predict_links.")
    if not net.two_mode:
        ties = abs(ties) + type(ties)((np.ones(len(rows), np.float32), (rows, rows)), ties.shape)
    count = min(check_count(k, "k"), ties.shape[1])
    check_dense_size((len(rows), count, 4), "The result", "Pass nodes=, or a smaller k.")
    can_shortlist = not fit.has_draws and net.covariates is None
    exact = not can_shortlist or (
        len(rows) * ties.shape[1] <= EXACT_PAIRS if exact is None else exact
    )
    width = count if exact else min(2 * count, ties.shape[1])
    partners, values = (
        np.zeros((len(rows), width), np.int32),
        np.zeros((len(rows), width), np.float32),
    )
    with progress_bar(progress, len(rows), "node") as bar:
        search = _search_all if exact else _search_nearby
        for where, found, scores in search(bare(fit), view, ties, rows, width):
            partners[where], values[where] = found, scores
            bar.update(len(found))
    if not exact:
        cells = np.repeat(rows, width), partners.ravel()
        expected = np.asarray(at_cells(jitted_expected_ties, fit, view, *cells, 2**22))
        values = np.where(values > -np.inf, expected.reshape(values.shape), -np.inf)
    order = np.argsort(-values, axis=1, kind="stable")[:, :count]
    partners, values = (np.take_along_axis(x, order, 1) for x in (partners, values))
    which, rank = np.nonzero(values > -np.inf)
    return pd.DataFrame(
        {
            "node": node_index(fit.nodes)[rows[which]],
            "partner": node_index(column_nodes(fit, view))[partners[which, rank]],
            "rank": rank + 1,
            "expected": values[which, rank],
        }
    )
