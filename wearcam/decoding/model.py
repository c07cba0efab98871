"""The terms of the score that both decoders maximise: HandCam's equations 2 and 3.

Scores by state are plain lists, which for so few values are several times faster than arrays.
"""

import math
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


def with_evidence(scores: list[float], sample: Sample) -> list[float]:
    return [score + sample.weight_s * chance for score, chance in zip(scores, sample.scores.tolist(), strict=True)]


def pairwise_score(before: np.ndarray, after: np.ndarray, settings: DecoderSettings) -> float:
    """What staying gains at a candidate and a change pays, given the summed features of the segments on either side."""
    cosine = float(before.dot(after)) / (math.sqrt(before.dot(before) * after.dot(after)) + 1e-30)
    return settings.pairwise_weight_s * max(cosine, settings.min_similarity)


def viterbi_step(scores: list[float], pairwise: float, unary: list[float]) -> tuple[list[float], list[int]]:
    """For each state, the best score at the end of the next segment, and the state that this comes from."""
    best, came_from = [], []
    for state, own in enumerate(unary):
        options = [score + (pairwise if source == state else -pairwise) for source, score in enumerate(scores)]
        came_from.append(options.index(max(options)))
        best.append(options[came_from[-1]] + own)
    return best, came_from
