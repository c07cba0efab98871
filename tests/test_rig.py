"""`wearcam setup` and `wearcam doctor`."""

import json
import threading
import time
from contextlib import ExitStack

import numpy as np
import pytest
from click.testing import CliRunner

from tests.fake_machine import Driver
from tests.support import DEMO, jpeg, refusal, until, wearcam
from tools.mjpeg_server import MjpegServer
from wearcam.cli import main, setup
from wearcam.daemon.config import Config, load_config, user_config_path
from wearcam.errors import WearcamError
from wearcam.rig import checks
from wearcam.rig.brightness import latencies_ms, relative_delays_ms
from wearcam.rig.discovery import find_cameras

DARK, LIT = (jpeg(np.full((48, 64, 3), level, np.uint8)) for level in (15, 160))


def lamp(t_s):
    return np.searchsorted([1.0, 2.13, 3.31, 4.72, 5.9, 7.05], t_s) % 2


def health_of(**modes):
    camera = {"status": "ok", "rate_hz": 30.0, "error": None}
    return {"cameras": {slot: camera | {"mode": mode} for slot, mode in modes.items()}, "warnings": []}


def fixes(findings):
    return [finding.fix for finding in findings if finding.fix]


def test_discovery_names_each_camera_once_and_webcams_by_port(machine):
    for port, number in (("1-1", 0), ("1-2", 2)):
        machine.plug_camera(port, number, Driver([LIT]), serial="SN0001")
    machine.plug_camera("1-3", 4, Driver([]), vendor="09cb", idProduct="4007", serial="77")
    machine.plug_usb("1-4", "2672", serial="C3441324500789")
    assert [(found.source.removeprefix(f"{machine.root}/dev/v4l/"), found.kind) for found in find_cameras()] == [
        ("by-path/pci-usb-1-1-video-index0", "colour"),
        ("by-path/pci-usb-1-2-video-index0", "colour"),
        ("gopro:C3441324500789", "colour"),
        ("boson:77", "thermal"),
    ]


def test_delays_from_a_lamp_despite_automatic_exposure_and_unlike_rates():
    def readings(delay_s, fps, phase_s):
        times_s = np.arange(phase_s, 8, 1 / fps)
        light = lamp(times_s - delay_s)
        adapted = np.convolve(light, np.ones(fps) / fps)[: len(light)]
        return np.column_stack([times_s, 60 + 120 * light - 80 * adapted])

    found = relative_delays_ms(
        {"left": readings(0.25, 30, 0), "right": readings(0.21, 30, 0.01), "head": readings(0.04, 60, 0)}
    )
    assert found == pytest.approx({"left": 0, "right": -40, "head": -210}, abs=15)
    assert latencies_ms({"left": 0, "head": -150}, {"left": 210, "head": 0}) == {"left": 210, "head": 60}


def test_a_camera_that_saw_no_lamp_is_named():
    times_s = np.arange(0, 8, 1 / 30)
    with pytest.raises(WearcamError, match="the head camera saw no light"):
        relative_delays_ms(
            {"left": np.column_stack([times_s, 99 * lamp(times_s)]), "head": np.column_stack([times_s, 0 * times_s])}
        )


