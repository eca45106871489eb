"""Zhang, Xu and Zhu's simulations. Each setting is one `vmap` over the replications."""

import itertools
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from tqdm import tqdm

import lsjm
from paper_replication.common import Result, Settings, draw_lines, grid, summarize

PAPER: Any = {"ridge": 0.0, "standardize": False}
STOP: Any = {"max_steps": 300, "tolerance": 1e-4}
USUAL_EFFECT = 0.5


def _simulate(key: jax.Array, dim: int, family: str, width: Any, effect: Any) -> Any:
    """Columns past `width` are unobserved, so that every width shares one compiled program."""
    ends = -1.5 * effect, -0.5 * effect
    sim = lsjm.simulate.joint(
        key, n_nodes=200, dim=dim, n_attributes=100, family=family, effect_range=ends
    )
    values = jnp.where(jnp.arange(100) < width, sim.attributes.to_array(), jnp.nan)
    return sim.network, lsjm.attributes(values, families=family), sim.truth.positions


@partial(jax.jit, static_argnums=(1, 2))
@partial(jax.vmap, in_axes=(0, None, None, None, None, None))
def _errors(key: jax.Array, dim: int, family: str, width: Any, effect: Any, weights: Any) -> Any:
    net, att, truth = _simulate(key, dim, family, width, effect)
    joint = jax.vmap(lambda weight: lsjm.fit_pgd(net, att, dim=dim, weight=weight, **PAPER, **STOP))
    ours = lsjm.fit(net, att, dim=dim)
    errors = jnp.append(
        lsjm.gram_error(joint(weights).positions, truth), lsjm.gram_error(ours, truth)
    )
    return errors, net.n_edges / (200 * 199 / 2)


def _compare(settings: Settings, cases: list[tuple[int, float]], x: str) -> Result:
    weights = np.array([0.0, 0.5, 2.0, 8.0])
    names = ["network only", *(f"joint, λ = {weight:g}" for weight in weights[1:]), "lsjm.fit"]
    panels = (
        [(2, "bernoulli")]
        if settings.quick
        else list(itertools.product((2, 4), ("gaussian", "bernoulli")))
    )
    rows = []
    for (dim, family), (width, effect) in tqdm(list(itertools.product(panels, cases)), leave=False):
        errors, densities = _errors(settings.keys, dim, family, width, effect, weights)
        where = {
            "dim": dim,
            "family": family,
            "attributes": width,
            "density": float(densities.mean()),
        }
        rows += [
            where | {"estimator": name} | summarize(each) for name, each in zip(names, errors.T)
        ]
    table, (figure, axes) = pd.DataFrame(rows), grid(1, len(panels), (3.3, 3.6))
    for ax, ((dim, family), part) in zip(axes[0], table.groupby(["dim", "family"], sort=False)):
        draw_lines(ax, part, x)
        ax.set(title=f"d = {dim}, {family}", yscale="log", ylabel=r"$\Delta_Z$")
    figure.legend(
        *axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False
    )
    return table.set_index(["dim", "family", "estimator"]), figure


def figure_2(settings: Settings) -> Result:
    """The positions' error against the number of attributes."""
    widths = (10, 100) if settings.quick else (2, 5, 10, 20, 50, 100)
    return _compare(settings, [(width, USUAL_EFFECT) for width in widths], "attributes")


def figure_3(settings: Settings) -> Result:
    """The positions' error against the network's density, with 100 attributes."""
    effects = (0.25, 1.5) if settings.quick else (0.25, 0.5, 0.75, 1.0, 1.25, 1.5)
    return _compare(settings, [(100, effect) for effect in effects], "density")


@partial(jax.jit, static_argnums=1)
@partial(jax.vmap, in_axes=(0, None))
def _predictor_error(key: jax.Array, n_nodes: int) -> jax.Array:
    sim = lsjm.simulate.joint(
        key, n_nodes=n_nodes, dim=2, n_attributes=n_nodes // 2, family="gaussian"
    )

    def predictors(fit: lsjm.Fit) -> jax.Array:
        effects = fit.views[0].node_effects
        links = effects[:, None] + effects + fit.positions @ fit.positions.T
        return jnp.hstack([links, lsjm.predict_attributes(fit)])

    errors = predictors(lsjm.fit_pgd(*sim.views, dim=2, **PAPER, **STOP)) - predictors(sim.truth)
    return jnp.sqrt(jnp.mean(errors**2))


def theorem_1(settings: Settings) -> Result:
    """The root mean squared error of all the predictors against n, with n / 2 real attributes."""
    sizes = (50, 100) if settings.quick else (100, 200, 400, 800)
    rows = [
        {"nodes": n} | summarize(_predictor_error(settings.keys, n))
        for n in tqdm(sizes, leave=False)
    ]
    table, (figure, axes) = pd.DataFrame(rows), grid(1, 1, (4.5, 3.6))
    table["slope"] = np.polyfit(np.log(sizes), np.log(table["mean"]), 1)[0]
    draw_lines(axes[0, 0], table.assign(estimator=f"joint, slope {table['slope'][0]:.2f}"), "nodes")
    axes[0, 0].plot(
        sizes,
        table["mean"].iloc[-1] * np.sqrt(sizes[-1] / np.array(sizes)),
        "k:",
        label=r"$n^{-1/2}$",
    )
    axes[0, 0].set(xscale="log", yscale="log", ylabel="root mean squared error")
    axes[0, 0].set_xticks(sizes, sizes)
    axes[0, 0].set_xticks([], minor=True)
    axes[0, 0].legend(frameon=False)
    return table.set_index("nodes"), figure


@jax.jit
@partial(jax.vmap, in_axes=(0, None, None, None))
def _one_step_ratios(key: jax.Array, width: Any, effect: Any, weights: Any) -> jax.Array:
    net, att, truth = _simulate(key, 2, "gaussian", width, effect)
    alone = lsjm.fit_pgd(net, dim=2, **PAPER, **STOP)
    after = jax.lax.map(
        lambda x: lsjm.one_step_update(alone, net, att, weight=x, **PAPER).positions, weights
    )
    return lsjm.gram_error(after, truth) / lsjm.gram_error(alone.positions, truth)


def theorem_2(settings: Settings) -> Result:
    """The error after one step with attributes, as a share of the network-only error."""
    weights = 2.0 ** np.arange(-6, 5)
    panels = {
        "density 0.30": {f"q = {width}": (width, USUAL_EFFECT) for width in (2, 5, 20, 100)},
        "q = 5": {f"mean effect −{effect}": (5, effect) for effect in (0.25, 0.75, 1.25)},
    }
    rows, (figure, axes) = [], grid(1, 2, (4.5, 3.6))
    for ax, (title, cases) in zip(axes[0], panels.items()):
        for name, case in cases.items():
            ratios = _one_step_ratios(settings.keys, *case, weights)
            rows += [
                {"panel": title, "case": name, "λ": x} | summarize(y)
                for x, y in zip(weights, ratios.T)
            ]
        draw_lines(ax, pd.DataFrame(rows).query("panel == @title"), "λ", "case")
        ax.set(xscale="log", title=title, ylabel="error after / before")
        ax.legend(frameon=False, fontsize=8)
    table = pd.DataFrame(rows)
    return table.loc[table.groupby(["panel", "case"], sort=False)["mean"].idxmin()].set_index(
        ["panel", "case"]
    ), figure
