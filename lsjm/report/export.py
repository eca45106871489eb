"""Posterior draws in ArviZ's format."""

from typing import Any

import numpy as np

from lsjm.analysis.access import column_nodes
from lsjm.inference.result import Fit
from lsjm.model.parameters import NetworkParameters
from lsjm.model.views import spell_out
from lsjm.report.frames import node_index, response_names


def to_arviz(fit: Fit) -> Any:
    if not fit.has_draws or fit.info.diagnostics is None:
        raise ValueError(f"Only draws can be exported, and {fit.method} gives none.")
    try:
        import arviz
    except ImportError as error:
        raise ImportError("The export needs ArviZ. Run: pip install arviz") from error

    posterior, dims = {"positions": np.asarray(fit.positions)}, {"positions": ["node", "dimension"]}
    axes: dict[str, list[str]]
    coords: Any = {"node": fit.nodes, "dimension": range(1, fit.dim + 1)}
    for number, view in enumerate(fit.views):
        column, term = f"view{number}_column", f"view{number}_covariate"
        if isinstance(view, NetworkParameters):
            coords[column] = column_nodes(fit, number)
            if view.coefficients is not None:
                coords[term] = spell_out(view.covariate_names, view.coefficients.shape[-1])
            axes = {
                "intercept": [],
                "coefficients": [term],
                "sender_effects": ["node"],
            }
            axes |= {"receiver_effects": [column], "column_positions": [column, "dimension"]}
        else:
            coords[column] = response_names(view)
            axes = {"intercepts": [column], "loadings": ["dimension", column]}
        for field, names in [*axes.items(), ("shape", list[str]())]:
            if (values := getattr(view, field)) is not None and values.size:
                posterior[f"view{number}_{field}"] = np.asarray(values)
                dims[f"view{number}_{field}"] = names
    used = {name for names in dims.values() for name in names}
    coords = {name: node_index(coords[name]).to_numpy() for name in used}
    stats = {"diverging": np.asarray(fit.info.diagnostics.diverging)}
    groups: Any = {"posterior": posterior, "sample_stats": stats}
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(**groups, coords=coords, dims=dims)
    return arviz.from_dict(groups, coords=coords, dims=dims)
