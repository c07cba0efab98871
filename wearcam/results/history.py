"""What the hands did over a recording or one run of the daemon, and when that was."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from wearcam.bus.messages import Event
from wearcam.daemon.config import Config
from wearcam.daemon.wiring import open_replay, open_take
from wearcam.recording.event_log import read_event_log
from wearcam.recording.format import segments
from wearcam.recording.reader import Recording
from wearcam.vocabulary import HANDS, NS_PER_S, Hand, Reason, State

LOG_SUFFIX = ".jsonl"
_CLOCK_STEP_S = 1.5


@dataclass(frozen=True)
class Clock:
    """From `from_s` on, the wall clock reads `t_s + local_offset_s` in seconds since 1970."""

    from_s: float
    local_offset_s: float
    is_synchronised: bool


@dataclass(frozen=True)
class Span:
    start_s: float
    end_s: float
    state: State
    reason: Reason | None
    grasp_id: int | None


@dataclass(frozen=True)
class Hold:
    hand: Hand
    grasp_id: int
    start_s: float
    end_s: float
    active_s: float  # less than its length if the hand was lost on the way
    gesture: str | None
    object: str | None


@dataclass(frozen=True)
class History:
    source: Path
    participant: str | None
    run_id: str | None
    events: list[Event]
    end_s: float
    clocks: list[Clock]

    @property
    def is_log(self) -> bool:
        return self.source.suffix == LOG_SUFFIX

    def _timed(self, hand: Hand) -> list[tuple[Event, float, float]]:
        own = [event for event in self.events if event.hand == hand]
        edges_s = [*(min(max(event.t_s, 0), self.end_s) for event in own), self.end_s]
        return [
            each
            for each in zip(own, edges_s, edges_s[1:], strict=False)
            if each[1] < each[2] or each[0].kind == "update"
        ]

    def spans(self, hand: Hand) -> list[Span]:
        """They cover all of the time, with `unknown` before the first event."""
        spans = [Span(0, 0, "unknown", None, None)]
        for event, start_s, end_s in self._timed(hand):
            spans[-1] = spans[-1] if spans[-1].end_s == start_s else replace(spans[-1], end_s=start_s)
            if event.kind == "update":
                spans[-1] = replace(spans[-1], end_s=end_s)
            else:
                spans.append(
                    Span(start_s, end_s, event.state, event.reason, event.grasp_id if event.state == "active" else None)
                )
        spans[-1] = replace(spans[-1], end_s=self.end_s)
        return [span for span in spans if span.start_s < span.end_s]

    def holds(self) -> list[Hold]:
        """In order of time, each with the names that it had last."""
        found: dict[tuple[Hand, int], Hold] = {}
        for hand in HANDS:
            for event, start_s, end_s in self._timed(hand):
                if event.state == "active" and event.grasp_id:
                    before = found.get((hand, event.grasp_id))
                    first_s, earlier_s = (before.start_s, before.active_s) if before else (start_s, 0)
                    hold = Hold(
                        hand, event.grasp_id, first_s, end_s, earlier_s + end_s - start_s, event.gesture, event.object
                    )
                    found[hand, event.grasp_id] = hold
        return sorted(found.values(), key=lambda hold: hold.start_s)


def _logged(path: Path) -> History:
    run, clocks = read_event_log(path), list[Clock]()
    for beat in run.heartbeats:
        offset_s = beat["unix_ns"] / NS_PER_S - beat["t_s"] + beat["utc_offset_s"]
        last = clocks[-1] if clocks else None
        # The clock steps at a suspend, a first synchronisation, and a change of zone.
        if (
            not last
            or abs(offset_s - last.local_offset_s) > _CLOCK_STEP_S
            or last.is_synchronised != beat["clock_synchronised"]
        ):
            clocks.append(Clock(beat["t_s"] if last else 0, offset_s, beat["clock_synchronised"]))
    return History(path, run.about["participant"], run.about["run_id"], run.events, run.end_s, clocks)


def read_history(config: Config, path: Path, replays: bool) -> History:
    """A recording's stored events, unless it has none or `replays` asks for the model's."""
    if path.suffix == LOG_SUFFIX:
        return _logged(path)
    take = open_take(config, path, needs_labels=False)
    recording = Recording(path) if segments(path) else None
    about, events, end_s = (
        recording.about if recording else {},
        recording.events() if recording and not replays else [],
        take.duration_s,
    )
    if not events:
        events = list(open_replay(config, take.sources).events())
        end_s = end_s or events[-1].t_s  # a bare stream does not say how long it is
    start_s = min(source.unix_ns for source in take.footage.values()) / NS_PER_S
    clock = Clock(
        0,
        start_s + about.get("utc_offset_s", time.localtime(start_s).tm_gmtoff),
        about.get("clock_synchronised", False),
    )
    return History(path, about.get("participant"), about.get("run_id"), events, end_s, [clock])
