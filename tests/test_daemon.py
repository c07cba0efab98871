"""The daemon in its own process, followed over real sockets."""

import json
import re
import shutil
import signal
import socket
from dataclasses import fields
from pathlib import Path

import cv2
import msgpack
import numpy as np
import pytest
import zmq

import wearcam
from tests.support import DEMO, TEN_HZ, demo_frames, refusal, replayed, until, wait_for, write_video
from wearcam.bus.control import request
from wearcam.bus.messages import TOPICS, CameraHealth, HandNow, HandPlace, RecordingHealth
from wearcam.errors import WearcamError


def timeless(events):
    """In an order that sockets cannot change, and without what differs between runs."""
    kept = [{key: value for key, value in event.items() if key not in ("run_id", "unix_ns")} for event in events]
    return sorted(kept, key=lambda event: (event["hand"], event["seq"]))


@pytest.fixture
def bare(endpoint):
    """A subscriber made of nothing but pyzmq, msgpack and docs/messages.md."""
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.linger, subscriber.rcvtimeo, subscriber.reconnect_ivl = 0, 30_000, 10
        subscriber.connect(endpoint)

        def messages(prefix):
            subscriber.subscribe(prefix)
            while True:
                topic, payload = subscriber.recv_multipart()
                yield topic.decode(), msgpack.unpackb(payload)

        yield messages


def published(spawn, bare, endpoint, *arguments):
    """A whole run's events, or None if it dropped frames."""
    daemon, events, drops = spawn("run", *arguments, "--endpoint", endpoint, is_fresh=True), {}, 0
    for topic, message in bare(""):
        if topic == "health":
            drops = sum(camera["drops"] for camera in message["cameras"].values())
        if topic.startswith("event."):
            events[topic, message["seq"]] = message
        if sum(event["reason"] == "stopped" for event in events.values()) == 2:
            break
    assert daemon.wait() == 0
    return None if drops else list(events.values())


def assert_run_equals_replay(spawn, bare, endpoint, recording):
    for options in ([], [TEN_HZ]):
        if (events := published(spawn, bare, endpoint, recording, *options)) is not None:
            assert timeless(events) == timeless(replayed(recording, *options))
            assert {"grasp", "release"} <= {event["kind"] for event in events}
            return
    pytest.skip("this machine is too busy to keep up even at 10 Hz, so frames were dropped")


def test_run_publishes_what_replay_prints_with_cameras_of_unlike_rate_and_length(spawn, bare, endpoint, tmp_path):
    write_video(tmp_path / "left.mp4", demo_frames("left")[:120:3], fps=10)
    write_video(tmp_path / "right.mp4", demo_frames("right")[:270])
    write_video(tmp_path / "head.mkv", demo_frames("head")[:210], fps=25)
    assert_run_equals_replay(spawn, bare, endpoint, tmp_path)


def test_run_publishes_what_replay_prints_on_real_footage(spawn, bare, endpoint, data):
    assert_run_equals_replay(spawn, bare, endpoint, data / "state/egotouch-3cam/tennis")


def test_a_last_health_comes_before_the_last_events(spawn, bare, endpoint):
    daemon, topics = spawn("run", "--left", DEMO / "left.mp4", TEN_HZ, "--loop", "--endpoint", endpoint), []
    for topic, message in bare(""):
        if message.get("reason") == "stopped":
            break
        if topic == "health" and "health" not in topics:
            daemon.terminate()  # a second before the next is due
        topics.append(topic)
    assert topics.count("health") >= 2


def test_every_message_is_as_the_docs_say(spawn, bare, endpoint):
    spawn("demo", "--loop", "--endpoint", endpoint)
    seen = {}
    for topic, message in bare(""):
        seen[topic] = message
        if seen.keys() == TOPICS.keys():
            break
    docs = (Path(__file__).parents[1] / "docs/messages.md").read_text()
    documented = set(re.findall(r"`([\w.]+)`", docs))
    for topic, message in seen.items():
        assert (message["v"], message["run_id"]) == (1, seen["state"]["run_id"])
        assert {topic, *message} <= documented
    assert {
        field.name for kind in (CameraHealth, HandNow, HandPlace, RecordingHealth) for field in fields(kind)
    } <= documented
    assert seen["health"]["cameras"].keys() == seen["preview"]["jpegs"].keys() == {"left", "right", "head"}
    mask = cv2.imdecode(np.frombuffer(seen["mask"]["png"], np.uint8), cv2.IMREAD_UNCHANGED)
    assert set(np.unique(mask)) == {0, 1, 2}


