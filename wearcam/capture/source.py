"""What every kind of source provides."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from wearcam.calibration import Calibration
from wearcam.capture.settings import CameraSettings
from wearcam.errors import WearcamError
from wearcam.ticks import Frame, Packet
from wearcam.vocabulary import MAX_SIDE_PX, ROLES, Slot

_RECORDING_HEIGHT_PX = 720
_HEAD_HEIGHT_PX, _WRIST_HEIGHT_PX = 360, 240
_RATE_SLACK = 0.95  # 29.97 serves for 30


class Source(ABC):
    """A constructor raises `WearcamError` for what can never work; `read` raises for what may pass."""

    name: str  # safe to show: it holds no password
    calibration: Calibration | None = None  # a thermal camera's

    @property
    def delay_ns(self) -> int:
        """Taken off the times of frames. Packets keep theirs, so that a recording can be calibrated anew."""
        return round(1e6 * self.calibration.thermal_delay_ms) if self.calibration else 0

    @abstractmethod
    def read(self) -> Generator[Frame | Packet]:
        """Open the source and yield frames for the core and packets for the recorder, until closed."""


class Footage(Source):
    """Stored pictures, whose capture times count from their start."""

    duration_ns: int
    period_ns: int  # the usual time between its frames
    unix_ns: int  # of the start
    timecode_ns: int | None = None  # of the start, since midnight
    start_ns = 0  # how much later than the earliest of its companions it starts

    @abstractmethod
    def read(self, from_ns: int = 0) -> Generator[Frame | Packet]:
        """Begins at `from_ns`, or at the keyframe before it."""

    def frames(self, from_ns: int = 0) -> Iterator[Frame]:
        """With times that count from the start of the whole recording."""
        shift_ns = self.start_ns - self.delay_ns
        with closing(self.read(max(from_ns - shift_ns, 0))) as items:
            yield from (
                replace(item, capture_ns=item.capture_ns + shift_ns) for item in items if isinstance(item, Frame)
            )

    def first_picture(self, min_side_px: int = MAX_SIDE_PX) -> np.ndarray:
        first = next(self.frames(), None)
        if first is None or (picture := first.decode(min_side_px)) is None:
            raise WearcamError(f"{self.name}: its first picture cannot be decoded; copy the recording again")
        return picture


@dataclass(frozen=True)
class Mode:
    width: int
    height: int
    fps: float
    pixel_format: str = ""

    def __str__(self) -> str:
        return f"{self.width}x{self.height} {self.pixel_format} at {self.fps:.3g} Hz".replace("  ", " ")


class LiveSource(Source):
    """A camera, whose capture times are on the monotonic clock. It is reopened whenever it fails."""

    slots: tuple[Slot, ...] = ROLES
    adjustable: tuple[str, ...] = ()  # which of width, height, fov and exposure_ms it can set
    default_latency_ms = 0.0

    def __init__(self, name: str, settings: CameraSettings, slot: Slot) -> None:
        self.name, self.settings, self.slot = name, settings, slot
        self.latency_ns = round(1e6 * (self.default_latency_ms if settings.latency_ms is None else settings.latency_ms))
        self.is_recorded = False
        self.mode: Mode | None = None  # as read back from the device
        if slot not in self.slots:
            raise WearcamError(f"{name} cannot be the {slot} camera; it serves as {' or '.join(self.slots)}")
        for key in ("width", "height", "fov", "exposure_ms"):
            if getattr(settings, key) is not None and key not in self.adjustable:
                raise WearcamError(f"cameras.{slot}.{key}: {name} has no such setting; remove the key")

    @property
    def identity(self) -> str:
        """Equal for two sources that are one device."""
        return self.name

    @property
    def setup(self) -> object:
        """The source is reopened when this changes."""
        return None

    def choose_mode(self, offered: Iterable[Mode]) -> Mode:
        """The smallest mode that serves, at the rate asked for. Of equals, the first offered."""
        settings, modes = self.settings, list(offered)
        sized = [
            mode for mode in modes if settings.width in (None, mode.width) and settings.height in (None, mode.height)
        ]
        if not sized:
            sizes = ", ".join(
                f"{width}x{height}" for width, height in sorted({(mode.width, mode.height) for mode in modes})
            )
            raise OSError(f"no mode has the configured size; the camera offers {sizes or 'no usable format'}")
        wanted_px = (
            _RECORDING_HEIGHT_PX if self.is_recorded else _HEAD_HEIGHT_PX if self.slot == "head" else _WRIST_HEIGHT_PX
        )
        return min(
            sized,
            key=lambda mode: (
                max(_RATE_SLACK * settings.fps - mode.fps, 0),
                max(wanted_px - mode.height, 0),
                mode.pixel_format != "MJPG",  # three raw cameras do not fit on one USB 2 bus
                mode.width * mode.height,
                mode.fps,
            ),
        )
