"""One source's thread: it plays footage at the right pace, or keeps a camera open whatever happens to it."""

import logging
import math
import threading
import time
from contextlib import closing
from dataclasses import replace
from typing import Literal, Protocol

from wearcam.capture.source import Footage, LiveSource, Source
from wearcam.errors import cause_of
from wearcam.ticks import Frame, Packet
from wearcam.vocabulary import NS_PER_S, Slot

Pace = Literal["real-time", "looped", "unpaced"]
_FIRST_RETRY_S, _LAST_RETRY_S = 0.1, 1.0
_PAUSED_POLL_S = 0.4
log = logging.getLogger(__name__)


class Receiver(Protocol):
    pace: Pace
    paused: bool
    start_ns: int
    duration_ns: int
    stopping: threading.Event

    def deliver(self, slot: Slot, item: Frame | Packet) -> None: ...

    def expect(self, slot: Slot, next_ns: float) -> None:
        """No frame will come with an earlier time."""


class Feed(threading.Thread):
    def __init__(self, slot: Slot, source: Source, receiver: Receiver) -> None:
        super().__init__(name=slot, daemon=True)
        self._slot, self._source, self._receiver = slot, source, receiver
        self.frames = self.device_drops = 0
        self.newest_ns: int | None = None
        self.error: str | None = None
        self.has_ended = False

    def run(self) -> None:
        if isinstance(self._source, LiveSource):
            self._keep_open(self._source)
        elif isinstance(self._source, Footage):
            try:
                self._play(self._source)
            except Exception as error:  # whatever goes wrong costs only this stream
                self._report(cause_of(error))
        self.has_ended = True
        self._receiver.expect(self._slot, math.inf)

    def _deliver(self, item: Frame | Packet) -> None:
        if isinstance(item, Frame):
            self.frames, self.newest_ns = self.frames + 1, item.capture_ns
            self.device_drops += item.dropped_before
            if delay_ns := self._source.delay_ns:
                item = replace(item, capture_ns=item.capture_ns - delay_ns)
                if item.capture_ns < self._receiver.start_ns:
                    return
        self._receiver.deliver(self._slot, item)

    def _play(self, source: Footage) -> None:
        receiver, lap_ns = self._receiver, self._receiver.start_ns
        while True:
            end_ns = lap_ns + receiver.duration_ns  # files loop together, at the end of the longest
            with closing(source.read()) as items:
                for item in items:
                    if receiver.pace == "unpaced" and isinstance(item, Packet):
                        continue  # a replay records nothing
                    due = replace(item, capture_ns=item.capture_ns + lap_ns + source.start_ns)
                    if receiver.pace != "unpaced" and (wait_s := (due.capture_ns - time.monotonic_ns()) / NS_PER_S) > 0:
                        if self.newest_ns is None or wait_s > 0.05:
                            # Ticks need not wait out a gap.
                            receiver.expect(self._slot, due.capture_ns - source.delay_ns)
                        receiver.stopping.wait(wait_s)
                    if receiver.stopping.is_set():
                        return
                    end_ns = max(end_ns, due.capture_ns + (due.period_ns // 2 if isinstance(due, Frame) else 0))
                    self._deliver(due)
            if receiver.pace != "looped":
                return
            lap_ns = end_ns

    def _keep_open(self, source: LiveSource) -> None:
        receiver, retry_s = self._receiver, _FIRST_RETRY_S
        while not receiver.stopping.is_set():
            frames_before = self.frames
            try:
                if not receiver.paused:
                    self._follow(source)
            except Exception as error:  # whatever goes wrong costs only this stream
                self._report(cause_of(error))
            receiver.expect(self._slot, math.inf)
            retry_s = (
                _FIRST_RETRY_S if receiver.paused or self.frames > frames_before else min(2 * retry_s, _LAST_RETRY_S)
            )
            while not receiver.stopping.wait(_PAUSED_POLL_S if receiver.paused else retry_s) and receiver.paused:
                pass

    def _follow(self, source: LiveSource) -> None:
        was_recorded, setup = source.is_recorded, None
        with closing(source.read()) as items:
            for index, item in enumerate(items):
                if index == 0 and source.is_recorded == was_recorded:
                    setup = source.setup
                if source.is_recorded != was_recorded:
                    if source.setup != setup:
                        return
                    was_recorded = source.is_recorded
                if self._receiver.paused or self._receiver.stopping.is_set():
                    return
                self._report(None)
                self._deliver(item)
        self._report("the stream ended")

    def _report(self, error: str | None) -> None:
        if error != self.error:
            self.error = error
            log.warning("%s camera (%s): %s", self._slot, self._source.name, error or "back again")
