"""One tick's pictures in, evidence about each hand out."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from wearcam.decoding.hand import Absence, Sighting
from wearcam.decoding.model import Sample
from wearcam.perception.alignment import WristAligner
from wearcam.perception.camera_check import CameraCheck
from wearcam.perception.heads import HEAD, WRIST, sigmoid, softmax
from wearcam.perception.model import Model
from wearcam.perception.regions import Region, crop_region, hand_regions
from wearcam.perception.segmentation import hand_logits
from wearcam.ticks import Tick
from wearcam.vocabulary import HANDS, NS_PER_S, CameraStatus, Hand, Reason, Role

MIN_SIDE_PX: dict[Role, int] = {"left": 112, "right": 112, "head": 224}
_SEGMENTATION_PERIOD_NS = 90_000_000  # every third tick at 30 Hz: a crop twice the hand's size has the slack
_MAX_WEIGHT_S = 0.35


@dataclass(frozen=True)
class HandViews:
    """What the state net was shown of one hand, and made of it, by stream."""

    pictures: dict[int, np.ndarray]
    present: np.ndarray
    descriptors: np.ndarray
    hand_seen: float  # the wrist view's logit


@dataclass(frozen=True)
class Perception:
    hands: dict[Hand, Sighting | Absence]
    cameras: dict[Role, CameraStatus]
    pictures: dict[Role, np.ndarray]
    views: dict[Hand, HandViews]
    regions: list[Region | None]
    new_hand_logits: np.ndarray | None  # on the ticks that segment


class Perceiver:
    def __init__(self, model: Model, roles: Iterable[Role], align: bool) -> None:
        cv2.setNumThreads(0)  # on pictures this small, waking threads costs more than they save
        self._model, self._align = model, align
        self._checks = {role: CameraCheck(MIN_SIDE_PX[role]) for role in roles}
        self._worker = ThreadPoolExecutor(1, "alignment")
        self._aligners = {hand: WristAligner(model.template(hand), self._worker) for hand in HANDS}
        self._regions: list[Region | None] = [None, None]
        self._next_segmentation_ns = 0
        self._previous_ns: int | None = None

    def close(self) -> None:
        self._worker.shutdown()

    def perceive(self, tick: Tick, holding: set[Hand]) -> Perception:
        pictures = {
            role: picture
            for role, check in self._checks.items()
            if (picture := check.picture(tick.t_ns, tick.views[role])) is not None
        }
        logits = None
        if "head" in pictures and tick.t_ns >= self._next_segmentation_ns:
            logits = hand_logits(self._model, pictures["head"])
            self._regions, self._next_segmentation_ns = hand_regions(logits), tick.t_ns + _SEGMENTATION_PERIOD_NS
        elapsed_ns = tick.period_ns if self._previous_ns is None else tick.t_ns - self._previous_ns
        self._previous_ns = tick.t_ns
        seen, views = self._sightings(
            tick.t_ns, min(elapsed_ns / NS_PER_S, _MAX_WEIGHT_S), self._views(tick.t_ns, pictures, holding)
        )
        hands = {hand: seen.get(hand) or self._absence(hand) for hand in HANDS}
        statuses = {role: check.status for role, check in self._checks.items()}
        return Perception(hands, statuses, pictures, views, self._regions, logits)

    def _views(
        self, now_ns: int, pictures: dict[Role, np.ndarray], holding: set[Hand]
    ) -> dict[tuple[int, int], np.ndarray]:
        """The net's inputs by hand and stream. The left hand is mirrored, so that the net knows only right ones."""
        size_px, views = self._model.manifest.view_size_px, {}
        for index, hand in enumerate(HANDS):
            if hand in pictures:
                picture = cv2.flip(pictures[hand], 1) if hand == "left" else pictures[hand]
                if self._align:
                    self._aligners[hand].learn(now_ns, picture, hand in holding)
                views[index, WRIST] = self._aligners[hand].aligned(picture, size_px)
            if "head" in pictures and (region := self._regions[index]):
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
        features, active, gestures, objects, hand_seen, descriptors = model.state_net(
            np.stack(list(inputs.values())), routing
        )
        outputs = list(zip(sigmoid(active), features, softmax(gestures), softmax(objects), strict=True))
        found: dict[Hand, Sighting | Absence] = {}
        views = {}
        for index, hand in enumerate(HANDS):
            pictures = {stream: picture for (owner, stream), picture in inputs.items() if owner == index}
            positions, present = routing[index].argmax(axis=1), routing[index].any(axis=1)
            views[hand] = own = HandViews(pictures, present, descriptors[positions], float(hand_seen[positions[WRIST]]))
            if pictures and not np.isfinite(active[index]):
                found[hand] = Absence("unsure", is_certain=False)
            elif HEAD in pictures or (pictures and own.hand_seen >= model.manifest.hand_seen_logit):
                gesture_count = len(model.manifest.names.gestures)
                chance, vector, *names = (
                    model.heads(own.descriptors, present, active[index], gesture_count)
                    if model.heads
                    else outputs[index]
                )
                found[hand] = Sighting(Sample(now_ns, weight_s, np.array([1 - chance, chance], float), vector), *names)
        return found, views

    def _absence(self, hand: Hand) -> Absence:
        """The hand's own camera explains its absence best, and the head camera next."""
        statuses = [self._checks[role].status for role in (hand, "head") if role in self._checks]
        reason: Reason = "not_seen" if not statuses or statuses[0] == "ok" else statuses[0]
        return Absence(reason, is_certain="ok" not in statuses)
