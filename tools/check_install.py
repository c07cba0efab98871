"""Installs wearcam as users would, outside the checkout, and runs it."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

_CHECKOUT = Path(__file__).parents[1]
_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
_EXTRAS = ("cpu", "gpu", "boson", "realsense", "names", "train", "cpu,boson,realsense,names,train,dev")
_CORTEX_A76 = "Features\t: fp asimd\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x4\nCPU part\t: 0xd0b\nCPU revision\t: 1\n"
_BOARDS = {  # Python, glibc, and the extras of its recipe
    "JetPack 6": ("3.10", 35, "cpu,boson,realsense"),
    "Raspberry Pi OS 12": ("3.11", 36, "cpu,boson"),
    "Raspberry Pi OS 13": ("3.13", 41, "cpu,boson"),
}


def _run(*command: str | Path, folder: Path) -> str:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode:
        raise click.ClickException(f"{' '.join(map(str, command))}\n{result.stderr[-2000:]}")
    return result.stdout


def _try_out(python: str, requirement: str, work: Path) -> None:
    shutil.rmtree(work / "venv", ignore_errors=True)
    _run(python, "-m", "venv", "venv", folder=work)
    _run("venv/bin/pip", "install", "--quiet", "--no-compile", requirement, folder=work)
    wearcam = ["env", "--ignore-environment", f"HOME={work}", f"XDG_RUNTIME_DIR={work}", f"{work}/venv/bin/wearcam"]
    if "grasp" not in _run(*wearcam, "demo", folder=work):
        raise click.ClickException("the demo found no grasp")
    _run(*wearcam, "setup", "--head", next(work.glob("venv/lib/*/site-packages/wearcam/demo/head.mp4")), folder=work)
    click.echo(f"ok  demo and setup, {_run(python, '--version', folder=work).strip()}, from {requirement}")


def _resolve(requirement: str, work: Path, *options: str) -> None:
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--dry-run", "--ignore-installed", "--report", "-"]
    names = [each["metadata"]["name"] for each in json.loads(_run(*pip, *options, requirement, folder=work))["install"]]
    if len(opencvs := [name for name in names if name.startswith("opencv")]) != 1:
        raise click.ClickException(f"{requirement} brings {opencvs}")


def _for_arm(python: str, glibc: int) -> list[str]:
    platforms = [f"--platform=manylinux_2_{minor}_aarch64" for minor in range(17, glibc + 1)]
    return [
        *platforms,
        "--platform=manylinux2014_aarch64",
        f"--python-version={python}",
        "--only-binary=:all:",
        "--target=arm",
    ]


def _emulate(wheel: Path, work: Path) -> None:
    python, glibc, _ = _BOARDS["Raspberry Pi OS 12"]
    packages = "--include=python3-minimal,libpython3-stdlib,libstdc++6"
    _run(
        "mmdebstrap",
        "--variant=extract",
        "--architectures=arm64",
        packages,
        "--skip=check/qemu",
        "bookworm",
        "root",
        folder=work,
    )
    _run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-compile",
        *_for_arm(python, glibc),
        f"{wheel}[cpu]",
        folder=work,
    )
    # ONNX Runtime crashes on the host's description of an x86 processor, so QEMU is given one of a Cortex-A76.
    (work / "root/proc").mkdir(exist_ok=True)
    (work / "root/proc/cpuinfo").write_text(
        "".join(f"processor\t: {index}\n{_CORTEX_A76}\n" for index in range(os.cpu_count() or 1))
    )
    (work / "slow.toml").write_text("max_rate_hz = 2")
    replay = ["-m", "wearcam", "replay", "--left", "arm/wearcam/demo/left.mp4", "--config", "slow.toml"]
    emulated = [
        "qemu-aarch64-static",
        "-cpu",
        "cortex-a76",
        "-L",
        "root",
        "-E",
        "PYTHONPATH=arm",
        f"root/usr/bin/python{python}",
    ]
    arm, native = (
        [line.split()[:5] for line in _run(*each, *replay, folder=work).splitlines()]
        for each in (emulated, [sys.executable])
    )
    if arm != native:
        raise click.ClickException(f"aarch64 gives other events: {arm}")
    click.echo(f"ok  replay under aarch64 emulation: the same {len(arm)} events")


def _readme_in_debian(work: Path) -> None:
    """The root has Python and venv, as the README asks, and trusts the certificates that this computer does."""
    commands = re.findall(r"```sh\n(.*)\n```", (_CHECKOUT / "README.md").read_text())
    _run("git", "-C", _CHECKOUT, "archive", "--prefix=wearcam/", f"--output={work}/source.tar", "HEAD", folder=work)
    hooks = ["tar-in source.tar /root", f"upload {_CERTIFICATES} {_CERTIFICATES}"] + [
        f'chroot "$1" env -i HOME=/root PATH=/usr/bin sh -c {shlex.quote(f"cd /root/wearcam && {command}")} >> log'
        for command in commands
    ]
    options = ["--variant=minbase", "--include=python3-venv", *(f"--customize-hook={hook}" for hook in hooks)]
    try:
        _run("mmdebstrap", *options, "trixie", os.devnull, folder=work)
    finally:
        click.echo(_run("tail", "-n", "40", "log", folder=work), nl=False)
    click.echo(f"ok  the README's {len(commands)} commands, in a clean Debian 13")


@click.command()
@click.argument("pythons", nargs=-1)
@click.option("--extras", is_flag=True, help="Also resolve each extra, and each board's recipe.")
@click.option("--arm", is_flag=True, help="Also replay under emulation. Needs root, mmdebstrap and qemu-user-static.")
@click.option("--debian", is_flag=True, help="Also run the README's commands in a new root. Needs root and mmdebstrap.")
def main(pythons: tuple[str, ...], extras: bool, arm: bool, debian: bool) -> None:
    """The last commit is installed with each of PYTHONS, in turn from a wheel and from a git URL."""
    with tempfile.TemporaryDirectory() as name:
        work, url = Path(name), f"git+{_CHECKOUT.as_uri()}"
        _run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", url, folder=work)
        wheel = next(work.glob("*.whl"))
        for index, python in enumerate(pythons):
            _try_out(python, f"wearcam[cpu] @ {url}" if index % 2 else f"{wheel}[cpu]", work)
        for extra in _EXTRAS if extras else ():
            _resolve(f"{wheel}[{extra}]", work)
            click.echo(f"ok  [{extra}] resolves, with one OpenCV")
        for board, (python, glibc, extra) in _BOARDS.items() if extras else ():
            _resolve(f"{wheel}[{extra}]", work, *_for_arm(python, glibc))
            click.echo(f"ok  [{extra}] resolves for {board}")
        if arm:
            _emulate(wheel, work)
        if debian:
            (work / "log").touch()
            _readme_in_debian(work)


main()
