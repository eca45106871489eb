"""Merging Gaussian posteriors that share one prior (Gollini and Murphy, 2016)."""

from collections.abc import Sequence

import jax.numpy as jnp
from jaxtyping import Array, Float

from lsjm.model.linalg import apply, invert, matmul
from lsjm.model.parameters import Gaussians


def merge(posteriors: Sequence[Gaussians], prior_variance: Float[Array, ""] | float) -> Gaussians:
    """The product of the posteriors, with the prior counted once. NaN if that is not a Gaussian."""
    precisions = [invert(posterior.covariances)[0] for posterior in posteriors]
    surplus = (len(posteriors) - 1) / prior_variance * jnp.eye(precisions[0].shape[-1])
    covariances = invert(sum(precisions, -surplus))[0]
    pulls = sum(apply(precision, each.means) for precision, each in zip(precisions, posteriors))
    return Gaussians(apply(covariances, pulls), covariances)  # type: ignore[arg-type]


def source_posterior(
    merged: Gaussians, slope: Gaussians, prior_variance: Float[Array, ""] | float
) -> Gaussians:
    """One source's own posterior, from the slope of its expected log-likelihood at `merged`.

    Posteriors fitted apart differ by a rotation. These share the merged one's axes, and merging
    them is a natural-gradient step on the joint bound.
    """
    n_nodes, dim = merged.means.shape
    information = -(slope.covariances + slope.covariances.T) / n_nodes
    covariance = invert(jnp.eye(dim) / prior_variance + information)[0]
    return Gaussians(
        matmul(matmul(merged.means, information) + slope.means, covariance), covariance
    )
