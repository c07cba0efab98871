import ctypes
import errno
import os
import shutil
import subprocess
import time

import cv2
import numpy as np
import pytest

from tests.fake_machine import Driver
from tests.support import MS, demo_frames, frames_of, jpeg, packets_of, until
from wearcam.capture import pixels, v4l2
from wearcam.capture import v4l2_abi as abi
from wearcam.capture.cameras import Cameras
from wearcam.capture.settings import CameraSettings
from wearcam.capture.uvc import UvcCamera

GREY, WHITE = (jpeg(np.full((48, 64, 3), level, np.uint8)) for level in (100, 255))


def camera(node, slot="left", **settings):
    return UvcCamera(str(node), CameraSettings(**settings), slot)


def newest_picture(cameras):
    tick = cameras.next_tick(0.1)
    frame = tick and tick.views["left"].frame
    return frame and int(frame.decode(999).mean())


@pytest.mark.skipif(
    not (shutil.which("cc") and os.path.exists("/usr/include/linux/videodev2.h")),
    reason="needs a C compiler and kernel headers",
)
def test_the_abi_equals_the_kernels_headers(tmp_path):
    expected = {
        f"{'VIDIOC' if value > 1 << 30 else 'V4L2'}_{name}": value
        for name, value in vars(abi).items()
        if isinstance(value, int)
    }
    offsets = {
        "v4l2_buffer, timestamp": abi.Buffer.tv_sec,
        "v4l2_buffer, sequence": abi.Buffer.sequence,
        "v4l2_buffer, m": abi.Buffer.offset,
    }
    offsets |= {
        "v4l2_format, fmt.pix.bytesperline": abi.Format.bytesperline,
        "v4l2_streamparm, parm.capture.timeperframe": abi.Streamparm.numerator,
    }
    expected |= {f"offsetof(struct {place})": field.offset for place, field in offsets.items()}
    expected["sizeof(struct v4l2_buffer)"] = ctypes.sizeof(abi.Buffer)
    checks = "".join(f'_Static_assert({name} == {value}u, "{name}");\n' for name, value in expected.items())
    (tmp_path / "abi.c").write_text("#include <stddef.h>\n#include <linux/videodev2.h>\n" + checks)
    subprocess.run(["cc", "-fsyntax-only", tmp_path / "abi.c"], check=True)


@pytest.mark.parametrize(
    ("slot", "is_recorded", "settings", "mode"),
    [
        ("left", False, {}, "640x480 MJPG at 30 Hz"),
        ("head", True, {}, "1280x720 MJPG at 30 Hz"),
        ("head", False, {"fps": 60}, "640x480 MJPG at 60 Hz"),
        ("head", True, {"height": 1080}, "1920x1080 MJPG at 30 Hz"),
        ("left", False, {"width": 320}, "320x240 YUYV at 30 Hz"),
    ],
)
def test_the_smallest_mode_that_serves_and_mjpeg_first(machine, slot, is_recorded, settings, mode):
    webcam = camera(machine.plug_camera("1-1", 0, Driver([GREY])), slot, **settings)
    webcam.is_recorded = is_recorded
    frames_of(webcam, 1)
    assert str(webcam.mode) == mode


def test_a_mode_that_the_driver_substitutes_is_read_back(machine):
    webcam = camera(
        machine.plug_camera("1-1", 0, Driver([bytes([200, 128] * 64 * 48)], substitute=("YUYV", 64, 48, 15)))
    )
    assert frames_of(webcam, 1)[0].decode(999).shape == (48, 64, 3)
    assert str(webcam.mode) == "64x48 YUYV at 15 Hz"


def test_raw_rows_may_be_padded_and_are_compressed_for_recording(machine):
    picture = cv2.resize(demo_frames("head")[0], (320, 240))
    rows = np.pad(cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_YUYV).reshape(240, 640), [(0, 0), (0, 32)])
    webcam = camera(machine.plug_camera("1-1", 0, Driver([rows.tobytes()], [("YUYV", 320, 240, 30)], padding=32)))
    assert cv2.PSNR(pixels.decode_image(packets_of(webcam, 1)[0].load()), picture) > 30


def test_capture_time_is_the_kernels_less_the_latency(machine):
    driver = Driver([GREY])
    (frame,) = frames_of(camera(machine.plug_camera("1-1", 0, driver), latency_ms=30), 1)
    assert frame.capture_ns == driver.stamp_ns - 30 * MS


def test_stamps_on_another_clock_are_not_taken_for_monotonic(machine):
    before_ns = time.monotonic_ns()
    frames = frames_of(camera(machine.plug_camera("1-1", 0, Driver([{"data": GREY, "clock": time.time_ns}]))), 3)
    assert all(before_ns <= frame.capture_ns <= time.monotonic_ns() for frame in frames)


