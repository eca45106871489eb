"""Networks from arrays, frames and graphs."""

import igraph
import jax
import jax.numpy as jnp
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import lsjm
from lsjm.data.join import join
from lsjm.data.layout import to_scipy
from lsjm.model.cells import Sparse

NAMES = ("007", "José", "NA", "Zoë")
COUNTS = np.array([[0, 2, 0, 0], [1, 0, 3, 0], [0, 0, 0, 1], [4, 0, 0, 0]])
ARCS = [(NAMES[i], NAMES[j], int(COUNTS[i, j])) for i, j in np.argwhere(COUNTS)]
EDGES = pd.DataFrame(ARCS, columns=["source", "target", "weight"])


def hollow(matrix):
    return np.where(np.eye(len(matrix), dtype=bool), np.nan, matrix)


@pytest.mark.parametrize(
    "convert",
    [np.array, jnp.array, np.ndarray.tolist, scipy.sparse.csr_array, scipy.sparse.coo_matrix],
)
def test_bare_matrices(convert):
    net = lsjm.network(convert(COUNTS), family="poisson", nodes=NAMES)
    assert (net.nodes, net.directed, net.n_edges) == (NAMES, True, 5)
    assert_array_equal(net.to_array(), hollow(COUNTS))


LABELLED = {
    "tuples": lambda: ARCS,
    "iterator": lambda: iter(ARCS),
    "pandas": lambda: EDGES,
    "other column order": lambda: EDGES.iloc[::-1, ::-1],
    "polars": lambda: pl.DataFrame(EDGES.to_dict("list")),
    "square frame": lambda: pd.DataFrame(COUNTS, NAMES, NAMES).iloc[:, ::-1],
    "names in a column": lambda: pd.DataFrame(COUNTS, NAMES, NAMES).reset_index(),
    "polars matrix": lambda: pl.DataFrame(dict(zip(NAMES, COUNTS.T))),
    "networkx": lambda: nx.from_pandas_edgelist(EDGES, edge_attr=True, create_using=nx.DiGraph),
    "igraph": lambda: igraph.Graph.TupleList(ARCS, directed=True, weights=True),
}


@pytest.mark.parametrize("source", LABELLED)
def test_labelled_sources(source):
    net = lsjm.network(LABELLED[source](), family="poisson")
    assert (net.nodes, net.directed) == (NAMES, True)
    assert_array_equal(net.to_array(), hollow(COUNTS))


def test_input_is_not_changed():
    matrix = np.ones((3, 3))
    lsjm.network(matrix, missing=[(0, 1)])
    assert (matrix == 1).all()


def test_sparse_input_stays_sparse():
    net = lsjm.network(scipy.sparse.eye_array(100_000, k=1))
    assert isinstance(net.cells, Sparse)
    assert (net.n_nodes, net.n_edges) == (100_000, 99_999)


@pytest.mark.parametrize(
    ("edges", "directed", "n_edges", "note"),
    [
        ([(1, 2), (2, 3)], False, 2, "each pair is listed once"),
        ([(1, 2), (2, 1)], False, 1, "every edge is listed both ways"),
        ([(1, 2), (2, 1), (2, 3)], True, 3, "read as directed"),
        ([(1, 2), (1, 2)], False, 1, "merged 1 repeated edge"),
        ([(1, 2), (1, 1), (2, 2)], False, 1, "ignored 2 self-loops"),
        ([(1, 2, 5.0)], False, 1, "ignored columns 'weight'"),
    ],
)
def test_decisions_show_in_the_summary(edges, directed, n_edges, note):
    net = lsjm.network(edges)
    assert (net.directed, net.n_edges) == (directed, n_edges)
    assert note in repr(net)


def test_repeated_edges_add_up_to_counts():
    net = lsjm.network(nx.MultiGraph([(0, 1), (1, 0), (1, 2)]), family="poisson")
    assert_array_equal(net.to_array(), hollow([[0, 2, 0], [2, 0, 1], [0, 1, 0]]))


def test_real_ties_keep_their_unit():
    ties = 1e6 * (COUNTS + COUNTS.T + 0.5)
    assert_allclose(lsjm.network(ties, family="gaussian").to_array(), hollow(ties), rtol=1e-5)


@pytest.mark.parametrize("convert", [np.array, scipy.sparse.csr_array])
def test_an_unobserved_pair_hides_its_mirror(convert):
    net = lsjm.network(convert(1 - np.eye(3)), nodes=list("abc"), missing=[("c", "a")])
    assert_array_equal(net.to_array(), hollow([[0, 1, np.nan], [1, 0, 1], [np.nan, 1, 0]]))


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        lambda names: pd.DataFrame({"id": names, "age": 1.5}),
        lambda names: pl.DataFrame({"node": names}),
        lambda names: lsjm.attributes(np.ones(3), nodes=names),
        lambda names: lsjm.attributes(np.ones(3), nodes=names).nodes,
    ],
)
def test_nodes_add_isolates_and_set_the_order(wrap):
    net = lsjm.network([("a", "b")], nodes=wrap(["c", "b", "a"]))
    assert net.nodes == ("c", "b", "a")
    assert_array_equal(net.to_array(), hollow([[0, 0, 0], [0, 0, 1], [0, 1, 0]]))


