"""Buttons and pedals, read from evdev nodes."""

import logging
import math
import os
import select
import struct
import threading
from collections.abc import Callable
from typing import Literal

from pydantic import Field

from wearcam.capture.settings import Settings
from wearcam.errors import cause_of

Action = Literal["pause", "record", "episode", "discard"]
INPUT_EVENT = struct.Struct("llHHi")  # seconds, microseconds, type, code, value
_EV_KEY, _PRESSED = 1, 1
_BOUNCE_S = 0.25
_RETRY_S = 0.5
log = logging.getLogger(__name__)


class ButtonSettings(Settings):
    device: str
    action: Action = "pause"
    key: int | None = Field(default=None, ge=1, le=0x2FF)  # any key, if not given


def watch_button(settings: ButtonSettings, on_press: Callable[[Action], None], stopping: threading.Event) -> None:
    """Runs until `stopping`, through any number of unpluggings."""
    reported = None
    while not stopping.is_set():
        try:
            with open(os.open(settings.device, os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as node:
                reported, last_s = None, -math.inf
                while not stopping.is_set():
                    if not select.select([node], [], [], _RETRY_S)[0]:
                        continue
                    if not (data := node.read(64 * INPUT_EVENT.size)):
                        break
                    for seconds, microseconds, kind, code, value in INPUT_EVENT.iter_unpack(data):
                        t_s = seconds + microseconds / 1e6
                        if (
                            (kind, value) == (_EV_KEY, _PRESSED)
                            and settings.key in (None, code)
                            and abs(t_s - last_s) > _BOUNCE_S
                        ):
                            last_s = t_s
                            on_press(settings.action)
        except (OSError, struct.error) as error:
            if reported != (reported := cause_of(error)):
                log.warning("button %s: %s", settings.device, reported)
        stopping.wait(_RETRY_S)
