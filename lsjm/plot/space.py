"""Pictures of the latent space."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection

from lsjm.analysis.access import check_fit, column_nodes, summarized
from lsjm.data.join import check_views, match, match_columns
from lsjm.data.labels import find, locate
from lsjm.data.layout import to_scipy
from lsjm.inference.result import Fit
from lsjm.model.parameters import AttributeParameters, NetworkParameters
from lsjm.model.views import Attributes, Network, View, spell_out
from lsjm.plot.style import COLORS, GREY, axes, group_style, name_points, panels, side_legend, text
from lsjm.report.frames import response_names

MOST_EDGES = 30_000
MOST_LOADINGS = 12
MOST_GROUPS = 40


def positions(
    fit: Fit,
    *views: View,
    color: Any = None,
    labels: Any = None,
    ellipses: bool | None = None,
    loadings: bool = False,
    dims: tuple[int, int] = (0, 1),
    ax: Axes | None = None,
) -> Axes:
    """Draw the nodes in two of the dimensions.

    Args:
        fit: any estimator's. Draws are shown by their means.
        views: networks, whose edges are drawn, and tables, which `color` may name a column of.
            Of more than 30,000 edges, a random sample is drawn, and of a full matrix of real
            values, those above the mean.
        color: an attribute's name, "cluster", a mapping from nodes or a value for each node. An
            attribute whose table is not among `views` is shown as the fit predicts it.
        labels: True, False or the nodes to name. By default, up to 40 nodes are named.
        ellipses: show each position's 95% region. By default, for up to 80 nodes.
        loadings: draw arrows for the attributes that load most.
        dims: which two dimensions, counted from 0. If only one is in use, the node effects take
            the place of the second.

    Example:
        >>> import lsjm
        >>> net, att = lsjm.datasets.karate()
        >>> positions(lsjm.fit_lsjm(net, att), net, att, color="club").get_xlabel()
        'dimension 1'
    """
    check_fit(fit)
    fit = summarized(fit)
    if views:
        check_views(views)
    matched = [match(view, fit.labels, fit.n_nodes) for view in views]
    points, count = _project(fit.positions, dims), fit.n_nodes
    effects = getattr(fit.views[0], "sender_effects", None)
    on_a_line = tuple(dims) == (0, 1) and fit.dims_in_use < 2 and effects is not None
    if on_a_line:
        points[:, 1], ellipses = effects, False
    values, title = _colouring(fit, [v for v in matched if isinstance(v, Attributes)], color)
    ax, size = axes(ax, (6.0, 4.8)), float(np.clip(2500 / count**0.75, 1.2, 55))
    second_sets = [
        (column_nodes(fit, k), _project(second, dims))
        for k, view in enumerate(fit.views)
        if (second := getattr(view, "column_positions", None)) is not None
    ]
    for _, others in second_sets:
        _scatter(
            ax, others, size, marker="s", facecolors="none", edgecolors="black", linewidths=0.6
        )
    for network in (view for view in matched if isinstance(view, Network)):
        others = points
        if network.two_mode:
            if not second_sets:
                raise ValueError("This network is two-mode, and none of the fit's is.")
            shared = [(find(network.column_nodes, names) >= 0).sum() for names, _ in second_sets]
            names, others = second_sets.pop(int(np.argmax(shared)))
            network = match_columns(network, names)
        _draw_edges(ax, network, points, others)
    colors = _draw_nodes(ax, points, size, values, title)
    if ellipses and fit.covariances is None:
        raise ValueError(f"{fit.method} gives no covariances to draw. Use lsjm.fit.")
    if fit.covariances is not None and (count <= 80 if ellipses is None else ellipses):
        _draw_ellipses(ax, points, fit.covariances, dims, colors)
    if labels is None or isinstance(labels, bool):
        labels = fit.nodes if (count <= 40 if labels is None else labels) else ()
    if len(labels):
        named = locate(list(labels), fit.nodes)
        name_points(ax, points[named], [fit.nodes[row] for row in named], np.ptp(points, 0).max())
    if loadings:
        _draw_loadings(ax, fit, dims, np.abs(points).max())
    _finish(ax, dims)
    if on_a_line:
        ax.set(ylabel="node effect", aspect="auto")
    return ax


def views(
    fit: Fit, *networks: Network, dims: tuple[int, int] = (0, 1), ax: Any = None
) -> np.ndarray:
    """A panel for each view of `fit_lsjm`: arrows from the merged positions to that view's own.

    `networks`, in the fit's order, add their edges.
    """
    check_fit(fit)
    if any(view.posterior is None for view in fit.views):
        raise ValueError(
            "Only a result of fit_lsjm, as it returns it, has a posterior for each view."
        )
    row, merged, given = (
        panels(ax, len(fit.views), (3.8, 3.8)),
        _project(fit.positions, dims),
        iter(networks),
    )
    size = float(np.clip(900 / fit.n_nodes**0.75, 1, 25))
    for number, (panel, view) in enumerate(zip(row, fit.views)):
        assert view.posterior is not None
        own, color = _project(view.posterior.means, dims), COLORS[number % len(COLORS)]
        if isinstance(view, NetworkParameters) and (network := next(given, None)) is not None:
            _draw_edges(panel, match(network, fit.labels, fit.n_nodes), merged, merged)
        panel.add_collection(
            LineCollection(list(np.stack([merged, own], 1)), colors=color, linewidths=0.9)
        )
        panel.scatter(*merged.T, size, "black", linewidths=0, zorder=3, label="merged")
        panel.scatter(*own.T, size, color, linewidths=0, zorder=3, label="this view")
        panel.legend(frameon=False, fontsize=8, handletextpad=0)
        _finish(panel, dims).set_title(f"view {number}")
    return row


def _project(values: Any, dims: Sequence[int]) -> np.ndarray:
    """Two columns. A fit with one dimension is drawn on a line."""
    values = np.asarray(values)
    if len(dims) != 2 or not all(0 <= dim < max(values.shape[1], 2) for dim in dims):
        raise ValueError(f"dims must be two numbers from 0 to {values.shape[1] - 1}, not {dims}.")
    return np.pad(values, ((0, 0), (0, 1)))[:, list(dims)]


def _scatter(ax: Axes, points: np.ndarray, *size_and_color: Any, **style: Any) -> Any:
    return ax.scatter(points[:, 0], points[:, 1], *size_and_color, **style)


def _finish(ax: Axes, dims: Sequence[int]) -> Axes:
    ax.set(xlabel=f"dimension {dims[0] + 1}", ylabel=f"dimension {dims[1] + 1}")
    ax.set_aspect("equal", "datalim")
    ax.autoscale_view()
    return ax


def _colouring(fit: Fit, tables: list[Attributes], color: Any) -> tuple[pd.Series | None, Any]:
    """A value for each node, and the legend's title."""
    if color is None:
        return (None, None) if fit.memberships is None else _colouring(fit, [], "cluster")
    if hasattr(color, "keys"):
        given = pd.Series(color)
        places = find(fit.nodes, given.index)
        if (places < 0).all():
            raise ValueError("color= has none of the nodes' labels. Index it by node.")
        return given.iloc[places].where(places >= 0).reset_index(drop=True), given.name
    if np.ndim(color):
        if len(color) != fit.n_nodes:
            raise ValueError(f"color has {len(color)} values for {fit.n_nodes} nodes.")
        return pd.Series(np.asarray(color)), None
    for table in tables:
        if color in table.columns:
            return table.to_frame()[color], color
    if color == "cluster" and fit.memberships is not None:
        return pd.Series(pd.Categorical(np.argmax(fit.memberships, 1).tolist())), color
    return _predicted(fit, color), f"{color} (fitted)"


