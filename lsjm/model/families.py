"""The table of families: how a linear predictor turns into an observed value."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import xlogy
from jaxtyping import Array

Reduce = Callable[[Callable[[Array], Array]], Array]


@jax.custom_jvp
def softplus(x: Array) -> Array:
    """`log(1 + exp(x))`, in half the time of `jax.nn.softplus` on a CPU.

    In float32 the logarithm is the series `log(1 + e) = 2 artanh(e / (2 + e))`, which is exact to
    rounding after seven terms.
    """
    e = jnp.exp(-jnp.abs(x))
    if e.dtype != jnp.float32:
        return jnp.maximum(x, 0) + jnp.log1p(e)
    s = e / (2 + e)
    series: Any = 2 / 13
    for power in (11, 9, 7, 5, 3, 1):
        series = series * (s * s) + 2 / power
    return jnp.maximum(x, 0) + s * series


softplus.defjvp(lambda x, dx: (softplus(x[0]), jax.nn.sigmoid(x[0]) * dx[0]))


def _slope(function: Callable[[Array], Array], x: Array) -> Array:
    return jax.jvp(function, (x,), (jnp.ones_like(x),))[1]


class Family:
    """An exponential family, `log p(y) = (y η − cumulant(η)) / dispersion + base(y)`.

    To add one, subclass this with `cumulant`, `link`, `contains` and `sample`, and put an instance
    in `FAMILIES`. `shape` holds a family's further parameters on its last axis, if it has any.
    """

    support = "finite numbers"
    """What `contains` accepts, for error messages."""
    has_unit = False
    """Whether values have an arbitrary unit and origin, which estimators take out."""

    def cumulant(self, eta: Array, shape: Array) -> Array:
        raise NotImplementedError

    def link(self, total: Array, count: Array) -> Array:
        """A finite predictor whose mean is close to `total / count`."""
        raise NotImplementedError

    def sample(self, key: Array, eta: Array, shape: Array) -> Array:
        raise NotImplementedError

    def contains(self, y: Any) -> Any:
        """Which values can occur, for NumPy and JAX arrays alike."""
        return abs(y) < float("inf")

    def mean(self, eta: Array, shape: Array) -> Array:
        return _slope(lambda x: self.cumulant(x, shape), eta)

    def curvature(self, eta: Array, shape: Array) -> Array:
        """The information that one cell holds about its predictor."""
        return _slope(lambda x: self.mean(x, shape), eta) / self.dispersion(shape)

    def expected_cumulant(self, mean: Array, variance: Array, shape: Array) -> Array:
        """The cumulant's expectation under a Gaussian predictor, or a close upper bound."""
        curvature = self.curvature(mean, shape) * self.dispersion(shape)
        return self.cumulant(mean, shape) + curvature * variance / 2

    def expected_mean(self, mean: Array, variance: Array, shape: Array) -> Array:
        """The expected value under a Gaussian predictor."""
        return _slope(lambda x: self.expected_cumulant(x, variance, shape), mean)

    def dispersion(self, shape: Array) -> Array | float:
        return 1.0

    def statistics(self, reduce: Reduce, count: Array, levels: int) -> Array:
        """What `base` needs of the data. `reduce(f)` sums `f(y)`, which must be zero at zero."""
        return jnp.zeros((*count.shape, 0))

    def base(self, statistics: Array, count: Array, shape: Array) -> Array:
        """The sum of the terms of the log-density that do not involve the predictor."""
        return jnp.zeros_like(count)

    def cancelling(self, statistics: Array, count: Array) -> Array:
        """The size of the terms that cancel in the log-likelihood, and so add to its rounding."""
        return jnp.zeros_like(count)

    def initial_shape(self, statistics: Array) -> Array:
        return jnp.zeros((*statistics.shape[:-1], 0))

    def shape_size(self, levels: int) -> int:
        return 0

    def shape_penalty(self, shape: Array, count: Array) -> Array:
        """A weak prior's negative log-density, which keeps a learned shape finite."""
        return jnp.sum(shape**2) / 200

    def shape_information(self, statistics: Array, count: Array) -> Array:
        """Roughly the curvature of the log-likelihood in the shape."""
        return jnp.zeros((*count.shape, 0))


