"""Notices a camera that still delivers frames but shows nothing new, or nothing at all."""

import cv2
import numpy as np

from wearcam.ticks import Frame, View
from wearcam.vocabulary import NS_PER_S, CameraStatus

_DARK_NS = NS_PER_S // 2
_FROZEN_NS = NS_PER_S  # a codec can repeat a still scene exactly for part of a second
_MAX_DARK_LEVEL = 60
_MAX_DARK_STRUCTURE = 0.6  # grey levels between blocks; a lens shaded by a held object shows more
_NOISE_LEFT_IN_BLOCKS = 0.08


def is_blank(image_bgr: np.ndarray) -> bool:
    """Whether a picture is only sensor noise: dim, and with no structure left once the noise is averaged out."""
    if sum(levels := image_bgr[::16, ::16].tobytes()) > _MAX_DARK_LEVEL * len(levels):
        return False
    grey = cv2.cvtColor(image_bgr, cv2.COLOR_BGR2GRAY)
    height, width = grey.shape[0] // 6 * 6 or 1, grey.shape[1] // 8 * 8 or 1
    blocks = cv2.resize(grey[:height, :width].astype(np.float32), (8, 6), interpolation=cv2.INTER_AREA)
    return bool(blocks.std() < _MAX_DARK_STRUCTURE + _NOISE_LEFT_IN_BLOCKS * cv2.meanStdDev(grey)[1].item())


def _differ(one: np.ndarray, other: np.ndarray) -> bool:
    middle = len(one) // 2  # one row nearly always tells
    return (
        one.shape != other.shape or one[middle].tobytes() != other[middle].tobytes() or one.tobytes() != other.tobytes()
    )


class CameraCheck:
    """Frozen means the very same pixels, which a live sensor's noise rules out even in a still scene."""

    def __init__(self, min_side_px: int) -> None:
        self.status: CameraStatus = "ok"
        self._min_side_px = min_side_px
        self._frame: Frame | None = None
        self._image: np.ndarray | None = None
        self._changed_ns = 0
        self._fault: CameraStatus | None = None
        self._fault_since_ns = 0

    def picture(self, now_ns: int, view: View) -> np.ndarray | None:
        """The view's picture if it can serve as evidence. Updates `status`."""
        if view.frame is None:
            if view.status != "ok":
                self.status, self._image, self._fault = view.status, None, None
            return None
        if view.frame is not self._frame:
            self._inspect(now_ns, view.frame)
        if self._fault:
            if now_ns - self._fault_since_ns >= _DARK_NS:
                self.status = self._fault
            return None
        self.status = "frozen" if view.frame.capture_ns - self._changed_ns >= _FROZEN_NS else "ok"
        return self._image if self.status == "ok" else None

    def _inspect(self, now_ns: int, frame: Frame) -> None:
        previous, image = self._image, frame.decode(self._min_side_px)
        self._frame, self._image = frame, image
        fault: CameraStatus | None = "lost" if image is None else "dark" if is_blank(image) else None
        if fault and not self._fault:
            self._fault_since_ns = now_ns
        self._fault = fault
        if image is None or previous is None or _differ(previous, image):
            self._changed_ns = frame.capture_ns
