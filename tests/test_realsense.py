from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import wearcam
from tests import support
from tests.support import RECORD, demo_frames, frames_of, packets_of, source
from wearcam.capture import realsense
from wearcam.capture.source import Mode

rs = pytest.importorskip("pyrealsense2", reason="needs the realsense extra and libusb", exc_type=ImportError)
from tools.realsense_file import BASELINE_M, FOCAL_SHARE, write_realsense_file  # noqa: E402


@pytest.fixture(scope="module")
def playback(tmp_path_factory):
    """Two seconds, with a wall at 0.5 m on the right, measured in units of 0.1 mm."""
    path, depth = tmp_path_factory.mktemp("realsense") / "d435i.db3", np.zeros((180, 320), np.uint16)
    depth[:, 160:] = 5000
    write_realsense_file(path, [cv2.resize(picture, (320, 180)) for picture in demo_frames("head")[:60]], depth, 0.0001)
    return f"realsense:{path}"


@pytest.fixture(scope="module")
def recording(playback, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    options = [
        "--head",
        playback,
        "--depth",
        playback,
        "--seconds",
        3,
        "--out",
        folder / "rec",
        "--endpoint",
        f"ipc://{folder}/e",
    ]
    support.wearcam(*options, program=RECORD)
    return wearcam.Recording(folder / "rec")


def listed(*profiles):
    """A device that lists these (stream, width, height, fps), as the SDK's own profile objects."""
    device = rs.software_device()
    sensor = device.add_sensor("all")
    for uid, (kind, width, height, fps) in enumerate(profiles):
        stream = rs.video_stream() if width else rs.motion_stream()
        stream.type, stream.uid, stream.fps = kind, uid, fps
        stream.fmt = {rs.stream.color: rs.format.bgr8, rs.stream.depth: rs.format.z16}.get(
            kind, rs.format.motion_xyz32f
        )
        if width:
            stream.width, stream.height = width, height
        (sensor.add_video_stream if width else sensor.add_motion_stream)(stream)
    return device


def requested(device, is_recorded):
    camera, calls = source("realsense:"), []
    camera.is_recorded = is_recorded
    camera._rs = SimpleNamespace(
        stream=rs.stream,
        format=rs.format,
        config=lambda: SimpleNamespace(enable_stream=lambda *call: calls.append(call)),
    )
    camera.request(device)
    return {call[0].name: tuple(value for value in call if type(value) is int) for call in calls}


def test_as_the_head_camera_it_gives_events(recording):
    assert {event.hand for event in recording.events() if event.state != "unknown"} == {"left", "right"}


def test_holding_many_frames_does_not_stop_delivery_and_none_repeats(playback):
    frames = frames_of(source(playback), 40)
    assert len({frame.decode(999).tobytes() for frame in frames}) == 40


def test_capture_times_run_on_when_the_devices_clock_starts_again(recording):
    times_s = [t_s for t_s, _ in recording.pictures("head")]
    assert times_s[-1] > 2.5
    assert 0 < min(np.diff(times_s)) <= np.median(np.diff(times_s)) == pytest.approx(1 / 30, abs=0.005)


def test_depth_is_aligned_to_colour_in_millimetres_with_zero_for_no_data(recording):
    _, depth_mm = next(recording.pictures("depth"))
    assert set(np.unique(depth_mm)) == {0, 500}
    assert np.flatnonzero(depth_mm[90])[0] == pytest.approx(160 + FOCAL_SHARE * 320 * BASELINE_M / 0.5, abs=1.5)


def test_the_imu_is_kept_at_its_own_rate_with_the_calibration(tmp_path):
    """In slow motion, since at full speed the SDK's playback drops samples on a busy machine."""
    picture = np.zeros((180, 320, 3), np.uint8)
    write_realsense_file(tmp_path / "slow.db3", [picture] * 9, picture[..., 0].astype(np.uint16), slowness=8)
    options = ["--seconds", 2, "--out", tmp_path / "rec"]
    support.wearcam("--head", f"realsense:{tmp_path}/slow.db3", *options, program=RECORD)
    recording = wearcam.Recording(tmp_path / "rec")
    assert np.median(np.diff([sample["x"] for _, sample in recording.values("imu/gyro")])) == 1
    assert next(recording.values("imu/accel"))[1]["y"] == pytest.approx(-9.8)
    assert next(recording.values("head/calibration"))[1]["K"][0] == pytest.approx(FOCAL_SHARE * 320)


def test_streams_are_chosen_from_what_the_device_lists():
    colour, depth = rs.stream.color, rs.stream.depth
    imu = [
        (rs.stream.gyro, 0, 0, 200),
        (rs.stream.gyro, 0, 0, 400),
        (rs.stream.accel, 0, 0, 63),
        (rs.stream.accel, 0, 0, 250),
    ]
    usb2 = [(colour, 640, 480, 30), (colour, 1280, 720, 6), (depth, 640, 480, 30), (depth, 848, 480, 6)]
    usb3 = [*usb2, (colour, 1280, 720, 30), (depth, 848, 480, 30), *imu]
    assert requested(listed(*usb3), False) == {"color": (640, 480, 30)}
    assert requested(listed(*usb3), True) == {
        "color": (1280, 720, 30),
        "depth": (848, 480, 30),
        "gyro": (200,),
        "accel": (250,),
    }
    assert requested(listed(*usb2), True) == {"color": (640, 480, 30), "depth": (640, 480, 30)}


def test_with_no_camera_no_pipeline_is_started(monkeypatch):
    monkeypatch.setattr(
        rs, "pipeline", lambda: SimpleNamespace(start=lambda *_: pytest.fail("this holds the GIL for 15 s"))
    )
    with pytest.raises(OSError, match="not plugged in"):
        frames_of(source("realsense:000000000000"), 1)


def test_a_camera_that_does_not_stream_is_reset_but_not_at_every_try(playback, monkeypatch):
    camera, resets = source(playback), []
    config = camera._configured()
    monkeypatch.setattr(realsense, "_FIRST_FRAME_TIMEOUT_S", 0)
    vars(camera).update(
        _is_file=False,
        _configured=lambda: config,
        _device=lambda: SimpleNamespace(hardware_reset=lambda: resets.append(1)),
    )
    for _ in range(2):
        with pytest.raises(TimeoutError):
            frames_of(camera, 1)
    assert len(resets) == 1


def test_a_real_bag(data):
    camera = source(f"realsense:{data}/devices/realsense-bag/single_depth_color_640x480.bag")
    camera.is_recorded = True
    packets = {packet.stream: packet.load() for packet in packets_of(camera, 3)}
    colour, depth_mm = (
        cv2.imdecode(np.frombuffer(packets[name], np.uint8), cv2.IMREAD_UNCHANGED) for name in (None, "depth")
    )
    assert colour.shape[:2] == depth_mm.shape == (480, 640)
    assert 170 < np.median(depth_mm[depth_mm > 0]) < 10_000
    assert camera.mode == Mode(640, 480, camera.mode.fps)
