"""Fitted probabilities against the ties."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.cluster.hierarchy import leaves_list, linkage

from lsjm.analysis.access import column_nodes, network_number, summarized
from lsjm.analysis.likelihood import matched_views
from lsjm.analysis.links import at_cells, jitted_expected_ties
from lsjm.analysis.scores import auc, roc_curve
from lsjm.analysis.validation import Validation
from lsjm.data.keys import host_generator
from lsjm.data.splits import observed_cells
from lsjm.inference.result import Fit
from lsjm.model.views import Network
from lsjm.plot.style import COLORS, GREY, axes, text

MOST_ROWS = 600
"""The probability matrix of a larger network shows a random sample of its nodes."""


def _scored(result: Fit | Validation, net: Network | None, view: int) -> tuple[Any, Any, Any]:
    """Whether each pair has a tie, its prediction, and how many pairs it stands for."""
    if isinstance(result, Validation):
        cells = result.predictions
        cells = cells[cells["view"] == (view or cells["view"].min())]
        if cells.empty:
            raise ValueError(f"Nothing was held out of view {view}. Choose another with view=.")
        return (
            cells["value"].to_numpy() > 0,
            cells["predicted"].to_numpy(),
            cells["weight"].to_numpy(),
        )
    if net is None:
        raise TypeError("Pass the network too, or a result of cross_validate in place of the fit.")
    view = network_number(result, view)
    (rows, columns, values), weights = observed_cells(
        *matched_views(result, (net,), view), host_generator(0)
    )  # type: ignore[call-arg]
    return (
        values > 0,
        np.asarray(at_cells(jitted_expected_ties, result, view, rows, columns)),
        weights,
    )


def roc(
    fit: Fit | Validation,
    net: Network | None = None,
    *,
    view: int = 0,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The ROC curve of a fit on a network's ties, or of the held-out data of `cross_validate`."""
    scored, ax = _scored(fit, net, view), axes(ax, (4.2, 4.0))
    false, true = roc_curve(*scored)
    if np.isnan(false + true).any():
        raise ValueError("An ROC curve needs pairs with a tie and pairs without one.")
    kept = np.unique(np.searchsorted(false + true, np.linspace(0, 2, 2000)).clip(max=len(true) - 1))
    if not ax.lines:
        ax.plot([0, 1], [0, 1], ":", color=GREY)
    name = f"{text(label or f'view {view}')}: AUC {auc(*scored):.3f}"
    ax.plot(false[kept], true[kept], color=COLORS[(len(ax.lines) - 1) % len(COLORS)], label=name)
    ax.set(xlabel="false positive rate", ylabel="true positive rate", aspect="equal")
    ax.legend(frameon=False, loc="lower right", fontsize=8)
    return ax


def probabilities(
    fit: Fit | Validation, net: Network | None = None, *, view: int = 0, ax: Axes | None = None
) -> Axes:
    """Box plots of the expected tie for pairs without and with one. Whiskers span 95%."""
    (truth, expected, _), ax = _scored(fit, net, view), axes(ax, (3.4, 4.0))
    style: Any = {"whis": (2.5, 97.5), "showfliers": False, "patch_artist": True, "widths": 0.5}
    groups, names = [expected[~truth], expected[truth]], ["no tie", "tie"]
    drawn = ax.boxplot(groups, tick_labels=names, medianprops={"color": "black"}, **style)
    for box, color in zip(drawn["boxes"], (COLORS[4], COLORS[1])):
        box.set_facecolor(color)
    ax.set_ylabel(
        "fitted probability" if 0 <= expected.min() <= expected.max() <= 1 else "expected tie"
    )
    return ax


def probability_matrix(fit: Fit, *, view: int = 0, ax: Axes | None = None) -> Axes:
    """The matrix of expected ties, with nodes that lie close together side by side."""
    view, mean = network_number(fit, view), summarized(fit)
    second = getattr(mean.views[view], "column_positions", None)

    def ordered(positions: Any) -> np.ndarray:
        chosen = np.random.default_rng(0).permutation(len(positions))[:MOST_ROWS]
        tree = linkage(np.asarray(positions)[chosen], "ward", optimal_ordering=True)
        return chosen[leaves_list(tree)]

    rows = ordered(mean.positions)
    columns = rows if second is None else ordered(second)
    cells = np.repeat(rows, len(columns)), np.tile(columns, len(rows))
    values = np.asarray(at_cells(jitted_expected_ties, fit, view, *cells)).reshape(len(rows), -1)
    ax, top = axes(ax, (5.4, 4.6)), np.nanquantile(values, 0.995)
    image = ax.imshow(values, cmap="cividis", vmax=top, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="expected tie", extend="max")
    for axis, shown, names in (
        (ax.yaxis, rows, fit.nodes),
        (ax.xaxis, columns, column_nodes(fit, view)),
    ):
        named = [text(names[k]) for k in shown] if len(shown) <= 40 else []
        axis.set_ticks(range(len(named)), named, size=7, rotation=90 * (axis is ax.xaxis))
        axis.set_label_text("" if named else f"{len(shown):,} of {len(names):,} nodes")
    return ax
