"""Work on long arrays in pieces that fit the cache, on every core."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

PIECE = 2**18


def in_threads(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """`map`, for functions that spend their time in NumPy or pandas and so run side by side."""
    if len(items) <= 1:
        return list(map(function, items))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        try:
            return list(pool.map(function, items))
        finally:
            pool.shutdown(cancel_futures=True)


def in_pieces(function: Callable[[slice], Any], length: int) -> list[Any]:
    """`function` of each of the slices that `range(length)` is cut into. There is at least one."""
    starts = range(0, max(length, 1), PIECE)
    return in_threads(function, [slice(start, min(start + PIECE, length)) for start in starts])
