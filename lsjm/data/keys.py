"""What users pass as `key`: a JAX key, an integer seed, or None for a fixed one."""

import numbers
from typing import Any

import jax
import numpy as np
from jaxtyping import Array


def as_key(key: Any) -> Array:
    """A typed key."""
    if key is None:
        return jax.random.wrap_key_data(jax.device_put(np.zeros(2, np.uint32)), impl="threefry2x32")
    if isinstance(key, numbers.Integral):
        return jax.random.key(int(key))
    if not hasattr(key, "dtype"):
        raise TypeError(f"Expected a key such as jax.random.key(0), not {type(key).__name__}.")
    is_typed = jax.dtypes.issubdtype(key.dtype, jax.dtypes.prng_key)
    return key if is_typed else jax.random.wrap_key_data(key)


def host_generator(key: Any) -> np.random.Generator:
    """NumPy's generator, for work on the host. A seed goes to it as it is."""
    is_seed = isinstance(key, numbers.Integral)
    return np.random.default_rng(key if is_seed else np.asarray(jax.random.key_data(as_key(key))))
