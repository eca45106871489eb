"""Attribute tables from arrays, frames and graphs."""

import igraph
import jax
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import lsjm
from lsjm.model.cells import Sparse

NAMES = ("007", "NA", "Zoë", "Bo")
PEOPLE = {
    "height": [1.6, None, 1.8, 1.7],
    "children": [0, 3, None, 1],
    "smokes": [True, False, None, True],
    "office": ["b", "a", "c", "a"],
}
CODED = [[1.6, 0, 1, 1], [np.nan, 3, 0, 0], [1.8, np.nan, np.nan, 2], [1.7, 1, 1, 0]]


def networkx_people():
    graph = nx.Graph()
    for name, *values in zip(NAMES, *PEOPLE.values()):
        graph.add_node(name, **{k: v for k, v in zip(PEOPLE, values) if v is not None})
    return graph


SOURCES = {
    "index": lambda: pd.DataFrame(PEOPLE, NAMES),
    "id column": lambda: pd.DataFrame({**PEOPLE, "ID": NAMES}),
    "first column": lambda: pd.DataFrame({"who": NAMES, **PEOPLE}),
    "nullable types": lambda: pd.DataFrame(PEOPLE, NAMES).convert_dtypes(),
    "dict": lambda: {"node": NAMES, **PEOPLE},
    "polars": lambda: pl.DataFrame({"id": NAMES, **PEOPLE}),
    "networkx": networkx_people,
    "igraph": lambda: igraph.Graph(4, vertex_attrs={"name": NAMES, **PEOPLE}),
}


@pytest.mark.parametrize("source", SOURCES)
def test_sources_agree(source):
    table = lsjm.attributes(SOURCES[source]())
    assert (table.nodes, table.columns) == (NAMES, tuple(PEOPLE))
    assert table.families == ("gaussian", "poisson", "bernoulli", "categorical")
    assert table.levels[3] == ("a", "b", "c")
    assert_allclose(table.to_array(), CODED, rtol=1e-6)


@pytest.mark.parametrize(
    ("values", "family"),
    [
        ([0, 1, 1], "bernoulli"),
        (["f", "m", "f"], "bernoulli"),
        ([0, 2, 7], "poisson"),
        ([1990, 2001, 1985], "gaussian"),
        ([-1, 0, 2], "gaussian"),
        (pd.Categorical(list("lhm"), list("lmh"), ordered=True), "ordinal"),
        (pd.Categorical([1, 2, 3]), "categorical"),
    ],
)
def test_family_comes_from_the_column(values, family):
    assert lsjm.attributes(pd.DataFrame({"x": values}, list("abc"))).families == (family,)


def test_declared_families_and_chosen_columns():
    table = lsjm.attributes(
        pd.DataFrame(PEOPLE, NAMES), columns=["Children"], families={"CHILDREN": "ordinal"}
    )
    assert (table.families, table.levels) == (("ordinal",), ((0, 1, 3),))
    assert_array_equal(table.to_array()[:, 0], [0, 2, np.nan, 1])


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (list("wxyz"), "4 distinct texts"),
        (pd.date_range("2020", periods=4), "dates"),
        (["2020-01-31", "2021-02-01"] * 2, "dates"),
        ([None] * 4, "no values"),
        ([[1], [2], [], [3]], "lists"),
    ],
)
def test_columns_left_out_show_in_the_summary(values, reason):
    table = lsjm.attributes(pd.DataFrame({**PEOPLE, "extra": values}, NAMES))
    assert table.columns == tuple(PEOPLE)
    assert f"left out 'extra': {reason}" in repr(table)


def test_row_numbers_of_a_sorted_frame_are_not_its_labels():
    frame = pd.DataFrame({"pupil_id": [12, 40, 7], "score": [0.3, 0.1, 0.2]})
    assert lsjm.attributes(frame.sort_values("score")).nodes == (40, 7, 12)


def test_nodes_names_the_label_column():
    table = lsjm.attributes(pd.DataFrame({"score": [0.3, 0.1], "pupil": [12, 7]}), nodes="pupil")
    assert (table.nodes, table.columns) == ((12, 7), ("score",))


def test_sparse_table_stays_sparse():
    values = np.array([[0, 2], [1, 0], [0, np.nan]])
    table = lsjm.attributes(scipy.sparse.csr_array(values))
    assert isinstance(table.cells, Sparse)
    assert_array_equal(table.to_array(), values)


def test_traced_table():
    values = np.array([[0.5, 2], [1.5, np.nan], [4.0, 0]])
    read = jax.jit(lambda x: lsjm.attributes(x, families=["gaussian", "poisson"]).to_array())
    assert_allclose(read(values), values, rtol=1e-5)
    with pytest.raises(ValueError, match="families="):
        jax.jit(lambda x: lsjm.attributes(x).scale)(values)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"x": [0, 1, 2]}, {"families": "bernoulli"}, "'x' is 2 at node 'c'.*families="),
        ({"x": [0.5, np.inf, 2]}, {}, "inf at node 'b'"),
        ({"x": ["1", "2", "lots"]}, {}, "row 3 has 'lots'.*families="),
        ({"x": ["red", "Red", "blue"]}, {}, "letter case"),
        ({"x": ["u", "v", "u"]}, {"families": "gaussian"}, "holds text"),
        ({"x": [0, 1, 1]}, {"families": {"y": "poisson"}}, "'y' is not a column"),
        ({"x": [0, 1, 1]}, {"families": "normal"}, "Unknown family 'normal'"),
        ({"x": [0, 1, 1]}, {"nodes": list("abd")}, "own labels"),
        ({"id": list("aba"), "x": [0, 1, 1]}, {}, "Duplicate node labels: 'a'"),
        ({"id": ["a", None, "c"], "x": [0, 1, 1]}, {}, "Row 2 .* no node label"),
        ({}, {}, "no columns to model.*nodes="),
    ],
)
def test_errors_name_the_cause(columns, options, message):
    with pytest.raises(ValueError, match=message):
        lsjm.attributes(pd.DataFrame({"id": list("abc"), **columns}), **options)
