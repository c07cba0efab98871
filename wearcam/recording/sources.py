"""The cameras of either kind of recording, as footage to play."""

from collections.abc import Generator, Mapping
from pathlib import Path

from wearcam.capture.kinds import open_source
from wearcam.capture.pixels import jpeg_packet
from wearcam.capture.settings import CameraSettings
from wearcam.capture.source import Footage, Source
from wearcam.errors import WearcamError
from wearcam.recording.folder import camera_files
from wearcam.recording.format import segments
from wearcam.recording.reader import Recording
from wearcam.ticks import Frame, Packet
from wearcam.vocabulary import NS_PER_S, ROLES, Role, Slot


class RecordedCamera(Footage):
    """It knows its own rotation, so the config's is not applied a second time."""

    def __init__(self, recording: Recording, role: Role) -> None:
        self._recording, self._role = recording, role
        self.name, self.unix_ns = f"{role} in {recording.folder}", recording.start_unix_ns
        self.duration_ns = round(recording.duration_s * NS_PER_S)

    def read(self, from_ns: int = 0) -> Generator[Frame | Packet]:
        for frame in self._recording.frames(self._role, from_ns):
            yield jpeg_packet(frame, 1 << 20)
            yield frame


def recorded_cameras(folder: Path, settings: Mapping[Slot, CameraSettings]) -> dict[Slot, Source]:
    if not segments(folder):
        return {role: open_source(str(path), settings[role], role) for role, path in camera_files(folder).items()}
    recording = Recording(folder)
    if not set(ROLES) & set(recording.streams):
        raise WearcamError(f"{folder}: the recording holds no picture; it was cut off in its first second")
    return {role: RecordedCamera(recording, role) for role in ROLES if role in recording.streams}
