"""Latent space models for networks with node attributes and several views."""

import importlib
from typing import TYPE_CHECKING, Any

from lsjm import datasets, simulate
from lsjm.analysis.alignment import align, gram_error
from lsjm.analysis.attributes import predict_attributes, predict_levels
from lsjm.analysis.likelihood import log_likelihood
from lsjm.analysis.links import call_links, link_intervals, predict_links
from lsjm.data.networks import network, networks
from lsjm.data.tables import attributes
from lsjm.estimators.inner_product import fit_mle, fit_pgd, one_step_update
from lsjm.estimators.shell import ConvergenceWarning
from lsjm.inference.result import Fit, Status
from lsjm.model.families import FAMILIES, Family
from lsjm.model.likelihood import attribute_log_likelihood, network_log_likelihood
from lsjm.model.parameters import AttributeParameters, Gaussians, NetworkParameters
from lsjm.model.views import Attributes, Network
from lsjm.estimators.variational import fit_factor_analysis, fit_lsjm, fit_lsm, merge_posteriors
from lsjm.estimators.learned import fit
