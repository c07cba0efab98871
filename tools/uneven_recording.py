"""A recording with known contents: frames with jitter and drops, each showing its own number."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from unittest import mock

import numpy as np

from wearcam.bus.messages import Event
from wearcam.capture.pixels import Decoder
from wearcam.capture.settings import CameraSettings
from wearcam.perception.pictures import jpeg
from wearcam.recording.episodes import MarkKind
from wearcam.recording.recorder import Recorder
from wearcam.recording.space import Limits
from wearcam.ticks import Packet
from wearcam.vocabulary import HANDS, NS_PER_S, Hand, Kind, State

HOLDS: list[tuple[Hand, float, float, str]] = [
    ("left", 1, 2, "<script>alert(1)</script>"),
    ("right", 1.5, 2.5, "=1+1"),
    ("right", 6, 7, "../x"),
]
_BITS, _FRAMES = 10, 270


def frame_number(picture: np.ndarray) -> int:
    columns = np.array_split(picture, _BITS, axis=1)
    return sum(int(each.mean() > 128) << bit for bit, each in enumerate(columns))


def _event(hand: Hand, kind: Kind, state: State, grasp_id: int | None = None, thing: str | None = None) -> Event:
    return Event("uneven", 0, hand, kind, grasp_id, state, None, None, thing, 1.0, 0, 0, 0)


def write_uneven_recording(folder: Path, marks: Sequence[tuple[float, MarkKind]] = (), fps: float = 29.97) -> Path:
    rng, origin_ns, packer = np.random.default_rng(0), time.monotonic_ns(), Decoder(CameraSettings())
    recorder = Recorder(folder, {}, Limits(0, None), group_access=False)

    def at(t_s: float) -> int:
        return origin_ns + round(t_s * NS_PER_S)

    for number in range(_FRAMES):
        picture = np.kron(255 * (number >> np.arange(_BITS) & 1), np.ones((96, 16))).astype(np.uint8)
        for role in ("head", "right") if number % 17 != 16 else ():
            jitter = rng.uniform(-0.12, 0.12) * bool(number)
            recorder.add_packet(role, packer.packet(at((number + jitter) / fps), "jpeg", jpeg(picture)))
    for t_s in np.arange(0, 9, 0.01).tolist():
        for stream in ("imu/gyro", "imu/accel"):
            recorder.add_packet(
                "head", Packet(at(t_s), "imu", json.dumps({"x": t_s, "y": 0, "z": 0}).encode, 0, stream=stream)
            )
    for hand in HANDS:
        recorder.add_event(_event(hand, "found", "free"), at(0))
        for grasp_id, (_, start_s, end_s, thing) in enumerate((hold for hold in HOLDS if hold[0] == hand), 1):
            recorder.add_event(_event(hand, "grasp", "active", grasp_id, thing), at(start_s))
            recorder.add_event(_event(hand, "release", "free", grasp_id), at(end_s))
    for t_s, kind in marks:
        with mock.patch("time.monotonic_ns", return_value=at(t_s)):
            recorder.mark(kind, "pour")
    recorder.stop()
    while recorder.is_active:
        time.sleep(0.01)
    return folder