def test_a_node_only_in_the_table_is_kept_with_unobserved_ties():
    table = lsjm.attributes({"id": ["b", "c", "a"], "smokes": [1, 0, 0]})
    (net, table), nodes = join([lsjm.network([("a", "b")]), table])
    assert nodes == ("a", "b", "c")
    assert np.isnan(net.to_array()[2]).all()
    assert_array_equal(table.to_array()[:, 0], [0, 1, 0])


def test_layers_share_their_nodes():
    views = lsjm.networks(EDGES.assign(wave=[1, 1, 1, 2, 2]), layer="wave", directed=True)
    assert {name: net.n_edges for name, net in views.items()} == {1: 3, 2: 2}
    assert all(net.nodes == NAMES for net in views.values())


def test_two_mode_graph():
    net = lsjm.network(nx.davis_southern_women_graph(), two_mode=True)
    assert (net.n_nodes, len(net.column_nodes), net.n_edges) == (18, 14, 89)


def test_covariates_are_matched_by_label():
    distance = pd.DataFrame(np.arange(16.0).reshape(4, 4), NAMES, NAMES)
    net = lsjm.network(EDGES, covariates={"distance": distance.iloc[::-1, ::-1]})
    assert_array_equal(hollow(net.covariates[0]), hollow(distance))


@pytest.mark.parametrize("family", ["bernoulli", "poisson"])
def test_a_covariate_that_repeats_the_ties_is_left_out(family):
    pairs = [(NAMES[i], NAMES[j], COUNTS[i, j], i + 2 * j) for i, j in np.ndindex(4, 4) if i != j]
    dyads = pd.DataFrame(pairs, columns=["source", "target", "calls", "distance"])
    net = lsjm.network(EDGES, family=family, covariates=dyads)
    assert net.covariate_names == ("distance",)
    assert "left 'calls' out" in repr(net)


def test_traced_matrix():
    def read(matrix):
        return lsjm.network(matrix, directed=True, family="poisson").to_array()

    assert_array_equal(jax.jit(read)(COUNTS), hollow(COUNTS))
    with pytest.raises(ValueError, match="directed="):
        jax.jit(lambda matrix: lsjm.network(matrix).n_edges)(COUNTS)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (COUNTS, {}, r"\(0, 1\) is 2.*family='poisson'"),
        (COUNTS > 0, {"directed": False}, "differs between its two directions"),
        (COUNTS > 0, {"nodes": list("abc")}, "3 node labels for 4 nodes"),
        (COUNTS > 0, {"nodes": list("abca")}, "Duplicate node labels: 'a'"),
        (COUNTS, {"family": "binomial"}, "Unknown family"),
        (np.ones((3, 2)), {}, "two_mode=True"),
        (pd.DataFrame(COUNTS, list("abcd"), list("abce")), {}, r"\['d'\].*\['e'\].*two_mode"),
        (EDGES, {"nodes": NAMES[1:]}, "not in nodes=: '007'"),
        (EDGES, {"weight": "calls"}, "weight='calls' is not a column"),
        (EDGES, {"source": "source"}, "both source= and target="),
        (EDGES, {"missing": [("007", "Al")]}, "Unknown node labels: 'Al'"),
        (EDGES.assign(layer=list("aabbb")), {}, "lsjm.networks"),
        (EDGES.assign(weight=[1, -1, 1, 1, 1]), {}, "weight=False"),
        (EDGES, {"covariates": ["weight"]}, "only for pairs with a tie"),
        ([(1, 2, 1), (1, 2, 2)], {"family": "gaussian"}, "more than once"),
        ([("a", "b"), ("b", None)], {}, "Edge 2 lacks"),
    ],
)
def test_errors_name_the_cause(data, options, message):
    with pytest.raises(ValueError, match=message):
        lsjm.network(data, **options)


@pytest.mark.parametrize("directed", [False, True])
def test_a_list_of_many_pieces_with_repeats_and_loops(directed):
    ends = np.random.default_rng(0).integers(30_000, size=(2, 600_000))
    net = lsjm.network(pd.DataFrame({"from": ends[0], "to": ends[1]}), directed=directed)
    ties = scipy.sparse.csr_array((ends[0] != ends[1], tuple(ends)))
    expected = ties if directed else ties + ties.T
    assert (to_scipy(net.cells)[0] != expected).nnz == 0
