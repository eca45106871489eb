"""What a user could write or run instead of each function, as one would first write it."""

import os
import subprocess
import tempfile
from typing import Any

import jax
import jax.numpy as jnp
import networkx as nx
import numpy as np
import numpyro
import optax
import scipy.sparse
from numpyro import distributions
from numpyro.infer import MCMC, NUTS, SVI, Trace_ELBO, autoguide
from scipy.special import expit

STEPS = 300


def _adam(loss: Any, n_nodes: int) -> jax.Array:
    optimizer = optax.adam(0.05)

    def step(index: Any, carry: Any) -> Any:
        updates, state = optimizer.update(jax.grad(loss)(carry[0], index), carry[1])
        return carry[0] + updates, state

    start = 0.1 * jax.random.normal(jax.random.key(0), (n_nodes, 3))
    return jax.lax.fori_loop(0, STEPS, step, (start, optimizer.init(start)))[0]


@jax.jit
def dense_adam(ties: jax.Array) -> jax.Array:
    """The inner-product model with d = 2, over the whole matrix."""

    def loss(nodes: jax.Array, _: Any) -> jax.Array:
        eta = nodes[:, :2] @ nodes[:, :2].T + nodes[:, 2] + nodes[:, 2:]
        misfit = (1 - jnp.eye(len(ties))) * (jax.nn.softplus(eta) - ties * eta)
        return misfit.sum() + jnp.sum(nodes[:, :2] ** 2)

    return _adam(loss, len(ties))


def sampled_adam(edges: np.ndarray, n_nodes: int) -> jax.Array:
    """The same with five random pairs for each edge in place of the non-edges."""

    def run(edges: jax.Array) -> jax.Array:
        def loss(nodes: jax.Array, index: Any) -> jax.Array:
            others = jax.random.randint(jax.random.key(index), (5 * len(edges), 2), 0, n_nodes)
            tied, untied = (
                nodes[pairs, :2].prod(1).sum(1) + nodes[pairs, 2].sum(1)
                for pairs in (edges, others)
            )
            return jax.nn.softplus(-tied).sum() + jax.nn.softplus(untied).sum()

        return _adam(loss, n_nodes)

    return jax.jit(run)(edges)


def _model(ties: jax.Array, values: jax.Array | None = None) -> None:
    normal = distributions.Normal()
    z = numpyro.sample("z", normal.expand((len(ties), 2)).to_event())
    level = numpyro.sample("level", distributions.Normal(0, 2**0.5))
    links = distributions.Bernoulli(logits=level - jnp.sum((z[:, None] - z) ** 2, -1))
    numpyro.sample("ties", links.mask(np.tri(len(ties), k=-1, dtype=bool)), obs=ties)
    if values is not None:
        loadings = numpyro.sample("loadings", normal.expand((2, values.shape[1])).to_event())
        cells = distributions.Normal(z @ loadings).mask(values == values)
        numpyro.sample("values", cells, obs=jnp.nan_to_num(values))


def numpyro_svi() -> Any:
    """A function that fits the squared-distance model and a table by mean-field SVI."""
    svi = SVI(_model, autoguide.AutoNormal(_model), numpyro.optim.Adam(0.05), Trace_ELBO())
    return lambda *data: svi.run(jax.random.key(0), STEPS, *data, progress_bar=False).params


def numpyro_nuts(**lengths: int) -> Any:
    """A function that draws from the squared-distance model's posterior."""
    sampler = MCMC(NUTS(_model), **lengths, chain_method="sequential", progress_bar=False)
    return lambda ties: sampler.run(jax.random.key(0), ties) or sampler.get_samples(True)["z"]


def top_links(positions: np.ndarray, effects: np.ndarray, ties: Any) -> list[np.ndarray]:
    found = []
    for start in range(0, len(effects), 256):
        rows = slice(start, start + 256)
        scores = positions[rows] @ positions.T + effects
        scores[ties[rows].nonzero()] = -np.inf
        found.append(np.argpartition(scores, -10)[:, -10:].copy())
    return found


def goodness_of_fit(positions: np.ndarray, effects: np.ndarray, simulations: int) -> None:
    rng, chances = (
        np.random.default_rng(0),
        expit(positions @ positions.T + effects + effects[:, None]),
    )
    for _ in range(simulations):
        graph = nx.from_numpy_array(np.triu(rng.random(chances.shape) < chances, 1))
        nx.degree_histogram(graph)
        np.bincount([len(nx.common_neighbors(graph, *edge)) for edge in graph.edges])
        for source in list(graph)[:256]:
            nx.single_source_shortest_path_length(graph, source)


_EMBED = """
import sys, time, scipy.sparse, numpy, warnings
warnings.simplefilter("ignore")
ties, began = scipy.sparse.load_npz(sys.argv[1] + "/ties.npz"), time.perf_counter()
from graspologic.embed import AdjacencySpectralEmbed
for _ in range(2):
    positions = AdjacencySpectralEmbed(int(sys.argv[2]), check_lcc=False).fit_transform(ties)
    print(time.perf_counter() - began)
    began = time.perf_counter()
numpy.save(sys.argv[1] + "/positions.npy", positions)
"""


def graspologic(ties: Any, dim: int) -> tuple[float, float, np.ndarray]:
    """The first time with the import, the warm time, and the adjacency spectral embedding.

    graspologic needs NumPy 1, so it runs in the Python that `GRASPOLOGIC_PYTHON` names.
    """
    with tempfile.TemporaryDirectory() as folder:
        scipy.sparse.save_npz(f"{folder}/ties", scipy.sparse.csr_array(ties, dtype=float))
        command = [os.environ["GRASPOLOGIC_PYTHON"], "-c", _EMBED, folder, str(dim)]
        first, again = map(float, subprocess.check_output(command).split())
        return first, again, np.load(f"{folder}/positions.npy")
