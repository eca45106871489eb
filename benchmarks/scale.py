"""Large networks: `python -m benchmarks.scale [PART ...]`. Each fit runs in a new process."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.special import softmax

import lsjm
from benchmarks import baselines, networks
from benchmarks.harness import in_new_process, main, peak_gb, report, slowdown, timed, warm
from lsjm.analysis.scores import auc
from lsjm.data.layout import to_scipy


def simulate(folder: str, n_nodes: int, hub: int = 0) -> list[float]:
    """Save a split network. Returns the true and the oracle's AUC, and the time of `A @ Z`."""
    sim = lsjm.simulate.sparse(1, n_nodes=n_nodes, n_edges=12 * n_nodes, dim=8)
    split = networks.split(to_scipy(sim.network.cells)[0])
    spokes = np.column_stack([np.zeros(hub, int), np.arange(1, hub + 1)])
    train = split.train.maximum(networks.symmetric(spokes, n_nodes))
    scipy.sparse.save_npz(f"{folder}/train", train, compressed=False)
    np.savez(f"{folder}/test", pairs=split.pairs, truth=split.truth)
    dense, matrix = np.ones((n_nodes, 8)), train.astype(float)
    true_auc = auc(split.truth, lsjm.predict_links(sim.truth, split.pairs))
    return [true_auc, oracle_auc(sim.truth, split), warm(lambda: matrix @ dense)]


def oracle_auc(truth: lsjm.Fit, split: networks.Split) -> float:
    """The AUC if each node is inferred from its ties with all else known. No estimator has more."""
    positions, effects = np.asarray(truth.positions, float), np.asarray(truth.views[0].node_effects)
    centres, chosen = (
        np.unique(positions, axis=0),
        slice(None, None, len(split.truth) // 20_000 + 1),
    )
    kernel, grid = np.exp(centres @ centres.T), np.quantile(effects, np.linspace(0.001, 0.999, 200))
    rate = split.train.nnz / np.exp(effects).sum()
    ends = []
    for nodes in split.pairs[chosen].T:
        ties = split.train[nodes]
        where = softmax(
            ties @ positions @ centres.T - np.outer(ties.sum(1), np.log(kernel.mean(1))), 1
        )
        level = softmax(np.outer(ties.sum(1), grid) - rate * np.exp(grid), 1) @ np.exp(grid)
        ends.append(where * level[:, None])
    return auc(split.truth[chosen], np.sum(ends[0] @ kernel * ends[1], 1))


def fit_saved(folder: str, estimator: str) -> dict[str, Any]:
    train, test = scipy.sparse.load_npz(f"{folder}/train.npz"), np.load(f"{folder}/test.npz")
    net = lsjm.network(train)
    seconds, fit = timed(lambda: getattr(lsjm, estimator)(net, dim=8, progress=False))
    figures = {"edges": net.n_edges, "seconds": seconds, "GB": peak_gb()}
    return figures | {"AUC": auc(test["truth"], lsjm.predict_links(fit, test["pairs"]))}


def _simulated(n_nodes: int, estimators: tuple[str, ...], hub: int = 0) -> None:
    with tempfile.TemporaryDirectory() as folder:
        truth, oracle, product = in_new_process(
            "benchmarks.scale", f"simulate({folder!r}, {n_nodes}, {hub})"
        )
        for name in estimators:
            figures = in_new_process("benchmarks.scale", f"fit_saved({folder!r}, {name!r})")
            report(
                f"{name}, {n_nodes:,} nodes",
                **figures,
                true_AUC=truth,
                oracle_AUC=oracle,
                products=figures["seconds"] / product,
            )


def medium() -> None:
    """Simulated networks with 10 edges a node, dim=8, compilation included."""
    _simulated(100_000, ("fit", "fit_mle", "fit_lsjm"))


def million() -> None:
    """The same at a million nodes. `products` is the time in SciPy products A @ Z."""
    _simulated(1_000_000, ("fit",))


def hub() -> None:
    """The network of `medium`, with one node tied to all others."""
    _simulated(100_000, ("fit",), hub=99_999)


def fit_exactly(n_nodes: int) -> dict[str, float]:
    net = lsjm.simulate.sparse(0, n_nodes=n_nodes, n_edges=10 * n_nodes, dim=2).network
    return {
        "seconds": timed(lambda: lsjm.fit_mle(net, dim=2, sampled=False, progress=False))[0],
        "GB": peak_gb(),
    }


def exact() -> None:
    """Sparse input with exact pair sums."""
    report("fit_mle, 20,000 nodes", **in_new_process("benchmarks.scale", "fit_exactly(20_000)"))


def fit_github() -> dict[str, float]:
    split = networks.split(*networks.read("github"))
    views = lsjm.network(split.train), lsjm.attributes(split.features)
    seconds, fit = timed(lambda: lsjm.fit(*views, progress=False))
    figures = {
        "seconds": seconds,
        "GB": peak_gb(),
        "AUC": auc(split.truth, lsjm.predict_links(fit, split.pairs)),
    }
    rivals = baselines.adamic_adar, baselines.spectral
    return figures | {
        each.__name__: auc(split.truth, each(split.train, split.pairs)) for each in rivals
    }


def github() -> None:
    """GitHub's 37,700 developers and 4,005 attributes. JANE takes 37 s an iteration on PubMed."""
    figures = in_new_process("benchmarks.scale", "fit_github()")
    report("fit", **figures, JANE_iterations=figures["seconds"] / (37 * slowdown()))


def sampling() -> None:
    """Link AUC with sampled and with exact pair sums. The exact fits of PubMed are slow."""
    for name in ("cora", "pubmed"):
        split = networks.split(*networks.read(name))
        net = lsjm.network(split.train)
        for estimator in (lsjm.fit_mle, lsjm.fit):
            fits = {"sampled": True, "exact": False}
            for label, sampled in fits.items():
                seconds, fit = timed(lambda: estimator(net, dim=8, sampled=sampled, tolerance=3e-4))  # noqa: B023
                score = auc(split.truth, lsjm.predict_links(fit, split.pairs))
                report(f"{name}, {estimator.__name__}, {label}", AUC=score, seconds=seconds)


def reading() -> None:
    """An edge list of 10 million rows, against pandas.read_csv alone."""
    edges = pd.DataFrame(
        np.random.default_rng(0).integers(10**6, size=(10**7, 2)), columns=["source", "target"]
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "edges.csv"
        for name, frame in (("numbers", edges), ("names", "n" + edges.astype(str))):
            frame.to_csv(path, index=False)
            ours, theirs = (
                min(timed(partial(f, path))[0] for _ in range(2))
                for f in (lsjm.network, pd.read_csv)
            )  # noqa: B023
            report(name, seconds=ours, pandas=theirs, ratio=ours / theirs)


if __name__ == "__main__":
    main(medium, million, hub, exact, github, sampling, reading)
