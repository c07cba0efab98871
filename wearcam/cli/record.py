"""`wearcam-record`."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from wearcam import __version__
from wearcam.cli import common
from wearcam.cli.keyboard import single_keys, typed
from wearcam.errors import WearcamError, cause_of

_LEASE_S = 10.0
_QUIET_LINE_PERIOD_S = 10  # where no terminal is watching
_KEYS_HELP = "space: start or end an episode   d: discard it   t: type its task   q: stop"


class _Console:
    """Shows progress and turns keys into marks, the same whichever daemon records."""

    def __init__(self, ask: Callable[..., dict[str, Any]], stop: threading.Event) -> None:
        self._ask, self._stop = ask, stop
        self._task: str | None = None  # while it is being typed
        self._next_line_s = 0.0

    def follow(self, task: str, is_over: Callable[[], bool] = lambda: False) -> None:
        with single_keys() as has_keys:
            if has_keys:
                click.echo(_KEYS_HELP, err=True)
            if task:
                self._mark("task", task)
            while not self._stop.is_set() and not is_over():
                health = self._ask("record", action="renew", lease_s=_LEASE_S)
                if not health["recording"]["active"]:
                    break
                self._show(health)
                for key in typed(has_keys, 0.2):
                    self._press(key)

    def _mark(self, kind: str, task: str = "") -> None:
        try:
            self._ask("mark", kind=kind, task=task)
        except WearcamError as error:
            click.echo(f"\nwearcam: {error}", err=True)

    def _press(self, key: str) -> None:
        if self._task is not None:
            if key in "\r\n":
                self._mark("task", self._task)
            self._task = None if key in "\r\n\x1b" else self._task[:-1] if key in "\b\x7f" else self._task + key
        elif key in " \r\n":
            self._mark("end" if self._ask("status")["recording"]["in_episode"] else "start")
        elif key == "d":
            self._mark("discard")
        elif key == "t":
            self._task = ""
        elif key == "q":
            self._stop.set()

    def _show(self, health: dict[str, Any]) -> None:
        rates = [
            f"{slot} {camera['rate_hz']:.0f} Hz" if camera["status"] == "ok" else f"{slot} {camera['status']}"
            for slot, camera in health["cameras"].items()
        ]
        drops = sum(camera["drops"] for camera in health["cameras"].values())
        line = f"{common.recording_line(health['recording'])} | {', '.join(rates)}, {drops} late or lost"
        if sys.stderr.isatty():
            line = line if self._task is None else f"task: {self._task}"
            click.echo(f"\r{line[: shutil.get_terminal_size().columns - 1]}\x1b[K", nl=False, err=True)
        elif time.monotonic() >= self._next_line_s:
            self._next_line_s = time.monotonic() + _QUIET_LINE_PERIOD_S
            click.echo(line, err=True)


def _asker(endpoint: str) -> Callable[..., dict[str, Any]]:
    from wearcam.bus.control import request

    return lambda command, **arguments: request(command, endpoint, timeout_s=_LEASE_S, **arguments)["health"]


def _end_through(endpoint: str) -> dict[str, Any]:
    ask = _asker(endpoint)
    if not ask("record", action="stop")["recording"]:
        raise WearcamError("nothing is being recorded")
    while (recording := ask("status")["recording"])["active"]:
        time.sleep(0.05)
    return recording


def _copy(folder: Path, out: Path) -> None:
    from tqdm import tqdm

    try:
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
        for path in tqdm(sorted(folder.iterdir()), desc="copying", unit="segment", disable=None, leave=False):
            (out / path.name).touch(0o600, exist_ok=False)
            shutil.copyfile(path, out / path.name)
    except OSError as error:
        raise WearcamError(f"cannot copy to {out}: {cause_of(error)}; the recording is whole in {folder}") from None
    click.echo(f"The daemon keeps its own copy in {folder}.", err=True)


def _report(recording: dict[str, Any], out: Path | None = None) -> None:
    folder = Path(recording["folder"])
    click.echo(f"{os.linesep if sys.stderr.isatty() else ''}{common.recording_line(recording)}", err=True)
    if recording["size_bytes"]:
        if out:
            _copy(folder, out)
        click.echo(out or folder)
    if recording["stopped_because"] or not recording["size_bytes"]:
        if not recording["stopped_because"]:
            click.echo("wearcam: no camera gave a picture; wearcam doctor says why", err=True)
        sys.exit(1)


@click.command(cls=common.Command, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="wearcam-record")
@click.option(
    "--out", type=common.PATH, metavar="DIR", help="A new folder for the recording. Default: named by date and time."
)
@click.option("--seconds", type=click.FloatRange(0, 1e9, min_open=True), help="Stop after this long.")
@click.option("--task", default="", help="What is done in the episodes.")
@click.option("--stop", "ends_running", is_flag=True, help="End the recording that a running daemon is making.")
@common.camera_options()
@common.config_option
@common.model_option
@common.endpoint_option
def record(
    out: Path | None,
    seconds: float | None,
    task: str,
    ends_running: bool,
    config_path: Path | None,
    model: str | None,
    endpoint: str | None,
    **given: str | None,
) -> None:
    """Record every camera, with capture times, events and episode marks.

    If a daemon is running and no camera is named, that daemon records, and --out gets a copy at the end.
    Prints the recording's folder. Exits 1 if it had to stop early.

    \b
    Examples:
      wearcam-record
      wearcam-record --out kitchen --seconds 60 --task "make tea"
      wearcam-record --head /dev/video0 --out desk
    """
    stop = common.stop_on_signal()
    from wearcam.bus.endpoints import find_endpoint
    from wearcam.recording.space import Limits, check_new_recording

    asked_for = common.daemon_endpoint(config_path, endpoint)
    if ends_running:
        return _report(_end_through(asked_for or find_endpoint()))
    if running := common.running_endpoint(asked_for, given):
        if out:
            check_new_recording(out, Limits(0, None))
        _asker(running)("record", action="start", seconds=seconds, lease_s=_LEASE_S)
        _Console(_asker(running), stop).follow(task)
        return _report(_end_through(running), out)

    from wearcam.daemon.background import background_daemon
    from wearcam.daemon.wiring import open_sources

    config = common.configured(config_path or common.default_config(given), model, endpoint)
    folder = out or Path(time.strftime("wearcam-%Y-%m-%d-%H%M%S"))
    with background_daemon(config, open_sources(config, None, given), folder, seconds) as own, suppress(WearcamError):
        _Console(own.ask, stop).follow(task, own.outcome.done)
    return _report(vars(own.daemon.recording))
