"""Pictures of footage at any time, quickly when the time is near the last one asked for."""

import threading
from collections import deque
from collections.abc import Iterator

import numpy as np

from wearcam.capture.source import Footage
from wearcam.ticks import Frame
from wearcam.vocabulary import NS_PER_S

_FRAMES_KEPT = 16
_MAX_READ_ON_NS = NS_PER_S


class Seeker:
    def __init__(self, source: Footage) -> None:
        self._source, self._lock = source, threading.Lock()
        self._frames: Iterator[Frame] = iter(())
        self._recent: deque[Frame] = deque(maxlen=_FRAMES_KEPT)

    def frame(self, t_s: float) -> Frame | None:
        """The frame that is showing at this time of the recording, if any."""
        t_ns = round(t_s * NS_PER_S)
        if t_ns < self._source.start_ns:
            return None
        with self._lock:
            recent = self._recent
            if (
                not recent
                or not recent[0].capture_ns - recent[0].period_ns <= t_ns <= recent[-1].capture_ns + _MAX_READ_ON_NS
            ):
                recent.clear()
                self._frames = self._source.frames(t_ns)
            while (not recent or recent[-1].capture_ns + recent[-1].period_ns // 2 < t_ns) and (
                frame := next(self._frames, None)
            ):
                recent.append(frame)
            nearest = min(recent, key=lambda frame: abs(frame.capture_ns - t_ns), default=None)
        return (
            nearest if nearest and abs(nearest.capture_ns - t_ns) <= max(2 * nearest.period_ns, NS_PER_S // 4) else None
        )

    def picture(self, t_s: float, min_side_px: int) -> np.ndarray | None:
        frame = self.frame(t_s)
        with self._lock:
            return frame.decode(min_side_px) if frame else None
