"""Every test here talks to a mock: on loopback, or in a network namespace of its own."""

import json
import socket
import subprocess
import sys
import threading
from contextlib import closing
from functools import cache

import numpy as np
import pytest

from tests.support import MS, WEARCAM, frames_of, packets_of, source, until
from tools.mock_gopro import MockGoPro, encode, private_network
from wearcam.capture import gopro, gopro_http
from wearcam.daemon.config import Config
from wearcam.daemon.wiring import open_sources
from wearcam.errors import WearcamError
from wearcam.ticks import Frame

CAMERA = "127.0.0.51"


@cache
def numbered_pictures():
    """The length of each picture's white bar gives its number."""
    pictures = np.random.default_rng(0).integers(0, 40, (60, 144, 256, 1), np.uint8).repeat(3, axis=3)
    for number, picture in enumerate(pictures):
        picture[:16, : 4 * number] = 255
    return encode(pictures)


def number_of(frame):
    return round((frame.decode(999)[8, :, 1] > 150).sum() / 4)


def free_port(kind):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def mock(monkeypatch):
    with MockGoPro((CAMERA, 0), numbered_pictures()) as camera:
        monkeypatch.setattr(gopro, "camera_address", lambda _: CAMERA)
        monkeypatch.setattr(gopro, "UDP_PORT", port := free_port(socket.SOCK_DGRAM))
        monkeypatch.setattr("tools.mock_gopro.UDP_PORT", port)
        monkeypatch.setattr(gopro_http, "API_PORT", camera.server_port)
        monkeypatch.setattr(gopro_http, "LEGACY_PORT", camera.server_port)
        monkeypatch.setattr(gopro_http, "_START_PAUSE_S", 0.01)
        yield camera


@pytest.fixture
def in_private_network():
    def run(serials, *command):
        if subprocess.run(["sh", "-c", 'exec "$@"', "sh", *private_network(), "true"], capture_output=True).returncode:
            pytest.skip("needs unshare, ip and the right to make a network namespace")
        return subprocess.run([*private_network(*serials), *command], capture_output=True, text=True, timeout=120)

    return run


def test_the_address_comes_from_the_serial_number():
    assert gopro.camera_address("C3441324500789") == "172.27.189.51"


def test_the_commands_from_start_to_exit(mock):
    frames_of(source("gopro:789", height=1080, fov="linear"), 3)
    assert [path.removeprefix("/gopro/") for path in mock.requests] == [
        "webcam/status",
        "camera/control/wired_usb?p=0",
        "webcam/stop",
        f"webcam/start?res=12&fov=4&port={gopro.UDP_PORT}",
        "webcam/stop",
        "webcam/exit",
    ]


@pytest.mark.parametrize("model", ["HERO8", "HERO9", "HERO12"])
def test_each_generation_streams_every_picture_and_is_stopped(mock, model):
    mock.model = model
    assert [number_of(frame) for frame in frames_of(source("gopro:789"), 20)] == list(range(20))
    assert mock.state != 2


def test_its_latency_is_taken_off_and_no_more_than_one_picture_is_held_back(mock):
    errors_ms, held = [], []
    with closing(source("gopro:789").read()) as items:
        for frame in (item for item in items if isinstance(item, Frame)):
            if (number := number_of(frame)) >= 30:
                errors_ms.append((frame.capture_ns - mock.exposed_ns[number]) / MS)
                held.append(len(mock.exposed_ns) - 1 - number)
            if number == 55:
                break
    assert min(held) <= 1
    assert abs(np.median(errors_ms)) < 25


def test_keep_alive(mock, monkeypatch):
    monkeypatch.setattr(gopro_http, "_KEEP_ALIVE_S", 0.1)
    frames_of(source("gopro:789"), 25)
    assert mock.requests.count("/gopro/camera/keep_alive") >= 2


def test_a_start_that_fails_once_is_tried_again(mock):
    mock.failing_starts = 2
    assert len(frames_of(source("gopro:789"), 2)) == 2


