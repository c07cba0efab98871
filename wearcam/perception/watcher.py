"""The first half of perception: which cameras work, whether anything moves, and where the hands are."""

from collections.abc import Collection
from dataclasses import dataclass

import cv2
import numpy as np

from wearcam.calibration import UNCALIBRATED, Calibration
from wearcam.perception.camera_check import CameraCheck
from wearcam.perception.hand_finder import MAX_SKEW_NS, FoundHands, HandFinder
from wearcam.perception.model import Model
from wearcam.perception.regions import crop_region
from wearcam.perception.stillness import Stillness
from wearcam.ticks import Tick
from wearcam.vocabulary import HANDS, MEASURING, NS_PER_S, ROLES, CameraStatus, Hand, Role, Slot

MIN_SIDE_PX: dict[Role, int] = {"left": 112, "right": 112, "head": 224}
_SEGMENTATION_PERIOD_NS = 90_000_000  # every third tick at 30 Hz: a crop twice the hand's size has the slack
_MAX_WEIGHT_S = 0.35


@dataclass(frozen=True)
class Look:
    tick: Tick
    weight_s: float  # the time that it stands for
    cameras: dict[Role, CameraStatus]
    pictures: dict[Role, np.ndarray]
    found: FoundHands | None  # the latest search of the head view
    is_found_anew: bool
    head_crops: dict[Hand, np.ndarray]
    is_resting: bool = False  # nothing has moved, so the last answer stands


def as_right_hand(picture: np.ndarray, hand: Hand) -> np.ndarray:
    """The state net knows only right hands."""
    return cv2.flip(picture, 1) if hand == "left" else picture


class Watcher:
    """Depends on no decision, so a replay can run it some ticks ahead on another core."""

    def __init__(self, model: Model, slots: Collection[Slot], calibration: Calibration | None, rest: bool) -> None:
        cv2.setNumThreads(0)  # on pictures this small, waking threads costs more than they save
        self._view_size_px = model.manifest.view_size_px
        self._checks = {role: CameraCheck(MIN_SIDE_PX[role]) for role in ROLES if role in slots}
        self._is_uncalibrated = calibration is None and "thermal" in slots and "head" in slots
        self._measuring = [
            slot for slot in MEASURING if slot in slots and not (slot == "thermal" and self._is_uncalibrated)
        ]
        self._finder = HandFinder(model, calibration, "head" in slots)
        self._stillness = Stillness() if rest else None
        self._last = Look(Tick(0, 0, 0, {}), 0, {}, {}, None, False, {})  # the last that was not at rest
        self._last_ns: int | None = None
        self._next_segmentation_ns = 0

    @property
    def warnings(self) -> list[str]:
        return list(filter(None, [UNCALIBRATED * self._is_uncalibrated, self._finder.problem]))

    def look(self, tick: Tick) -> Look:
        since_ns, self._last_ns = tick.period_ns if self._last_ns is None else tick.t_ns - self._last_ns, tick.t_ns
        weight_s, last = min(since_ns / NS_PER_S, _MAX_WEIGHT_S), self._last
        stillness, pictures = self._stillness, None
        if stillness and stillness.is_resting and not all(tick.views[role].frame for role in last.pictures):
            stillness.wake(tick.t_ns)
        if stillness and stillness.is_due(tick.t_ns):
            pictures = self._pictures(tick)
            # Hands may move unseen by the colour cameras.
            stillness.look(tick.t_ns, {} if self._measuring and "head" not in pictures else pictures)
        if stillness and stillness.is_resting:
            shown = pictures or last.pictures
            return Look(tick, weight_s, self._statuses, shown, last.found, pictures is not None, {}, is_resting=True)
        pictures = self._pictures(tick) if pictures is None else pictures
        is_found_anew = self._is_time_to_segment(tick, pictures)
        found = self._segment(tick, pictures) if is_found_anew else last.found
        crops = self._head_crops(pictures, found)
        self._last = Look(tick, weight_s, self._statuses, pictures, found, is_found_anew, crops)
        return self._last

    @property
    def _statuses(self) -> dict[Role, CameraStatus]:
        return {role: check.status for role, check in self._checks.items()}

    def _pictures(self, tick: Tick) -> dict[Role, np.ndarray]:
        return {
            role: picture
            for role, check in self._checks.items()
            if (picture := check.picture(tick.t_ns, tick.views[role])) is not None
        }

    def _is_time_to_segment(self, tick: Tick, pictures: dict[Role, np.ndarray]) -> bool:
        overdue_ns = tick.t_ns - self._next_segmentation_ns
        if overdue_ns < 0 or not ("head" in pictures or self._measuring):
            return False
        # A slow thermal camera's next picture is worth a short wait.
        thermal = tick.views["thermal"].frame if "thermal" in self._measuring and not self._finder.problem else None
        return not thermal or abs(thermal.capture_ns - tick.t_ns) <= MAX_SKEW_NS or overdue_ns >= thermal.period_ns

    def _segment(self, tick: Tick, pictures: dict[Role, np.ndarray]) -> FoundHands | None:
        self._next_segmentation_ns = tick.t_ns + _SEGMENTATION_PERIOD_NS
        frames = {slot: frame for slot in self._measuring if (frame := tick.views[slot].frame)}
        return self._finder.find(tick.t_ns, pictures.get("head"), frames)

    def _head_crops(self, pictures: dict[Role, np.ndarray], found: FoundHands | None) -> dict[Hand, np.ndarray]:
        # Thermal and depth find hands in light that is too poor to show what they hold.
        if not ("head" in pictures and found and found.colour):
            return {}
        return {
            hand: as_right_hand(crop_region(pictures["head"], region, self._view_size_px), hand)
            for hand, region in zip(HANDS, found.hand_map.regions, strict=True)
            if region
        }
