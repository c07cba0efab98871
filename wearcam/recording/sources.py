"""The cameras of either kind of recording, as footage to play."""

import itertools
from collections.abc import Generator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from wearcam.calibration import CALIBRATION_FILE, Calibration, Lens, parse_calibration, read_calibration
from wearcam.capture.kinds import open_source
from wearcam.capture.pixels import compressed_packet
from wearcam.capture.settings import CameraSettings
from wearcam.capture.source import Footage, Source
from wearcam.errors import WearcamError
from wearcam.recording.folder import camera_files, entry_named
from wearcam.recording.format import segments
from wearcam.recording.reader import Recording
from wearcam.ticks import Frame, Packet
from wearcam.vocabulary import MEASURING, NS_PER_S, SLOTS, Slot

_PERIOD_FRAMES = 60


class RecordedCamera(Footage):
    """It knows its own rotation, so the config's is not applied a second time."""

    def __init__(self, recording: Recording, slot: Slot) -> None:
        self._recording, self._slot = recording, slot
        self.name, self.unix_ns = f"{slot} in {recording.folder}", recording.start_unix_ns
        self.duration_ns = round(recording.duration_s * NS_PER_S)
        self._serial, self._lens = None, None
        if slot == "thermal" and "thermal/info" in recording.streams:
            self._serial = str(next(recording.values("thermal/info"))[1]["serial"])
        if slot == "depth" and "head/calibration" in recording.streams:
            stream = next(recording.stored(slot)).stream
            lens = Lens.of_foxglove(next(recording.values("head/calibration"))[1])
            self._lens = lens.turned(stream.rotate_deg, stream.mirror)

    @cached_property
    def period_ns(self) -> int:  # type: ignore[override]
        """A mean, which evens out jitter, of the gaps in which no frame was dropped."""
        first = itertools.islice(self._recording.stored(self._slot), _PERIOD_FRAMES)
        gaps_ns = np.diff([stored.t_ns for stored in first])
        gaps_ns = gaps_ns[gaps_ns > 0]
        return round(gaps_ns[gaps_ns < 1.5 * np.median(gaps_ns)].mean()) if gaps_ns.size else NS_PER_S // 30

    def read(self, from_ns: int = 0) -> Generator[Frame | Packet]:
        for frame in self._recording.frames(self._slot, from_ns):
            yield compressed_packet(frame, 1 << 20, self._slot in MEASURING)
            yield replace(frame, serial=self._serial, lens=self._lens)


def recorded_cameras(folder: Path, settings: Mapping[Slot, CameraSettings]) -> dict[Slot, Source]:
    if not segments(folder):
        return {slot: open_source(str(path), settings[slot], slot) for slot, path in camera_files(folder).items()}
    recording = Recording(folder)
    streams = set(recording.streams)
    if not streams & set(SLOTS):
        raise WearcamError(f"{folder}: the recording holds no picture; it was cut off in its first second")
    if streams & {"depth/colour", "left/calibration", "right/calibration"}:
        streams.discard("depth")  # it is aligned to another camera than the head's
    return {slot: RecordedCamera(recording, slot) for slot in SLOTS if slot in streams}


def recorded_calibration(folder: Path) -> Calibration | None:
    """A file in the folder wins over the one that was in use while recording."""
    if (path := entry_named(folder, CALIBRATION_FILE)).exists():
        return read_calibration(path)
    fields = segments(folder) and Recording(folder).about.get("calibration")
    return parse_calibration(fields, folder) if fields else None
