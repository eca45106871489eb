"""Against the R packages: `python -m benchmarks.peers [PART ...]`.

Their times were measured once, on a like machine, and are converted by `slowdown()`.
"""

import os
import tempfile
import warnings
from functools import partial
from typing import Any

import jax
import numpy as np
from numpyro.diagnostics import effective_sample_size

import lsjm
from benchmarks import networks
from benchmarks.harness import main, report, run_python, slowdown, timed, warm
from benchmarks.reference import algorithm_1


def pgd() -> None:
    """One step of Algorithm 1 against plain NumPy, with d = 2."""
    for n_nodes, n_attributes in ((1000, 0), (1000, 100), (4000, 0), (4000, 100)):
        sim = lsjm.simulate.joint(0, n_nodes=n_nodes, dim=2, n_attributes=n_attributes)
        adjacency = np.nan_to_num(np.array(sim.network.to_array(), float))
        values = (
            np.array(sim.attributes.to_array(), float) if n_attributes else np.zeros((n_nodes, 0))
        )
        fit = partial(
            lsjm.fit_pgd, *sim.views, dim=2, tolerance=0.0, step_size=0.02, progress=False
        )
        with warnings.catch_warnings(action="ignore"):
            start = fit(max_steps=0)
            short, long = (warm(partial(fit, max_steps=steps), 3) for steps in (10, 110))
        point = [np.array(x, float) for x in (start.positions, start.views[0].node_effects)]
        few, more = (
            timed(partial(algorithm_1, adjacency, values, *point, steps))[0] for steps in (1, 7)
        )
        ours, theirs = (long - short) / 100, (more - few) / 6
        report(
            f"n = {n_nodes}, q = {n_attributes}",
            ms=1000 * ours,
            numpy_ms=1000 * theirs,
            ratio=theirs / ours,
        )


def randnet() -> None:
    """Warm fit_mle against randnet 1.0, and a new process that imports, compiles and fits."""
    sim, factor = lsjm.simulate.joint(0, n_nodes=2000, dim=2, n_attributes=0), slowdown()
    cases = {
        "ego 107": (lsjm.datasets.facebook(107).network, 4, 12.9, -38_464.4),
        "simulated, n = 2,000": (
            sim.network,
            2,
            46.2,
            float(lsjm.log_likelihood(sim.truth, sim.network)) + 2984,
        ),
    }
    for name, (net, dim, theirs, their_value) in cases.items():
        fit = partial(lsjm.fit_mle, net, dim=dim)
        seconds, value = warm(fit), float(lsjm.log_likelihood(fit(), net))
        report(
            name,
            seconds=seconds,
            ratio=theirs * factor / seconds,
            log_likelihood_gain=value - their_value,
        )
    code = "import lsjm; lsjm.fit_mle(lsjm.datasets.facebook(107).network, dim=4)"
    seconds = min(run_python(code)[0] for _ in range(2))
    report("ego 107, new process", seconds=seconds, ratio=12.9 * factor / seconds)


def replications() -> None:
    """30 replications under vmap, against a loop over the jitted function."""
    keys = jax.random.split(jax.random.key(0), 30)
    for estimator in (lsjm.fit_pgd, lsjm.fit_mle):

        def error(key: Any, estimator: Any = estimator) -> Any:
            sim = lsjm.simulate.joint(key, n_nodes=200, dim=2, n_attributes=100)
            return lsjm.gram_error(estimator(*sim.views, dim=2).positions, sim.truth.positions)

        one, batch = jax.jit(error), jax.jit(jax.vmap(error))
        loop, mapped = warm(lambda: [one(key) for key in keys]), warm(lambda: batch(keys))  # noqa: B023
        report(estimator.__name__, vmap=mapped, loop=loop, ratio=loop / mapped)


def _twice(net: Any) -> Any:
    return lsjm.network(np.asarray(net.to_array()), nodes=net.nodes, directed=True)


def _lazega(name: str) -> Any:
    folder = f"{os.environ['LSJM_DATA']}/lazega"
    return lsjm.network(f"{folder}/{name}.csv", nodes=f"{folder}/nodes.csv")


def lvm4net() -> None:
    """Warm fit_lsjm against lvm4net 0.3, and the worst of 5 keys against the best known bound."""
    data, factor = lsjm.datasets, slowdown()
    waves, yeast = [data.monks(k).network for k in (1, 2, 3)], data.yeast(directed=True)
    cases = {
        "monks, first wave": (waves[:1], 0.06, -158.14),
        "monks, all ties": ([data.monks().network], 0.05, -181.34),
        "yeast, genetic": (yeast[:1], 0.35, -900.0),
        "yeast, physical": (yeast[1:], 0.38, -706.7),
        "ego 414": ([_twice(data.facebook(414).network)], 21.6, -4751.8),
        "ego 348": ([_twice(data.facebook(348).network)], 28.2, -11_840.6),
        "ego 0": ([_twice(data.facebook(0).network)], 155, -13_240.8),
        "monks, three waves": (waves, 0.3, -382.32),
        "yeast, both": (yeast, 30, -1525.91),
        "lazega": (list(map(_lazega, ("advice", "friendship", "cowork"))), np.nan, -5655.4),
    }
    for name, (views, theirs, best) in cases.items():
        runs = [
            timed(partial(lsjm.fit_lsjm, *views, key=jax.random.key(k))) for k in (0, *range(20))
        ][1:]
        gaps = [100 * (float(fit.info.objective) / best - 1) for _, fit in runs]
        seconds = float(np.median([seconds for seconds, _ in runs]))
        report(
            name,
            ms=1000 * seconds,
            ratio=theirs * factor / seconds,
            worst_gap_percent=max(gaps[:5]),
            of_20_within=sum(gap < 0.2 for gap in gaps),
        )


