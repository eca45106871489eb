import jax
import numpy as np
import numpyro
import pandas as pd
import pytest
import scipy.stats

import lsjm

pytestmark = pytest.mark.filterwarnings(r"ignore:\s*ArviZ is undergoing:FutureWarning")


@pytest.fixture(scope="module")
def study():
    rng, names = np.random.default_rng(0), [f"n{k}" for k in range(25)]
    z, x = rng.normal(size=(25, 2)), rng.normal(size=(25, 25))
    ties = 1.0 * (rng.logistic(size=x.shape) < 2 + x - np.sum((z[:, None] - z) ** 2, -1))
    ties[0, 1:4] = np.nan
    table = pd.DataFrame(
        {"height": 170 + 10 * z[:, 0] + 4 * rng.normal(size=25), "tall": z[:, 1] > 0}, names
    )
    views = lsjm.network(ties, nodes=names, covariates={"x": x}), lsjm.attributes(table)
    return views, lsjm.sample_posterior(jax.random.key(0), *views, num_chains=2, progress=False)


def test_draws_are_aligned_and_agree_with_the_variational_fit(study):
    views, draws = study
    assert draws.positions.shape == (2, 1000, 25, 2) and draws.info.diagnostics.r_hat < 1.05
    fast = lsjm.fit_lsjm(*views)
    assert (
        lsjm.gram_error(draws.positions.mean((0, 1)), fast.positions - fast.positions.mean(0))
        < 0.05
    )
    assert abs(draws.views[0].coefficients.mean() - 1) < 3 * draws.views[0].coefficients.std()
    assert all(word in repr(draws) for word in ("R-hat", "ESS", "divergences"))


def test_draws_work_wherever_a_fit_does(study, tmp_path):
    (net, att), draws = study
    pairs = [("n0", "n1"), ("n3", "n7")]
    lower, upper = lsjm.link_intervals(draws, pairs)
    assert (lower < lsjm.predict_links(draws, pairs)).all() and (
        lsjm.predict_links(draws, pairs) < upper
    ).all()
    assert np.corrcoef(lsjm.predict_attributes(draws)[:, 0], att.to_array()[:, 0])[0, 1] > 0.8
    assert lsjm.log_likelihood(draws, net, att).shape == (2, 1000)
    assert lsjm.goodness_of_fit(draws, net, simulations=5).simulated.shape[1] == 5
    assert len(lsjm.top_links(draws, net, 1)) == 25
    assert (
        lsjm.place_nodes(draws, lsjm.attributes(pd.DataFrame({"height": [180.5]}, ["new"]))).n_nodes
        == 26
    )
    lsjm.save(draws, tmp_path / "draws")
    np.testing.assert_array_equal(lsjm.load(tmp_path / "draws").positions, draws.positions)


def test_arviz_gets_the_labels(study):
    posterior = study[1].to_arviz().posterior
    np.testing.assert_array_equal(
        posterior["positions"].sel(node="n3"), study[1].positions[:, :, 3]
    )
    assert posterior["view0_coefficients"].sel(view0_covariate="x").shape == (2, 1000)


@pytest.mark.parametrize("geometry", ["distance", "squared_distance", "inner_product"])
def test_the_public_model_has_the_right_density_and_a_finite_gradient(karate, geometry):
    model = lsjm.numpyro_model(karate.network, geometry=geometry)
    point = {"positions": np.zeros((34, 2)), "view0_intercept": 0.0}
    point |= {"view0_sender_effects": np.zeros(34)} if geometry == "inner_product" else {}
    value, gradient = jax.jit(
        jax.value_and_grad(lambda x: numpyro.infer.util.log_density(model, (), {}, x)[0])
    )(point)
    normals = 68 + 34 * (geometry == "inner_product")
    expected = (
        -561 * np.log(2)
        + normals * scipy.stats.norm.logpdf(0)
        + scipy.stats.norm.logpdf(0, scale=2**0.5)
    )
    np.testing.assert_allclose(value, expected, atol=0.3)
    assert all(np.isfinite(x).all() for x in gradient.values())


def test_simulation_based_calibration_gives_uniform_ranks():
    def ranks(key):
        keys = jax.random.split(key, 3)
        intercept = 2**0.5 * jax.random.normal(keys[0])
        sim = lsjm.simulate.lsm(keys[1], n_nodes=6, intercept=intercept, directed=True)
        draws = lsjm.sample_posterior(
            keys[2], sim.network, num_warmup=150, num_samples=190, num_chains=1
        )
        distance = [
            ((z[..., 0, :] - z[..., 1, :]) ** 2).sum(-1)
            for z in (draws.positions[0], sim.truth.positions)
        ]
        return (draws.views[0].intercept[0, ::10] < intercept).sum(), (
            distance[0][::10] < distance[1]
        ).sum()

    for found in jax.jit(lambda keys: jax.lax.map(ranks, keys))(
        jax.random.split(jax.random.key(0), 300)
    ):
        assert (
            scipy.stats.chisquare(np.bincount(np.asarray(found) // 2, minlength=10)).pvalue > 0.002
        )


def test_the_intercept_agrees_with_latentnet(data_dir):
    priors = {"intercept_variance": 9.0, "position_variance": 18 / 8, "position_df": 18**0.5}
    net = lsjm.datasets.monks().network
    intercept = lsjm.sample_posterior(0, net, geometry="distance", **priors).views[0].intercept
    np.testing.assert_allclose([intercept.mean(), intercept.std()], [2.207, 0.444], atol=0.05)


def test_bad_calls_name_the_cause(karate):
    with pytest.raises(TypeError, match="Expected a key"):
        lsjm.sample_posterior(*karate)
    with pytest.raises(ValueError, match="Unknown geometry"):
        lsjm.sample_posterior(0, karate.network, geometry="sphere")
