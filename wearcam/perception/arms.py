"""Tells the wearer's hands from other blobs, and left from right, where the colour net cannot."""

import cv2
import numpy as np

from wearcam.perception.measurements import Measurements
from wearcam.perception.segmentation import HandMap

_MIN_BLOB_SHARE = 0.002  # of the picture
_MIN_WARMTH = 3.0
_SKIN_BOUNDS = (0.8, 1.45)  # of the hands' own warmth; sleeves and legs show about two thirds of it
_OUTLINE_SHARE = 0.55  # a pixel that is half skin
_FINGER_CONTRAST = 0.4
_STANDS_OUT_LEVEL = 64
_SURE_LOGIT = 2.0
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def _from_wearer(found: np.ndarray) -> np.ndarray:
    """The blobs that reach the bottom of the picture, or the lower part of a side."""
    count, blobs, stats, _ = cv2.connectedComponentsWithStats(found.view(np.uint8))
    (height, width), (left, top, columns, rows, area) = found.shape, stats.T
    at_side = ((left < 0.05 * width) | (left + columns > 0.95 * width)) & (top + rows > 0.4 * height)
    is_kept = (at_side | (top + rows > 0.9 * height)) & (area > _MIN_BLOB_SHARE * found.size) & (np.arange(count) > 0)
    return is_kept[blobs.astype(np.intp)]


def first_guess(measured: Measurements) -> np.ndarray:
    """Logits for when colour has taught nothing: the warmest part of what comes from the wearer, or what stands out."""
    if (warmth := measured.warmth) is None:
        assert measured.relief_levels is not None
        arms = cv2.morphologyEx(
            (measured.relief_levels > _STANDS_OUT_LEVEL).view(np.uint8), cv2.MORPH_CLOSE, _NEIGHBOURS
        )
        return np.where(_from_wearer(arms.view(bool)), np.float32(_SURE_LOGIT), np.float32(-_SURE_LOGIT))
    arms = _from_wearer(warmth > max(0.25 * float(np.percentile(warmth[::4, ::4], 96)), _MIN_WARMTH))
    if not arms.any():
        return np.full_like(warmth, -_SURE_LOGIT)
    share = warmth / np.percentile(warmth[arms > 0], 93).astype(np.float32)
    core = cv2.morphologyEx(
        (arms & (share > _SKIN_BOUNDS[0]) & (share < _SKIN_BOUNDS[1])).view(np.uint8), cv2.MORPH_OPEN, _NEIGHBOURS
    )
    # Fingertips are cooler, but stand out from what lies on both sides of them.
    is_thin = cv2.morphologyEx(share, cv2.MORPH_TOPHAT, _NEIGHBOURS, iterations=4) > _FINGER_CONTRAST
    reach = cv2.dilate(
        np.maximum(core, is_thin * cv2.dilate(core, _NEIGHBOURS, iterations=10)), _NEIGHBOURS, iterations=2
    )
    return np.where(reach, np.clip(8 * (share - _OUTLINE_SHARE), -_SURE_LOGIT, _SURE_LOGIT), np.float32(-_SURE_LOGIT))


def as_arms(is_hand: np.ndarray, previous: HandMap | None) -> HandMap:
    """Keeps the blobs that follow on from a hand, and then the largest for each hand that is missing."""
    count, blobs, stats, centres = cv2.connectedComponentsWithStats((is_hand > 0).view(np.uint8))
    blobs = blobs.astype(np.intp)
    was = np.zeros_like(is_hand) if previous is None else (previous.is_hand > 0) * np.sign(previous.is_right)
    was_near, areas = cv2.blur(was, (21, 21)), stats[:, cv2.CC_STAT_AREA]
    left_px, right_px = (np.bincount(blobs[side * was_near > 0.05], minlength=count) for side in (-1, 1))
    sides = np.where(left_px + right_px > 0.2 * areas, np.sign(right_px - left_px), 0)
    sides[0], sides[areas < _MIN_BLOB_SHARE * is_hand.size / 8] = 0, 0
    is_both = (sides != 0) & (np.minimum(left_px, right_px) > 0.2 * areas)
    missing = [] if is_both.any() else [side for side in (-1, 1) if side not in sides]
    strangers = [
        blob for blob in np.argsort(-areas) if blob and not sides[blob] and areas[blob] > _MIN_BLOB_SHARE * is_hand.size
    ]
    new = sorted(strangers[: len(missing)], key=lambda blob: centres[blob, 0])
    sides[new] = missing if len(new) == len(missing) else np.where(centres[new, 0] > is_hand.shape[1] / 2, 1, -1)
    is_right = np.where(is_both[blobs], was_near + np.float32(1e-3), sides[blobs].astype(np.float32))
    kept = cv2.dilate((sides != 0)[blobs].view(np.uint8), _NEIGHBOURS)
    return HandMap(
        np.where(kept, is_hand, np.float32(-2 * _SURE_LOGIT)), cv2.blur(is_right, (5, 5)), np.ones_like(is_hand)
    )
