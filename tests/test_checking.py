"""Hold-out splits, cross-validation, goodness of fit, recommendations and new nodes."""

import networkx as nx
import numpy as np
import numpyro
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import lsjm
from lsjm.analysis import goodness, recommendation
from lsjm.analysis.scores import auc


@pytest.fixture(scope="module")
def sim():
    return lsjm.simulate.joint(0, n_nodes=100, dim=2, n_attributes=50)


@pytest.mark.parametrize("by", ["pairs", "nodes", "cells"])
def test_folds_hide_what_they_score_and_compile_once(sim, by, compilations):
    seen = []

    def spy(*views):
        seen.append(np.asarray(views[by == "cells"].to_array()))
        return lsjm.fit_mle(*views, dim=2)

    result = lsjm.cross_validate(spy, *sim.views, by=by)
    assert sum("solve" in name for name in compilations()) <= 1
    cells, whole = result.predictions, np.asarray(sim.views[by == "cells"].to_array())
    for fold, part in cells.groupby("fold"):
        assert np.isnan(seen[fold][part["row"], part["column"]]).all()
        assert by == "cells" or np.isnan(seen[fold][part["column"], part["row"]]).all()
    assert len(cells.drop_duplicates(["row", "column"])) == (5000 if by == "cells" else 4950)
    np.testing.assert_array_equal(cells["value"], whole[cells["row"], cells["column"]])
    scores = result.scores.iloc[0]
    np.testing.assert_allclose(scores["auc"], roc_auc_score(cells["value"], cells["predicted"]))
    np.testing.assert_allclose(
        scores["log_loss"], log_loss(cells["value"], cells["predicted"]), rtol=1e-4
    )
    assert scores["auc"] > scores["baseline_auc"] + 0.1


def test_noise_cannot_be_predicted():
    ties = np.triu(np.random.default_rng(0).random((100, 100)) < 0.3, 1)
    scores = lsjm.cross_validate(lsjm.fit_mle, lsjm.network(ties | ties.T), dim=2).scores.iloc[0]
    assert abs(scores["auc"] - 0.5) < 0.04 and scores["log_loss"] > scores["baseline_log_loss"]


def test_bad_validation_calls_name_the_cause(sim):
    with pytest.raises(ValueError, match="has cells to hide"):
        lsjm.cross_validate(lsjm.fit, sim.network, by="cells")
    with pytest.raises(ValueError, match="init="):
        lsjm.cross_validate(lsjm.fit, sim.network, init=sim.truth)


def test_observed_statistics_match_networkx(karate, karate_fit):
    graph, result = (
        nx.karate_club_graph(),
        lsjm.goodness_of_fit(karate_fit, karate.network, simulations=30),
    )
    expected = {
        "degree": [degree for _, degree in graph.degree],
        "shared partners": [len(set(graph[i]) & set(graph[j])) for i, j in graph.edges],
        "path length": [x for _, row in nx.shortest_path_length(graph) for x in row.values() if x],
    }
    for name, values in expected.items():
        found = result.observed[name]
        assert found[found > 0].to_dict() == pd.Series(values).value_counts().to_dict()
    assert abs(result.simulated.loc["shared partners"].sum().mean() - 78) < 8


def test_simulations_have_no_ties_at_unobserved_pairs(karate, karate_fit):
    ties = np.array(karate.network.to_array())
    ties[3:] = ties[:, 3:] = np.nan
    result = lsjm.goodness_of_fit(karate_fit, lsjm.network(ties), simulations=10)
    assert result.simulated.loc["shared partners"].sum().max() <= 3


def test_top_links_are_the_best_of_the_untied(karate, karate_fit):
    chances = np.where(
        np.asarray(karate.network.to_array()) == 0, lsjm.predict_links(karate_fit), -1
    )
    top = lsjm.top_links(karate_fit, karate.network, 3)
    np.testing.assert_allclose(top["expected"], -np.sort(-chances, 1)[:, :3].ravel(), rtol=1e-5)
    np.testing.assert_allclose(top["expected"], chances[top["node"], top["partner"]], rtol=1e-5)
    assert len(lsjm.top_links(karate_fit, karate.network, 99, nodes=[33])) == 33 - 17


def test_top_links_of_a_wide_network_are_exact():
    sim = lsjm.simulate.joint(0, n_nodes=333, dim=2, n_attributes=0)
    chances = np.where(sim.network.to_array() == 0, lsjm.predict_links(sim.truth), -1)
    top = lsjm.top_links(sim.truth, sim.network, 4)
    np.testing.assert_allclose(top["expected"], -np.sort(-chances, 1)[:, :4].ravel(), rtol=1e-5)
    np.testing.assert_allclose(top["expected"], chances[top["node"], top["partner"]], rtol=1e-5)


