"""The recorder and the reader, without a daemon."""

import json
import os
import random
import shutil
import stat
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import cv2
import pytest
from mcap.reader import make_reader
from mcap_protobuf.decoder import DecoderFactory

from tests.support import MS, demo_frames, jpeg, packets_of, replayed, source, until, write_video
from tools.crash_recordings import lost_s
from wearcam.capture.pixels import Decoder
from wearcam.capture.settings import CameraSettings
from wearcam.errors import WearcamError
from wearcam.recording import recorder, segment_reader, segment_writer, space
from wearcam.recording.episodes import Episode, Episodes
from wearcam.recording.event_log import read_event_log
from wearcam.recording.reader import Recording
from wearcam.recording.recorder import Recorder
from wearcam.recording.space import MB, Limits

PACKER = Decoder(CameraSettings())
SAMPLES = Path(__file__).with_name("samples")


def start(folder, min_free_bytes=0, quota_bytes=None):
    return Recorder(folder, {}, Limits(min_free_bytes, quota_bytes), group_access=False)


def add(sink, t_ms, content=b"picture", encoding="jpeg", is_keyframe=True):
    sink.add_packet("head", PACKER.packet(t_ms * MS, encoding, content, is_keyframe))


def finished(sink):
    sink.stop()
    until(lambda: not sink.is_active)
    return Recording(sink.folder)


