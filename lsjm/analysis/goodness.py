"""Goodness of fit: a network's statistics beside those of networks simulated from a fit."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd
from scipy.sparse import csgraph, csr_array, triu

from lsjm.analysis.access import network_number, one_draw
from lsjm.analysis.likelihood import matched_views
from lsjm.analysis.links import expected_ties, link_predictors, row_blocks
from lsjm.data.layout import to_scipy
from lsjm.data.splits import host_generator
from lsjm.estimators.shell import bare, check_count, progress_bar
from lsjm.inference.compiling import by_fit, tiered_jit
from lsjm.inference.result import Fit
from lsjm.model.views import Network

MAX_NODES = 50_000
"""Every simulation visits every pair."""
SOURCES = 256
"""Path lengths are measured from at most this many nodes, the same in every network."""
EDGES_AT_ONCE = 2**25


class GoodnessOfFit(NamedTuple):
    """Counts indexed by statistic and value: `observed`, and a column for each simulation."""

    observed: pd.Series
    simulated: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """The observed counts, the simulations' mean and 95% range, and two-sided p-values."""
        simulated, observed = self.simulated, self.observed
        tail = np.minimum(
            *(side(observed, axis=0).sum(axis=1) for side in (simulated.le, simulated.ge))
        )
        lower, upper = (simulated.quantile(level, axis=1) for level in (0.025, 0.975))
        p_value = np.minimum(2 * (tail + 1) / (simulated.shape[1] + 1), 1)
        columns = observed, simulated.mean(axis=1), lower, upper, p_value
        return pd.DataFrame(dict(zip(("observed", "mean", "lower", "upper", "p_value"), columns)))

    def __repr__(self) -> str:
        frame = self.to_frame()
        inside = (
            frame["observed"].between(frame["lower"], frame["upper"]).groupby(level=0, sort=False)
        )
        lines = (f"  {name}: {x.sum()} of {len(x)} counts" for name, x in inside)
        return "\n".join((f"Within the 95% range of {self.simulated.shape[1]} simulations", *lines))


@tiered_jit(by_fit, static_argnums=1)
def _tie_probabilities(fit: Fit, view: int, rows: Any) -> Any:
    network: Any = fit.views[view]
    if network.kind.name == "bernoulli":
        return expected_ties(fit, view, rows)
    if network.kind.name == "poisson":
        return -jnp.expm1(-expected_ties(fit, view, rows))
    eta = link_predictors(fit, view, rows)
    return -jnp.expm1(network.shape[0] - network.kind.family.cumulant(eta, network.shape))


def _simulate(fit: Fit, view: int, net: Network, count: int, rng: Any) -> Iterator[Any]:
    """Adjacency matrices with no ties at unobserved pairs. They share one pass of predictions."""
    n_nodes, missing = net.n_nodes, to_scipy(net.cells)[1]
    present = np.asarray(getattr(net.cells, "has_row", np.ones(n_nodes, bool)))
    edges: list[list[np.ndarray]] = [[] for _ in range(count)]
    for rows, size in row_blocks(np.arange(n_nodes), n_nodes):
        chances, rows = np.array(_tie_probabilities(fit, view, rows))[:size], rows[:size]
        partners = np.not_equal if net.directed else np.less
        chances[~(partners(rows[:, None], np.arange(n_nodes)) & present & present[rows, None])] = 0
        chances[missing[rows].nonzero()] = 0
        for found in edges:
            drawn = rng.random(chances.shape, np.float32) < chances
            found.append(np.flatnonzero(drawn) + rows[0] * n_nodes)
    for found in edges:
        ends = np.divmod(np.concatenate(found), n_nodes)
        ties = csr_array((np.ones(len(ends[0]), np.int32), ends), (n_nodes, n_nodes))
        yield ties if net.directed else ties + ties.T


def _statistics(ties: Any, directed: bool, sources: np.ndarray) -> pd.Series:
    counted = ties if directed else triu(ties, format="csr")
    shared = [
        ((ties[rows[:size]] @ ties) * counted[rows[:size]]).data
        for rows, size in row_blocks(np.arange(ties.shape[0]), ties.shape[0])
    ]
    partners = np.bincount(np.concatenate(shared), minlength=1)
    partners[0] = counted.nnz - partners[1:].sum()
    lengths = csgraph.shortest_path(ties, "D", unweighted=True, indices=sources)
    finite = np.bincount(lengths[np.isfinite(lengths)].astype(int))[1:]
    degrees = {"out-degree": 1, "in-degree": 0} if directed else {"degree": 1}
    counts = {name: pd.Series(np.bincount(ties.sum(axis))) for name, axis in degrees.items()}
    counts["shared partners"] = pd.Series(partners)
    counts["path length"] = pd.Series(
        [*finite, np.isinf(lengths).sum()], [*range(1, len(finite) + 1), np.inf]
    )
    return pd.concat(counts, names=["statistic", "value"])


def goodness_of_fit(
    fit: Fit,
    net: Network,
    *,
    view: int = 0,
    simulations: int = 100,
    key: Any = None,
    progress: bool | None = None,
) -> GoodnessOfFit:
    """Compare degrees, edgewise shared partners and path lengths with simulations from a fit.

    A tie is any value above zero. Pairs that are unobserved in `net` get no tie in the simulations
    either. A path length of infinity counts the pairs with no path.

    Example:
        >>> import lsjm
        >>> net = lsjm.datasets.karate().network
        >>> int(goodness_of_fit(lsjm.fit_lsm(net), net, simulations=20).observed["degree"].sum())
        34
    """
    view, simulations = network_number(fit, view), check_count(simulations, "simulations")
    (net,) = matched_views(fit, (net,), view)
    if net.two_mode or net.kind.family.has_unit:
        raise ValueError("These statistics need binary, count or ordinal ties within one node set.")
    if net.n_nodes > MAX_NODES:
        raise ValueError(f"Goodness of fit is limited to {MAX_NODES:,} nodes. Use cross_validate.")
    rng, fit = host_generator(key), bare(fit)
    sources = rng.permutation(net.n_nodes)[:SOURCES]
    ties = (to_scipy(net.cells)[0] > 0).astype(np.int32)
    columns = [_statistics(ties, net.directed, sources)]
    batch = 1 if fit.has_draws else max(EDGES_AT_ONCE // (ties.nnz + 1), 1)
    with progress_bar(progress, simulations, "network") as bar:
        for done in range(0, simulations, batch):
            draw = one_draw(fit, rng)
            for ties in _simulate(draw, view, net, min(batch, simulations - done), rng):
                columns.append(_statistics(ties, net.directed, sources))
                bar.update()
    table = pd.concat(columns, axis=1, sort=True).fillna(0).astype(int)
    table = table.loc[list(columns[0].index.unique(0))]
    return GoodnessOfFit(table[0].rename("observed"), table.iloc[:, 1:])
