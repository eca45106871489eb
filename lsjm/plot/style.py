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