def times_ms(recording, from_ms=0):
    return [stored.t_ns // MS for stored in recording.stored("head", from_ms * MS)]


@pytest.fixture
def hasty(monkeypatch):
    monkeypatch.setattr(recorder, "_SYNC_PERIOD_S", 0.002)


@pytest.fixture
def stuck_disk(monkeypatch):
    """Each sync waits until the returned event is set."""
    moving = threading.Event()
    monkeypatch.setattr(os, "fdatasync", lambda _: moving.wait())
    yield moving
    moving.set()


def test_any_mcap_reader_finds_foxglove_schemas_and_only_the_owner_may(tmp_path):
    sink, picture = start(tmp_path / "rec"), jpeg(demo_frames("head")[0])
    add(sink, 0, picture)
    finished(sink)
    (path,) = sink.folder.iterdir()
    with path.open("rb") as file:
        ((schema, channel, record, message),) = make_reader(
            file, decoder_factories=[DecoderFactory()]
        ).iter_decoded_messages()
    assert (schema.name, channel.topic, message.format, message.data) == (
        "foxglove.CompressedImage",
        "/head",
        "jpeg",
        picture,
    )
    assert message.timestamp.ToNanoseconds() == record.log_time
    assert [stat.S_IMODE(each.stat().st_mode) for each in (sink.folder, path)] == [0o700, 0o600]


@pytest.mark.parametrize(
    ("codec", "options", "encoding"),
    [
        ("libx264", {"bf": "0", "g": "10"}, "h264"),
        ("libx265", {"preset": "ultrafast", "x265-params": "log-level=none:bframes=0:keyint=10"}, "h265"),
        ("libx264", {"bf": "2"}, "jpeg"),
    ],
)
def test_video_is_stored_as_foxglove_needs_it_and_can_be_entered_anywhere(tmp_path, codec, options, encoding):
    pictures, sink = demo_frames("left")[:30], start(tmp_path / "rec")
    packets = packets_of(
        source(write_video(tmp_path / "a.mp4", pictures, codec=codec, options=options), rotate_deg=180)
    )
    for packet in packets[5:]:
        sink.add_packet("head", packet)
    recording, first = finished(sink), 5 if encoding == "jpeg" else 10
    assert {packet.encoding for packet in packets} == {encoding}
    assert len(list(recording.pictures("head"))) == 30 - first
    _, picture = next(recording.pictures("head", start_s=(24.9 - first) / 30))
    assert cv2.PSNR(picture, pictures[25][::-1, ::-1].copy()) > 30


def test_a_step_of_the_wall_clock_changes_no_duration(tmp_path, monkeypatch):
    sink = start(tmp_path / "rec")
    add(sink, 0)
    monkeypatch.setattr(time, "time_ns", lambda: 0)
    add(sink, 1000)
    assert finished(sink).duration_s == 1


def test_an_hour_opens_from_one_header_and_seeks_within_two_segments(tmp_path, hasty, monkeypatch):
    sink = start(tmp_path / "rec")
    for minute in range(61):
        add(sink, minute * 60_000)
        add(sink, minute * 60_000 + 30_000)
        until(lambda: not sink._queue)
    finished(sink)
    read, real_messages = [], segment_reader.Segment.messages
    monkeypatch.setattr(
        segment_reader.Segment, "messages", lambda self, *rest: read.append(self) or real_messages(self, *rest)
    )
    recording = Recording(sink.folder)
    assert (len(list(sink.folder.iterdir())), recording.duration_s, read) == (61, 3630, [])
    assert next(recording.stored("head", 1_810_000 * MS)).t_ns == 1_830_000 * MS
    assert len(read) <= 2


def test_a_file_cut_or_spoilt_anywhere_gives_all_that_came_before(tmp_path, hasty):
    sink, sizes = start(tmp_path / "rec"), []
    for index in range(12):
        add(sink, index, bytes(3000))
        sizes.append(until(lambda: (size := sink.health().size_bytes) > sum(sizes[-1:]) and size))
    finished(sink)
    (path,) = sink.folder.iterdir()
    content, rng = path.read_bytes(), random.Random(0)
    for _ in range(200):
        kept = rng.randrange(sizes[0], len(content))
        path.write_bytes(content[:kept] + rng.choice([b"", bytes(5000), rng.randbytes(5000)]))
        found = times_ms(recording := Recording(sink.folder))
        assert found == list(range(len(found)))
        assert len(found) >= sum(size <= kept for size in sizes)
        assert recording.duration_s == found[-1] / 1000


@pytest.mark.parametrize("seed", range(2))
def test_a_killed_recorder_leaves_a_recording_that_opens(seed):
    assert lost_s(seed) < 2.5  # the bound of one second needs an idle machine; `tools.crash_recordings` holds it


def test_a_slow_disk_drops_pictures_to_the_next_keyframe_and_blocks_no_one(tmp_path, stuck_disk, monkeypatch):
    monkeypatch.setattr(recorder, "_MAX_QUEUED_BYTES", 5500)
    sink = start(tmp_path / "rec")
    for index in range(8):
        add(sink, index, bytes(1000), "h264", index == 0)
    stuck_disk.set()
    until(lambda: not sink._queue)
    for index in range(8, 12):
        add(sink, index, bytes(1000), "h264", index == 10)
    assert times_ms(finished(sink)) == [0, 1, 2, 3, 4, 10, 11]
    assert sink.health().drops == 5


def test_closing_waits_for_a_slow_disk_to_take_the_last_picture_and_mark(tmp_path, stuck_disk):
    sink = start(tmp_path / "rec")
    add(sink, 0)
    sink.mark("start")
    sink.mark("discard")
    threading.Timer(1.5, stuck_disk.set).start()
    sink.close()
    recording = Recording(sink.folder)
    assert (times_ms(recording), [episode.discarded for episode in recording.episodes()]) == ([0], [True])
    assert sink.stopped_because is None


def test_closing_gives_up_on_a_dead_disk_and_says_so(tmp_path, stuck_disk, monkeypatch):
    monkeypatch.setattr(recorder, "_CLOSE_TIMEOUT_S", 0)
    sink = start(tmp_path / "rec")
    add(sink, 0)
    sink.close()
    assert "did not take the end" in sink.health().stopped_because


def test_marks_are_read_without_the_pictures_and_a_spoilt_index_or_picture_costs_none(tmp_path, caplog):
    sink = start(tmp_path / "rec")
    for index in range(3):
        add(sink, index, bytes([index + 1]) * 2 * MB)  # each fills a chunk
    sink.mark("start", "pour")
    finished(sink)
    (path,) = sink.folder.iterdir()
    content = path.read_bytes()

    path.write_bytes(content.replace(b"\2" * 99, b"\0" * 99, 1))
    assert [episode.task for episode in Recording(sink.folder).episodes()] == ["pour"]
    assert not caplog.text
    assert times_ms(Recording(sink.folder)) == [0]
    assert "is damaged" in caplog.text

    path.write_bytes(b"/narks".join(content.rsplit(b"/marks", 1)))
    assert [episode.task for episode in Recording(sink.folder).episodes()] == ["pour"]
    assert times_ms(Recording(sink.folder)) == [0, 1, 2]


def test_the_quota_counts_earlier_recordings_and_deletes_nothing(tmp_path, hasty):
    first = start(tmp_path / "first", quota_bytes=MB)
    add(first, 0, bytes(700_000))
    finished(first)
    second = start(tmp_path / "second", quota_bytes=MB)
    add(second, 0, bytes(400_000))
    until(lambda: not second.is_active)
    assert "quota of 1 MB" in second.health().stopped_because
    assert times_ms(Recording(first.folder)) == times_ms(Recording(second.folder)) == [0]


def test_it_stops_at_the_free_space_floor(tmp_path, hasty, monkeypatch):
    disk = SimpleNamespace(free=200 * MB)
    monkeypatch.setattr(space.shutil, "disk_usage", lambda _: disk)
    sink = start(tmp_path / "rec", min_free_bytes=100 * MB)
    add(sink, 0, bytes(MB))
    add(sink, 2000, bytes(MB))
    assert until(
        lambda: (left_s := sink.health().time_left_s) and sink.health().size_bytes > 2 * MB and left_s
    ) == pytest.approx(100, abs=1)
    disk.free = 99 * MB
    add(sink, 3000)
    assert "floor of 100 MB" in until(lambda: sink.health().stopped_because)


def test_a_write_error_stops_it_and_keeps_what_was_written(tmp_path, hasty, monkeypatch):
    sink = start(tmp_path / "rec")
    add(sink, 0)
    until(lambda: sink.health().size_bytes)
    monkeypatch.setattr(segment_writer.os, "fdatasync", lambda _: os.write(os.open("/dev/full", os.O_WRONLY), b"x"))
    add(sink, 1)
    assert until(lambda: sink.health().stopped_because) == "No space left on device"
    assert times_ms(finished(sink))[0] == 0


def test_a_later_format_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "FORMAT_VERSION", 2)
    sink = start(tmp_path / "rec")
    add(sink, 0)
    with pytest.raises(WearcamError, match="recording format 2"):
        finished(sink)


