"""Runs as root inside the virtual machine: at the first boot it sets wearcam up, and at the second it checks it."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import wearcam
from wearcam.bus.control import request
from wearcam.capture import v4l2_abi as abi
from wearcam.capture.source import Mode
from wearcam.capture.v4l2 import VideoNode

WEARCAM = f"{sys.executable} -m wearcam"
RECORD = f"{sys.executable} -c 'from wearcam.cli.record import record; record()'"
CONFIG = Path("/etc/wearcam/config.toml")
BUTTON = "/dev/input/by-path/platform-i8042-serio-0-event-kbd"
_CID_BRIGHTNESS, _CID_DISCONNECT = 0x980900, 0xF0F041


def say(text: str) -> None:
    for line in text.splitlines():
        print(f"guest: {line}")


def shell(command: str, user: str | None = None, status: int = 0) -> str:
    prefix = ["runuser", "-u", user, "--"] if user else []
    result = subprocess.run([*prefix, "sh", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == status, f"{command} exited {result.returncode}: {result.stdout}"
    return result.stdout


def until(condition: Callable[[], object], timeout_s: float = 400) -> None:
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline_s, "timed out"
        time.sleep(0.5)


def wait_for(events: wearcam.Subscription, **wanted: object) -> float:
    """How many seconds the event took."""
    start_s = time.monotonic()
    while time.monotonic() < start_s + 120:
        event = events.receive(1)
        if event and all(getattr(event, key) == value for key, value in wanted.items()):
            return time.monotonic() - start_s
    raise AssertionError(f"no event with {wanted}")


def camera_statuses() -> set[str]:
    return {camera["status"] for camera in request("status", timeout_s=120)["health"]["cameras"].values()}


def move_patterns() -> None:
    """A test pattern that stood still would rightly count as frozen."""
    shell(
        "udevadm settle; for role in left right head; do v4l2-ctl -d /dev/wearcam/$role -c horizontal_movement=6,brightness=60; done"
    )


def first_boot() -> None:
    CONFIG.parent.mkdir()
    CONFIG.write_text("".join(f"[cameras.{role}]\nfps = 10\nheight = 180\n" for role in ("left", "right", "head")))
    cameras = "--left /dev/video0 --right /dev/video1 --head /dev/video2"
    say(shell(f"SUDO_USER=wearer {WEARCAM} setup {cameras} --button {BUTTON} --participant P01 --install"))
    assert "/dev/v4l/by-path/port-1" in CONFIG.read_text()
    say("ok: setup installed and started the service")


def check_cameras(events: wearcam.Subscription) -> None:
    move_patterns()
    until(lambda: camera_statuses() == {"ok"})
    say(shell(f"{WEARCAM} status", "wearer"))
    say("ok: after a reboot, three V4L2 cameras run through the default model")
    shutil.copytree("/opt/stand-in", "/var/lib/wearcam/models/stand-in")
    request("load_model", name="stand-in", timeout_s=60)
    time.sleep(5)
    with open("/dev/wearcam/right", "rb", 0) as node:  # vivid stays unplugged until its last user lets go
        for level, kind in ((255, "grasp"), (60, "release")):
            while events.receive(0):
                pass
            fcntl.ioctl(node, abi.S_CTRL, abi.Control(_CID_BRIGHTNESS, level))
            wait_for(events, hand="right", kind=kind)
        say("ok: grasp and release events follow the picture (stand-in model)")
        fcntl.ioctl(node, abi.S_CTRL, abi.Control(_CID_DISCONNECT, 1))
        lost_s = wait_for(events, hand="right", state="unknown", reason="lost")
        assert lost_s <= float(Path("/proc/cmdline").read_text().partition("deadline_s=")[2]), (
            f"unknown came after {lost_s:.2f} s"
        )
        time.sleep(3)
        assert request("status")["state"]["left"]["event"]["state"] == "free"
    say(
        f"ok: unknown {lost_s:.2f} s after unplugging; found {wait_for(events, hand='right', kind='found'):.2f} s after replugging"
    )


def check_pause(events: wearcam.Subscription) -> None:
    say("press the button")
    wait_for(events, hand="left", reason="paused")
    until(lambda: not subprocess.run(["modprobe", "-r", "vivid"], capture_output=True).returncode)
    shell("modprobe vivid vid_cap_nr=12,11,10,13")
    move_patterns()
    shell(f"{WEARCAM} resume", "wearer")
    until(lambda: camera_statuses() == {"ok"})
    assert os.readlink("/dev/wearcam/left") == "../video12"
    say("ok: the button closed the cameras, and roles held when they came back under other numbers")


def check_recording_and_access() -> None:
    shell(f"{RECORD} --seconds 3 --out /tmp/copy", "wearer")
    recording = wearcam.Recording("/tmp/copy")
    assert all(len(list(recording.pictures(role))) >= 5 for role in ("left", "right", "head"))
    say("ok: a member of the group recorded through the service")
    probe = """python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("/run/wearcam/%s")'"""
    for name in ("events", "events.control"):
        shell(probe % name, "wearer")
        assert "PermissionError" in shell(probe % name, "stranger", status=1)
    assert "Permission denied" in shell("ls /var/lib/wearcam/recordings", "stranger", status=2)
    say("ok: a user outside the group can neither connect nor read recordings")


def check_watchdog(events: wearcam.Subscription) -> None:
    run_id = request("status")["run_id"]
    shell("kill -STOP $(systemctl show -P MainPID wearcam)")
    wait_for(events, hand="left", state="unknown")
    until(
        lambda: (
            "Watchdog timeout" in shell("journalctl -u wearcam")
            and shell("systemctl show -P ActiveState,NRestarts wearcam").split() in (["active", "1"], ["1", "active"])
        )
    )
    assert request("status", timeout_s=120)["run_id"] != run_id
    say("ok: the watchdog restarted a frozen daemon")


def second_boot() -> None:
    with wearcam.subscribe("ipc:///run/wearcam/events") as events:
        until(lambda: shell("systemctl show -P ActiveState wearcam") == "active\n")
        check_cameras(events)
        check_pause(events)
        check_recording_and_access()
        check_watchdog(events)
    starts = [json.loads(path.read_text().partition("\n")[0]) for path in Path("/var/lib/wearcam/log").iterdir()]
    assert len({start["boot_id"] for start in starts if start["participant"] == "P01"}) == 2
    say("ok: the event log has both boots")
    assert not shell("systemd-analyze verify wearcam.service")
    say("ok: " + shell("systemd-analyze security --threshold=25 wearcam").splitlines()[-1])
    shell(f"{WEARCAM} setup --remove")
    assert not os.path.exists("/dev/wearcam/left")
    assert shell("systemctl show -P LoadState wearcam") == "not-found\n"
    assert list(Path("/var/lib/wearcam/recordings").iterdir())
    say("ok: setup --remove took the service and the rules away, and kept the recordings")
    with VideoNode(Path("/dev/video13")) as node:
        mode = node.set_mode(Mode(320, 180, 5, "Y16 "))
        assert (mode.pixel_format, len(next(node.capture(mode.fps)).data)) == ("Y16 ", 320 * 180 * 2)
    say("ok: 16-bit capture\nall checks passed")


if __name__ == "__main__":
    is_first = not CONFIG.exists()
    try:
        shell("udevadm settle")
        first_boot() if is_first else second_boot()
    except Exception:
        say(traceback.format_exc() + shell("journalctl -u wearcam -n 30 --no-pager"))
        raise
    shell(f"systemctl --no-block {'reboot' if is_first else 'poweroff'}")
