"""Figures in matplotlib. Each function draws on `ax`, or on a new figure, and returns the axes."""

from lsjm.plot.checks import convergence, goodness_of_fit, validation
from lsjm.plot.links import probabilities, probability_matrix, roc
from lsjm.plot.space import positions, views

__all__ = [
    "convergence",
    "goodness_of_fit",
    "positions",
    "probabilities",
    "probability_matrix",
    "roc",
    "validation",
    "views",
]
