"""Pairs frames into ticks by capture time. No threads or clocks: the caller says what time it is.

A tick falls on the earliest frame that is about a period after the last tick, and each camera gives it
the frame within half of its own period. That depends on capture times alone, so a live run that keeps
up pairs the same frames as a replay. Thermal and depth frames begin ticks only while no colour camera works.
"""

import math
from collections import deque
from dataclasses import dataclass, field

from wearcam.ticks import Frame, View
from wearcam.vocabulary import NS_PER_S, ROLES, Slot

_MAX_QUEUED = 48  # the oldest is dropped
_USUAL_PERIOD_NS = NS_PER_S // 30  # until a camera has shown its own
_IDLE_PERIOD_NS = NS_PER_S // 5  # ticks go on with no frames, so that a loss is published
_LOST_AFTER_NS = NS_PER_S // 2
_MAX_BACKLOG_NS = NS_PER_S // 4  # a hiccup shorter than this is worked off with no drop
_OVERLOAD_NS = NS_PER_S  # after a longer one, only the newest frames count for this long


@dataclass(eq=False)
class Lane:
    """One camera's frames on their way into ticks."""

    patience_ns: float  # how long a tick waits for it, on top of one frame
    queued: deque[Frame] = field(default_factory=deque)
    used: Frame | None = None
    next_ns: float = -math.inf  # no frame will come with an earlier time; infinite while none is expected
    drops: int = 0

    @property
    def newest(self) -> Frame | None:
        return self.queued[-1] if self.queued else self.used

    @property
    def period_ns(self) -> int:
        nearest = self.queued[0] if self.queued else self.used
        return nearest.period_ns if nearest else _USUAL_PERIOD_NS

    def complete_until_ns(self, now_ns: float) -> float:
        """A tick up to this time has nothing more to wait for from this camera."""
        half_period_ns = self.period_ns / 2
        return max(
            self.newest.capture_ns + half_period_ns - 1 if self.newest else -math.inf,
            self.next_ns - half_period_ns - 1,
            now_ns - self.patience_ns - self.period_ns,
        )

    def take(self, t_ns: int) -> int:
        """Move on to the frame for a tick. Returns how many were passed."""
        passed = 0
        while self.queued and self.queued[0].capture_ns <= t_ns + self.queued[0].period_ns / 2:
            if self.used and self.used.capture_ns > t_ns - self.used.period_ns / 2:
                break
            self.used = self.queued.popleft()
            passed += 1
        return passed

    def view(self, t_ns: int, start_ns: int) -> View:
        age_ns = t_ns - (self.used.capture_ns if self.used else start_ns)
        period_ns = self.used.period_ns if self.used else 0
        if age_ns > max(_LOST_AFTER_NS, 2.5 * period_ns):
            return View("lost")
        return View("ok", self.used if age_ns <= 2.5 * period_ns else None)


class Pairer:
    def __init__(self, lanes: dict[Slot, Lane], max_rate_hz: float) -> None:
        self.lanes = lanes
        self.first_ns: int | None = None
        self.period_ns = self._min_period_ns = round(NS_PER_S / max_rate_hz)
        self._last_ns: int | None = None
        self._overloaded_until_ns = -math.inf
        self._colour = [lane for slot, lane in lanes.items() if slot in ROLES]
        self._leading = self._colour or list(lanes.values())

    def add(self, slot: Slot, frame: Frame) -> None:
        lane = self.lanes[slot]
        is_late = self._last_ns is not None and frame.capture_ns <= self._last_ns - frame.period_ns / 2
        lane.drops += is_late
        if len(lane.queued) == _MAX_QUEUED:
            lane.queued.popleft()
            lane.drops += 1
        lane.queued.append(frame)
        lane.next_ns = frame.capture_ns

    def next_frame_ns(self) -> int | None:
        """The time of the first waiting frame that can begin a tick."""
        earliest_ns = -math.inf if self._last_ns is None else self._last_ns + 0.9 * self.period_ns
        first_ns = None
        for lane in self._leading:
            for frame in lane.queued:
                if frame.capture_ns >= earliest_ns:
                    first_ns = frame.capture_ns if first_ns is None else min(first_ns, frame.capture_ns)
                    break
        return first_ns

    def next_tick_ns(self) -> int | None:
        frame_ns = self.next_frame_ns()
        if self._last_ns is None:
            return frame_ns
        idle_ns = self._last_ns + max(_IDLE_PERIOD_NS, min(round(1.5 * self.period_ns), _LOST_AFTER_NS))
        return idle_ns if frame_ns is None else min(frame_ns, idle_ns)

    def complete_until_ns(self, now_ns: float) -> float:
        return min(lane.complete_until_ns(now_ns) for lane in self.lanes.values())

    def is_overloaded(self, now_ns: int) -> bool:
        return now_ns < self._overloaded_until_ns

    def catch_up(self, now_ns: int) -> None:
        """When ticks have piled up, skip to the newest."""
        next_ns, complete_ns = self.next_tick_ns(), min(self.complete_until_ns(now_ns), now_ns)
        if next_ns is None:
            return
        if complete_ns - next_ns > _MAX_BACKLOG_NS + self.period_ns:
            self._overloaded_until_ns = now_ns + _OVERLOAD_NS
        if self.is_overloaded(now_ns) and complete_ns - next_ns >= self.period_ns:
            self._overloaded_until_ns = now_ns + _OVERLOAD_NS
            self._last_ns = round(complete_ns - 1.9 * self.period_ns)
            for lane in self.lanes.values():
                lane.drops += lane.take(self._last_ns)

    def take(self, t_ns: int) -> dict[Slot, View]:
        self.first_ns = t_ns if self.first_ns is None else self.first_ns
        self._last_ns, views = t_ns, {}
        for slot, lane in self.lanes.items():
            lane.take(t_ns)
            views[slot] = lane.view(t_ns, self.first_ns)
        has_colour = any(view.status == "ok" for slot, view in views.items() if slot in ROLES)
        self._leading = self._colour if has_colour else list(self.lanes.values())
        periods_ns = [
            view.frame.period_ns for slot, view in views.items() if view.frame and self.lanes[slot] in self._leading
        ]
        self.period_ns = max(min(periods_ns, default=0), self._min_period_ns)
        return views
