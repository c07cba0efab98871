"""Adds thermal and depth evidence to the colour net's logits, with distributions that it learns while running."""

import cv2
import numpy as np

from wearcam.perception.arms import as_arms, first_guess
from wearcam.perception.measurements import LEVELS, Measurements, as_levels
from wearcam.perception.segmentation import HandMap

_CONFIDENT_LOGIT = 1.0
_MIN_LEARNT_PIXELS = 150
_LEARNING_RATE, _UNAIDED_LEARNING_RATE = 0.35, 0.03
_FAR_SHARE = 0.3  # of "outside"; the rest is beside the hands, where the doubts are
_MAX_RATIO = 4.5
_COLOUR_ERROR_SHARE = 0.2  # of "inside", taken to be background that the colour net mistook
_COLOUR_LOGITS = (-9.0, 5.0)  # the net is never so sure that it cannot be outvoted
_WEIGHTS = {"heat": 1.0, "relief": 0.5, "step": 0.7}
_AGREEMENTS = (0.45, 0.7)  # a cue that overlaps the colour mask less than the first says nothing
_BESIDE = np.ones((17, 17), np.uint8)
_REACH = np.ones((25, 25), np.uint8)  # how far a hand moves between two looks
_FAR_LOGIT, _BESIDE_LOGIT = -4.0, -0.7


class Cue:
    """One modality's levels inside the hands and outside them."""

    def __init__(self) -> None:
        self._shares: np.ndarray | None = None
        self.trust = 0.0

    def learn(self, levels: np.ndarray, zones: tuple[np.ndarray, ...], rate: float) -> None:
        inside, beside, far = (
            cv2.calcHist([levels], [0], zone.view(np.uint8), [LEVELS], [0, LEVELS]).ravel() for zone in zones
        )
        inside[0] = beside[0] = far[0] = 0
        if min(inside.sum(), beside.sum()) >= _MIN_LEARNT_PIXELS:
            outside = (1 - _FAR_SHARE) * beside / beside.sum() + _FAR_SHARE * far / max(far.sum(), 1)
            shares = np.array([inside / inside.sum(), outside])
            self._shares = shares if self._shares is None else self._shares + rate * (shares - self._shares)

    def ratios(self, levels: np.ndarray) -> np.ndarray:
        """The log-likelihood ratio of hand to background at each pixel."""
        table = np.zeros(256, np.float32)
        if self._shares is not None:
            inside, outside = cv2.GaussianBlur(self._shares, (7, 1), 1.2)
            inside = np.maximum(inside - _COLOUR_ERROR_SHARE * outside, 0)
            # A level that was never seen is more likely a new thing than a hand.
            table[1:LEVELS] = np.clip(np.log((inside + 3e-5) / (outside + 1e-4)), -_MAX_RATIO, _MAX_RATIO)[1:]
        return cv2.LUT(levels, table)


def _zones(is_hand: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    inside, outside = is_hand > _CONFIDENT_LOGIT, is_hand < -_CONFIDENT_LOGIT
    near = cv2.dilate(inside.view(np.uint8), _BESIDE).view(bool)
    return inside, outside & near, outside & ~near


def _step_levels(nearness: np.ndarray, hand: np.ndarray) -> np.ndarray:
    """Each point's depth against that of the hand around it."""
    known = (hand & (nearness > 0))[::2, ::2].astype(np.float32)
    weight, total = (cv2.blur(plane, (9, 9)) for plane in (known, known * nearness[::2, ::2]))
    around, weight = (cv2.resize(plane, nearness.shape[::-1]) for plane in (total / (weight + 1e-6), weight))
    return as_levels((nearness - around) * 15, -60, 60, (nearness > 0) & (weight > 0.05))


class Fusion:
    """A cue that says nothing, as of gloves or in a room at skin temperature, adds nothing."""

    def __init__(self) -> None:
        self.cues = {name: Cue() for name in _WEIGHTS}
        self.heat_ratios: np.ndarray | None = None  # of the last call
        self._previous: HandMap | None = None

    def _evidence(self, measured: Measurements, guide: np.ndarray | None, hand: np.ndarray) -> dict[str, np.ndarray]:
        """Each cue's weighted ratios, after it has learnt from the logits of `guide`."""
        levels = self._levels(measured, hand)
        zones = None if guide is None else _zones(guide)
        evidence = {}
        for name, own in levels.items():
            cue = self.cues[name]
            if zones:
                cue.learn(own, zones, _LEARNING_RATE)
            ratios = cue.ratios(own)
            if zones and (inside := zones[0] & (own > 0)).any():
                found = ratios > 0
                agreement = (found & inside).sum() / (inside | (found & zones[1])).sum()
                cue.trust = float(np.interp(agreement, _AGREEMENTS, [0, 1]))
            evidence[name] = ratios
        self.heat_ratios = evidence.get("heat")
        return {name: ratios * np.float32(_WEIGHTS[name] * self.cues[name].trust) for name, ratios in evidence.items()}

    @staticmethod
    def _levels(measured: Measurements, hand: np.ndarray | None) -> dict[str, np.ndarray]:
        step = None if measured.nearness is None or hand is None else _step_levels(measured.nearness, hand)
        levels = {"heat": measured.heat_levels, "relief": measured.relief_levels, "step": step}
        return {name: own for name, own in levels.items() if own is not None}

    def with_colour(self, colour: HandMap, measured: Measurements) -> HandMap:
        evidence = self._evidence(measured, colour.is_hand, colour.is_hand > _CONFIDENT_LOGIT)
        self._previous = HandMap(
            np.clip(colour.is_hand, *_COLOUR_LOGITS) + sum(evidence.values()), colour.is_right, colour.is_past_wrist
        )
        return self._previous

    def without_colour(self, measured: Measurements) -> HandMap:
        """Where the hands last were stands in for the colour net."""
        previous, levels = self._previous, self._levels(measured, None)
        if previous is None or not any(self.cues[name].trust for name in levels):
            self.heat_ratios = guess = first_guess(measured)
            self._previous = as_arms(guess, previous)
            return self._previous
        was_hand = previous.is_hand > 0
        prior = np.where(cv2.dilate(was_hand.view(np.uint8), _REACH), np.float32(_BESIDE_LOGIT), np.float32(_FAR_LOGIT))
        evidence = self._evidence(measured, None, was_hand)
        evidence.pop("step", None)  # it would hold on to where the hands were
        self._previous = found = as_arms(cv2.blur(prior + sum(evidence.values()), (3, 3)), previous)
        zones = _zones(found.is_hand)
        for name, own in levels.items():
            self.cues[name].learn(own, zones, _UNAIDED_LEARNING_RATE)
        return found
