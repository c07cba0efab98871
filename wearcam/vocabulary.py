"""The words that every layer shares."""

from typing import Literal

Hand = Literal["left", "right"]
Role = Literal["left", "right", "head"]
Slot = Literal["left", "right", "head", "thermal", "depth"]
State = Literal["free", "active", "unknown"]
Reason = Literal["lost", "frozen", "dark", "paused", "stopped", "not_seen", "unsure"]
Kind = Literal["grasp", "release", "update", "lost", "found"]
CameraStatus = Literal["ok", "lost", "frozen", "dark", "paused"]
Provider = Literal["auto", "tensorrt", "cuda", "cpu", "int8"]

HANDS: tuple[Hand, ...] = ("left", "right")
ROLES: tuple[Role, ...] = ("left", "right", "head")
MEASURING: tuple[Slot, ...] = ("thermal", "depth")  # their pictures are counts and millimetres, not colours
SLOTS: tuple[Slot, ...] = (*ROLES, *MEASURING)
MODALITIES: tuple[Slot, ...] = ("head", *MEASURING)
MAX_SIDE_PX = 8192
NS_PER_S = 1_000_000_000
