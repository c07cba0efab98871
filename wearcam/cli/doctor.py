import json
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wearcam.cli import common
from wearcam.cli.demo import DEMO_RECORDING
from wearcam.errors import WearcamError

if TYPE_CHECKING:
    from wearcam.daemon.config import Config
    from wearcam.rig.checks import Finding

_SETTLE_S, _GIVE_UP_S = 6.5, 14.0  # a warning about the rig takes five seconds to build up


def _settled_health(ask: Callable[[str], dict[str, Any]]) -> dict[str, Any]:
    """After every camera has had whole seconds of working, or a fair time to start."""
    start_s = ready_s = time.monotonic()
    while True:
        health = ask("status")
        if any(camera["age_s"] is None and not camera["error"] for camera in health["cameras"].values()):
            ready_s = time.monotonic()
        if time.monotonic() > min(ready_s + _SETTLE_S, start_s + _GIVE_UP_S):
            return health
        time.sleep(0.2)


def _daemon_findings(config: "Config", given: dict[str, str | None]) -> Iterator["Finding"]:
    from wearcam.bus.control import request
    from wearcam.daemon.background import background_daemon
    from wearcam.daemon.wiring import load_model, open_sources
    from wearcam.rig import checks
    from wearcam.rig.discovery import find_cameras
    from wearcam.rig.speed import speed_finding

    subject = "model"
    try:
        yield speed_finding(config, DEMO_RECORDING)
        subject = "daemon"
        if running := common.running_endpoint(config.bus.endpoint, given):
            health = request("status", running)["health"]
            yield checks.Finding("daemon", f"running at {running}")
            yield checks.Finding("model", f"{health['model']}, on {health['provider']}")
        else:
            subject = "model"
            model = load_model(config)
            yield checks.Finding("model", f"{model.manifest.name}, on {model.runs_on}")
            subject = "cameras"
            yield from checks.permission_findings(config)
            quiet = config.model_copy(update={"event_log": False, "sounds": False, "buttons": []})
            with background_daemon(quiet, open_sources(config, None, given), loop=True) as own:
                health = _settled_health(own.ask)
    except WearcamError as error:
        seen, _, fix = str(error).partition("; ")
        yield checks.Finding(subject, seen, fix or "correct that")
        for found in find_cameras() if subject == "cameras" else ():
            yield checks.Finding("plugged in", f"{found.source}: {found.description}")
        return
    yield from checks.camera_findings(health)
    yield from checks.bandwidth_findings(config, health)


@click.command(cls=common.Command)
@common.camera_options()
@common.config_option
@common.model_option
@common.endpoint_option
@common.json_option
def doctor(
    config_path: Path | None, model: str | None, endpoint: str | None, as_json: bool, **given: str | None
) -> None:
    """Check the cameras together, and this computer, and give a fix for each failure.

    It asks the running daemon if there is one, and opens the cameras itself if not. Exits 1 if a check fails.

    \b
    Examples:
      wearcam doctor
      wearcam doctor --left /dev/video0 --right /dev/video2
    """
    from wearcam.rig import checks

    config = common.configured(config_path or common.default_config(given), model, endpoint).with_sources(given)
    findings = [*_daemon_findings(config, given), *checks.power_findings(), *checks.host_findings(config)]
    if as_json:
        click.echo(json.dumps([vars(finding) for finding in findings]))
    for finding in () if as_json else findings:
        verdict, colour = (
            ("ok", "green") if not finding.fix else ("FAIL", "red") if finding.is_fatal else ("note", "yellow")
        )
        click.echo(f"{click.style(f'{verdict:6}', fg=colour)}{finding.subject}: {finding.seen}")
        if finding.fix:
            click.echo(f"      fix: {finding.fix}")
    sys.exit(any(finding.fix and finding.is_fatal for finding in findings))
