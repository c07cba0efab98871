"""Builds the guest's disk: a small Debian, the wheel, and the checks that run at boot."""

import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs

from tools.vm.stand_in import write_stand_in_model

CACHE = platformdirs.user_cache_path("wearcam") / "vm"
_PACKAGES = "systemd-sysv,udev,dbus,kmod,linux-image-amd64,v4l-utils,python3,procps,tzdata"
_VENV = "home/wearer/.venv"
_PROJECT = Path(__file__).parents[2]
_FILES = {
    "etc/modprobe.d/vivid.conf": "options vivid n_devs=4 node_types=1,1,1,1 num_inputs=1,1,1,1 input_types=0,0,0,0\n",
    # All of vivid's cameras sit on one platform device, so each is given the port that USB would give it.
    "etc/udev/rules.d/61-ports.rules": "".join(
        f'ATTR{{name}}=="vivid-00{port}-vid-cap", SYMLINK+="v4l/by-path/port-{port}"\n' for port in range(4)
    ),
    "etc/modules-load.d/vivid.conf": "vivid\n",
    "etc/systemd/system/checks.service": f"""[Unit]
After=systemd-udev-trigger.service systemd-modules-load.service
[Service]
ExecStart=/{_VENV}/bin/python -u /opt/guest.py
StandardOutput=tty
TTYPath=/dev/ttyS0
FailureAction=poweroff-force
""",
}


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def build(work: Path) -> tuple[Path, Path, Path]:
    """The kernel, its initial RAM disk, and the disk."""
    if not (CACHE / "root/vmlinuz").exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        _run("mmdebstrap", "--variant=minbase", f"--include={_PACKAGES}", "bookworm", CACHE / "root")
    root = work / "root"
    _run("cp", "-a", CACHE / "root", root)
    source = shutil.copytree(
        _PROJECT, work / "source", symlinks=True, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info")
    )
    _run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", work, source)
    for user in ("wearer", "stranger"):
        _run("chroot", root, "useradd", "--create-home", user)
    (root / "home/wearer").chmod(0o700)
    _run("chroot", root, "python3", "-m", "venv", "--without-pip", f"/{_VENV}")
    # The guest has no network, so the host's pip fills the guest's environment.
    site = next((root / _VENV).glob("lib/python*/site-packages"))
    wheel = f"{next(work.glob('wearcam-*.whl'))}[cpu]"
    version = site.parent.name.removeprefix("python")
    _run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--python-version",
        version,
        "--only-binary=:all:",
        "--no-warn-conflicts",
        "--target",
        site,
        wheel,
    )
    for name, text in _FILES.items():
        (root / name).write_text(text)
    (root / "etc/systemd/system/multi-user.target.wants/checks.service").symlink_to("../checks.service")
    (root / "etc/systemd/system/serial-getty@ttyS0.service").symlink_to("/dev/null")
    shutil.copy(Path(__file__).with_name("guest.py"), root / "opt")
    write_stand_in_model(root / "opt/stand-in")
    _run("mke2fs", "-q", "-t", "ext4", "-d", root, work / "disk.img", "4G")
    return root / "vmlinuz", root / "initrd.img", work / "disk.img"
