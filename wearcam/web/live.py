"""What the live page asks of its server."""

import base64
import logging
import threading
import time
from pathlib import Path
from typing import Any

import flask
import zmq

from wearcam.bus.client import SILENCE_S
from wearcam.bus.control import request
from wearcam.bus.messages import Mask, Preview, Snapshot, unpack
from wearcam.bus.server import MAX_REQUEST_BYTES
from wearcam.daemon.config import Config
from wearcam.errors import WearcamError, cause_of
from wearcam.web.server import new_app

_IDLE_S = 2.0  # after the last request, the daemon is let off making pictures
_ANSWER_WITHIN_S = 0.15
_COMMANDS = ("pause", "resume", "record", "mark")
log = logging.getLogger(__name__)


class Relay(threading.Thread):
    """Keeps the latest message of each topic, and subscribes only while a page is open."""

    def __init__(self, endpoint: str) -> None:
        super().__init__(name="relay", daemon=True)
        self._endpoint, self._changed = endpoint, threading.Condition()
        self._latest: dict[str, tuple[int, float, dict[str, Any]]] = {}  # its number, when it came, and its content
        self._count, self._asked_s, self._asked = 0, 0.0, threading.Event()

    def run(self) -> None:
        while self._asked.wait():
            with zmq.Context() as context, context.socket(zmq.SUB) as socket:
                socket.linger = 0
                socket.subscribe("")
                socket.connect(self._endpoint)
                while time.monotonic() < self._asked_s + _IDLE_S:
                    self._asked.clear()
                    if socket.poll(200):
                        topic, payload = socket.recv_multipart()
                        self._keep(topic.decode(), unpack(payload))

    def _keep(self, topic: str, content: dict[str, Any]) -> None:
        if topic == Mask.topic:
            content["png"] = base64.b64encode(content["png"]).decode()
        elif topic == Preview.topic:
            content["jpegs"] = {role: base64.b64encode(each).decode() for role, each in content["jpegs"].items()}
        with self._changed:
            self._count += 1
            self._latest[topic] = self._count, time.monotonic(), content
            if topic not in (Snapshot.topic, Mask.topic):  # those two go out with the next picture or event
                self._changed.notify_all()

    def news(self, after: int) -> dict[str, Any]:
        self._asked_s = time.monotonic()
        self._asked.set()
        with self._changed:
            if self._latest.get(Preview.topic, (0,))[0] <= after:
                self._changed.wait(_ANSWER_WITHIN_S)
            current = {topic: each for topic, each in self._latest.items() if time.monotonic() < each[1] + SILENCE_S}
            fresh = {topic: content for topic, (number, _, content) in current.items() if number > after}
            return fresh | {"count": self._count, "is_connected": Snapshot.topic in current}


class Tutor:
    """Runs the teaching routine for the page, which shows `status`."""

    def __init__(self, config: Config, endpoint: str) -> None:
        self._config, self._endpoint = config, endpoint
        self.status: dict[str, Any] = {}
        self.stop, self._busy = threading.Event(), threading.Lock()

    def start(self, objects: str) -> None:
        from wearcam.learning.routine import parse_things

        things = parse_things([objects])
        if not self._busy.acquire(blocking=False):
            raise WearcamError("teaching is under way")
        self.stop, self.status = threading.Event(), {"headline": "GET READY", "is_busy": True}
        threading.Thread(target=self._teach, args=(things,), name="teach", daemon=True).start()

    def _teach(self, things: list[Any]) -> None:
        from wearcam.learning.routine import Pacing, advice
        from wearcam.rig import teaching

        def show(prompt: teaching.Prompt) -> None:
            step = prompt.step
            self.status = vars(prompt) | {
                "step": step.holder,
                "headline": step.headline,
                "text": step.instruction,
                "is_busy": True,
            }

        try:
            state_dir = Path(request("status", self._endpoint)["state_dir"])
            teaching.Lesson(self._endpoint, Pacing(), show, self.stop).record(things, None, self._config.sound_device)
            self.status = {"headline": "FITTING", "text": "You can put everything down.", "is_busy": True}
            name, held_out = teaching.fit_taught(self._config, state_dir, Pacing().rounds)
            teaching.switch_model(self._endpoint, name)
            self.status = {"text": " ".join([f"The daemon now uses {name}.", *advice(held_out)])}
        except Exception as error:  # the wearer has only this page to learn of it
            self.status = {"text": f"Teaching ended: {cause_of(error)}"}
        finally:
            self._busy.release()


def live_app(config: Config, endpoint: str) -> flask.Flask:
    app, relay, tutor = new_app(MAX_REQUEST_BYTES), Relay(endpoint), Tutor(config, endpoint)
    relay.start()

    @app.get("/")
    def page() -> str:
        return flask.render_template("view.html", token=app.config["TOKEN"])

    @app.get("/news")
    def news() -> dict[str, Any]:
        return relay.news(flask.request.args.get("after", 0, int)) | {"teaching": tutor.status}

    @app.post("/control/<command>")
    def control(command: str) -> dict[str, Any]:
        fields = {key: flask.request.form[key] for key in ("action", "kind", "task") if key in flask.request.form}
        if command == "teach":
            tutor.start(flask.request.form.get("objects", ""))
        elif command == "stop-teaching":
            tutor.stop.set()
        elif command in _COMMANDS:
            return {"health": request(command, endpoint, **fields)["health"]}  # type: ignore[arg-type]
        else:
            flask.abort(404)
        return {}

    return app
