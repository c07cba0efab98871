"""Thermal and depth pictures as levels on the head camera's grid, free of offset, drift and units."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from wearcam.perception.registration import SEEN, Registration, inverse_depth, without_holes

GRID_SIDE_PX = 256
LEVELS = 128  # level 0 is no data
_LOWEST_LEVEL = 8  # of a measurement; well clear of those that stand for something else
_COUNTS_PER_UNIT = {1: 3.0, 2: 20.0}  # by bytes a pixel: about half a kelvin
_WIDER_THAN_A_HAND = np.ones((25, 25), np.uint8)  # at half the grid's size


@dataclass(frozen=True)
class Measurements:
    warmth: np.ndarray | None  # above the picture's median, in units
    sight: np.ndarray | None  # whether the thermal camera sees each point
    nearness: np.ndarray | None  # inverse depth

    @cached_property
    def heat_levels(self) -> np.ndarray | None:
        """Hidden points have a level of their own: to lie behind something says much."""
        if self.warmth is None or self.sight is None:
            return None
        return np.maximum(as_levels(self.warmth, -40, 150, self.sight == SEEN), self.sight)

    @cached_property
    def relief_levels(self) -> np.ndarray | None:
        """How far each point stands out from what lies behind it."""
        if (nearness := self.nearness) is None:
            return None
        behind = cv2.morphologyEx(without_holes(nearness[::2, ::2], 0), cv2.MORPH_OPEN, _WIDER_THAN_A_HAND)
        return as_levels((nearness - cv2.resize(behind, nearness.shape[::-1])) * 25, -2, 100, nearness > 0)


def grid_size_px(size_px: tuple[int, int]) -> tuple[int, int]:
    """In steps of 4, so that one camera's pictures share a grid at any scale."""
    width, height = (max(4 * round(side * GRID_SIDE_PX / max(size_px) / 4), 32) for side in size_px)
    return width, height


def as_levels(values: np.ndarray, lowest: float, highest: float, has_data: np.ndarray) -> np.ndarray:
    """Fine steps near zero and coarse ones far from it, so that no scale need be known."""
    low, high = np.arcsinh([lowest, highest]).tolist()
    steps = (np.arcsinh(values) - low) * ((LEVELS - 1 - _LOWEST_LEVEL) / (high - low)) + _LOWEST_LEVEL
    return np.clip(steps, _LOWEST_LEVEL, LEVELS - 1).astype(np.uint8) * has_data


def measure(
    thermal: np.ndarray | None, depth_mm: np.ndarray | None, size_px: tuple[int, int], registration: Registration | None
) -> Measurements:
    """With no `registration`, the thermal picture is the head view."""
    nearness = None if depth_mm is None else inverse_depth(depth_mm, size_px)
    if thermal is None:
        return Measurements(None, None, nearness)
    # Counts drift, and jump at each shutter event, but all together.
    centred = (thermal.astype(np.float32) - float(np.median(thermal[::8, ::8]))) / _COUNTS_PER_UNIT[thermal.itemsize]
    if registration:
        return Measurements(*registration(centred, nearness), nearness)
    return Measurements(cv2.resize(centred, size_px), np.full(size_px[::-1], SEEN, np.uint8), nearness)