def test_pictures_can_be_withheld(spawn, bare, endpoint, tmp_path):
    (tmp_path / "config.toml").write_text("[bus]\nmasks = false\npreviews = false")
    spawn("run", DEMO, "--endpoint", endpoint, "--config", tmp_path / "config.toml")
    topics = []
    for topic, _ in bare(""):
        topics.append(topic)
        if topics.count("health") == 2:
            break
    assert not {"mask", "preview"} & set(topics)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_cleanly_even_with_a_stalled_camera(spawn, endpoint, camera_server, number):
    camera_server.is_stalled = True
    daemon = spawn(
        "run",
        "--left",
        DEMO / "left.mp4",
        "--right",
        camera_server.url,
        "--loop",
        "--endpoint",
        endpoint,
        is_fresh=True,
    )
    with wearcam.subscribe(endpoint) as events:
        wait_for(events, hand="left", kind="found")
        daemon.send_signal(number)
        assert wait_for(events, hand="left", reason="stopped").state == "unknown"
    assert daemon.wait() == 0
    assert "Traceback" not in daemon.stderr.read()


def test_a_stream_that_fails_costs_only_its_own_hand_and_comes_back(spawn, endpoint, camera_server):
    url = camera_server.url.replace("//", "//user:secret@") + "/video?token=secret"
    daemon = spawn("run", "--left", DEMO / "left.mp4", "--right", url, "--loop", "--endpoint", endpoint)
    with wearcam.subscribe(endpoint) as events:
        wait_for(events, hand="right", kind="found")
        camera_server.is_plugged_in = False
        wait_for(events, hand="right", state="unknown", reason="lost")
        cameras = request("status", endpoint)["health"]["cameras"]
        assert (cameras["left"]["status"], cameras["right"]["status"]) == ("ok", "lost")
        camera_server.is_plugged_in = True
        wait_for(events, hand="right", kind="found")
    daemon.terminate()
    assert cameras["right"]["error"]
    assert "secret" not in cameras["right"]["error"] + daemon.communicate()[1]


def test_pause_closes_the_camera_until_resume(spawn, endpoint, camera_server):
    spawn("run", "--right", camera_server.url, "--endpoint", endpoint)
    with wearcam.subscribe(endpoint) as events:
        wait_for(events, hand="right", kind="found")
        request("pause", endpoint)
        wait_for(events, hand="right", reason="paused")
        until(lambda: camera_server.viewers == 0)
        request("resume", endpoint)
        wait_for(events, hand="right", kind="found")


def test_load_model_takes_names_and_never_paths(spawn, endpoint, home, model_copy):
    manifest = json.loads((model_copy / "model.json").read_text())
    (model_copy / "model.json").write_text(json.dumps(manifest | {"name": "mine"}))
    shutil.copytree(model_copy, home / "wearcam/models/mine")
    spawn("run", DEMO, TEN_HZ, "--loop", "--endpoint", endpoint)
    request("load_model", endpoint, timeout_s=30, name="mine")
    for name in (str(model_copy), "../models/mine", "absent", 7):
        with pytest.raises(WearcamError, match="folder"):
            request("load_model", endpoint, name=name)
    with pytest.raises(WearcamError, match=r"'reboot' .* does not match"):
        request("reboot", endpoint)
    assert request("status", endpoint)["health"]["model"] == "mine"


def test_listen_finds_the_daemon_unaided_and_a_second_daemon_is_refused(spawn):
    spawn("run", DEMO, TEN_HZ, "--loop")
    listener = spawn("listen", "--json", is_fresh=True)
    assert json.loads(listener.stdout.readline())["hand"] in ("left", "right")
    assert "in use by another daemon" in refusal("run", DEMO)
    listener.send_signal(signal.SIGINT)
    assert listener.wait() == 0


def test_tcp_on_loopback_and_a_killed_daemon(spawn):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        endpoint = f"tcp://127.0.0.1:{holder.getsockname()[1]}"
        assert "already in use" in refusal("run", DEMO, "--endpoint", endpoint)
    daemon = spawn("run", DEMO, TEN_HZ, "--loop", "--endpoint", endpoint)
    with wearcam.subscribe(endpoint) as events:
        wait_for(events, hand="left", kind="found")
        assert request("status", endpoint)["state"]["left"]["event"]["seq"] >= 1
        daemon.kill()
        assert wait_for(events, hand="left", state="unknown").reason == "lost"


def test_a_restart_is_visible_and_the_client_carries_on(spawn, endpoint):
    with wearcam.subscribe(endpoint) as events:
        daemon = spawn("run", DEMO, TEN_HZ, "--loop", "--endpoint", endpoint)
        before = wait_for(events, hand="left", state="active")
        daemon.kill()
        spawn("run", DEMO, TEN_HZ, "--loop", "--endpoint", endpoint)
        after = wait_for(events, hand="left", state="free")
    assert after.run_id != before.run_id
    assert after.seq == 1 + after.missed
