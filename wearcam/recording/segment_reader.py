"""Reads one MCAP segment, whole or cut off anywhere."""

import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mcap.exceptions import McapError
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, Footer, McapRecord, Message, Metadata
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.summary import Summary

from wearcam.recording.format import HEADER_NAME, MAX_RECORD_BYTES

# What the library raises for a tail that is missing, zero-filled or garbage.
_DAMAGE = (McapError, ValueError, struct.error, EOFError, KeyError, OverflowError)
_FILE_END = struct.Struct("<Q8xI8x")  # where the index starts, and the checksum of all from there to the checksum
_UNCHECKED_BYTES = 12


def _with_channels(records: Iterator[McapRecord]) -> Iterator[tuple[Channel, Message]]:
    channels = {}
    for record in records:
        if isinstance(record, Channel):
            channels[record.id] = record
        elif isinstance(record, Message) and record.channel_id in channels:
            yield channels[record.channel_id], record


class Segment:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_damaged = self.is_indexed = False  # learnt by reading its messages

    def _records(self) -> Iterator[McapRecord]:
        """Every whole chunk, by its checksum, up to the first that is not."""
        record = None
        with self.path.open("rb") as file, suppress(*_DAMAGE):
            for record in StreamReader(file, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES).records:
                yield record
        self.is_damaged = not isinstance(record, Footer)

    def header(self) -> dict[str, str] | None:
        for record in self._records():
            if isinstance(record, Metadata | Message):
                return record.metadata if isinstance(record, Metadata) and record.name == HEADER_NAME else None
        return None

    def _summary(self) -> Summary | None:
        """The index, if the segment was closed and the index is intact, which the library does not check."""
        with self.path.open("rb") as file, suppress(*_DAMAGE, OSError):
            reader = SeekingReader(file, record_size_limit=MAX_RECORD_BYTES)
            file.seek(-_FILE_END.size, os.SEEK_END)
            start, checksum = _FILE_END.unpack(file.read())
            length = file.tell() - _UNCHECKED_BYTES - start
            if 0 < length < MAX_RECORD_BYTES and zlib.crc32(os.pread(file.fileno(), length, start)) == checksum:
                return reader.get_summary()
        return None

    def _indexed_records(self, summary: Summary, topic: str, from_ns: int) -> Iterator[McapRecord]:
        """Of only those chunks that may hold the topic, since events lie among gigabytes of pictures."""
        wanted = {number: channel for number, channel in summary.channels.items() if channel.topic == topic}
        yield from wanted.values()
        try:
            with self.path.open("rb") as file:
                for index in summary.chunk_indexes:
                    held = index.message_index_offsets or summary.channels
                    if index.message_end_time >= from_ns and wanted.keys() & held.keys():
                        file.seek(index.chunk_start_offset)
                        reader = StreamReader(file, True, emit_chunks=True, record_size_limit=MAX_RECORD_BYTES)
                        if not isinstance(chunk := next(reader.records), Chunk):
                            raise ValueError("no chunk where the index says")
                        yield from breakup_chunk(chunk, validate_crc=True)
        except _DAMAGE:
            self.is_damaged = True

    def outline(self) -> tuple[list[Channel], int]:
        """Its channels and its last time: from the index, or by reading through if it was never closed."""
        if (summary := self._summary()) and summary.statistics:
            return list(summary.channels.values()), summary.statistics.message_end_time
        channels, end_ns = {}, 0
        for channel, message in _with_channels(self._records()):
            channels[channel.id], end_ns = channel, max(end_ns, message.log_time)
        return list(channels.values()), end_ns

    def messages(self, topic: str, from_ns: int) -> Iterator[tuple[Channel, Message]]:
        """In the order written, which for pictures is the order of time."""
        summary = self._summary()
        self.is_indexed = bool(summary and summary.chunk_indexes)
        records = self._indexed_records(summary, topic, from_ns) if summary and self.is_indexed else self._records()
        for channel, message in _with_channels(records):
            if channel.topic == topic and message.log_time >= from_ns:
                yield channel, message
