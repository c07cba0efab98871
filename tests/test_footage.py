import io

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from tests.support import DEMO, demo_frames, frames_of, jpeg, source, write_video
from wearcam.capture.cameras import Cameras
from wearcam.capture.pixels import Decoder
from wearcam.capture.settings import CameraSettings
from wearcam.errors import WearcamError
from wearcam.recording.folder import camera_files


def pictures(path, min_side_px=9999, **settings):
    return [frame.decode(min_side_px) for frame in frames_of(source(path, **settings))]


def marked():
    """White in the top left corner."""
    picture = np.zeros((64, 96, 3), np.uint8)
    picture[:32, :48] = 255
    return picture


def white_corner(picture):
    corners = {"top left": (2, 2), "top right": (2, -3), "bottom left": (-3, 2), "bottom right": (-3, -3)}
    return next(name for name, place in corners.items() if picture[place].mean() > 200)


@pytest.mark.parametrize(
    ("settings", "corner", "height"),
    [
        ({}, "top left", 64),
        ({"rotate_deg": 90}, "top right", 96),
        ({"rotate_deg": 180}, "bottom right", 64),
        ({"mirror": True}, "top right", 64),
        ({"rotate_deg": 270, "mirror": True}, "bottom right", 96),
    ],
)
@pytest.mark.parametrize(("codec", "pix_fmt"), [("libx264", "yuv420p"), ("mjpeg", "yuvj420p")])
def test_rotation_and_mirroring(tmp_path, settings, corner, height, codec, pix_fmt):
    (picture,) = pictures(write_video(tmp_path / "a.mkv", [marked()], codec=codec, pix_fmt=pix_fmt), **settings)
    assert (white_corner(picture), len(picture)) == (corner, height)


def test_a_videos_own_rotation_flag_is_applied(tmp_path):
    content = bytearray(write_video(tmp_path / "a.mp4", [marked()] * 2).read_bytes())
    quarter_turn_clockwise = np.array([0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30], ">i4").tobytes()
    matrix_at = content.index(b"tkhd") + 44
    content[matrix_at : matrix_at + 36] = quarter_turn_clockwise
    (tmp_path / "a.mp4").write_bytes(content)
    assert white_corner(pictures(tmp_path / "a.mp4")[0]) == "top right"


