"""What an optimiser needs to know about a model."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lsjm.inference.result import Fit, Info
from lsjm.model.blocks import Block
from lsjm.model.cells import Sparse
from lsjm.model.linalg import apply


class Objective:
    """A loss over a pytree of parameters. Subclasses are pytrees that hold their data."""

    @property
    def n_nodes(self) -> int:
        raise NotImplementedError

    def initial(self, key: Array, attempt: Array) -> Any:
        """Parameters to start from. Attempt 0 is the best guess, and later ones explore."""
        raise NotImplementedError

    def loss(self, parameters: Any) -> Float[Array, ""]:
        raise NotImplementedError

    def metric(self, parameters: Any) -> Any:
        """A rough inverse Hessian for each leaf: a diagonal, or a block for each row."""
        raise NotImplementedError

    def preconditioner(self, metric: Any, parameters: Any, gradient: Any) -> Callable[[Any], Any]:
        """The product with a rough inverse Hessian, which is `metric` unless more is known."""
        return partial(precondition, metric)

    def blank_metric(self, parameters: Any) -> Any:
        """Zeros in the shape of `metric`."""
        return jax.tree.map(jnp.zeros_like, parameters)

    def rates(self, parameters: Any) -> Any:
        """Each leaf's learning rate in a sampled fit, as a multiple of the usual one."""
        return jax.tree.map(lambda _: 1.0, parameters)

    def result(self, parameters: Any, info: Info) -> Fit:
        raise NotImplementedError


def precondition(metric: Any, gradient: Any) -> Any:
    return jax.tree.map(lambda m, g: m * g if m.ndim == g.ndim else apply(m, g), metric, gradient)


def refresh_metric(objective: Objective, parameters: Any, metric: Any, index: Array) -> Any:
    """The metric costs about as much as a step and soon settles, so it is seldom renewed."""
    due = (index % 12 == 0) | (index == 2) | (index == 6)
    return jax.lax.cond(due, lambda: objective.metric(parameters), lambda: metric)


def cancelling_terms(objective: Objective) -> Any:
    """For large counts, the terms that cancel in the loss are far larger than it is."""
    parts = jax.tree.leaves(objective, is_leaf=lambda node: isinstance(node, Block))
    return sum(
        x.family.cancelling(x.statistics, x.count).sum() for x in parts if isinstance(x, Block)
    )


def _is_sparse(node: Any) -> bool:
    return isinstance(node, Sparse)


def is_sampled(tree: Any) -> bool:
    """Whether any matrix in a pytree is marked to have its sums estimated from a sample."""
    return any(_is_sparse(x) and x.partners > 0 for x in jax.tree.leaves(tree, is_leaf=_is_sparse))


def resample(tree: Any, key: Array) -> Any:
    """The same pytree, with a fresh sample for each sampled matrix in it."""
    nodes, structure = jax.tree.flatten(tree, is_leaf=_is_sparse)
    for number, node in enumerate(nodes):
        if _is_sparse(node) and node.sampler is not None:
            sampler = node.sampler._replace(key=jax.random.fold_in(key, number))
            nodes[number] = dataclasses.replace(node, sampler=sampler)
    return jax.tree.unflatten(structure, nodes)
