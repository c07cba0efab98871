"""Fits the change detector and the decoder's settings to labelled samples."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from wearcam.decoding.candidates import ChangeDetector, change_feature, mark_candidates
from wearcam.decoding.model import DecoderSettings, Sample
from wearcam.decoding.online import OnlineDecoder
from wearcam.learning.logistic import fit_logistic
from wearcam.learning.metrics import Tally
from wearcam.learning.trace import timeline
from wearcam.perception.model import LinearDetector
from wearcam.recording.labels import Label, states_at
from wearcam.vocabulary import NS_PER_S, Hand

_MAX_TRANSITION_S = 0.5  # a longer gap between two labels does not say when the change was
_NEIGHBOURS = 16
_MIN_CHANGES = 4
_MAX_TUNING_SAMPLES = 3000
_SPANS_S = (0.085, 0.15)
_WEIGHTS_S = (0.04, 0.02, 0.07, 0.12, 0.2)  # the usual one first


@dataclass(frozen=True)
class Sequence:
    """One hand in one recording."""

    samples: list[Sample]
    truth: np.ndarray
    changes_s: np.ndarray

    @classmethod
    def labelled(cls, samples: list[Sample], labels: list[Label], hand: Hand) -> "Sequence":
        own = [label for label in labels if label.hand == hand and label.state]
        changes_s = [
            (earlier.end_s + later.start_s) / 2
            for earlier, later in itertools.pairwise(own)
            if earlier.state != later.state and later.start_s - earlier.end_s <= _MAX_TRANSITION_S
        ]
        return cls(samples, states_at(labels, hand, _times_s(samples)), np.array(changes_s))


def _times_s(samples: list[Sample]) -> np.ndarray:
    return np.array([sample.t_ns for sample in samples]) / NS_PER_S


def _distances_s(from_s: np.ndarray, to_s: np.ndarray) -> np.ndarray:
    """From each time to the nearest of the sorted `to_s`."""
    fenced = np.concatenate([[-np.inf], to_s, [np.inf]])
    after = np.searchsorted(fenced, from_s)
    return np.minimum(fenced[after] - from_s, from_s - fenced[after - 1])


def fit_change_detector(sequences: list[Sequence], span_s: float) -> LinearDetector:
    """As in HandCam 3.4, frames within the span of a true change are the positive examples."""
    features, is_change = [], []
    for sequence in sequences:
        near = _distances_s(_times_s(sequence.samples), sequence.changes_s) <= span_s
        for index in range(1, len(near)):
            if near[index] or (sequence.truth[index] >= 0 and index % 3 == 0):
                first = max(index - _NEIGHBOURS, 0)
                features.append(
                    change_feature(
                        sequence.samples[first : index + _NEIGHBOURS], index - first, round(span_s * NS_PER_S)
                    )
                )
                is_change.append(near[index])
    if not any(is_change) or all(is_change):
        return LinearDetector(np.zeros(len(sequences[0].samples[0].features), np.float32), -1)
    weights, bias = fit_logistic(np.array(features), np.array(is_change), ridge=0.01)
    return LinearDetector(weights.astype(np.float32), bias)


def candidate_figures(
    sequences: list[Sequence], detector: ChangeDetector, settings: DecoderSettings
) -> tuple[float, float]:
    """The share of true changes with a candidate within 0.2 s, and the candidates for each true change."""
    found = candidates = changes = 0
    for sequence in sequences:
        marked_s = _times_s(
            [sample for sample in mark_candidates(sequence.samples, detector, settings) if sample.is_candidate]
        )
        found += int((_distances_s(sequence.changes_s, marked_s) <= 0.2).sum())
        candidates, changes = candidates + len(marked_s), changes + len(sequence.changes_s)
    return found / changes, candidates / changes


def decode_online(
    samples: list[Sample], detector: ChangeDetector, settings: DecoderSettings, max_lag_s: float
) -> np.ndarray:
    """The state that the online decoder gives each sample."""
    decoder = OnlineDecoder(detector, settings, max_lag_s)
    changes = [
        change for sample in samples for change in decoder.step(sample.t_ns, replace(sample, is_candidate=False))
    ]
    return timeline(
        _times_s(samples), [(change.t_ns / NS_PER_S, change.state) for change in changes + decoder.finish()]
    )


def decoding_merit(
    sequences: list[Sequence], detector: ChangeDetector, settings: DecoderSettings, max_lag_s: float
) -> float:
    """Frame accuracy alone would not mind flicker, so segment F1 counts too."""
    tally = Tally()
    for sequence in sequences:
        tally.add(
            _times_s(sequence.samples), sequence.truth, decode_online(sequence.samples, detector, settings, max_lag_s)
        )
    figures = tally.figures()
    return (figures["balanced_accuracy"] or 0) + 0.5 * (figures["f1_at_50"] or 0)


def fit_decoder(
    sequences: list[Sequence], start: DecoderSettings, max_lag_s: float, feature_count: int
) -> tuple[LinearDetector, DecoderSettings]:
    """Chooses the paper's d and lambda. With too few labelled changes the starting values stay."""
    tried = [
        replace(each, samples=each.samples[:count], truth=each.truth[:count])
        for each in sequences
        for count in [max(_MAX_TUNING_SAMPLES // len(sequences), 50)]
    ]
    tried = [
        replace(each, changes_s=each.changes_s[each.changes_s <= each.samples[-1].t_ns / NS_PER_S]) for each in tried
    ]
    change_count = sum(len(each.changes_s) for each in tried)
    if change_count < _MIN_CHANGES:
        # The first two features are the states' probabilities: a change is where they swap.
        weights = np.zeros(feature_count, np.float32)
        weights[:2] = 4
        options = [(LinearDetector(weights, -2), replace(start, change_threshold=0))]
    else:
        options = [
            (fit_change_detector(sequences, span_s), replace(start, change_span_s=span_s, change_threshold=0))
            for span_s in _SPANS_S
        ]

    def best(options: list[tuple[LinearDetector, DecoderSettings]]) -> tuple[LinearDetector, DecoderSettings]:
        """The first, unless another wins by more than a single change could explain."""
        merits = np.array([decoding_merit(tried, *option, max_lag_s) for option in options])
        merits[0] += 1 / max(change_count, 1)
        return options[int(merits.argmax())]

    def weighted(settings: DecoderSettings, weight_s: float) -> DecoderSettings:
        # A candidate is raised well before the evidence could pay for a change.
        return replace(settings, pairwise_weight_s=weight_s, commit_margin_s=2 * weight_s, contrary_evidence_s=weight_s)

    detector, settings = best([(detector, weighted(settings, _WEIGHTS_S[0])) for detector, settings in options])
    return best([(detector, weighted(settings, weight_s)) for weight_s in _WEIGHTS_S])