def test_guided_setup_learns_roles_from_covering_and_delays_from_a_lamp(machine, monkeypatch):
    monkeypatch.setattr(setup, "_LIGHT_S", 4)
    with ExitStack() as stack:
        cameras = {role: stack.enter_context(MjpegServer([LIT])) for role in ("head", "left", "right")}

        def wearer(prompt):
            for role, camera in cameras.items():
                if prompt.startswith(f"Cover the {role}"):
                    threading.Timer(0.3, setattr, (camera, "jpegs", [DARK])).start()
                elif prompt.startswith("Point"):
                    camera.jpegs = [DARK if index // 25 % 2 else LIT for index in np.arange(50) - 6 * (role == "head")]

        monkeypatch.setattr(setup.click, "echo", wearer)
        result = CliRunner().invoke(main, ["setup", *(f"--candidate={camera.url}" for camera in cameras.values())])
    assert result.exit_code == 0, result.exception
    saved = load_config(user_config_path()).cameras
    assert (saved.left.source, saved.right.source, saved.head.source) == tuple(
        cameras[role].url for role in ("left", "right", "head")
    )
    assert saved.head.latency_ms - saved.left.latency_ms == pytest.approx(200, abs=50)


def test_unattended_setup_keeps_the_rest_of_the_file_and_run_finds_it(spawn, camera_server):
    wearcam("setup", "--left", "/dev/v4l/by-path/absent", "--participant", 'Zoë "Z"')
    path = user_config_path()
    assert path.stat().st_mode & 0o077 == 0
    path.write_text(path.read_text() + "rotate_deg = 180  # upside down\n")
    wearcam("setup", "--right", camera_server.url)
    config = load_config(path)
    assert (config.participant, config.cameras.left.rotate_deg) == ('Zoë "Z"', 180)
    assert "# upside down" in path.read_text()
    before = path.read_text()
    assert "no such file" in refusal("setup", "--head", "typo.mp4")
    assert path.read_text() == before
    spawn("run")
    until(lambda: camera_server.viewers)
    time.sleep(1)
    findings = wearcam("doctor", status=1).stdout
    assert "daemon: running" in findings
    assert "left camera: not plugged in" in findings


def test_doctor_opens_the_cameras_itself_when_no_daemon_runs(machine):
    result = CliRunner().invoke(main, ["doctor", "--json", "--left", str(DEMO / "left.mp4")])
    findings = {finding["subject"]: finding for finding in json.loads(result.stdout)}
    assert result.exit_code == 0
    assert findings["model"]["seen"].startswith("default, on ")
    assert findings["left camera"]["fix"] is None


def test_doctor_gives_a_fix_for_no_camera_and_for_a_bad_model(tmp_path):
    assert "fix: run wearcam setup" in wearcam("doctor", status=1).stdout
    assert "fix: copy the whole folder again" in wearcam("doctor", "--model", tmp_path, status=1).stdout


def test_raw_cameras_overbook_a_usb_2_bus_and_mjpeg_does_not(machine):
    nodes = {
        role: str(machine.plug_camera(f"1-{index}", 2 * index, Driver([])))
        for index, role in enumerate(("left", "right", "head"))
    }
    config = Config().with_sources(nodes)
    assert (
        "USB bandwidth"
        in fixes(checks.bandwidth_findings(config, health_of(**dict.fromkeys(nodes, "640x480 YUYV at 30 Hz"))))[0]
    )
    assert not fixes(checks.bandwidth_findings(config, health_of(**dict.fromkeys(nodes, "640x480 MJPG at 30 Hz"))))
    assert "USB bandwidth" in fixes(checks.camera_findings(health_of(left="640x480 MJPG at 60 Hz")))[0]


@pytest.mark.parametrize(
    ("folder", "attributes", "fix"),
    [
        ("sys/devices/platform/soc/soc:firmware", {"get_throttled": "50000"}, "stronger supply"),
        ("sys/class/hwmon/hwmon1", {"in0_lcrit_alarm": 1}, "stronger supply"),
        ("sys/class/power_supply/BAT0", {"status": "Discharging", "capacity": 9}, "charge it"),
        ("sys/class/thermal/cooling_device0", {"type": "cpufreq-cpu0", "cur_state": 2}, "heat sink"),
        ("sys/devices/system/cpu/cpufreq/policy0", {"scaling_max_freq": 700, "cpuinfo_max_freq": 1500}, "power mode"),
    ],
)
def test_power_and_throttling(machine, folder, attributes, fix):
    assert not fixes(checks.power_findings())
    machine.write(folder, **attributes)
    assert fix in fixes(checks.power_findings())[0]
