"""A fit's numbers as labelled data frames."""

from typing import Any

import numpy as np
import pandas as pd

from lsjm.analysis.access import check_fit, column_nodes, summarized
from lsjm.data.filling import own_numbers
from lsjm.data.layout import in_own_unit
from lsjm.inference.result import Fit
from lsjm.model.cells import check_dense_size
from lsjm.model.families import CATEGORICAL
from lsjm.model.parameters import AttributeParameters, response_columns
from lsjm.model.views import Attributes, spell_out
from lsjm.report.summary import estimates


def node_index(labels: Any, name: Any = "node") -> pd.Index:
    return pd.Index(list(labels), name=name, tupleize_cols=False)


def _numbered(prefix: str, matrix: Any) -> dict[str, np.ndarray]:
    return {f"{prefix}{k}": column for k, column in enumerate(np.asarray(matrix).T, 1)}


def response_names(table: AttributeParameters) -> list[Any]:
    """Column names, with `column=level` for each indicator of a categorical column."""
    names: list[Any] = []
    for number, name in enumerate(spell_out(table.column_labels, len(table.kinds))):
        kind = table.kinds[number]
        levels = [*((table.levels and table.levels[number]) or ()), *range(kind.levels)]
        names += (
            [f"{name}={x}" for x in levels[: kind.levels]] if kind.name == CATEGORICAL else [name]
        )
    return names


def attribute_frame(table: Attributes) -> pd.DataFrame:
    def column(values: np.ndarray, levels: Any, kind: Any) -> Any:
        codes = np.nan_to_num(values, nan=-1).astype(int)
        return (
            pd.Categorical.from_codes(codes, levels, kind.name == "ordinal") if levels else values
        )

    check_dense_size(table.cells.shape, "The table", "Keep it sparse, as lsjm.attributes did.")
    numbers = dict(enumerate(in_own_unit(table).T))
    if table.origin is not None and table.origin.rows is None:
        numbers |= own_numbers(table)
    columns = map(
        column, numbers.values(), table.levels or [None] * table.n_attributes, table.kinds
    )
    return pd.DataFrame(dict(zip(table.columns, columns)), node_index(table.nodes))


def to_frame(fit: Fit, view: int | None) -> pd.DataFrame:
    check_fit(fit)
    mean = summarized(fit)
    if view is None:
        return _nodes(mean)
    parameters: Any = mean.views[view]
    if isinstance(parameters, AttributeParameters):
        families = [parameters.kinds[k].name for k in response_columns(parameters.kinds)]
        columns: Any = {"family": families, "intercept": np.asarray(parameters.intercepts)}
        index = node_index(response_names(parameters), "attribute")
        return pd.DataFrame(columns | _numbered("loading", parameters.loadings.T), index)
    if parameters.column_positions is not None:
        columns = _numbered("z", parameters.column_positions)
        effects = parameters.receiver_effects
        columns["effect"] = 0.0 if effects is None else np.asarray(effects)
        return pd.DataFrame(columns, node_index(column_nodes(fit, view)))
    table = pd.DataFrame(estimates(fit, view), columns=["term", "estimate", "standard_error"])
    return table.set_index("term")


def _nodes(fit: Fit) -> pd.DataFrame:
    columns = _numbered("z", fit.positions)
    if fit.covariances is not None:
        columns |= _numbered("sd", np.sqrt(np.diagonal(fit.covariances, axis1=1, axis2=2)))
    for number, view in enumerate(fit.views):
        directed = getattr(view, "directed", False)
        fields = ("sender_effects", "receiver_effects") if directed else ("node_effects",)
        for field in fields:
            if (values := getattr(view, field)) is not None:
                columns[f"{field[:-1]}_view{number}"] = np.asarray(values)
    if fit.memberships is not None:
        memberships = np.asarray(fit.memberships)
        columns["cluster"] = memberships.argmax(1)
        columns |= {f"membership{k}": column for k, column in enumerate(memberships.T)}
    return pd.DataFrame(columns, node_index(fit.nodes))
