"""How well predictions match held-out values."""

from typing import Any

import numpy as np
import pandas as pd


def roc_curve(truth: Any, scores: Any, weights: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates at each distinct score, from the highest down."""
    truth, weights = np.asarray(truth, bool), np.asarray(1.0 if weights is None else weights)
    _, rank = np.unique(-np.asarray(scores), return_inverse=True)
    false, true = (
        np.append(0, np.bincount(rank, weights * side).cumsum()) for side in (~truth, truth)
    )
    return false / (false[-1] or np.nan), true / (true[-1] or np.nan)


def auc(truth: Any, scores: Any, weights: Any = None) -> float:
    """The chance that a true case outscores a false one. NaN unless there are both."""
    false, true = roc_curve(truth, scores, weights)
    return float(np.trapezoid(true, false)) if len(false) > 1 else np.nan


def score_cells(cells: pd.DataFrame) -> pd.Series:
    """Each score that applies to some of the cells, for the predictions and for the baseline."""
    value, weight = (cells[name].to_numpy(float) for name in ("value", "weight"))
    binary, nominal = (
        (cells["family"] == name).to_numpy() for name in ("bernoulli", "categorical")
    )
    ranked = binary if binary.any() else cells["family"].isin(("poisson", "ordinal")).to_numpy()

    def mean(values: np.ndarray, where: np.ndarray) -> float:
        return np.average(values[where], weights=weight[where]) if where.any() else np.nan

    def scores(guess: np.ndarray, threshold: Any) -> dict[str, float]:
        chance = np.clip(np.where(value > 0, guess, 1 - guess), 1e-7, 1)
        wrong = np.where(binary, guess > threshold, guess) != value
        return {
            "auc": auc(value[ranked] > 0, guess[ranked], weight[ranked]),
            "log_loss": mean(-np.log(chance), binary),
            "misclassification": mean(wrong, binary | nominal),
            "rmse": mean(((guess - value) / cells["unit"].to_numpy()) ** 2, ~(binary | nominal))
            ** 0.5,
        }

    model = scores(cells["predicted"].to_numpy(float), cells["threshold"].to_numpy())
    baseline = scores(cells["baseline"].to_numpy(float), 0.5)
    if "fold" in cells:
        # The training mean moves against the hidden fold, so it is ranked within folds only.
        within = cells[ranked].groupby("fold")
        areas = pd.Series(
            [auc(x["value"] > 0, x["baseline"], x["weight"]) for _, x in within], dtype=float
        )
        baseline["auc"] = areas.mean()
    return pd.Series(
        {
            prefix + name: source[name]
            for name in model
            for prefix, source in (("", model), ("baseline_", baseline))
        }
    )
