"""Runs each source in its own thread and hands out ticks."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping

from wearcam.capture.feed import Feed, Pace
from wearcam.capture.pairing import Lane, Pairer
from wearcam.capture.source import Footage, LiveSource, Source
from wearcam.ticks import Frame, Packet, Tick, View
from wearcam.vocabulary import NS_PER_S, Slot

Tap = Callable[[Slot, Packet], None]
_FOOTAGE_PATIENCE_NS = NS_PER_S // 2
_READ_AHEAD, _REFILL_AT = 12, 2  # frames, when unpaced: in batches, since each wake-up costs as much as a frame
_FIRST_FRAME_WAIT_NS = NS_PER_S
_JOIN_TIMEOUT_S = 0.7


class Cameras:
    """Use in a `with` block. Only one thread may ask for ticks."""

    def __init__(self, sources: Mapping[Slot, Source], max_rate_hz: float, pace: Pace) -> None:
        self.sources, self.pace = sources, pace
        self.feeds = {slot: Feed(slot, source, self) for slot, source in sources.items()}
        self.pairer = Pairer({slot: Lane(self._patience_ns(source)) for slot, source in sources.items()}, max_rate_hz)
        self.calibration = sources["thermal"].calibration if "thermal" in sources else None
        self.paused = False
        self.stopping = threading.Event()
        self.start_ns = 0
        footage = [source for source in sources.values() if isinstance(source, Footage)]
        self.duration_ns = max((source.start_ns + source.duration_ns for source in footage), default=0)
        self.is_live = len(footage) < len(sources)
        self._footage_unix_ns = min((source.unix_ns for source in footage), default=0)
        self._changed = threading.Condition()
        self._blocked: set[Lane] = set()
        self._is_awaited = False
        self._tap: Tap | None = None
        self._descriptions: dict[tuple[Slot, str | None], Packet] = {}

    def _patience_ns(self, source: Source) -> float:
        if isinstance(source, LiveSource):
            return source.latency_ns + max(source.delay_ns, 0)
        return math.inf if self.pace == "unpaced" else _FOOTAGE_PATIENCE_NS

    def __enter__(self) -> "Cameras":
        self.start_ns = 0 if self.pace == "unpaced" else time.monotonic_ns()
        for feed in self.feeds.values():
            feed.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        with self._changed:
            self._changed.notify_all()
        deadline_s = time.monotonic() + _JOIN_TIMEOUT_S
        for feed in self.feeds.values():  # one that is stuck in a read is left behind
            feed.join(max(deadline_s - time.monotonic(), 0))

    def set_tap(self, tap: Tap | None) -> None:
        """Send every packet to `tap`, before any frame can be dropped. Cameras change to their recording modes."""
        for source in self.sources.values():
            if isinstance(source, LiveSource):
                source.is_recorded = tap is not None
        self._tap = tap
        if tap:
            for (slot, _), packet in list(self._descriptions.items()):
                tap(slot, packet)

    @property
    def origin_ns(self) -> int:
        """The capture time from which ticks count."""
        return (self.pairer.first_ns or 0) if self.is_live else self.start_ns

    @property
    def ended(self) -> bool:
        with self._changed:
            return all(feed.has_ended for feed in self.feeds.values()) and self.pairer.next_frame_ns() is None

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
                self._is_awaited = True
                self._changed.wait((min(due_ns, give_up_ns) - now_ns) / NS_PER_S)
                self._is_awaited = False
        return None

    def _plan(self, now_ns: int) -> tuple[int | None, float]:
        """The next tick's time, and when it will be due even if nothing more arrives."""
        pairer, is_paced = self.pairer, self.pace != "unpaced"
        if is_paced:
            pairer.catch_up(now_ns)
        t_ns = pairer.next_tick_ns()
        if t_ns is None:
            return (now_ns, self.start_ns + _FIRST_FRAME_WAIT_NS) if is_paced else (None, math.inf)
        awaited = [lane for lane in pairer.lanes.values() if lane.complete_until_ns(now_ns) < t_ns]
        return t_ns, max(
            (t_ns + lane.patience_ns + lane.period_ns + 1 for lane in awaited), default=t_ns if is_paced else 0
        )

    def _tick(self, t_ns: int, now_ns: int) -> Tick:
        views = self.pairer.take(t_ns)
        if self.pace == "unpaced" and any(self._needs_more(lane) for lane in self._blocked):
            self._changed.notify_all()
        unix_ns = self._footage_unix_ns + t_ns if self.pace == "unpaced" else time.time_ns() - (now_ns - t_ns)
        for slot, view in views.items():
            # A camera that has said why it failed needs no half second of doubt.
            if not view.frame and self.feeds[slot].error and isinstance(self.sources[slot], LiveSource):
                views[slot] = View("lost")
        shown = dict.fromkeys(views, View("paused")) if self.paused else views
        return Tick(t_ns - self.origin_ns, unix_ns, self.pairer.period_ns, shown)

    def deliver(self, slot: Slot, item: Frame | Packet) -> None:
        if isinstance(item, Packet):
            if item.encoding in ("calibration", "info"):  # sent once, and needed by every later recording
                self._descriptions[slot, item.stream] = item
            if (tap := self._tap) and not self.paused:
                tap(slot, item)
        else:
            with self._changed:
                if self.pace == "unpaced" and len((lane := self.pairer.lanes[slot]).queued) >= _READ_AHEAD:
                    self._blocked.add(lane)
                    self._changed.wait_for(lambda: self._needs_more(lane) or self.stopping.is_set())
                    self._blocked.discard(lane)
                self.pairer.add(slot, item)
                if self._is_awaited:
                    self._changed.notify_all()

    def expect(self, slot: Slot, next_ns: float) -> None:
        with self._changed:
            self.pairer.lanes[slot].next_ns = next_ns
            self._changed.notify_all()

    def _needs_more(self, lane: Lane) -> bool:
        next_ns = self.pairer.next_tick_ns()
        return len(lane.queued) <= _REFILL_AT or next_ns is None or lane.complete_until_ns(0) < next_ns
