"""status, pause, resume and mark: one request each to a running daemon."""

import json
import re
import time
from pathlib import Path
from typing import Any

import click

from wearcam.cli import common
from wearcam.errors import WearcamError

_UNITS_S = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}


def _ask(command: str, config_path: Path | None, endpoint: str | None, **arguments: Any) -> dict[str, Any]:
    from wearcam.bus.control import request

    return request(command, common.daemon_endpoint(config_path, endpoint), **arguments)


def _pause_line(health: dict[str, Any]) -> str:
    until_s = health["paused_until_unix_s"]
    return (
        f"paused until {time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(until_s)) if until_s else 'wearcam resume'}"
    )


def _status_lines(health: dict[str, Any], state: dict[str, Any] | None) -> list[str]:
    delay = "" if health["latency_ms"] is None else f", {health['latency_ms']:.0f} ms from capture"
    lines = [f"model {health['model']} on {health['provider']}, {health['tick_rate_hz']:g} ticks a second{delay}"]
    lines += [_pause_line(health)] * health["paused"]
    for slot, camera in health["cameras"].items():
        details = [f"{camera['rate_hz']:g} Hz", f"{camera['drops']} dropped", camera["mode"], camera["error"]]
        lines.append(f"{slot + ' camera':15}{camera['status']:8}{', '.join(filter(None, details))}")
    for hand in ("left", "right"):
        if event := state and state[hand]["event"]:
            lines.append(f"{hand + ' hand':15}{event['state']:8}{event['reason'] or event['object'] or ''}".rstrip())
    if recording := health["recording"]:
        lines.append(
            f"{'recording' if recording['active'] else 'recorded':15}{recording['folder']}: {common.recording_line(recording)}"
        )
    return lines + [f"warning: {warning}" for warning in health["warnings"]]


@click.command(cls=common.Command)
@common.config_option
@common.endpoint_option
@common.json_option
def status(config_path: Path | None, endpoint: str | None, as_json: bool) -> None:
    """Show a running daemon's health.

    \b
    Examples:
      wearcam status
      wearcam status --json
    """
    reply = _ask("status", config_path, endpoint)
    click.echo(json.dumps(reply) if as_json else "\n".join(_status_lines(reply["health"], reply["state"])))


@click.command(cls=common.Command)
@click.argument("duration", required=False)
@common.config_option
@common.endpoint_option
def pause(duration: str | None, config_path: Path | None, endpoint: str | None) -> None:
    """Close the cameras, for DURATION or until `resume`, across restarts too.

    \b
    Examples:
      wearcam pause
      wearcam pause 10m
    """
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?(s|m|min|h|)", (duration or "").lower())
    if duration is not None and not found:
        raise WearcamError(f"{duration!r} is not a duration; write it as 90s, 10m or 1.5h")
    seconds = float(found[1]) * _UNITS_S[found[2]] if found else None
    click.echo(_pause_line(_ask("pause", config_path, endpoint, seconds=seconds)["health"]))


@click.command(cls=common.Command)
@common.config_option
@common.endpoint_option
def resume(config_path: Path | None, endpoint: str | None) -> None:
    """Open the cameras again after a pause.

    \b
    Examples:
      wearcam resume
    """
    _ask("resume", config_path, endpoint)
    click.echo("resumed")


@click.command(cls=common.Command)
@click.argument("kind", type=click.Choice(["start", "end", "discard", "task"]))
@click.option("--task", default="", help="What is being done. It stays for later episodes.")
@common.config_option
@common.endpoint_option
def mark(kind: str, task: str, config_path: Path | None, endpoint: str | None) -> None:
    """Mark an episode in the recording that is being made.

    \b
    Examples:
      wearcam mark start --task "pour the water"
      wearcam mark end
      wearcam mark discard
    """
    click.echo(common.recording_line(_ask("mark", config_path, endpoint, kind=kind, task=task)["health"]["recording"]))
