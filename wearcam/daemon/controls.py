"""Carries out what the control socket and the buttons ask for, on the daemon's own thread."""

import logging
import threading
import time
from collections import deque
from pathlib import Path
from typing import Any

from wearcam.capture.cameras import Cameras
from wearcam.daemon import requests
from wearcam.daemon.buttons import Action, watch_button
from wearcam.daemon.config import Config
from wearcam.daemon.model_shelf import ModelShelf
from wearcam.daemon.pausing import Pause
from wearcam.daemon.recording_session import RecordingSession
from wearcam.daemon.sounds import Speaker
from wearcam.errors import WearcamError
from wearcam.perception.model import Model
from wearcam.pipeline import Pipeline
from wearcam.recording.host import boot_id

log = logging.getLogger(__name__)


class Controls:
    def __init__(self, config: Config, cameras: Cameras, pipeline: Pipeline, speaker: Speaker) -> None:
        self._config, self._cameras, self._pipeline, self._speaker = config, cameras, pipeline, speaker
        self.recording = RecordingSession(config, cameras, speaker)
        self.pause = Pause(Path(config.state_dir, "paused.json") if cameras.is_live else None)
        cameras.paused = self.pause.is_on
        if cameras.paused:
            log.warning("still paused; wearcam resume opens the cameras")
        self._presses: deque[Action] = deque(maxlen=16)
        for button in config.buttons:
            arguments = button, self._presses.append, cameras.stopping
            threading.Thread(target=watch_button, args=arguments, name="button", daemon=True).start()

    @property
    def about(self) -> dict[str, Any]:
        pipeline = self._pipeline
        return {
            "run_id": pipeline.run_id,
            "participant": self._config.participant,
            "model": pipeline.model.manifest.name,
            "boot_id": boot_id(),
        }

    def supervise(self) -> None:
        while self._presses:
            try:
                self._press(self._presses.popleft())
            except (WearcamError, OSError) as error:
                log.warning("button: %s", error)
        self.recording.supervise()
        if self._cameras.paused != self.pause.is_on:
            self._cameras.paused = self.pause.is_on
            self._speaker.play("paused" if self._cameras.paused else "resumed")

    def _press(self, action: Action) -> None:
        if action == "pause":
            self.carry_out(
                requests.Resume(command="resume") if self.pause.is_on else requests.PauseCameras(command="pause")
            )
        elif action == "record":
            self.carry_out(requests.Record(command="record", action="stop" if self.recording.is_on else "start"))
            self._speaker.play("start" if self.recording.is_on else "end")
        else:
            health = self.recording.health()
            self.recording.mark(
                "discard" if action == "discard" else "end" if health and health.in_episode else "start"
            )

    def carry_out(self, request: requests.Request) -> None:
        match request:
            case requests.PauseCameras(seconds=seconds):
                self.pause.begin(seconds)
            case requests.Resume():
                self.pause.end()
            case requests.Record():
                self._record(request)
            case requests.Mark(kind=kind, task=task):
                self.recording.mark(kind, task)
            case requests.LoadModel(name=name):
                shelf = ModelShelf(Path(self._config.state_dir))
                self._pipeline.use_model(Model(shelf.folder(name), self._config.provider))
                shelf.choose(name)

    def _record(self, request: requests.Record) -> None:
        if request.action == "stop":
            self.recording.stop()
        elif request.action == "start":
            if self.pause.is_on:
                raise WearcamError("the cameras are paused; wearcam resume opens them")
            name = request.name or time.strftime("%Y-%m-%d-%H%M%S")
            self.recording.start(Path(self._config.state_dir, "recordings", name), self.about, request.seconds)
        if request.lease_s:
            self.recording.renew(request.lease_s)
