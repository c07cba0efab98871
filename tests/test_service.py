"""The daemon as a service. `python -m tools.vm` checks the same under a real systemd and udev."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import wearcam
from tests import support
from tests.support import DEMO, TEN_HZ, refusal, until, wait_for
from tests.test_record_command import press
from wearcam.bus.control import request
from wearcam.daemon.background import background_daemon
from wearcam.daemon.buttons import ButtonSettings
from wearcam.daemon.config import Config
from wearcam.daemon.sounds import samples
from wearcam.daemon.wiring import open_sources
from wearcam.errors import WearcamError
from wearcam.perception.runtime import Net
from wearcam.recording.event_log import read_event_log
from wearcam.recording.host import boot_id
from wearcam.rig import service

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")


@pytest.fixture
def unit(tmp_path):
    (tmp_path / "wearcam.service.d").mkdir()
    (tmp_path / "wearcam.service.d/10-environment.conf").write_text(service.drop_in(None))
    return shutil.copy(service.SHIPPED / "systemd/wearcam.service", tmp_path)


@needs_systemd
def test_the_unit_verifies_cleanly(unit):
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


@needs_systemd
def test_the_units_exposure_is_at_most_2_5(unit):
    result = subprocess.run(
        ["systemd-analyze", "security", "--offline=true", "--threshold=25", unit], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout


def test_an_environment_in_a_home_folder_is_made_visible_and_quoted(monkeypatch):
    monkeypatch.setattr(sys, "prefix", '/home/zoë/my "100%" venv')
    assert 'BindReadOnlyPaths="/home/zoë/my \\"100%%\\" venv"\n' in service.drop_in(None)


def test_role_rules_name_ports_and_open_only_the_one_button():
    config = Config(buttons=[ButtonSettings(device="/dev/input/by-id/usb-Pedal-event-kbd")])
    rules = service.role_rules(
        config.with_sources({"left": "/dev/v4l/by-path/usb-0:1.2-video-index0", "head": '/dev/v4l/by-id/x", RUN+="y'})
    )
    assert rules.splitlines()[1:] == [
        'SUBSYSTEM=="video4linux", SYMLINK=="v4l/by-path/usb-0:1.2-video-index0", SYMLINK+="wearcam/left"',
        'SUBSYSTEM=="input", SYMLINK=="input/by-id/usb-Pedal-event-kbd", GROUP="wearcam", MODE="0640"',
    ]
    with pytest.raises(WearcamError, match="its number may change"):
        service.role_rules(Config(buttons=[ButtonSettings(device="/dev/input/event3")]))


def test_the_watchdog_is_fed_by_progress_and_starves_when_a_net_hangs(monkeypatch):
    moving, real_call = threading.Event(), Net.__call__
    moving.set()
    monkeypatch.setattr(Net, "__call__", lambda *arguments: moving.wait() and real_call(*arguments))
    monkeypatch.setenv("NOTIFY_SOCKET", f"@wearcam-test-{os.getpid()}")
    monkeypatch.setenv("WATCHDOG_USEC", "30000")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0wearcam-test-{os.getpid()}")
        systemd.settimeout(30)
        with background_daemon(Config(), open_sources(Config(), DEMO, {})):
            assert [systemd.recv(99).partition(b"_USEC")[0] for _ in range(5)] == [
                b"EXTEND_TIMEOUT",
                b"WATCHDOG",
                b"READY=1",
                b"WATCHDOG=1",
                b"WATCHDOG=1",
            ]
            moving.clear()
            systemd.settimeout(0.5)
            try:
                with pytest.raises(TimeoutError):
                    [systemd.recv(99) for _ in range(40)]
            finally:
                moving.set()


def test_a_pause_outlives_a_restart_and_a_timed_one_ends_by_itself(spawn, camera_server):
    first = spawn("run", "--right", camera_server.url)
    with wearcam.subscribe() as events:
        wait_for(events, hand="right", kind="found")
        assert "until wearcam resume" in support.wearcam("pause").stdout
        first.kill()
        first.wait()
        requests = camera_server.requests
        spawn("run", "--right", camera_server.url)
        run_id = request("status", timeout_s=30)["run_id"]
        wait_for(events, hand="right", reason="paused", run_id=run_id)
        assert "paused" in support.wearcam("status").stdout
        assert "cameras are paused" in refusal(program=support.RECORD)
        assert camera_server.requests == requests
        support.wearcam("pause", "0.5s")
        wait_for(events, hand="right", kind="found")
    assert "not a duration" in refusal("pause", "soon")


def test_commands_say_so_when_no_daemon_runs():
    assert "no daemon answers" in refusal("status")


@pytest.mark.skipif(not shutil.which("aplay"), reason="needs aplay, from alsa-utils")
def test_a_button_pauses_and_sounds_tell_of_it_and_of_a_lost_camera(spawn, tmp_path, camera_server):
    os.mkfifo(tmp_path / "button")
    heard = tmp_path / "heard.raw"
    (tmp_path / "rig.toml").write_text(
        f'sounds = true\nsound_device = "file:{heard},raw"\n[[buttons]]\ndevice = "{tmp_path}/button"'
    )
    spawn("run", "--right", camera_server.url, "--config", tmp_path / "rig.toml")

    def hears(sound):
        return until(lambda: heard.exists() and heard.read_bytes().startswith(samples(sound)))

    with wearcam.subscribe() as events:
        wait_for(events, hand="right", kind="found")
        press(tmp_path / "button")
        wait_for(events, hand="right", reason="paused")
        hears("paused")
        press(tmp_path / "button")
        wait_for(events, hand="right", kind="found")
        hears("resumed")
        time.sleep(1.5)  # health looks once a second
        camera_server.is_plugged_in = False
        hears("camera lost")


def test_the_event_log_holds_events_heartbeats_and_who_and_when(tmp_path, home):
    support.write_video(tmp_path / "left.mp4", support.demo_frames("left")[:90])
    (tmp_path / "rig.toml").write_text('event_log = true\nparticipant = "P\\n01"')
    support.wearcam("run", tmp_path, "--config", tmp_path / "rig.toml", env=os.environ | {"TZ": "XYZ-5:30"})
    (path,) = (home / "wearcam/log").iterdir()
    run = read_event_log(path)
    assert [event.kind for event in run.events if event.hand == "left"] == ["found", "grasp", "lost"]
    assert (run.about["participant"], run.about["model"], run.about["boot_id"]) == ("P\n01", "default", boot_id())
    assert (run.heartbeats[-1]["utc_offset_s"], run.end_s) == (19_800, pytest.approx(3, abs=0.3))
    assert isinstance(run.heartbeats[-1]["clock_synchronised"], bool)
    assert path.stat().st_mode & 0o077 == 0


def test_a_stuck_disk_does_not_stall_the_events(monkeypatch, tmp_path):
    moving, config = threading.Event(), Config(event_log=True)
    monkeypatch.setattr(os, "fdatasync", lambda _: moving.wait())
    with background_daemon(config, open_sources(config, DEMO, {}), tmp_path / "rec"), wearcam.subscribe() as events:
        try:
            assert wait_for(events, kind="grasp").t_s > 1
        finally:
            moving.set()


def test_the_wheel_ships_the_model_the_demo_the_unit_and_the_rules(tmp_path):
    root = Path(__file__).parents[1]
    copy = shutil.copytree(
        root, tmp_path / "source", symlinks=True, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info")
    )
    options = ["-q", "--no-deps", "--no-compile", "--no-build-isolation", "--target", tmp_path / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, copy], check=True)
    shipped = {path.name for path in (tmp_path / "site/wearcam").rglob("*") if not path.is_symlink()}
    assert {
        path.name for folder in ("models", "systemd", "udev", "wearcam/demo") for path in (root / folder).iterdir()
    } <= shipped
    assert {"wearcam", "wearcam-record"} <= {path.name for path in (tmp_path / "site/bin").iterdir()}
    video = tmp_path / "site/wearcam/demo/left.mp4"
    result = support.wearcam("replay", "--json", "--left", video, TEN_HZ, cwd=tmp_path / "site", is_fresh=True)
    assert json.loads(result.stdout.partition("\n")[0])["v"] == 1
