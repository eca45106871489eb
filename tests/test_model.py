"""The likelihoods and the kernel, against slow and obvious versions."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

import lsjm
from lsjm.data.layout import choose_layout
from lsjm.inference.objective import resample
from lsjm.model.blocks import network_block
from lsjm.model.families import FAMILIES, softplus
from lsjm.model.linalg import invert
from lsjm.model.parameters import link_factors

N = 30


def predictors(z, p):
    squares = jnp.sum((z[:, None] - z) ** 2, -1)
    w = jnp.diagonal(p.interaction)
    own = p.distance_share * (z**2 @ w) / 2
    terms = {
        "inner_product": z @ z.T,
        "squared_distance": -squares,
        "distance": -jnp.sqrt(squares + jnp.eye(len(z))),
        "learned": z @ (p.interaction if p.directed else jnp.diag(w)) @ z.T - own - own[:, None],
    }
    receivers = p.receiver_effects if p.directed else p.sender_effects
    return p.intercept + p.sender_effects[:, None] + receivers + terms[p.geometry]


@pytest.mark.parametrize("geometry", ["inner_product", "squared_distance", "distance", "learned"])
@pytest.mark.parametrize(("directed", "sparse"), [(False, False), (False, True), (True, True)])
def test_network_likelihood_and_its_gradient(geometry, directed, sparse):
    rng = np.random.default_rng(0)
    ties = np.where(rng.random((N, N)) < 0.1, np.nan, rng.random((N, N)) < 0.3)
    ties = ties if directed else np.triu(ties, 1) + np.triu(ties, 1).T
    net = lsjm.network(scipy.sparse.csr_array(ties) if sparse else ties, directed=directed)
    z, effects, matrix = (jnp.asarray(rng.normal(size=shape)) for shape in ((N, 2), (2, N), (2, 2)))
    parameters = lsjm.NetworkParameters(
        0.3,
        effects[0],
        effects[1] if directed else None,
        interaction=matrix,
        distance_share=0.4,
        geometry=geometry,
        directed=directed,
    )
    observed = ~np.isnan(ties) & ~np.eye(N, dtype=bool)

    def obvious(z, p):
        eta = predictors(z, p)
        return jnp.sum(observed * (np.nan_to_num(ties) * eta - jax.nn.softplus(eta))) / (
            2 - directed
        )

    ours = jax.jit(jax.value_and_grad(lsjm.network_log_likelihood, (0, 1)))(z, parameters, net)
    expected = jax.jit(jax.value_and_grad(obvious, (0, 1)))(z, parameters)
    for first, second in zip(jax.tree.leaves(ours), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(first, second, rtol=1e-3, atol=2e-3)


def test_mixed_attribute_likelihood_matches_scipy():
    rng = np.random.default_rng(1)
    z, loadings, intercepts = (
        rng.normal(size=(N, 2)),
        0.4 * rng.normal(size=(2, 3)),
        rng.normal(size=3),
    )
    values = np.column_stack([rng.normal(5, 3, N), rng.random(N) < 0.4, rng.poisson(2, N)])
    values[0, 0] = values[1, 2] = np.nan
    table = lsjm.attributes(values, families=["gaussian", "bernoulli", "poisson"])
    parameters = lsjm.AttributeParameters(
        jnp.asarray(intercepts), jnp.asarray(loadings), table.kinds
    )
    eta = intercepts + z @ loadings
    terms = (
        scipy.stats.norm.logpdf(values[:, 0], eta[:, 0]),
        scipy.stats.bernoulli.logpmf(values[:, 1], scipy.special.expit(eta[:, 1])),
        scipy.stats.poisson.logpmf(values[:, 2], np.exp(eta[:, 2])),
    )
    ours = jax.jit(lsjm.attribute_log_likelihood)(z, parameters, table)
    np.testing.assert_allclose(ours, np.nansum(terms), rtol=1e-4)


def test_the_sampled_pair_sum_is_unbiased():
    sim = lsjm.simulate.sparse(0, n_nodes=1500, n_edges=6000, dim=2)
    factors = link_factors(sim.truth.positions, sim.truth.views[0])
    net = dataclasses.replace(sim.network, origin=None)

    def total(view, key):
        block = resample(network_block(view), key)
        return block.pair_terms(factors, block.initial_shape)

    keys = jax.random.split(jax.random.key(0), 200)
    draws = jax.jit(lambda view: jax.lax.map(lambda key: total(view, key), keys))(
        choose_layout(net, True)
    )
    assert draws.std() > 0
    assert abs(draws.mean() - jax.jit(total)(net, keys[0])) < 4 * draws.std() / 200**0.5


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_samples_with_its_own_mean_and_variance(name):
    family = FAMILIES[name]
    shape, eta = jnp.array([0.3, -0.2, 0.5]), jnp.full(40_000, 0.4)
    draws, dispersion = family.sample(jax.random.key(0), eta, shape), family.dispersion(shape)
    assert family.contains(np.asarray(draws)).all()
    np.testing.assert_allclose(draws.mean(), family.mean(eta[0], shape), atol=0.02)
    np.testing.assert_allclose(
        draws.var(), family.curvature(eta[0], shape) * dispersion**2, rtol=0.04
    )


def test_the_bernoulli_expectation_is_a_close_upper_bound():
    points, weights = np.polynomial.hermite_e.hermegauss(60)
    means = np.linspace(-8, 8, 33)
    exact = np.logaddexp(0, means[:, None] + 0.7 * points) @ weights / weights.sum()
    gap = FAMILIES["bernoulli"].expected_cumulant(jnp.asarray(means), 0.49, None) - exact
    assert gap.min() > -1e-5 and gap.max() < 0.01


@pytest.mark.parametrize("variance", [0.1, 2.0, 30.0])
def test_expected_probabilities_are_close_at_any_variance(variance):
    points, means = scipy.stats.norm.ppf(np.linspace(0, 1, 100_001)[1:-1]), np.linspace(-9, 9, 19)
    exact = scipy.special.expit(means[:, None] + variance**0.5 * points).mean(1)
    ours = FAMILIES["bernoulli"].expected_mean(jnp.asarray(means), variance, None)
    np.testing.assert_allclose(ours, exact, rtol=0.3)
    np.testing.assert_allclose(ours, exact, atol=0.02)


def test_softplus_is_exact_to_rounding():
    x = np.linspace(-60, 60, 2001, dtype=np.float32)
    np.testing.assert_allclose(softplus(x), np.logaddexp(0, x.astype(float)), rtol=1e-6)


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(st.sampled_from([1, 2, 5]), st.integers(0, 1000))
def test_small_inverses_match_numpy(dim, seed):
    roots = np.random.default_rng(seed).normal(size=(3, dim, dim + 2))
    matrices = roots @ roots.swapaxes(1, 2) + 0.1 * np.eye(dim)
    inverses, log_determinants = jax.jit(invert)(matrices)
    np.testing.assert_allclose(inverses, np.linalg.inv(matrices), rtol=2e-3, atol=1e-4)
    np.testing.assert_allclose(log_determinants, np.linalg.slogdet(matrices)[1], atol=1e-3)
    assert np.isnan(jax.jit(invert)(-matrices)[0]).all()
