"""Installs and removes the systemd unit and the udev rules."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import wearcam
from wearcam.daemon.config import SERVICE_CONFIG, Config
from wearcam.errors import WearcamError
from wearcam.perception.model import DEFAULT_MODEL

SHIPPED = Path(__file__).parent
UNIT = "wearcam.service"
_COPIES = {
    "systemd/wearcam.service": Path("/etc/systemd/system", UNIT),
    "systemd/wearcam.sysusers": Path("/etc/sysusers.d/wearcam.conf"),
    "systemd/80-wearcam-gopro.network": Path("/etc/systemd/network/80-wearcam-gopro.network"),
    "udev/70-wearcam.rules": Path("/etc/udev/rules.d/70-wearcam.rules"),
}
_DROP_IN = Path(f"/etc/systemd/system/{UNIT}.d/10-environment.conf")
_ROLE_RULES = Path("/etc/udev/rules.d/71-wearcam-roles.rules")
_HIDDEN_FROM_SERVICE = ("/home", "/root", "/tmp", "/var/tmp")


def _run(*command: str) -> str:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise WearcamError(f"{' '.join(command)} failed: {' '.join(result.stderr.split())}")
    return result.stdout


def require_root() -> None:
    if os.geteuid() != 0:
        raise WearcamError(
            f"the service is installed and removed as root; run sudo {sys.executable} -m wearcam {' '.join(sys.argv[1:3])}"
        )
    if not Path("/run/systemd/system").is_dir():
        raise WearcamError("systemd is not running here, so there can be no service; use wearcam run")


def _quoted(path: str | Path) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", str(path)).replace("%", "%%") + '"'


def drop_in(model: str | None) -> str:
    """Runs this very environment. Where that lies in a home folder, only it is made visible."""
    places: list[str | Path | None] = [sys.prefix, sys.base_prefix, Path(wearcam.__file__).parent, DEFAULT_MODEL, model]
    needed = sorted({Path(place).resolve() for place in places if place})
    outermost = [path for path in needed if not set(path.parents) & set(needed)]
    return "\n".join(
        [
            "[Service]",
            "ExecStart=",
            f"ExecStart={_quoted(sys.executable)} -m wearcam run --service --config {SERVICE_CONFIG}",
            *(
                f"BindReadOnlyPaths={_quoted(path)}"
                for path in outermost
                if any(map(path.is_relative_to, _HIDDEN_FROM_SERVICE))
            ),
            "",
        ]
    )


def _match_of(link: str) -> str | None:
    """A udev match for the device behind a `by-path` or `by-id` link, which need not be plugged in."""
    found = re.fullmatch(r"/dev/((?:v4l|input)/by-(?:path|id)/[\w.:+#=@-]+)", link)
    return f'SYMLINK=="{found[1]}"' if found else None


def role_rules(config: Config) -> str:
    lines = ["# Written by wearcam setup."]
    for slot, camera in config.cameras.by_slot.items():
        if match := _match_of(camera.source or ""):
            lines.append(f'SUBSYSTEM=="video4linux", {match}, SYMLINK+="wearcam/{slot}"')
    for button in config.buttons:
        if not (match := _match_of(button.device)):
            raise WearcamError(
                f"button {button.device}: its number may change; give its name in /dev/input/by-id or by-path"
            )
        # This one device only: the group input would let the daemon read every keyboard.
        lines.append(f'SUBSYSTEM=="input", {match}, GROUP="wearcam", MODE="0640"')
    return "\n".join([*lines, ""])


def _reload() -> None:
    _run("systemctl", "daemon-reload")
    _run("udevadm", "control", "--reload")
    subsystems = [f"--subsystem-match={name}" for name in ("video4linux", "usb", "tty", "input", "iio", "hidraw")]
    _run("udevadm", "trigger", "--settle", *subsystems)


def stop_if_running() -> bool:
    is_running = subprocess.run(["systemctl", "--quiet", "is-active", UNIT]).returncode == 0
    if is_running:
        _run("systemctl", "stop", UNIT)
    return is_running


def start() -> None:
    _run("systemctl", "restart", UNIT)


def install(config: Config, user: str | None) -> None:
    """`user` joins the group that may use the service."""
    files = {target: (SHIPPED / name).read_text() for name, target in _COPIES.items()}
    for target, text in (files | {_DROP_IN: drop_in(config.model), _ROLE_RULES: role_rules(config)}).items():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text)
        target.chmod(0o644)
    _run("systemd-sysusers", str(_COPIES["systemd/wearcam.sysusers"]))
    if user:
        _run("usermod", "--append", "--groups", "wearcam", user)
    shutil.chown(SERVICE_CONFIG, "root", "wearcam")
    SERVICE_CONFIG.chmod(0o640)
    SERVICE_CONFIG.parent.chmod(0o755)
    _reload()
    _run("systemctl", "enable", UNIT)
    start()


def remove() -> None:
    """The config, the recordings, the log and the user that owns them all stay."""
    if _COPIES["systemd/wearcam.service"].exists():
        _run("systemctl", "disable", "--now", UNIT)
    for path in (*_COPIES.values(), _DROP_IN, _ROLE_RULES):
        path.unlink(missing_ok=True)
    with suppress(OSError):  # the user's own drop-ins stay
        _DROP_IN.parent.rmdir()
    _reload()
