"""A fit in a few lines, for terminals and notebooks."""

import html
from typing import Any

import numpy as np

from lsjm.analysis.access import summarized
from lsjm.inference.result import Fit, Status
from lsjm.model.families import QUASI_POISSON
from lsjm.model.parameters import NetworkParameters
from lsjm.model.pytree import is_traced
from lsjm.model.views import counted, spell_out

OBJECTIVES = {
    "fit_pgd": "loss",
    "fit_mle": "loss",
    "one_step_update": "loss",
    "fit_factor_analysis": "log-likelihood",
    "sample_posterior": "mean log-density",
}


def as_text(fit: Fit) -> str:
    title, rows, shares = _summary(fit)
    width = max((len(name) for name, _ in rows), default=0)
    lines = [title, *(f"  {name:<{width}}  {text}" for name, text in rows)]
    if shares:
        lines.append("  Variance that each dimension adds to each view's predictor")
        lines += ["    " + f"{row[0]:<10}" + "".join(f"{x:>7}" for x in row[1:]) for row in shares]
    return "\n".join(lines)


def as_html(fit: Fit) -> str:
    title, rows, shares = _summary(fit)

    def table(caption: str, body: Any) -> str:
        lines = (
            "<tr>"
            + "".join(f'<td style="text-align:left">{html.escape(cell)}</td>' for cell in row)
            + "</tr>"
            for row in body
        )
        # The classes stop notebooks from typesetting what lies between two dollar signs.
        opening = '<table class="tex2jax_ignore mathjax_ignore">'
        return f"{opening}<caption><b>{html.escape(caption)}</b></caption>{''.join(lines)}</table>"

    extra = table("Variance that each dimension adds to each view's predictor", shares)
    return table(title, rows) + (extra if shares else "")


def _summary(fit: Fit) -> tuple[str, list[tuple[str, str]], list[list[str]]]:
    shape = getattr(fit.positions, "shape", None)
    if is_traced(fit) or shape is None or len(shape) != (4 if fit.has_draws else 2):
        return f"Fit by {fit.method}, with positions of shape {shape}", [], []
    title = f"Fit by {fit.method}: {fit.n_nodes:,} nodes, {fit.dim} dimensions"
    rows = [] if fit.info is None else _run(fit)
    mean = summarized(fit)
    for number, view in enumerate(mean.views):
        if isinstance(view, NetworkParameters):
            rows.append((f"view {number}", _network(view)))
            # The inner-product estimators keep the level in the node effects.
            skipped = view.geometry == "inner_product" and not fit.has_draws
            for name, value, error in estimates(fit, number)[skipped:]:
                rows.append(
                    (f"  {name}", f"{value:.4g}" + ("" if np.isnan(error) else f" ± {error:.2g}"))
                )
        else:
            names = [kind.name for kind in view.kinds]
            counts = (f"{names.count(name):,} {name}" for name in dict.fromkeys(names))
            rows.append((f"view {number}", "attributes: " + ", ".join(counts)))
        if (unobserved := getattr(fit.info, "unobserved", None)) is not None and unobserved[number]:
            is_network = isinstance(view, NetworkParameters)
            hint = " (if they have no ties, list them in nodes=)" if is_network else ""
            rows.append(("  unobserved", counted(int(unobserved[number]), "node") + hint))
    if fit.memberships is not None:
        likeliest = np.asarray(fit.memberships).argmax(1)
        sizes = np.bincount(likeliest, minlength=fit.memberships.shape[1])
        rows.append(
            ("clusters", f"{len(sizes)}, of " + ", ".join(f"{x:,}" for x in sizes) + " nodes")
        )
    if fit.views[0].relevance is None:
        return title, rows, []
    used = int(fit.dims_in_use)
    title = f"Fit by {fit.method}: {fit.n_nodes:,} nodes, {used} of {fit.dim} dimensions in use"
    shown = min(used, 10)
    shares = [["dimension", *map(str, range(1, shown + 1)), *["rest"] * (used > shown)]]
    for number, view in enumerate(fit.views):
        values = np.asarray(view.relevance)
        values = [*values[:shown], *[values[shown:].sum()] * (used > shown)]  # type: ignore[assignment]
        shares.append([f"view {number}", *(f"{value:.2f}" for value in values)])
    return title, rows, shares if used else []


def _run(fit: Fit) -> list[tuple[str, str]]:
    info, status = fit.info, Status(int(fit.info.status))
    ending = "converged" if status == Status.CONVERGED else f"NOT CONVERGED ({status.name})"
    objective = f"{OBJECTIVES.get(fit.method, 'bound')} {float(info.objective):,.1f}"
    if info.diagnostics is None:
        rows = [("status", f"{ending} after {int(info.steps):,} steps, {objective}")]
        return rows + [("pair sums", "edges exact, non-edges sampled" if fit.sampled else "exact")]
    r_hat, least, median, diverging = info.diagnostics
    return [
        ("status", f"{ending}, {diverging.shape[0]} chains of {diverging.shape[1]:,} draws"),
        ("R-hat", f"at most {float(r_hat):.3f}"),
        ("ESS", f"at least {float(least):,.0f}, median {float(median):,.0f}"),
        ("divergences", f"{int(np.sum(diverging)):,}"),
    ]


def _network(view: NetworkParameters) -> str:
    two_mode = view.column_positions is not None
    direction = "two-mode" if two_mode else "directed" if view.directed else "undirected"
    text = f"{direction} {view.kind.name} network, {view.geometry.replace('_', ' ')} geometry"
    if view.distance_share is not None:
        text += f" (κ = {float(view.distance_share):.2f})"
    if view.kind.name == "poisson" and view.shape is not None and view.shape.size:
        text += f", dispersion {float(QUASI_POISSON.dispersion(view.shape)):.3g}"
    return text + ("" if view.threshold is None else f", τ = {float(view.threshold):.3f}")


def estimates(fit: Fit, view: int) -> list[tuple[Any, float, float]]:
    """A network's intercept and coefficients in its own unit, with standard errors or NaN."""
    network: Any = fit.views[view]
    center, scale = float(np.mean(network.center)), float(np.mean(network.scale))
    found: list[tuple[Any, float, float]] = []
    for field, origin in (("intercept", center), ("coefficients", 0.0)):
        if (values := getattr(network, field)) is None:
            continue
        values, variances = np.asarray(values), getattr(network.variances, field, None)
        if fit.has_draws:
            values, variances = values.mean((0, 1)), values.var((0, 1))
        names = [field] if field == "intercept" else spell_out(network.covariate_names, values.size)
        errors = np.sqrt(np.broadcast_to(np.nan if variances is None else variances, values.size))
        found += zip(names, (origin + scale * np.ravel(values)).tolist(), (scale * errors).tolist())
    return found
