"""Logistic regression by Newton's method, small enough to need nothing but numpy."""

import numpy as np

_NEWTON_STEPS = 12


def fit_logistic(features: np.ndarray, is_positive: np.ndarray, ridge: float) -> tuple[np.ndarray, float]:
    """Weights and bias. The two classes count equally, however rare one is."""
    mean, spread = features.mean(axis=0), features.std() + 1e-9
    design = np.column_stack([(features - mean) / spread, np.ones(len(features))])
    importance = 0.5 / np.where(is_positive, is_positive.sum(), (~is_positive).sum())
    weights = np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        chance = 0.5 + 0.5 * np.tanh(design @ weights / 2)
        gradient = design.T @ (importance * (chance - is_positive)) + ridge * weights
        curvature = (design.T * (importance * chance * (1 - chance))) @ design + ridge * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, gradient)
    return weights[:-1] / spread, float(weights[-1] - mean @ weights[:-1] / spread)
