"""Taught heads: linear maps from the state net's descriptors of a hand's views to its state, gesture and object."""

import io
import math
from dataclasses import dataclass, fields

import numpy as np

WRIST, HEAD = 0, 1
PATTERNS = ((True, False), (False, True), (True, True))  # which views a hand has; each has heads of its own
POOLED_SIZE = 960  # a descriptor begins with pooled features, and goes on with a grid that keeps positions
SOLO_LOGITS = 2  # a descriptor ends with the net's own opinion, as a wrist view and as a head view
_CHANGE_DIMENSIONS = 8


def sigmoid(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True, initial=-np.inf))
    return weights / weights.sum(axis=-1, keepdims=True)


def head_inputs(descriptors: np.ndarray, present: np.ndarray, mean: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """From (hands, 2, descriptor) to rows of: wrist components, head components, the net's opinion, and 1."""
    parts = [
        (descriptors[:, stream, :-SOLO_LOGITS] - mean[stream]) @ projection[stream] * present[:, stream, None]
        for stream in (WRIST, HEAD)
    ]
    solo = np.tanh(descriptors[:, [WRIST, HEAD], [-2, -1]].astype(np.float32) / 2)
    opinion = (solo * present).sum(axis=1) / np.maximum(present.sum(axis=1), 1)
    return np.column_stack([*parts, opinion, np.ones(len(descriptors))]).astype(np.float32)


def decoder_features(inputs: np.ndarray, active: np.ndarray) -> np.ndarray:
    leading = inputs[:, :-2].reshape(len(inputs), 2, -1)[..., :_CHANGE_DIMENSIONS].reshape(len(inputs), -1)
    return np.column_stack([1 - active, active, leading]).astype(np.float32)


def nearest_distances(inputs: np.ndarray, exemplars: np.ndarray) -> np.ndarray:
    squared = (inputs**2).sum(axis=1)[:, None] - 2 * inputs @ exemplars.T + (exemplars**2).sum(axis=1)
    return np.sqrt(np.maximum(squared.min(axis=1, initial=np.inf), 0))


@dataclass(frozen=True)
class Heads:
    mean: np.ndarray  # (2, descriptor)
    projection: np.ndarray  # (2, descriptor, components)
    weights: np.ndarray  # (patterns, inputs, 1 + gestures + objects); all zero for a pattern that was never taught
    exemplars: np.ndarray  # (patterns, count, inputs): holds that were taught
    max_distance: np.ndarray  # (patterns,): further than this from them all, an object is a stranger

    @classmethod
    def from_bytes(cls, content: bytes) -> "Heads":
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            if sum(entry.file_size for entry in arrays.zip.infolist()) > len(content):
                raise ValueError("compressed arrays could unpack to any size")
            return cls(*(arrays[field.name] for field in fields(cls)))

    def to_bytes(self) -> bytes:
        np.savez(buffer := io.BytesIO(), **{name: array.astype(np.float32) for name, array in vars(self).items()})
        return buffer.getvalue()

    def __call__(
        self, descriptors: np.ndarray, present: np.ndarray, net_logit: float, gesture_count: int
    ) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        """For one hand: the chance of being active, the decoder's features, and the scores of gestures and objects."""
        usable = [
            index for index, pattern in enumerate(PATTERNS) if (present >= pattern).all() and self.weights[index].any()
        ]
        pattern = usable[-1] if usable else 0
        inputs = head_inputs(descriptors[None], np.array([PATTERNS[pattern]]) & present, self.mean, self.projection)
        logits = inputs[0] @ self.weights[pattern]
        # With only a camera that teaching never had, the net's own opinion is all there is.
        active = sigmoid(logits.item(0) if usable else net_logit)
        is_familiar = (
            bool(usable) and nearest_distances(inputs, self.exemplars[pattern])[0] <= self.max_distance[pattern]
        )
        gestures, objects = softmax(logits[1 : 1 + gesture_count]), softmax(logits[1 + gesture_count :])
        return active, decoder_features(inputs, np.array([active]))[0], gestures * bool(usable), objects * is_familiar
