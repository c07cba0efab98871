"""Records in a thread of its own, so that a slow disk costs recorded frames and never events."""

import json
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wearcam.bus.messages import Event, RecordingHealth, as_map
from wearcam.errors import WearcamError, cause_of
from wearcam.files import sync_folder
from wearcam.recording.episodes import Episodes, MarkKind
from wearcam.recording.format import EVENTS, FORMAT_VERSION, MARKS, SEGMENT_NS, VIDEO_CODECS, segment_name
from wearcam.recording.segment_writer import SegmentWriter, Stream
from wearcam.recording.space import MB, Allowance, Limits, check_new_recording
from wearcam.ticks import Packet
from wearcam.vocabulary import NS_PER_S, ROLES, SLOTS, Slot

_SYNC_PERIOD_S = 0.3
_MAX_QUEUED_BYTES = 96 << 20  # beyond it the newest pictures are dropped
_QUIET_CLOSE_S, _CLOSE_TIMEOUT_S = 1.0, 30.0  # the systemd unit allows for both
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Entry:
    stream: Stream
    capture_ns: int
    load: Callable[[], bytes]
    held_bytes: int = 0


class Recorder:
    """Any thread may add to it. The recording's clock starts at its first colour picture."""

    def __init__(self, folder: Path, about: dict[str, Any], limits: Limits, group_access: bool) -> None:
        self.folder, self._about, self._limits = folder, about, limits
        self.stopped_because: str | None = None  # set when it had to stop by itself
        self._folder_mode, self._file_mode = (0o770, 0o660) if group_access else (0o700, 0o600)
        self._leading = ROLES if set(about.get("cameras", ROLES)) & set(ROLES) else SLOTS
        self._lock = threading.Lock()
        self._queue: deque[_Entry] = deque()
        self._queued_bytes = self._drops = self._closed_bytes = self._size_bytes = self._left_bytes = 0
        self._decodable: set[Stream] = set()  # video streams that have had a keyframe since their last drop
        self._descriptions: dict[Stream, _Entry] = {}
        self._episodes = Episodes()
        self._origin_ns: int | None = None
        self._end_ns = 0
        # The wall clock is read once, so a step in it changes no duration.
        self._unix_offset_ns = time.time_ns() - time.monotonic_ns()
        self._segment: SegmentWriter | None = None
        self._segment_number = -1
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    @property
    def is_active(self) -> bool:
        return self._thread.is_alive()

    @property
    def seconds(self) -> float:
        return 0 if self._origin_ns is None else max(self._end_ns - self._origin_ns, 0) / NS_PER_S

    def add_packet(self, slot: Slot, packet: Packet) -> None:
        name = packet.stream or slot
        stream = Stream(
            slot + name if name.startswith("/") else name, packet.encoding, packet.rotate_deg, packet.mirror
        )
        entry = _Entry(stream, packet.capture_ns, packet.load, packet.held_bytes)
        with self._lock:
            if packet.encoding in ("calibration", "info"):
                self._descriptions[stream] = entry
                self._queue.append(entry)
            elif not self._closing.is_set() and self._admits(stream, packet):
                self._queued_bytes += entry.held_bytes
                self._end_ns = max(self._end_ns, packet.capture_ns)
                self._queue.append(entry)

    def _admits(self, stream: Stream, packet: Packet) -> bool:
        if stream.encoding in VIDEO_CODECS and not packet.is_keyframe and stream not in self._decodable:
            self._drops += self._drops > 0  # waiting for the first keyframe is no drop
            return False
        if self._origin_ns is None and stream.name in self._leading:
            self._origin_ns = packet.capture_ns
        if self._origin_ns is None or packet.capture_ns < self._origin_ns:
            return False
        if self._queued_bytes + packet.held_bytes > _MAX_QUEUED_BYTES:
            self._drops += 1
            self._decodable.discard(stream)
            return False
        self._decodable.add(stream)
        return True

    def _add_json(self, stream: Stream, t_ns: int, content: dict[str, Any]) -> None:
        if not self._closing.is_set():
            self._queue.append(_Entry(stream, t_ns, lambda: json.dumps(content).encode()))

    def add_event(self, event: Event, capture_ns: int) -> None:
        self._add_json(Stream(EVENTS, "event"), capture_ns, as_map(event))

    def mark(self, kind: MarkKind, task: str = "") -> None:
        if kind == "end" and not self._episodes.is_open:
            raise WearcamError("no episode is open; start one first")
        if kind == "discard" and not self._episodes.all:
            raise WearcamError("there is no episode to discard")
        self._episodes.mark(self.seconds, kind, task)
        self._add_json(Stream(MARKS, "mark"), time.monotonic_ns(), {"kind": kind, "task": task})

    def health(self) -> RecordingHealth:
        rate = self._size_bytes / self.seconds if self.seconds > 1 else 0
        return RecordingHealth(
            folder=str(self.folder),
            active=self.is_active,
            seconds=round(self.seconds, 2),
            size_bytes=self._size_bytes,
            drops=self._drops,
            time_left_s=round(max(self._left_bytes, 0) / rate) if rate else None,
            episodes=sum(not episode.discarded for episode in self._episodes.all),
            in_episode=self._episodes.is_open,
            stopped_because=self.stopped_because,
        )

    def stop(self) -> None:
        """Take nothing more. What is queued is still written."""
        self._closing.set()

    def close(self) -> None:
        """Waits for a slow disk, since the queue holds the last pictures and marks, but not for a dead one."""
        self.stop()
        self._thread.join(_QUIET_CLOSE_S)
        if self.is_active:
            log.warning("waiting for the disk to take the last %.0f MB of %s", self._queued_bytes / MB, self.folder)
            self._thread.join(_CLOSE_TIMEOUT_S)
        if self.is_active:
            self.stopped_because = "the disk did not take the end of the recording in time"
            log.error("recording to %s stopped: %s", self.folder, self.stopped_because)

    def _run(self) -> None:
        try:
            check_new_recording(self.folder, self._limits)
            self.folder.mkdir(parents=True, exist_ok=True, mode=self._folder_mode)
            sync_folder(self.folder.parent)
            self._write_until_stopped(Allowance(self.folder, self._limits))
        except Exception as error:  # nothing that goes wrong here may stop the events
            self.stopped_because = cause_of(error)
            log.error("recording to %s stopped: %s. Nothing was deleted", self.folder, self.stopped_because)
        finally:
            self._closing.set()
            self._queue.clear()
            if self._segment:
                with suppress(OSError):  # a segment opens without its index
                    self._segment.close()

    def _write_until_stopped(self, allowance: Allowance) -> None:
        due_s, is_last = time.monotonic(), False
        while not is_last:
            is_last = self._closing.wait(due_s - time.monotonic())
            due_s = time.monotonic() + _SYNC_PERIOD_S
            if self._origin_ns is not None:
                # A backlog is written in bounded batches, so that it too reaches the disk as it goes.
                while self._queue and self._write_batch(self._origin_ns, allowance):
                    pass

    def _write_batch(self, origin_ns: int, allowance: Allowance) -> bool:
        """Returns whether there was more than one batch's worth."""
        segment, until_s = self._current_segment(origin_ns), time.monotonic() + _SYNC_PERIOD_S
        for _ in range(len(self._queue)):
            entry = self._queue.popleft()
            self._write(segment, entry, origin_ns)
            with self._lock:
                self._queued_bytes -= entry.held_bytes
            if time.monotonic() > until_s:
                break
        segment.sync()
        self._size_bytes = self._closed_bytes + segment.size_bytes
        self._left_bytes, cause = allowance.left(self._size_bytes)
        if self._left_bytes <= 0:
            raise WearcamError(cause)
        return time.monotonic() > until_s

    def _write(self, segment: SegmentWriter, entry: _Entry, origin_ns: int) -> None:
        if content := entry.load():
            segment.write(entry.stream, max(entry.capture_ns, origin_ns) + self._unix_offset_ns, content)

    def _current_segment(self, origin_ns: int) -> SegmentWriter:
        number = (
            0
            if self._segment is None
            else max((self._queue[0].capture_ns - origin_ns) // SEGMENT_NS, self._segment_number)
        )
        if self._segment is None or number > self._segment_number:
            previous, self._segment = self._segment, None
            if previous:
                self._closed_bytes += previous.size_bytes
                previous.close()
            header = {
                "format": str(FORMAT_VERSION),
                "start_unix_ns": str(origin_ns + self._unix_offset_ns),
                "about": json.dumps(self._about),
            }
            self._segment, self._segment_number = (
                SegmentWriter(self.folder / segment_name(number), header, self._file_mode),
                number,
            )
            for entry in list(self._descriptions.values()) if previous else ():  # each segment stands alone
                self._write(self._segment, entry, origin_ns + number * SEGMENT_NS)
        return self._segment
