"""Each node's likeliest partners among those that it has no tie to."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from lsjm.analysis.access import column_nodes, network_number
from lsjm.analysis.likelihood import matched_views
from lsjm.analysis.links import at_cells, jitted_expected_ties, row_blocks
from lsjm.data.labels import locate
from lsjm.data.layout import check_dense_size, to_scipy
from lsjm.estimators.shell import bare, check_count, progress_bar
from lsjm.inference.result import Fit
from lsjm.model.parameters import link_factors
from lsjm.model.views import Network
from lsjm.report.frames import node_index

EXACT_PAIRS = 2**31
GROUP, CANDIDATES = 512, 8192
"""A search of more pairs than that gives each group of similar nodes this many candidates."""


def _best(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The places and values of each row's highest scores, in no order."""
    places = np.argpartition(scores, -count, axis=1)[:, -count:]
    return places, np.take_along_axis(scores, places, 1)


def _search_all(fit: Fit, view: int, ties: Any, rows: np.ndarray, count: int) -> Iterator[Any]:
    done = 0
    for block, size in row_blocks(rows, ties.shape[1]):
        scores = np.array(jitted_expected_ties(fit, view, block))[:size]
        scores[np.isnan(scores)] = scores[ties[block[:size]].nonzero()] = -np.inf
        yield slice(done, done := done + size), *_best(scores, count)


def _search_nearby(fit: Fit, view: int, ties: Any, rows: np.ndarray, count: int) -> Iterator[Any]:
    """Shortlist by the predictor, first at each group's centre and then at the node itself."""
    left, right = map(np.asarray, link_factors(fit.positions, fit.views[view]).as_product())  # type: ignore[arg-type]
    order = cKDTree(left[rows, :-2] * right[:, :-2].std(0), leafsize=GROUP).indices
    size = min(max(CANDIDATES, 8 * count), len(right))
    for group in np.split(order, range(GROUP, len(order), GROUP)):
        own = left[rows[group]]
        candidates = np.sort(np.argpartition(right @ own.mean(0), -size)[-size:])
        scores = own @ right[candidates].T
        members, partners = ties[rows[group]].nonzero()
        places = np.searchsorted(candidates, partners).clip(max=size - 1)
        listed = candidates[places] == partners
        scores[members[listed], places[listed]] = -np.inf
        places, values = _best(scores, count)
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
