"""`lsjm.fit` on each kind of data that it takes."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import breadth_first_order
from scipy.special import expit

import lsjm
from benchmarks import networks
from lsjm.analysis.scores import auc

N = 100


def truth(seed=0):
    rng = np.random.default_rng(seed)
    return rng, rng.normal(size=(N, 2))


def correlation(fit, expected):
    off = ~np.eye(*expected.shape, dtype=bool)
    return np.corrcoef(np.asarray(lsjm.predict_links(fit))[off], expected[off])[0, 1]


def test_it_finds_the_dimension_and_its_intervals_cover():
    pairs, covered = np.column_stack(np.triu_indices(N, 1)), []
    for seed in range(5):
        sim = lsjm.simulate.joint(seed, n_nodes=N, dim=2, n_attributes=50)
        fit, chances = lsjm.fit(*sim.views, dim=8), lsjm.predict_links(sim.truth, pairs)
        lower, upper = lsjm.link_intervals(fit, pairs)
        covered.append(((lower < chances) & (chances < upper)).mean())
        assert fit.dims_in_use == 2 and "2 of 8 dimensions in use" in repr(fit)
    assert 0.92 < np.mean(covered) < 0.98


def test_it_learns_the_geometry_and_lets_unlike_nodes_attract():
    rng, z = truth()
    fits = []
    for eta in (2 - np.sum((z[:, None] - z) ** 2, -1), z @ z.T - 1, -z @ z.T - 1):
        ties = np.triu(rng.logistic(size=eta.shape) < eta, 1)
        fits.append(lsjm.fit(lsjm.network(ties | ties.T), dim=4))
        assert correlation(fits[-1], expit(eta)) > 0.9
    assert fits[0].views[0].distance_share > 0.8 and abs(fits[1].views[0].distance_share) < 0.2
    assert (np.diagonal(fits[2].views[0].interaction)[:2] < -0.5).all()


@pytest.mark.parametrize("family", ["poisson", "gaussian", "ordinal"])
def test_directed_valued_ties_with_a_covariate(family):
    (rng, z), x = truth(), np.random.default_rng(1).normal(size=(N, N))
    eta = z @ np.array([[0.5, 0.3], [-0.3, 0.4]]) @ z.T + 0.4 * rng.normal(size=(N, 1)) + 0.5 * x
    ties, expected, slope = {
        "poisson": (rng.poisson(np.exp(eta)), np.exp(eta), 0.5),
        "gaussian": (100 + 20 * (eta + rng.normal(size=eta.shape)), eta, None),
        "ordinal": (rng.binomial(3, expit(eta)), expit(eta), 0.5),
    }[family]
    x[0, 1] = np.nan
    fit = lsjm.fit(lsjm.network(ties, family=family, covariates={"x": x}), dim=4)
    predicted, estimate = np.asarray(lsjm.predict_links(fit)), fit.to_frame(0).loc["x"]
    assert np.isnan(predicted[0, 1])
    known = ~np.isnan(predicted) & ~np.eye(N, dtype=bool)
    assert np.corrcoef(predicted[known], expected[known])[0, 1] > 0.95
    np.testing.assert_allclose(predicted[known].mean(), ties[known].mean(), rtol=0.02)
    assert (
        abs(estimate["estimate"] - (slope or 10))
        < 4 * estimate["standard_error"]
        < 0.2 * (slope or 10)
    )


def test_a_two_mode_network_places_both_sets():
    rng, z = truth()
    eta = z @ rng.normal(size=(2, 60)) * 1.5 - 1
    net = lsjm.network(rng.logistic(size=eta.shape) < eta, two_mode=True)
    fit = lsjm.fit(net, dim=4)
    assert fit.views[0].column_positions.shape == (60, 4) and fit.dims_in_use == 2
    assert correlation(fit, expit(eta)) > 0.9
    lower, upper = lsjm.link_intervals(fit, [(99, 59)])
    assert lower < lsjm.predict_links(fit, [(99, 59)]) < upper


def test_shared_and_private_dimensions_can_be_read_off():
    rng, z = truth()
    ties = np.triu(rng.logistic(size=(N, N)) < 1.5 * np.outer(z[:, 0], z[:, 0]) - 1, 1)
    values = z @ rng.normal(size=(2, 30)) + rng.normal(size=(N, 30))
    fit = lsjm.fit(lsjm.network(ties | ties.T), lsjm.attributes(values), dim=4)
    assert [int((view.relevance > 0.05).sum()) for view in fit.views] == [1, 2]


def test_clusters_are_chosen_and_a_fit_resumes():
    rng, groups = np.random.default_rng(0), np.arange(45) % 3
    net = lsjm.network(rng.random((45, 45)) < np.where(groups == groups[:, None], 0.6, 0.05))
    fit = lsjm.fit(net, dim=4, clusters=range(1, 6))
    assert fit.memberships.shape == (45, 3)
    np.testing.assert_allclose(fit.memberships.sum(1), 1, atol=1e-5)
    assert pd.crosstab(groups, np.asarray(fit.memberships).argmax(1)).max(axis=1).sum() == 45
    plain = lsjm.fit(net, dim=4)
    np.testing.assert_allclose(
        lsjm.fit(net, init=plain).info.trace[0], plain.info.objective, rtol=1e-4
    )


def test_bad_calls_name_the_cause(karate):
    with pytest.raises(TypeError, match="at least one view"):
        lsjm.fit()
    with pytest.raises(ValueError, match="clusters"):
        lsjm.fit(*karate, clusters=35)


def test_the_monks_groups_are_recovered(data_dir):
    net, att = lsjm.datasets.monks()
    table = pd.crosstab(lsjm.fit(net, clusters=3).to_frame()["cluster"], att.to_frame()["group"])
    assert table.max(axis=1).sum() >= 17


def test_cora_links_are_predicted(data_dir):
    split = networks.split(*networks.read("cora"))
    fit = lsjm.fit(lsjm.network(split.train), progress=False)
    assert fit.sampled and "non-edges sampled" in repr(fit)
    assert auc(split.truth, lsjm.predict_links(fit, split.pairs)) > 0.88


def test_a_nearly_tree_like_network_is_not_overfitted(data_dir):
    whole = networks.read("pubmed")[0]
    nearby = breadth_first_order(whole, 16_771, return_predecessors=False)[:1500]
    train, _, pairs, truth = networks.split(whole[nearby][:, nearby])
    fit = lsjm.fit(lsjm.network(train), dim=8, progress=False)
    assert auc(truth, lsjm.predict_links(fit, pairs)) > 0.87
