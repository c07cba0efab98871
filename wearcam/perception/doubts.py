"""Watches how well the state net reads each hand, to withhold its answer or to tell the wearer what is wrong."""

import math

import numpy as np

from wearcam.perception.model import Sight
from wearcam.vocabulary import Hand

_SURENESS_S, _WARNING_S, _AIM_S = 1.5, 4.0, 30.0  # time constants
# How far the mean must lie from "no hand" towards "surely a hand". A first glimpse has to be clearer.
_AIMED_SHARE, _FIRST_AIMED_SHARE, _GLIMPSE_S = 0.5, 0.7, 2.0
_BENEFIT_OF_DOUBT_S = 0.1  # one doubtful frame at the start is no lasting doubt
_HYSTERESIS = 0.15
_WARNING_SHARE = 0.7  # reached after five seconds without a break


class _Mean:
    """A plain mean at first, and then one that forgets."""

    def __init__(self, memory_s: float, assumed_s: float = 0, assumed: float = 0) -> None:
        self.value, self._memory_s, self.weight_s = assumed, memory_s, assumed_s

    def add(self, value: float, weight_s: float) -> None:
        self.weight_s = self.weight_s * math.exp(-weight_s / self._memory_s) + weight_s
        self.value += (value - self.value) * weight_s / (self.weight_s or 1)


class Doubts:
    """About one hand."""

    def __init__(self, hand: Hand, sight: Sight) -> None:
        self._hand, self._sight = hand, sight
        self.is_unsure = self.wrist_shows_hand = self._was_surely_seen = False
        self._sureness, self._hand_logit = _Mean(_SURENESS_S, _BENEFIT_OF_DOUBT_S, assumed=1), _Mean(_AIM_S)
        self._unsure, self._missed, self._mirrored = (_Mean(_WARNING_S, _WARNING_S) for _ in range(3))

    def note_wrist_view(self, logits: np.ndarray, weight_s: float) -> None:
        """What is held may hide the hand, so a doubtful view counts if this camera is known to be aimed at one."""
        sight, (hand_logit, mirrored_logit) = self._sight, logits.tolist()
        self._hand_logit.add(hand_logit, weight_s)
        self._was_surely_seen = hand_logit >= sight.sure_hand_logit or (
            self._was_surely_seen and self._missed.value <= _WARNING_SHARE
        )
        needed_share = _AIMED_SHARE + (_FIRST_AIMED_SHARE - _AIMED_SHARE) * max(
            1 - self._hand_logit.weight_s / _GLIMPSE_S, 0
        )
        needed_logit = sight.hand_logit + needed_share * (sight.sure_hand_logit - sight.hand_logit)
        is_aimed = self._was_surely_seen or self._hand_logit.value >= needed_logit
        self.wrist_shows_hand = is_aimed and hand_logit >= sight.hand_logit
        self._missed.add(not self.wrist_shows_hand, weight_s)
        self._mirrored.add(self.wrist_shows_hand and mirrored_logit > sight.mirrored_logit, weight_s)

    def note_answer(self, sureness: float, weight_s: float) -> None:
        self._sureness.add(sureness, weight_s)
        self.is_unsure = self._sureness.value < self._sight.min_sureness * (1 + _HYSTERESIS * self.is_unsure)
        self._unsure.add(self.is_unsure, weight_s)

    @property
    def warnings(self) -> list[str]:
        hand, other = self._hand, "right" if self._hand == "left" else "left"
        texts = {
            self._missed: f"the {hand} wrist camera shows no hand that the model knows; aim it at the fingers, or run wearcam teach",
            self._mirrored: f"the {hand} wrist camera seems to show a {other} hand; swap the wrist cameras, or check its mirror setting",
            self._unsure: f"the model is unsure of the {hand} hand on this rig; run wearcam teach",
        }
        return [text for share, text in texts.items() if share.value > _WARNING_SHARE]