class Bernoulli(Family):
    """Zeros and ones, with the logit link."""

    support = "0 or 1"

    def cumulant(self, eta: Array, shape: Array) -> Array:
        return softplus(eta)

    def link(self, total: Array, count: Array) -> Array:
        return jnp.log((total + 0.5) / (count - total + 0.5))

    def sample(self, key: Array, eta: Array, shape: Array) -> Array:
        return jax.random.bernoulli(key, jax.nn.sigmoid(eta)).astype(eta.dtype)

    def contains(self, y: Any) -> Any:
        return (y == 0) | (y == 1)

    def expected_cumulant(self, mean: Array, variance: Array, shape: Array) -> Array:
        # Jensen's inequality after taking out a·η holds for any a (Saul and Jordan's bound).
        # This choice of a makes it exact to first order in the variance, and in both tails.
        tilt = jax.nn.sigmoid(mean)
        return tilt**2 * variance / 2 + softplus(mean + (0.5 - tilt) * variance)

    def expected_mean(self, mean: Array, variance: Array, shape: Array) -> Array:
        # Both overstate the pull towards one half: the bound's shift when the variance is large,
        # and the probit approximation's in the tails. The smaller is close everywhere.
        size = jnp.abs(mean)
        tilted = (jax.nn.sigmoid(size) - 0.5) * variance
        probit = size * (1 - jax.lax.rsqrt(1 + jnp.pi / 8 * variance))
        return jax.nn.sigmoid(mean - jnp.sign(mean) * jnp.minimum(tilted, probit))


class Poisson(Family):
    """Counts, with the log link."""

    support = "whole numbers from 0 up"

    def cumulant(self, eta: Array, shape: Array) -> Array:
        # Linear past any real count, so that masked cells and trial steps cannot overflow.
        capped = jnp.minimum(eta, 40.0)
        return jnp.exp(capped) * (1 + (eta - capped))

    def link(self, total: Array, count: Array) -> Array:
        return jnp.log((total + 0.5) / (count + 1))

    def sample(self, key: Array, eta: Array, shape: Array) -> Array:
        return jax.random.poisson(key, jnp.exp(eta)).astype(eta.dtype)

    def contains(self, y: Any) -> Any:
        return (y >= 0) & (y < float("inf")) & (y == y.round())

    def expected_cumulant(self, mean: Array, variance: Array, shape: Array) -> Array:
        return self.cumulant(mean + variance / 2, shape)

    def statistics(self, reduce: Reduce, count: Array, levels: int) -> Array:
        return reduce(lambda y: jnp.where(y > 1, jax.lax.lgamma(y + 1), 0.0))[..., None]

    def base(self, statistics: Array, count: Array, shape: Array) -> Array:
        return -statistics[..., 0]

    def cancelling(self, statistics: Array, count: Array) -> Array:
        return statistics[..., 0]


class QuasiPoisson(Poisson):
    """Counts whose deviance is divided by a learned dispersion, `exp(shape²)`, of at least 1.

    This is Nelder and Pregibon's extended quasi-likelihood. A Poisson count of a million claims
    to be known to a tenth of a percent, which no model of a few dimensions can honour.
    """

    USUAL_DEVIANCE = 1.25
    """The mean deviance of true Poisson counts stays under this, so they keep a dispersion of 1."""
    FLOOR = 1e-4
    """This share of `Σ log y!` is added to the deviance: a thousand times its float32 rounding."""

    def dispersion(self, shape: Array) -> Array:
        return jnp.exp(shape[..., 0] ** 2)

    def statistics(self, reduce: Reduce, count: Array, levels: int) -> Array:
        """`Σ log y!`, `Σ y log y − y`, their difference, and the null model's mean deviance."""

        def remainder(y: Array) -> Array:
            exact = jax.lax.lgamma(y + 1) - xlogy(y, y) + y
            return jnp.where(y > 50, jnp.log(2 * jnp.pi * y + 1) / 2, jnp.where(y > 0, exact, 0))

        total, entropy = reduce(lambda y: y), reduce(lambda y: xlogy(y, y))
        null = 2 * (entropy - xlogy(total, total / jnp.maximum(count, 1))) / jnp.maximum(count, 1)
        saturated, rest = entropy - total, reduce(remainder)
        return jnp.stack([saturated + rest, saturated, rest, null], -1)

    def base(self, statistics: Array, count: Array, shape: Array) -> Array:
        factorials, saturated, constant, _ = jnp.moveaxis(statistics, -1, 0)
        scaled = (saturated + self.FLOOR * factorials) / self.dispersion(shape)
        return -(scaled + constant + self.USUAL_DEVIANCE * count * shape[..., 0] ** 2 / 2)

    def cancelling(self, statistics: Array, count: Array) -> Array:
        return jnp.minimum(statistics[..., 0], count / self.FLOOR)

    def initial_shape(self, statistics: Array) -> Array:
        return jnp.sqrt(jnp.log(jnp.maximum(statistics[..., 3:] / self.USUAL_DEVIANCE, 1.01)))

    def shape_size(self, levels: int) -> int:
        return 1

    def shape_information(self, statistics: Array, count: Array) -> Array:
        return (count[..., None] + 1) * (1 + 2 * self.initial_shape(statistics) ** 2)


