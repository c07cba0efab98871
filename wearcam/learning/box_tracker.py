"""Follows an oriented box for each hand through a sequence of masks, as the multimodal paper's tracker does."""

from dataclasses import dataclass

import cv2
import numpy as np

from wearcam.recording.masks import Flag

_REACH_PX = 22  # between two frames, on the fusion grid
_MARGIN_PX = 5
_MIN_AREA_PX = 60
_MAX_GROWTH = 1.8
_MIN_AGREEMENT = 0.5
_NEIGHBOURS = np.ones((5, 5), np.uint8)


@dataclass(frozen=True)
class Tracked:
    mask: np.ndarray  # 0 background, 1 left, 2 right
    boxes: dict[int, np.ndarray]  # four corners for each mask value
    flag: Flag | None


def _distances_px(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)


def _touching(candidates: np.ndarray, seed: np.ndarray) -> np.ndarray:
    count, blobs = cv2.connectedComponents(candidates.view(np.uint8))
    is_kept = np.bincount(blobs[seed & candidates], minlength=count) > 0
    return is_kept[blobs.astype(np.intp)]


def _box(hand: np.ndarray) -> np.ndarray:
    centre, (width, height), angle = cv2.minAreaRect(cv2.findNonZero(hand.view(np.uint8)))
    return cv2.boxPoints((centre, (width + _MARGIN_PX, height + _MARGIN_PX), angle))


def inside_boxes(boxes: dict[int, np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    inside = np.zeros(shape, np.uint8)
    for corners in boxes.values():
        cv2.fillConvexPoly(inside, np.rint(corners).astype(np.int32), 1)
    return inside.view(bool)


class BoxTracker:
    def __init__(self) -> None:
        self._hands: dict[int, np.ndarray] = {}
        self._drawn: set[int] = set()  # a person's box outranks the hints
        self._others: np.ndarray | None = None

    def restart(self, value: int, inside: np.ndarray, mask: np.ndarray) -> None:
        self._hands = {other: hand & ~inside for other, hand in self._hands.items()} | {value: inside & mask}
        self._drawn.add(value)
        self._others = mask & ~inside & ~np.any(list(self._hands.values()), axis=0)

    def _followed(self, mask: np.ndarray) -> dict[int, np.ndarray]:
        """What was no hand in the last frame stays none, so that a box does not spread over a warm laptop."""
        distances = {value: _distances_px(hand) for value, hand in self._hands.items() if hand.any()}
        if not distances:
            return {}
        free = mask if self._others is None else mask & ~cv2.dilate(self._others.view(np.uint8), _NEIGHBOURS).view(bool)
        nearest = np.minimum.reduce(list(distances.values()))
        return {
            value: _touching(free & (own <= np.minimum(nearest, _REACH_PX)), own < _REACH_PX / 3)
            for value, own in distances.items()
        }

    def step(self, mask: np.ndarray, hints: np.ndarray) -> Tracked:
        """`mask` is what may be a hand. `hints`, a mask with sides, starts a box and checks it."""
        hands: dict[int, np.ndarray] = {}
        flag: Flag | None = None
        followed = self._followed(mask)
        for value in self._drawn & followed.keys():
            hints = np.where((cv2.dilate(followed[value].view(np.uint8), _NEIGHBOURS) > 0) & (hints > 0), value, hints)
        for value in (1, 2):
            hint, hand = hints == value, followed.get(value, np.zeros_like(mask))
            area, before = hand.sum(), self._hands.get(value, hand).sum()
            is_hinted = hint.sum() >= _MIN_AREA_PX
            agrees = (hand & hint).sum() >= _MIN_AGREEMENT * (hand | hint).sum()
            if is_hinted and not agrees and not (value in self._drawn and area >= _MIN_AREA_PX):
                self._drawn.discard(value)
                hand = mask & cv2.dilate(hint.view(np.uint8), _NEIGHBOURS).view(bool)
                flag = flag if (hand & hint).sum() >= _MIN_AGREEMENT * hint.sum() else "disagrees"
            elif value not in self._drawn and area >= 4 * _MIN_AREA_PX and not is_hinted:
                flag = "disagrees"
            elif max(area, before) > _MAX_GROWTH * min(area, before) + 4 * _MIN_AREA_PX:
                flag = "lost"
            if hand.sum() >= _MIN_AREA_PX:
                hands[value] = hand
        boxes = {value: _box(hand) for value, hand in hands.items()}
        labelled = (mask & inside_boxes(boxes, mask.shape)) * np.uint8(min(hands, default=0))
        if len(hands) == 2:
            labelled[(labelled > 0) & (_distances_px(hands[2]) < _distances_px(hands[1]))] = 2
            if (cv2.dilate(hands[1].view(np.uint8), _NEIGHBOURS) & hands[2]).sum() > _MIN_AREA_PX / 2:
                flag = "crossing"
        self._hands, self._others = hands, mask & (labelled == 0)
        return Tracked(labelled, boxes, flag)
