"""The model's guesses about a recording, for a person to review. They are never labels."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from wearcam.bus.messages import Event, Snapshot
from wearcam.decoding.hand import STATES, Sighting
from wearcam.decoding.model import Sample
from wearcam.learning.takes import Take
from wearcam.perception.model import Model
from wearcam.pipeline import CoreSettings
from wearcam.replay import Replay
from wearcam.vocabulary import HANDS, NS_PER_S, Hand

_LONG_RECORDING_S, _LONG_RATE_HZ = 300, 10


@dataclass
class Guess:
    hand: Hand
    start_s: float
    end_s: float
    state: str
    gesture: str | None
    object: str | None
    certainty: float = 0.0  # the mean probability of its state
    frames: int = 0


class Guesser(threading.Thread):
    """Works through the recording in the background, so that a long one opens at once."""

    def __init__(self, model: Model, take: Take, settings: CoreSettings) -> None:
        super().__init__(name="guesses", daemon=True)
        if take.duration_s > _LONG_RECORDING_S:
            settings = replace(settings, max_rate_hz=min(settings.max_rate_hz, _LONG_RATE_HZ))
        self._replay, self._lag_s = Replay(model, take.sources, settings), settings.max_lag_s
        self.guesses: list[Guess] = []
        self.candidates_s: dict[Hand, list[float]] = {hand: [] for hand in HANDS}
        self.done_s = 0.0
        self.stopping = threading.Event()
        self._holds, self._is_free = 0, threading.Condition()
        self._open: dict[Hand, Guess] = {}
        self._undecided: dict[Hand, deque[Sample]] = {hand: deque() for hand in HANDS}

    @contextmanager
    def held(self) -> Iterator[None]:
        """Leaves the cores to something that a person is waiting for."""
        with self._is_free:
            self._holds += 1
        try:
            yield
        finally:
            with self._is_free:
                self._holds -= 1
                self._is_free.notify()

    def run(self) -> None:
        for messages in self._replay:
            with self._is_free:
                self._is_free.wait_for(lambda: not self._holds)
            if self.stopping.is_set():
                return
            perception = self._replay.pipeline.perception
            for hand, seen in perception.hands.items() if perception else ():
                if isinstance(seen, Sighting):
                    self._undecided[hand].append(seen.sample)
            for message in messages:
                if isinstance(message, Event):
                    self._settle(message.hand, message.t_s)
                    self._begin(message)
                elif isinstance(message, Snapshot):
                    self.done_s = message.t_s
                    for hand in HANDS:
                        self._settle(hand, message.t_s - 2 * self._lag_s)

    def _settle(self, hand: Hand, until_s: float) -> None:
        samples, guess = self._undecided[hand], self._open.get(hand)
        if guess:
            guess.end_s = max(guess.end_s, until_s)
        while samples and samples[0].t_ns / NS_PER_S < until_s:
            sample = samples.popleft()
            if sample.is_candidate:
                self.candidates_s[hand].append(round(sample.t_ns / NS_PER_S, 3))
            if guess:
                guess.frames += 1
                guess.certainty += (
                    float(sample.scores[int(guess.state == STATES[1])]) - guess.certainty
                ) / guess.frames

    def _begin(self, event: Event) -> None:
        if event.kind == "update":
            self._open[event.hand].gesture, self._open[event.hand].object = event.gesture, event.object
        elif event.state == "unknown":
            self._open.pop(event.hand, None)
        else:
            self._open[event.hand] = Guess(event.hand, event.t_s, event.t_s, event.state, event.gesture, event.object)
            self.guesses.append(self._open[event.hand])
