"""Real networks from the folder in `LSJM_DATA`, with some links held out."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse

import lsjm


class Split(NamedTuple):
    """85% of the edges to train on, and 10% with as many non-edges to test on."""

    train: Any
    features: Any
    pairs: np.ndarray
    truth: np.ndarray


def read(name: str) -> tuple[Any, Any]:
    """The adjacency matrix and the attributes of cora, pubmed, github or ego0, ego107, ..."""
    if name.startswith("ego"):
        net, att = lsjm.datasets.facebook(int(name[3:]))
        return scipy.sparse.csr_array(np.nan_to_num(net.to_array())), np.array(att.to_array())
    folder = Path(os.environ["LSJM_DATA"]) / name
    edges = pd.read_csv(next(folder.glob("edges.csv*"))).to_numpy()
    features = scipy.sparse.csr_array(scipy.io.mmread(folder / "features.mtx.gz", spmatrix=False))
    return symmetric(edges, features.shape[0]), features


def symmetric(edges: np.ndarray, n_nodes: int) -> Any:
    half = scipy.sparse.csr_array((np.ones(len(edges), np.float32), edges.T), (n_nodes, n_nodes))
    return half + half.T


def communities(n_nodes: int, n_edges: int, n_groups: int = 8) -> tuple[Any, Any]:
    """Ties with Pareto degrees, four fifths of them within groups, and the pairs' true scores."""
    rng = np.random.default_rng(0)
    groups, sizes = (
        rng.integers(n_groups, size=n_nodes),
        np.minimum(rng.pareto(2, n_nodes) + 1, 300),
    )
    lift, drawn = 4 * (n_groups - 1), []
    for _ in range(round(lift / (1 + (lift - 1) / n_groups))):
        ends = rng.choice(n_nodes, (2, n_edges), p=sizes / sizes.sum())
        kept = (groups[ends[0]] == groups[ends[1]]) | (rng.random(n_edges) < 1 / lift)
        drawn.append(ends.T[kept & (ends[0] != ends[1])])

    def scores(pairs: np.ndarray) -> np.ndarray:
        return sizes[pairs].prod(1) * np.where(np.ptp(groups[pairs], axis=1), 1, lift)

    return symmetric(np.concatenate(drawn), n_nodes).sign(), scores


def split(adjacency: Any, features: Any = None, seed: int = 0) -> Split:
    """Held-out edges look like non-edges in training, as in Kipf and Welling (2016)."""
    rng, n_nodes = np.random.default_rng(seed), adjacency.shape[0]
    edges = rng.permutation(np.column_stack(scipy.sparse.triu(adjacency, 1).nonzero()))
    size = len(edges) // 10
    others = rng.integers(n_nodes, size=(3 * size, 2))
    others = others[(others[:, 0] != others[:, 1]) & (adjacency[*others.T] == 0)][:size]
    train = symmetric(edges[size + size // 2 :], n_nodes)
    pairs = np.concatenate([edges[:size], others])
    return Split(train, features, pairs, np.arange(len(pairs)) < size)