@pytest.mark.parametrize(
    ("fault", "cause"), [({"failing_starts": 99}, "update its firmware"), ({"start_error": 4}, "error 'shutter'")]
)
def test_refusals_name_their_cause(mock, fault, cause):
    vars(mock).update(fault)
    with pytest.raises(OSError, match=cause):
        frames_of(source("gopro:789"), 1)


def test_a_sleeping_camera(mock, monkeypatch):
    for name in ("API_PORT", "LEGACY_PORT"):
        monkeypatch.setattr(gopro_http, name, free_port(socket.SOCK_STREAM))
    with pytest.raises(OSError, match="USB cannot wake it"):
        frames_of(source("gopro:789"), 1)


def test_video_that_never_arrives_points_at_the_firewall(mock, monkeypatch):
    monkeypatch.setattr(gopro, "_FIRST_DATA_TIMEOUT_S", 0.3)
    mock._stream = lambda *_: None
    with pytest.raises(OSError, match="firewall"):
        frames_of(source("gopro:789"), 1)


def test_datagrams_from_another_sender_are_ignored(mock):
    done = threading.Event()
    with MockGoPro(("127.0.0.52", 0), numbered_pictures()[30:]) as other:
        threading.Thread(target=other._stream, args=(("127.0.0.1", gopro.UDP_PORT), done)).start()
        try:
            until(lambda: other.exposed_ns)
            assert [number_of(frame) for frame in frames_of(source("gopro:789"), 10)] == list(range(10))
        finally:
            done.set()


def test_a_model_that_splits_pictures_is_reopened_with_a_parser(mock):
    mock.splits_pictures, camera = True, source("gopro:789")
    with pytest.raises(OSError, match="reopening with a parser"):
        frames_of(camera, 5)
    assert len(frames_of(camera, 5)) == 5


def test_h264_is_passed_on_as_it_came(mock):
    packets = packets_of(source("gopro:789"), 17)
    assert [index for index, packet in enumerate(packets) if packet.is_keyframe] == [0, 15]
    assert all(packet.load().endswith(picture) for packet, picture in zip(packets, numbered_pictures(), strict=False))


def test_the_only_gopro_needs_no_serial_number(mock, machine):
    machine.plug_usb("1-1", "2672", idProduct="0059", serial="C3441324500789")
    assert frames_of(source("gopro:"), 1)
    machine.plug_usb("1-2", "2672", serial="C3441324500123")
    with pytest.raises(OSError, match="2 GoPros are plugged in"):
        frames_of(source("gopro:"), 1)


def test_mistakes_are_refused_before_anything_is_sent():
    with pytest.raises(WearcamError, match="same three digits"):
        open_sources(Config(), None, {"left": "gopro:C111789", "right": "gopro:C222789"})
    with pytest.raises(WearcamError, match="last three digits"):
        source("gopro:hero")
    with pytest.raises(WearcamError, match="has no such setting"):
        source("gopro:789", exposure_ms=5)


def test_nothing_is_sent_where_a_docker_bridge_overlaps_the_cameras_address(in_private_network):
    script = 'ip address add 172.27.0.1/16 dev lo; ip route add local 172.27.189.51 dev lo src 172.27.0.1 table local; exec "$@"'
    result = in_private_network([], "sh", "-ec", script, "sh", *WEARCAM, "doctor", "--head", "gopro:789")
    assert "head camera: no USB network link to 172.27.189.51" in result.stdout


def test_two_cameras_that_both_ignore_the_port_at_their_real_addresses(in_private_network):
    script = f"""
import subprocess
from tests.test_gopro import MockGoPro, numbered_pictures
with MockGoPro(("172.27.189.51", 8080), numbered_pictures(), "HERO9"), MockGoPro(("172.21.123.51", 8080), numbered_pictures(), "HERO9"):
    subprocess.run({[*WEARCAM, "doctor", "--json", "--left", "gopro:789", "--right", "gopro:123"]})
"""
    result = in_private_network(["789", "123"], sys.executable, "-c", script)
    seen = {finding["subject"]: finding["seen"] for finding in json.loads(result.stdout)}
    assert all("H.264" in seen[f"{hand} camera"] for hand in ("left", "right")), seen
