"""Large networks: `python -m benchmarks.scale [PART ...]`. Each fit runs in a new process."""

import itertools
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


def simulate(folder: str, n_nodes: int, design: str) -> dict[str, float]:
    """Save a split network and a table. Returns the best AUCs and the time of `A @ Z`."""
    figures, rng = {}, np.random.default_rng(0)
    if design == "communities":
        ties, scores = networks.communities(n_nodes, 12 * n_nodes)
        split = networks.split(ties)
    else:
        sim = lsjm.simulate.sparse(1, n_nodes=n_nodes, n_edges=12 * n_nodes, dim=8)
        split = networks.split(to_scipy(sim.network.cells)[0])
        scores = partial(lsjm.predict_links, sim.truth)
        figures["oracle_AUC"] = oracle_auc(sim.truth, split)
        logits = np.asarray(sim.truth.positions) @ rng.normal(0, 0.5, (8, 20))
        np.save(f"{folder}/table", logits > rng.logistic(size=logits.shape))
    hub = n_nodes - 1 if design == "hub" else 0
    spokes = np.column_stack([np.zeros(hub, int), np.arange(1, hub + 1)])
    train = split.train.maximum(networks.symmetric(spokes, n_nodes))
    scipy.sparse.save_npz(f"{folder}/train", train, compressed=False)
    np.savez(f"{folder}/test", pairs=split.pairs, truth=split.truth)
    dense, matrix = np.ones((n_nodes, 8)), train.astype(float)
    figures["true_AUC"] = auc(split.truth, scores(split.pairs))
    return figures | {"product": warm(lambda: matrix @ dense)}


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


def use_saved(folder: str) -> None:
    net = lsjm.network(scipy.sparse.load_npz(f"{folder}/train.npz"))
    whole = np.load(f"{folder}/table.npy")
    hidden = np.random.default_rng(0).random(whole.shape) < 0.05
    att = lsjm.attributes(np.where(hidden, np.nan, whole))

    def step(name: str, call: Any) -> Any:
        seconds, result = timed(call)
        report(name, seconds=seconds, GB_so_far=peak_gb())
        return result

    fit = step("fit, with 20 attributes", lambda: lsjm.fit(net, att, dim=8, progress=False))
    expected = step("impute", lambda: lsjm.impute(net, att, fit=fit).expected)
    report("its hidden cells", AUC=auc(whole[hidden], expected[hidden]))
    pairs = step("hold_out", lambda: lsjm.hold_out(net).pairs)
    step(f"predict_links, {len(pairs):,} pairs", lambda: lsjm.predict_links(fit, pairs))
    top = step("top_links", lambda: lsjm.top_links(fit, net, progress=False))
    exact = lsjm.top_links(fit, net, nodes=range(200), progress=False)
    report("its share of the exact ten", share=len(exact.merge(top, on=["node", "partner"])) / 2000)


def _simulated(n_nodes: int, estimators: tuple[str, ...], design: str = "sphere") -> None:
    with tempfile.TemporaryDirectory() as folder:
        best = in_new_process("benchmarks.scale", f"simulate({folder!r}, {n_nodes}, {design!r})")
        product = best.pop("product")
        for name in estimators:
            figures = in_new_process("benchmarks.scale", f"fit_saved({folder!r}, {name!r})")
            report(f"{name}, {design}", **figures, **best, products=figures["seconds"] / product)


def medium() -> None:
    """100,000 nodes, 10 edges a node, dim=8. `products` is the time in SciPy products A @ Z."""
    _simulated(100_000, ("fit",), "communities")
    _simulated(100_000, ("fit", "fit_mle", "fit_lsjm"))


def million() -> None:
    """The same at a million nodes."""
    _simulated(1_000_000, ("fit",), "communities")
    _simulated(1_000_000, ("fit", "fit_mle", "fit_lsjm"))


def study() -> None:
    """A million nodes with 20 binary attributes, and what follows the fit."""
    with tempfile.TemporaryDirectory() as folder:
        in_new_process("benchmarks.scale", f"simulate({folder!r}, 1_000_000, 'sphere')")
        use_saved(folder)


def hub() -> None:
    """100,000 nodes, with one node tied to all others."""
    _simulated(100_000, ("fit",), "hub")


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
    """Mean link AUC with sampled and with exact pair sums. The exact fits of PubMed are slow."""
    for name, seeds in (("cora", 10), ("pubmed", 1)):
        splits = [networks.split(*networks.read(name), seed) for seed in range(seeds)]
        for estimator in (lsjm.fit_mle, lsjm.fit):
            scores = np.zeros((2, seeds))
            for (k, split), sampled in itertools.product(enumerate(splits), (0, 1)):
                net = lsjm.network(split.train)
                fit = estimator(net, dim=8, sampled=bool(sampled), tolerance=3e-4, progress=False)
                scores[sampled, k] = auc(split.truth, lsjm.predict_links(fit, split.pairs))
            exact, estimated = scores.mean(1)
            widest = float(np.ptp(scores, axis=0).max())
            report(f"{name}, {estimator.__name__}", sampled=estimated, exact=exact, widest=widest)


def reading() -> None:
    """An edge list of 10 million rows, against pandas.read_csv alone."""
    edges = pd.DataFrame(
        np.random.default_rng(0).integers(10**6, size=(10**7, 2)), columns=["source", "target"]
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "edges.csv"
        for name, frame in (("numbers", edges), ("names", "n" + edges.astype(str))):
            frame.to_csv(path, index=False)
            runs = [
                [timed(partial(f, path))[0] for f in (lsjm.network, pd.read_csv)] for _ in "abc"
            ]
            ours, theirs = np.min(runs, 0)
            report(name, seconds=ours, times_pandas=ours / theirs)


if __name__ == "__main__":
    main(medium, million, study, hub, exact, github, sampling, reading)
