"""What a thermal camera and a stereo depth camera make of true temperatures and distances."""

import cv2
import numpy as np

from tools.simulator.geometry import euler
from wearcam.calibration import Calibration, Lens, as_vector

THERMAL_SIZE_PX = (320, 256)
_COUNTS_PER_K = 45
_SHUTTER_S = 0.5
_STEREO_FOCAL_BASELINE_M = 420 * 0.05
_MIN_RANGE_M = 0.2


def pinhole(size_px: tuple[int, int], half_view_tan: float) -> Lens:
    width, height = size_px
    return Lens(
        size_px=size_px, focal_px=(width / 2 / half_view_tan,) * 2, centre_px=((width - 1) / 2, (height - 1) / 2)
    )


def random_rig(rng: np.random.Generator, head: Lens) -> Calibration:
    """A Boson with a 92 degree lens, in a printed case beside or above the head camera."""
    focal_px, angle = rng.uniform(175, 195), rng.uniform(0, 2 * np.pi)
    thermal = Lens(
        size_px=THERMAL_SIZE_PX,
        focal_px=(focal_px, focal_px),
        centre_px=tuple(rng.normal((160, 128), 4)),
        distortion=(rng.uniform(-0.2, -0.12), rng.uniform(0.02, 0.04), 0, 0, 0),
    )
    return Calibration(
        head=head,
        thermal=thermal,
        rotation_rad=as_vector(cv2.Rodrigues(euler("xyz", *rng.normal(0, 0.03, 3)))[0]),
        translation_m=(
            (apart_m := rng.uniform(0.025, 0.04)) * np.cos(angle),
            apart_m * np.sin(angle),
            rng.normal(0, 0.004),
        ),
        thermal_delay_ms=rng.uniform(25, 90),
    )


class ThermalSensor:
    """Counts drift, and a fixed pattern grows, until the shutter freezes the picture and resets both."""

    def __init__(self, rng: np.random.Generator, shutter_at_s: float) -> None:
        self._rng, self._shutter_at_s = rng, shutter_at_s
        width, height = THERMAL_SIZE_PX
        x, y = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-0.8, 0.8, height))
        self._pattern = rng.normal(0, 4, width) + rng.normal(0, 3, (height, width)) + rng.normal(0, 25) * (x**2 + y**2)
        self._offsets, self._drift_per_s = (
            rng.uniform(19_000, 22_000) + np.array([0, rng.normal(0, 300)]),
            rng.normal(0, 12),
        )
        self._last: np.ndarray | None = None

    def capture(self, t_s: float, celsius: np.ndarray) -> np.ndarray:
        is_after = t_s >= self._shutter_at_s
        if self._last is None or not (is_after and t_s < self._shutter_at_s + _SHUTTER_S):
            counts = _COUNTS_PER_K * cv2.GaussianBlur(celsius, (5, 5), 0.8) + self._offsets[int(is_after)]
            counts += self._drift_per_s * t_s + self._pattern * (0.4 if is_after else 1)
            self._last = np.rint(counts + 2.5 * self._rng.standard_normal(counts.shape, np.float32)).astype(np.uint16)
        return self._last


def stereo_depth_mm(rng: np.random.Generator, depth_m: np.ndarray, picture: np.ndarray, focal_px: float) -> np.ndarray:
    """With fattened edges, lumpy noise, shadows to the left of near things, and holes."""
    size_px = depth_m.shape[::-1]
    disparity = cv2.medianBlur(
        cv2.dilate((_STEREO_FOCAL_BASELINE_M / depth_m).astype("f4"), np.ones((2, 2), np.uint8)), 5
    )
    lumps, patches = (cv2.resize(rng.standard_normal((rows, 2 * rows), "f4"), size_px) for rows in (45, 30))
    in_other_camera = np.arange(size_px[0]) - focal_px * 0.05 / depth_m
    is_shadow = in_other_camera > np.minimum.accumulate(in_other_camera[:, ::-1], axis=1)[:, ::-1] + 1
    is_hole = is_shadow | (depth_m < _MIN_RANGE_M) | (patches > np.where(picture.max(axis=2) < 25, 0.6, 1.7))
    return np.where(is_hole, 0, 1000 * _STEREO_FOCAL_BASELINE_M / (disparity + 0.25 * lumps)).astype(np.uint16)
