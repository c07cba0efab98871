"""Hand alignment (HandCam 3.2), online: puts the hand where the reference rig has it.

In a wrist view the hand stays put while the world moves, so it is the stable part of recent frames.
"""

from collections import deque
from concurrent.futures import Executor, Future
from dataclasses import dataclass

import cv2
import numpy as np

from wearcam.perception.pictures import resized
from wearcam.vocabulary import NS_PER_S

THUMBNAIL_PX = 48
SAMPLE_PERIOD_NS = NS_PER_S // 4
SAMPLES_KEPT = 48
SAMPLES_PER_FIT = 16
_APPLY_AFTER_TICKS = 10  # a fixed delay gives replay and a live run the same events
_MAX_STABLE_DIVERSITY = 40  # the paper's threshold
_MIN_MOVING_DIVERSITY = 10
_SCALES = (0.8, 0.9, 1.0, 1.1, 1.2, 1.3, 1.4, 1.5)
_PADDING_PX = 8
_MIN_CORRELATION, _MIN_OWN_CORRELATION = 0.72, 0.8
_TURN_HANDICAP = 0.1
_MIN_SLIP = 0.05  # of the picture; a smaller correction is not worth a jump in the features
_CORNERS = np.array([[0, 0, 1], [1, 0, 1], [0, 1, 1], [1, 1, 1]]).T


@dataclass(frozen=True)
class Stability:
    """`planes` holds the stable mask and the median picture; `window` maps them onto the whole picture."""

    planes: np.ndarray
    window: np.ndarray


def _placement(left: float, top: float, width: float, height: float) -> np.ndarray:
    return np.array([[width, 0, left], [0, height, top], [0, 0, 1]])


def _lens_area(thumbnails: np.ndarray) -> np.ndarray:
    """Where the lens casts a picture. A fisheye's black border is stable too, but is no hand."""
    lit = (thumbnails.max(axis=0).max(axis=-1) > 24).astype(np.uint8)
    if lit[[0, 0, -1, -1], [0, -1, 0, -1]].any() or not lit.any():
        return np.ones_like(lit)
    return cv2.fillConvexPoly(np.zeros_like(lit), cv2.convexHull(cv2.findNonZero(lit)), 1)


