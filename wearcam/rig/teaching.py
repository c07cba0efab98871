"""Leads the wearer through the teaching routine on a running daemon, then fits a model and switches to it."""

import math
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wearcam.bus.control import request
from wearcam.daemon.config import Config
from wearcam.daemon.model_shelf import ModelShelf
from wearcam.daemon.sounds import Speaker
from wearcam.daemon.wiring import load_model, open_take
from wearcam.errors import WearcamError
from wearcam.learning.routine import Pacing, Step, Thing, labels_of, plan
from wearcam.learning.training import Confusion, train
from wearcam.recording.labels import write_labels
from wearcam.recording.reader import Recording
from wearcam.vocabulary import HANDS, ROLES, Hand

_PREFIX = "teach-"
_LEASE_S = 10.0
_CAMERA_WAIT_S = 20


@dataclass(frozen=True)
class Prompt:
    step: Step
    place: str
    seconds_left: int
    is_countdown: bool


class Lesson:
    """`show` is called every second. Setting `stop` ends the lesson and leaves the model as it was."""

    def __init__(self, endpoint: str, pacing: Pacing, show: Callable[[Prompt], None], stop: threading.Event) -> None:
        self._endpoint, self._pacing, self._show, self._stop = endpoint, pacing, show, stop

    def _ask(self, command: str, **arguments: Any) -> dict[str, Any]:
        return request(command, self._endpoint, _LEASE_S, **arguments)["health"]

    def _await_cameras(self) -> list[Hand]:
        """The hands that some camera can see."""
        deadline_s = time.monotonic() + _CAMERA_WAIT_S
        while True:
            health = self._ask("record", action="renew", lease_s=_LEASE_S)
            failing = [
                f"{slot} camera: {camera['error'] or camera['status']}"
                for slot, camera in health["cameras"].items()
                if slot in ROLES and camera["status"] != "ok"
            ]
            if not failing and health["recording"]["seconds"] > 0.5:
                return [hand for hand in HANDS if {hand, "head"} & health["cameras"].keys()]
            if health["recording"]["stopped_because"] or time.monotonic() > deadline_s or self._stop.wait(0.1):
                raise WearcamError(
                    health["recording"]["stopped_because"]
                    or f"{', '.join(failing) or 'no picture came'}; wearcam doctor says more"
                )

    def _count_down(self, step: Step, place: str, length_s: float, is_countdown: bool) -> None:
        end_s = time.monotonic() + length_s
        while True:
            self._show(Prompt(step, place, math.ceil(end_s - time.monotonic()), is_countdown))
            if not (recording := self._ask("record", action="renew", lease_s=_LEASE_S)["recording"])["active"]:
                raise WearcamError(f"the recording stopped: {recording['stopped_because'] or 'it was ended elsewhere'}")
            if self._stop.wait(max(end_s - time.monotonic(), 0) % 1):
                raise WearcamError("teaching was interrupted; the model is unchanged")
            if time.monotonic() >= end_s:
                return

    def record(self, things: list[Thing], only_hand: Hand | None, sound_device: str) -> None:
        name = _PREFIX + time.strftime("%Y-%m-%d-%H%M%S")
        folder = Path(self._ask("record", name=name, lease_s=_LEASE_S)["recording"]["folder"])
        try:
            if not (hands := [hand for hand in self._await_cameras() if only_hand in (None, hand)]):
                raise WearcamError(f"no camera sees the {only_hand} hand; leave --hand out")
            steps = plan(things, hands, self._pacing.rounds)
            with closing(Speaker(sound_device if shutil.which("aplay") else None)) as speaker:
                for number, step in enumerate(steps, 1):
                    place = f"step {number} of {len(steps)}"
                    speaker.play(step.holder or "empty")
                    self._count_down(step, place, self._pacing.countdown_s, is_countdown=True)
                    self._ask("mark", kind="start")
                    speaker.play("start")
                    self._count_down(step, place, self._pacing.step_s, is_countdown=False)
                    self._ask("mark", kind="end")
        finally:
            self._ask("record", action="stop")
        while self._ask("status")["recording"]["active"]:
            time.sleep(0.05)
        write_labels(folder / "labels.csv", labels_of(steps, Recording(folder).episodes(), hands))


def taught_recordings(state_dir: Path) -> list[Path]:
    if folders := sorted(labels.parent for labels in state_dir.glob(f"recordings/{_PREFIX}*/labels.csv")):
        return folders
    raise WearcamError("nothing has been taught yet; try wearcam teach cup pen")


def fit_taught(config: Config, state_dir: Path, rounds: int) -> tuple[str, Confusion]:
    """Fits on all that was ever taught. Returns the new model's name."""
    name, takes = (
        time.strftime("taught-%Y-%m-%d-%H%M%S"),
        [open_take(config, each) for each in taught_recordings(state_dir)],
    )
    return name, train(load_model(config), takes, ModelShelf(state_dir).models / name, config.core, fold_count=rounds)


def switch_model(endpoint: str, name: str) -> None:
    request("load_model", endpoint, timeout_s=900, name=name)  # a first TensorRT build takes minutes
