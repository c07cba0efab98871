"""The terms of the score that both decoders maximise: HandCam's equations 2 and 3."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class DecoderSettings:
    change_span_s: float  # the paper's d
    suppression_s: float
    change_threshold: float  # a logit of the change detector
    contrary_evidence_s: float  # this much evidence for another state raises a candidate
    pairwise_weight_s: float  # the paper's lambda
    min_similarity: float  # a floor under the cosine, so that no change is free; -1 is the paper's form
    commit_margin_s: float  # a lead this large commits before the lag is up


@dataclass(slots=True, eq=False)
class Sample:
    """One frame's evidence. Weighting it by the time it stands for makes results independent of frame rate."""

    t_ns: int
    weight_s: float
    scores: np.ndarray  # a probability for each state
    features: np.ndarray
    is_candidate: bool = False  # the state may change as this frame begins


@dataclass(frozen=True)
class Change:
    t_ns: int
    state: int


def pairwise_scores(before: np.ndarray, after: np.ndarray, state_count: int, settings: DecoderSettings) -> np.ndarray:
    """The (from, to) scores at a candidate, given the summed features of the segments on either side."""
    cosine = float(before @ after) / (float(np.sqrt((before @ before) * (after @ after))) + 1e-30)
    return settings.pairwise_weight_s * max(cosine, settings.min_similarity) * (2 * np.eye(state_count) - 1)


def best_entries(scores: np.ndarray, pairwise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One Viterbi step: for each state, the best score of entering it and the state that this comes from."""
    options = scores[:, None] + pairwise
    return options.max(axis=0), options.argmax(axis=0)
