"""Every public function, first call and warm: `python -m benchmarks.sweep [PART ...]`.

Each stands beside the nearest thing that a user could run instead, where there is one.
"""

import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import scipy.linalg
import scipy.sparse
from scipy.special import expit
from sklearn.decomposition import FactorAnalysis
from sklearn.impute import KNNImputer

import lsjm
from benchmarks.harness import main, report, timed, warm
from lsjm.data.layout import to_scipy


def _compare(name: str, ours: Callable[[], Any], rival: Callable[[], Any] | None = None) -> Any:
    first, result = timed(ours)
    figures = {"first_s": first, "warm_s": warm(ours) if first < 0.5 else timed(ours)[0]}
    if rival is not None:
        figures["rival_first_s"] = timed(rival)[0]
        figures["rival_warm_s"] = warm(rival) if figures["rival_first_s"] < 0.5 else timed(rival)[0]
        figures["warm_ratio"] = figures["rival_warm_s"] / figures["warm_s"]
    report(name, **figures)
    return result


@jax.jit
def _adam(ties: jax.Array) -> Any:
    """The inner-product model as one would first write it: dense, with 300 steps of Adam."""
    optimizer, off = optax.adam(0.05), 1 - jnp.eye(len(ties))

    def loss(nodes: jax.Array) -> jax.Array:
        eta = nodes[:, :2] @ nodes[:, :2].T + nodes[:, 2] + nodes[:, 2:]
        return jnp.sum(off * (jax.nn.softplus(eta) - ties * eta)) + jnp.sum(nodes[:, :2] ** 2)

    def step(_: Any, carry: Any) -> Any:
        updates, state = optimizer.update(jax.grad(loss)(carry[0]), carry[1])
        return carry[0] + updates, state

    start = 0.1 * jax.random.normal(jax.random.key(0), (len(ties), 3))
    return jax.lax.fori_loop(0, 300, step, (start, optimizer.init(start)))[0]


def _sweep(n_nodes: int) -> None:
    warnings.simplefilter("ignore")
    rng, small = np.random.default_rng(7), n_nodes <= 3000
    sim = lsjm.simulate.sparse(7, n_nodes=n_nodes, n_edges=min(10, n_nodes // 8) * n_nodes, dim=2)
    ties, truth = to_scipy(sim.network.cells)[0], np.asarray(sim.truth.positions)
    whole = truth @ rng.normal(size=(2, 12)) + rng.normal(size=(n_nodes, 12))
    values = np.where(rng.random(whole.shape) < 0.05, np.nan, whole)
    edges = pd.DataFrame(
        np.column_stack(scipy.sparse.triu(ties).nonzero()), columns=["source", "target"]
    )
    with tempfile.TemporaryDirectory() as folder:
        edges.to_csv(f"{folder}/edges.csv", index=False)
        pd.DataFrame(values).add_prefix("x").to_csv(f"{folder}/table.csv", index_label="node")
        for reader, name in ((lsjm.network, "edges"), (lsjm.attributes, "table")):
            path = f"{folder}/{name}.csv"
            _compare(f"{reader.__name__}, file", partial(reader, path), partial(pd.read_csv, path))
    _compare("network, frame", partial(lsjm.network, edges))
    net = _compare("network, sparse", partial(lsjm.network, ties))
    att = _compare("attributes, array", partial(lsjm.attributes, values))
    dense = ties.toarray() if small else None
    if small:
        _compare("network, array", partial(lsjm.network, dense))
        _compare("fit_pgd", partial(lsjm.fit_pgd, net, dim=2, max_steps=300, progress=False))
    point = _compare(
        "fit_mle",
        partial(lsjm.fit_mle, net, dim=2, progress=False),
        partial(_adam, dense) if small else None,
    )
    _compare("fit_lsjm", partial(lsjm.fit_lsjm, net, att, progress=False))
    table = lsjm.attributes(whole)
    _compare(
        "fit_factor_analysis",
        partial(lsjm.fit_factor_analysis, table, dim=2),
        lambda: FactorAnalysis(2).fit_transform(whole),
    )
    fit = _compare("fit, dim=4", partial(lsjm.fit, net, att, dim=4, progress=False))

    pairs = rng.integers(n_nodes, size=(10 * n_nodes, 2))
    z, effects = np.asarray(point.positions), np.asarray(point.views[0].node_effects)
    _compare(
        "predict_links, pairs",
        partial(lsjm.predict_links, point, pairs),
        lambda: expit(np.sum(z[pairs[:, 0]] * z[pairs[:, 1]], 1) + effects[pairs].sum(1)),
    )
    _compare("link_intervals", partial(lsjm.link_intervals, fit, pairs))
    _compare("predict_attributes", partial(lsjm.predict_attributes, fit))
    neighbours = partial(KNNImputer().fit_transform, values) if small else None
    _compare("impute", partial(lsjm.impute, net, att, fit=fit), neighbours)
    _compare("top_links", partial(lsjm.top_links, fit, net, progress=False))
    _compare("hold_out", partial(lsjm.hold_out, net))
    new = lsjm.attributes(values[:10], nodes=range(n_nodes, n_nodes + 10))
    _compare("place_nodes", partial(lsjm.place_nodes, fit, new))
    _compare(
        "align",
        partial(lsjm.align, z, truth),
        lambda: z @ scipy.linalg.orthogonal_procrustes(z, truth)[0],
    )
    _compare("gram_error", partial(lsjm.gram_error, z, truth))
    if small:
        _compare(
            "predict_links, all",
            partial(lsjm.predict_links, point),
            lambda: expit(z @ z.T + effects + effects[:, None]),
        )
        _compare("log_likelihood", partial(lsjm.log_likelihood, fit, net, att))
        _compare(
            "goodness_of_fit",
            partial(lsjm.goodness_of_fit, fit, net, simulations=20, progress=False),
        )
    with tempfile.TemporaryDirectory() as folder:
        _compare(
            "save and load", lambda: (lsjm.save(fit, f"{folder}/fit"), lsjm.load(f"{folder}/fit"))
        )


def tiny() -> None:
    """20 nodes"""
    _sweep(20)


def small() -> None:
    """300 nodes"""
    _sweep(300)


def medium() -> None:
    """3,000 nodes"""
    _sweep(3000)


def large() -> None:
    """100,000 nodes"""
    _sweep(100_000)


if __name__ == "__main__":
    main(tiny, small, medium, large)
