"""Starts, feeds and ends the daemon's recordings."""

import math
import time
from pathlib import Path
from typing import Any

from wearcam.bus.messages import Event, RecordingHealth
from wearcam.capture.cameras import Cameras
from wearcam.daemon.config import Config
from wearcam.daemon.sounds import Speaker
from wearcam.errors import WearcamError
from wearcam.recording.episodes import MarkKind
from wearcam.recording.host import clock_facts
from wearcam.recording.recorder import Recorder
from wearcam.vocabulary import NS_PER_S, SLOTS, Hand

_CAMERA_START_S = 15  # a timed recording ends this much late if pictures fail to come


class RecordingSession:
    def __init__(self, config: Config, cameras: Cameras, speaker: Speaker) -> None:
        self._config, self._cameras, self._speaker = config, cameras, speaker
        self._recorder: Recorder | None = None
        self._latest: dict[Hand, Event] = {}
        self.is_on = False
        self._seconds = self._give_up_s = self._lease_end_s = math.inf

    def start(self, folder: Path, about: dict[str, Any], seconds: float | None = None) -> None:
        if self._recorder and self._recorder.is_active:
            raise WearcamError(f"already recording to {self._recorder.folder}; end that with wearcam-record --stop")
        # A source's name stands in for its text, which may hold a password.
        config = self._config.model_dump(exclude={"cameras": {str(slot): {"source"} for slot in SLOTS}})
        names = {slot: source.name for slot, source in self._cameras.sources.items()}
        about = about | clock_facts() | {"config": config, "cameras": names}
        if calibration := self._cameras.calibration:
            about["calibration"] = calibration.model_dump()
        self._recorder = Recorder(folder, about, self._config.recording.limits, self._config.bus.group_access)
        self.is_on, self._seconds, self._lease_end_s = True, seconds or math.inf, math.inf
        self._give_up_s = time.monotonic() + self._seconds + _CAMERA_START_S
        self._cameras.set_tap(self._recorder.add_packet)
        for event in list(self._latest.values()):  # the state in which the recording begins
            self.add_event(event)

    def renew(self, lease_s: float) -> None:
        """Stop unless renewed in time, so that a client that dies does not leave the wearer being recorded."""
        self._lease_end_s = time.monotonic() + lease_s

    def stop(self) -> None:
        self.is_on = False
        self._cameras.set_tap(None)
        if self._recorder:
            self._recorder.stop()

    def close(self) -> None:
        if self._recorder:
            self._recorder.close()

    def add_event(self, event: Event) -> None:
        self._latest[event.hand] = event
        if self._recorder and self.is_on:
            self._recorder.add_event(event, self._cameras.origin_ns + round(event.t_s * NS_PER_S))

    def mark(self, kind: MarkKind, task: str = "") -> None:
        if not self._recorder or not self.is_on:
            raise WearcamError("nothing is being recorded; start with wearcam-record")
        self._recorder.mark(kind, task)
        if kind != "task":
            self._speaker.play(kind)

    def supervise(self) -> None:
        if self._recorder and self.is_on:
            if self._recorder.stopped_because:
                self._speaker.play("disk full")
            if (
                self._recorder.stopped_because
                or self._recorder.seconds >= self._seconds
                or time.monotonic() > min(self._lease_end_s, self._give_up_s)
            ):
                self.stop()

    def health(self) -> RecordingHealth | None:
        return self._recorder.health() if self._recorder else None
