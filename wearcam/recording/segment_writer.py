"""Writes one MCAP segment so that everything up to its last `sync` survives a power cut."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from mcap.writer import CompressionType, Writer

from wearcam import __version__
from wearcam.files import sync_folder
from wearcam.recording.format import HEADER_NAME, PROTOBUF_TYPES, schema
from wearcam.vocabulary import NS_PER_S


@dataclass(frozen=True)
class Stream:
    name: str
    encoding: str
    rotate_deg: int = 0
    mirror: bool = False


def _serialised(stream: Stream, log_time_ns: int, content: bytes) -> bytes:
    if stream.encoding not in PROTOBUF_TYPES:
        return content
    seconds, nanos = divmod(log_time_ns, NS_PER_S)
    fields = json.loads(content) if stream.encoding == "calibration" else {"data": content, "format": stream.encoding}
    frame_id = stream.name.partition("/")[0]
    return PROTOBUF_TYPES[stream.encoding](
        timestamp={"seconds": seconds, "nanos": nanos}, frame_id=frame_id, **fields
    ).SerializeToString()


class SegmentWriter:
    def __init__(self, path: Path, header: dict[str, str], file_mode: int) -> None:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, file_mode)
        self._file = os.fdopen(descriptor, "wb")
        self._writer = Writer(self._file, compression=CompressionType.NONE)  # pictures are compressed already
        self._schema_ids: dict[str, int] = {}
        self._channel_ids: dict[Stream, int] = {}
        self._writer.start(library=f"wearcam {__version__}")
        self._writer.add_metadata(HEADER_NAME, header)
        self.sync()
        sync_folder(path.parent)

    @property
    def size_bytes(self) -> int:
        return self._file.tell()

    def _channel_id(self, stream: Stream) -> int:
        if stream not in self._channel_ids:
            name, encoding, definition = schema(stream.encoding)
            if name not in self._schema_ids:
                self._schema_ids[name] = self._writer.register_schema(name, encoding, definition)
            about = {
                "encoding": stream.encoding,
                "rotate_deg": str(stream.rotate_deg),
                "mirror": str(stream.mirror).lower(),
            }
            message_encoding = "json" if encoding == "jsonschema" else encoding
            self._channel_ids[stream] = self._writer.register_channel(
                f"/{stream.name}", message_encoding, self._schema_ids[name], about
            )
        return self._channel_ids[stream]

    def write(self, stream: Stream, log_time_ns: int, content: bytes) -> None:
        self._writer.add_message(
            self._channel_id(stream), log_time_ns, _serialised(stream, log_time_ns, content), log_time_ns
        )

    def sync(self) -> None:
        self._writer.flush()
        os.fdatasync(self._file.fileno())

    def close(self) -> None:
        with self._file:
            self._writer.finish()
            self._file.flush()
            os.fdatasync(self._file.fileno())
