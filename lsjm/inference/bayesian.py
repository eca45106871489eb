"""The fully Bayesian models, as NumPyro sample sites over the shared likelihoods."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array

from lsjm.inference.learned_sources import ColumnSource, LinkSource
from lsjm.inference.shared_covariance import COEFFICIENT_VARIANCE, Priors
from lsjm.inference.starts import tie_counts
from lsjm.model.blocks import Block, join_responses
from lsjm.model.parameters import (
    AttributeParameters,
    NetworkParameters,
    attribute_factors,
    link_factors,
)
from lsjm.model.pytree import pytree, static

COLUMN_INTERCEPT_SCALE = 5.0
SHAPE_SCALE = 3.0


class Site(NamedTuple):
    """A normal prior, with a guess at the posterior's variance for the first mass matrix."""

    mean: Array
    scale: Any
    variance: Any


@pytree
class BayesianModel:
    """Calling it runs a NumPyro model. View k's sites are named `view{k}_intercept` and so on."""

    sources: tuple[LinkSource | ColumnSource, ...]
    priors: Priors
    position_df: Any
    """If not None, the positions' variance is scaled inverse χ² with these degrees of freedom."""
    size: tuple[int, int] = static()
    geometry: str = static()

    def __call__(self) -> None:
        variance = self.priors.position_variance
        if self.position_df is not None:
            half = self.position_df / 2
            variance = numpyro.sample("position_variance", dist.InverseGamma(half, half * variance))
        values = {
            name: numpyro.sample(name, dist.Normal(site.mean, site.scale).to_event(site.mean.ndim))
            for name, site in self.sites(jnp.sqrt(variance)).items()
        }
        for number, (source, view) in enumerate(zip(self.sources, self.views(values))):
            numpyro.factor(f"view{number}", _log_likelihood(values["positions"], source, view))

    def sites(self, position_scale: Any) -> dict[str, Site]:
        sites = {"positions": Site(jnp.zeros(self.size), position_scale, 1.0)}
        for number, source in enumerate(self.sources):
            if isinstance(source, LinkSource):
                own = self._link_sites(source, position_scale)
            else:
                own = self._column_sites(source)
            sites |= {f"view{number}_{name}": site for name, site in own.items() if site.mean.size}
        return sites

    def _link_sites(self, source: LinkSource, position_scale: Any) -> dict[str, Site]:
        block, (mean, variance, _) = source.block, self.priors
        sites = {
            "intercept": Site(jnp.zeros(()) + mean, jnp.sqrt(variance), 3 / source.information),
            "shape": _shape_site(block),
        }
        if block.covariates is not None:
            zeros = jnp.zeros(len(block.covariates))
            sites["coefficients"] = Site(zeros, COEFFICIENT_VARIANCE**0.5, 2 / source.information)
        if source.two_mode:
            zeros = jnp.zeros((block.cells.shape[1], self.size[1]))
            sites["column_positions"] = Site(
                zeros, position_scale, 1 / (tie_counts(block, 0)[:, None] + 1)
            )
        if self.geometry == "inner_product":
            for name, axis in (("sender_effects", 1), ("receiver_effects", 0))[
                : 2 - block.symmetric
            ]:
                counts = tie_counts(block, axis)
                sites[name] = Site(0 * counts, 1.0, 1 / (counts + 1))
        return sites

    def _column_sites(self, source: ColumnSource) -> dict[str, Site]:
        variances = 1 / (source.information([block.initial_shape for block in source.blocks]) + 1)
        return {
            "intercepts": Site(source.null_predictors, COLUMN_INTERCEPT_SCALE, variances),
            "loadings": Site(jnp.zeros((self.size[1], len(variances))), 1.0, variances),
            **{f"shape{k}": _shape_site(block) for k, block in enumerate(source.blocks)},
        }

    def views(self, values: dict[str, Array]) -> tuple[Any, ...]:
        """Each view's parameters from the sites' values. Covariates are still standardised."""

        def parameters(prefix: str, source: Any) -> Any:
            own = {k.removeprefix(prefix): v for k, v in values.items() if k.startswith(prefix)}
            if isinstance(source, LinkSource):
                own = {"shape": source.block.initial_shape} | own | source.units
                fixed: Any = {"kind": source.block.kind, "directed": source.directed}
                return NetworkParameters(**own, **fixed, geometry=self.geometry)
            shapes = [own.pop(f"shape{k}", b.initial_shape) for k, b in enumerate(source.blocks)]
            own |= {"shape": join_responses(source.blocks, shapes)} | source.units
            return AttributeParameters(kinds=source.kinds, **own)  # type: ignore[arg-type]

        return tuple(parameters(f"view{k}_", source) for k, source in enumerate(self.sources))


def _shape_site(block: Block) -> Site:
    information = block.family.shape_information(block.statistics, block.count)
    return Site(jnp.zeros_like(block.initial_shape), SHAPE_SCALE, 1 / information)


def _log_likelihood(positions: Array, source: LinkSource | ColumnSource, view: Any) -> Any:
    if isinstance(source, LinkSource):
        return source.block.log_likelihood(link_factors(positions, view), view.shape)
    factors = attribute_factors(positions, view)
    return sum(
        block.log_likelihood(block.pick_columns(factors), block.pick_shape(view.shape))
        for block in source.blocks
    )
