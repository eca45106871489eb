"""Limited-memory BFGS, preconditioned by each node's own block of the Hessian."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from lsjm.inference.driver import Report
from lsjm.inference.objective import Objective, cancelling_terms, refresh_metric
from lsjm.inference.result import Fit, Info
from lsjm.model.linalg import matmul
from lsjm.model.pytree import pytree

RESOLUTION = 1e-4
"""The smallest gain that the slopes can resolve, as a share of the loss's rounding error."""
MEMORY = 8
LONGEST_MOVE = 3.0
"""No parameter moves further than this in a step. All are on the scale of a logit."""


class History(NamedTuple):
    """Recent steps s and changes of gradient y, in a ring, for the compact form of L-BFGS.

    `inverse` inverts the matrix of `s_i · y_j` for i no later than j. With it the usual two loops
    over the history become five matrix products (Byrd, Nocedal and Schnabel, 1994).
    """

    moves: Float[Array, "memory size"]
    changes: Float[Array, "memory size"]
    products: Float[Array, " memory"]
    inverse: Float[Array, "memory memory"]
    stored: Array

    def remember(self, move: Array, change: Array, usable: Array) -> "History":
        slot = self.stored % MEMORY
        # An unusable pair leaves an empty slot, which the products then ignore.
        move, change = jnp.where(usable, move, 0), jnp.where(usable, change, 0)
        moves = self.moves.at[slot].set(move)
        overlaps, new = matmul(moves, change), jnp.arange(MEMORY) == slot
        kept = jnp.where(new | new[:, None], 0, self.inverse)
        column = (new - jnp.sum(kept * overlaps, 1)) / overlaps[slot]
        return History(
            moves,
            self.changes.at[slot].set(change),
            jnp.where(new, overlaps, self.products),
            jnp.where(new & usable, column[:, None], kept),
            self.stored + usable,
        )


class State(NamedTuple):
    parameters: Any
    loss: Array
    gradient: Float[Array, " size"]
    move: Float[Array, " size"]
    metric: Any
    history: History
    gain: Array
    """A running mean of what recent steps gained."""


@pytree
class Lbfgs:
    """Each pass evaluates one point, and either moves there or shortens the move.

    It stops when steps gain less than `tolerance` for each node, or than rounding lets it see.
    """

    objective: Objective
    tolerance: Float[Array, ""]

    def start(self, key: Array, attempt: Array) -> State:
        parameters = self.objective.initial(key, attempt)
        zeros = jnp.zeros_like(ravel_pytree(parameters)[0])
        ring, small = jnp.zeros((MEMORY, zeros.size)), jnp.zeros((MEMORY, MEMORY))
        history = History(ring, ring, small[0], small, jnp.zeros((), int))
        metric = self.objective.blank_metric(parameters)
        return State(
            parameters, jnp.full((), jnp.inf, float), zeros, zeros, metric, history, jnp.zeros(())
        )

    def step(self, state: State, index: Array) -> tuple[State, Report]:
        point, unravel = ravel_pytree(state.parameters)
        loss, gradient = jax.value_and_grad(self.objective.loss)(unravel(point + state.move))
        gradient = ravel_pytree(gradient)[0]
        before, after = jnp.sum(state.gradient * state.move), jnp.sum(gradient * state.move)

        # A large sum cannot resolve a small change, but the slopes at the two ends can.
        size = jnp.minimum(jnp.abs(loss), jnp.abs(state.loss)) + cancelling_terms(self.objective)
        noise = 30 * jnp.finfo(point.dtype).eps * size
        blurred = jnp.abs(loss - state.loss) <= jnp.where(-before <= noise, 30 * noise, noise)
        first = state.loss == jnp.inf
        rise = jnp.where(blurred & ~first, (before + after) / 2, loss - state.loss)
        accepted = ((rise <= 1e-4 * before) & jnp.isfinite(loss + after)) | first

        change = gradient - state.gradient
        usable = (after - before > -1e-6 * before) & jnp.isfinite(loss + after) & ~first
        # Curvature met far out in an exponential tail says nothing about the way ahead.
        usable &= accepted | (after < -1000 * before)
        history = state.history.remember(state.move, change, usable)
        parameters = unravel(jnp.where(accepted, point + state.move, point))
        gradient = jnp.where(accepted, gradient, state.gradient)
        metric = refresh_metric(self.objective, parameters, state.metric, index)
        precondition = self.objective.preconditioner(metric, parameters, unravel(gradient))

        def scaled(vector: Array) -> Array:
            return ravel_pytree(precondition(unravel(vector)))[0]

        stretch = jnp.where(usable, (after - before) / jnp.sum(change * scaled(change)), 0.5)
        weights = matmul(history.inverse, matmul(history.moves, gradient))
        direction = stretch * scaled(gradient - matmul(weights, history.changes))
        rest = history.products * weights - matmul(history.changes, direction)
        direction += matmul(matmul(rest, history.inverse), history.moves)

        # After a miss the history knows the overshoot too, so only the length needs a limit.
        limit = jnp.where(accepted, LONGEST_MOVE, 0.4 * jnp.max(jnp.abs(state.move)))
        move = -direction * jnp.minimum(1, limit / jnp.maximum(jnp.max(jnp.abs(direction)), 1e-30))
        hope = -jnp.sum(gradient * move)
        gained = jnp.where(accepted & ~first, -rise, hope)
        gain = jnp.where(first, hope, jnp.minimum(0.5 * state.gain + 0.5 * gained, 30 * hope))
        tracked = jnp.where(blurred & ~first, state.loss + rise, loss)
        loss = jnp.where(accepted, tracked, state.loss)
        # A misled history can make steps tiny, so the plain metric must agree that little is left.
        left = jnp.maximum(hope, 0.02 * jnp.sum(gradient * scaled(gradient)))
        slack = jnp.maximum(gain, left) / jnp.maximum(
            self.tolerance * self.objective.n_nodes, noise * RESOLUTION
        )
        state = State(parameters, loss, gradient, move, metric, history, gain)
        return state, Report(jnp.where(jnp.isnan(hope), jnp.nan, loss), slack, accepted & ~first)

    def finish(self, state: State, info: Info) -> Fit:
        return self.objective.result(state.parameters, info)
