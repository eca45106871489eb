"""Goodness of fit: a network's statistics beside those of networks simulated from a fit."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack, triu

from lsjm.analysis.access import network_number, one_draw
from lsjm.analysis.likelihood import matched_views
from lsjm.analysis.links import expected_ties, link_predictors, row_blocks
from lsjm.data.keys import host_generator
from lsjm.data.layout import to_scipy
from lsjm.estimators.progress import progress_bar
from lsjm.estimators.shell import bare, check_count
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


def _successes(chances: np.ndarray, count: int, rng: Any) -> tuple[np.ndarray, np.ndarray]:
    """Which of `count` trials of each chance succeed, as the chance's place and the trial.

    The waits between successes are geometric, so a chance that never succeeds costs one draw.
    """
    draws = rng.random(len(chances), np.float32)
    places = np.flatnonzero(draws < count * chances)
    with np.errstate(divide="ignore"):
        rates = np.log1p(-chances[places].astype(float))
    draws, trials = draws[places], np.full(len(places), -1.0)
    found: list[Any] = []
    while len(places) or not found:
        trials += 1 + np.floor(np.log1p(-draws) / rates)
        places, trials, rates = (x[trials < count] for x in (places, trials, rates))
        found.append((places, trials.astype(np.int32)))
        draws = rng.random(len(places))
    return np.concatenate([x for x, _ in found]), np.concatenate([x for _, x in found])


def _simulate(fit: Fit, view: int, net: Network, count: int, rng: Any) -> Iterator[Any]:
    """Adjacency matrices with no ties at unobserved pairs. They share one pass of predictions."""
    n_nodes, missing = net.n_nodes, to_scipy(net.cells)[1]
    present = np.asarray(getattr(net.cells, "has_row", np.ones(n_nodes, bool)))
    parts = []
    for rows, size in row_blocks(np.arange(n_nodes), n_nodes):
        chances, rows = np.array(_tie_probabilities(fit, view, rows))[:size], rows[:size]
        partners = np.not_equal if net.directed else np.less
        chances[~(partners(rows[:, None], np.arange(n_nodes)) & present & present[rows, None])] = 0
        chances[missing[rows].nonzero()] = 0
        pairs, trials = _successes(chances.ravel(), count, rng)
        parts.append(csr_array((np.ones(len(pairs), bool), (trials, pairs)), (count, chances.size)))
    drawn = hstack(parts, format="csr")
    for pairs in np.split(drawn.indices, drawn.indptr[1:-1]):
        ties = csr_array((np.ones(len(pairs), np.int32), np.divmod(pairs, n_nodes)), missing.shape)
        yield ties if net.directed else ties + ties.T


def _path_counts(ties: Any, sources: np.ndarray) -> dict[float, int]:
    """How many nodes lie at each distance from the sources, by one search with a bit for each."""
    own = np.arange(len(sources), dtype=np.uint64)
    reached = np.zeros((ties.shape[0], -(-len(sources) // 64)), np.uint64)
    reached[sources, own // 64] = 1 << own % 64
    nodes, bits = sources, reached[sources]
    counts: dict[float, int] = {}
    while (leaving := ties[nodes].tocsc()).nnz:
        nodes = np.flatnonzero(np.diff(leaving.indptr))
        bits = (
            np.bitwise_or.reduceat(bits[leaving.indices], leaving.indptr[nodes]) & ~reached[nodes]
        )
        reached[nodes] |= bits
        nodes, bits = nodes[bits.any(1)], bits[bits.any(1)]
        if len(nodes):
            counts[len(counts) + 1.0] = int(np.bitwise_count(bits).sum())
    return counts | {np.inf: len(sources) * (ties.shape[0] - 1) - sum(counts.values())}


def _statistics(ties: Any, directed: bool, sources: np.ndarray) -> dict[tuple[str, float], int]:
    counted = ties if directed else triu(ties, format="csr")
    shared = [
        ((ties[rows[:size]] @ ties) * counted[rows[:size]]).data
        for rows, size in row_blocks(np.arange(ties.shape[0]), ties.shape[0])
    ]
    partners = np.bincount(np.concatenate(shared), minlength=1)
    partners[0] = counted.nnz - partners[1:].sum()
    degrees = {"out-degree": 1, "in-degree": 0} if directed else {"degree": 1}
    tallies: Any = {name: enumerate(np.bincount(ties.sum(axis))) for name, axis in degrees.items()}
    tallies["shared partners"] = enumerate(partners)
    tallies["path length"] = _path_counts(ties, sources).items()
    return {(name, float(x)): count for name, tally in tallies.items() for x, count in tally}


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
    names = list(dict.fromkeys(name for name, _ in columns[0]))
    rows = sorted(set().union(*columns), key=lambda row: (names.index(row[0]), row[1]))
    index = pd.MultiIndex.from_tuples(rows, names=["statistic", "value"])
    table = pd.DataFrame(np.array([[each.get(row, 0) for each in columns] for row in rows]), index)
    return GoodnessOfFit(table[0].rename("observed"), table.iloc[:, 1:])
