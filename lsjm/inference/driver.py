"""The one loop that drives every iterative estimator."""

import dataclasses
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from lsjm.inference.compiling import FULL, tiered_jit
from lsjm.inference.result import Fit, Info, Status


class Report(NamedTuple):
    """What a step tells the driver. `slack` is what it gained, in multiples of its tolerance."""

    loss: Float[Array, ""]
    slack: Float[Array, ""]
    moved: Array | bool = True
    """False if it only looked at the start, or tried a point and turned back. That is no step."""


class Solver(Protocol):
    """An algorithm together with its data, as a pytree."""

    def start(self, key: Array, attempt: Array) -> Any: ...

    def step(self, state: Any, index: Array) -> tuple[Any, Report]: ...

    def finish(self, state: Any, info: Info) -> Fit: ...


class Plan(NamedTuple):
    """The static part of a run. `build(*arguments)` makes the solver."""

    build: Any
    max_steps: int
    starts: int = 1
    effort: int = FULL
    trial_slack: float = 1.0
    """Rival starts are compared while steps still gain this many times the tolerance."""


class Loop(NamedTuple):
    state: Any
    steps: Int[Array, ""]
    report: Report
    trace: Float[Array, " max_steps"]

    def running(self, slack: Array | float) -> Array:
        return ~(self.report.slack <= slack) & jnp.isfinite(self.report.loss)


def _begin(solver: Solver, key: Array, attempt: Array, max_steps: int) -> Loop:
    report = Report(jnp.zeros(()), jnp.full((), jnp.inf, float), jnp.array(True))
    trace = jnp.full(max(max_steps, 1), jnp.nan, float)
    return Loop(solver.start(key, attempt), jnp.zeros((), int), report, trace)


def _advance(solver: Solver, loop: Loop, until: Array | int, slack: Array | float) -> Loop:
    def step(loop: Loop) -> Loop:
        state, report = solver.step(loop.state, loop.steps)
        steps = loop.steps + report.moved
        return Loop(state, steps, report, loop.trace.at[jnp.maximum(steps - 1, 0)].set(report.loss))

    return jax.lax.while_loop(lambda loop: loop.running(slack) & (loop.steps < until), step, loop)


def _end(solver: Solver, loop: Loop) -> Fit:
    status = jnp.where(loop.report.slack <= 1, int(Status.CONVERGED), int(Status.MAX_STEPS))
    fit = solver.finish(loop.state, Info(status, loop.steps, loop.report.loss, loop.trace))
    finite = jnp.isfinite(fit.info.objective) & jnp.isfinite(fit.positions).all()
    status = jnp.where(finite, fit.info.status, int(Status.NOT_FINITE))
    return dataclasses.replace(fit, info=fit.info._replace(status=status))


def final_state(solver: Solver, key: Array, max_steps: int) -> Any:
    """Where a solver stops, for a problem whose result is not a fit."""
    return _advance(
        solver, _begin(solver, key, jnp.zeros((), int), max_steps), max_steps, 1.0
    ).state


def _better(best: Loop, new: Loop, forced: Array | bool) -> Loop:
    wins = (new.report.loss < best.report.loss) | jnp.isnan(best.report.loss)
    return jax.tree.map(partial(jnp.where, wins | forced), new, best)


@tiered_jit(lambda plan, *_: plan.effort, static_argnums=0)
def solve(plan: Plan, arguments: Any, key: Array) -> Fit:
    """Run a solver from each start until it is done, and keep the lowest loss.

    Under `vmap` on a CPU the members of a batch run in turn, each for its own number of steps.
    In lockstep they would all wait for the slowest, and run both sides of every branch.
    """

    def run(arguments: Any, key: Array) -> Fit:
        solver = plan.build(*arguments)

        begin = jax.jit(partial(_begin, max_steps=plan.max_steps))
        if plan.starts == 1:
            return _end(solver, _advance(solver, begin(solver, key, 0), plan.max_steps, 1.0))

        def attempt(number: Array, best: Loop) -> Loop:
            # The last round resumes the best start, so that the step is compiled only once.
            last = number == plan.starts
            loop = jax.lax.cond(last, lambda: best, lambda: begin(solver, key, number))
            loop = _advance(solver, loop, plan.max_steps, jnp.where(last, 1.0, plan.trial_slack))
            return _better(best, loop, last | (number == 0))

        shapes = begin.eval_shape(solver, key, jnp.zeros((), int))
        blank = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)
        return _end(solver, jax.lax.fori_loop(0, plan.starts + 1, attempt, blank))

    in_turn = jax.default_backend() == "cpu"
    return (jax.custom_batching.sequential_vmap(run) if in_turn else run)(arguments, key)


@tiered_jit(static_argnums=0)
def _build(plan: Plan, arguments: Any) -> Solver:
    return plan.build(*arguments)


_jitted_begin = tiered_jit(static_argnums=3)(_begin)
_jitted_advance = tiered_jit(donate_argnums=1)(_advance)
_jitted_better = tiered_jit()(_better)
_jitted_end = tiered_jit()(_end)


def solve_in_stages(plan: Plan, arguments: Any, key: Array, notify: Callable[[int], Any]) -> Fit:
    """`solve`, coming back to Python about twice a second to report the steps just taken.

    That keeps a long fit open to interrupts without callbacks, which defeat the compile cache.
    """
    solver = _build(plan, arguments)

    def advance(loop: Loop, slack: float) -> Loop:
        steps, stride = int(loop.steps), 1
        while (
            steps < plan.max_steps
            and not float(loop.report.slack) <= slack
            and math.isfinite(loop.report.loss)
        ):
            began = time.perf_counter()
            loop = _jitted_advance(solver, loop, min(steps + stride, plan.max_steps), slack)
            notify(int(loop.steps) - steps)
            steps = int(loop.steps)
            # Hosts that share a fit must agree on the stages, so they cannot go by their clocks.
            quick = time.perf_counter() - began < 0.25 and jax.process_count() == 1
            stride *= 2 if quick else 1
        return loop

    best = _jitted_begin(solver, key, 0, plan.max_steps)
    for attempt in range(1, plan.starts):
        rival = advance(_jitted_begin(solver, key, attempt, plan.max_steps), plan.trial_slack)
        best = _jitted_better(advance(best, plan.trial_slack), rival, False)
    return _jitted_end(solver, advance(best, 1.0))
