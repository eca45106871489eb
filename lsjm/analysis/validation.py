"""Cross-validation of any estimator, and choosing a setting by it."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lsjm.analysis.attributes import predict_attributes
from lsjm.analysis.links import predict_links
from lsjm.analysis.scores import score_cells
from lsjm.data.join import join
from lsjm.data.keys import as_key, host_generator
from lsjm.data.splits import Split, cell_splits, node_splits
from lsjm.estimators.progress import progress_bar
from lsjm.estimators.shell import check_count
from lsjm.inference.result import Fit
from lsjm.model.cells import observed_counts, value_sums
from lsjm.model.views import Attributes, Network, View, level_scores


class Validation(NamedTuple):
    """Scores on held-out data, each beside that of predicting the training mean.

    `scores` has a row for each view, over all the folds together, and `folds` a row for each view
    and fold. `predictions` lists every held-out cell by its row and column number, with levels
    by their index.
    """

    scores: pd.DataFrame
    folds: pd.DataFrame
    predictions: pd.DataFrame

    def __repr__(self) -> str:
        return self.scores.round(4).to_string()

    def _repr_html_(self) -> str:
        return self.scores.round(4).to_html()


class Selection(NamedTuple):
    """The best value of a setting, and each value's scores with their standard errors."""

    best: Any
    scores: pd.DataFrame

    def __repr__(self) -> str:
        return f"Best {self.scores.index.name}: {self.best}\n{self.scores.round(4).to_string()}"


def cross_validate(
    estimator: Callable[..., Fit],
    *views: View,
    by: str = "pairs",
    folds: int = 10,
    view: int | None = None,
    key: Any = None,
    progress: bool | None = None,
    **options: Any,
) -> Validation:
    """Hide each fold in turn, fit from scratch, and score the predictions for it.

    Binary values get AUC, log loss and misclassification, and others the root mean squared error,
    which for a table is in standard deviations of its columns. A pair is called a link as in
    `call_links`.

    Args:
        estimator: `lsjm.fit` or any function from views to a fit.
        views: its data.
        by: "pairs" of the networks, "cells" of the tables, or whole "nodes" of one view at a time.
        folds: how many.
        view: hide only this view's data. By default, every network's or, for cells, every table's.
        key: for the split.
        **options: passed to the estimator.

    Example:
        >>> import lsjm
        >>> result = cross_validate(lsjm.fit_lsm, lsjm.datasets.karate().network, folds=5)
        >>> bool(result.scores.loc[0, "log_loss"] < result.scores.loc[0, "baseline_log_loss"])
        True
    """
    views, rng = join(views)[0], host_generator(key)
    folds, targets = check_count(folds, "folds", 2), _targets(views, by, view)
    if "init" in options:
        raise ValueError("init= would carry the hidden data into each fold's start. Leave it out.")
    if by == "nodes":
        rounds: Any = (
            (fold, {k: split})
            for k in targets
            for fold, split in enumerate(node_splits(views[k], folds, rng))
        )
    else:
        each = [cell_splits(views[k], np.linspace(0, 1, folds + 1), rng) for k in targets]
        rounds = enumerate(dict(zip(targets, splits)) for splits in zip(*each))
    takes_key = next(iter(inspect.signature(estimator).parameters), None) == "key"
    parts = []
    with progress_bar(progress, folds * (len(targets) if by == "nodes" else 1), "fold") as bar:
        for fold, splits in rounds:
            train = [splits[k].train if k in splits else whole for k, whole in enumerate(views)]
            fit = estimator(*[as_key(key)] * takes_key, *train, **options)
            parts += [
                _predict(fit, k, split).assign(view=k, fold=fold) for k, split in splits.items()
            ]
            bar.update()
    cells = pd.concat(parts, ignore_index=True)
    if cells.empty:
        raise ValueError("There is nothing observed to hold out.")
    scores, by_fold = (
        cells.groupby(keys).apply(score_cells, include_groups=False).dropna(axis=1, how="all")
        for keys in ("view", ["view", "fold"])
    )
    shown = ["view", "fold", "row", "column", "value", "predicted", "weight"]
    return Validation(scores, by_fold, cells[shown])


