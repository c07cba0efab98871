"""Reads a recording's cameras on one regular grid of times, and writes video of them."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import cv2
import numpy as np

from wearcam.capture.seeking import Seeker
from wearcam.errors import WearcamError
from wearcam.learning.takes import Take
from wearcam.vocabulary import NS_PER_S, Role

_ORDER: tuple[Role, ...] = ("left", "head", "right")


def file_name(text: str) -> str:
    """Users' text as one harmless part of a path."""
    return re.sub(r"\W+", "-", text).strip("-")[:50] or "unnamed"


class Views:
    def __init__(self, take: Take, height_px: int | None = None) -> None:
        """Pictures come at `height_px`, by default each camera's own."""
        sources = {role: take.footage[role] for role in _ORDER if role in take.footage}
        if not sources:
            raise WearcamError(f"{take.folder} has no colour camera to show")
        self._seekers = {role: Seeker(source) for role, source in sources.items()}
        self.fps = min(max(round(NS_PER_S / min(source.period_ns for source in sources.values())), 1), 60)
        self.sizes_px: dict[Role, tuple[int, int]] = {}
        for role, source in sources.items():
            height, width = source.first_picture().shape[:2]
            scale = (height_px or height) / height
            self.sizes_px[role] = max(round(width * scale / 2), 1) * 2, max(round(height * scale / 2), 1) * 2

    def picture(self, role: Role, t_s: float) -> tuple[np.ndarray, float | None]:
        """The nearest picture and its capture time. Black and None where the camera had none."""
        frame, size_px = self._seekers[role].frame(t_s), self.sizes_px[role]
        if frame is None or (image := frame.decode(min(size_px))) is None:
            return np.zeros((*size_px[::-1], 3), np.uint8), None
        return cv2.resize(image, size_px), frame.capture_ns / NS_PER_S

    def side_by_side(self, t_s: float, leaving_out: str | None = None) -> np.ndarray:
        roles = [role for role in self.sizes_px if role != leaving_out] or list(self.sizes_px)
        return cv2.hconcat([self.picture(role, t_s)[0] for role in roles])

    def times_s(self, start_s: float, end_s: float) -> np.ndarray:
        return (
            np.arange(round(start_s * self.fps), max(round(end_s * self.fps), round(start_s * self.fps) + 1)) / self.fps
        )


@contextmanager
def video_file(path: Path, fps: int, keyframe_gap: int = 60) -> Iterator[Callable[[np.ndarray], None]]:
    """H.264 made from pictures alone, so no sound, GPS or other track can get in."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path.absolute()), "w") as video:
        stream = video.add_stream(
            "libx264", fps, {"preset": "veryfast", "crf": "21", "g": str(keyframe_gap), "bf": "0"}
        )

        def write(picture_bgr: np.ndarray) -> None:
            if not stream.codec_context.is_open:
                stream.height, stream.width = picture_bgr.shape[:2]
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture_bgr, "bgr24")))

        yield write
        video.mux(stream.encode())
