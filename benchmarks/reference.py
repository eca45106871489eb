"""Algorithm 1 of Zhang, Xu and Zhu (2022) in plain NumPy, to test and to time `fit_pgd` against."""

import numpy as np


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def logistic_regressions(design: np.ndarray, values: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Each column's maximum-likelihood coefficients, by Newton's method."""
    coefficients = start.copy()
    for column, target in zip(coefficients, values.T):
        for _ in range(50):
            mean = sigmoid(design @ column)
            move = np.linalg.solve(
                (design.T * (mean * (1 - mean))) @ design, design.T @ (target - mean)
            )
            column += move
            if np.abs(move).max() < 1e-10:
                break
    return coefficients


def algorithm_1(
    adjacency: np.ndarray,
    values: np.ndarray,
    positions: np.ndarray,
    effects: np.ndarray,
    steps: int,
    weight: float = 2.0,
    step_size: float = 0.2,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Positions, node effects and attribute predictors, for binary attributes."""
    n_nodes, dim = positions.shape
    position_rate = step_size / np.linalg.norm(positions, 2) ** 2
    effect_rate = step_size / (2 * n_nodes)
    design = np.column_stack([positions, np.ones(n_nodes)])
    coefficients = logistic_regressions(design, values, np.zeros((values.shape[1], dim + 1)))
    for _ in range(steps):
        residuals = adjacency - sigmoid(effects[:, None] + effects + positions @ positions.T)
        np.fill_diagonal(residuals, 0)
        pull = (values - sigmoid(design @ coefficients.T)) @ coefficients[:, :dim]
        positions = positions + position_rate * (2 * residuals @ positions + weight * pull)
        effects = effects + 2 * effect_rate * residuals.sum(1)
        positions -= positions.mean(0)
        design = np.column_stack([positions, np.ones(n_nodes)])
        coefficients = logistic_regressions(design, values, coefficients)
    return positions, effects, design @ coefficients.T
