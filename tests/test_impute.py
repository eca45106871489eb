import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

import lsjm
from lsjm.analysis import imputation
from lsjm.analysis.scores import auc

N = 120


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    z, coin = rng.normal(size=(N, 2)), rng.random(N) < 0.5
    ties = np.triu(rng.logistic(size=(N, N)) < 1 - np.sum((z[:, None] - z) ** 2, -1), 1)
    whole = pd.DataFrame(
        {
            "id": [f"n{k}" for k in range(N)],
            "income": 5e4 + 1e4 * z[:, 0] + 1e3 * rng.normal(size=N),
            "children": pd.array(rng.poisson(np.exp(z[:, 1] / 2)), "Int64"),
            "heads": np.where(coin, "yes", "no"),
            "tails": pd.array(~coin, "boolean"),
            "town": np.array(["a", "b", "c"])[np.digitize(z[:, 0], [-0.5, 0.5])],
            "rank": pd.cut(z[:, 1], [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"]),
        }
    )
    holes = pd.DataFrame(np.arange(N)[:, None] % 10 == np.arange(7), columns=whole.columns).assign(
        id=False
    )
    return lsjm.network(ties | ties.T, nodes=whole["id"]), whole, whole.mask(holes)


def test_the_table_comes_back_filled_with_its_own_types_and_order(study):
    net, whole, holed = study
    holed = holed[::-1]
    table = lsjm.impute(net, lsjm.attributes(holed)).table
    assert not table.isna().any(axis=None)
    pd.testing.assert_frame_equal(table.mask(holed.isna()), holed)
    hidden, table = holed.isna().sort_index(), table.sort_index()
    assert (table["income"] - whole["income"])[hidden["income"]].abs().mean() < 2500
    # Only the other column can tell: the coin has nothing to do with the positions.
    assert (table["heads"] == whole["heads"]).all()
    assert (table["town"] == whole["town"])[hidden["town"]].mean() > 0.7
    ranks = [x["rank"].cat.codes[hidden["rank"]] for x in (table, whole)]
    assert ranks[0].corr(ranks[1]) > 0.5


def test_polars_frames_come_back_as_such(study):
    net, _, holed = study
    frame = pl.DataFrame(
        {name: [None if pd.isna(x) else x for x in holed[name].tolist()] for name in holed}
    )
    frame = frame.with_columns(pl.col("rank").cast(pl.Enum(["low", "mid", "high"])))
    table = lsjm.impute(net, lsjm.attributes(frame)).table
    assert table.schema == frame.schema and table.null_count().sum_horizontal().item() == 0


def test_arrays_sparse_matrices_and_chunks_agree(monkeypatch):
    sim = lsjm.simulate.joint(0, n_nodes=300, dim=2, n_attributes=20)
    whole = np.array(sim.attributes.to_array())
    hidden = np.random.default_rng(0).random(whole.shape) < 0.1
    values = np.where(hidden, np.nan, whole)
    fit = lsjm.fit_mle(sim.network, lsjm.attributes(values), dim=2)
    dense = lsjm.impute(sim.network, lsjm.attributes(values), fit=fit)
    np.testing.assert_array_equal(dense.expected[~hidden], whole[~hidden])
    np.testing.assert_array_equal(dense.table, dense.expected.round())
    latent = np.asarray(lsjm.predict_attributes(fit))
    assert auc(whole[hidden], dense.expected[hidden]) > auc(whole[hidden], latent[hidden]) - 0.03
    sparse = lsjm.impute(sim.network, lsjm.attributes(scipy.sparse.csr_array(values)), fit=fit)
    np.testing.assert_allclose(sparse.expected, dense.expected, atol=0.02)
    np.testing.assert_array_equal(sparse.table.toarray(), sparse.expected.round())
    monkeypatch.setattr(imputation, "CELLS_AT_ONCE", 256 * 20)
    chunked = lsjm.impute(sim.network, lsjm.attributes(values), fit=fit)
    assert np.corrcoef(chunked.expected[hidden], dense.expected[hidden])[0, 1] > 0.97


def test_it_needs_a_table(karate):
    with pytest.raises(ValueError, match="no attribute table"):
        lsjm.impute(karate.network)


def test_reordered_and_held_out_tables_keep_their_observed_cells(karate):
    table = karate.attributes.to_frame().assign(size=np.linspace(1, 2, 34) * np.pi)[::-1]
    table.loc[[1, 2], "club"] = None
    result = lsjm.impute(*lsjm.shard(karate.network, lsjm.attributes(table)))
    pd.testing.assert_frame_equal(result.table.mask(table.isna()), table)
    assert result.table.loc[1, "club"] == "Mr. Hi"
    np.testing.assert_array_equal(result.expected[:, 1], table["size"][::-1])
    ranks = lsjm.attributes(10 * (np.arange(34) % 3 + 1.0), families="ordinal")
    split = lsjm.hold_out(ranks, 0.3)
    assert set(split.values) == set(lsjm.impute(split.train).table[0]) == {10, 20, 30}
