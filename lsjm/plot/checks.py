"""Convergence, validation curves and goodness of fit."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lsjm.analysis.access import check_fit
from lsjm.analysis.goodness import GoodnessOfFit
from lsjm.analysis.validation import Selection
from lsjm.inference.result import Fit
from lsjm.plot.style import COLORS, GREY, axes, panels
from lsjm.report.summary import OBJECTIVES


def convergence(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """The objective after each step or, for posterior draws, each chain's log-density."""
    check_fit(fit)
    if fit.info is None or fit.info.trace is None:
        raise ValueError(f"{fit.method} keeps no trace to draw.")
    traces, ax = np.atleast_2d(fit.info.trace), axes(ax, (5.0, 3.2))
    if fit.has_draws:
        for number, trace in enumerate(traces):
            ax.plot(trace, color=COLORS[number % len(COLORS)], linewidth=0.4, alpha=0.7)
        ax.set(xlabel="draw", ylabel="log-density")
        return ax
    trace = traces[0, : max(int(fit.info.steps), 1)]
    ax.plot(np.arange(1, len(trace) + 1), trace, color=COLORS[0])
    ax.set(xlabel="step", ylabel=OBJECTIVES.get(fit.method, "bound"))
    # The first few steps would otherwise flatten the rest.
    later = trace[len(trace) // 20 :]
    if (margin := 0.1 * np.ptp(later)) > 0:
        ax.set_ylim(later.min() - margin, later.max() + margin)
    return ax


def validation(selection: Selection, *, score: str | None = None, ax: Axes | None = None) -> Axes:
    """A score, with standard errors, for each value that `select_dim` or `select_weight` tried."""
    scores, ax = selection.scores.sort_index(), axes(ax, (4.5, 3.2))
    names = [name for name in ("log_loss", "rmse", "misclassification", "auc") if name in scores]
    score = score or names[0]
    if score not in names:
        raise ValueError(f"score must be one of {names}, not {score!r}.")
    ax.errorbar(
        scores.index, scores[score], scores[f"{score}_se"], fmt="o-", color=COLORS[0], capsize=2
    )
    ax.axvline(selection.best, color=GREY, linestyle=":")
    ax.set(xlabel=scores.index.name, ylabel=f"held-out {score.replace('_', ' ')}")
    ax.set_title(f"baseline {scores[f'baseline_{score}'].iloc[0]:.3f}", loc="right", size=8)
    ax.xaxis.set_major_locator(MaxNLocator(integer=scores.index.dtype.kind == "i"))
    return ax


def goodness_of_fit(result: GoodnessOfFit, *, ax: Any = None) -> np.ndarray:
    """A panel for each statistic: the observed counts over the simulations' 95% band."""
    frame = result.to_frame()
    row = panels(ax, len(frame.index.unique(0)), (3.2, 3.0))
    for panel, (name, table) in zip(row, frame.groupby(level=0, sort=False)):
        table = table.droplevel(0)
        finite = table[np.isfinite(table.index)]
        band = {"color": COLORS[4], "alpha": 0.5, "linewidth": 0, "label": "simulated, 95%"}
        panel.fill_between(finite.index, finite["lower"], finite["upper"], **band)
        panel.plot(finite.index, finite["mean"], color=COLORS[0], linewidth=1)
        size = 3 if len(finite) < 60 else 1.5
        panel.plot(finite.index, finite["observed"], "o", color="black", ms=size, label="observed")
        panel.set(
            xlabel=name,
            ylabel={"shared partners": "edges", "path length": "pairs"}.get(name, "nodes"),
        )
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        if len(finite) > 100:
            panel.set(xscale="symlog", yscale="symlog", xlim=(0, None), ylim=(0, None))
        if len(finite) < len(table):
            apart = table.iloc[-1]
            note = "no path: {observed:,.0f} ({lower:,.0f} to {upper:,.0f})".format(**apart)
            panel.set_title(note, size=8, loc="right")
    row[0].legend(frameon=False, fontsize=8)
    return row
