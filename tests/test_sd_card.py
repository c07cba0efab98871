from fractions import Fraction

import av
import numpy as np
import pytest

from tests.support import DEMO, demo_frames, frames_of, refusal, replayed, source, write_video
from wearcam.capture.video_file import timecode_ns
from wearcam.errors import WearcamError

NTSC = Fraction(30000, 1001)


def flat(level, count=3):
    return [np.full((32, 32, 3), level, np.uint8)] * count


def levels(camera):
    return [round(frame.decode(99).mean(), -1) for frame in frames_of(camera)]


def with_timecode(path, pictures, timecode):
    with av.open(str(path), "w") as video:
        height, width = pictures[0].shape[:2]
        stream = video.add_stream("libx264", 30, {"preset": "ultrafast"}, width=width, height=height)
        stream.metadata["timecode"] = timecode
        for picture in [*pictures, None]:
            video.mux(stream.encode(None if picture is None else av.VideoFrame.from_ndarray(picture, "bgr24")))
    return path


def first_grasp_s(events, hand):
    return next(event["t_s"] for event in events if (event["hand"], event["kind"]) == (hand, "grasp"))


@pytest.mark.parametrize("names", [("GX010042.MP4", "GX020042.MP4"), ("GOPR0042.MP4", "gp010042.mp4")])
def test_chapters_play_as_one_with_time_running_on(tmp_path, names):
    for name, level in zip(names, (50, 150), strict=True):
        write_video(tmp_path / name, flat(level))
    assert levels(source(tmp_path)) == [50] * 3 + [150] * 3
    write_video(tmp_path / "GX010043.MP4", flat(250))
    camera = source(tmp_path / names[0])
    assert levels(camera) == [50] * 3 + [150] * 3
    assert np.diff([frame.capture_ns for frame in frames_of(camera)]) == pytest.approx(1e9 / 30, rel=0.01)
    with pytest.raises(WearcamError, match="recordings 0042, 0043"):
        source(tmp_path)


def test_a_missing_chapter_is_named(tmp_path):
    for name in ("GH010042.MP4", "GH030042.MP4"):
        write_video(tmp_path / name, flat(50))
    with pytest.raises(WearcamError, match="chapter 2 of this recording is missing"):
        source(tmp_path / "GH010042.MP4")


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv420p10le"])
def test_hevc(tmp_path, pix_fmt):
    options = {"preset": "ultrafast", "x265-params": "log-level=none"}
    assert (
        levels(source(write_video(tmp_path / "a.mp4", flat(150), codec="libx265", pix_fmt=pix_fmt, options=options)))
        == [150] * 3
    )


@pytest.mark.parametrize(
    ("timecode", "fps", "seconds"),
    [("01:00:00:15", Fraction(30), 3600.5), ("01:00:00:00", NTSC, 3603.6), ("01:00:00;00", NTSC, 3599.9964)],
)
def test_timecodes_count_frames(timecode, fps, seconds):
    assert timecode_ns(timecode, fps) / 1e9 == pytest.approx(seconds)


def test_files_line_up_by_timecode_across_midnight_or_by_a_stated_offset(tmp_path):
    with_timecode(tmp_path / "left.mov", demo_frames("left")[:150], "23:59:59:15")
    with_timecode(tmp_path / "right.mov", demo_frames("right")[45:150], "00:00:01:00")
    (tmp_path / "rig.toml").write_text("[cameras.right]\noffset_s = 1.5")
    together_s = first_grasp_s(replayed(tmp_path), "right")
    for options in (("--sync", "timecode"), ("--config", tmp_path / "rig.toml")):
        assert first_grasp_s(replayed(tmp_path, *options), "right") == pytest.approx(together_s + 1.5, abs=0.05)


def test_timecodes_that_are_missing_or_far_apart_are_refused(tmp_path):
    assert "has no timecode" in refusal("replay", DEMO, "--sync", "timecode")
    with_timecode(tmp_path / "left.mov", flat(50), "10:00:00:00")
    with_timecode(tmp_path / "right.mov", flat(50), "11:00:00:00")
    assert "starts 3600 s late" in refusal("replay", tmp_path, "--sync", "timecode")


def test_real_gopro_files(data):
    folder = data / "devices/gopro"
    with av.open(str(folder / "GH010739.MP4")) as video:
        stored = next(video.decode(video=0)).to_ndarray(format="bgr24")
    upright = frames_of(source(folder / "GH010739.MP4"), 1)[0].decode(9999)
    assert np.abs(upright.astype(int) - stored[::-1, ::-1]).mean() < 3
    camera = source(folder / "max-heromode.mp4")
    assert camera.timecode_ns / 1e9 == pytest.approx(camera.unix_ns / 1e9 % 86_400, abs=1.5)
    assert len(frames_of(source(folder / "GL012297.LRV"))) == 110
