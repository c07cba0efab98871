"""Reads one MCAP segment, whole or cut off anywhere."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mcap.exceptions import McapError
from mcap.reader import SeekingReader
from mcap.records import Channel, Footer, McapRecord, Message, Metadata
from mcap.stream_reader import StreamReader
from mcap.summary import Summary

from wearcam.recording.format import HEADER_NAME, MAX_RECORD_BYTES

# What the library raises for a tail that is missing, zero-filled or garbage.
_DAMAGE = (McapError, ValueError, struct.error, EOFError, KeyError, OverflowError)


class Segment:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_damaged = False  # learnt by reading to its end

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
        with self.path.open("rb") as file, suppress(*_DAMAGE, OSError):
            return SeekingReader(file, record_size_limit=MAX_RECORD_BYTES).get_summary()
        return None

    def outline(self) -> tuple[list[Channel], int]:
        """Its channels and its last time: from the index, or by reading through if it was never closed."""
        if (summary := self._summary()) and summary.statistics:
            return list(summary.channels.values()), summary.statistics.message_end_time
        channels, end_ns = {}, 0
        for channel, message in self.messages():
            channels[channel.id], end_ns = channel, max(end_ns, message.log_time)
        return list(channels.values()), end_ns

    def messages(self, from_ns: int = 0) -> Iterator[tuple[Channel, Message]]:
        """In the order written, which for each channel is the order of time."""
        if from_ns and self._summary():
            with self.path.open("rb") as file, suppress(*_DAMAGE):
                reader = SeekingReader(file, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES)
                for _, channel, message in reader.iter_messages(starting_at=from_ns):
                    yield channel, message
            return
        channels = {}
        for record in self._records():
            if isinstance(record, Channel):
                channels[record.id] = record
            elif isinstance(record, Message) and record.log_time >= from_ns and record.channel_id in channels:
                yield channels[record.channel_id], record
