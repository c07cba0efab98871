"""A video file, or the chapters into which a GoPro splits one."""

import re
from collections.abc import Generator
from datetime import datetime
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer

from wearcam.capture.demux import has_stamps, nominal_period_ns, pictures, video_stream
from wearcam.capture.pixels import Decoder
from wearcam.capture.settings import CameraSettings
from wearcam.capture.source import Footage
from wearcam.errors import WearcamError, cause_of
from wearcam.ticks import Frame, Packet
from wearcam.vocabulary import NS_PER_S

_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,mjpeg,mpjpeg,jpeg_pipe,png_pipe,h264,hevc,flv,asf,ogg,nut,yuv4mpegpipe,gif,mxf,ivf"


def _open(path: Path) -> InputContainer:
    # A playlist posing as a video must reach neither the network nor another file.
    return av.open(
        str(path.absolute()), container_options={"protocol_whitelist": "file", "format_whitelist": _CONTAINERS}
    )


def timecode_ns(timecode: str | None, fps: Fraction) -> int | None:
    """Time since midnight. A timecode counts frames, so at 29.97 Hz its seconds are longer than a clock's."""
    match = re.fullmatch(r"(\d+):(\d+):(\d+)([:;.])(\d+)", timecode or "")
    if not match:
        return None
    minutes = 60 * int(match[1]) + int(match[2])
    frames = (60 * minutes + int(match[3])) * round(fps) + int(match[5])
    if match[4] != ":":  # drop-frame: two numbers in thirty are skipped each minute, except every tenth
        frames -= round(fps) // 15 * (minutes - minutes // 10)
    return round(frames / fps * NS_PER_S)


def _date_ns(tag: str | None, path: Path) -> int:
    try:
        return round(datetime.fromisoformat((tag or "").replace("Z", "+00:00")).timestamp() * NS_PER_S)
    except ValueError:
        return path.stat().st_mtime_ns


class _Playhead:
    """Times from the start, which run on where chapters or joined files begin their stamps anew."""

    def __init__(self, period_ns: int) -> None:
        self.t_ns, self._period_ns = -period_ns, period_ns
        self.origin_ns: int | None = None

    def __call__(self, stamp_ns: int | None) -> tuple[int, int]:
        if stamp_ns is None:
            self.t_ns += self._period_ns
        else:
            if self.origin_ns is None or stamp_ns - self.origin_ns < self.t_ns - NS_PER_S:
                self.origin_ns = stamp_ns - self.t_ns - self._period_ns
            self.t_ns = max(stamp_ns - self.origin_ns, self.t_ns + 1)
        return self.t_ns, self._period_ns


class VideoFile(Footage):
    def __init__(self, chapters: list[Path], settings: CameraSettings, as_counts: bool) -> None:
        self.name, self._chapters, self._settings, self._as_counts = str(chapters[0]), chapters, settings, as_counts
        self._spans_ns: dict[Path, tuple[int, int]] = {}  # each chapter's first stamp and length
        for path in reversed(chapters):  # so that the first has the last word
            try:
                self._probe(path)
            except (av.FFmpegError, OSError, ValueError) as error:
                raise WearcamError(
                    f"{path}: cannot be read as video ({cause_of(error)}); check that it plays, or copy it again"
                ) from None
        self.duration_ns = sum(length_ns for _, length_ns in self._spans_ns.values())

    def _probe(self, path: Path) -> None:
        with _open(path) as container:
            stream = video_stream(container)
            first = next(container.decode(stream), None)
            if first is None:
                raise ValueError("it holds no picture")
            self._flagged_deg = -round(first.rotation / 90) * 90
            self.period_ns = nominal_period_ns(stream, self._settings.fps)
            own_s = stream.duration * stream.time_base if stream.duration and stream.time_base else None
            self._spans_ns[path] = (
                round(NS_PER_S * (first.time or 0)),
                round(NS_PER_S * (own_s or (container.duration or 0) / av.time_base)),
            )
            self.unix_ns = _date_ns(container.metadata.get("creation_time"), path)
            tag = stream.metadata.get("timecode") or container.metadata.get("timecode")
            self.timecode_ns = timecode_ns(tag, Fraction(NS_PER_S, self.period_ns).limit_denominator(1001))

    def read(self, from_ns: int = 0) -> Generator[Frame | Packet]:
        playhead, decoder = _Playhead(self.period_ns), Decoder(self._settings, self._flagged_deg, self._as_counts)
        end_ns = 0
        for path in self._chapters:
            first_stamp_ns, length_ns = self._spans_ns[path]
            start_ns, end_ns = end_ns, end_ns + length_ns
            if end_ns <= from_ns and path != self._chapters[-1]:
                playhead.t_ns = end_ns - self.period_ns
                continue
            with _open(path) as container:
                stream, playhead.origin_ns = video_stream(container), None
                if from_ns > start_ns and has_stamps(stream):
                    container.seek((first_stamp_ns + from_ns - start_ns) * av.time_base // NS_PER_S)
                    playhead.origin_ns = first_stamp_ns - start_ns
                yield from pictures(container.demux(stream), stream, decoder, playhead)
        if playhead.t_ns + NS_PER_S + self.period_ns < self.duration_ns * 0.9:
            raise OSError(
                f"the file is cut short at {playhead.t_ns / NS_PER_S:.1f} s of {self.duration_ns / NS_PER_S:.1f} s"
            )
