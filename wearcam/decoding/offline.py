"""The paper's dynamic programme over a whole sequence."""

import itertools
from functools import reduce

import numpy as np

from wearcam.decoding.model import Change, DecoderSettings, Sample, pairwise_score, viterbi_step, with_evidence


def decode_offline(samples: list[Sample], settings: DecoderSettings) -> list[Change]:
    """The states that maximise equation 2, as the first state and each change after it."""
    if not samples:
        return []
    starts = [index for index, sample in enumerate(samples) if index == 0 or sample.is_candidate]
    segments = [samples[start:end] for start, end in itertools.pairwise([*starts, len(samples)])]
    unary = [reduce(with_evidence, segment, [0.0] * len(samples[0].scores)) for segment in segments]
    features = [
        np.sum([sample.weight_s * sample.features for sample in segment], axis=0, dtype=float) for segment in segments
    ]

    scores, pointers = unary[0], []
    for index in range(1, len(segments)):
        pairwise = pairwise_score(features[index - 1], features[index], settings)
        scores, came_from = viterbi_step(scores, pairwise, unary[index])
        pointers.append(came_from)

    states = [scores.index(max(scores))]
    for came_from in reversed(pointers):
        states.append(came_from[states[-1]])
    states.reverse()
    return [
        Change(segment[0].t_ns, state)
        for segment, state, previous in zip(segments, states, [None, *states], strict=False)
        if state != previous
    ]
