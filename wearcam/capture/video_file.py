"""A video file."""

from collections.abc import Generator
from datetime import datetime
from pathlib import Path

import av
from av.container import InputContainer

from wearcam.capture.demux import nominal_period_ns, pictures, video_stream
from wearcam.capture.pixels import Decoder
from wearcam.capture.settings import CameraSettings
from wearcam.capture.source import Footage
from wearcam.errors import WearcamError, cause_of
from wearcam.ticks import Frame
from wearcam.vocabulary import NS_PER_S


class VideoFile(Footage):
    def __init__(self, path: Path, settings: CameraSettings) -> None:
        self.name, self._path, self._settings = str(path), path.absolute(), settings
        try:
            with self._open() as container:
                stream = video_stream(container)
                first = next(container.decode(stream), None)
                if first is None:
                    raise ValueError("it holds no picture")
                self._flagged_deg = -round(first.rotation / 90) * 90
                self._period_ns = nominal_period_ns(stream, settings.fps)
                self.duration_ns = (container.duration or 0) * NS_PER_S // av.time_base
                self.unix_ns = self._date_ns(container.metadata.get("creation_time"))
        except (av.FFmpegError, OSError, ValueError) as error:
            raise WearcamError(
                f"{path}: cannot be read as video ({cause_of(error)}); check that it plays, or copy it again"
            ) from None

    def _open(self) -> InputContainer:
        # A playlist posing as a video must not reach the network.
        return av.open(str(self._path), container_options={"protocol_whitelist": "file"})

    def _date_ns(self, tag: str | None) -> int:
        try:
            return round(datetime.fromisoformat((tag or "").replace("Z", "+00:00")).timestamp() * NS_PER_S)
        except ValueError:
            return self._path.stat().st_mtime_ns

    def frames(self) -> Generator[Frame]:
        with self._open() as container:
            origin_ns, t_ns = None, -self._period_ns
            for stamp_ns, decode in pictures(
                container, video_stream(container), Decoder(self._settings, self._flagged_deg)
            ):
                # At the start, and where files were joined, the stamps begin anew.
                if stamp_ns is not None and (origin_ns is None or stamp_ns - origin_ns < t_ns - NS_PER_S):
                    origin_ns = stamp_ns - t_ns - self._period_ns
                t_ns = (
                    t_ns + self._period_ns
                    if stamp_ns is None or origin_ns is None
                    else max(stamp_ns - origin_ns, t_ns + 1)
                )
                yield Frame(t_ns, self._period_ns, decode)
        if t_ns + NS_PER_S + self._period_ns < self.duration_ns * 0.9:
            raise OSError(f"the file is cut short at {t_ns / NS_PER_S:.1f} s of {self.duration_ns / NS_PER_S:.1f} s")
