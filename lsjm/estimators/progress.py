"""Progress bars."""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any

_inside_a_task = contextvars.ContextVar("inside_a_task", default=False)


@contextlib.contextmanager
def progress_bar(progress: bool | None, total: int | None, unit: str = "step") -> Iterator[Any]:
    """A bar that shows at once if `progress`, after three seconds if None, and never if False.

    The parts of a task, such as the fits of a validation, show no bars of their own unless asked.
    """
    from tqdm import tqdm

    hidden = _inside_a_task.get() if progress is None else not progress
    outside = _inside_a_task.set(True)
    try:
        delay = 0 if progress else 3
        with tqdm(total=total, unit=unit, delay=delay, disable=hidden, leave=False) as bar:
            yield bar
    finally:
        _inside_a_task.reset(outside)