def _predicted(fit: Fit, name: Any) -> pd.Series:
    from lsjm.analysis.attributes import predict_attributes, predict_levels

    known: list[Any] = ["cluster"] if fit.memberships is not None else []
    for number, view in enumerate(fit.views):
        if isinstance(view, AttributeParameters):
            columns = spell_out(view.column_labels, len(view.kinds))
            known += columns
            if name in columns and view.levels and view.levels[columns.index(name)]:
                return predict_levels(fit, name, view=number).idxmax(axis=1).astype("category")
            if name in columns:
                return pd.Series(
                    np.asarray(predict_attributes(fit, view=number))[:, columns.index(name)]
                )
    raise ValueError(f"color={name!r} is none of {known[:20]}. Pass the table that holds it too.")


def _draw_nodes(ax: Axes, points: np.ndarray, size: float, values: Any, title: Any) -> Any:
    """Returns each node's colour."""
    many = len(points) > 2000
    common: Any = {"linewidths": 0, "zorder": 3, "alpha": 0.6 if many else 1, "rasterized": many}
    if values is None:
        _scatter(ax, points, size, COLORS[0], **common)
        return COLORS[0]
    whole = (
        values.dtype.kind in "iuf" and values.nunique() <= 8 and (values.dropna() % 1 == 0).all()
    )
    if values.dtype.kind in "iuf" and not whole:
        known = values.notna().to_numpy()
        _scatter(ax, points[~known], size, GREY, **common)
        drawn = _scatter(ax, points[known], size, values[known], cmap="cividis", **common)
        ax.figure.colorbar(drawn, ax=ax, shrink=0.7, label=None if title is None else text(title))
        return GREY
    codes, names = pd.factorize(values.astype("Int64") if whole else values, sort=True)
    if len(names) > MOST_GROUPS:
        raise ValueError(
            f"color has {len(names):,} groups, and at most {MOST_GROUPS} can be told apart."
        )
    entries = [(name, group_style(k)) for k, name in enumerate(names)]
    entries += [("unknown", {"color": GREY, "marker": "o"})] * bool((codes < 0).any())
    colors, markers = (
        np.array([style[key] for _, style in entries])[codes] for key in ("color", "marker")
    )
    for marker in np.unique(markers):
        # Shuffled, so that no group is painted over the others.
        rows = np.random.default_rng(0).permutation(np.flatnonzero(markers == marker))
        _scatter(ax, points[rows], size, colors[rows], marker=marker, **common)
    side_legend(ax, entries, title)
    return colors


