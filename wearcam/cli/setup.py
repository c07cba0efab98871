import os
import time
from pathlib import Path

import click

from wearcam.cli import common
from wearcam.errors import WearcamError
from wearcam.vocabulary import ROLES, SLOTS, Slot

_PLACES = {"left": "left wrist", "right": "right wrist", "head": "head"}
_COVER_TIMEOUT_S, _LIGHT_S = 12, 8


def _identify(candidates: tuple[str, ...]) -> dict[Slot, str | None]:
    from wearcam.rig.brightness import covered_camera, photometers
    from wearcam.rig.discovery import find_cameras

    found = find_cameras()
    for camera in found:
        click.echo(f"{'Cannot use' if camera.kind == 'unusable' else 'Found'} {camera.source}: {camera.description}")
    sources: dict[Slot, str | None] = dict.fromkeys(SLOTS)
    sources["thermal"] = next((camera.source for camera in found if camera.kind == "thermal"), None)
    colour = [camera.source for camera in found if camera.kind == "colour"] + list(candidates)
    if not colour:
        raise WearcamError("no colour camera found; plug one in, or name cameras with --left, --right and --head")
    with photometers(colour) as meters:
        for role in ROLES:
            if unnamed := {text: meter for text, meter in meters.items() if text not in sources.values()}:
                click.echo(
                    f"Cover the {_PLACES[role]} camera with your hand. If there is none, wait {_COVER_TIMEOUT_S} s."
                )
                sources[role] = text = covered_camera(unnamed, _COVER_TIMEOUT_S)
                click.echo(f"  {role}: {meters[text].source.name if text else 'none'}")
    if not any(sources[role] for role in ROLES):
        raise WearcamError("no camera was covered, so nothing was written; cover each lens fully, in a lit room")
    return sources


def _measure_latencies_ms(sources: dict[str, str]) -> dict[str, float]:
    from wearcam.rig.brightness import latencies_ms, photometers, relative_delays_ms

    with photometers(list(sources.values())) as meters:
        click.echo(
            f"Point the cameras at one lamp, hold them still, and switch it off and on a few times for {_LIGHT_S} s."
        )
        start_s = time.monotonic()
        time.sleep(_LIGHT_S)
        delays_ms = relative_delays_ms({role: meters[text].since(start_s) for role, text in sources.items()})
    found = latencies_ms(delays_ms, {role: meters[text].source.default_latency_ms for role, text in sources.items()})
    click.echo("  latencies: " + ", ".join(f"{role} {ms:.0f} ms" for role, ms in found.items()))
    return found


def _as_stored(text: str) -> str:
    from wearcam.capture.kinds import live_kind
    from wearcam.rig.discovery import stable_name

    return (
        stable_name(Path(text)) if text.startswith("/dev/video") else text if live_kind(text) else os.path.abspath(text)
    )


def _configure(
    path: Path, given: dict[str, str | None], candidates: tuple[str, ...], delays: bool | None, **extras: str | None
) -> None:
    from wearcam.daemon.config import Config, load_config
    from wearcam.daemon.wiring import open_sources
    from wearcam.rig.config_file import update_config

    sources: dict[Slot, str | None] = {slot: _as_stored(text) for slot in SLOTS if (text := given[slot])}
    is_guided = not sources and (bool(candidates) or not path.exists() or not (delays or any(extras.values())))
    if is_guided:
        sources = _identify(candidates)
    planned = (load_config(path) if path.exists() else Config()).with_sources(sources, removes=True)
    open_sources(planned, None, {})
    colour: dict[str, str] = {role: text for role in ROLES if (text := planned.cameras.by_slot[role].source)}
    latencies_ms = {}
    if len(colour) > 1 and (is_guided if delays is None else delays):
        try:
            latencies_ms = _measure_latencies_ms(colour)
        except WearcamError as error:
            if delays:
                raise
            click.echo(f"  Skipped: {error} with wearcam setup --delays")
    update_config(
        path, sources | {role: colour[role] for role in ROLES if role in latencies_ms}, latencies_ms, **extras
    )
    click.echo(f"Wrote {path}")


@click.command(cls=common.Command)
@common.camera_options()
@click.option(
    "--candidate", "candidates", metavar="SOURCE", multiple=True, help="A camera that cannot be found, such as a URL."
)
@click.option(
    "--delays/--no-delays", default=None, help="Measure the cameras' delays with a lamp. Default: when guided."
)
@click.option("--participant", help="The wearer's name or code, for the event log and recordings.")
@click.option("--button", metavar="DEVICE", help="A device in /dev/input/by-id whose keys pause and resume.")
@click.option("--config", "config_path", type=common.PATH, metavar="FILE", help="Write this file, not the usual one.")
@click.option("--install", is_flag=True, help="Install the udev rules and the service, and start it. Needs root.")
@click.option("--remove", is_flag=True, help="Remove the rules and the service. Recordings and the config stay.")
def setup(
    candidates: tuple[str, ...],
    delays: bool | None,
    participant: str | None,
    button: str | None,
    config_path: Path | None,
    install: bool,
    remove: bool,
    **given: str | None,
) -> None:
    """Find the cameras, learn which is which, and write the config.

    With no camera named it guides you. With cameras named it runs unattended. Other settings in an
    existing config are kept.

    \b
    Examples:
      wearcam setup
      sudo .venv/bin/wearcam setup --install
      wearcam setup --left /dev/video0 --right /dev/video2 --head realsense:
    """
    from wearcam.daemon.config import SERVICE_CONFIG, load_config, user_config_path
    from wearcam.rig import service

    if install + remove + bool(config_path) > 1:
        raise WearcamError(
            f"give only one of --install, --remove and --config; the service's config is {SERVICE_CONFIG}"
        )
    if install or remove:
        service.require_root()
    if remove:
        service.remove()
        click.echo("Removed the service and the rules. Recordings, the log and the config are kept.")
        return
    was_running = install and service.stop_if_running()  # it holds the cameras
    try:
        path = SERVICE_CONFIG if install else config_path or user_config_path()
        _configure(path, given, candidates, delays, participant=participant, button=button)
    except BaseException:
        if was_running:
            service.start()
        raise
    if install:
        service.install(load_config(SERVICE_CONFIG), os.environ.get("SUDO_USER"))
        click.echo("The service is running, and starts at every boot. Log in again, then try wearcam status.")
