"""What the pipeline saw and decided over one recording, kept for scoring and fitting."""

from dataclasses import dataclass, field

import numpy as np

from wearcam.bus.messages import Event, Message, Snapshot
from wearcam.decoding.candidates import ChangeDetector, mark_candidates
from wearcam.decoding.hand import STATES, Sighting
from wearcam.decoding.model import DecoderSettings, Sample
from wearcam.decoding.offline import decode_offline
from wearcam.perception.perceiver import Perception
from wearcam.vocabulary import HANDS, NS_PER_S, Hand


def timeline(times_s: np.ndarray, changes: list[tuple[float, int]]) -> np.ndarray:
    """The state at each time, given (time, state) changes. It is -1 before the first."""
    states = np.array([-1, *(state for _, state in changes)], np.int8)
    return states[np.searchsorted([t_s for t_s, _ in changes], times_s + 1e-6, side="right")]


@dataclass
class Trace:
    tick_times_s: list[float] = field(default_factory=list)
    samples: dict[Hand, list[Sample | None]] = field(default_factory=lambda: {hand: [] for hand in HANDS})
    events: list[Event] = field(default_factory=list)

    def add(self, messages: list[Message], perception: Perception | None) -> None:
        self.events += [message for message in messages if isinstance(message, Event)]
        if perception:
            self.tick_times_s += [message.t_s for message in messages if isinstance(message, Snapshot)]
            for hand, seen in perception.hands.items():
                self.samples[hand].append(seen.sample if isinstance(seen, Sighting) else None)

    @property
    def times_s(self) -> np.ndarray:
        return np.array(self.tick_times_s)

    def per_frame(self, hand: Hand) -> np.ndarray:
        return np.array([sample.scores.argmax() if sample else -1 for sample in self.samples[hand]], np.int8)

    def online(self, hand: Hand) -> np.ndarray:
        codes: dict[str, int] = {state: code for code, state in enumerate(STATES)}
        return timeline(
            self.times_s, [(event.t_s, codes.get(event.state, -1)) for event in self.events if event.hand == hand]
        )

    def offline(self, hand: Hand, detector: ChangeDetector, settings: DecoderSettings) -> np.ndarray:
        """Decodes each stretch in which the hand was known, with all of that stretch in view."""
        known = self.online(hand) >= 0
        states = np.full(len(known), -1, np.int8)
        times_s = self.times_s
        for start, end in np.flatnonzero(np.diff(known, prepend=False, append=False)).reshape(-1, 2):
            samples = mark_candidates(filter(None, self.samples[hand][start:end]), detector, settings)
            changes = [(change.t_ns / NS_PER_S, change.state) for change in decode_offline(samples, settings)]
            states[start:end] = timeline(times_s[start:end], changes)
        return states
