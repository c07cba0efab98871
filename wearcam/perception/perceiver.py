"""One tick's pictures in, evidence about each hand out."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import cv2
import numpy as np

from wearcam.calibration import UNCALIBRATED, Calibration
from wearcam.decoding.hand import Absence, Sighting
from wearcam.decoding.model import Sample
from wearcam.perception.alignment import WristAligner
from wearcam.perception.camera_check import CameraCheck
from wearcam.perception.doubts import Doubts
from wearcam.perception.hand_finder import MAX_SKEW_NS, FoundHands, HandFinder
from wearcam.perception.heads import HEAD, WRIST, sigmoid, softmax
from wearcam.perception.model import Model
from wearcam.perception.regions import crop_region
from wearcam.perception.stillness import Stillness
from wearcam.ticks import Tick
from wearcam.vocabulary import HANDS, MEASURING, NS_PER_S, ROLES, CameraStatus, Hand, Reason, Role, Slot

MIN_SIDE_PX: dict[Role, int] = {"left": 112, "right": 112, "head": 224}
_SEGMENTATION_PERIOD_NS = 90_000_000  # every third tick at 30 Hz: a crop twice the hand's size has the slack
_MAX_WEIGHT_S = 0.35


@dataclass(frozen=True)
class HandViews:
    """What the state net was shown of one hand, and made of it, by stream."""

    pictures: dict[int, np.ndarray]
    present: np.ndarray
    descriptors: np.ndarray
    sight: np.ndarray  # logits for showing a hand, and for its being a left one


@dataclass(frozen=True)
class Perception:
    hands: dict[Hand, Sighting | Absence]
    cameras: dict[Role, CameraStatus]
    pictures: dict[Role, np.ndarray]
    views: dict[Hand, HandViews]
    found: FoundHands | None  # the latest look at the head view
    is_found_anew: bool


class Perceiver:
    def __init__(
        self, model: Model, slots: Collection[Slot], calibration: Calibration | None, align: bool, rest: bool
    ) -> None:
        cv2.setNumThreads(0)  # on pictures this small, waking threads costs more than they save
        self._model, self._align = model, align
        self._checks = {role: CameraCheck(MIN_SIDE_PX[role]) for role in ROLES if role in slots}
        self._is_uncalibrated = calibration is None and "thermal" in slots and "head" in slots
        self._measuring = [
            slot for slot in MEASURING if slot in slots and not (slot == "thermal" and self._is_uncalibrated)
        ]
        self._worker = ThreadPoolExecutor(1, "alignment")
        self._aligners = {hand: WristAligner(model.template(hand), self._worker) for hand in HANDS}
        self._doubts = {hand: Doubts(hand, model.manifest.sight) for hand in HANDS}
        self._finder = HandFinder(model, calibration, "head" in slots)
        self._stillness = Stillness() if rest else None
        self._last = Perception({}, {}, {}, {}, None, False)
        self._last_tick: Tick | None = None
        self._next_segmentation_ns = 0

    def close(self) -> None:
        self._worker.shutdown()

    @property
    def warnings(self) -> list[str]:
        return [
            *filter(None, [UNCALIBRATED * self._is_uncalibrated, self._finder.problem]),
            *(text for each in self._doubts.values() for text in each.warnings),
        ]

    def perceive(self, tick: Tick, holding: set[Hand]) -> Perception:
        before, self._last_tick = self._last_tick, tick
        weight_s = min((tick.t_ns - before.t_ns if before else tick.period_ns) / NS_PER_S, _MAX_WEIGHT_S)
        stillness, pictures = self._stillness, None
        if stillness and stillness.is_resting and not all(tick.views[role].frame for role in self._last.pictures):
            stillness.wake(tick.t_ns)
        if stillness and stillness.is_due(tick.t_ns):
            pictures = self._pictures(tick)
            # Hands may move unseen by the colour cameras.
            stillness.look(tick.t_ns, {} if self._measuring and "head" not in pictures else pictures)
        if stillness and stillness.is_resting:
            return self._repeated(tick.t_ns, weight_s, pictures)
        pictures = self._pictures(tick) if pictures is None else pictures
        is_found_anew = self._is_time_to_segment(tick, pictures)
        found = self._segment(tick, pictures) if is_found_anew else self._last.found
        seen, views = self._sightings(tick.t_ns, weight_s, self._views(tick.t_ns, pictures, found, holding))
        hands = {hand: seen.get(hand) or self._absence(hand) for hand in HANDS}
        self._last = Perception(hands, self._statuses, pictures, views, found, is_found_anew)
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

    def _repeated(self, now_ns: int, weight_s: float, pictures: dict[Role, np.ndarray] | None) -> Perception:
        last = self._last
        hands = {
            hand: replace(seen, sample=Sample(now_ns, weight_s, seen.sample.scores, seen.sample.features))
            if isinstance(seen, Sighting)
            else seen
            if seen.reason == "unsure"
            else self._absence(hand)
            for hand, seen in last.hands.items()
        }
        for hand, views in last.views.items():
            if views.present[WRIST]:
                self._doubts[hand].note_wrist_view(views.sight[WRIST], weight_s)
        return Perception(
            hands, self._statuses, pictures or last.pictures, last.views, last.found, pictures is not None
        )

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

    def _views(
        self, now_ns: int, pictures: dict[Role, np.ndarray], found: FoundHands | None, holding: set[Hand]
    ) -> dict[tuple[int, int], np.ndarray]:
        """The net's inputs by hand and stream. The left hand is mirrored, so that the net knows only right ones."""
        size_px, views = self._model.manifest.view_size_px, {}
        for index, hand in enumerate(HANDS):
            if hand in pictures:
                picture = cv2.flip(pictures[hand], 1) if hand == "left" else pictures[hand]
                if self._align:
                    self._aligners[hand].learn(now_ns, picture, hand in holding)
                views[index, WRIST] = self._aligners[hand].aligned(picture, size_px)
            # Thermal and depth find hands in light that is too poor to show what they hold.
            if "head" in pictures and found and found.colour and (region := found.hand_map.regions[index]):
                crop = crop_region(pictures["head"], region, size_px)
                views[index, HEAD] = cv2.flip(crop, 1) if hand == "left" else crop
        return views

    def _sightings(
        self, now_ns: int, weight_s: float, inputs: dict[tuple[int, int], np.ndarray]
    ) -> tuple[dict[Hand, Sighting | Absence], dict[Hand, HandViews]]:
        if not inputs:
            return {}, {}
        model, routing = self._model, np.zeros((len(HANDS), 2, len(inputs)), np.float32)
        for position, place in enumerate(inputs):
            routing[(*place, position)] = 1
        features, active, gestures, objects, sight, descriptors = model.state_net(
            np.stack(list(inputs.values())), routing
        )
        outputs = list(zip(sigmoid(active), features, softmax(gestures), softmax(objects), strict=True))
        found: dict[Hand, Sighting | Absence] = {}
        views = {}
        for index, hand in enumerate(HANDS):
            pictures = {stream: picture for (owner, stream), picture in inputs.items() if owner == index}
            if not pictures:
                continue
            if not np.isfinite(active[index] + features[index].sum()):
                found[hand] = Absence("unsure", is_certain=False)
                continue
            positions, present, doubts = routing[index].argmax(axis=1), routing[index].any(axis=1), self._doubts[hand]
            views[hand] = own = HandViews(pictures, present, descriptors[positions], sight[positions])
            if WRIST in pictures:
                doubts.note_wrist_view(own.sight[WRIST], weight_s)
            head_shows_hand = HEAD in pictures and own.sight[HEAD, 0] >= model.manifest.sight.sure_hand_logit
            if head_shows_hand or (WRIST in pictures and doubts.wrist_shows_hand):
                chance, vector, *names = (
                    model.heads(own.descriptors, present, active[index], len(model.manifest.names.gestures))
                    if model.heads
                    else outputs[index]
                )
                doubts.note_answer(abs(2 * float(chance) - 1), weight_s)
                sample = Sample(now_ns, weight_s, np.array([1 - chance, chance], float), vector)
                found[hand] = Absence("unsure", is_certain=False) if doubts.is_unsure else Sighting(sample, *names)
        return found, views

    def _absence(self, hand: Hand) -> Absence:
        """The hand's own camera explains its absence best, and the head camera next."""
        statuses = [self._checks[role].status for role in (hand, "head") if role in self._checks]
        reason: Reason = "not_seen" if not statuses or statuses[0] == "ok" else statuses[0]
        return Absence(reason, is_certain="ok" not in statuses)
