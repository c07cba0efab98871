"""Opens what `wearcam-record` wrote."""

import json
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import av
import numpy as np
from google.protobuf.json_format import MessageToDict

from wearcam.bus.messages import Event, event_from
from wearcam.capture.demux import decoded
from wearcam.capture.pixels import Decoder
from wearcam.capture.settings import CameraSettings
from wearcam.errors import WearcamError, cause_of
from wearcam.recording.episodes import Episode, Episodes
from wearcam.recording.format import EVENTS, FORMAT_VERSION, MARKS, PROTOBUF_TYPES, SEGMENT_NS, VIDEO_CODECS, segments
from wearcam.recording.segment_reader import Segment
from wearcam.recording.segment_writer import Stream
from wearcam.ticks import Frame
from wearcam.vocabulary import MAX_SIDE_PX, MEASURING, NS_PER_S

_MAX_KEYFRAME_GAP_NS = 2 * NS_PER_S
_PERIOD_FRAMES = 9
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stored:
    stream: Stream
    t_ns: int  # from the recording's start
    data: bytes

    @property
    def content(self) -> Any:
        """The bytes of a picture, or the fields of anything else."""
        if kind := PROTOBUF_TYPES.get(self.stream.encoding):
            message: Any = kind.FromString(self.data)
            return (
                MessageToDict(message, preserving_proto_field_name=True)
                if self.stream.encoding == "calibration"
                else message.data
            )
        return json.loads(self.data)


class Recording:
    """Opening reads only the first segment's header, so it is quick however long the recording is.

    >>> recording = Recording("kitchen")
    >>> for t_s, image_bgr in recording.pictures("head", start_s=120): ...
    """

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        self._segments = {number: Segment(path) for number, path in segments(self.folder).items()}
        try:
            header = next(filter(None, (segment.header() for segment in self._segments.values())), None)
            if header is None:
                raise WearcamError(f"{folder}: no readable segment here; give a folder that wearcam-record wrote")
            if header["format"] != str(FORMAT_VERSION):
                raise WearcamError(
                    f"{folder} has recording format {header['format']}, not {FORMAT_VERSION}; upgrade wearcam"
                )
            self.start_unix_ns = int(header["start_unix_ns"])
            self.about: dict[str, Any] = json.loads(header["about"])
        except OSError as error:
            raise WearcamError(
                f"{folder}: {cause_of(error)}; the service's recordings need the group wearcam"
            ) from None
        except (KeyError, ValueError):
            raise WearcamError(f"{folder}: its header is damaged; copy the recording again") from None

    @cached_property
    def _outline(self) -> tuple[list[str], int]:
        outlines = [segment.outline() for segment in self._segments.values()]
        names = {channel.topic.removeprefix("/") for channels, _ in outlines for channel in channels}
        return sorted(names), max(max(end_ns for _, end_ns in outlines) - self.start_unix_ns, 0)

    @property
    def streams(self) -> list[str]:
        return self._outline[0]

    @property
    def duration_s(self) -> float:
        return self._outline[1] / NS_PER_S

    def stored(self, name: str, from_ns: int = 0) -> Iterator[Stored]:
        last = max(self._segments)
        for number, segment in self._segments.items():
            # A batch that began just before the minute ends in the earlier segment.
            if (number + 2) * SEGMENT_NS <= from_ns:
                continue
            for channel, message in segment.messages(f"/{name}", self.start_unix_ns + from_ns):
                about = channel.metadata
                stream = Stream(name, about["encoding"], int(about["rotate_deg"]), about["mirror"] == "true")
                yield Stored(stream, message.log_time - self.start_unix_ns, message.data)
            # A last segment with no index was cut off, or is being written.
            if segment.is_damaged and (segment.is_indexed or number != last):
                log.warning("%s is damaged; the rest of that minute of %s is left out", segment.path, name)

    def frames(self, name: str, from_ns: int = 0) -> Iterator[Frame]:
        """A camera's frames, decoded on demand where the encoding allows."""
        stream, codec, decoder, recent_ns = None, None, Decoder(CameraSettings()), list[int]()
        first = next(self.stored(name, from_ns), None) if from_ns else None
        lead_in_ns = _MAX_KEYFRAME_GAP_NS if first and first.stream.encoding in VIDEO_CODECS else 0
        for stored in self.stored(name, max(from_ns - lead_in_ns, 0)):
            if stored.stream != stream:
                stream, codec = stored.stream, _video_codec(stored.stream.encoding)
                decoder = Decoder(CameraSettings(mirror=stream.mirror), stream.rotate_deg, name in MEASURING)
            recent_ns = [*recent_ns[-_PERIOD_FRAMES:], stored.t_ns]
            period_ns = int(np.median(np.diff(recent_ns))) if len(recent_ns) > 3 else NS_PER_S // 30
            decodes: list[Callable[[int], np.ndarray | None]]
            if codec:
                decodes = [
                    partial(decoder.from_video, picture) for picture in decoded(codec, av.Packet(stored.content))
                ]
            else:
                decodes = [partial(decoder.from_image, stored.content)]
            if decodes and stored.t_ns >= from_ns:
                yield Frame(stored.t_ns, period_ns, decodes[-1])

    def pictures(self, name: str, start_s: float = 0) -> Iterator[tuple[float, np.ndarray]]:
        """Times and upright pictures: BGR for colour, and uint16 for `thermal` (counts) and `depth` (millimetres)."""
        for frame in self.frames(name, round(start_s * NS_PER_S)):
            if (image := frame.decode(MAX_SIDE_PX)) is not None:
                yield frame.capture_ns / NS_PER_S, image

    def values(self, name: str) -> Iterator[tuple[float, dict[str, Any]]]:
        """Times and fields of a stream that is no picture, such as `imu/gyro` or `head/calibration`."""
        return ((stored.t_ns / NS_PER_S, stored.content) for stored in self.stored(name))

    def events(self) -> list[Event]:
        """As published while recording, with their times counted from the recording's start."""
        events = [(t_s, event_from(fields)) for t_s, fields in self.values(EVENTS)]
        return [
            replace(event, t_s=round(t_s, 6), decided_s=round(t_s + event.decided_s - event.t_s, 6))
            for t_s, event in events
        ]

    def episodes(self) -> list[Episode]:
        episodes = Episodes()
        for t_s, mark in self.values(MARKS):
            episodes.mark(t_s, mark["kind"], mark["task"])
        return episodes.all


def _video_codec(encoding: str) -> av.VideoCodecContext | None:
    if encoding not in VIDEO_CODECS:
        return None
    codec: Any = av.CodecContext.create(VIDEO_CODECS[encoding], "r")
    codec.thread_count = 1
    return codec