def stability(thumbnails: np.ndarray) -> Stability | None:
    """Fit a Laplace distribution to each pixel. None if the wearer has moved too little to tell the hand."""
    median = np.sort(thumbnails, axis=0, kind="stable")[len(thumbnails) // 2]
    diversity = np.abs(thumbnails.astype(np.int16) - median).mean(axis=0).max(axis=-1)
    lens = _lens_area(thumbnails)
    inside = cv2.erode(lens, np.ones((3, 3), np.uint8)).view(bool)
    if not inside.any():
        return None
    # Seconds of footage vary less than the paper's whole videos, so its threshold is only a ceiling.
    split, _ = cv2.threshold(diversity[inside].astype(np.uint8), 0, 1, cv2.THRESH_OTSU)
    stable = (diversity < min(split + 1, _MAX_STABLE_DIVERSITY)) & inside
    if not 0.05 < stable[inside].mean() < 0.65 or diversity[inside & ~stable].mean() < _MIN_MOVING_DIVERSITY:
        return None
    left, top, width, height = cv2.boundingRect(lens)
    planes = np.dstack([stable * np.uint8(255), cv2.cvtColor(median, cv2.COLOR_BGR2GRAY)])
    planes = cv2.resize(planes[top : top + height, left : left + width], (THUMBNAIL_PX, THUMBNAIL_PX))
    return Stability(planes, _placement(*np.array([left, top, width, height]) / THUMBNAIL_PX))


def template_of(thumbnails: np.ndarray) -> np.ndarray:
    """A rig's own template: the stable mask and median picture, blank if the hand never stood out, and the lens's area."""
    found = stability(thumbnails)
    planes = found.planes if found else np.zeros((THUMBNAIL_PX, THUMBNAIL_PX, 2), np.uint8)
    return np.dstack([planes, 255 * _lens_area(thumbnails)])


def _weighted(planes: np.ndarray) -> np.ndarray:
    """The outline counts most, as skin may be lighter or darker than what lies behind it."""
    return cv2.GaussianBlur(planes[..., :2].astype(np.float32), (5, 5), 1.2) * np.array([1, 0.35], np.float32)


def fit_alignment(thumbnails: np.ndarray, template: np.ndarray) -> np.ndarray | None:
    """The matrix from the aligned picture to the camera's, both as unit squares, or None if nothing matches."""
    found = stability(thumbnails)
    if found is None or not template[..., 0].any():
        return None
    pattern, planes = _weighted(template), _weighted(found.planes)
    # On the very rig that the template came from, a poor match is no reason to move.
    best_score, best = _MIN_OWN_CORRELATION if template[..., 2].any() else _MIN_CORRELATION, None
    for turns in range(4):
        undo_turns = np.linalg.matrix_power(np.array([[0, -1, 1], [1, 0, 0], [0, 0, 1]]), turns)
        turned = np.ascontiguousarray(np.rot90(planes, turns))
        for scale in _SCALES:
            side_px = round(THUMBNAIL_PX * scale)
            padded = np.pad(cv2.resize(turned, (side_px, side_px)), [(_PADDING_PX,) * 2] * 2 + [(0, 0)], "edge")
            _, score, _, corner = cv2.minMaxLoc(cv2.matchTemplate(padded, pattern, cv2.TM_CCOEFF_NORMED))
            score -= _TURN_HANDICAP * (turns > 0)
            if score > best_score:
                left, top = (np.array(corner) - _PADDING_PX) / side_px
                size = THUMBNAIL_PX / side_px
                best_score, best = score, found.window @ undo_turns @ _placement(left, top, size, size)
    return best


class WristAligner:
    """Keeps a bounded sample of one wrist's frames and refits off the tick's path, so a slipping strap is followed."""

    def __init__(self, template: np.ndarray, worker: Executor) -> None:
        lens = np.ascontiguousarray(template[..., 2])
        self.matrix = _placement(*np.array(cv2.boundingRect(lens)) / THUMBNAIL_PX) if lens.any() else np.eye(3)
        self._template, self._worker = template, worker
        self._thumbnails: deque[np.ndarray] = deque(maxlen=SAMPLES_KEPT)
        self._next_sample_ns = 0
        self._samples_since_fit = 0
        self._fit: Future[np.ndarray | None] | None = None
        self._ticks_until_applied = 0
        self._warp_for: object = None
        self._warp = np.zeros(0)

    def learn(self, now_ns: int, image_bgr: np.ndarray, is_holding: bool) -> None:
        if self._fit:
            self._ticks_until_applied -= 1
            if not self._ticks_until_applied:
                matrix, self._fit = self._fit.result(), None
                if matrix is not None and np.abs((matrix - self.matrix) @ _CORNERS).max() > _MIN_SLIP:
                    self.matrix = matrix
        # What is held is as stable as the hand, and would spoil its outline.
        if is_holding or now_ns < self._next_sample_ns:
            return
        self._next_sample_ns = now_ns + SAMPLE_PERIOD_NS
        self._thumbnails.append(resized(image_bgr, (THUMBNAIL_PX, THUMBNAIL_PX)))
        self._samples_since_fit += 1
        if self._samples_since_fit >= SAMPLES_PER_FIT:
            self._fit = self._worker.submit(fit_alignment, np.stack(self._thumbnails), self._template)
            self._samples_since_fit, self._ticks_until_applied = 0, _APPLY_AFTER_TICKS

    def aligned(self, image_bgr: np.ndarray, size_px: int) -> np.ndarray:
        """Cropped, with the edge pixels repeated where the crop overhangs."""
        if self._warp_for != (key := (image_bgr.shape, size_px, self.matrix.tobytes())):
            height, width = image_bgr.shape[:2]
            from_output = _placement(0.5 / size_px, 0.5 / size_px, 1 / size_px, 1 / size_px)
            self._warp_for, self._warp = key, (_placement(-0.5, -0.5, width, height) @ self.matrix @ from_output)[:2]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image_bgr, self._warp, (size_px, size_px), flags=flags, borderMode=cv2.BORDER_REPLICATE)