def test_the_shortlist_finds_most_top_links(monkeypatch):
    sim = lsjm.simulate.sparse(0, n_nodes=3000, n_edges=15_000, dim=2)
    monkeypatch.setattr(recommendation, "CANDIDATES", 300)
    monkeypatch.setattr(recommendation, "GROUP", 64)
    exact, quick = (lsjm.top_links(sim.truth, sim.network, 5, exact=x) for x in (True, False))
    assert len(exact.merge(quick, on=["node", "partner"])) > 0.9 * len(exact)


@pytest.mark.parametrize("estimator", [lsjm.fit, lsjm.fit_mle])
def test_new_nodes_are_placed_from_either_view(estimator):
    sim = lsjm.simulate.joint(1, n_nodes=120, dim=2, n_attributes=50)
    ties, values = (np.nan_to_num(view.to_array()) for view in sim.views)
    fit = estimator(lsjm.network(ties[:100, :100]), lsjm.attributes(values[:100]), dim=2)
    table = lsjm.attributes(values[100:], nodes=range(100, 120))
    by_table, by_ties = lsjm.place_nodes(fit, table), lsjm.place_nodes(fit, lsjm.network(ties))
    np.testing.assert_array_equal(by_table.positions[:100], fit.positions)
    assert auc(ties[100:, :100].ravel(), lsjm.predict_links(by_table)[100:, :100].ravel()) > 0.65
    assert auc(values[100:].ravel(), lsjm.predict_attributes(by_ties)[100:].ravel()) > 0.65
    both = lsjm.place_nodes(fit, lsjm.network(ties), table)
    widths = [
        np.diff(lsjm.link_intervals(x, [(k, 0) for k in range(100, 120)]), axis=0).mean()
        for x in (both, by_table)
    ]
    assert 0 < widths[0] < widths[1]


def test_new_nodes_with_bad_data_name_the_cause(karate, karate_fit):
    with pytest.raises(ValueError, match="level.*'Nobody'"):
        lsjm.place_nodes(karate_fit, lsjm.attributes(pd.DataFrame({"club": ["Nobody"]}, ["new"])))
    with pytest.raises(ValueError, match="already has all"):
        lsjm.place_nodes(karate_fit, karate.network)


def test_two_mode_columns_are_matched_by_label():
    rng = np.random.default_rng(0)
    ties = pd.DataFrame(
        1.0 * (rng.random((20, 6)) < 0.4), [f"r{k}" for k in range(20)], list("abcdef")
    )
    net = lsjm.network(ties, two_mode=True, covariates={"x": rng.normal(size=(20, 6))})
    fit = lsjm.fit(net, dim=2)
    turned = lsjm.network(
        ties[list("fedcba")], two_mode=True, covariates={"x": net.covariates[0, :, ::-1]}
    )
    pd.testing.assert_frame_equal(lsjm.top_links(fit, turned, 2), lsjm.top_links(fit, net, 2))
    assert len(lsjm.plot.positions(fit, turned).collections[1].get_segments()) == net.n_edges
    row = pd.DataFrame([[1.0, 0, 1, 0]], ["new"], list("dbca"))
    placed = lsjm.place_nodes(
        fit, lsjm.network(row, two_mode=True, covariates={"x": np.ones((1, 4))})
    )
    assert np.isnan(lsjm.predict_links(placed)[-1]).tolist() == [False] * 4 + [True] * 2
    sites = numpyro.handlers.trace(numpyro.handlers.seed(lsjm.numpyro_model(net), 0)).get_trace()
    assert sites["view0_column_positions"]["value"].shape == (6, 2)


def test_directed_path_lengths_match_networkx():
    sim = lsjm.simulate.lsm(0, n_nodes=150, intercept=-2.5, directed=True)
    graph = nx.DiGraph(np.nan_to_num(sim.network.to_array()))
    lengths = [x for _, row in nx.shortest_path_length(graph) for x in row.values() if x]
    expected = pd.Series(lengths).value_counts().to_dict() | {np.inf: 150 * 149 - len(lengths)}
    found = lsjm.goodness_of_fit(sim.truth, sim.network, simulations=1).observed["path length"]
    assert found[found > 0].to_dict() == expected


def test_simulated_ties_are_independent_trials():
    chances = np.repeat(np.float32([0, 0.002, 0.3, 1]), 20_000)
    drawn = np.zeros((len(chances), 20))
    np.add.at(drawn, goodness._successes(chances, 20, np.random.default_rng(0)), 1)
    drawn = drawn.reshape(4, 20_000, 20)
    for trials, chance in zip(drawn, chances[::20_000]):
        spread = chance * (1 - chance)
        np.testing.assert_allclose(trials.mean(0), chance, atol=4 * (spread / 20_000) ** 0.5)
        np.testing.assert_allclose(trials.sum(1).var(), 20 * spread, rtol=0.15)
