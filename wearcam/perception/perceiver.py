"""The second half of perception: from one look to evidence about each hand."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from wearcam.decoding.hand import Absence, Sighting
from wearcam.decoding.model import Sample
from wearcam.perception.alignment import WristAligner
from wearcam.perception.doubts import Doubts
from wearcam.perception.heads import HEAD, WRIST, sigmoid, softmax
from wearcam.perception.model import Model
from wearcam.perception.watcher import Look, as_right_hand
from wearcam.vocabulary import HANDS, Hand, Reason

_Place = tuple[int, int]  # a hand's index, and a stream
_NO_NAMES = np.zeros(0), np.zeros(0)


@dataclass(frozen=True)
class HandViews:
    """What the state net was shown of one hand, and made of it, by stream."""

    pictures: dict[int, np.ndarray]
    present: np.ndarray
    descriptors: np.ndarray
    sight: np.ndarray  # logits for showing a hand, and for its being a left one


@dataclass(frozen=True)
class Perception:
    look: Look
    hands: dict[Hand, Sighting | Absence]
    views: dict[Hand, HandViews]


@cache
def _routing(places: tuple[_Place, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The net's routing; and by hand and stream, each picture's position in the batch and whether there is one."""
    routing = np.zeros((len(HANDS), 2, len(places)), np.float32)
    for position, place in enumerate(places):
        routing[(*place, position)] = 1
    return routing, routing.argmax(axis=2), np.asarray(routing.any(axis=2))


def _absence(hand: Hand, look: Look) -> Absence:
    """The hand's own camera explains its absence best, and the head camera next."""
    statuses = [look.cameras[role] for role in (hand, "head") if role in look.cameras]
    reason: Reason = "not_seen" if not statuses or statuses[0] == "ok" else statuses[0]
    return Absence(reason, is_certain="ok" not in statuses)


class Perceiver:
    def __init__(self, model: Model, align: bool) -> None:
        self._model, self._align = model, align
        self._worker = ThreadPoolExecutor(1, "alignment")
        self._aligners = {hand: WristAligner(model.template(hand), self._worker) for hand in HANDS}
        self._doubts = {hand: Doubts(hand, model.manifest.sight) for hand in HANDS}
        self._seen: dict[Hand, Sighting | Absence] = {}
        self._views: dict[Hand, HandViews] = {}

    def close(self) -> None:
        self._worker.shutdown()

    @property
    def warnings(self) -> list[str]:
        return [text for each in self._doubts.values() for text in each.warnings]

    def perceive(self, look: Look, holding: set[Hand]) -> Perception:
        if look.is_resting:
            self._repeat(look)
        else:
            self._seen, self._views = {}, {}
            if inputs := self._inputs(look, holding):
                self._read(look, inputs)
        return Perception(look, {hand: self._seen.get(hand) or _absence(hand, look) for hand in HANDS}, self._views)

    def _repeat(self, look: Look) -> None:
        for hand, seen in self._seen.items():
            if isinstance(seen, Sighting):
                sample = Sample(look.tick.t_ns, look.weight_s, seen.sample.scores, seen.sample.features)
                self._seen[hand] = replace(seen, sample=sample)
        for hand, views in self._views.items():
            if WRIST in views.pictures:
                self._doubts[hand].note_wrist_view(views.sight[WRIST], look.weight_s)

    def _inputs(self, look: Look, holding: set[Hand]) -> dict[_Place, np.ndarray]:
        inputs = {}
        for index, hand in enumerate(HANDS):
            if hand in look.pictures:
                picture = as_right_hand(look.pictures[hand], hand)
                if self._align:
                    self._aligners[hand].learn(look.tick.t_ns, picture, hand in holding)
                inputs[index, WRIST] = self._aligners[hand].aligned(picture, self._model.manifest.view_size_px)
            if hand in look.head_crops:
                inputs[index, HEAD] = look.head_crops[hand]
        return inputs

    def _read(self, look: Look, inputs: dict[_Place, np.ndarray]) -> None:
        model, names = self._model, self._model.manifest.names
        routing, positions, present = _routing(tuple(inputs))
        features, active, gestures, objects, sight, descriptors = model.state_net(np.array([*inputs.values()]), routing)
        sight, descriptors = sight.take(positions, axis=0), descriptors.take(positions, axis=0)
        for index, (hand, logit) in enumerate(zip(HANDS, active.tolist(), strict=True)):
            pictures = {stream: picture for (owner, stream), picture in inputs.items() if owner == index}
            if not pictures:
                continue
            vector, doubts = features[index], self._doubts[hand]
            if not math.isfinite(logit + vector.dot(vector)):
                self._seen[hand] = Absence("unsure", is_certain=False)
                continue
            self._views[hand] = own = HandViews(pictures, present[index], descriptors[index], sight[index])
            if WRIST in pictures:
                doubts.note_wrist_view(own.sight[WRIST], look.weight_s)
            head_shows_hand = HEAD in pictures and own.sight.item(HEAD, 0) >= model.manifest.sight.sure_hand_logit
            if not (head_shows_hand or (WRIST in pictures and doubts.wrist_shows_hand)):
                continue
            if model.heads:
                chance, vector, *scores = model.heads(own.descriptors, own.present, logit, len(names.gestures))
            elif names.min_confidence is None:
                chance, *scores = sigmoid(logit), *_NO_NAMES
            else:
                chance, *scores = sigmoid(logit), softmax(gestures[index]), softmax(objects[index])
            doubts.note_answer(abs(2 * chance - 1), look.weight_s)
            sample = Sample(look.tick.t_ns, look.weight_s, np.array([1 - chance, chance], float), vector)
            self._seen[hand] = Absence("unsure", is_certain=False) if doubts.is_unsure else Sighting(sample, *scores)
