"""Every public function, first call and warm: `python -m benchmarks.sweep [PART ...]`.

Each stands beside the nearest thing that a user could run instead, where there is one. A ratio
above 1 means that lsjm is faster.
"""

import os
import pickle
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import networkx as nx
import numpy as np
import pandas as pd
import scipy.linalg
import scipy.sparse
from matplotlib.figure import Figure
from numpyro.diagnostics import effective_sample_size
from scipy.special import expit
from sklearn.decomposition import FactorAnalysis
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

import lsjm
from benchmarks import networks, rivals
from benchmarks.harness import main, report, timed, warm
from lsjm.analysis.scores import auc
from lsjm.data.layout import to_scipy


class Data(NamedTuple):
    ties: Any
    edges: pd.DataFrame
    truth: np.ndarray
    whole: np.ndarray
    values: np.ndarray
    dense: np.ndarray | None


def _times(function: Callable[[], Any]) -> tuple[float, float, Any]:
    jax.clear_caches()
    first, result = timed(function)
    again = timed(function)[0] if first < 60 else first
    return first, warm(function) if again < 0.2 else again, result


def _compare(name: str, ours: Callable[[], Any], rival: Callable[[], Any] | None = None) -> Any:
    first, again, result = _times(ours)
    figures = {"first_s": first, "warm_s": again}
    if rival is not None:
        their_first, their_again, _ = _times(rival)
        figures |= {"first_ratio": their_first / first, "warm_ratio": their_again / again}
    report(name, **figures)
    return result


