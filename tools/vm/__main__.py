import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import click

from tools.vm.image import build

_TOOLS = {"qemu-system-x86_64": "qemu-system-x86", "mmdebstrap": "mmdebstrap", "mke2fs": "e2fsprogs"}


def boot(kernel: Path, initrd: Path, disk: Path, timeout_s: int, deadline_s: float) -> bool:
    """Shows the guest's checks as they happen, and presses a key on its keyboard when asked."""
    command: list[str | Path] = [
        "timeout",
        str(timeout_s),
        "qemu-system-x86_64",
        "-accel",
        "tcg",
        "-cpu",
        "max",
        "-smp",
        "2",
        "-m",
        "2G",
    ]
    command += [
        "-nographic",
        "-nic",
        "none",
        "-kernel",
        kernel,
        "-initrd",
        initrd,
        "-drive",
        f"file={disk},format=raw,if=virtio",
    ]
    command += ["-append", f"root=/dev/vda rw console=ttyS0 quiet systemd.show_status=no deadline_s={deadline_s}"]
    passed = False
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, errors="replace") as guest:
        assert guest.stdin and guest.stdout  # noqa: PT018
        for line in guest.stdout:
            if "guest: " in line:
                click.echo(line.partition("guest: ")[2].rstrip())
            if "guest: press the button" in line:
                guest.stdin.write("\x01csendkey f12\n\x01c")  # by way of QEMU's monitor
                guest.stdin.flush()
            passed |= "guest: all checks passed" in line
    return passed


@click.command()
@click.option("--deadline", "deadline_s", default=1.0, show_default=True, help="Seconds from unplugging to unknown.")
@click.option("--timeout", "timeout_s", default=1800, show_default=True, help="Seconds.")
def main(deadline_s: float, timeout_s: int) -> None:
    """Install the wheel in a virtual machine, run setup, reboot, and check the service. Needs root."""
    missing = [package for tool, package in _TOOLS.items() if not shutil.which(tool)]
    if missing or os.geteuid():
        raise click.UsageError(f"run as root, with Debian's {', '.join(missing or _TOOLS.values())}")
    with tempfile.TemporaryDirectory() as work:
        if not boot(*build(Path(work)), timeout_s, deadline_s):
            raise SystemExit("the virtual machine's checks failed")


main()
