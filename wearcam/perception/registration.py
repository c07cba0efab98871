"""Puts the thermal picture onto the head camera's, through depth (the multimodal paper's equations 4 to 7)."""

import cv2
import numpy as np

from wearcam.calibration import Calibration

OUT_OF_VIEW, HIDDEN, SEEN = range(3)
_OCCLUSION_CELL_PX = 2  # of the thermal picture
_OCCLUSION_PER_M = 0.6  # what is nearer by this much inverse depth hides a point
_SHADOW_KERNEL = np.ones((7, 7), np.uint8)
_NO_NEIGHBOUR = np.float32(1e6)


def inverse_depth(depth_mm: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """In 1/m, in which planes stay planes. 0 is no data."""
    sampled = cv2.resize(depth_mm, size_px, interpolation=cv2.INTER_NEAREST_EXACT).astype(np.float32)
    return np.divide(1000, sampled, out=np.zeros_like(sampled), where=sampled > 0)


def without_holes(nearness: np.ndarray, fallback_per_m: float) -> np.ndarray:
    """A narrow hole is a stereo shadow, so it belongs to its farthest neighbour. Wider ones get the fallback."""
    is_hole = nearness == 0
    farthest = cv2.erode(np.where(is_hole, _NO_NEIGHBOUR, nearness), _SHADOW_KERNEL)
    return np.where(is_hole, np.where(farthest < _NO_NEIGHBOUR, farthest, np.float32(fallback_per_m)), nearness)


class Registration:
    """All that does not depend on depth is worked out once, for a grid of `size_px` over the head picture."""

    def __init__(self, calibration: Calibration, size_px: tuple[int, int]) -> None:
        self._calibration, thermal = calibration, calibration.thermal
        # A point at depth z lands at K (R ray + T / z), on a canvas that holds the thermal picture undistorted.
        canvas, _ = cv2.getOptimalNewCameraMatrix(thermal.matrix, np.array(thermal.distortion), thermal.size_px, 0.5)
        self._undistortion = cv2.initUndistortRectifyMap(
            thermal.matrix, np.array(thermal.distortion), np.eye(3), canvas, thermal.size_px, cv2.CV_32FC2
        )[0]
        rays = canvas @ calibration.rotation @ calibration.head.grid_rays(size_px).reshape(-1, 3).T
        self._rays = rays.reshape(3, *size_px[::-1]).astype(np.float32)
        self._shift = (canvas @ calibration.translation_m).astype(np.float32)[:, None, None]
        self._cells = tuple(side // _OCCLUSION_CELL_PX + 1 for side in thermal.size_px)

    def places(self, nearness: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """For each grid pixel: its x and y in the thermal picture, and `SEEN`, `HIDDEN` or `OUT_OF_VIEW`."""
        plane_per_m = 1 / self._calibration.plane_distance_m
        filled = np.float32(plane_per_m) if nearness is None else without_holes(nearness, plane_per_m)
        x, y, z = self._rays + self._shift * filled
        x, y = x / z, y / z
        places = cv2.remap(self._undistortion, x, y, cv2.INTER_LINEAR, borderValue=(-1e4, -1e4))
        width, height = self._calibration.thermal.size_px
        is_seen = cv2.inRange(places, (0, 0), (width - 1, height - 1)).astype(bool) & (z > 0)
        sight = is_seen * np.uint8(SEEN)
        if nearness is not None:
            column, row = ((np.where(is_seen, axis, 0) / _OCCLUSION_CELL_PX).astype(np.intp) for axis in (x, y))
            cells, nearest = (row * self._cells[0] + column).ravel(), np.zeros(np.prod(self._cells), np.float32)
            np.maximum.at(nearest, cells, nearness.ravel())
            sight[is_seen & (nearest[cells].reshape(x.shape) > filled + _OCCLUSION_PER_M)] = HIDDEN
        return places, sight

    def __call__(self, thermal: np.ndarray, nearness: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        places, sight = self.places(nearness)
        return cv2.remap(thermal, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), sight
