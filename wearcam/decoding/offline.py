"""The paper's dynamic programme over a whole sequence."""

import itertools

import numpy as np

from wearcam.decoding.model import Change, DecoderSettings, Sample, best_entries, pairwise_scores


def decode_offline(samples: list[Sample], settings: DecoderSettings) -> list[Change]:
    """The states that maximise equation 2, as the first state and each change after it."""
    if not samples:
        return []
    starts = [index for index, sample in enumerate(samples) if index == 0 or sample.is_candidate]
    segments = [samples[start:end] for start, end in itertools.pairwise([*starts, len(samples)])]
    unary = [np.sum([sample.weight_s * sample.scores for sample in segment], axis=0) for segment in segments]
    features = [
        np.sum([sample.weight_s * sample.features for sample in segment], axis=0, dtype=float) for segment in segments
    ]

    scores, pointers = unary[0], []
    for index in range(1, len(segments)):
        scores, came_from = best_entries(
            scores, pairwise_scores(features[index - 1], features[index], len(scores), settings)
        )
        scores = scores + unary[index]
        pointers.append(came_from)

    states = [int(scores.argmax())]
    for came_from in reversed(pointers):
        states.append(int(came_from[states[-1]]))
    states.reverse()
    return [
        Change(segment[0].t_ns, state)
        for segment, state, previous in zip(segments, states, [None, *states], strict=False)
        if state != previous
    ]
