"""Data drawn from the models, with the truth behind them. All but `sparse` work under `vmap`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from lsjm.analysis.attributes import response_moments
from lsjm.analysis.links import link_predictors
from lsjm.data.keys import as_key, host_generator
from lsjm.data.layout import floats
from lsjm.data.networks import network
from lsjm.data.tables import attributes
from lsjm.estimators.shell import check_count, check_dim, check_geometry
from lsjm.inference.compiling import tiered_jit
from lsjm.inference.identify import principal_axes
from lsjm.inference.result import Fit
from lsjm.model.cells import check_dense_size
from lsjm.model.families import FAMILIES, Kind
from lsjm.model.linalg import matmul
from lsjm.model.parameters import AttributeParameters, NetworkParameters
from lsjm.model.views import Attributes, Network


class Simulation(NamedTuple):
    """The data, in the order of `truth.views`, and the parameters that they were drawn from."""

    views: tuple[Network | Attributes, ...]
    truth: Fit

    @property
    def networks(self) -> tuple[Network, ...]:
        return tuple(view for view in self.views if isinstance(view, Network))

    @property
    def network(self) -> Network:
        return self.networks[0]

    @property
    def attributes(self) -> Attributes | None:
        return next((view for view in self.views if isinstance(view, Attributes)), None)


def draw_ties(key: Array, fit: Fit, view: int) -> Array:
    """A matrix of ties drawn at a fit's parameters, symmetric if the network is undirected."""
    parameters: Any = fit.views[view]
    eta = link_predictors(fit, view)
    shape = jnp.zeros(1) if parameters.shape is None else parameters.shape
    ties = parameters.center + parameters.scale * parameters.kind.family.sample(key, eta, shape)
    if parameters.directed or parameters.column_positions is not None:
        return ties
    return jnp.triu(ties, 1) + jnp.triu(ties, 1).T


def _draw(key: Array, truth: Fit) -> Simulation:
    views: list[Any] = []
    for number, part in enumerate(jax.random.split(key, len(truth.views))):
        parameters = truth.views[number]
        if isinstance(parameters, NetworkParameters):
            ties = draw_ties(part, truth, number)
            views.append(network(ties, directed=parameters.directed, family=parameters.kind.name))
        else:
            kind = parameters.kinds[0]
            values = kind.family.sample(part, response_moments(truth, number)[0], jnp.zeros(1))
            views.append(attributes(values, families=kind.name))
    return Simulation(tuple(views), truth)


def _table(key: Array, dim: int, n_attributes: int, family: str) -> tuple[AttributeParameters, ...]:
    if not n_attributes:
        return ()
    loadings = jax.random.normal(key, (dim, n_attributes))
    return (AttributeParameters(jnp.zeros(n_attributes), loadings, (Kind(family),) * n_attributes),)


def _check(n_nodes: int, dim: int, n_attributes: int, family: str, pairs: bool = True) -> None:
    check_dim(dim, check_count(n_nodes, "n_nodes", 2))
    width = max(check_count(n_attributes, "n_attributes", 0), n_nodes * pairs)
    check_dense_size((n_nodes, width), "This simulation", "Use simulate.sparse.")
    if family not in FAMILIES or family == "ordinal":
        raise ValueError(f"Cannot simulate {family!r} columns. Use bernoulli, gaussian or poisson.")