class Gaussian(Family):
    """Real values. The shape is the logarithm of the noise variance."""

    has_unit = True

    def cumulant(self, eta: Array, shape: Array) -> Array:
        return eta**2 / 2

    def link(self, total: Array, count: Array) -> Array:
        return total / jnp.maximum(count, 1)

    def sample(self, key: Array, eta: Array, shape: Array) -> Array:
        return eta + jnp.exp(shape[..., 0] / 2) * jax.random.normal(key, eta.shape, eta.dtype)

    def dispersion(self, shape: Array) -> Array:
        return jnp.exp(shape[..., 0])

    def statistics(self, reduce: Reduce, count: Array, levels: int) -> Array:
        return reduce(jnp.square)[..., None]

    def base(self, statistics: Array, count: Array, shape: Array) -> Array:
        squares = statistics[..., 0] / self.dispersion(shape)
        return -(squares + count * (shape[..., 0] + jnp.log(2 * jnp.pi))) / 2

    def initial_shape(self, statistics: Array) -> Array:
        return jnp.zeros_like(statistics)

    def shape_size(self, levels: int) -> int:
        return 1

    def shape_penalty(self, shape: Array, count: Array) -> Array:
        # As if there were one more residual of typical size, and every residual held a little
        # noise. Otherwise one column could take over a dimension and be fitted exactly.
        return jnp.sum((1 + count / 200) / self.dispersion(shape) + shape[..., 0]) / 2

    def shape_information(self, statistics: Array, count: Array) -> Array:
        return (count[..., None] + 1) / 2


class Ordinal(Family):
    """Ranks 0, 1, ..., with adjacent-category logits: `P(k) ∝ exp(k η + shape_k)`."""

    support = Poisson.support
    contains = Poisson.contains

    def _logits(self, eta: Array, shape: Array) -> Array:
        return eta[..., None] * jnp.arange(shape.shape[-1], dtype=eta.dtype) + shape

    def expected_mean(self, mean: Array, variance: Array, shape: Array) -> Array:
        # Quadrature stays between the lowest and the highest rank, which a series need not.
        points, weights = np.polynomial.hermite_e.hermegauss(7)
        means = (self.mean(mean + float(x) * jnp.sqrt(variance), shape) for x in points)
        return sum((float(w) * x for w, x in zip(weights / weights.sum(), means)), 0 * mean)

    def probabilities(self, eta: Array, shape: Array) -> Array:
        return jax.nn.softmax(self._logits(eta, shape))

    def cumulant(self, eta: Array, shape: Array) -> Array:
        return jax.nn.logsumexp(self._logits(eta, shape), axis=-1)

    def link(self, total: Array, count: Array) -> Array:
        return jnp.zeros_like(total)  # The shape holds the frequencies of the levels.

    def sample(self, key: Array, eta: Array, shape: Array) -> Array:
        return jax.random.categorical(key, self._logits(eta, shape)).astype(eta.dtype)

    def statistics(self, reduce: Reduce, count: Array, levels: int) -> Array:
        def tally(level: Array) -> Array:
            return reduce(lambda y: (y == level).astype(y.dtype))

        above = jnp.moveaxis(jax.lax.map(tally, jnp.arange(1, levels)), 0, -1)
        return jnp.concatenate([(count - above.sum(-1))[..., None], above], axis=-1)

    def base(self, statistics: Array, count: Array, shape: Array) -> Array:
        return jnp.sum(statistics * shape, axis=-1)

    def initial_shape(self, statistics: Array) -> Array:
        return jnp.log((statistics + 0.5) / (statistics + 0.5).max(-1, keepdims=True))

    def shape_size(self, levels: int) -> int:
        return levels

    def shape_information(self, statistics: Array, count: Array) -> Array:
        return statistics + 1


FAMILIES: dict[str, Family] = {
    "bernoulli": Bernoulli(),
    "poisson": Poisson(),
    "gaussian": Gaussian(),
    "ordinal": Ordinal(),
}

QUASI_POISSON = QuasiPoisson()
"""What `lsjm.fit` takes Poisson counts to be."""

MAX_LEVELS = 64
"""The most levels that an ordinal variable can have."""

CATEGORICAL = "categorical"
"""Not a family of its own: such a column is modelled as one Bernoulli indicator for each level."""


@dataclasses.dataclass(frozen=True)
class Kind:
    """A family's name, and the number of levels of an ordinal or categorical variable."""

    name: str
    levels: int = 0

    @property
    def family(self) -> Family:
        return FAMILIES["bernoulli" if self.name == CATEGORICAL else self.name]

    @property
    def width(self) -> int:
        """How many responses a column of this kind becomes."""
        return self.levels if self.name == CATEGORICAL else 1


TWO_NUMBERS = Kind("bernoulli", 2)
"""A binary column that is coded by numbers other than 0 and 1, and is predicted on their scale."""
