"""What capture hands to the core: frames, and ticks that pair them by time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from wearcam.vocabulary import Role

MAX_SIDE_PX = 8192


@dataclass(frozen=True, eq=False)
class Frame:
    """`decode(min_side_px)` gives the upright BGR picture, or None if its data is corrupt.

    The picture is halved for as long as its shorter side stays at least `min_side_px`.
    """

    capture_ns: int
    period_ns: int
    decode: Callable[[int], np.ndarray | None]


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
    views: dict[Role, View]


def reduction(width: int, height: int, min_side_px: int) -> int:
    """The largest of 1, 2, 4 and 8 that a picture can be divided by and keep `min_side_px`."""
    return next((factor for factor in (8, 4, 2) if min(width, height) // factor >= min_side_px), 1)
