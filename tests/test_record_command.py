import json
import os
import signal
import stat
import time
from pathlib import Path

import pytest

import wearcam
from tests import support
from tests.support import DEMO, RECORD, demo_frames, refusal, replayed, until, wait_for, write_video
from wearcam.bus.control import request
from wearcam.bus.endpoints import is_served
from wearcam.daemon import requests
from wearcam.daemon.buttons import INPUT_EVENT
from wearcam.errors import WearcamError


def recording_health(endpoint):
    return request("status", endpoint, timeout_s=30)["health"]["recording"] or {}


def until_recording(endpoint, seconds=0.3):
    until(lambda: recording_health(endpoint).get("seconds", 0) > seconds)


def press(fifo, code=28):
    stamp_s = int(time.monotonic() * 1000)
    with open(fifo, "wb", 0) as node:  # a press that bounces, repeats and is let go
        node.write(
            b"".join(
                INPUT_EVENT.pack(stamp_s, 1000 * index, 1, code, value) for index, value in enumerate([1, 0, 1, 2, 0])
            )
        )


def test_a_recorded_run_replays_and_evaluates_to_the_same_events(tmp_path):
    for role in ("left", "head"):
        write_video(tmp_path / f"{role}.mp4", demo_frames(role)[:120])
    support.wearcam("run", tmp_path, "--record", tmp_path / "rec")
    original, again = (
        [(event["hand"], event["kind"], round(event["t_s"], 2)) for event in replayed(path)]
        for path in (tmp_path, tmp_path / "rec")
    )
    assert again == original
    recording = wearcam.Recording(tmp_path / "rec")
    assert ("left", "grasp") in [(event.hand, event.kind) for event in recording.events()]
    assert recording.about["config"]["max_lag_s"] == 0.5
    (tmp_path / "rec/labels.csv").write_text("hand,start_s,end_s,state\nleft,0,1.8,free\nleft,2.5,4,active")
    assert json.loads(support.wearcam("evaluate", tmp_path / "rec", "--json").stdout)["balanced_accuracy"] > 0.9


def test_a_timed_recording_keeps_jpegs_as_they_came_and_no_password(tmp_path, camera_server):
    (tmp_path / "rig.toml").write_text(f'[cameras.right]\nsource = "{camera_server.url.replace("//", "//me:secret@")}"')
    result = support.wearcam(
        "--config", tmp_path / "rig.toml", "--seconds", 1, "--out", tmp_path / "rec", program=RECORD
    )
    recording = wearcam.Recording(result.stdout.strip())
    assert 1 <= recording.duration_s < 3
    assert {stored.content for stored in recording.stored("right")} <= set(camera_server.jpegs)
    assert b"secret" not in next(recording.folder.iterdir()).read_bytes()
    assert all(word in result.stderr for word in ("MB", "unwritten", "right"))


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "notes").touch()
    assert "not an empty folder" in refusal("--head", DEMO / "head.mp4", "--out", tmp_path, program=RECORD)
    assert "not an empty folder" in refusal("run", DEMO, "--record", tmp_path / "notes")
    (tmp_path / "rig.toml").write_text("recording.min_free_mb = 999_999_999")
    assert "floor" in refusal("run", DEMO, "--record", tmp_path / "rec", "--config", tmp_path / "rig.toml")


