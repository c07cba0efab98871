"""Manipulation regions: the square around each hand that the head stream looks at."""

from dataclasses import dataclass

import cv2
import numpy as np

_REGION_PER_HAND = 1.9
_MIN_REGION_SHARE = 0.14  # of the picture's longer side
_MIN_HAND_SHARE = 0.0012  # of the picture's area


@dataclass(frozen=True)
class Region:
    """The hand's bounding box, as shares of the picture's width and height."""

    centre_x: float
    centre_y: float
    width: float
    height: float


def find_region(hand_mask: np.ndarray) -> Region | None:
    """The box of the hand in a boolean mask, leaving out specks."""
    count, _, stats, _ = cv2.connectedComponentsWithStats(hand_mask.view(np.uint8))
    if count == 1:
        return None
    blobs = stats[1:]
    main = blobs[blobs[:, cv2.CC_STAT_AREA].argmax()]
    if main[cv2.CC_STAT_AREA] < _MIN_HAND_SHARE * hand_mask.size:
        return None
    # A held object often cuts the hand into pieces that lie close together.
    centres = blobs[:, :2] + blobs[:, 2:4] / 2
    near = np.abs(centres - main[:2] - main[2:4] / 2).max(axis=1) <= main[2:4].max()
    pieces = blobs[near & (blobs[:, cv2.CC_STAT_AREA] * 8 >= main[cv2.CC_STAT_AREA])]
    size = hand_mask.shape[::-1]
    low, high = pieces[:, :2].min(axis=0) / size, (pieces[:, :2] + pieces[:, 2:4]).max(axis=0) / size
    return Region(*((low + high) / 2).tolist(), *(high - low).tolist())


def crop_region(image_bgr: np.ndarray, region: Region, size_px: int, margin: float = 1.0) -> np.ndarray:
    """A square about twice the hand's size. What lies outside the picture is black."""
    height, width = image_bgr.shape[:2]
    hand_px = max(region.width * width, region.height * height)
    side_px = margin * max(_REGION_PER_HAND * hand_px, _MIN_REGION_SHARE * max(width, height))
    scale = size_px / side_px
    shift_x, shift_y = size_px / 2 - scale * region.centre_x * width, size_px / 2 - scale * region.centre_y * height
    return cv2.warpAffine(image_bgr, np.array([[scale, 0, shift_x], [0, scale, shift_y]]), (size_px, size_px))
