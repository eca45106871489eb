"""Compiling with no more effort than a problem can pay back, and keeping only recent code."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from lsjm.model.pytree import is_traced

FULL, LIGHT, LEAST = range(3)
"""On a CPU, LIGHT compiles in half the time and LEAST in a quarter, for slower long loops."""

KEPT = 16
"""Compiled versions of each function. A fit's takes hundreds of the 65,530 memory maps that Linux
allows a process, and running out of those is a crash."""

_SIMPLE_LOOPS = {"xla_cpu_use_fusion_emitters": False}
_OPTIONS: dict[int, dict[str, Any]] = {
    LIGHT: {"xla_backend_optimization_level": 1} | _SIMPLE_LOOPS,
    LEAST: {"xla_backend_optimization_level": 0} | _SIMPLE_LOOPS,
}


def under_trace() -> bool:
    """Whether JAX is staging code, even if our own arguments are constants."""
    return is_traced(_nothing(np.float32(0)))


_nothing = jax.jit(lambda x: x)


@functools.cache
def _options(effort: int) -> dict[str, Any]:
    """XLA's options come and go between releases, so those that it refuses are left out."""
    accepted = {}
    for name, value in _OPTIONS[effort].items():
        try:
            _nothing.lower(np.float32(0)).compile({name: value})
            accepted[name] = value
        except jax.errors.JaxRuntimeError:
            continue
    return accepted


def tiered_jit(
    effort: Callable[..., int] = lambda *_: FULL, static_argnums: Any = (), donate_argnums: Any = ()
) -> Callable[[Any], Any]:
    """`jax.jit`, with as much optimisation as `effort(*arguments)` asks for."""
    static = np.ravel(static_argnums).tolist()

    def decorate(function: Any) -> Any:
        @functools.lru_cache(KEPT)
        def version(level: int, signature: Any) -> Any:
            # JAX frees a function's code with the function, so each signature gets its own.
            own = functools.wraps(function)(lambda *arguments: function(*arguments))
            return jax.jit(
                own,
                static_argnums=static_argnums,
                donate_argnums=donate_argnums,
                compiler_options=_options(level) if level else None,
            )

        @functools.wraps(function)
        def call(*arguments: Any) -> Any:
            level = effort(*arguments) if jax.default_backend() == "cpu" else FULL
            # Only the outermost jit can have options.
            nested = level and (is_traced(arguments) or under_trace())
            leaves, structure = jax.tree.flatten(
                [x for k, x in enumerate(arguments) if k not in static]
            )
            signature = structure, *map(np.shape, leaves), *(arguments[k] for k in static)
            return version(FULL if nested else level, signature)(*arguments)

        return call

    return decorate


def by_size(size: int, least: int, light: int) -> int:
    """The effort for a problem, given the largest sizes at which LEAST and LIGHT will do."""
    return LEAST if size <= least else LIGHT if size <= light else FULL


def by_fit(*arguments: Any) -> int:
    """The effort for one pass over the results of the fit among the arguments."""
    size = next(each.positions.size for each in arguments if hasattr(each, "positions"))
    return LEAST if size <= 512 else FULL