def test_sequence_gaps_and_bad_buffers_count_as_drops(machine):
    frames = [GREY, {"data": WHITE, "flags": abi.BUF_FLAG_ERROR}, b"", GREY, {"data": GREY, "skipped": 3}]
    got = frames_of(camera(machine.plug_camera("1-1", 0, Driver(frames))), 3)
    assert [(frame.dropped_before, int(frame.decode(999).mean())) for frame in got] == [(0, 100), (2, 100), (3, 100)]


def test_jpegs_are_stored_as_they_came_and_never_decoded_unasked(machine, monkeypatch):
    monkeypatch.setattr(cv2, "imdecode", None)
    packets = packets_of(camera(machine.plug_camera("1-1", 0, Driver([GREY, WHITE]))), 2)
    assert [packet.load() for packet in packets] == [GREY, WHITE]


def test_mjpeg_without_huffman_tables(machine, data):
    folder = data / "devices/uvc-mjpeg"
    (frame,) = frames_of(camera(machine.plug_camera("1-1", 0, Driver([(folder / "mjpeg.jpg").read_bytes()]))), 1)
    assert cv2.PSNR(frame.decode(999), cv2.imread(str(folder / "mjpeg.png"))) > 35


def test_exposure_is_set_and_never_allowed_to_lower_the_rate(machine):
    driver = Driver([GREY])
    frames_of(camera(machine.plug_camera("1-1", 0, driver), exposure_ms=8), 1)
    assert driver.controls == {
        abi.CID_EXPOSURE_AUTO_PRIORITY: 0,
        abi.CID_EXPOSURE_AUTO: abi.EXPOSURE_MANUAL,
        abi.CID_EXPOSURE_ABSOLUTE: 80,
    }


@pytest.mark.parametrize(
    ("driver", "settings", "cause"),
    [
        (Driver([GREY], failures={abi.STREAMON: errno.ENOSPC}), {}, "not enough USB bandwidth"),
        (Driver([GREY], failures={abi.S_FMT: errno.EBUSY}), {}, "another program is using it"),
        (Driver([GREY], failures={abi.S_CTRL: errno.EINVAL}), {"exposure_ms": 5}, "exposure cannot be set"),
        (Driver([GREY]), {"width": 800}, "offers 160x120, 320x240, 640x480"),
        (Driver([], is_metadata=True), {}, "gives no pictures"),
        (Driver([b""]), {}, "no usable pictures"),
    ],
)
def test_failures_name_their_cause(machine, monkeypatch, driver, settings, cause):
    monkeypatch.setattr(v4l2, "_FIRST_FRAME_TIMEOUT_S", 0.2)
    with pytest.raises(OSError, match=cause):
        frames_of(camera(machine.plug_camera("1-1", 0, driver), **settings), 1)


def test_twins_keep_their_roles_when_replugged_under_each_others_numbers(machine):
    with Cameras({"left": camera(machine.plug_camera("1-1", 0, Driver([GREY])))}, 30, "real-time") as cameras:
        until(lambda: newest_picture(cameras) == 100)
        machine.unplug_camera(0)
        machine.plug_camera("1-2", 0, Driver([WHITE]))
        until(lambda: (tick := cameras.next_tick(0.1)) and tick.views["left"].status == "lost")
        until(lambda: cameras.feeds["left"].error == "not plugged in")
        machine.plug_camera("1-1", 2, Driver([GREY]))
        assert until(lambda: newest_picture(cameras)) == 100


def test_a_camera_that_is_absent_at_the_start_is_waited_for(machine):
    with Cameras(
        {"left": camera(machine.root / "dev/v4l/by-path/pci-usb-1-1-video-index0")}, 30, "real-time"
    ) as cameras:
        until(lambda: (tick := cameras.next_tick(0.1)) and tick.views["left"].status == "lost")
        machine.plug_camera("1-1", 4, Driver([GREY]))
        assert until(lambda: newest_picture(cameras)) == 100


def test_recording_changes_to_720p_and_back(machine):
    driver, packets = Driver([GREY]), []
    with Cameras({"left": camera(machine.plug_camera("1-1", 0, driver))}, 30, "real-time") as cameras:
        until(lambda: newest_picture(cameras))
        cameras.set_tap(lambda _, packet: packets.append(driver.mode))
        until(lambda: len(packets) > 3)
        cameras.set_tap(None)
        until(lambda: driver.mode == ("MJPG", 640, 480))
    assert set(packets[1:]) == {("MJPG", 1280, 720)}
