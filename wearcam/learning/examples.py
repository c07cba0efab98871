"""Runs the nets over labelled recordings and keeps what fitting needs: a row for each hand that a tick shows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from wearcam.decoding.hand import Sighting
from wearcam.errors import WearcamError
from wearcam.learning.takes import Take
from wearcam.perception.model import Model
from wearcam.pipeline import CoreSettings
from wearcam.recording.labels import names_at, states_at
from wearcam.replay import Replay
from wearcam.vocabulary import HANDS, NS_PER_S, Hand

_WANTED_TICKS = 1800  # neighbouring frames are near copies, so long footage is read at a lower rate
_MIN_RATE_HZ, _MAX_RATE_HZ = 3, 30
_GUARD_S = 0.5  # frames this near to a held-out stretch are not trained on either
_MIN_STATE_S = 1.0


@dataclass(frozen=True)
class Track:
    """The rows of one hand in one recording, in order of time."""

    take: Take
    hand: Hand
    rows: slice


@dataclass(frozen=True)
class Examples:
    tracks: list[Track]
    t_s: np.ndarray
    weight_s: np.ndarray
    descriptors: np.ndarray  # (rows, 2, descriptor)
    present: np.ndarray  # (rows, 2)
    sight: np.ndarray  # (rows, 2 streams, 2 logits)
    active: np.ndarray  # these three are -1 where unlabelled
    gesture: np.ndarray
    object: np.ndarray
    gestures: tuple[str, ...]
    objects: tuple[str, ...]
    pictures: list[dict[int, np.ndarray]]  # by stream, if they were asked for

    def folds(self, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Rows to train on and rows to test on. Each fold holds out one stretch of every recording.

        Recordings too short to cut are held out whole instead, if there are enough of them.
        """
        takes = list(dict.fromkeys(id(track.take) for track in self.tracks))
        spans = {}
        for track in self.tracks:
            labelled = [label for label in track.take.labels if label.state]
            spans[id(track.take)] = (
                min((label.start_s for label in labelled), default=0),
                max((label.end_s for label in labelled), default=0),
            )
        is_whole = len(takes) >= count and np.median([end_s - start_s for start_s, end_s in spans.values()]) < 5 * count
        for fold in range(count):
            held_out, near = np.zeros((2, len(self.t_s)), bool)
            for track in self.tracks:
                if is_whole:
                    held_out[track.rows] = near[track.rows] = takes.index(id(track.take)) % count == fold
                else:
                    start_s, end_s = np.linspace(*spans[id(track.take)], count + 1)[fold : fold + 2]
                    t_s = self.t_s[track.rows]
                    held_out[track.rows] = (start_s <= t_s) & (t_s < end_s)
                    near[track.rows] = (start_s - _GUARD_S <= t_s) & (t_s < end_s + _GUARD_S)
            yield ~near, held_out


def check_amounts(takes: list[Take]) -> None:
    for state in ("free", "active"):
        seconds = sum(label.end_s - label.start_s for take in takes for label in take.labels if label.state == state)
        if seconds < _MIN_STATE_S:
            raise WearcamError(
                f"only {seconds:.1f} s are labelled {state}; label at least {_MIN_STATE_S:g} s of each state"
            )


def _codes(names: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Names that differ only in letter case are one, under the first spelling."""
    spellings = {name.casefold(): name for name in reversed(names.tolist()) if name}
    order = {key: code for code, key in enumerate(sorted(spellings))}
    return np.array([order.get(name.casefold(), -1) for name in names], int), tuple(spellings[key] for key in order)


def collect(model: Model, takes: list[Take], settings: CoreSettings, keeps_pictures: bool = False) -> Examples:
    rate_hz = float(np.clip(_WANTED_TICKS / max(sum(take.duration_s for take in takes), 1), _MIN_RATE_HZ, _MAX_RATE_HZ))
    tracks: list[Track] = []
    rows: list[tuple] = []
    for number, take in enumerate(takes, 1):
        replay = Replay(
            model, take.sources, replace(settings, max_rate_hz=rate_hz), f"{take.folder.name} ({number}/{len(takes)})"
        )
        seen: dict[Hand, list[tuple]] = {hand: [] for hand in HANDS}
        for _ in replay:
            perception = replay.pipeline.perception
            for hand, sighting in perception.hands.items() if perception else ():
                if perception and isinstance(sighting, Sighting):
                    views, sample = perception.views[hand], sighting.sample
                    pictures = views.pictures if keeps_pictures else {}
                    seen[hand].append(
                        (
                            sample.t_ns / NS_PER_S,
                            sample.weight_s,
                            views.descriptors.astype(np.float16),
                            views.present,
                            views.sight,
                            pictures,
                        )
                    )
        for hand, own in seen.items():
            if own:
                tracks.append(Track(take, hand, slice(len(rows), len(rows) + len(own))))
                rows += own
    if not rows:
        raise WearcamError("no camera shows a hand in these recordings; check them with wearcam label")
    t_s, weight_s, descriptors, present, sight = (np.array([row[column] for row in rows]) for column in range(5))
    active = np.concatenate([states_at(track.take.labels, track.hand, t_s[track.rows]) for track in tracks])
    (gesture, gestures), (thing, objects) = (
        _codes(np.concatenate([names_at(track.take.labels, track.hand, t_s[track.rows], task) for track in tracks]))
        for task in ("gesture", "object")
    )
    return Examples(
        tracks,
        t_s,
        weight_s,
        descriptors,
        present,
        sight,
        active,
        gesture,
        thing,
        gestures,
        objects,
        [row[5] for row in rows],
    )
