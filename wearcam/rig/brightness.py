"""What brightness alone tells about a rig: which camera is covered, and how late each one sees a light."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from wearcam.capture.feed import Feed, Pace
from wearcam.capture.kinds import open_source
from wearcam.capture.settings import CameraSettings
from wearcam.capture.source import LiveSource
from wearcam.errors import WearcamError
from wearcam.ticks import Frame, Packet
from wearcam.vocabulary import NS_PER_S, Slot

_COVERED_SHARE = 0.4  # of its brightness before
_MAX_DELAY_MS = 700
_MIN_STEP = 12  # grey levels between light on and off
_MIN_CORRELATION = 0.6


class Photometer:
    """Keeps one camera's recent brightness, by the time at which the camera says it saw it."""

    pace: Pace = "real-time"
    paused = False
    start_ns = duration_ns = 0

    def __init__(self, text: str) -> None:
        source = open_source(text, CameraSettings(latency_ms=0.0), "head")
        if not isinstance(source, LiveSource):
            raise WearcamError(f"{text} is a file, not a camera")
        self.source, self.stopping = source, threading.Event()
        self.feed = Feed("head", source, self)
        self._readings: deque[tuple[float, float]] = deque(maxlen=4000)

    def deliver(self, slot: Slot, item: Frame | Packet) -> None:
        if isinstance(item, Frame) and (picture := item.decode(24)) is not None:
            self._readings.append((item.capture_ns / NS_PER_S, float(picture.mean())))

    def expect(self, slot: Slot, next_ns: float) -> None:
        """Nothing waits for a photometer."""

    def since(self, start_s: float) -> np.ndarray:
        """Rows of time and brightness."""
        return np.array([row for row in self._readings.copy() if row[0] >= start_s]).reshape(-1, 2)

    def recent_levels(self) -> np.ndarray:
        return self.since(time.monotonic() - 0.6)[:, 1]


@contextmanager
def photometers(texts: list[str], timeout_s: float = 15) -> Iterator[dict[str, Photometer]]:
    """All the cameras, open together and past the first second in which their exposure settles."""
    meters = {text: Photometer(text) for text in texts}
    try:
        for meter in meters.values():
            meter.feed.start()
        deadline_s = time.monotonic() + timeout_s
        while silent := [meter for meter in meters.values() if len(meter.since(0)) < 30]:
            if time.monotonic() > deadline_s:
                raise WearcamError(f"{silent[0].source.name}: {silent[0].feed.error or 'it gives too few pictures'}")
            time.sleep(0.05)
        yield meters
    finally:
        for meter in meters.values():
            meter.stopping.set()
        for meter in meters.values():
            meter.feed.join(3)


def covered_camera(meters: Mapping[str, Photometer], timeout_s: float) -> str | None:
    """The one camera that goes dark. If several do, it was the light."""
    brightest = dict.fromkeys(meters, 0.0)
    deadline_s = time.monotonic() + timeout_s
    while time.monotonic() < deadline_s:
        dark, dimming = [], 0
        for text, meter in meters.items():
            if (levels := meter.recent_levels()).size:
                brightest[text] = max(brightest[text], float(np.median(levels)))
                dimming += levels[-1] < _COVERED_SHARE * brightest[text]
                dark += [text] * bool(levels.max() < _COVERED_SHARE * brightest[text])
        if len(dark) == dimming == 1:
            return dark[0]
        time.sleep(0.05)
    return None


def relative_delays_ms(readings: Mapping[str, np.ndarray]) -> dict[str, float]:
    """How much later than the first camera each one saw the same switching of a light."""
    for name, rows in readings.items():
        if len(rows) < 10 or np.abs(rows[2:, 1] - rows[:-2, 1]).max() < _MIN_STEP:
            raise WearcamError(
                f"the {name} camera saw no light switched; point all the cameras at one lamp and try again"
            )
    grid_s = np.arange(
        min(rows[0, 0] for rows in readings.values()), max(rows[-1, 0] for rows in readings.values()), 0.001
    )
    # Slopes, because automatic exposure undoes each step within a second.
    slopes = {
        name: np.convolve(np.diff(np.interp(grid_s, *rows.T)), np.hanning(121), "same")
        for name, rows in readings.items()
    }
    reference, delays_ms = next(iter(slopes.values())), {}
    for name, slope in slopes.items():
        correlation = np.correlate(np.pad(slope, _MAX_DELAY_MS), reference) / (
            np.linalg.norm(slope) * np.linalg.norm(reference)
        )
        if correlation.max() < _MIN_CORRELATION:
            raise WearcamError(
                f"the {name} camera did not see the same light as the others; hold them still and try again"
            )
        delays_ms[name] = float(correlation.argmax() - _MAX_DELAY_MS)
    return delays_ms


def latencies_ms(delays_ms: Mapping[str, float], least_ms: Mapping[str, float]) -> dict[str, float]:
    """Only differences were measured, so shift them until no camera is quicker than its kind can be."""
    shift_ms = max(least_ms[name] - delay_ms for name, delay_ms in delays_ms.items())
    return {name: delay_ms + shift_ms for name, delay_ms in delays_ms.items()}
