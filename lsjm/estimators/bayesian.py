"""Posterior draws by NUTS, and the NumPyro model behind them."""

import math
import os
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpyro.diagnostics import effective_sample_size, split_gelman_rubin

from lsjm.data.join import join
from lsjm.data.keys import as_key
from lsjm.estimators.learned import fit as fit_learned
from lsjm.estimators.progress import progress_bar
from lsjm.estimators.shell import (
    ConvergenceWarning,
    bare,
    check_count,
    check_dim,
    check_geometry,
    label,
    number,
    prepare,
)
from lsjm.estimators.variational import checked_priors, fit_lsjm
from lsjm.inference.bayesian import BayesianModel
from lsjm.inference.chains import (
    Draws,
    Start,
    advance_chain,
    aligned_draws,
    begin_chain,
    start_from,
)
from lsjm.inference.compiling import LEAST, tiered_jit, under_trace
from lsjm.inference.learned import source_of
from lsjm.inference.result import Diagnostics, Fit, Info, Status
from lsjm.model.cells import check_dense_size
from lsjm.model.pytree import is_traced, replace
from lsjm.model.views import Attributes, View

WORST_R_HAT = 1.1
WORST_DIVERGING = 0.01
MOST_SERIES = 2000

_sources = tiered_jit(lambda _: LEAST)(lambda views: tuple(map(source_of, views)))


def numpyro_model(
    *views: View,
    dim: int = 2,
    geometry: str = "squared_distance",
    position_df: float | None = None,
    **priors: float,
) -> Callable[[], None]:
    """A NumPyro model of the views, without arguments, for any sampler or for `SVI`.

    Its sites are `positions`, with rows in the joined views' order, and for view k
    `view{k}_intercept` and so on. Coefficients are those of standardised covariates.

    Args:
        views: networks of any family and attribute tables.
        dim: the number of latent dimensions.
        geometry: "squared_distance", "distance" or "inner_product", which has node effects.
        position_df: learn the positions' variance, under a scaled inverse χ² prior with these
            degrees of freedom and the scale `position_variance`.
        **priors: `intercept_mean=0`, `intercept_variance=2` and `position_variance=1`.

    Example:
        >>> import lsjm, numpyro
        >>> model = numpyro_model(lsjm.datasets.karate().network, geometry="distance")
        >>> list(numpyro.handlers.trace(numpyro.handlers.seed(model, 0)).get_trace())
        ['positions', 'view0_intercept', 'view0']
    """
    views = join(views)[0]
    size = views[0].n_nodes, check_dim(dim, views[0].n_nodes)
    df = None if position_df is None else number(position_df, "position_df", positive=True)
    geometry, checked = check_geometry(geometry), checked_priors(**priors)
    return BayesianModel(_sources(prepare(views, sampled=False)), checked, df, size, geometry)


def sample_posterior(
    key: Array,
    *views: View,
    dim: int = 2,
    geometry: str = "squared_distance",
    num_warmup: int = 500,
    num_samples: int = 1000,
    num_chains: int = 4,
    progress: bool | None = None,
    **priors: Any,
) -> Fit:
    """Draw from the posterior of `numpyro_model` by NUTS, with chains in parallel.

    A variational fit gives the start and the first mass matrix. `positions` comes back aligned,
    with shape (chains, draws, n, d). The summary shows R-hat, ESS and divergences, and
    `to_arviz()` exports the draws.

    Args:
        num_warmup: iterations that tune each chain and are dropped.
        num_samples: draws that are kept from each chain.
        progress: show a progress bar. By default, runs that take over three seconds do.
        **priors: as for `numpyro_model`, which describes the other arguments too.

    Example:
        >>> import lsjm
        >>> net = lsjm.datasets.karate().network
        >>> sample_posterior(jax.random.key(0), net, num_chains=2, progress=False).positions.shape
        (2, 1000, 34, 2)
    """
    key, (views, labels) = as_key(key), join(views)
    model: Any = numpyro_model(*views, dim=dim, geometry=geometry, **priors)
    warmup, chains = check_count(num_warmup, "num_warmup", 0), check_count(num_chains, "num_chains")
    total = warmup + check_count(num_samples, "num_samples", 4)
    check_dense_size((chains, num_samples, *model.size), "The draws", "Use lsjm.fit, or fewer.")
    start = start_from(model, bare(_fast_fit(views, dim, geometry)))
    keys = jax.random.split(key, chains)
    if is_traced((model, key)) or under_trace():

        def chain(key: Array) -> Draws:
            state = begin_chain(model, start, key, warmup)
            return advance_chain(model, start, state, warmup, total)[1]

        draws = jax.tree.map(lambda x: x[:, warmup:], jax.lax.map(chain, keys))
    else:
        draws = _run_in_threads(model, start, keys, warmup, total, progress)
    fit = aligned_draws(model, start, draws.values)
    return label(replace(fit, info=_diagnose(fit, draws, total)), views, labels)


