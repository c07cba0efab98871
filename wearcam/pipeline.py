"""The one core that run, replay and evaluate all call: a tick in, messages out. No clock, socket or file."""

from collections.abc import Iterable
from dataclasses import dataclass

from wearcam.bus.messages import Event, HandNow, Message, Snapshot
from wearcam.calibration import Calibration
from wearcam.decoding.hand import STATES, Decision, HandTracker, Sighting
from wearcam.naming import Namer
from wearcam.perception.model import Model
from wearcam.perception.perceiver import Perceiver, Perception
from wearcam.perception.watcher import Look, Watcher
from wearcam.ticks import Tick
from wearcam.vocabulary import HANDS, NS_PER_S, ROLES, Hand, Reason, Slot

DEFAULT_MAX_LAG_S = 0.5
_MAX_GAP_NS = 3 * NS_PER_S // 2


@dataclass(frozen=True)
class CoreSettings:
    max_rate_hz: float = 30
    max_lag_s: float = DEFAULT_MAX_LAG_S
    align: bool = True
    fusion: bool = True
    rest: bool = True


def _seconds(t_ns: int) -> float:
    return round(t_ns / NS_PER_S, 6)


class Pipeline:
    def __init__(
        self,
        model: Model,
        slots: Iterable[Slot],
        run_id: str,
        settings: CoreSettings,
        calibration: Calibration | None = None,
        namer: Namer | None = None,
    ) -> None:
        self.model, self.run_id = model, run_id
        self.perception: Perception | None = None  # of the last tick
        used = [slot for slot in slots if settings.fusion or slot in ROLES]
        self._new_stages = lambda model: (
            Watcher(model, used, calibration, settings.rest),
            Perceiver(model, settings.align),
        )
        self.watcher, self._perceiver = self._new_stages(model)
        manifest = model.manifest
        self._trackers = {
            hand: HandTracker(model.change_detector, manifest.decoder, manifest.names, settings.max_lag_s)
            for hand in HANDS
        }
        self._latest: dict[Hand, Event | None] = dict.fromkeys(HANDS)
        self._tick = Tick(0, 0, 0, {})
        self._namer, self._max_lag_ns = namer, round(settings.max_lag_s * NS_PER_S)

    def use_model(self, model: Model) -> None:
        self._perceiver.close()
        self.model, (self.watcher, self._perceiver) = model, self._new_stages(model)
        for tracker in self._trackers.values():
            tracker.use_model(model.change_detector, model.manifest.decoder, model.manifest.names)

    @property
    def warnings(self) -> list[str]:
        return self.watcher.warnings + self._perceiver.warnings

    def step(self, tick: Tick) -> list[Message]:
        """The events that this tick commits, then a snapshot."""
        return self.decide(self.watcher.look(tick))

    def decide(self, look: Look) -> list[Message]:
        """The rest of a step."""
        tick = look.tick
        last, self._tick, events = self._tick, tick, []
        # After a hang or a suspend, no state may span the time that nothing watched.
        if last.views and max(tick.t_ns - last.t_ns, tick.unix_ns - last.unix_ns) > _MAX_GAP_NS:
            events = self._lose_both(last.t_ns + last.period_ns, "lost")
        holding = {hand for hand, event in self._latest.items() if event and event.state == "active"}
        self.perception = self._perceiver.perceive(look, holding)
        hands = []
        for hand, seen in self.perception.hands.items():
            tracker = self._trackers[hand]
            if isinstance(seen, Sighting):
                events += self._events(hand, tracker.see(seen))
                probability = round(seen.sample.scores.item(1), 3)
                hands.append(HandNow(self._latest[hand], STATES[probability > 0.5], probability))
            else:
                events += self._events(hand, tracker.miss(tick.t_ns, seen))
                hands.append(HandNow(self._latest[hand], "unknown", None))
        return [*events, Snapshot(self.run_id, _seconds(tick.t_ns), tick.unix_ns, *hands)]

    def finish(self) -> list[Message]:
        """Commit what is pending, and say that both hands are now unknown."""
        self._perceiver.close()
        last = self._tick
        self._tick = tick = Tick(last.t_ns + last.period_ns, last.unix_ns + last.period_ns, 0, {})
        events = self._lose_both(tick.t_ns, "stopped")
        if self._namer:
            self._namer.close()
        hands = [HandNow(self._latest[hand], "unknown", None) for hand in HANDS]
        return [*events, Snapshot(self.run_id, _seconds(tick.t_ns), tick.unix_ns, *hands)]

    def _lose_both(self, t_ns: int, reason: Reason) -> list[Event]:
        return [event for hand in HANDS for event in self._events(hand, self._trackers[hand].lose(t_ns, reason))]

    def _events(self, hand: Hand, decisions: list[Decision]) -> list[Event]:
        if self._namer:
            final_ns = self._tick.t_ns - self._max_lag_ns - self._tick.period_ns
            decisions = self._namer.step(hand, self._tick, self.perception, decisions, final_ns)
        events = []
        for decision in decisions:
            latest = self._latest[hand]
            self._latest[hand] = event = Event(
                run_id=self.run_id,
                seq=latest.seq + 1 if latest else 1,
                hand=hand,
                kind=decision.kind,
                grasp_id=decision.grasp_id,
                state=decision.state,
                reason=decision.reason,
                gesture=decision.gesture,
                object=decision.object,
                confidence=decision.confidence,
                t_s=_seconds(decision.t_ns),
                decided_s=_seconds(self._tick.t_ns),
                unix_ns=self._tick.unix_ns - self._tick.t_ns + decision.t_ns,
            )
            events.append(event)
        return events