def _targets(views: tuple[View, ...], by: str, view: int | None) -> list[int]:
    kinds: Any = {"pairs": Network, "cells": Attributes, "nodes": Network if view is None else View}
    if by not in kinds:
        raise ValueError(f"by must be 'pairs', 'nodes' or 'cells', not {by!r}.")
    targets = [
        k for k, each in enumerate(views) if isinstance(each, kinds[by]) and view in (None, k)
    ]
    if not targets:
        which = "No view" if view is None else f"view={view!r} is not a view that"
        raise ValueError(f"{which} has {by} to hide. Networks have pairs, and tables have cells.")
    return targets


def _predict(fit: Fit, view: int, split: Split) -> pd.DataFrame:
    train, parameters = split.train, fit.views[view]
    sums, counts = (np.asarray(f(train.cells, 0), float) for f in (value_sums, observed_counts))
    center, scale = np.asarray(train.center), np.asarray(train.scale)
    cells = {
        "row": split.rows,
        "column": split.columns,
        "value": split.values,
        "weight": split.weights,
    }
    if isinstance(train, Network):
        threshold = getattr(parameters, "threshold", None)
        predicted: Any = np.asarray(predict_links(fit, split.pairs, view=view))
        mean = center + scale * sums.sum() / max(counts.sum(), 1)
        extra = {"family": train.family, "unit": 1.0, "threshold": float(threshold or 0.5)}
        return pd.DataFrame(cells | extra | {"predicted": predicted, "baseline": mean})
    predicted = np.array(predict_attributes(fit, view=view))
    # Levels are scored by their index, whatever numbers name them.
    for column, values in level_scores(parameters).items():  # type: ignore[arg-type]
        order = np.argsort(values)
        predicted[:, column] = np.interp(predicted[:, column], values[order], order)
    means = sums / np.maximum(counts, 1)
    squares = np.asarray(value_sums(train.cells, 0, lambda y: y * y)) / np.maximum(counts, 1)
    units = scale * np.sqrt(np.where(squares - means**2 > 1e-9, squares - means**2, 1))
    for column, kind in enumerate(train.kinds):
        if kind.name == "categorical":
            codes = np.asarray(train.cells.values)[:, column]
            means[column] = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=1).argmax()
    columns = {
        "family": np.array(train.families),
        "unit": units,
        "baseline": center + scale * means,
    }
    cells |= {name: values[split.columns] for name, values in columns.items()}
    return pd.DataFrame(
        cells | {"predicted": predicted[split.rows, split.columns], "threshold": 0.5}
    )


def _select(name: str, values: Iterable[Any], *arguments: Any, **options: Any) -> Selection:
    rows = {}
    for value in values:
        result = cross_validate(*arguments, **{"folds": 5, **options, name: value})
        by_fold = result.folds.groupby("fold").mean()
        rows[value] = pd.concat([by_fold.mean(), by_fold.sem().add_suffix("_se")])
    if not rows:
        raise ValueError(f"Give at least one {name} to try.")
    scores = pd.DataFrame(rows).T.rename_axis(name)
    scores = scores[[c for c in scores if not (c.startswith("baseline") and c.endswith("_se"))]]
    criterion = next(c for c in ("log_loss", "rmse", "misclassification") if c in scores)
    return Selection(list(rows)[int(scores[criterion].argmin())], scores)


def select_dim(
    estimator: Callable[..., Fit], *views: View, dims: Iterable[int] = range(1, 7), **options: Any
) -> Selection:
    """The dimension with the lowest held-out log loss or, if nothing is binary, squared error.

    Every dimension meets the same folds, five by default. `options` are those of `cross_validate`.

    Example:
        >>> import lsjm
        >>> sim = lsjm.simulate.joint(0, n_nodes=100, dim=2, n_attributes=50)
        >>> select_dim(lsjm.fit_mle, *sim.views, dims=(1, 2), folds=3).best
        2
    """
    return _select("dim", dims, estimator, *views, **options)


def select_weight(
    estimator: Callable[..., Fit],
    *views: View,
    weights: Iterable[float] = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0),
    **options: Any,
) -> Selection:
    """The same for λ, the attributes' weight in `fit_mle` and `fit_pgd`.

    Example:
        >>> import lsjm
        >>> sim = lsjm.simulate.joint(0, n_nodes=100, dim=2, n_attributes=50)
        >>> select_weight(lsjm.fit_mle, *sim.views, weights=(0.0, 2.0), dim=2, folds=3).best
        2.0
    """
    return _select("weight", weights, estimator, *views, **options)
