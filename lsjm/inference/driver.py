"""The one loop that drives every iterative estimator."""

import dataclasses
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from lsjm.inference.result import Fit, Info, Status


class Report(NamedTuple):
    """What a step tells the driver: the loss now, and whether there is nothing left to gain."""

    loss: Float[Array, ""]
    done: Bool[Array, ""]


class Solver(Protocol):
    """An algorithm together with its data, as a pytree."""

    def start(self, key: Array, attempt: Array) -> Any: ...

    def step(self, state: Any, index: Array) -> tuple[Any, Report]: ...

    def finish(self, state: Any, info: Info) -> Fit: ...


class Plan(NamedTuple):
    """The static part of a run. `build(*arguments)` makes the solver."""

    build: Callable[..., Solver]
    max_steps: int
    starts: int = 1


class Loop(NamedTuple):
    state: Any
    steps: Int[Array, ""]
    report: Report
    trace: Float[Array, " max_steps"]

    @property
    def running(self) -> Array:
        return ~self.report.done & jnp.isfinite(self.report.loss)


def _begin(solver: Solver, key: Array, attempt: Array, max_steps: int) -> Loop:
    state = solver.start(key, attempt)
    report = Report(jnp.zeros(()), jnp.array(False))
    return Loop(state, jnp.array(0), report, jnp.full(max(max_steps, 1), jnp.nan))


def _advance(solver: Solver, loop: Loop, until: Array | int) -> Loop:
    def step(loop: Loop) -> Loop:
        state, report = solver.step(loop.state, loop.steps)
        return Loop(state, loop.steps + 1, report, loop.trace.at[loop.steps].set(report.loss))

    return jax.lax.while_loop(lambda loop: loop.running & (loop.steps < until), step, loop)


def _end(solver: Solver, loop: Loop) -> Fit:
    status = jnp.where(loop.report.done, int(Status.CONVERGED), int(Status.MAX_STEPS))
    fit = solver.finish(loop.state, Info(status, loop.steps, loop.report.loss, loop.trace))
    finite = jnp.isfinite(fit.info.objective) & jnp.isfinite(fit.positions).all()
    status = jnp.where(finite, fit.info.status, int(Status.NOT_FINITE))
    return dataclasses.replace(fit, info=fit.info._replace(status=status))


def _better(best: Loop, new: Loop) -> Loop:
    wins = (new.report.loss < best.report.loss) | jnp.isnan(best.report.loss)
    return jax.tree.map(partial(jnp.where, wins), new, best)


@partial(jax.jit, static_argnums=0)
def solve(plan: Plan, arguments: Any, key: Array) -> Fit:
    """Run a solver from each start until it is done, and keep the lowest loss.

    Under `vmap` on a CPU the members of a batch run in turn, each for its own number of steps.
    In lockstep they would all wait for the slowest, and run both sides of every branch.
    """

    def run(arguments: Any, key: Array) -> Fit:
        solver = plan.build(*arguments)

        def attempt(number: Array) -> Loop:
            return _advance(solver, _begin(solver, key, number, plan.max_steps), plan.max_steps)

        if plan.starts == 1:
            return _end(solver, attempt(jnp.array(0)))
        loops = jax.lax.map(attempt, jnp.arange(plan.starts))
        best = jnp.argmin(jnp.nan_to_num(loops.report.loss, nan=jnp.inf))
        return _end(solver, jax.tree.map(lambda leaf: leaf[best], loops))

    in_turn = jax.default_backend() == "cpu"
    return (jax.custom_batching.sequential_vmap(run) if in_turn else run)(arguments, key)


@partial(jax.jit, static_argnums=0)
def _build(plan: Plan, arguments: Any) -> Solver:
    return plan.build(*arguments)


_jitted_begin = jax.jit(_begin, static_argnums=3)
_jitted_advance = jax.jit(_advance, donate_argnums=1)
_jitted_better = jax.jit(_better)
_jitted_end = jax.jit(_end)


def solve_in_stages(plan: Plan, arguments: Any, key: Array, notify: Callable[[int], Any]) -> Fit:
    """`solve`, coming back to Python about twice a second to report the steps just taken.

    That keeps a long fit open to interrupts without callbacks, which defeat the compile cache.
    """
    solver, best = _build(plan, arguments), None
    for attempt in range(plan.starts):
        loop, steps, stride = _jitted_begin(solver, key, attempt, plan.max_steps), 0, 1
        while steps < plan.max_steps and (steps == 0 or loop.running):
            began = time.perf_counter()
            loop = _jitted_advance(solver, loop, min(steps + stride, plan.max_steps))
            notify(int(loop.steps) - steps)
            steps = int(loop.steps)
            # Hosts that share a fit must agree on the stages, so they cannot go by their clocks.
            quick = time.perf_counter() - began < 0.25 and jax.process_count() == 1
            stride *= 2 if quick else 1
        best = loop if best is None else _jitted_better(best, loop)
    return _jitted_end(solver, best)
