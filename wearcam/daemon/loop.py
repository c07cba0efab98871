"""The daemon: ticks in, messages out, until it is told to stop or the footage ends."""

import logging
import os
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, nullcontext
from pathlib import Path
from typing import Any

from wearcam.bus.endpoints import user_endpoint
from wearcam.bus.messages import Event, Message, RecordingHealth, Snapshot
from wearcam.bus.server import BusServer
from wearcam.capture.cameras import Cameras
from wearcam.capture.source import Source
from wearcam.daemon.config import Config
from wearcam.daemon.controls import Controls
from wearcam.daemon.health import HealthMeter
from wearcam.daemon.notify import Notifier
from wearcam.daemon.pictures import PicturePublisher
from wearcam.daemon.requests import LoadModel, parse_request
from wearcam.daemon.sounds import Speaker
from wearcam.daemon.wiring import load_model, load_namer
from wearcam.pipeline import Pipeline
from wearcam.recording.event_log import EventLog
from wearcam.recording.space import check_new_recording
from wearcam.ticks import Tick
from wearcam.vocabulary import Slot

_POLL_S = 0.1
log = logging.getLogger(__name__)


class Daemon:
    """The constructor claims the endpoint and raises for any mistake. `run` does the rest, and releases it."""

    def __init__(
        self,
        config: Config,
        sources: Mapping[Slot, Source],
        loop: bool = False,
        on_event: Callable[[Event], None] | None = None,
        record_to: Path | None = None,
        record_s: float | None = None,
    ) -> None:
        if record_to:
            check_new_recording(record_to, config.recording.limits)
        self.endpoint, run_id = config.bus.endpoint or user_endpoint(), uuid.uuid4().hex
        self._config, self._on_event = config, on_event
        self._cameras = Cameras(sources, config.max_rate_hz, "looped" if loop else "real-time")
        self._snapshot: Snapshot | None = None
        self._working: set[Slot] = set()
        self._notifier = Notifier()
        with ExitStack() as stack:
            # Bound before the model loads, so that waiting subscribers are connected by the first event.
            bus = config.bus
            self._bus = stack.enter_context(
                BusServer(self.endpoint, run_id, bus.group_access, bus.withheld(self.endpoint))
            )
            if bus.remote:
                self._bus.open_remote(bus.remote, config.keys_dir, bus.withheld(bus.remote))
            self._pictures = PicturePublisher(self._bus)
            with self._notifier.building():
                model, namer = load_model(config, remembered=self._cameras.is_live), load_namer(config, waits=False)
            self._pipeline = Pipeline(model, sources, run_id, config.core, self._cameras.calibration, namer)
            self._speaker = stack.enter_context(closing(Speaker(config.sound_device if config.sounds else None)))
            self._controls = Controls(config, self._cameras, self._pipeline, self._speaker)
            self._meter = HealthMeter(self._cameras, self._pipeline, self._controls, time.monotonic_ns())
            stack.callback(self._controls.recording.close)
            self._event_log = None
            if config.event_log:
                event_log = EventLog(Path(config.state_dir, "log"), self._controls.about, config.bus.group_access)
                self._event_log = stack.enter_context(closing(event_log))
            if record_to:
                self._controls.recording.start(record_to, self._controls.about, record_s)
            self._resources = stack.pop_all()

    def run(self, stop: threading.Event) -> None:
        log.info("publishing on %s, inference on %s", self.endpoint, self._pipeline.model.runs_on)
        with self._resources, self._cameras:
            self._notifier.send("READY=1")
            try:
                while not stop.is_set() and not self._cameras.ended:
                    self._turn()
                self._bus.publish(self._meter.report(time.monotonic_ns()))  # or the last drops would go untold
            finally:
                self._notifier.send("STOPPING=1")
                self._publish(self._pipeline.finish(), is_last=True)
                self._controls.recording.stop()

    def _turn(self) -> None:
        if tick := self._cameras.next_tick(_POLL_S):
            self._step(tick)
        now_ns = time.monotonic_ns()
        if self._meter.roll(now_ns):
            health = self._meter.report(now_ns)
            self._bus.publish(health)
            if any(health.cameras[slot].status in ("lost", "frozen") for slot in self._working):
                self._speaker.play("camera lost")
            self._working = {slot for slot, camera in health.cameras.items() if camera.status in ("ok", "dark")}
        self._bus.poll(self._answer)
        self._controls.supervise()

    def _step(self, tick: Tick) -> None:
        self._publish(self._pipeline.step(tick))
        self._meter.note_tick(time.monotonic_ns() - tick.t_ns - self._cameras.origin_ns)
        self._notifier.note_progress()
        if self._pipeline.perception and self._snapshot:
            self._pictures.publish(self._pipeline.perception.look, self._snapshot)

    def _publish(self, messages: list[Message], is_last: bool = False) -> None:
        for message in messages:
            self._bus.publish(message)
            if isinstance(message, Event):
                self._controls.recording.add_event(message)
                if self._event_log:
                    self._event_log.add_event(message)
                if self._on_event:
                    self._on_event(message)
            elif isinstance(message, Snapshot):
                self._snapshot = message
                if self._event_log:
                    self._event_log.note_progress(
                        message.t_s, message.unix_ns, self._pipeline.model.manifest.name, is_last
                    )

    def _answer(self, content: dict[str, Any]) -> dict[str, Any]:
        request = parse_request(content)
        with self._notifier.building() if isinstance(request, LoadModel) else nullcontext():
            self._controls.carry_out(request)
        return {
            "health": self._meter.report(time.monotonic_ns()),
            "state": self._snapshot,
            "state_dir": os.path.abspath(self._config.state_dir),
        }

    @property
    def recording(self) -> RecordingHealth | None:
        return self._controls.recording.health()
