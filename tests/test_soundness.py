"""Fits on hard data either reach a sound estimate or say that they did not."""

import dataclasses
import gc
import re
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import lsjm
from benchmarks import networks
from lsjm.estimators.bayesian import _diagnose
from lsjm.inference import compiling
from lsjm.inference.chains import Draws
from lsjm.model.cells import observed_counts
from lsjm.model.kernel import observed_sums
from lsjm.model.likelihood import network_log_likelihood


def off_diagonal(matrix):
    return np.asarray(matrix, float)[~np.eye(len(matrix), dtype=bool)]


@pytest.mark.parametrize("largest", [1e2, 1e4, 1e6, 1e9])
def test_counts_of_any_size_converge_to_their_means(largest):
    rng = np.random.default_rng(1)
    z, effect = rng.normal(size=(60, 2)), rng.normal(size=60)
    eta = effect[:, None] + effect - ((z[:, None] - z) ** 2).sum(-1) / 2
    means = largest * np.exp(eta - off_diagonal(eta).max())
    counts = rng.poisson(means)
    fit = lsjm.fit(lsjm.network(counts, family="poisson", directed=True))
    predicted, means = off_diagonal(lsjm.predict_links(fit)), off_diagonal(means)
    assert fit.info.converged
    assert_allclose(predicted.sum(), off_diagonal(counts).sum(), rtol=0.005)
    assert np.abs(predicted - means).sum() < (0.002 + 1.5 / largest**0.5) * means.sum()
    if largest <= 1e4:
        assert fit.dims_in_use == 2 and re.search(r"dispersion 1(\.0\d)?\n", repr(fit))


@pytest.mark.parametrize("largest", [1e4, 1e9])
def test_trade_flows_converge(data_dir, largest):
    flows = pd.read_csv(data_dir / "ir90s/dyads.csv")
    flows["weight"] = (flows["exports"] / flows["exports"].max() * largest).round()
    fit = lsjm.fit(lsjm.network(flows, family="poisson"), progress=False)
    assert fit.info.converged
    assert_allclose(lsjm.predict_links(fit).sum(), flows["weight"].sum(), rtol=0.01)


def test_sparse_counts_do_not_diverge(data_dir):
    net = lsjm.network(
        data_dir / "ir90s/edges.csv", nodes=data_dir / "ir90s/nodes.csv", family="poisson"
    )
    split = lsjm.hold_out(net, 0.2)
    fit = lsjm.fit(split.train, progress=False)
    assert fit.info.converged and lsjm.predict_links(fit, split.pairs).max() < 100


def test_a_wide_table_converges():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(50, 2)) @ rng.normal(size=(2, 5000))
    fit = lsjm.fit(lsjm.attributes(signal + rng.normal(size=signal.shape)))
    assert fit.info.converged and fit.dims_in_use == 2
    assert np.mean((lsjm.predict_attributes(fit) - signal) ** 2) < 0.08


def test_a_finding_does_not_hang_on_the_key(data_dir):
    countries, folder = lsjm.attributes(data_dir / "ir90s/nodes.csv"), data_dir / "ir90s"
    net = lsjm.network(
        folder / "edges.csv", nodes=countries, family="poisson", covariates=folder / "dyads.csv"
    )
    tables = [lsjm.fit(net, countries, key=key).to_frame(0)[1:] for key in (None, 1, 2)]
    estimates, errors = np.moveaxis(np.array(tables), 2, 0)
    assert (np.ptp(estimates, 0) < errors.min(0)).all()


def test_racing_finds_a_better_optimum_than_one_start(data_dir):
    net = lsjm.datasets.facebook(698).network
    trains = [lsjm.hold_out(net, key=key).train for key in range(10)]
    raced, single = (
        np.array([lsjm.fit(x, starts=k).info.objective for x in trains]) for k in (None, 1)
    )
    assert (raced - single).max() > 3 and (raced - single).mean() > 0


@pytest.mark.parametrize("cause", ["isolated node", "separable column", None])
def test_an_estimate_that_does_not_exist_is_not_converged(cause):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(100, 1))
    ties, column = np.triu(rng.logistic(size=(100, 100)) < z @ z.T, 1), rng.random(100) < 0.5
    ties[0] &= cause != "isolated node"
    table = lsjm.attributes(z > 0 if cause == "separable column" else column)
    estimate = partial(lsjm.fit_mle, lsjm.network(ties | ties.T), table, dim=1)
    assert estimate().info.converged
    if cause is None:
        assert estimate(ridge=0.0).info.converged
    else:
        with pytest.warns(lsjm.ConvergenceWarning, match="runs off to infinity"):
            assert estimate(ridge=0.0).info.status == lsjm.Status.UNBOUNDED


def test_held_out_probabilities_add_up_on_a_large_sparse_network(data_dir):
    split = lsjm.hold_out(lsjm.network(networks.read("cora")[0]), 0.2, key=5)
    expected = np.asarray(lsjm.predict_links(lsjm.fit(split.train, progress=False), split.pairs))
    assert_allclose(split.weights @ expected, split.values.sum(), rtol=0.1)


@pytest.mark.filterwarnings("ignore::lsjm.ConvergenceWarning")
def test_a_short_resumption_leaves_a_sampled_fit_in_place():
    net = lsjm.simulate.joint(0, n_nodes=300, dim=2, n_attributes=2).network
    first = lsjm.fit_mle(net, dim=2, sampled=True)
    second = lsjm.fit_mle(net, dim=2, sampled=True, init=first, max_steps=1)
    assert lsjm.gram_error(second, first) < 1e-3