def _simulate(n_nodes: int) -> Data:
    rng = np.random.default_rng(7)
    sim = lsjm.simulate.sparse(7, n_nodes=n_nodes, n_edges=min(10, n_nodes // 8) * n_nodes, dim=2)
    ties, truth = to_scipy(sim.network.cells)[0], np.asarray(sim.truth.positions)
    whole = truth @ rng.normal(size=(2, 12)) + rng.normal(size=(n_nodes, 12))
    values = np.where(rng.random(whole.shape) < 0.05, np.nan, whole)
    edges = pd.DataFrame(dict(zip(("source", "target"), scipy.sparse.triu(ties).nonzero())))
    return Data(ties, edges, truth, whole, values, ties.toarray() if n_nodes <= 3000 else None)


def _reading(data: Data, folder: str) -> None:
    """The rival for ties is networkx, since pandas alone stops short of a network."""
    table = pd.DataFrame(data.values).add_prefix("x")
    data.edges.to_csv(edges := f"{folder}/edges.csv", index=False)
    table.to_csv(cells := f"{folder}/table.csv", index_label="node")
    graph = partial(nx.from_pandas_edgelist, data.edges)
    _compare("network, file", partial(lsjm.network, edges), lambda: (pd.read_csv(edges), graph()))
    _compare("network, frame", partial(lsjm.network, data.edges), graph)
    _compare("network, sparse", partial(lsjm.network, data.ties))
    if data.dense is not None:
        _compare("network, array", partial(lsjm.network, data.dense))
    _compare("attributes, file", partial(lsjm.attributes, cells), partial(pd.read_csv, cells))
    _compare("attributes, frame", partial(lsjm.attributes, table))
    _compare("attributes, array", partial(lsjm.attributes, data.values))


def _fitting(data: Data, net: lsjm.Network, att: lsjm.Attributes) -> tuple[lsjm.Fit, lsjm.Fit]:
    adam, svi = partial(rivals.sampled_adam, data.edges.to_numpy(), net.n_nodes), None
    if data.dense is not None:
        adam = partial(rivals.dense_adam, data.dense)
        svi = partial(rivals.numpyro_svi(), data.dense, data.values)
        steps: Any = {"max_steps": rivals.STEPS, "progress": False}
        _compare("fit_pgd", partial(lsjm.fit_pgd, net, dim=2, **steps), adam)
    point = _compare("fit_mle", partial(lsjm.fit_mle, net, dim=2, progress=False), adam)
    _compare("fit_lsjm", partial(lsjm.fit_lsjm, net, att, progress=False), svi)
    fit = _compare("fit", partial(lsjm.fit, net, att, dim=2, progress=False), svi)
    _compare(
        "fit_factor_analysis",
        partial(lsjm.fit_factor_analysis, lsjm.attributes(data.whole), dim=2),
        lambda: FactorAnalysis(2).fit_transform(data.whole),
    )
    if data.dense is not None:
        _compare("one_step_update", partial(lsjm.one_step_update, point, net, att))
    return point, fit


def _sampling(data: Data, net: lsjm.Network) -> None:
    """Effective draws of pairwise distances for each second, compilation included."""
    lengths: Any = {"num_warmup": 300, "num_samples": 300, "num_chains": 2}
    runs = (
        lambda: lsjm.sample_posterior(0, net, progress=False, **lengths).positions,
        partial(rivals.numpyro_nuts(**lengths), data.dense),
    )
    times, rates = [], []
    for seconds, draws in map(timed, runs):
        distances = np.linalg.norm(np.diff(draws, axis=2), axis=-1)
        times.append(seconds)
        rates.append(float(np.median(effective_sample_size(distances))) / seconds)
    report("sample_posterior", first_s=times[0], ESS_per_s=rates[0], ratio=rates[0] / rates[1])


def _embedding(data: Data) -> None:
    """An embedding is no model, but is the quickest way to positions, so the AUCs are shown too."""
    split = networks.split(data.ties)
    their_first, their_again, z = rivals.graspologic(split.train, 2)
    first, again, fit = _times(partial(lsjm.fit, lsjm.network(split.train), dim=2, progress=False))
    report(
        "fit against graspologic",
        first_ratio=their_first / first,
        warm_ratio=their_again / again,
        AUC=auc(split.truth, lsjm.predict_links(fit, split.pairs)),
        their_AUC=auc(split.truth, z[split.pairs].prod(1).sum(1)),
    )


def _using(data: Data, net: lsjm.Network, att: lsjm.Attributes, point: Any, fit: Any) -> None:
    n_nodes, small = net.n_nodes, data.dense is not None
    pairs = np.random.default_rng(7).integers(n_nodes, size=(10 * n_nodes, 2))
    z, effects = np.asarray(point.positions), np.asarray(point.views[0].node_effects)
    _compare(
        "predict_links, pairs",
        partial(lsjm.predict_links, point, pairs),
        lambda: expit(np.sum(z[pairs[:, 0]] * z[pairs[:, 1]], 1) + effects[pairs].sum(1)),
    )
    if small:
        _compare(
            "predict_links, all",
            partial(lsjm.predict_links, point),
            lambda: expit(z @ z.T + effects + effects[:, None]),
        )
        _compare("log_likelihood", partial(lsjm.log_likelihood, fit, net, att))
        _compare(
            "goodness_of_fit",
            partial(lsjm.goodness_of_fit, point, net, simulations=20, progress=False),
            partial(rivals.goodness_of_fit, z, effects, 20),
        )
        _compare(
            "cross_validate", partial(lsjm.cross_validate, lsjm.fit_mle, net, dim=2, progress=False)
        )
    _compare("call_links", partial(lsjm.call_links, point, pairs))
    _compare("link_intervals", partial(lsjm.link_intervals, fit, pairs))
    _compare("predict_attributes", partial(lsjm.predict_attributes, fit))
    imputer = KNNImputer() if small else IterativeImputer()
    _compare(
        "impute",
        partial(lsjm.impute, net, att, fit=fit),
        lambda: imputer.fit_transform(data.values),
    )
    _compare(
        "top_links",
        partial(lsjm.top_links, point, net, progress=False),
        partial(rivals.top_links, z, effects, data.ties),
    )
    _compare("hold_out", partial(lsjm.hold_out, net))
    new = lsjm.attributes(data.values[:10], nodes=range(n_nodes, n_nodes + 10))
    _compare("place_nodes", partial(lsjm.place_nodes, fit, new))
    _compare(
        "align",
        partial(lsjm.align, z, data.truth),
        lambda: z @ scipy.linalg.orthogonal_procrustes(z, data.truth)[0],
    )
    _compare("gram_error", partial(lsjm.gram_error, z, data.truth))
    _compare("summary", partial(repr, fit))
    _compare("to_frame", fit.to_frame)


def _writing(net: lsjm.Network, fit: lsjm.Fit, folder: str) -> None:
    path = Path(folder) / "result"
    _compare(
        "save and load",
        lambda: (lsjm.save(fit, path), lsjm.load(path)),
        lambda: (path.write_bytes(pickle.dumps(fit)), pickle.loads(path.read_bytes())),
    )

    def draw() -> None:
        figure = Figure()
        lsjm.plot.positions(fit, net, ax=figure.subplots())
        figure.savefig(path, format="png")

    _compare("plot.positions", draw)


def _sweep(n_nodes: int) -> None:
    warnings.simplefilter("ignore")
    data = _simulate(n_nodes)
    net, att = lsjm.network(data.ties), lsjm.attributes(data.values)
    with tempfile.TemporaryDirectory() as folder:
        _reading(data, folder)
        point, fit = _fitting(data, net, att)
        _using(data, net, att, point, fit)
        _writing(net, fit, folder)
    if n_nodes <= 300:
        _sampling(data, net)
    if "GRASPOLOGIC_PYTHON" in os.environ:
        _embedding(data)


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
