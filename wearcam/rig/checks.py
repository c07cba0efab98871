"""The checks of `wearcam doctor`. Each failure comes with its fix."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wearcam.capture import system
from wearcam.capture.v4l2 import BANDWIDTH_ADVICE
from wearcam.daemon.config import Config
from wearcam.recording.host import clock_is_synchronised
from wearcam.recording.space import MB, Allowance

_USB2_MBIT_S, _USB2_ISOCHRONOUS_MBIT_S = 480, 384
_BITS_PER_PIXEL = {"MJPG": 1.0, "NV12": 12}  # the other formats take 16
_MIN_RATE_SHARE = 0.85
_LOW_BATTERY_PERCENT = 15
_CAMERA_FIXES = {
    "lost": "check its cable, and that the config names it as wearcam setup would",
    "dark": "uncover the lens, or switch a light on",
    "frozen": "unplug it and plug it in again",
    "paused": "wearcam resume opens the cameras",
}


@dataclass(frozen=True)
class Finding:
    subject: str
    seen: str
    fix: str | None = None  # None if all is well
    is_fatal: bool = True


def _mode(camera: Mapping[str, Any]) -> tuple[int, str, float] | None:
    """Pixels, format and rate."""
    found = re.fullmatch(r"(\d+)x(\d+) ?(\S*) at ([\d.]+) Hz", camera["mode"] or "")
    return (int(found[1]) * int(found[2]), found[3], float(found[4])) if found else None


def camera_findings(health: Mapping[str, Any]) -> Iterator[Finding]:
    for slot, camera in health["cameras"].items():
        subject, mode = f"{slot} camera", _mode(camera)
        seen = ", ".join(filter(None, [camera["mode"], f"{camera['rate_hz']:g} frames a second"]))
        if camera["status"] != "ok":
            problem, _, fix = (camera["error"] or camera["status"]).partition("; ")
            yield Finding(subject, problem, fix or _CAMERA_FIXES[camera["status"]])
        elif mode and camera["rate_hz"] < _MIN_RATE_SHARE * mode[2]:
            yield Finding(subject, seen, f"add light or set exposure_ms; else there is {BANDWIDTH_ADVICE}")
        else:
            yield Finding(subject, seen)
    for warning in health["warnings"]:
        seen, _, fix = warning.partition("; ")
        yield Finding("daemon", seen, fix, is_fatal=False)


def bandwidth_findings(config: Config, health: Mapping[str, Any]) -> Iterator[Finding]:
    loads: dict[str, dict[str, float]] = defaultdict(dict)
    for slot, settings in config.cameras.by_slot.items():
        device = system.usb_device_of(Path(settings.source), "video4linux") if settings.source else None
        mode = _mode(health["cameras"][slot]) if slot in health["cameras"] else None
        if device and mode and float(system.attribute(device, "speed") or 0) <= _USB2_MBIT_S:
            pixels, pixel_format, fps = mode
            loads[system.attribute(device, "busnum")][slot] = pixels * fps * _BITS_PER_PIXEL.get(pixel_format, 16) / 1e6
    for bus, cameras in loads.items():
        total = sum(cameras.values())
        seen = f"{', '.join(cameras)} need about {total:.0f} of {_USB2_ISOCHRONOUS_MBIT_S} Mbit/s"
        yield Finding(f"USB bus {bus}", seen, BANDWIDTH_ADVICE if total > _USB2_ISOCHRONOUS_MBIT_S else None)


def permission_findings(config: Config) -> Iterator[Finding]:
    cameras = [camera.source for camera in config.cameras.by_slot.values() if (camera.source or "").startswith("/dev/")]
    needs = [(path, os.R_OK | os.W_OK, "video") for path in cameras if path] + [
        (button.device, os.R_OK, "input") for button in config.buttons
    ]
    for path, access, group in needs:
        if os.path.exists(path):
            fix = None if os.access(path, access) else f"sudo usermod -aG {group} $USER, then log in again"
            yield Finding("permissions", f"{path} is {'forbidden' if fix else 'allowed'}", fix)


def _number(folder: Path, name: str, base: int = 10) -> int:
    try:
        return int(system.attribute(folder, name), base)
    except ValueError:
        return 0


def power_findings() -> Iterator[Finding]:
    problems = []
    # A Raspberry Pi reports through its firmware: bit 0 is now, bit 16 since boot.
    flags = sum(
        _number(path.parent, path.name, 16) for path in system.find("sys/devices/platform/soc*/*firmware/get_throttled")
    )
    if flags & 0x10001 or any(
        _number(path.parent, path.name) for path in system.find("sys/class/hwmon/*/in0_lcrit_alarm")
    ):
        problems.append(
            Finding("power", "the supply voltage has sagged", "use a stronger supply, or a powered hub for the cameras")
        )
    for supply in system.find("sys/class/power_supply/*"):
        if (
            system.attribute(supply, "status") == "Discharging"
            and 0 < _number(supply, "capacity") < _LOW_BATTERY_PERCENT
        ):
            problems.append(
                Finding("power", f"battery {supply.name} is at {_number(supply, 'capacity')}%", "charge it")
            )
    coolers = [
        path
        for path in system.find("sys/class/thermal/cooling_device*")
        if re.search("cpu|processor", system.attribute(path, "type"), re.IGNORECASE)
    ]
    if flags & 0b1100 or any(_number(cooler, "cur_state") for cooler in coolers):
        problems.append(
            Finding("throttling", "the processor is slowed by heat", "give it air or a heat sink, or lower max_rate_hz")
        )
    if any(
        0 < _number(path, "scaling_max_freq") < 0.6 * _number(path, "cpuinfo_max_freq")
        for path in system.find("sys/devices/system/cpu/cpufreq/policy*")
    ):
        problems.append(
            Finding(
                "throttling",
                "the processor's clock is capped",
                "choose a faster power mode (nvpmodel on a Jetson)",
                is_fatal=False,
            )
        )
    yield from problems or [Finding("power", "no sagging voltage, low battery or throttling is reported")]


def host_findings(config: Config) -> Iterator[Finding]:
    left_bytes, cause = Allowance(Path(config.state_dir, "recordings", "next"), config.recording.limits).left(0)
    yield (
        Finding("disk", f"{left_bytes // MB} MB may be recorded")
        if left_bytes > 0
        else Finding("disk", cause, "make room, or change that setting")
    )
    if not clock_is_synchronised():
        yield Finding(
            "clock",
            "not synchronised, so dates may be wrong",
            "connect to a network once, with timedatectl set-ntp true",
            is_fatal=False,
        )
    if config.sounds and not shutil.which("aplay"):
        yield Finding("sounds", "aplay is missing", "install alsa-utils")
