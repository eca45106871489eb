"""Colours, axes and text, alike in every figure."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000")
"""Okabe and Ito's palette, which readers with any common colour blindness can tell apart."""
MARKERS = "os^Dv"
GREY = "#999999"


def axes(ax: Axes | None, size: tuple[float, float] = (5.0, 4.0)) -> Axes:
    return panels(None, 1, size)[0] if ax is None else ax


def panels(given: Any, count: int, size: tuple[float, float]) -> Any:
    """The given axes as a flat array, or a new row of them."""
    if given is not None:
        if np.size(given) != count:
            raise ValueError(f"This figure needs {count} axes, and ax= has {np.size(given)}.")
        return np.ravel(given)
    figsize = size[0] * count, size[1]
    row = pyplot.subplots(1, count, figsize=figsize, squeeze=False, layout="constrained")[1][0]
    for ax in row:
        ax.spines[["top", "right"]].set_visible(False)
    return row


def text(label: Any) -> str:
    """A label that matplotlib will not read as mathematics."""
    return str(label).replace("$", r"\$")


def group_style(number: int) -> dict[str, Any]:
    """Markers take over where the colours run out."""
    marker = MARKERS[number // len(COLORS) % len(MARKERS)]
    return {"color": COLORS[number % len(COLORS)], "marker": marker}


def side_legend(ax: Axes, entries: list[tuple[Any, dict[str, Any]]], title: Any = None) -> None:
    handles = [Line2D([], [], linestyle="", **style) for _, style in entries]
    names, heading = [text(name) for name, _ in entries], None if title is None else text(title)
    place: Any = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": 1 + len(names) // 21}
    legend = ax.legend(
        handles, ["-"] * len(names), title=heading, frameon=False, fontsize=8, **place
    )
    # Set afterwards, since matplotlib leaves out names that start with an underscore.
    for entry, name in zip(legend.get_texts(), names):
        entry.set_text(name)


def name_points(ax: Axes, points: np.ndarray, names: list[Any], extent: float) -> None:
    """Write each name at the nearest spot that is free, with a line to its point if that is far."""
    side = 72 * min(ax.bbox.width, ax.bbox.height) / ax.figure.dpi
    places = points * 0.7 * side / (extent or 1)
    angles = np.tile(np.arange(1, 16, 2) * np.pi / 8, 4)
    radii = np.repeat([6, 13, 22, 32], 8)
    taken = [(*place, 2.5, 2.5) for place in places]
    for point, place, name in zip(points, places, names):
        half = np.array([2.1 * len(str(name)) + 0.5, 3.5])
        offsets = np.column_stack([np.cos(angles), np.sin(angles)]) * (radii[:, None] + half - 3)
        boxes = np.array(taken[-400:])
        clashes = (np.abs((place + offsets)[:, None] - boxes[:, :2]) < half + boxes[:, 2:]).all(2)
        best = int(np.argmin(clashes.sum(1)))
        taken.append((*(place + offsets[best]), *half))
        line = {"arrowstyle": "-", "color": GREY, "lw": 0.4, "shrinkA": 0} if best >= 8 else None
        style: Any = {"size": 7, "ha": "center", "va": "center", "bbox": {"pad": 0, "alpha": 0}}
        ax.annotate(
            text(name), point, offsets[best], textcoords="offset points", arrowprops=line, **style
        )
