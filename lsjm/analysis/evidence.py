"""Gathering, for a few rows at a time, all that bears on their attributes."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
import scipy.sparse

from lsjm.analysis.access import position_covariances, summarized
from lsjm.analysis.attributes import response_moments, shape_of
from lsjm.data.layout import floats, to_scipy
from lsjm.estimators.shell import bare
from lsjm.inference.compiling import by_fit, tiered_jit
from lsjm.inference.dependence import Evidence
from lsjm.inference.result import Fit
from lsjm.model.blocks import by_family
from lsjm.model.cells import Dense
from lsjm.model.families import CATEGORICAL
from lsjm.model.linalg import einsum
from lsjm.model.parameters import response_columns, takes_node_effect
from lsjm.model.views import Attributes, Network

MOST_INPUTS = 256
"""A wide table's responses are regressed on this many of them, the ones that vary most."""


def _dense(matrix: Any) -> np.ndarray:
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, np.float32)


def _responses(table: Attributes) -> tuple[Any, Any, np.ndarray]:
    """Values with zeros where unobserved, the unobserved cells, and which rows are there at all."""
    if not isinstance(table.cells, Dense):
        return *to_scipy(table.cells), np.asarray(table.cells.has_row)
    columns = response_columns(table.kinds)
    values = np.asarray(table.cells.values)[:, columns]
    missing = np.isnan(values)
    indicator = np.array([kind.name == CATEGORICAL for kind in table.kinds])[columns]
    level = np.arange(len(columns)) - np.searchsorted(columns, columns)
    values = np.where(indicator, values == level, np.nan_to_num(values))
    return values, scipy.sparse.csr_array(missing, dtype=np.float32), np.ones(len(values), bool)


def _neighbours(networks: Sequence[Network], n_nodes: int) -> Any:
    """Who is tied to whom, either way, in any of the networks."""
    ties = scipy.sparse.csr_array((n_nodes, n_nodes), dtype=np.float32)
    for network in networks:
        if not network.two_mode:
            one = (to_scipy(network.cells)[0] > 0).astype(np.float32)
            ties += one if network.symmetric else (one + one.T) / 2
    return ties


@tiered_jit(by_fit, static_argnums=1)
def _latent(fit: Fit, view: int, values: Any, seen: Any, counts: Any) -> Any:
    """Predictors without each observed cell's own pull, expected values, and the cells' weights."""
    table: Any = fit.views[view]
    (eta, variance), shape = response_moments(fit, view), shape_of(table)
    if variance is None:
        known = position_covariances(fit)
        variance = einsum("cm,icd,dm->im", table.loadings, known, table.loadings)
    mean = by_family(table.kinds, lambda f, x, s: f.mean(x, s), eta, shape)
    curvature = by_family(table.kinds, lambda f, x, s: f.curvature(x, s), eta, shape)
    weights = seen / by_family(table.kinds, lambda f, x, s: f.dispersion(s) + 0 * x, eta, shape)
    # One Newton step undoes what the cell did to its node's position and its column's intercept.
    variance += 1 / (counts * curvature.mean(0) + 1)
    pull = variance * weights * (values - mean) / jnp.maximum(1 - variance * curvature, 0.2)
    return eta - pull, mean, weights


class Gatherer:
    """A table, its nodes' neighbours and a fit, ready to give `Evidence` for any rows."""

    def __init__(self, fit: Fit, view: int, table: Attributes, networks: Sequence[Network]) -> None:
        self.fit, self.view = bare(summarized(fit)), view
        self.values, self.missing, self.present = _responses(table)
        share = getattr(table.cells, "zero_share", None)
        self.zero_share = 1.0 if share is None else float(share)
        self.counts = self.present.sum() - self.missing.sum(0)
        self.means = _dense(self.values.sum(0) / np.maximum(self.counts, 1))
        squares = (self.values * self.values).sum(0) / np.maximum(self.counts, 1)
        spreads = np.sqrt(np.maximum(squares - self.means**2, 0))
        self.scales = _dense(np.maximum(2 * spreads, 1))
        self.inputs = np.sort(np.argsort(-spreads / self.scales, kind="stable")[:MOST_INPUTS])
        columns = response_columns(table.kinds)
        from_others = columns[self.inputs, None] != columns
        self.allowed = np.concatenate([from_others, np.ones_like(from_others)])
        self.is_amount = np.array([takes_node_effect(kind) for kind in table.kinds])[columns]
        table_parameters: Any = self.fit.views[view]
        self.intercepts = np.asarray(table_parameters.intercepts)
        self.ties = _neighbours(networks, table.n_nodes)

    def __call__(self, rows: np.ndarray) -> tuple[Evidence, np.ndarray, np.ndarray]:
        """The evidence, the rows' values, and their weights, which are zero where unobserved."""
        values = _dense(self.values[rows])
        seen = self.present[rows, None] - _dense(self.missing[rows])
        some = dataclasses.replace(self.fit.take(rows), labels=None, covariates=None)
        eta, expected, weights = map(
            np.asarray, _latent(some, self.view, values, seen, self.counts)
        )
        weights = np.where(values == 0, self.zero_share * weights, weights)
        filled = np.where(seen > 0, values, expected)

        ties = self.ties[rows]
        counts = _dense(ties @ self.present)[:, None] - _dense(ties @ self.missing)
        excess = (_dense(ties @ self.values) - counts * self.means) / (counts + 1)
        # For a rare binary column this is a log-ratio of rates, and for a real one nearly linear.
        floor = np.where(self.is_amount, self.means / 4 + 1e-3, self.scales)
        nearby = np.arcsinh((self.means + excess) / floor) - np.arcsinh(self.means / floor)

        amounts, usual = filled * self.is_amount, self.means * self.is_amount
        elsewhere = (1 + amounts.sum(1, keepdims=True) - amounts) / (1 + usual.sum() - usual)
        clues = (
            eta - self.intercepts,
            nearby,
            np.log(elsewhere) * self.is_amount,
        )
        inputs = [(part / self.scales)[:, self.inputs] for part in (filled - self.means, excess)]
        return Evidence(*map(floats, (eta, np.stack(clues), np.hstack(inputs)))), values, weights
