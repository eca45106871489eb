"""NumPyro's NUTS, started from a fast fit and run a few iterations at a time."""

import dataclasses
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array
from numpyro.infer.hmc import hmc
from numpyro.infer.util import potential_energy

from lsjm.inference.bayesian import BayesianModel
from lsjm.inference.compiling import LEAST, LIGHT, tiered_jit
from lsjm.inference.identify import procrustes
from lsjm.inference.learned_sources import LinkSource
from lsjm.inference.result import Fit
from lsjm.model.blocks import unstandardize
from lsjm.model.geometries import GEOMETRIES
from lsjm.model.linalg import matmul


class Start(NamedTuple):
    """Unconstrained values of the sites, and guesses at their posterior variances."""

    values: dict[str, Array]
    variances: dict[str, Array]


class Draws(NamedTuple):
    values: dict[str, Array]
    log_density: Array
    diverging: Array


@tiered_jit(lambda *_: LEAST)
def start_from(model: BayesianModel, fast: Fit) -> Start:
    """Carry a variational fit over to the model's geometry."""
    assert fast.covariances is not None
    sites, stretch = model.sites(1.0), jnp.ones(fast.dim)
    networks: Any = [view for view in fast.views if hasattr(view, "geometry")]
    if networks and networks[0].geometry == "learned":
        weights = jnp.abs(jnp.diagonal(networks[0].interaction)) + 0.1
        stretch = jnp.sqrt(weights if model.geometry == "inner_product" else weights / 2)
    if networks and model.geometry == "distance":
        stretch *= 1.5
    values = {name: site.mean for name, site in sites.items()}
    variances = {name: site.variance + 0 * site.mean for name, site in sites.items()}
    values["positions"] = fast.positions * stretch
    variances["positions"] = jnp.diagonal(fast.covariances, axis1=1, axis2=2) * stretch**2
    fitted: Any
    for number, (source, fitted) in enumerate(zip(model.sources, fast.views)):
        if not isinstance(source, LinkSource):
            own = {"intercepts": fitted.intercepts, "loadings": fitted.loadings / stretch[:, None]}
            own |= {f"shape{k}": b.pick_shape(fitted.shape) for k, b in enumerate(source.blocks)}
        else:
            rise = 2.0 if GEOMETRIES[model.geometry].translates else 0.0
            own = {"intercept": source.block.null_predictor + rise, "shape": fitted.shape}
            own |= {name: getattr(fitted, name) for name in ("sender_effects", "receiver_effects")}
            if source.two_mode:
                own["column_positions"] = fitted.column_positions * stretch
        named = {f"view{number}_{name}": value for name, value in own.items()}
        values |= {name: x for name, x in named.items() if name in values and x is not None}
    if model.position_df is not None:
        values["position_variance"] = jnp.log(jnp.mean(values["positions"] ** 2) + 0.1)
        variances["position_variance"] = jnp.full((), 4 / fast.positions.size, float)
    return Start(values, variances)


def _kernel(model: BayesianModel, start: Start, key: Array, num_warmup: int) -> Any:
    """A chain's first state, at a draw from around the start, and its transition."""
    (point, unravel), variances = ravel_pytree(start.values), ravel_pytree(start.variances)[0]
    begin, step = hmc(lambda flat: potential_energy(model, (), {}, unravel(flat)), algo="NUTS")
    jitter, key = jax.random.split(key)
    point += jnp.sqrt(variances) * jax.random.normal(jitter, point.shape)
    options = {"step_size": 0.1, "inverse_mass_matrix": variances, "trajectory_length": None}
    return begin(point, num_warmup, rng_key=key, **options), step, unravel


@tiered_jit(lambda *_: LEAST, static_argnums=3)
def begin_chain(model: BayesianModel, start: Start, key: Array, num_warmup: int) -> Any:
    return _strong(_kernel(model, start, key, num_warmup)[0])


def _strong(tree: Any) -> Any:
    """Without weak types, so that the first state and the later ones share their compiled code."""
    return jax.tree.map(
        lambda x: jax.lax.convert_element_type(x, x.dtype) if getattr(x, "weak_type", False) else x,
        tree,
    )


@partial(jax.jit, static_argnums=(3, 4))
def advance_chain(
    model: BayesianModel, start: Start, state: Any, num_warmup: int, length: int
) -> tuple[Any, Draws]:
    _, step, unravel = _kernel(model, start, state.rng_key, num_warmup)

    def iterate(state: Any, _: None) -> tuple[Any, Draws]:
        state = step(state)
        return state, Draws(unravel(state.z), -state.potential_energy, state.diverging)

    return jax.lax.scan(iterate, state, length=length)


@tiered_jit(lambda *_: LIGHT)
def aligned_draws(model: BayesianModel, start: Start, values: dict[str, Array]) -> Fit:
    """Draws turned, and for distances shifted, to lie closest to their own mean."""
    positions = values["positions"]
    shift = positions.mean(-2, keepdims=True) * GEOMETRIES[model.geometry].translates
    centred, target = positions - shift, start.values["positions"]
    target = matmul(centred, procrustes(centred, target)).mean((0, 1))

    def turn(values: dict[str, Array], shift: Array, rotation: Array) -> tuple[Any, ...]:
        def of_view(source: Any, view: Any) -> Any:
            if not isinstance(source, LinkSource):
                intercepts = view.intercepts + matmul(shift[0], view.loadings)
                loadings = matmul(rotation.T, view.loadings)
                return dataclasses.replace(view, intercepts=intercepts, loadings=loadings)
            if source.two_mode:
                columns = matmul(view.column_positions - shift, rotation)
                view = dataclasses.replace(view, column_positions=columns)
            return unstandardize(view, source.covariate_units)

        return tuple(map(of_view, model.sources, model.views(values)))

    rotations = procrustes(centred, target)
    views = jax.vmap(jax.vmap(turn))(values, shift, rotations)
    variance = model.priors.position_variance
    if model.position_df is not None:
        variance = jnp.exp(values["position_variance"]).mean()
    positions = matmul(centred, rotations)
    return Fit(positions, views, prior_variance=variance, method="sample_posterior", has_draws=True)
