"""Fits the taught heads: ridge regression on principal components, chosen and calibrated by cross-validation."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from wearcam.learning.examples import Examples
from wearcam.learning.logistic import fit_logistic
from wearcam.perception.heads import (
    HEAD,
    PATTERNS,
    POOLED_SIZE,
    SOLO_LOGITS,
    WRIST,
    Heads,
    head_inputs,
    nearest_distances,
    softmax,
)

Folds = list[tuple[np.ndarray, np.ndarray]]
_COMPONENTS = 192
_MAX_PCA_ROWS = 3000
_RIDGES = (1e-2, 2e-3, 4e-4)
_TRUSTED_OPINION_WEIGHTS, _MAX_RIDGE_FACTOR = (0.7, 0.95), 100
_EXEMPLARS = 400
_FAMILIAR_QUANTILE = 0.85
_MIN_ROWS_PER_STATE = 5
_MIN_SLOPE = 3.0  # a fold of a short recording learns much less than the whole, and understates it


@dataclass(frozen=True)
class Fit:
    """The heads, and for each row what heads that never saw it made of it."""

    heads: Heads
    inputs: np.ndarray
    active: np.ndarray  # NaN where no fold tested the row
    gesture: np.ndarray
    object: np.ndarray


def _principal_components(descriptors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the projection, by a randomised range finder. The two parts of a descriptor count equally."""
    size = descriptors.shape[1] - SOLO_LOGITS
    mean, projection = np.zeros(size, np.float32), np.zeros((size, _COMPONENTS), np.float32)
    if len(descriptors) > 1:
        values = descriptors[:: -(-len(descriptors) // _MAX_PCA_ROWS), :size].astype(np.float32)
        mean, variance = values.mean(axis=0), values.var(axis=0)
        scale = np.concatenate(
            [
                np.full(len(part), (2 * part.sum() + 1e-6) ** -0.5, np.float32)
                for part in np.split(variance, [POOLED_SIZE])
            ]
        )
        values = (values - mean) * scale
        basis = np.random.default_rng(0).standard_normal((size, _COMPONENTS + 32), np.float32)
        for _ in range(2):
            basis = np.linalg.qr(values.T @ (values @ basis))[0]
        directions = np.linalg.svd(values @ basis, full_matrices=False)[2][:_COMPONENTS]
        projection[:, : len(directions)] = scale[:, None] * (basis @ directions.T)
    return mean, projection


class _Ridge:
    """Regression to 1 for a row's class and -1 for the others. Every class counts equally."""

    def __init__(self, inputs: np.ndarray, classes: np.ndarray, count: int) -> None:
        importance = 1 / (np.bincount(classes, minlength=count)[classes] * len(set(classes.tolist())))
        weighted = inputs.T * importance.astype(np.float32)
        self._gram = (weighted @ inputs).astype(float)
        self._moments = weighted @ (2 * np.eye(count, dtype=np.float32)[classes] - 1)

    def weights(self, ridge: float, starts_from_opinion: bool) -> np.ndarray:
        """The default net's opinion gets all the weight that it earns alone, and the rest only corrects it.

        Cross-validation could not choose this: it is what keeps a thing that was never taught from looking free.
        """
        start = np.zeros_like(self._moments)
        if starts_from_opinion:
            start[-2] = np.linalg.solve(self._gram[-2:, -2:] + 1e-3 * np.eye(2), self._moments[-2:])[0]
            # Where the opinion is nearly always right, large corrections would only learn the objects.
            ridge *= _MAX_RIDGE_FACTOR ** np.interp(start[-2, -1], _TRUSTED_OPINION_WEIGHTS, [0, 1])
        penalty = np.full(len(start), ridge)
        penalty[-2:] = 1e3, 1e-6  # the opinion's weight stays as given, and the bias is free
        return start + np.linalg.solve(self._gram + np.diag(penalty), self._moments - self._gram @ start)


def _cross_validated(
    inputs: np.ndarray, classes: np.ndarray, count: int, rows: np.ndarray, folds: Folds, is_state: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The best weights, fitted on all of `rows`, and the scores of each row while it was held out."""
    options = [(ridge, is_state) for ridge in _RIDGES]
    scores = np.full((len(options), len(inputs), count), np.nan, np.float32)
    labelled = rows & (classes >= 0)
    for trained, held_out in folds:
        known = np.unique(classes[labelled & trained])
        if len(known) > 1:
            ridge = _Ridge(inputs[labelled & trained], classes[labelled & trained], count)
            # A class that the fold lacks says nothing about how well known classes are told apart.
            tested = rows & held_out & (np.isin(classes, known) | (classes < 0))
            for index, option in enumerate(options):
                scores[index, tested] = inputs[tested] @ ridge.weights(*option)
    tested = labelled & ~np.isnan(scores[0, :, 0])
    margins = scores[:, tested] * (2 * np.eye(count)[classes[tested]] - 1)
    importance = 1 / np.bincount(classes[tested], minlength=count)[classes[tested]]
    losses = (np.maximum(1 - margins, 0) ** 2).sum(axis=2) @ importance
    best = int(losses.argmin()) if tested.any() else len(options) // 2
    return _Ridge(inputs[labelled], classes[labelled], count).weights(*options[best]), scores[best]


def _state_head(
    inputs: np.ndarray, active: np.ndarray, rows: np.ndarray, folds: Folds
) -> tuple[np.ndarray, np.ndarray]:
    weights, scores = _cross_validated(inputs, active, 2, rows, folds, is_state=True)
    weights, scores = weights[:, 1], scores[:, 1]
    tested = (active >= 0) & ~np.isnan(scores)
    slope, bias = _MIN_SLOPE, 0.0
    if len(set(active[tested].tolist())) == 2:
        (fitted_slope,), fitted_bias = fit_logistic(scores[tested, None], active[tested] == 1, ridge=3e-3)
        if fitted_slope >= _MIN_SLOPE:
            slope, bias = fitted_slope, fitted_bias
    weights = slope * weights
    weights[-1] += bias
    return weights, expit(slope * scores + bias)


def _name_head(
    inputs: np.ndarray, classes: np.ndarray, count: int, rows: np.ndarray, folds: Folds
) -> tuple[np.ndarray, np.ndarray]:
    """Scaled so that the softmax is as sure as it was right on held-out rows."""
    if count < 2 or not (rows & (classes >= 0)).any():
        return np.zeros((inputs.shape[1], count)), np.full(len(inputs), count - 1)
    weights, scores = _cross_validated(inputs, classes, count, rows, folds, is_state=False)
    is_tested = ~np.isnan(scores[:, 0])
    tested, sharpness = np.flatnonzero(is_tested & (classes >= 0)), 2.0
    if tested.size:
        sharpness = max(
            np.geomspace(0.5, 32, 19),
            key=lambda each: np.log(
                softmax(each * scores[tested])[np.arange(tested.size), classes[tested]] + 1e-3
            ).sum(),
        )
    return sharpness * weights, np.where(is_tested, np.nan_to_num(scores).argmax(axis=1), -1)


def _familiar_holds(inputs: np.ndarray, things: np.ndarray, rows: np.ndarray, folds: Folds) -> tuple[np.ndarray, float]:
    """Exemplars, and how far from them a held-out frame of a taught object usually lies at most."""

    def exemplars(chosen: np.ndarray) -> np.ndarray:
        indices = np.flatnonzero(chosen)
        return inputs[indices[np.linspace(0, len(indices) - 1, _EXEMPLARS).astype(int)]]

    named = rows & (things >= 0)
    if not named.any():
        return np.zeros((_EXEMPLARS, inputs.shape[1])), 0.0
    distances = [
        nearest_distances(
            inputs[named & held_out & np.isin(things, things[named & trained])], exemplars(named & trained)
        )
        for trained, held_out in folds
        if (named & trained).any()
    ]
    tested = np.concatenate([[], *distances])
    # With each object held only once there is nothing to hold out, so the spread of the holds stands in.
    spread = np.linalg.norm(inputs[named] - inputs[named].mean(axis=0), axis=1).mean()
    return exemplars(named), float(np.quantile(tested, _FAMILIAR_QUANTILE) if tested.size else spread)


def fit_heads(examples: Examples, folds: Folds) -> Fit | None:
    """None if no camera shows both states."""
    labelled = examples.active >= 0
    components = [
        _principal_components(examples.descriptors[labelled & examples.present[:, stream], stream])
        for stream in (WRIST, HEAD)
    ]
    mean, projection = (np.array(part) for part in zip(*components, strict=True))
    counts = len(examples.gestures), len(examples.objects)
    shape = len(PATTERNS), 2 * _COMPONENTS + 2
    heads = Heads(
        mean,
        projection,
        np.zeros((*shape, 1 + sum(counts))),
        np.zeros((shape[0], _EXEMPLARS, shape[1])),
        np.zeros(shape[0]),
    )
    fit = Fit(
        heads,
        np.zeros((len(labelled), shape[1]), np.float32),
        np.full(len(labelled), np.nan),
        *np.full((2, len(labelled)), -1),
    )
    for index, pattern in enumerate(PATTERNS):
        rows = np.asarray((examples.present >= pattern).all(axis=1))
        if min(np.bincount(examples.active[rows & labelled], minlength=2)) < _MIN_ROWS_PER_STATE:
            continue
        batches = np.array_split(np.arange(len(rows)), -(-len(rows) // 2000))
        inputs = np.concatenate(
            [
                head_inputs(examples.descriptors[batch], examples.present[batch] & pattern, mean, projection)
                for batch in batches
            ]
        )
        state_weights, active = _state_head(inputs, examples.active, rows, folds)
        gesture_weights, gesture = _name_head(inputs, examples.gesture, counts[0], rows, folds)
        object_weights, thing = _name_head(inputs, examples.object, counts[1], rows, folds)
        heads.weights[index] = np.column_stack([state_weights, gesture_weights, object_weights])
        heads.exemplars[index], heads.max_distance[index] = _familiar_holds(inputs, examples.object, rows, folds)
        # Later patterns have more views, and are the ones used where a row has them.
        for whole, part in ((fit.inputs, inputs), (fit.active, active), (fit.gesture, gesture), (fit.object, thing)):
            whole[rows] = part[rows]
    return fit if heads.weights.any() else None
