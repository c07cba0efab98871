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
    blobs = cv2.connectedComponentsWithStats(hand_mask.view(np.uint8))[2][1:].tolist()
    left, top, width, height, area = max(blobs, key=lambda blob: blob[cv2.CC_STAT_AREA], default=[0] * 5)
    if area < _MIN_HAND_SHARE * hand_mask.size:
        return None
    # A held object often cuts the hand into pieces that lie close together.
    pieces = [
        (x, y, x + across, y + down)
        for x, y, across, down, own_area in blobs
        if own_area * 8 >= area
        and max(abs(x - left + (across - width) / 2), abs(y - top + (down - height) / 2)) <= max(width, height)
    ]
    (lefts, tops, rights, bottoms), (rows, columns) = zip(*pieces, strict=True), hand_mask.shape
    low_x, low_y, high_x, high_y = min(lefts) / columns, min(tops) / rows, max(rights) / columns, max(bottoms) / rows
    return Region((low_x + high_x) / 2, (low_y + high_y) / 2, high_x - low_x, high_y - low_y)


def crop_region(image_bgr: np.ndarray, region: Region, size_px: int, margin: float = 1.0) -> np.ndarray:
    """A square about twice the hand's size. What lies outside the picture is black."""
    height, width = image_bgr.shape[:2]
    hand_px = max(region.width * width, region.height * height)
    side_px = margin * max(_REGION_PER_HAND * hand_px, _MIN_REGION_SHARE * max(width, height))
    scale = size_px / side_px
    shift_x, shift_y = size_px / 2 - scale * region.centre_x * width, size_px / 2 - scale * region.centre_y * height
    return cv2.warpAffine(image_bgr, np.array([[scale, 0, shift_x], [0, scale, shift_y]]), (size_px, size_px))
