"""What the scripts share."""

from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

import lsjm

Result = tuple[pd.DataFrame, Figure]
COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")


class Settings(NamedTuple):
    quick: bool
    mice: int

    @property
    def keys(self) -> jax.Array:
        """One for each replication."""
        return jax.random.split(jax.random.key(0), 2 if self.quick else 30)


def grid(rows: int, columns: int, size: tuple[float, float] = (3.8, 3.3)) -> tuple[Figure, Any]:
    figsize = size[0] * columns, size[1] * rows
    return pyplot.subplots(rows, columns, figsize=figsize, squeeze=False, layout="constrained")


def summarize(values: Any) -> dict[str, float]:
    """The mean over the replications, and its standard error."""
    values = pd.Series(np.asarray(values, float))
    return {"mean": values.mean(skipna=False), "se": values.sem()}


def draw_lines(ax: Any, table: pd.DataFrame, x: str, by: str = "estimator") -> None:
    for number, (name, line) in enumerate(table.groupby(by, sort=False)):
        color = "black" if name == "lsjm.fit" else COLORS[number % len(COLORS)]
        style = "o--" if name == "lsjm.fit" else "o-"
        ax.errorbar(line[x], line["mean"], line["se"], fmt=style, ms=3, color=color, label=name)
    ax.set_xlabel(x)


def fitted_auc(fit: lsjm.Fit, net: lsjm.Network, view: int = 0) -> float:
    ties, chances = np.asarray(net.to_array()), np.asarray(lsjm.predict_links(fit, view=view))
    return roc_auc_score(ties[~np.isnan(ties)], chances[~np.isnan(ties)])
