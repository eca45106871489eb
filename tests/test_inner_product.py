import jax
import numpy as np
import optax
import pytest

import lsjm
from benchmarks.reference import algorithm_1


@pytest.fixture(scope="module")
def sim():
    return lsjm.simulate.joint(jax.random.key(0), n_nodes=100, dim=2, n_attributes=50)


@pytest.mark.filterwarnings("ignore::lsjm.ConvergenceWarning")
def test_pgd_takes_the_steps_of_algorithm_1():
    with jax.enable_x64(True):
        sim = lsjm.simulate.joint(0, n_nodes=80, dim=2, n_attributes=6)
        start, end = (lsjm.fit_pgd(*sim.views, dim=2, ridge=0.0, max_steps=k) for k in (0, 12))
        arrays = (
            (view.to_array() for view in sim.views),
            (start.positions, start.views[0].node_effects),
        )
        positions, effects, eta = algorithm_1(
            *(np.nan_to_num(x) for part in arrays for x in part), 12
        )
        np.testing.assert_allclose(
            end.positions @ end.positions.T, positions @ positions.T, atol=1e-7
        )
        np.testing.assert_allclose(end.views[0].node_effects, effects, atol=1e-7)
        np.testing.assert_allclose(lsjm.predict_attributes(end), jax.nn.sigmoid(eta), atol=1e-7)


def test_all_solvers_reach_one_optimum(sim):
    best = lsjm.fit_mle(*sim.views, dim=2)
    adam = lsjm.fit_mle(*sim.views, dim=2, optimizer=optax.adam(0.05))
    for other in (
        adam,
        lsjm.fit_pgd(*sim.views, dim=2),
        lsjm.fit_pgd(*sim.views, dim=2, step_size=50.0),
    ):
        assert lsjm.gram_error(other, best) < 1e-3
        np.testing.assert_allclose(other.info.objective, best.info.objective, atol=0.2)


def test_positions_are_identified(sim):
    positions = np.asarray(lsjm.fit_mle(*sim.views, dim=2).positions)
    gram = positions.T @ positions
    np.testing.assert_allclose([*positions.mean(0), gram[0, 1] / gram[0, 0]], 0, atol=1e-4)
    assert gram[0, 0] > gram[1, 1] and (np.sum(positions**3, 0) > 0).all()


def test_weight_zero_is_the_network_alone_and_compiles_nothing(sim, compilations):
    alone, joint = lsjm.fit_mle(sim.network, dim=2), lsjm.fit_mle(*sim.views, dim=2)
    compilations()
    zero = lsjm.fit_mle(*sim.views, dim=2, weight=0)
    assert compilations() == []
    assert lsjm.gram_error(zero, alone) < 1e-4
    assert np.abs(zero.views[1].loadings).mean() > 0.2
    assert lsjm.gram_error(joint, sim.truth) < lsjm.gram_error(alone, sim.truth)


def test_a_short_fit_warns_and_resumes(sim):
    with pytest.warns(lsjm.ConvergenceWarning, match="after 3 steps"):
        short = lsjm.fit_mle(*sim.views, dim=2, max_steps=3)
    resumed = lsjm.fit_mle(*sim.views, dim=2, init=short)
    assert resumed.info.trace[0] <= short.info.objective < short.info.trace[0]
    assert resumed.info.converged and not short.info.converged


def test_attribute_rows_are_matched_by_label(sim):
    names, order = (
        np.array([f"n{k}" for k in range(100)]),
        np.random.default_rng(0).permutation(100),
    )
    net, values = (
        lsjm.network(sim.network.to_array(), nodes=names),
        np.asarray(sim.attributes.to_array()),
    )
    shuffled = lsjm.fit_mle(net, lsjm.attributes(values[order], nodes=names[order]), dim=2)
    np.testing.assert_allclose(
        shuffled.positions, lsjm.fit_mle(*sim.views, dim=2).positions, atol=1e-3
    )
    with pytest.raises(ValueError, match="by position"):
        lsjm.fit_mle(net, lsjm.attributes(values), dim=2)
    with pytest.raises(ValueError, match="no row for the nodes 'n0'"):
        lsjm.fit_mle(net, lsjm.attributes(values[1:], nodes=names[1:]), dim=2)


@pytest.mark.parametrize("estimator", [lsjm.fit_mle, lsjm.fit_pgd])
def test_bad_calls_name_the_cause(estimator, sim):
    with pytest.raises(ValueError, match="directed.*lsjm.fit"):
        estimator(lsjm.network(np.triu(np.ones((5, 5)))), dim=2)
    with pytest.raises(ValueError, match="dim=100 is too large"):
        estimator(sim.network, dim=100)
    with pytest.raises(ValueError, match="different numbers of nodes"):
        estimator(sim.network, lsjm.attributes(np.eye(3)), dim=2)
    with pytest.raises(ValueError, match="weight must be"):
        estimator(*sim.views, dim=2, weight=-1)
    with pytest.raises(TypeError, match="lsjm.network"):
        estimator(np.eye(4), dim=2)


def test_the_simulation_follows_the_design():
    sim = lsjm.simulate.joint(3, n_nodes=200, dim=4, n_attributes=5, family="gaussian")
    positions = np.asarray(sim.truth.positions)
    np.testing.assert_allclose(np.linalg.norm(positions @ positions.T), 200, rtol=1e-4)
    assert 0.27 < sim.network.n_edges / (100 * 199) < 0.33


def test_gram_error_matches_its_definition():
    first, second = (
        np.random.default_rng(0).normal(size=(20, 3)),
        np.random.default_rng(1).normal(size=(20, 2)),
    )
    expected = np.sum((first @ first.T - second @ second.T) ** 2) / np.sum((second @ second.T) ** 2)
    np.testing.assert_allclose(lsjm.gram_error(first, second), expected, rtol=1e-4)


def test_it_beats_randnet_on_ego_0(data_dir):
    net = lsjm.datasets.facebook(0).network
    assert lsjm.log_likelihood(lsjm.fit_mle(net, dim=4), net) > -3930.3
