"""The daemon: ticks in, messages out, until it is told to stop or the footage ends."""

import logging
import re
import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from wearcam.bus.endpoints import user_endpoint
from wearcam.bus.messages import Event, Mask, Message, Preview, Snapshot
from wearcam.bus.server import BusServer
from wearcam.capture.cameras import Cameras
from wearcam.capture.source import Source
from wearcam.daemon.config import Config
from wearcam.daemon.health import HealthMeter
from wearcam.daemon.pictures import mask_message, preview_message
from wearcam.daemon.wiring import load_model
from wearcam.errors import WearcamError
from wearcam.perception.model import Model
from wearcam.pipeline import Pipeline
from wearcam.ticks import Tick
from wearcam.vocabulary import Role

_POLL_S = 0.1
_PREVIEW_PERIOD_S = 0.09
log = logging.getLogger(__name__)


class Daemon:
    def __init__(
        self, config: Config, sources: dict[Role, Source], loop: bool, on_event: Callable[[Event], None]
    ) -> None:
        self._config, self._on_event = config, on_event
        self._cameras = Cameras(sources, config.max_rate_hz, "looped" if loop else "real-time")
        self._run_id = uuid.uuid4().hex
        self._snapshot: Snapshot | None = None
        self._next_preview_s = 0.0

    def run(self, stop: threading.Event) -> None:
        config, cameras = self._config, self._cameras
        endpoint = config.bus.endpoint or user_endpoint()
        # Bound before the model loads, so that waiting subscribers are connected by the first event.
        with BusServer(endpoint, self._run_id, config.bus.group_access) as self._bus:
            self._pipeline = Pipeline(load_model(config), cameras.sources, self._run_id, config.max_lag_s, config.align)
            log.info("publishing on %s, inference on %s", endpoint, self._pipeline.model.state_net.provider)
            with cameras:
                self._meter = HealthMeter(cameras, self._pipeline, time.monotonic_ns())
                try:
                    while not stop.is_set() and not cameras.ended:
                        self._turn()
                finally:
                    self._publish(self._pipeline.finish())

    def _turn(self) -> None:
        if tick := self._cameras.next_tick(_POLL_S):
            self._step(tick)
        now_ns = time.monotonic_ns()
        if self._meter.is_due(now_ns):
            self._bus.publish(self._meter.measure(now_ns))
            self._meter.restart(now_ns)
        self._bus.poll(self._handle)

    def _step(self, tick: Tick) -> None:
        self._publish(self._pipeline.step(tick))
        self._meter.note_tick(time.monotonic_ns() - tick.t_ns - (self._cameras.pairer.first_ns or 0))
        perception, now, enabled = self._pipeline.perception, self._snapshot, self._config.bus
        if not perception or not now:
            return
        if enabled.masks and perception.new_hand_logits is not None and self._bus.is_wanted(Mask.topic):
            self._bus.publish(mask_message(perception, perception.new_hand_logits, now))
        if (
            enabled.previews
            and perception.pictures
            and now.t_s >= self._next_preview_s
            and self._bus.is_wanted(Preview.topic)
        ):
            self._next_preview_s = now.t_s + _PREVIEW_PERIOD_S
            self._bus.publish(preview_message(perception, now))

    def _publish(self, messages: list[Message]) -> None:
        for message in messages:
            self._bus.publish(message)
            if isinstance(message, Event):
                self._on_event(message)
            elif isinstance(message, Snapshot):
                self._snapshot = message

    def _handle(self, request: dict[str, Any]) -> dict[str, Any]:
        match request:
            case {"command": "status"}:
                return {"health": self._meter.measure(time.monotonic_ns()), "state": self._snapshot}
            case {"command": "pause" | "resume" as command}:
                self._cameras.paused = command == "pause"
                return {}
            case {"command": "load_model", "name": str(name)} if re.fullmatch(r"\w[\w .-]{0,99}", name):
                folder = None if name == "default" else Path(self._config.state_dir, "models", name)
                self._pipeline.use_model(Model(folder, self._config.provider))
                return {}
            case {"command": "load_model"}:
                raise WearcamError("load_model needs the name of a folder in the state folder's models/, or default")
        raise WearcamError("unknown command; the commands are status, pause, resume and load_model")
