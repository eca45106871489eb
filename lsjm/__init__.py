"""Latent space models for networks with node attributes and several views."""

import importlib
from typing import TYPE_CHECKING, Any

from lsjm import datasets, simulate
from lsjm.analysis.alignment import align, gram_error
from lsjm.analysis.attributes import predict_attributes, predict_levels
from lsjm.analysis.likelihood import log_likelihood
from lsjm.analysis.links import call_links, link_intervals, predict_links
from lsjm.analysis.placement import place_nodes
from lsjm.data.networks import network, networks
from lsjm.data.sharding import shard
from lsjm.data.splits import hold_out
from lsjm.data.tables import attributes
from lsjm.estimators.inner_product import fit_mle, fit_pgd, one_step_update
from lsjm.estimators.learned import fit
from lsjm.estimators.shell import ConvergenceWarning
from lsjm.estimators.variational import fit_factor_analysis, fit_lsjm, fit_lsm, merge_posteriors
from lsjm.inference.result import Fit, Status
from lsjm.model.families import FAMILIES, Family
from lsjm.model.likelihood import attribute_log_likelihood, network_log_likelihood
from lsjm.model.parameters import AttributeParameters, Gaussians, NetworkParameters
from lsjm.model.views import Attributes, Network

if TYPE_CHECKING:
    from lsjm import plot
    from lsjm.analysis.goodness import goodness_of_fit
    from lsjm.analysis.imputation import impute
    from lsjm.analysis.recommendation import top_links
    from lsjm.analysis.validation import cross_validate, select_dim, select_weight
    from lsjm.estimators.bayesian import numpyro_model, sample_posterior
    from lsjm.storage import load, save

__all__ = [
    "network", "networks", "attributes", "hold_out", "shard", "datasets", "simulate",
    "fit", "fit_pgd", "fit_mle", "one_step_update", "fit_lsm", "fit_lsjm",
    "fit_factor_analysis", "merge_posteriors", "sample_posterior", "numpyro_model",
    "predict_links", "link_intervals", "call_links", "top_links", "place_nodes",
    "predict_attributes", "predict_levels", "impute", "align", "gram_error",
    "cross_validate", "select_dim", "select_weight", "goodness_of_fit", "plot", "save", "load",
    "log_likelihood", "network_log_likelihood", "attribute_log_likelihood",
    "Network", "Attributes", "Fit", "NetworkParameters", "AttributeParameters", "Gaussians",
    "Status", "ConvergenceWarning", "Family", "FAMILIES",
]  # fmt: skip

# These need pandas, SciPy, matplotlib or NumPyro, which a first fit should not wait for.
_ON_DEMAND = {
    "analysis.goodness": ("goodness_of_fit",),
    "analysis.imputation": ("impute",),
    "analysis.recommendation": ("top_links",),
    "analysis.validation": ("cross_validate", "select_dim", "select_weight"),
    "estimators.bayesian": ("numpyro_model", "sample_posterior"),
    "storage": ("load", "save"),
}


def __getattr__(name: str) -> Any:
    if name == "plot":
        return importlib.import_module("lsjm.plot")
    for module, names in _ON_DEMAND.items():
        if name in names:
            return getattr(importlib.import_module(f"lsjm.{module}"), name)
    raise AttributeError(f"module 'lsjm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
