"""What every kind of source provides."""

from abc import ABC, abstractmethod
from collections.abc import Generator

from wearcam.capture.settings import CameraSettings
from wearcam.ticks import Frame


class Source(ABC):
    """A constructor raises `WearcamError` for what can never work; `frames` raises for what may pass."""

    name: str  # safe to show: it holds no password

    @abstractmethod
    def frames(self) -> Generator[Frame]:
        """Open the source and yield its frames. Closing the generator releases it."""


class Footage(Source):
    """Stored pictures, whose capture times count from their start."""

    duration_ns: int
    unix_ns: int  # of the start


class LiveSource(Source):
    """A camera, whose capture times are on the monotonic clock. It is reopened whenever it fails."""

    default_latency_ms = 0.0

    def __init__(self, name: str, settings: CameraSettings) -> None:
        self.name, self.settings = name, settings
        self.latency_ns = round(1e6 * (self.default_latency_ms if settings.latency_ms is None else settings.latency_ms))
