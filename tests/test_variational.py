import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.decomposition import FactorAnalysis

import lsjm
from lsjm.inference.shared_covariance import expected_link_terms
from lsjm.model.blocks import network_block


def in_either_precision(simulate, **options):
    """A key draws other data in float64, so they are drawn in float32 and then widened."""
    with jax.enable_x64(False):
        drawn = simulate(0, **options)
    return jax.tree.map(lambda x: jnp.asarray(np.asarray(x), float), drawn)


@pytest.fixture(scope="module")
def sim():
    return in_either_precision(lsjm.simulate.lsjm, n_nodes=40, intercepts=(1.0, 0.0))


def test_the_closed_forms_agree_with_monte_carlo():
    rng = np.random.default_rng(0)
    means, covariance = np.array([[0.3, -0.2], [-0.4, 0.5]]), np.array([[0.2, 0.05], [0.05, 0.1]])
    draws = means + rng.multivariate_normal([0, 0], covariance, (400_000, 2))
    eta = rng.normal(0.5, 0.3**0.5, 400_000) - np.sum((draws[:, 0] - draws[:, 1]) ** 2, 1)
    for tie in (0, 1):
        block = network_block(lsjm.network(np.full((2, 2), tie)))
        ours = expected_link_terms(
            block,
            lsjm.Gaussians(jnp.asarray(means), jnp.asarray(covariance)),
            lsjm.Gaussians(0.5, 0.3),
            None,
        )
        np.testing.assert_allclose(ours, tie * eta.mean() - np.log1p(np.exp(eta).mean()), atol=0.01)


def test_the_views_posteriors_merge_into_the_fits_and_the_bound_never_falls(sim):
    fit = lsjm.fit_lsjm(*sim.views)
    merged = lsjm.merge_posteriors(*(view.posterior for view in fit.views))
    np.testing.assert_allclose(merged.means, fit.positions, atol=1e-4)
    np.testing.assert_allclose(merged.covariances, fit.covariances[0], atol=1e-6)
    assert (np.diff(fit.info.trace[: int(fit.info.steps)]) >= 0).all()
    assert lsjm.gram_error(fit, sim.truth) < 0.25


def test_an_impossible_merge_is_refused():
    wide = lsjm.Gaussians(np.zeros((3, 1)), np.array([[5.0]]))
    with pytest.raises(ValueError, match="not positive definite"):
        lsjm.merge_posteriors(wide, wide)
    assert np.isnan(jax.jit(lsjm.merge_posteriors)(wide, wide).covariances).all()


def test_a_node_that_a_view_lacks_is_unobserved_there(sim):
    first, second = (np.array(view.to_array()) for view in sim.views)
    partial = lsjm.network(second[5:, 5:], nodes=range(5, 40))
    joined = lsjm.fit_lsjm(lsjm.network(first, nodes=range(40)), partial)
    second[:5] = second[:, :5] = np.nan
    np.testing.assert_allclose(
        joined.positions,
        lsjm.fit_lsjm(lsjm.network(first), lsjm.network(second)).positions,
        atol=1e-3,
    )


def test_the_threshold_is_the_median_over_links(sim):
    fit = lsjm.fit_lsjm(*sim.views)
    chances = np.asarray(lsjm.predict_links(fit, view=1))[np.asarray(sim.views[1].to_array()) == 1]
    np.testing.assert_allclose(fit.views[1].threshold, np.median(chances), rtol=1e-3)


def test_a_covariate_is_recovered_in_its_own_unit():
    rng = np.random.default_rng(0)
    z, x = rng.normal(size=(100, 2)), rng.normal(50, 10, (100, 100))
    ties = rng.logistic(size=x.shape) < 1 + 0.1 * (x - 50) - np.sum((z[:, None] - z) ** 2, -1)
    view = lsjm.fit_lsm(lsjm.network(ties, covariates={"x": x})).views[0]
    assert abs(view.coefficients[0] - 0.1) < 3 * view.standard_errors[0] < 0.02


@pytest.mark.parametrize(("n_nodes", "dim", "n_views"), [(10, 6, 1), (30, 1, 5), (200, 3, 1)])
def test_random_graphs_always_fit(n_nodes, dim, n_views):
    for seed, density in enumerate((0.01, 0.1, 0.5, 0.9)):
        ties = np.random.default_rng(seed).random((n_views, n_nodes, n_nodes)) < density
        fit = lsjm.fit_lsjm(*(lsjm.network(x, directed=True) for x in ties), dim=dim)
        assert fit.info.converged and np.isfinite(fit.positions).all()
        for view in fit.views:
            assert np.linalg.eigvalsh(view.posterior.covariances).min() > 0


def test_factor_analysis_agrees_with_scikit_learn():
    sim = in_either_precision(lsjm.simulate.factor_analysis, n_nodes=300, dim=2, n_attributes=8)
    values = np.array(sim.attributes.to_array(), float) * np.arange(1, 9) + 10
    fit, theirs = (
        lsjm.fit_factor_analysis(lsjm.attributes(values), dim=2),
        FactorAnalysis(2, tol=1e-8, max_iter=10_000, svd_method="lapack").fit(values),
    )
    np.testing.assert_allclose(fit.views[0].noise_variances, theirs.noise_variance_, rtol=0.01)
    np.testing.assert_allclose(fit.info.objective, theirs.score(values) * 300, rtol=1e-5)
    assert lsjm.gram_error(fit.positions, theirs.transform(values)) < 1e-4


def test_the_best_known_bounds_are_reached(data_dir):
    yeast = lsjm.datasets.yeast(directed=True)
    for views, best in (
        ([lsjm.datasets.monks().network], -181.34),
        (yeast[:1], -900.0),
        (yeast, -1525.91),
    ):
        for key in range(3):
            assert lsjm.fit_lsjm(*views, key=key).info.objective > 1.002 * best


def test_bad_calls_name_the_cause(sim):
    with pytest.raises(ValueError, match="binary ties"):
        lsjm.fit_lsm(lsjm.network(np.full((4, 4), 2), family="poisson"))
    with pytest.raises(TypeError, match="'variance'"):
        lsjm.fit_lsm(sim.network, variance=2)
