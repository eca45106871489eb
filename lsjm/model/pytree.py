"""Frozen dataclasses that JAX transformations can see through."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar, dataclass_transform

import jax

T = TypeVar("T")


def static(**options: Any) -> Any:
    """A field that is part of the structure: a change compiles again."""
    return dataclasses.field(metadata={"role": "static"}, **options)


def transient() -> Any:
    """A field that JAX does not see, and that is None after any transformation."""
    return dataclasses.field(metadata={"role": "transient"}, default=None)


@dataclass_transform(frozen_default=True)
def pytree(cls: type[T]) -> type[T]:
    """Make a class a frozen dataclass whose unmarked fields are pytree children."""
    made: Any = dataclasses.dataclass(frozen=True, eq=False, repr="__repr__" not in vars(cls))(cls)
    roles = [
        [field.name for field in dataclasses.fields(made) if field.metadata.get("role") == role]
        for role in (None, "static", "transient")
    ]
    return jax.tree_util.register_dataclass(made, *roles)


replace: Callable[..., Any] = dataclasses.replace
"""A copy with some fields changed, for code that handles several kinds of pytree alike."""


def is_traced(tree: Any) -> bool:
    """Whether any leaf is abstract, as it is under `jit`, `vmap` or `grad`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))
