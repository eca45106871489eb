"""Gollini and Murphy's results on one network."""

import os
from pathlib import Path

import jax
import numpy as np
import pandas as pd

import lsjm
from paper_replication.common import COLORS, Result, Settings, fitted_auc, grid


def link_curves(settings: Settings) -> Result:
    """The probability of a link against distance, plain and squared."""
    distances, (figure, axes) = np.linspace(0, 4, 81), grid(1, 1, (5, 3.4))
    curves = {}
    for color, intercept in zip(COLORS, (0.0, 2.0)):
        for style, geometry in (("--", "distance"), ("-", "squared_distance")):
            line = lsjm.Fit(
                distances[:, None], (lsjm.NetworkParameters(intercept, geometry=geometry),)
            )
            name = f"{geometry.replace('_', ' ')}, α = {intercept:g}"
            curves[name] = np.asarray(lsjm.predict_links(line))[0, 1:]
            axes[0, 0].plot(distances[1:], curves[name], style, color=color, label=name)
    axes[0, 0].set(xlabel="distance", ylabel="probability of a link")
    axes[0, 0].legend(frameon=False)
    return pd.DataFrame(curves, pd.Index(distances[1:], name="distance")), figure


def monks(settings: Settings) -> Result:
    """The monks by the variational fit, and by MCMC with each distance."""
    (net, att), (figure, axes) = lsjm.datasets.monks(), grid(1, 3, (5, 4))
    fits = {"variational, squared distance": lsjm.fit_lsm(net)}
    for geometry in ("squared_distance", "distance"):
        name = f"MCMC, {geometry.replace('_', ' ')}"
        fits[name] = lsjm.sample_posterior(jax.random.key(0), net, geometry=geometry)
    rows = {}
    for ax, (name, fit) in zip(axes[0], fits.items()):
        lsjm.plot.positions(fit, net, att, color="group", ax=ax).set_title(name)
        rows[name] = {**fit.to_frame(0).loc["intercept"], "auc": fitted_auc(fit, net)}
    return pd.DataFrame(rows).T, figure


def with_attributes(settings: Settings) -> Result:
    """Friendship among Lazega's lawyers, alone and merged with their attributes."""
    if not os.environ.get("LSJM_DATA"):
        raise FileNotFoundError(
            "put lazega/friendship.csv and lazega/nodes.csv in a folder, and name it in LSJM_DATA"
        )
    folder = Path(os.environ["LSJM_DATA"]) / "lazega"
    att = lsjm.attributes(folder / "nodes.csv")
    net, (figure, axes) = lsjm.network(folder / "friendship.csv", nodes=att), grid(2, 3, (4.6, 3.8))
    fits = {"LSM": lsjm.fit_lsm(net), "LSJM": lsjm.fit_lsjm(net, att)}
    for row, (name, fit) in zip(axes, fits.items()):
        lsjm.plot.positions(fit, net, att, color="office", ax=row[0]).set_title(name)
        lsjm.plot.roc(fit, net, label=name, ax=row[1])
        lsjm.plot.probabilities(fit, net, ax=row[2])
    return pd.DataFrame({"auc": {name: fitted_auc(fit, net) for name, fit in fits.items()}}), figure
