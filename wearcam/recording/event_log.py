"""The event log: a small file of JSON lines for each run of the daemon, with no pictures."""

import itertools
import json
import logging
import operator
import os
import queue
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError
from typing_extensions import NotRequired, TypedDict

from wearcam.bus.messages import Event, as_map, event_from
from wearcam.errors import WearcamError, cause_of, first_problem
from wearcam.files import read_at_most
from wearcam.recording.host import clock_facts
from wearcam.vocabulary import Hand, Kind, State

FORMAT_VERSION = 1
HEARTBEAT_S = 10.0
_MAX_LOG_MB = 512
_CLOSE_TIMEOUT_S = 10.0  # for a slow disk to take the last events
_Seconds = Annotated[float, Field(ge=0, le=366 * 86_400)]
_MAX_QUEUED_LINES = 10_000  # beyond it the newest are dropped, which the events' `seq` shows
log = logging.getLogger(__name__)


class EventLog:
    """Writes in a thread of its own, so that a slow disk never stalls the events."""

    def __init__(self, folder: Path, about: dict[str, Any], group_access: bool) -> None:
        self._path = folder / f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{about['run_id'][:8]}.jsonl"
        self._modes = (0o750, 0o640) if group_access else (0o700, 0o600)
        self._lines: queue.Queue[dict[str, Any] | None] = queue.Queue(_MAX_QUEUED_LINES)
        self._facts: dict[str, Any] = {}
        self._next_heartbeat_s = 0.0
        self._add({"type": "start", "format": FORMAT_VERSION, **about})
        self._thread = threading.Thread(target=self._run, name="event log", daemon=True)
        self._thread.start()

    def _add(self, line: dict[str, Any] | None) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(line)

    def add_event(self, event: Event) -> None:
        self._add({"type": "event", **as_map(event)})

    def note_progress(self, t_s: float, unix_ns: int, model: str, is_last: bool = False) -> None:
        if t_s < self._next_heartbeat_s and not is_last:
            return
        self._next_heartbeat_s = t_s + HEARTBEAT_S
        facts = clock_facts() | {"model": model}
        changed = {name: value for name, value in facts.items() if self._facts.get(name) != value}
        self._facts = facts
        self._add({"type": "heartbeat", "t_s": t_s, "unix_ns": unix_ns, **changed})

    def close(self) -> None:
        self._add(None)
        self._thread.join(_CLOSE_TIMEOUT_S)

    def _run(self) -> None:
        unwritten, has_failed = b"", False
        while line := self._lines.get():
            if len(unwritten) < 500 * _MAX_QUEUED_LINES:
                unwritten += json.dumps(line, separators=(",", ":")).encode() + b"\n"
            try:
                self._path.parent.mkdir(self._modes[0], parents=True, exist_ok=True)
                with open(self._path, "ab", 0, opener=lambda path, flags: os.open(path, flags, self._modes[1])) as file:
                    unwritten = unwritten[file.write(unwritten) :]  # what a full disk refuses waits for room
                    if line["type"] == "heartbeat":
                        os.fdatasync(file.fileno())
                has_failed = False
            except OSError as error:
                if not has_failed:
                    log.error("cannot write the event log %s: %s", self._path, cause_of(error))
                has_failed = True


@dataclass
class LoggedRun:
    about: dict[str, Any]
    events: list[Event] = field(default_factory=list)
    heartbeats: list[dict[str, Any]] = field(default_factory=list)  # each with every fact as it then stood

    @property
    def end_s(self) -> float:
        """Time after the last heartbeat counts as switched off."""
        return self.heartbeats[-1]["t_s"] if self.heartbeats else 0.0


class _Heartbeat(TypedDict):
    t_s: _Seconds
    unix_ns: Annotated[int, Field(ge=0, le=1 << 63)]
    utc_offset_s: Annotated[float, Field(ge=-86_400, le=86_400)]
    clock_synchronised: bool


class _Change(TypedDict):
    t_s: _Seconds
    hand: Hand
    kind: Kind
    state: State
    grasp_id: int | None
    object: NotRequired[str | None]
    gesture: NotRequired[str | None]


class _Run(TypedDict):
    run_id: str
    participant: str | None
    heartbeats: list[_Heartbeat]
    events: list[_Change]


def read_event_log(path: Path) -> LoggedRun:
    """One run's file. A line that a power cut left unfinished is skipped."""
    try:
        lines = []
        for text in read_at_most(path, _MAX_LOG_MB).splitlines():
            with suppress(ValueError, RecursionError):
                lines += [line] if isinstance(line := json.loads(text), dict) else []
        if not lines or lines[0].get("type") != "start":
            raise ValueError("not a wearcam event log")
        if (version := lines[0].get("format")) != FORMAT_VERSION:
            raise ValueError(f"it has event log format {version}, not {FORMAT_VERSION}; upgrade wearcam")
        events, beats = ([line for line in lines if line.get("type") == kind] for kind in ("event", "heartbeat"))
        heartbeats = list(itertools.accumulate(beats, operator.or_))
        TypeAdapter(_Run).validate_python(lines[0] | {"heartbeats": heartbeats, "events": events}, strict=True)
    except ValidationError as error:
        raise WearcamError(f"{path} is damaged: {first_problem(error)}") from None
    except (OSError, ValueError) as error:
        raise WearcamError(f"{path}: {cause_of(error)}") from None
    return LoggedRun(lines[0], list(map(event_from, events)), heartbeats)
