"""Fits a calibration to sightings of the target, and says which sightings are still missing."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from wearcam.calibration import Calibration, Lens, as_vector
from wearcam.errors import WearcamError
from wearcam.perception.pictures import stretched
from wearcam.perception.registration import Registration
from wearcam.rig.target import COLUMNS, dot_centres, find_dots
from wearcam.ticks import Frame
from wearcam.vocabulary import MAX_SIDE_PX, NS_PER_S

WANTED = (
    "top left",
    "top right",
    "bottom left",
    "bottom right",
    "middle",
    "close up",
    "tilted sideways",
    "tilted forwards",
)
_MIN_VIEWS, _MAX_VIEWS = 10, 40
_MAX_DRIFT_PER_S = 0.06  # of the picture: cameras that are not in step must still agree
_MIN_NOVELTY = 0.04
_OFF_CENTRE = 0.1
_CLOSE_SPAN = 0.36
_MIN_TILT = 0.1
_MAX_ERROR_PX = 1.5
_MAX_GAP_NS = NS_PER_S // 4
_COLOUR_SIDE_PX = 480


@dataclass(frozen=True)
class Sighting:
    t_ns: int
    dots: np.ndarray


def _virtues(dots: np.ndarray, size_px: tuple[int, int]) -> set[str]:
    """Which of the wanted views these dots in the head picture give."""
    x, y = (dots / size_px).mean(axis=0) - 0.5
    corners = dots[[0, COLUMNS - 1, -1, -COLUMNS]]
    edges = np.roll(corners, -1, axis=0) - corners
    lengths = np.linalg.norm(edges, axis=1)
    found = {"close up"} if lengths.max() > _CLOSE_SPAN * max(size_px) else set()
    if min(abs(x), abs(y)) > _OFF_CENTRE:
        found.add(f"{'top' if y < 0 else 'bottom'} {'left' if x < 0 else 'right'}")
    elif max(abs(x), abs(y)) < _OFF_CENTRE:
        found.add("middle")
    for edge in (0, 1):
        if abs(np.log(lengths[edge] / lengths[edge + 2])) > _MIN_TILT:
            found.add("tilted forwards" if abs(edges[edge, 0]) > abs(edges[edge, 1]) else "tilted sideways")
    return found


@dataclass
class Calibrator:
    spacing_m: float
    seen_by: tuple[bool, bool] = (False, False)  # the head and the thermal camera, at the last look
    _head: list[Sighting] = field(default_factory=list)
    _thermal: list[Sighting] = field(default_factory=list)
    _views: list[tuple[Sighting, Sighting]] = field(default_factory=list)
    _last: tuple[np.ndarray, np.ndarray] | None = None  # the pictures of the newest view
    _serial: str | None = None

    def look(self, head: Frame, thermal: Frame) -> None:
        colour, counts = head.decode(_COLOUR_SIDE_PX), thermal.decode(MAX_SIDE_PX)
        if colour is None or counts is None:
            return
        head_dots, thermal_dots = find_dots(colour), find_dots(stretched(counts))
        self.seen_by, self._serial = (head_dots is not None, thermal_dots is not None), thermal.serial
        if head_dots is None or thermal_dots is None:
            return
        self._head.append(Sighting(head.capture_ns, head_dots))
        self._thermal.append(Sighting(thermal.capture_ns, thermal_dots))
        width = max(colour.shape)
        if len(self._head) < 3 or len(self._views) == _MAX_VIEWS:
            return
        before = self._head[-3]
        is_still = (
            np.abs(head_dots - before.dots).max() / width
            <= _MAX_DRIFT_PER_S * min(head.capture_ns - before.t_ns, 2 * _MAX_GAP_NS) / NS_PER_S
        )
        if is_still and all(np.abs(head_dots - known.dots).max() > _MIN_NOVELTY * width for known, _ in self._views):
            self._views.append((self._head[-1], self._thermal[-1]))
            self._last = colour, counts

    @property
    def missing(self) -> list[str]:
        size_px = self._last[0].shape[1::-1] if self._last else (1, 1)
        covered = set().union(*(_virtues(head.dots, size_px) for head, _ in self._views))
        lacking = _MIN_VIEWS - len(self._views)
        return [view for view in WANTED if view not in covered] or [f"{lacking} more, anywhere"] * (lacking > 0)

    def fit(self, plane_distance_m: float) -> Calibration:
        if self.missing or not self._last:
            raise WearcamError(
                f"too few views of the target ({len(self._views)}); hold it still where both cameras see it, in these ways: {', '.join(self.missing)}"
            )
        boards = [dot_centres(self.spacing_m)] * len(self._views)
        dots = [[view[camera].dots for view in self._views] for camera in (0, 1)]
        sizes_px = [picture.shape[1::-1] for picture in self._last]
        simple_lens = cv2.CALIB_ZERO_TANGENT_DIST | cv2.CALIB_FIX_K3
        starts = [
            cv2.calibrateCamera(boards, own, size_px, None, None, flags=simple_lens)[1:3]
            for own, size_px in zip(dots, sizes_px, strict=True)
        ]
        error_px, *lenses, rotation, translation, _, _ = cv2.stereoCalibrate(
            boards,
            dots[0],
            dots[1],
            *starts[0],
            *starts[1],
            sizes_px[0],
            flags=simple_lens | cv2.CALIB_USE_INTRINSIC_GUESS,
        )
        if not error_px <= _MAX_ERROR_PX:
            raise WearcamError(
                f"the views disagree by {error_px:.1f} px; glue the target to something flat, check the cameras' mirror settings, and try again"
            )
        calibration = Calibration(
            head=Lens.of(sizes_px[0], *lenses[:2]),
            thermal=Lens.of(sizes_px[1], *lenses[2:]),
            rotation_rad=as_vector(cv2.Rodrigues(rotation)[0]),
            translation_m=as_vector(translation),
            thermal_serial=self._serial,
            plane_distance_m=plane_distance_m,
            error_px=round(error_px, 3),
        )
        return calibration.model_copy(update={"thermal_delay_ms": self._delay_ms(calibration)})

    def _pose(self, calibration: Calibration, head: Sighting) -> np.ndarray:
        """The dots in the head camera's frame."""
        board, lens = dot_centres(self.spacing_m), calibration.head
        _, turn, shift = cv2.solvePnP(board, head.dots, lens.matrix, np.array(lens.distortion))
        return board @ cv2.Rodrigues(turn)[0].T + shift.ravel()

    def _delay_ms(self, calibration: Calibration) -> float:
        """The delay with which the head camera's sightings of the moving target best predict the thermal ones."""
        lens, pose = calibration.thermal, (np.array(calibration.rotation_rad), np.array(calibration.translation_m))
        expected = np.array(
            [
                cv2.projectPoints(self._pose(calibration, head), *pose, lens.matrix, np.array(lens.distortion))[0].mean(
                    axis=(0, 1)
                )
                for head in self._head
            ]
        )
        head_ms, thermal_ms = (np.array([each.t_ns for each in own]) / 1e6 for own in (self._head, self._thermal))
        found = np.array([each.dots.mean(axis=0) for each in self._thermal])

        def error_px(delay_ms: int) -> float:
            predicted = np.column_stack([np.interp(thermal_ms - delay_ms, head_ms, axis) for axis in expected.T])
            return float(np.minimum(np.linalg.norm(predicted - found, axis=1), 3).mean())

        return float(min(sorted(range(-300, 301, 2), key=abs), key=error_px))

    def overlay(self, calibration: Calibration) -> np.ndarray:
        """The last view, with the edges of the registered thermal picture in green."""
        assert self._last
        colour, counts = self._last
        plane = np.linalg.lstsq(dots := self._pose(calibration, self._views[-1][0]), np.ones(len(dots)), rcond=None)[0]
        nearness = (calibration.head.grid_rays(size_px := colour.shape[1::-1]) @ plane).clip(0.1).astype(np.float32)
        registered, sight = Registration(calibration, size_px)(stretched(counts), nearness)
        return np.where(
            ((cv2.Canny(registered, 60, 150) > 0) & (sight > 0))[..., None], np.array([0, 255, 0], np.uint8), colour
        )
