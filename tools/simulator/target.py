"""A recording of someone who shows the calibration target to a head rig, pausing at each pose."""

from pathlib import Path

import cv2
import numpy as np

from tools.simulator.geometry import euler
from tools.simulator.materials import pattern_texture
from tools.simulator.multimodal import video_writer
from tools.simulator.sensors import ThermalSensor, pinhole, random_rig
from wearcam.calibration import Calibration
from wearcam.rig import target

# Right and down as shares of the half view, distance in metres, and tilts about x and y.
POSES = (
    *((0, 0, 0.5, 0, 0), (-0.5, -0.33, 0.6, 0.2, -0.2), (0, -0.3, 0.55, 0.5, 0), (0.5, -0.33, 0.6, 0.1, 0.3)),
    *((0.45, 0, 0.5, 0, 0.6), (0.5, 0.33, 0.6, -0.2, 0.2), (0, 0.3, 0.55, -0.5, 0), (-0.5, 0.33, 0.6, -0.2, -0.2)),
    *((-0.45, 0, 0.5, 0, -0.6), (0, 0, 0.27, 0, 0), (0.2, 0, 0.36, 0.5, 0), (-0.2, 0, 0.36, -0.3, -0.5)),
)
_POSE_S, _MOVING_SHARE = 1.4, 0.5
_FPS, _THERMAL_FPS = 10, 29.5
_HALF_VIEW_TAN = 0.85
_TEXELS_PER_M = 2000


def _sheet() -> tuple[np.ndarray, np.ndarray]:
    """Paper (128) and ink (255), and the pixel of its middle."""
    spacing_px = target.SPACING_MM / 1000 * _TEXELS_PER_M
    centres = target.dot_centres(spacing_px)[:, :2] + spacing_px
    sheet = np.full((centres.max(axis=0) + spacing_px).astype(int)[::-1], 128, np.uint8)
    for centre in centres.astype(int).tolist():
        cv2.circle(sheet, centre, round(target.DOT_SHARE * spacing_px), 255, -1, cv2.LINE_AA)
    return cv2.GaussianBlur(sheet, (9, 9), 2), centres.mean(axis=0)


def _seen(
    sheet: np.ndarray, middle_px: np.ndarray, rays: np.ndarray, turn: np.ndarray, shift: np.ndarray
) -> np.ndarray:
    """0 beside the sheet."""
    to_sheet = np.linalg.inv(np.column_stack([turn[:, :2] / _TEXELS_PER_M, shift]))
    places = cv2.perspectiveTransform(rays, to_sheet) + middle_px.astype("f4")
    return cv2.remap(sheet, places, None, cv2.INTER_LINEAR).astype("f4")


def write_target_recording(folder: Path, seed: int, pose_count: int = len(POSES)) -> Calibration:
    """Returns the true calibration."""
    rng = np.random.default_rng(seed)
    rig, (sheet, middle_px) = random_rig(rng, pinhole((640, 360), _HALF_VIEW_TAN)), _sheet()
    keys = np.array(POSES[:pose_count]) + rng.normal(0, [0.02, 0.01, 0.005, 0.04, 0.04], (pose_count, 5))
    seconds = _POSE_S * pose_count

    def pose(t_s: float) -> tuple[np.ndarray, np.ndarray]:
        index, share = divmod(min(max(t_s, 0), seconds - 1e-6) / _POSE_S, 1)
        moved = 0.5 - 0.5 * np.cos(np.pi * min(share / _MOVING_SHARE, 1))
        x, y, z, *tilts = keys[int(index)] * moved + keys[max(int(index) - 1, 0)] * (1 - moved)
        tremor_m = 0.0006 * np.sin(t_s * np.array([9, 7, 5]))
        return euler("xy", *tilts) @ euler("z", np.pi / 2), z * np.array(
            [x * _HALF_VIEW_TAN, y * _HALF_VIEW_TAN * 9 / 16, 1]
        ) + tremor_m

    head_rays, thermal_rays = (lens.grid_rays(lens.size_px)[..., :2].astype("f4") for lens in (rig.head, rig.thermal))
    room, sensor = cv2.resize(pattern_texture(rng), rig.head.size_px), ThermalSensor(rng, shutter_at_s=np.inf)
    folder.mkdir(parents=True)
    with video_writer(folder / "head.mkv", _FPS) as write:
        for t_s in np.arange(0, seconds, 1 / _FPS):
            seen = _seen(sheet, middle_px, head_rays, *pose(t_s))
            write(
                t_s,
                np.where(
                    seen[..., None] > 64, np.interp(seen, [128, 255], [220, 30]).astype(np.uint8)[..., None], room
                ),
            )
    with video_writer(folder / "thermal.mkv", _THERMAL_FPS) as write:
        for t_s in np.arange(0, seconds, 1 / _THERMAL_FPS):
            turn, shift = pose(t_s - rig.thermal_delay_ms / 1000)
            seen = _seen(sheet, middle_px, thermal_rays, rig.rotation @ turn, rig.rotation @ shift + rig.translation_m)
            write(t_s, sensor.capture(t_s, np.interp(seen, [0, 128, 255], [21, 23, 27]).astype("f4")))
    return rig