def test_zeros_that_are_partly_observed_count_for_their_share():
    rng = np.random.default_rng(0)
    ties, z = rng.random((9, 9)) < 0.3, rng.normal(size=(9, 2))
    net = lsjm.network(scipy.sparse.csr_array(ties), directed=True, missing=[(0, 1)])
    cells = dataclasses.replace(net.cells, zero_share=jnp.asarray(0.75))
    weights = np.where(np.isnan(net.to_array()), 0, np.where(ties, 1, 0.75))
    eta, parameters = z @ z.T - 1, lsjm.NetworkParameters(-1.0, directed=True)
    found = network_log_likelihood(
        jnp.asarray(z), parameters, dataclasses.replace(net, cells=cells)
    )
    assert_allclose(found, np.sum(weights * (ties * eta - np.logaddexp(0, eta))), rtol=1e-5)
    assert_allclose(observed_counts(cells, 0), weights.sum(0), rtol=1e-6)
    assert_allclose(observed_sums(cells, of_columns=jnp.asarray(z))[0], weights @ z, atol=1e-5)


def test_predictions_add_up_to_the_ties(karate, karate_fit):
    assert_allclose(lsjm.predict_links(karate_fit).sum(), 2 * karate.network.n_edges, rtol=0.005)


def test_unobserved_nodes_are_counted_and_a_blank_view_is_refused(karate):
    net = lsjm.network(np.asarray(karate.network.to_array())[:30, :30], nodes=range(30))
    assert "unobserved  4 nodes" in repr(fit := lsjm.fit(net, karate.attributes))
    assert fit.info.unobserved.tolist() == [4, 0]
    with pytest.raises(ValueError, match="View 1 has no observed pair"):
        lsjm.fit(karate.network, lsjm.network(np.full((34, 34), np.nan), directed=True))


@pytest.mark.filterwarnings("ignore::lsjm.ConvergenceWarning")
@pytest.mark.parametrize(
    "estimator", [lsjm.fit, partial(lsjm.fit, clusters=2), partial(lsjm.fit_lsjm, dim=3)]
)
def test_resuming_loses_nothing(estimator):
    sim = lsjm.simulate.joint(0, n_nodes=60, dim=2, n_attributes=20, family="gaussian")
    first = estimator(*sim.views)
    assert (
        estimator(*sim.views, init=first, max_steps=1).info.objective > first.info.objective - 0.02
    )


@pytest.mark.filterwarnings("ignore::lsjm.ConvergenceWarning")
def test_one_step_is_a_step(karate):
    first = lsjm.fit_lsm(karate.network, max_steps=2, starts=1)
    second = lsjm.fit_lsm(karate.network, init=first, max_steps=1)
    assert second.info.steps == 1 and second.info.objective > first.info.objective + 0.01


def test_gram_error_knows_the_scale_of_fit():
    sim = lsjm.simulate.joint(0, n_nodes=100, dim=2, n_attributes=50)
    ours, plain = lsjm.fit(*sim.views, dim=8), lsjm.fit_mle(*sim.views, dim=2)
    for truth in (sim.truth, sim.truth.positions):
        assert lsjm.gram_error(ours, truth) < 1.1 * lsjm.gram_error(plain, truth)


@pytest.mark.parametrize("dimension", [0, 1])
def test_r_hat_covers_every_dimension(dimension):
    positions = np.random.default_rng(0).normal(size=(2, 100, 1500, 2))
    positions[1, :, 7, dimension] += 5
    draws = Draws({}, np.zeros((2, 100)), np.zeros((2, 100), bool))
    info = _diagnose(lsjm.Fit(positions, (), has_draws=True), draws, 100)
    assert info.diagnostics.r_hat > 2 and info.diagnostics.min_ess < 10


def test_a_categorical_column_s_probabilities_add_up_to_one():
    kinds = lsjm.attributes({"x": list("abca")}).kinds
    parameters = lsjm.AttributeParameters(jnp.array([0.0, 1, -1]), jnp.array([[1.0, 0, 2]]), kinds)
    tables = (lsjm.attributes({"x": pd.Categorical([x, None], list("abc"))}) for x in "abc")
    logs = [lsjm.attribute_log_likelihood(jnp.ones((2, 1)), parameters, table) for table in tables]
    assert_allclose(np.exp(logs), [1 / 3] * 3, rtol=1e-5)


def test_take_cuts_each_node_s_own_covariance():
    fit = lsjm.load(Path(__file__).with_name("stored") / "fit_factor_analysis.lsjm")
    posterior = fit.take([5, 2]).views[0].posterior
    assert_allclose(posterior.covariances, fit.views[0].posterior.covariances[np.array([5, 2])])


def test_the_shortlist_works_for_plain_distances():
    sim = lsjm.simulate.lsm(0, n_nodes=40, geometry="distance")
    exact, short = (lsjm.top_links(sim.truth, sim.network, 3, exact=x) for x in (True, False))
    assert exact["partner"].tolist() == short["partner"].tolist()


def test_code_for_old_sizes_is_freed():
    def programs():
        gc.collect()
        return len(jax.devices()[0].client.live_executables())

    double = compiling.tiered_jit()(lambda x: 2 * x)
    before = programs()
    for size in range(3 * compiling.KEPT):
        double(np.zeros(size))
    assert compiling.KEPT / 2 < programs() - before <= compiling.KEPT
