"""Runs each source in its own thread and hands out ticks."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Literal

from wearcam.capture.pairing import Lane, Pairer
from wearcam.capture.source import Footage, LiveSource, Source
from wearcam.errors import cause_of
from wearcam.ticks import Frame, Tick, View
from wearcam.vocabulary import NS_PER_S, Role

Pace = Literal["real-time", "looped", "unpaced"]
_FOOTAGE_PATIENCE_NS = NS_PER_S // 2
_READ_AHEAD = 6  # frames, when unpaced
_FIRST_FRAME_WAIT_NS = NS_PER_S
_FIRST_RETRY_S, _LAST_RETRY_S = 0.1, 1.0
_JOIN_TIMEOUT_S = 0.7
log = logging.getLogger(__name__)


@dataclass
class FeedStatus:
    frames: int = 0
    error: str | None = None


class Cameras:
    """Use in a `with` block. Only one thread may ask for ticks."""

    def __init__(self, sources: dict[Role, Source], max_rate_hz: float, pace: Pace) -> None:
        self.sources, self._pace = sources, pace
        self.feeds = {role: FeedStatus() for role in sources}
        self.pairer = Pairer({role: Lane(self._patience_ns(source)) for role, source in sources.items()}, max_rate_hz)
        self.paused = False
        footage = [source for source in sources.values() if isinstance(source, Footage)]
        self.duration_ns = max((source.duration_ns for source in footage), default=0)
        self._footage_unix_ns = min((source.unix_ns for source in footage), default=0)
        self._changed = threading.Condition()
        self._stopping = threading.Event()
        self._ended: set[Role] = set()
        self._start_ns = 0
        self._threads = [threading.Thread(target=self._feed, args=(role,), name=role, daemon=True) for role in sources]

    def _patience_ns(self, source: Source) -> float:
        if isinstance(source, LiveSource):
            return source.latency_ns
        return math.inf if self._pace == "unpaced" else _FOOTAGE_PATIENCE_NS

    def __enter__(self) -> "Cameras":
        self._start_ns = 0 if self._pace == "unpaced" else time.monotonic_ns()
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        with self._changed:
            self._changed.notify_all()
        deadline_s = time.monotonic() + _JOIN_TIMEOUT_S
        for thread in self._threads:  # one that is stuck in a read is left behind
            thread.join(max(deadline_s - time.monotonic(), 0))

    @property
    def ended(self) -> bool:
        with self._changed:
            return len(self._ended) == len(self.sources) and self.pairer.next_frame_ns() is None

    def __iter__(self) -> Iterator[Tick]:
        while not self.ended:
            if tick := self.next_tick(timeout_s=1):
                yield tick

    def next_tick(self, timeout_s: float) -> Tick | None:
        """None if no tick is due in time, or all footage has ended."""
        give_up_ns = time.monotonic_ns() + timeout_s * NS_PER_S
        with self._changed:
            while not self.ended:
                now_ns = time.monotonic_ns()
                t_ns, due_ns = self._plan(now_ns)
                if t_ns is not None and due_ns <= now_ns:
                    return self._tick(t_ns, now_ns)
                if now_ns >= give_up_ns:
                    break
                self._changed.wait((min(due_ns, give_up_ns) - now_ns) / NS_PER_S)
        return None

    def _plan(self, now_ns: int) -> tuple[int | None, float]:
        """The next tick's time, and when it will be due even if nothing more arrives."""
        pairer, is_paced = self.pairer, self._pace != "unpaced"
        if is_paced:
            pairer.catch_up(now_ns)
        t_ns = pairer.next_tick_ns()
        if t_ns is None:
            return (now_ns, self._start_ns + _FIRST_FRAME_WAIT_NS) if is_paced else (None, math.inf)
        awaited = [lane for lane in pairer.lanes.values() if lane.complete_until_ns(now_ns) < t_ns]
        return t_ns, max(
            (t_ns + lane.patience_ns + lane.period_ns + 1 for lane in awaited), default=t_ns if is_paced else 0
        )

    def _tick(self, t_ns: int, now_ns: int) -> Tick:
        views = self.pairer.take(t_ns)
        if self._pace == "unpaced":
            self._changed.notify_all()
        unix_ns = self._footage_unix_ns + t_ns if self._pace == "unpaced" else time.time_ns() - (now_ns - t_ns)
        shown = dict.fromkeys(views, View("paused")) if self.paused else views
        return Tick(t_ns - (self.pairer.first_ns or 0), unix_ns, self.pairer.period_ns, shown)

    def _feed(self, role: Role) -> None:
        source = self.sources[role]
        if isinstance(source, LiveSource):
            self._follow(role, source)
            return
        try:
            self._play(role, source)
        except Exception as error:  # whatever goes wrong costs only this stream
            self._report(role, cause_of(error))
        with self._changed:
            self._ended.add(role)
            self._expect(role, math.inf)

    def _play(self, role: Role, source: Source) -> None:
        lane, offset_ns = self.pairer.lanes[role], self._start_ns
        while True:
            end_ns = offset_ns + self.duration_ns  # files loop together, at the end of the longest
            with closing(source.frames()) as frames:
                for frame in frames:
                    due = replace(frame, capture_ns=frame.capture_ns + offset_ns)
                    end_ns = max(end_ns, due.capture_ns + due.period_ns // 2)
                    if self._pace == "unpaced":
                        with self._changed:
                            self._changed.wait_for(lambda: self._has_room(lane) or self._stopping.is_set())
                    else:
                        if due.capture_ns - lane.next_ns > 1.5 * due.period_ns:
                            self._expect(role, due.capture_ns)  # ticks need not wait out a gap
                        self._stopping.wait((due.capture_ns - time.monotonic_ns()) / NS_PER_S)
                    if self._stopping.is_set():
                        return
                    self._deliver(role, due)
            if self._pace != "looped":
                return
            offset_ns = end_ns

    def _has_room(self, lane: Lane) -> bool:
        next_ns = self.pairer.next_tick_ns()
        return len(lane.queued) < _READ_AHEAD or next_ns is None or lane.complete_until_ns(0) < next_ns

    def _follow(self, role: Role, source: LiveSource) -> None:
        retry_s = _FIRST_RETRY_S
        while not self._stopping.is_set():
            if not self.paused:
                try:
                    with closing(source.frames()) as frames:
                        for frame in frames:
                            if self.paused or self._stopping.is_set():
                                break
                            retry_s = _FIRST_RETRY_S
                            self._report(role, None)
                            self._deliver(role, frame)
                        else:
                            self._report(role, "the stream ended")
                except Exception as error:  # whatever goes wrong costs only this stream
                    self._report(role, cause_of(error))
            self._expect(role, math.inf)
            self._stopping.wait(retry_s)
            retry_s = _FIRST_RETRY_S if self.paused else min(2 * retry_s, _LAST_RETRY_S)

    def _deliver(self, role: Role, frame: Frame) -> None:
        with self._changed:
            self.feeds[role].frames += 1
            self.pairer.add(role, frame)
            self._changed.notify_all()

    def _expect(self, role: Role, next_ns: float) -> None:
        with self._changed:
            self.pairer.lanes[role].next_ns = next_ns
            self._changed.notify_all()

    def _report(self, role: Role, error: str | None) -> None:
        if error != self.feeds[role].error:
            self.feeds[role].error = error
            log.warning("%s camera (%s): %s", role, self.sources[role].name, error or "back again")
