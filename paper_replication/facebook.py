"""Zhang, Xu and Zhu's real data: eight Facebook ego networks."""

import warnings
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.metrics import roc_auc_score
from tqdm import tqdm

import lsjm
from paper_replication.common import Result, Settings, draw_lines, grid, summarize

PUBLISHED = {
    "network only": (0.840, 0.865, 0.856, 0.867, 0.852, 0.832, 0.809, 0.812),
    "joint": (0.884, 0.873, 0.901, 0.871, 0.905, 0.850, 0.836, 0.854),
    "MICE": (0.707, 0.739, 0.780, 0.693, 0.738, 0.586, 0.621, 0.698),
}


@jax.jit
@partial(jax.vmap, in_axes=(None, 0))
def _latent_predictions(net: lsjm.Network, values: jax.Array) -> dict[str, jax.Array]:
    att = lsjm.attributes(values, families="bernoulli")
    mle = jax.vmap(
        lambda weight: lsjm.predict_attributes(lsjm.fit_mle(net, att, dim=6, weight=weight))
    )
    alone, joint = mle(jnp.array([0.0, 2.0]))
    return {
        "network only": alone,
        "joint": joint,
        "lsjm.fit": lsjm.predict_attributes(lsjm.fit(net, att)),
    }


def _mice(values: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        return IterativeImputer(max_iter=5, random_state=0).fit_transform(values.astype(float))


def _column_auc(whole: np.ndarray, hidden: np.ndarray, guess: np.ndarray) -> float:
    columns = [(y[at], p[at]) for y, at, p in zip(whole.T, hidden.T, guess.T)]
    return np.mean(
        [
            (np.sign(p[y == 1, None] - p[y == 0]).mean() + 1) / 2
            for y, p in columns
            if 0 < y.sum() < len(y)
        ]
    )


def table_1(settings: Settings) -> Result:
    """AUC for 5% of the attribute cells, pooled and averaged over columns."""
    rows = []
    circles = list(enumerate(lsjm.datasets.CIRCLES, 1))[-1 if settings.quick else 0 :]
    for circle, ego in tqdm(circles, leave=False):
        net, att = lsjm.datasets.facebook(ego)
        whole = np.asarray(att.to_array())
        hidden = np.array([jax.random.bernoulli(key, 0.05, whole.shape) for key in settings.keys])
        given = np.where(hidden, np.nan, whole)
        guesses: dict[str, Any] = _latent_predictions(lsjm.network(net.to_array()), given)
        guesses["column means"] = np.nanmean(given, 1, keepdims=True) + 0 * whole
        guesses["MICE"] = [_mice(values) for values in given[: settings.mice]]
        for name in (*PUBLISHED, "column means", "lsjm.fit"):
            runs = list(zip(hidden, np.asarray(guesses[name])))
            row = summarize([roc_auc_score(whole[at], guess[at]) for at, guess in runs])
            row["published"] = PUBLISHED[name][circle - 1] if name in PUBLISHED else np.nan
            row["by column"] = summarize([_column_auc(whole, *run) for run in runs])["mean"]
            rows.append({"circle": circle, "estimator": name} | row)
    table, (figure, axes) = pd.DataFrame(rows), grid(1, 1, (7, 4))
    draw_lines(axes[0, 0], table, "circle")
    paper = table.query("estimator == 'joint'")
    axes[0, 0].plot(
        paper["circle"], paper["published"], "x", color="#E69F00", label="joint, published"
    )
    axes[0, 0].set_ylabel("AUC")
    figure.legend(loc="outside right upper", frameon=False)
    return table.set_index(["estimator", "circle"]).sort_index(), figure


def figure_4(settings: Settings) -> Result:
    """Circle 1: the network, its attributes, and their column means."""
    net, att = lsjm.datasets.facebook(0)
    values, (figure, axes) = np.asarray(att.to_array()), grid(1, 3)
    lsjm.plot.positions(lsjm.fit_lsm(net), net, ax=axes[0, 0])
    axes[0, 1].imshow(values, cmap="Greys", aspect="auto", interpolation="nearest")
    axes[0, 1].set(xlabel="attribute", ylabel="node")
    axes[0, 2].hist(values.mean(0), 20, color="#0072B2")
    axes[0, 2].set(xlabel="column mean", ylabel="attributes")
    density = 2 * net.n_edges / (net.n_nodes * (net.n_nodes - 1))
    figures = {"ours": (net.n_nodes, att.n_attributes, density), "published": (347, 56, 0.042)}
    return pd.DataFrame(figures, ["nodes", "attributes", "density"]), figure
