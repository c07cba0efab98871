"""Notices when the calibration no longer holds, from how far each hand's warm shape lies from its colour mask.

With no depth a hand's distance is only assumed, so its warm shape is moved onto the mask.
"""

from collections import deque

import cv2
import numpy as np

from wearcam.perception.segmentation import HandMap

_SEARCH_PX = 16
_MARGIN_PX = 8
_MIN_HAND_PX = 120
_MIN_CORRELATION, _MIN_GAIN = 0.6, 0.03
_OFFSETS_KEPT = 30
_MAX_USUAL_OFFSET_PX = {True: 4.0, False: 11.0}  # with depth, and without


def _offset_px(warmth: np.ndarray, hand: np.ndarray, window: tuple[slice, slice]) -> np.ndarray | None:
    """`warmth` has a border of `_SEARCH_PX`. None where the two shapes are not alike, as with gloves."""
    rows, columns = window
    around = warmth[rows.start : rows.stop + 2 * _SEARCH_PX, columns.start : columns.stop + 2 * _SEARCH_PX]
    values = warmth[_SEARCH_PX:-_SEARCH_PX, _SEARCH_PX:-_SEARCH_PX][window][hand[window]]
    skin = max(float(np.partition(values, len(values) * 4 // 5)[len(values) * 4 // 5]), 1)
    likeness = np.clip(1 - np.abs(around * (1 / skin) - 1), 0, 1) ** 2
    scores = cv2.matchTemplate(likeness, hand[window].astype(np.float32), cv2.TM_CCOEFF_NORMED)
    _, best, _, (x, y) = cv2.minMaxLoc(scores)
    if best < _MIN_CORRELATION:
        return None
    if best < scores[_SEARCH_PX, _SEARCH_PX] + _MIN_GAIN:
        return np.zeros(2)
    # The centre of the peak, to a fraction of a pixel.
    peak = cv2.moments(np.maximum(np.pad(scores, 1)[y : y + 3, x : x + 3] - 0.93 * best, 0))
    return np.array([x + peak["m10"] / peak["m00"], y + peak["m01"] / peak["m00"]]) - 1 - _SEARCH_PX


class LiningUp:
    def __init__(self) -> None:
        self._offsets_px: deque[np.ndarray] = deque(maxlen=_OFFSETS_KEPT)
        self.is_miscalibrated = False

    def __call__(self, warmth: np.ndarray, colour: HandMap, has_depth: bool) -> np.ndarray:
        bordered, moved = np.pad(warmth, _SEARCH_PX, "edge"), warmth.copy()
        is_hand, is_right = colour.is_hand > 0, colour.is_right > 0
        for hand in (is_hand & ~is_right, is_hand & is_right):
            if np.count_nonzero(hand) < _MIN_HAND_PX:
                continue
            left, top, width, height = cv2.boundingRect(hand.view(np.uint8))
            rows = slice(max(top - _MARGIN_PX, 0), min(top + height + _MARGIN_PX, hand.shape[0]))
            columns = slice(max(left - _MARGIN_PX, 0), min(left + width + _MARGIN_PX, hand.shape[1]))
            if (offset_px := _offset_px(bordered, hand, (rows, columns))) is not None:
                self._offsets_px.append(offset_px)
                x, y = offset_px + [(columns.start + columns.stop - 1) / 2, (rows.start + rows.stop - 1) / 2]
                moved[rows, columns] = cv2.getRectSubPix(warmth, moved[rows, columns].shape[::-1], (x, y))
        if len(self._offsets_px) >= _OFFSETS_KEPT // 2:
            self.is_miscalibrated = np.hypot(*np.median(self._offsets_px, axis=0)) > _MAX_USUAL_OFFSET_PX[has_depth]
        return warmth if has_depth else moved
