"""Public networks. All but the karate club are downloaded on first use and then cached.

They keep their authors' terms. Set `LSJM_DATA` to read them from a folder instead.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np

from lsjm.data.networks import network
from lsjm.data.tables import attributes
from lsjm.datasets.download import fetch
from lsjm.model.views import Attributes, Network

__all__ = ["CIRCLES", "Dataset", "facebook", "karate", "monks", "yeast"]

CIRCLES = {0: 0.03, 1912: 0.02, 1684: 0.01, 107: 0.01, 3437: 0.02, 348: 0.02, 414: 0.03, 686: 0.02}
"""The egos that Zhang, Xu and Zhu call circles 1 to 8, and the filter that gives their columns."""


class Dataset(NamedTuple):
    network: Network
    attributes: Attributes


def karate() -> Dataset:
    """Zachary's (1977) karate club and the side that each member took, as shipped with networkx.

    Example:
        >>> karate().network.n_edges
        78
    """
    import networkx

    graph = networkx.karate_club_graph()
    return Dataset(network(graph, weight=False), attributes(graph))


def facebook(ego: int = 0, *, min_share: float | None = None) -> Dataset:
    """One user's Facebook friends and their binary profile features (McAuley and Leskovec, 2012).

    Args:
        ego: a key of `CIRCLES`, 698 or 3980.
        min_share: keep the features that at least this share of nodes have, and this share lack.
            The default gives the columns of the paper's Table 1, and is 0.02 for the other egos.
    """
    egos = (*CIRCLES, 698, 3980)
    if ego not in egos:
        raise ValueError(f"There is no ego {ego!r}. The egos are {egos}.")
    table = np.loadtxt(fetch(f"facebook/{ego}.feat"), dtype=np.int32)
    edges = np.loadtxt(fetch(f"facebook/{ego}.edges"), dtype=np.int32)
    lines = fetch(f"facebook/{ego}.featnames").read_text(encoding="utf-8").splitlines()
    nodes, features = table[:, 0], table[:, 1:]
    limit = CIRCLES.get(ego, 0.02) if min_share is None else min_share
    keep = np.flatnonzero(np.minimum(features.mean(0), 1 - features.mean(0)) >= limit)
    names = [lines[k].split(" ", 1)[1].replace(";anonymized feature", "") for k in keep]
    order = np.argsort(nodes)
    adjacency = np.zeros((len(nodes),) * 2, bool)
    adjacency[tuple(order[np.searchsorted(nodes, edges.T, sorter=order)])] = True
    return Dataset(
        network(adjacency, nodes=nodes, directed=False),
        attributes(features[:, keep], nodes=nodes, columns=names, families="bernoulli"),
    )


def _read_r(name: str) -> Any:
    import rdata

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Missing constructor for R class")
        return rdata.read_rda(fetch(name))


def monks(wave: int | None = None, *, ranked: bool = False) -> Dataset:
    """Who liked whom among Sampson's (1968) 18 monks, from the R package ergm.

    Args:
        wave: 1, 2 or 3. By default, a tie at any of the three times (`samplike`).
        ranked: ordinal ties: 1 to 3 for how much at one time, or else at how many times.
    """
    import pandas as pd

    if wave not in (None, 1, 2, 3):
        raise ValueError(f"wave must be 1, 2, 3 or None, not {wave!r}.")
    stored = _read_r("upstream/samplk.RData")
    scores = np.zeros((3, 18, 18))
    for number, layer in enumerate(scores, 1):
        for tie in filter(None, stored[f"samplk{number}"]["mel"]):
            layer[int(tie["outl"][0]) - 1, int(tie["inl"][0]) - 1] = tie["atl"]["score"][0]
    ties = (scores > 0).sum(0) if wave is None else scores[wave - 1]
    people = stored["samplk1"]["val"]
    names = [str(person["vertex.names"][0]) for person in people]
    stored_as = {"group": "group3", "cloisterville": "cloisterville"}
    table = {name: [x[key][0].item() for x in people] for name, key in stored_as.items()}
    family = "ordinal" if ranked else "bernoulli"
    return Dataset(
        network(ties if ranked else ties > 0, nodes=names, directed=True, family=family),
        attributes(pd.DataFrame(table, pd.Index(names, name="node"))),
    )


class Yeast(NamedTuple):
    genetic: Network
    physical: Network


def yeast(*, directed: bool = False) -> Yeast:
    """Two kinds of interaction among 67 yeast proteins (BioGRID; Gollini and Murphy, 2016).

    `directed=True` counts each pair twice, as those authors do.
    """
    stored = _read_r("upstream/PPInet.RData")
    views = (stored[name].to_pandas() for name in ("PPIgen", "PPIphy"))
    return Yeast(*(network(view, directed=directed) for view in views))