def test_episodes_from_marks():
    episodes = Episodes()
    for t_s, mark in enumerate(
        [("task", "pour"), ("start",), ("end",), ("start",), ("discard",), ("start", "stir"), ("start",)]
    ):
        episodes.mark(t_s, *mark)
    assert episodes.all == [
        Episode(1, 2, "pour"),
        Episode(3, 4, "pour", True),
        Episode(5, 6, "stir"),
        Episode(6, None, "stir"),
    ]


def test_the_stored_sample_of_format_1_opens_whole(tmp_path):
    recording = Recording(SAMPLES / "recording-1")
    assert recording.streams == ["events", "head", "left", "marks"]
    assert [len(list(recording.pictures(name))) for name in ("left", "head")] == [15, 15]
    assert [episode.task for episode in recording.episodes()] == ["pour the tea"]
    assert recording.about["participant"] == "P01"
    assert [(event.hand, event.kind) for event in recording.events()][:2] == [("left", "found"), ("right", "found")]
    assert replayed(recording.folder)[0]["kind"] == "found"


def test_the_stored_sample_of_the_event_log_opens_even_when_cut(tmp_path):
    path = Path(shutil.copy(SAMPLES / "event-log-1.jsonl", tmp_path))
    whole = read_event_log(path)
    assert (whole.about["participant"], whole.events[-1].reason, whole.heartbeats[-1]["time_zone"]) == (
        "P01",
        "stopped",
        "Europe/Oslo",
    )
    path.write_bytes(path.read_bytes()[:-10] + bytes(50))
    assert read_event_log(path).end_s == whole.heartbeats[-2]["t_s"] < whole.end_s
    assert json.loads(path.read_text().partition("\n")[0])["format"] == 1
