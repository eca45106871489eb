"""Timing, memory, and running the parts of a benchmark by name."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

REFERENCE_PASS = 0.0203
"""Seconds for `slowdown`'s pass on the machine where the R packages were timed."""


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = jax.block_until_ready(function())
    return time.perf_counter() - start, result


def warm(function: Callable[[], Any], repeats: int = 5) -> float:
    """The median time of further calls after a first."""
    timed(function)
    return float(np.median([timed(function)[0] for _ in range(repeats)]))


def slowdown() -> float:
    """How much slower this machine is now than the one where the R packages were timed."""
    x, work = np.random.default_rng(0).normal(size=1000), np.empty((1000, 1000))
    seconds = warm(lambda: np.logaddexp(0.0, np.add.outer(x, x, out=work), out=work).sum(), 41)
    return seconds / REFERENCE_PASS


def peak_gb() -> float:
    """This process's peak memory, on Linux. `getrusage` would count its parent's too."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e9


def in_new_process(module: str, call: str) -> Any:
    """The value of `call`, an expression in `module`, where nothing is compiled yet."""
    code = f"import json; from {module} import *; print(json.dumps({call}))"
    return json.loads(run_python(code)[1].splitlines()[-1])


def run_python(code: str) -> tuple[float, str]:
    options: Any = {"stdout": subprocess.PIPE, "text": True, "check": True}
    return timed(lambda: subprocess.run([sys.executable, "-c", code], **options).stdout)


def report(name: str, **figures: Any) -> None:
    shown = (
        f"{key} {x:.4g}" if isinstance(x, float) else f"{key} {x}" for key, x in figures.items()
    )
    print(f"{name:<34}", "   ".join(shown), flush=True)


def main(*parts: Callable[[], None]) -> None:
    """Run the parts named on the command line, or all of them."""
    known = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"Unknown part {min(unknown)!r}. The parts are: {' '.join(known)}")
    for name in sys.argv[1:] or known:
        print(f"\n# {known[name].__doc__}", flush=True)
        known[name]()