def _draw_edges(ax: Axes, network: Network, starts: np.ndarray, ends: np.ndarray) -> None:
    rows, columns = (to_scipy(network.cells)[0] > 0).nonzero()
    chosen = np.flatnonzero(rows < columns) if network.symmetric else np.arange(len(rows))
    chosen = np.random.default_rng(0).permutation(chosen)[:MOST_EDGES]
    lines: Any = np.stack([starts[rows[chosen]], ends[columns[chosen]]], 1)
    alpha = float(np.clip(4 / np.sqrt(len(chosen) + 1), 0.02, 0.45))
    style: Any = {"colors": "#666666", "linewidths": 0.5, "alpha": alpha, "zorder": 1}
    ax.add_collection(LineCollection(lines, rasterized=len(chosen) > 2000, **style))


def _draw_ellipses(ax: Axes, points: np.ndarray, covariances: Any, dims: Any, colors: Any) -> None:
    blocks = np.pad(np.asarray(covariances), ((0, 0), (0, 1), (0, 1)))[:, list(dims)][
        :, :, list(dims)
    ]
    variances, directions = np.linalg.eigh(blocks)
    heights, widths = 2 * np.sqrt(-2 * np.log(0.05) * variances.clip(0)).T
    angles = np.degrees(np.arctan2(directions[:, 1, 1], directions[:, 0, 1]))
    style: Any = {"facecolors": colors, "linewidths": 0, "alpha": min(0.12, 3 / len(points) + 0.02)}
    where: Any = {"units": "xy", "offsets": points, "offset_transform": ax.transData}
    ax.add_collection(EllipseCollection(widths, heights, angles, **where, **style), autolim=False)
    reach = 2.45 * np.sqrt(np.diagonal(blocks, axis1=1, axis2=2))
    ax.update_datalim(np.concatenate([points - reach, points + reach]))


def _draw_loadings(ax: Axes, fit: Fit, dims: Sequence[int], reach: float) -> None:
    tables = [view for view in fit.views if isinstance(view, AttributeParameters)]
    if not tables:
        raise ValueError("loadings=True needs a fit with an attribute table.")
    arrows = np.concatenate([_project(table.loadings.T, dims) for table in tables])
    names = [name for table in tables for name in response_names(table)]
    lengths = np.linalg.norm(arrows, axis=1)
    arrows *= reach / max(lengths.max(), 1e-9)
    shown: list[np.ndarray] = []
    for row in np.argsort(-lengths)[:MOST_LOADINGS]:
        tip = arrows[row]
        if lengths[row] < 0.15 * lengths.max() or any(
            np.hypot(*(tip - x)) < 0.15 * reach for x in shown
        ):
            continue
        shown.append(tip)
        ax.annotate(
            "", tip, (0, 0), arrowprops={"arrowstyle": "->", "color": "black", "lw": 0.8}, zorder=4
        )
        box = {"fc": "white", "ec": "none", "alpha": 0.7, "pad": 0.5}
        ax.text(*tip * 1.08, text(names[row]), size=8, ha="center", va="center", bbox=box, zorder=5)  # type: ignore[call-arg]
        ax.update_datalim([tip * 1.25])
