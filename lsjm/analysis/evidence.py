"""Gathering, for a few rows at a time, all that bears on their attributes."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse

from lsjm.analysis.access import summarized
from lsjm.analysis.attributes import response_moments
from lsjm.data.layout import coordinates, to_scipy
from lsjm.inference.dependence import Evidence, by_family
from lsjm.inference.result import Fit
from lsjm.model.cells import Dense
from lsjm.model.families import CATEGORICAL
from lsjm.model.linalg import einsum
from lsjm.model.parameters import response_columns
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


@partial(jax.jit, static_argnums=1)
def _latent(fit: Fit, view: int, values: Any, seen: Any, counts: Any) -> Any:
    """Predictors with each observed cell's own pull taken out, by one Newton step."""
    table: Any = fit.views[view]
    eta, variance = response_moments(fit, view)
    if variance is None:
        network: Any = fit.views[0]
        covariances = fit.covariances if fit.covariances is not None else network.variances and network.variances.positions
        variance = 0 if covariances is None else einsum("cm,icd,dm->im", table.loadings, covariances, table.loadings)
    mean, curvature = (by_family(name, table.kinds, eta, table.shape) for name in ("mean", "curvature"))
    slope = jax.jvp(lambda x: by_family("mean", table.kinds, x, table.shape), (eta,), (jnp.ones_like(eta),))[1]
    precision = jnp.where(slope > 1e-20, curvature / slope, 1)
    variance += 1 / (counts * curvature.mean(0) + 1)
    pull = variance * precision * (values - mean) / jnp.maximum(1 - variance * curvature, 0.2)
    return eta - seen * pull, mean, seen * precision


class Gatherer:
    """A table, its nodes' neighbours and a fit, ready to give `Evidence` for any rows."""

    def __init__(self, fit: Fit, view: int, table: Attributes, networks: Sequence[Network]) -> None:
        self.fit, self.view = summarized(fit), view
        self.values, self.missing, self.present = _responses(table)
        self.counts = self.present.sum() - self.missing.sum(0)
        self.means = (self.values.sum(0) / np.maximum(self.counts, 1)).astype(np.float32)
        squares = (self.values * self.values).sum(0) / np.maximum(self.counts, 1)
        spreads = np.sqrt(np.maximum(squares - self.means**2, 0))
        self.scales = np.maximum(2 * spreads, 1).astype(np.float32)
        self.inputs = np.sort(np.argsort(-spreads / self.scales, kind="stable")[:MOST_INPUTS])
        columns = response_columns(table.kinds)
        self.allowed = columns[self.inputs, None] != columns
        self.ties = _neighbours(networks, table.n_nodes)
        self.shares = 1 / np.maximum(self.ties.sum(1), 1)
        self.sums = [self.ties @ part for part in (self.values, self.missing, self.present * np.float32(1))]
        self.rarity = (1 / np.sqrt(self.means * (1 - self.means) + .02)).astype(np.float32)

    def __call__(self, rows: np.ndarray) -> tuple[Evidence, np.ndarray, Any]:
        """The evidence, the rows' values, and their weights, which are zero where unobserved."""
        own = [_dense(part[rows]) for part in (self.values, self.missing, self.present)]
        values, seen = own[0], own[2][:, None] - own[1]
        some = dataclasses.replace(self.fit.take(rows), labels=None)
        eta, expected, weights = map(np.asarray, _latent(some, self.view, values, seen, self.counts))
        # Two steps away, each go-between counts for less the more ties it has.
        onward = self.ties[rows] * self.shares
        back = onward @ np.ones(len(self.shares), np.float32) if False else (onward * self.ties[rows]).sum(1)
        near = [_dense(part[rows]) for part in self.sums]
        far = [_dense(onward @ part) - (mine.T * back).T for part, mine in zip(self.sums, own)]
        clues, linear = [eta - np.asarray(some.views[self.view].intercepts)], []
        for totals, lacking, counts in (near, far):
            counts = np.maximum(counts[:, None] - lacking, 0)
            excess = (totals - counts * self.means) / (counts + 1)
            linear.append(excess / self.scales)
            floor = np.abs(self.means) / 4 + 1e-3
            clues += [2 * linear[-1], np.arcsinh((excess + self.means) / floor) - np.arcsinh(self.means / floor)]
        direct = (np.where(seen > 0, values, expected) - self.means) / self.scales
        evidence = Evidence(eta, np.stack(clues), direct[:, self.inputs], linear[0][:, self.inputs])
        return evidence, values, weights
