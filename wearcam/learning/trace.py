"""What the pipeline saw and decided over one recording, kept for scoring and fitting."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from wearcam.bus.messages import Event, Message, Snapshot
from wearcam.decoding.candidates import ChangeDetector, mark_candidates
from wearcam.decoding.hand import STATES, Sighting
from wearcam.decoding.model import DecoderSettings, Sample
from wearcam.decoding.offline import decode_offline
from wearcam.perception.perceiver import Perception
from wearcam.replay import Replay
from wearcam.vocabulary import HANDS, NS_PER_S, Hand

NameTask = Literal["gesture", "object"]
NAME_TASKS: tuple[NameTask, ...] = ("gesture", "object")


def timeline(times_s: np.ndarray, changes: list[tuple[float, int]]) -> np.ndarray:
    """The state at each time, given (time, state) changes. It is -1 before the first."""
    states = np.array([-1, *(state for _, state in changes)], int)
    return states[np.searchsorted([t_s for t_s, _ in changes], times_s + 1e-6, side="right")]


def stretches(is_inside: np.ndarray) -> np.ndarray:
    """Rows of start and end, for each run of true values."""
    return np.flatnonzero(np.diff(is_inside, prepend=False, append=False)).reshape(-1, 2)


@dataclass
class Trace:
    tick_times_s: list[float] = field(default_factory=list)
    sightings: dict[Hand, list[Sighting | None]] = field(default_factory=lambda: {hand: [] for hand in HANDS})
    events: list[Event] = field(default_factory=list)

    @classmethod
    def of(cls, replay: Replay) -> "Trace":
        trace = cls()
        for messages in replay:
            trace.add(messages, replay.pipeline.perception)
        return trace

    def add(self, messages: list[Message], perception: Perception | None) -> None:
        self.events += [message for message in messages if isinstance(message, Event)]
        if perception:
            self.tick_times_s += [message.t_s for message in messages if isinstance(message, Snapshot)]
            for hand, seen in perception.hands.items():
                self.sightings[hand].append(seen if isinstance(seen, Sighting) else None)

    @property
    def times_s(self) -> np.ndarray:
        return np.array(self.tick_times_s)

    def samples(self, hand: Hand, start: int = 0, end: int | None = None) -> list[Sample]:
        return [seen.sample for seen in self.sightings[hand][start:end] if seen]

    def per_frame(self, hand: Hand) -> np.ndarray:
        return np.array([seen.sample.scores.argmax() if seen else -1 for seen in self.sightings[hand]], int)

    def online(self, hand: Hand) -> np.ndarray:
        codes: dict[str, int] = {state: code for code, state in enumerate(STATES)}
        return timeline(
            self.times_s, [(event.t_s, codes.get(event.state, -1)) for event in self.events if event.hand == hand]
        )

    def offline(self, hand: Hand, detector: ChangeDetector, settings: DecoderSettings) -> np.ndarray:
        """Decodes each stretch in which the hand was known, with all of that stretch in view."""
        known, times_s = self.online(hand) >= 0, self.times_s
        states = np.full(len(known), -1)
        for start, end in stretches(known):
            samples = mark_candidates(self.samples(hand, start, end), detector, settings)
            changes = [(change.t_ns / NS_PER_S, change.state) for change in decode_offline(samples, settings)]
            states[start:end] = timeline(times_s[start:end], changes)
        return states

    def published_names(self, hand: Hand, task: NameTask) -> np.ndarray:
        """The name that a subscriber ends up with for each tick's hold, or an empty string."""
        events = [event for event in self.events if event.hand == hand]
        final = {event.grasp_id: getattr(event, task) for event in events if event.state == "active"}
        names = [(final[event.grasp_id] or "") if event.state == "active" else "" for event in events]
        return np.array([*names, ""], object)[
            timeline(self.times_s, [(event.t_s, index) for index, event in enumerate(events)])
        ]

    def pooled_names(self, hand: Hand, task: NameTask, names: tuple[str, ...], spans: np.ndarray) -> np.ndarray:
        """The likeliest name over each span of ticks."""
        found = np.full(len(self.tick_times_s), "", object)
        for start, end in spans if names else ():
            scores = [
                seen.gesture_scores if task == "gesture" else seen.object_scores
                for seen in self.sightings[hand][start:end]
                if seen
            ]
            if np.any(scores):
                found[start:end] = names[np.sum(scores, axis=0).argmax()]
        return found