def test_exif_rotation_grey_and_alpha(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(marked()).save(tmp_path / "1.JPG", exif=exif)
    Image.fromarray(marked()).convert("L").save(tmp_path / "2.png")
    Image.fromarray(marked()).convert("RGBA").save(tmp_path / "3.png")
    found = pictures(tmp_path)
    assert [white_corner(picture) for picture in found] == ["top right", "top left", "top left"]
    assert {picture.shape[2] for picture in found} == {3}


def test_pictures_play_in_natural_order_without_hidden_files(tmp_path):
    for number in (10, 9, 1):
        cv2.imwrite(str(tmp_path / f"frame{number}.png"), np.full((8, 8, 3), number, np.uint8))
    (tmp_path / "._frame1.png").write_bytes(b"resource fork")
    assert [picture[0, 0, 0] for picture in pictures(tmp_path)] == [1, 9, 10]


def test_a_corrupt_picture_costs_only_itself(tmp_path):
    for number, content in enumerate([jpeg(marked()), b"", jpeg(marked())[:300], jpeg(marked())]):
        (tmp_path / f"{number}.jpg").write_bytes(content)
    assert [picture is None for picture in pictures(tmp_path)] == [False, True, True, False]


def test_pictures_are_decoded_no_larger_than_asked(tmp_path):
    large = cv2.resize(marked(), (1280, 720))
    (tmp_path / "0.jpg").write_bytes(jpeg(large))
    for path in (tmp_path, write_video(tmp_path / "a.mp4", [large])):
        assert pictures(path, min_side_px=112)[0].shape == (180, 320, 3)


def test_a_picture_past_the_size_limit_is_refused(tmp_path):
    buffer = io.BytesIO()
    Image.new("1", (9000, 100)).save(buffer, "PNG")
    (tmp_path / "0.png").write_bytes(buffer.getvalue())
    with pytest.raises(WearcamError, match="over the limit of 8192"):
        pictures(tmp_path)


def test_capture_times_come_from_the_file_and_a_gap_is_a_loss(tmp_path):
    with av.open(str(tmp_path / "gap.mkv"), "w") as video:
        stream = video.add_stream("mjpeg", 10, width=96, height=64, pix_fmt="yuvj420p")
        for tenths in (50, 51, 52, 70, 71):
            frame = av.VideoFrame.from_ndarray(marked(), "bgr24")
            frame.pts = tenths
            video.mux(stream.encode(frame))
    with Cameras({"head": source(tmp_path / "gap.mkv")}, 30, "unpaced") as cameras:
        ticks = list(cameras)
    assert [tick.t_ns / 1e9 for tick in ticks[:3] + ticks[-2:]] == [0, 0.1, 0.2, 2, 2.1]
    assert "lost" in {tick.views["head"].status for tick in ticks}


@pytest.mark.parametrize("name", ["a.avi", "a.ts", "a.h264", "a b é.MOV", "12:30.mp4"])
def test_usual_containers_and_names(tmp_path, name):
    frames = frames_of(source(write_video(tmp_path / name, demo_frames("left")[:20])))
    assert len(frames) == 20
    assert frames[-1].capture_ns == pytest.approx(19 / 30 * 1e9, rel=0.01)


def test_a_playlist_cannot_reach_the_network(tmp_path, camera_server):
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{camera_server.url}/a.ts\n#EXT-X-ENDLIST\n"
    (tmp_path / "head.m3u8").write_text(playlist)
    with pytest.raises(WearcamError, match="cannot be read as video"):
        source(tmp_path / "head.m3u8")
    assert camera_server.requests == 0


def test_a_recording_folder_as_it_comes_off_a_card(tmp_path):
    for name in ("LEFT.MP4", "LEFT.THM", "._right.mp4", "head.json"):
        (tmp_path / name).touch()
    (tmp_path / "Head").mkdir()
    assert camera_files(tmp_path) == {"left": tmp_path / "LEFT.MP4", "head": tmp_path / "Head"}
    (tmp_path / "left.mov").touch()
    with pytest.raises(WearcamError, match=r"both LEFT\.MP4 and left\.mov"):
        camera_files(tmp_path)


def test_the_demo_is_small_and_marked_as_simulated():
    assert sum(path.stat().st_size for path in DEMO.iterdir()) <= 3_000_000
    for path in camera_files(DEMO).values():
        with av.open(str(path)) as video:
            assert "Simulated" in video.metadata["comment"]


@pytest.mark.parametrize(
    ("codec", "pix_fmt"), [("libx265", "yuv420p10le"), ("libx264", "yuv420p10le"), ("libvpx", "yuv420p")]
)
def test_a_portrait_phone_video_gives_the_clean_files_pictures(tmp_path, codec, pix_fmt):
    upright = [np.ascontiguousarray(np.rot90(picture)) for picture in demo_frames("left")[:5]]
    found = pictures(
        write_video(tmp_path / "IMG 1.MKV", upright, codec=codec, pix_fmt=pix_fmt, options={"crf": "10", "b": "4M"})
    )
    assert np.abs(np.array(found, int) - upright).mean() < 4


@pytest.mark.parametrize("size_px", [(864, 480), (854, 480), (853, 481)])
@pytest.mark.parametrize(
    ("pixel_format", "colorspace", "color_range"),
    [
        ("yuv420p", 2, 0),
        ("yuv420p", 1, 1),
        ("yuv420p", 6, 2),
        ("yuvj420p", 1, 2),
        ("yuvj420p", 5, 0),
        ("yuv420p", 9, 1),
    ],
)
def test_reduced_video_has_the_colours_that_ffmpeg_gives(size_px, pixel_format, colorspace, color_range):
    blotches = cv2.resize(np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8), size_px)
    frame = av.VideoFrame.from_ndarray(blotches, "bgr24").reformat(format=pixel_format)
    frame.colorspace, frame.color_range = colorspace, color_range
    for factor in (2, 4):
        found = Decoder(CameraSettings()).from_video(frame, size_px[1] // factor)
        expected = frame.reformat(size_px[0] // factor, size_px[1] // factor, "bgr24", interpolation="AREA")
        assert np.abs(found - expected.to_ndarray().astype(int)).mean() < 2.5  # a wrong matrix gives 5 or more
