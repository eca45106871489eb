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


def test_only_what_a_column_could_hold_is_filled_in(study):
    net, whole, _ = study
    z, hidden = (whole["income"].to_numpy() - 5e4) / 1e4, np.arange(N) % 4 == 0
    table = pd.DataFrame(
        {
            "skewed": np.exp(10 + 1.5 * z),
            "age": (45 + 8 * z).round(),
            "sex": 1.0 + (z > 0),
            "share": [f"{50 + 10 * x:.1f}%" for x in z],
            "zip": np.where(z > 0, "02139", "94110"),
            "nothing": np.nan,
        },
        net.nodes,
    ).mask(pd.Series(hidden, net.nodes), axis=0)
    result = lsjm.impute(net, lsjm.attributes(table, families={"nothing": "gaussian"}))
    pd.testing.assert_frame_equal(result.table[~hidden], table[~hidden])
    filled = result.table[hidden]
    assert filled["skewed"].min() >= table["skewed"].min() and (filled["age"] % 1 == 0).all()
    assert (filled["sex"] == 1 + (z > 0)[hidden]).mean() > 0.8 and set(filled["sex"]) == {1, 2}
    assert filled["share"].str.fullmatch(r"\d\d\.\d%").all()
    assert set(filled["zip"]) == {"02139", "94110"}
    assert filled["nothing"].isna().all() and np.isnan(result.expected[:, -1]).all()
    np.testing.assert_array_equal(result.expected[~hidden, 2], table["sex"][~hidden])


def test_a_few_whole_numbers_are_taken_for_what_they_are():
    rng = np.random.default_rng(0)
    group, z = rng.integers(5, size=300), rng.normal(size=300)
    logits = 3 * (group[:, None] == group) - 3 - (z[:, None] - z) ** 2
    ties = np.triu(rng.logistic(size=logits.shape) < logits, 1)
    whole = pd.DataFrame(
        {
            "class": 10.0 + group,
            "rank": 1.0 + np.digitize(z + 0.4 * rng.normal(size=300), [-1, -0.3, 0.3, 1]),
            "count": 1.0 * rng.poisson(np.exp(0.6 * z)),
        }
    )
    hidden = rng.random(whole.shape) < 0.3
    net, table = lsjm.network(ties | ties.T), lsjm.attributes(whole.mask(hidden))
    fit = lsjm.fit(net, table, dim=8, starts=1)
    assert [kind.name for kind in fit.views[1].kinds] == ["categorical", "ordinal", "poisson"]
    filled = lsjm.impute(net, table, fit=fit).table
    assert (filled == whole)["class"][hidden[:, 0]].mean() > 0.9
    assert (filled - whole)["rank"][hidden[:, 1]].abs().mean() < 0.7
    assert np.isfinite(lsjm.log_likelihood(fit, net, lsjm.attributes(whole)))


def test_large_overdispersed_counts_are_imputed(study):
    net, whole, _ = study
    rng, z = np.random.default_rng(0), (whole["income"].to_numpy() - 5e4) / 1e4
    counts = np.exp(14 + z[:, None] * [1, -1, 0.5] + 0.3 * rng.normal(size=(N, 3))).round()
    hidden = rng.random(counts.shape) < 0.2
    table = lsjm.attributes(np.where(hidden, np.nan, counts), nodes=net, families="poisson")
    filled = lsjm.impute(net, table).table
    assert np.sqrt(np.mean(np.log(filled / counts)[hidden] ** 2)) < 0.5
