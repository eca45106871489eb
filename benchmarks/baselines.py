"""What a user could run instead, to score links."""

from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import eigsh


def _row_products(left: Any, right: Any, pairs: np.ndarray) -> np.ndarray:
    return np.asarray((left[pairs[:, 0]] * right[pairs[:, 1]]).sum(1))


def adamic_adar(adjacency: Any, pairs: np.ndarray) -> np.ndarray:
    weights = scipy.sparse.diags_array(1 / np.log(np.maximum(adjacency.sum(1), 2)))
    return _row_products(adjacency @ weights, adjacency, pairs)


def spectral(adjacency: Any, pairs: np.ndarray, dim: int = 16) -> np.ndarray:
    values, vectors = eigsh(adjacency.astype(float), dim, rng=0)
    return _row_products(vectors * values, vectors, pairs)


def neighbour_cosine(adjacency: Any, features: Any, pairs: np.ndarray) -> np.ndarray:
    """The cosine of attributes averaged over each node and its neighbours."""
    features = scipy.sparse.csr_array(features, dtype=float)
    sums = adjacency @ features + features
    sums = (scipy.sparse.diags_array(1 / np.sqrt((sums * sums).sum(1) + 1e-12)) @ sums).tocsr()
    return _row_products(sums, sums, pairs)
