"""What every estimator promises."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse

import lsjm

N = 40
ESTIMATORS = {
    "fit": partial(lsjm.fit, dim=2, tolerance=1e-6),
    # Its fixed step needs 57,000 passes on a complete graph.
    "fit_pgd": partial(lsjm.fit_pgd, dim=2, max_steps=100_000),
    "fit_mle": partial(lsjm.fit_mle, dim=2, tolerance=1e-8),
    "fit_lsjm": partial(lsjm.fit_lsjm, dim=2, tolerance=1e-8),
    "fit_factor_analysis": lambda net, att: lsjm.fit_factor_analysis(att, dim=2),
}


@pytest.fixture(params=ESTIMATORS, scope="module")
def estimator(request):
    return ESTIMATORS[request.param]


def data(seed):
    rng = np.random.default_rng(seed)
    positions = rng.normal(size=(N, 2)) * [1.3, 0.9]
    ties = np.triu(
        rng.logistic(size=(N, N)) < 1.5 - np.sum((positions[:, None] - positions) ** 2, -1), 1
    )
    values = positions @ rng.normal(size=(2, 8)) + 0.7 * rng.normal(size=(N, 8))
    values[rng.random(values.shape) < 0.1] = np.nan
    return (ties | ties.T).astype(float), values


def views(ties, values, **options):
    nodes = options.get("nodes")
    return lsjm.network(ties, directed=False, **options), lsjm.attributes(
        values, families="gaussian", nodes=nodes
    )


def gram(fit):
    return fit.positions @ jnp.swapaxes(fit.positions, -1, -2)


def assert_alike(first, second):
    assert np.linalg.norm(np.asarray(first) - second) < 0.02 * np.linalg.norm(second)


def test_jit_and_vmap_equal_eager_and_one_failure_spoils_no_other(estimator):
    ties, values = map(np.stack, zip(data(0), data(1), data(2)))
    values[1, 3, 0] = np.inf
    batch = jax.jit(jax.vmap(lambda *arrays: estimator(*views(*arrays))))(ties, values)
    assert batch.info.status.tolist() == [0, lsjm.Status.NOT_FINITE, 0]
    for k in (0, 2):
        assert_alike(gram(batch)[k], gram(estimator(*views(ties[k], values[k]))))


def test_other_data_and_labels_compile_nothing(estimator, compilations):
    estimator(*views(*data(0)))
    compilations()
    names = [f"n{k}" for k in range(N)]
    fit = estimator(*views(*data(1), nodes=names))
    assert compilations() == []
    assert list(fit.nodes) == names


def test_float32_agrees_with_float64(estimator):
    with jax.enable_x64(False):
        single = estimator(*views(*data(0)))
        assert single.positions.dtype == np.float32
        single = np.asarray(gram(single))
    with jax.enable_x64(True):
        double = estimator(*views(*data(0)))
        assert double.positions.dtype == np.float64
        assert_alike(single, np.asarray(gram(double)))


def test_renumbering_only_renumbers(estimator):
    (ties, values), order = data(0), np.random.default_rng(0).permutation(N)
    before, after = (
        estimator(*views(ties, values)),
        estimator(*views(ties[order][:, order], values[order])),
    )
    assert_alike(after.positions, before.positions[order])


def test_sparse_equals_dense(estimator):
    ties, values = data(0)
    assert_alike(
        gram(estimator(*views(scipy.sparse.csr_array(ties), values))),
        gram(estimator(*views(ties, values))),
    )


def test_hidden_values_and_the_diagonal_have_no_effect(estimator):
    (ties, values), hidden = data(0), [(0, 1), (5, 2)]
    other = ties + np.eye(N)
    for i, j in hidden:
        other[i, j] = other[j, i] = 1 - ties[i, j]
    first, second = (estimator(*views(x, values, missing=hidden)) for x in (ties, other))
    np.testing.assert_array_equal(first.positions, second.positions)


def test_a_change_of_unit_changes_no_position(estimator):
    ties, values = data(0)
    fits = [estimator(*views(ties, x)) for x in (values, values * 10.0 ** np.arange(-4, 4) + 7)]
    assert_alike(gram(fits[1]), gram(fits[0]))


@pytest.mark.parametrize("case", ["empty", "complete", "isolated", "components", "columns"])
def test_awkward_data_give_finite_sensible_results(estimator, case):
    ties, values = data(0)
    if case in ("empty", "complete"):
        ties[:] = case == "complete"
    ties[:5] *= case != "isolated"
    ties[:20, 20:] *= case != "components"
    if case == "columns":
        values[:, 0], values[:, 1], values[2] = 3.0, np.nan, np.nan
    fit = estimator(*views(np.minimum(ties, ties.T), values))
    predicted = np.asarray(lsjm.predict_attributes(fit))
    assert fit.info.converged and np.isfinite(predicted).all()
    if case == "columns":
        np.testing.assert_allclose(predicted[:, 0], 3.0, atol=0.05)
    if len(fit.views) == 2:
        density = float(lsjm.predict_links(fit).sum()) / (N * (N - 1))
        assert abs(density - np.minimum(ties, ties.T)[~np.eye(N, dtype=bool)].mean()) < 0.06


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_it_lowers_for_accelerators_at_full_precision(estimator, platform):
    fit = jax.jit(lambda *arrays: estimator(*views(*arrays)).positions)
    with jax.enable_x64(False):
        text = jax.export.export(fit, platforms=[platform])(*map(np.float32, data(0))).mlir_module()
    products = [line for line in text.splitlines() if "stablehlo.dot_general" in line]
    assert products and all("HIGHEST" in line for line in products)