def _fast_fit(views: tuple[View, ...], dim: int, geometry: str) -> Fit:
    binary = all(
        isinstance(view, Attributes) or (view.family == "bernoulli" and not view.two_mode)
        for view in views
    )
    estimator: Any = fit_lsjm if binary and geometry != "inner_product" else fit_learned
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return estimator(*views, dim=dim, tolerance=1e-4, progress=False)


def _run_in_threads(
    model: BayesianModel, start: Start, keys: Array, warmup: int, total: int, progress: bool | None
) -> Draws:
    """Compiled code releases the interpreter, so threads use every core with no JAX setting."""
    length = int(np.clip(2**20 // model.size[0] ** 2, 1, 50))
    stopped = threading.Event()
    states = [begin_chain(model, start, key, warmup) for key in keys]
    advance = advance_chain.lower(model, start, states[0], warmup, length).compile()
    precision = jax.config.jax_enable_x64  # type: ignore[attr-defined]

    def run(state: Any) -> Draws | None:
        parts = []
        with jax.enable_x64(precision):
            for done in range(0, total, length):
                if stopped.is_set():
                    return None
                state, draws = advance(model, start, state)
                kept = slice(max(warmup - done, 0), total - done)
                parts.append(jax.tree.map(lambda x, at=kept: np.asarray(x)[at], draws))
                bar.update(min(length, total - done))
        return jax.tree.map(lambda *x: np.concatenate(x), *parts)

    with (
        progress_bar(progress, total * len(keys)) as bar,
        ThreadPoolExecutor(os.cpu_count()) as pool,
    ):
        try:
            return jax.tree.map(lambda *x: np.stack(x), *pool.map(run, states))
        finally:
            stopped.set()


def _diagnose(fit: Fit, draws: Draws, steps: int) -> Info:
    """Under a trace R-hat and ESS are NaN, as NumPyro computes them on the host."""
    xp: Any = jnp if is_traced(fit) else np
    r_hat, sizes = math.nan, np.array([math.nan])
    if xp is np:
        chains, length = draws.diverging.shape
        leaves = jax.tree.leaves((fit.views, fit.positions))
        series = np.concatenate([np.reshape(x, (chains, length, -1)) for x in leaves if x.size], 2)
        series = series[..., np.ptp(series, (0, 1)) > 0]
        with np.errstate(all="ignore"):
            parts = np.array_split(series, series.shape[2] // MOST_SERIES + 1, 2)
            each = np.concatenate([split_gelman_rubin(part.astype(float)) for part in parts])
            # Effective sizes cost more, so they are for series evenly spread from worst to best.
            some = series[..., np.argsort(-each)[:: len(parts)]].astype(float)
            r_hat = each.max() if each.size else math.inf
            sizes = np.abs(effective_sample_size(some)) if each.size else np.zeros(1)
    objective = draws.log_density.mean()
    unmixed = (r_hat > WORST_R_HAT) | (draws.diverging.mean() > WORST_DIVERGING)
    status = xp.where(
        xp.isfinite(objective), unmixed * int(Status.NOT_MIXED), int(Status.NOT_FINITE)
    )
    figures: Any = map(np.float32, (r_hat, sizes.min(), np.median(sizes)))
    diagnostics = Diagnostics(*figures, draws.diverging)  # type: ignore[call-arg]
    ending: Any = status.astype(np.int32), np.int32(steps)
    return jax.device_put(Info(ending[0], ending[1], objective, draws.log_density, diagnostics))
