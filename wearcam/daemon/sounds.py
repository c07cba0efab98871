"""Short tunes for a wearer who has no screen, played through ALSA's `aplay`."""

import logging
import subprocess
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import numpy as np

from wearcam.errors import cause_of

Sound = Literal["paused", "resumed", "camera lost", "disk full", "start", "end", "discard", "empty", "left", "right"]
_RATE_HZ = 16_000
_NOTE_S = 0.12
_TUNES_HZ: dict[Sound, tuple[int, ...]] = {
    "paused": (880, 660, 440),
    "resumed": (440, 660, 880),
    "camera lost": (330, 0, 330),
    "disk full": (220, 0, 220, 0, 220, 0, 220),
    "start": (990,),
    "end": (660,),
    "discard": (440, 220),
    "empty": (392, 392, 392),
    "left": (587,),
    "right": (587, 0, 587),
}
_MAX_WAITING = 4
log = logging.getLogger(__name__)


def samples(sound: Sound) -> bytes:
    t_s = np.arange(round(_NOTE_S * _RATE_HZ)) / _RATE_HZ
    envelope = 12_000 * np.minimum(np.minimum(t_s, _NOTE_S - t_s) / 0.01, 1)
    return np.concatenate([envelope * np.sin(2 * np.pi * hz * t_s) for hz in _TUNES_HZ[sound]]).astype("<i2").tobytes()


class Speaker:
    def __init__(self, device: str | None) -> None:
        """Silent if `device` is None."""
        self._device, self._player = device, ThreadPoolExecutor(1, "sound")
        self._asked = self._played = 0

    def play(self, sound: Sound) -> None:
        if self._device and self._asked - self._played < _MAX_WAITING:
            self._asked += 1
            self._player.submit(self._play, sound)

    def close(self) -> None:
        self._player.shutdown(wait=False, cancel_futures=True)

    def _play(self, sound: Sound) -> None:
        command = ["aplay", "-q", f"--device={self._device}", "-t", "raw", "-f", "S16_LE", "-r", str(_RATE_HZ)]
        try:
            subprocess.run(command, input=samples(sound), check=True, capture_output=True, timeout=1.5)
        except (OSError, subprocess.SubprocessError) as error:
            log.warning("cannot play a sound with aplay, from alsa-utils: %s", cause_of(error))
        self._played += 1
