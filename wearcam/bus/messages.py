"""Every topic and its payload. `docs/messages.md` describes the same for other languages."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

import msgpack

from wearcam.errors import WearcamError
from wearcam.vocabulary import CameraStatus, Hand, Kind, Reason, Role, Slot, State

VERSION = 1


@dataclass(frozen=True)
class Event:
    """A committed change of one hand. Times ending in `_s` count from the first frame."""

    run_id: str
    seq: int
    hand: Hand
    kind: Kind
    grasp_id: int | None
    state: State
    reason: Reason | None
    gesture: str | None
    object: str | None
    confidence: float | None
    t_s: float
    decided_s: float
    unix_ns: int
    missed: int = 0  # set by the client, and not sent: how many events before this one it never got

    @property
    def topic(self) -> str:
        return f"event.{self.hand}"


@dataclass(frozen=True)
class HandNow:
    event: Event | None
    provisional: State  # this tick's pictures alone; it may flicker
    active_probability: float | None


@dataclass(frozen=True)
class Snapshot:
    topic: ClassVar[str] = "state"
    run_id: str
    t_s: float
    unix_ns: int
    left: HandNow
    right: HandNow


@dataclass(frozen=True)
class CameraHealth:
    status: CameraStatus
    rate_hz: float
    drops: int
    age_s: float | None
    mode: str | None
    error: str | None


@dataclass(frozen=True)
class RecordingHealth:
    folder: str
    active: bool
    seconds: float
    size_bytes: int
    drops: int
    time_left_s: int | None
    episodes: int
    in_episode: bool
    stopped_because: str | None


@dataclass(frozen=True)
class Health:
    topic: ClassVar[str] = "health"
    run_id: str
    cameras: dict[Slot, CameraHealth]
    provider: str
    model: str
    paused: bool
    paused_until_unix_s: float | None
    tick_rate_hz: float
    latency_ms: float | None
    max_latency_ms: float | None
    recording: RecordingHealth | None
    warnings: list[str]


@dataclass(frozen=True)
class HandPlace:
    box: list[float]
    area: float
    position_m: list[float] | None


@dataclass(frozen=True)
class Mask:
    topic: ClassVar[str] = "mask"
    run_id: str
    t_s: float
    png: bytes
    hands: dict[Hand, HandPlace | None]


@dataclass(frozen=True)
class Preview:
    topic: ClassVar[str] = "preview"
    run_id: str
    t_s: float
    jpegs: dict[Role, bytes]


Message = Event | Snapshot | Health | Mask | Preview
TOPICS: dict[str, type[Message]] = {
    "event.left": Event,
    "event.right": Event,
    Snapshot.topic: Snapshot,
    Health.topic: Health,
    Mask.topic: Mask,
    Preview.topic: Preview,
}


_SENT_EVENT_FIELDS = [field.name for field in fields(Event) if field.name != "missed"]


def _sent_fields(part: object) -> dict[str, Any]:
    return {name: value for name, value in vars(part).items() if name != "missed" or value}


def as_map(message: Message) -> dict[str, Any]:
    return {"v": VERSION, **_sent_fields(message)}


def pack(content: dict[str, Any]) -> bytes:
    return msgpack.packb(content, default=_sent_fields)


def unpack(payload: bytes) -> dict[str, Any]:
    content = msgpack.unpackb(payload)
    if content["v"] != VERSION:
        raise WearcamError(
            f"the daemon sends version {content['v']} messages and this client reads {VERSION}; upgrade the older one"
        )
    return content


def event_from(content: dict[str, Any], missed: int = 0) -> Event:
    """Leaves out fields that a later release may add."""
    return Event(*map(content.get, _SENT_EVENT_FIELDS), missed=missed)  # type: ignore[arg-type, misc]