def test_episodes_by_key_command_and_pedal(spawn, tmp_path, endpoint, camera_server):
    os.mkfifo(tmp_path / "pedal")
    (tmp_path / "rig.toml").write_text(f'[[buttons]]\ndevice = "{tmp_path}/pedal"\naction = "episode"\nkey = 48')
    keyboard, terminal = os.openpty()
    options = [
        "--right",
        camera_server.url,
        "--out",
        tmp_path / "rec",
        "--endpoint",
        endpoint,
        "--config",
        tmp_path / "rig.toml",
    ]
    process = spawn(*options, "--task", "first", program=["setsid", "--ctty", *RECORD], stdin=terminal)
    until_recording(endpoint)
    os.write(keyboard, "  d t=1+1 té\n ".encode())
    until(
        lambda: (
            (health := recording_health(endpoint))["episodes"] == 1
            and not health["in_episode"]
            and time.sleep(0.5) is None
        )
    )
    support.wearcam("mark", "start", "--task", "by command", "--endpoint", endpoint)
    press(tmp_path / "pedal", code=30)
    press(tmp_path / "pedal", code=48)
    until(lambda: not recording_health(endpoint)["in_episode"])
    assert "no episode is open" in refusal("mark", "end", "--endpoint", endpoint)
    os.write(keyboard, b"q")
    assert process.wait() == 0
    episodes = wearcam.Recording(tmp_path / "rec").episodes()
    assert [(each.task, each.discarded) for each in episodes] == [
        ("first", True),
        ("=1+1 té", False),
        ("by command", False),
    ]
    assert all(each.start_s <= each.end_s for each in episodes)
    os.close(keyboard)
    os.close(terminal)


def test_it_records_through_a_daemon_that_holds_the_cameras(spawn, tmp_path, home, camera_server):
    spawn("run", "--right", camera_server.url)
    with wearcam.subscribe() as events:
        wait_for(events, hand="right", kind="found")
    support.wearcam("--seconds", 1, "--out", tmp_path / "copy", program=RECORD)
    (kept,) = (home / "wearcam/recordings").iterdir()
    assert camera_server.requests == 1
    assert wearcam.Recording(tmp_path / "copy").duration_s == wearcam.Recording(kept).duration_s >= 1
    assert stat.S_IMODE(next((tmp_path / "copy").iterdir()).stat().st_mode) == 0o600
    assert {event.hand for event in wearcam.Recording(kept).events() if event.t_s == 0} == {"left", "right"}


def test_a_recording_ends_when_its_client_stops_renewing_or_asks(spawn, endpoint):
    spawn("demo", "--loop", "--endpoint", endpoint)
    request("record", endpoint, timeout_s=30, name="leased", lease_s=0.5)
    until(lambda: not recording_health(endpoint)["active"])
    request("record", endpoint, name="open-ended")
    with pytest.raises(WearcamError, match="already recording"):
        request("record", endpoint)
    until_recording(endpoint)
    assert Path(support.wearcam("--stop", "--endpoint", endpoint, program=RECORD).stdout.strip()).name == "open-ended"


@pytest.mark.parametrize("name", ["../x", "/tmp/x", ".hidden", "a/b", "", "x\n"])
def test_requests_cannot_name_a_path(name):
    with pytest.raises(WearcamError, match="not a path"):
        requests.parse_request({"command": "record", "name": name})


def test_at_the_quota_it_says_so_and_events_go_on(spawn, tmp_path, endpoint):
    (tmp_path / "rig.toml").write_text("recording.quota_mb = 1")
    daemon = spawn(
        "run", DEMO, "--loop", "--record", tmp_path / "rec", "--config", tmp_path / "rig.toml", "--endpoint", endpoint
    )
    assert "quota" in until(lambda: recording_health(endpoint).get("stopped_because"))
    stopped_s = request("status", endpoint)["state"]["t_s"]
    with wearcam.subscribe(endpoint) as events:
        until(lambda: (event := events.receive(0.1)) and event.t_s > stopped_s)
    daemon.terminate()
    assert "Nothing was deleted" in daemon.communicate()[1]
    assert wearcam.Recording(tmp_path / "rec").duration_s > 0


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_signal_leaves_a_recording_that_replays(spawn, tmp_path, endpoint, camera_server, number):
    process = spawn(
        "--right", camera_server.url, "--out", tmp_path / "rec", "--endpoint", endpoint, program=RECORD, is_fresh=True
    )
    until_recording(endpoint, 2)
    process.send_signal(number)
    assert process.wait() == (0 if number == signal.SIGINT else -number)
    assert not is_served(endpoint)
    assert replayed(tmp_path / "rec")[-1]["t_s"] > 1