def stability() -> None:
    """fit_lsjm on 200 seeded networks: ten shapes, densities .01 to .9, half with structure."""
    shapes = (10, 6, 1), (12, 1, 5), (25, 2, 3), (40, 5, 2), (60, 4, 4)
    shapes += (90, 1, 1), (130, 6, 1), (200, 3, 1), (300, 2, 2), (500, 2, 1)
    rng, sound = np.random.default_rng(0), 0
    for n_nodes, dim, n_views in shapes:
        for number, density in enumerate(np.geomspace(0.01, 0.9, 20)):
            z = rng.normal(size=(n_nodes, dim)) * (number % 2)
            scores = rng.logistic(size=(n_views, n_nodes, n_nodes)) + np.sum(
                (z[:, None] - z) ** 2, -1
            )
            ties = scores < np.quantile(scores, density)
            fit = lsjm.fit_lsjm(*(lsjm.network(x, directed=True) for x in ties), dim=dim)
            covariances = [fit.covariances[0], *(view.posterior.covariances for view in fit.views)]
            sound += bool(fit.info.converged and np.linalg.eigvalsh(covariances).min() > 0)
    report("converged, finite and definite", of_200=sound)


def latentnet() -> None:
    """Plain-distance MCMC: ESS per second at our defaults, and the intercept under its priors."""
    ego = lsjm.datasets.facebook(414).network
    sample = partial(lsjm.sample_posterior, jax.random.key(0), geometry="distance", progress=False)
    seconds, fit = timed(lambda: sample(ego))
    first, second = np.random.default_rng(0).choice(ego.n_nodes, (2, 50), replace=False)
    draws = np.asarray(fit.positions)
    size = np.median(
        effective_sample_size(np.linalg.norm(draws[:, :, first] - draws[:, :, second], axis=-1))
    )
    report(
        "ego 414",
        seconds=seconds,
        ESS_per_second=float(size / seconds),
        ratio=float(size / seconds * slowdown() / 3.8),
    )
    cases = {
        "monks": (lsjm.datasets.monks().network, "2.207 ± 0.444"),
        "yeast, genetic": (lsjm.datasets.yeast().genetic, "0.969 ± 0.289"),
        "ego 414": (ego, "3.171 ± 0.119"),
    }
    for name, (net, theirs) in cases.items():
        priors = {"position_df": net.n_nodes**0.5, "position_variance": net.n_nodes / 8}
        draws = np.asarray(sample(net, intercept_variance=9.0, **priors).views[0].intercept)
        error = float(draws.std() / np.sqrt(effective_sample_size(draws)))
        report(
            name,
            intercept=f"{draws.mean():.3f} ± {draws.std():.3f}",
            monte_carlo_error=error,
            latentnet=theirs,
        )


def jane() -> None:
    """Warm lsjm.fit against JANE 2.1."""
    ego, cora = lsjm.datasets.facebook(0).network, lsjm.network(networks.read("cora")[0])
    cases = {
        "ego 0, dim=2, clusters=3": (partial(lsjm.fit, ego, dim=2, clusters=3), 19.7),
        "Cora, defaults": (partial(lsjm.fit, cora, progress=False), 62.5),
    }
    for name, (fit, theirs) in cases.items():
        seconds = warm(fit, 3)
        report(name, seconds=seconds, ratio=theirs * slowdown() / seconds)


ADAM = """
import jax, jax.numpy as jnp, numpy as np, optax
ties, optimizer = np.load({path!r}), optax.adam(0.05)
def loss(point):
    eta = point[1] - jnp.sum((point[0][:, None] - point[0]) ** 2, -1)
    misfit = (jax.nn.softplus(eta) - ties * eta) * (1 - np.eye(18))
    return misfit.sum() + jnp.sum(point[0] ** 2) / 2
@jax.jit
def step(point, state):
    updates, state = optimizer.update(jax.grad(loss)(point), state)
    return optax.apply_updates(point, updates), state
point = jax.random.normal(jax.random.key(0), (18, 2)), jnp.zeros(())
state = optimizer.init(point)
for _ in range(500):
    point, state = step(point, state)
jax.block_until_ready(point)
"""


def first_call() -> None:
    """A new process that fits the monks, against one that runs a plain JAX Adam loop on them."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(
            path := f"{folder}/monks.npy", np.nan_to_num(lsjm.datasets.monks().network.to_array())
        )
        codes = (
            f"import lsjm, numpy; lsjm.fit(lsjm.network(numpy.load({path!r})))",
            ADAM.format(path=path),
        )
        ours, theirs = (min(run_python(code)[0] for _ in range(3)) for code in codes)
    report("monks", seconds=ours, adam=theirs, times_as_long=ours / theirs)


if __name__ == "__main__":
    main(pgd, randnet, replications, lvm4net, stability, latentnet, jane, first_call)