@tiered_jit(static_argnums=(1, 2, 3, 4))
def _joint(
    key: Array, n_nodes: int, dim: int, n_attributes: int, family: str, ends: Any
) -> Simulation:
    keys = jax.random.split(key, 5)
    centres = jax.random.uniform(keys[0], (dim, dim), minval=-1, maxval=1)
    positions = centres[jnp.arange(n_nodes) * dim // n_nodes]
    positions += jax.random.normal(keys[1], (n_nodes, dim))
    positions -= positions.mean(0)
    positions *= jnp.sqrt(n_nodes / jnp.linalg.norm(matmul(positions.T, positions)))
    effects = ends[0] + (ends[1] - ends[0]) * jax.random.uniform(keys[2], (n_nodes,))
    views: Any = (
        NetworkParameters(sender_effects=effects),
        *_table(keys[3], dim, n_attributes, family),
    )
    return _draw(keys[4], Fit(matmul(positions, principal_axes(positions)), views))


def joint(
    key: Array,
    *,
    n_nodes: int,
    dim: int,
    n_attributes: int,
    family: str = "bernoulli",
    effect_range: tuple[float, float] = (-0.75, -0.25),
) -> Simulation:
    """The design of Zhang, Xu and Zhu (2022): an inner-product network with attributes.

    Nodes are split evenly among `dim` centres drawn from the cube [−1, 1], with standard normal
    noise. The positions are centred, scaled to `‖ZZᵀ‖ = n` and rotated to their principal axes.
    Node effects are uniform on `effect_range`, and the loadings are standard normal.

    Example:
        >>> sim = joint(jax.random.key(0), n_nodes=100, dim=2, n_attributes=50)
        >>> sim.network.n_nodes, sim.attributes.n_attributes, sim.truth.positions.shape
        (100, 50, (100, 2))
    """
    _check(n_nodes, dim, n_attributes, family)
    return _joint(as_key(key), n_nodes, dim, n_attributes, family, effect_range)


@tiered_jit(static_argnums=(1, 2, 3, 4, 5, 6))
def _lsjm(
    key: Array,
    n_nodes: int,
    dim: int,
    n_attributes: int,
    family: str,
    geometry: str,
    directed: bool,
    intercepts: Any,
) -> Simulation:
    keys = jax.random.split(key, 3)
    views = [NetworkParameters(x * 1.0, geometry=geometry, directed=directed) for x in intercepts]
    positions = jax.random.normal(keys[0], (n_nodes, dim))
    return _draw(keys[1], Fit(positions, (*views, *_table(keys[2], dim, n_attributes, family))))


def lsjm(
    key: Array,
    *,
    n_nodes: int,
    dim: int = 2,
    intercepts: Any = (1.0, 0.0),
    n_attributes: int = 0,
    family: str = "gaussian",
    geometry: str = "squared_distance",
    directed: bool = False,
) -> Simulation:
    """Networks, one for each intercept, and attributes that share standard normal positions.

    Example:
        >>> sim = lsjm(jax.random.key(0), n_nodes=40, intercepts=(1.0, -1.0))
        >>> sim.views[0].n_edges > sim.views[1].n_edges
        True
    """
    _check(n_nodes, dim, n_attributes, family, pairs=len(intercepts) > 0)
    check_geometry(geometry)
    return _lsjm(
        as_key(key), n_nodes, dim, n_attributes, family, geometry, directed, tuple(intercepts)
    )


def lsm(
    key: Array,
    *,
    n_nodes: int,
    dim: int = 2,
    intercept: float = 1.0,
    geometry: str = "squared_distance",
    directed: bool = False,
) -> Simulation:
    """One network over standard normal positions.

    Example:
        >>> lsm(jax.random.key(0), n_nodes=40, directed=True).network.directed
        True
    """
    return lsjm(
        key, n_nodes=n_nodes, dim=dim, intercepts=(intercept,), geometry=geometry, directed=directed
    )


def factor_analysis(
    key: Array, *, n_nodes: int, dim: int, n_attributes: int, family: str = "gaussian"
) -> Simulation:
    """Attributes alone, with standard normal positions and loadings.

    Example:
        >>> factor_analysis(jax.random.key(0), n_nodes=40, dim=2, n_attributes=6).attributes.n_nodes
        40
    """
    n_attributes = check_count(n_attributes, "n_attributes")
    return lsjm(
        key, n_nodes=n_nodes, dim=dim, intercepts=(), n_attributes=n_attributes, family=family
    )


def sparse(
    key: Array, *, n_nodes: int, n_edges: int, dim: int = 8, degree_spread: float = 0.8
) -> Simulation:
    """A large inner-product network with uneven degrees, in time proportional to its edges.

    The nodes share at most 1,024 distinct normal positions, so edges can be drawn group by group.
    Node effects are normal with standard deviation `degree_spread`. Draws that repeat a pair are
    merged, which leaves slightly fewer than `n_edges`.

    Example:
        >>> sparse(jax.random.key(0), n_nodes=5000, n_edges=20_000).network.n_edges > 19_000
        True
    """
    from scipy.sparse import csr_array

    check_dim(dim, check_count(n_nodes, "n_nodes", 2))
    rng = host_generator(key)
    n_groups = min(n_nodes, 1024)
    groups = np.arange(n_nodes) * n_groups // n_nodes
    centres = rng.normal(size=(n_groups, dim))
    centres *= (4 * dim) ** 0.25 / np.linalg.norm(centres, axis=1, keepdims=True)
    effects = degree_spread * rng.normal(size=n_nodes)
    masses = np.bincount(groups, np.exp(effects))
    rates = np.exp(centres @ centres.T) * masses * masses[:, None]
    counts = rng.multinomial(check_count(n_edges, "n_edges"), rates.ravel() / rates.sum())
    running, before = np.cumsum(np.exp(effects)), np.cumsum(masses) - masses
    order = rng.permutation(n_nodes)

    def members(chosen: np.ndarray) -> np.ndarray:
        points = before[chosen] + masses[chosen] * rng.random(len(chosen))
        return order[np.minimum(np.searchsorted(running, points), n_nodes - 1)].astype(np.int32)

    rows, columns = map(members, np.divmod(np.repeat(np.arange(n_groups**2), counts), n_groups))
    ties = csr_array((rows != columns, (rows, columns)), (n_nodes, n_nodes))
    effects += np.log(2 * n_edges / rates.sum()) / 2
    back = np.argsort(order)
    truth = Fit(
        floats(centres[groups[back]]), (NetworkParameters(sender_effects=floats(effects[back])),)
    )
    return Simulation((network(ties + ties.T, directed=False),), truth)
