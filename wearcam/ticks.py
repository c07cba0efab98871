"""What capture hands on: frames and ticks to the core, and packets to the recorder."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from wearcam.calibration import Lens
from wearcam.vocabulary import Slot

Encoding = Literal["jpeg", "png", "h264", "h265", "imu", "calibration", "info"]


@dataclass(frozen=True, eq=False)
class Frame:
    """`decode(min_side_px)` gives the upright BGR picture, or None if its data is corrupt.

    The picture is halved for as long as its shorter side stays at least `min_side_px`. Thermal and depth
    pictures have one channel, and always come whole.
    """

    capture_ns: int
    period_ns: int
    decode: Callable[[int], np.ndarray | None]
    dropped_before: int = 0  # frames that the device or its driver lost since the last one
    serial: str | None = None  # of a thermal camera
    lens: Lens | None = None  # of a depth camera that knows its own


@dataclass(frozen=True, eq=False)
class Packet:
    """Something to record. `load` does any compressing, so a packet that is not recorded costs nothing."""

    capture_ns: int
    encoding: Encoding
    load: Callable[[], bytes]  # pictures, or JSON
    held_bytes: int  # of memory, until it is written
    is_keyframe: bool = True
    stream: str | None = None  # None is the camera's own pictures, and "/name" something about the camera
    rotate_deg: int = 0  # what makes the stored picture upright: clockwise, then mirroring
    mirror: bool = False


@dataclass(frozen=True)
class View:
    """One camera at one tick. A camera that is only late has no frame but is still ok."""

    status: Literal["ok", "lost", "paused"]
    frame: Frame | None = None


@dataclass(frozen=True)
class Tick:
    t_ns: int  # capture time, from the first frame
    unix_ns: int
    period_ns: int
    views: dict[Slot, View]


def reduction(width: int, height: int, min_side_px: int) -> int:
    """The largest of 1, 2, 4 and 8 that a picture can be divided by and keep `min_side_px`."""
    return next((factor for factor in (8, 4, 2) if min(width, height) // factor >= min_side_px), 1)
