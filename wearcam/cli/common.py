"""Options and output that the commands share."""

import json
import logging
import os
import signal
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from wearcam.errors import WearcamError, cause_of
from wearcam.vocabulary import SLOTS, Slot

if TYPE_CHECKING:
    from wearcam.bus.messages import Event
    from wearcam.daemon.config import Config

Function = TypeVar("Function", bound=Callable[..., Any])
PATH = click.Path(path_type=Path, readable=False)


class Command(click.Command):
    """Turns a user's mistake into one message and exit status 2."""

    def invoke(self, ctx: click.Context) -> Any:
        # Our matrices are tiny, so BLAS threads would only cost start-up time and battery.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        logging.basicConfig(format="wearcam: %(message)s")
        logging.getLogger("wearcam").setLevel(logging.INFO)
        try:
            return super().invoke(ctx)
        except WearcamError as error:
            click.echo(f"wearcam: {error}", err=True)
        except OSError as error:
            if not error.filename:
                raise
            click.echo(f"wearcam: {error.filename}: {cause_of(error)}; check the path, and your access to it", err=True)
        ctx.exit(2)


config_option = click.option("--config", "config_path", type=PATH, metavar="FILE", help="Settings, as TOML.")
model_option = click.option("--model", metavar="DIR", help="A model folder, in place of the default model.")
endpoint_option = click.option(
    "--endpoint", metavar="ZMQ_ADDRESS", help="ipc://PATH or tcp://127.0.0.1:PORT. Default: a private socket."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


sync_option = click.option(
    "--sync", type=click.Choice(["start", "timecode"]), help="How separate files line up. Default: they start together."
)
_CAMERA_HELP = {
    "left": "The left wrist camera: a video, a folder of pictures, /dev/video0, gopro:SERIAL, realsense: or a URL.",
    "right": "The right wrist camera.",
    "head": "The head camera.",
    "thermal": "A thermal camera beside the head camera: boson:, a video or a folder of pictures.",
    "depth": "Depth in 16-bit millimetres, aligned to the head camera. A RealSense gives its own.",
}


def camera_options(slots: tuple[Slot, ...] = SLOTS) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for slot in reversed(slots):
            function = click.option(f"--{slot}", metavar="SOURCE", help=_CAMERA_HELP[slot])(function)
        return function

    return decorate


port_option = click.option("--port", default=0, type=click.IntRange(0, 65535), help="Default: any free one.")
calibration_option = click.option("--calibration", metavar="FILE", help="What wearcam calibrate wrote.")
colour_only_option = click.option("--colour-only", is_flag=True, help="Do not use thermal or depth pictures.")
recordings_argument = click.argument("recordings", metavar="REC...", type=PATH, nargs=-1, required=True)
recording_argument = click.argument("recording", metavar="[REC]", type=PATH, required=False)


def default_config(given: dict[str, str | None], recording: Path | None = None) -> Path | None:
    """The rig's own config, unless cameras were named: its other cameras must not be opened unasked."""
    from wearcam.daemon.config import rig_config_path

    return None if recording or any(given.values()) else rig_config_path()


def configured(
    config_path: Path | None,
    model: str | None = None,
    endpoint: str | None = None,
    sync: str | None = None,
    calibration: str | None = None,
    colour_only: Any = False,
) -> "Config":
    """The config file's settings, overridden by the options."""
    from wearcam.daemon.config import load_config

    config = load_config(config_path)
    options = {"model": model, "sync": sync, "calibration": calibration, "fusion": False if colour_only else None}
    config = config.model_copy(update={key: value for key, value in options.items() if value is not None})
    return config.with_endpoint(endpoint or config.bus.endpoint)


def rig_config(config_path: Path | None) -> "Config":
    """The config as the daemon will see it, for commands that leave files for the daemon to find."""
    from wearcam.daemon.config import SERVICE_CONFIG, for_service

    config = configured(config_path := config_path or default_config({}))
    return for_service(config) if config_path == SERVICE_CONFIG else config


def refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise WearcamError(f"{path} exists; choose another name, or remove it")


def daemon_endpoint(config_path: Path | None, endpoint: str | None) -> str | None:
    return endpoint or (configured(config_path).bus.endpoint if config_path else None)


def running_endpoint(endpoint: str | None, given: dict[str, str | None]) -> str | None:
    """The daemon to work through: one that is running, unless cameras were named."""
    from wearcam.bus.endpoints import check_reachable, find_endpoint, is_served

    if any(given.values()):
        return None
    check_reachable(endpoint := endpoint or find_endpoint())
    return endpoint if is_served(endpoint) else None


def _clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def recording_line(recording: dict[str, Any]) -> str:
    parts = [_clock(recording["seconds"]), f"{recording['size_bytes'] / 1e6:.1f} MB", f"{recording['drops']} unwritten"]
    if recording["active"] and recording["time_left_s"] is not None:
        parts.append(f"room for {_clock(recording['time_left_s'])}")
    parts.append(
        f"IN EPISODE {recording['episodes']}" if recording["in_episode"] else f"episodes: {recording['episodes']}"
    )
    if recording["stopped_because"]:
        parts.append(f"stopped, because {recording['stopped_because']}")
    return ", ".join(parts)


def stop_on_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # From another thread: the signal may come while this one holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set, daemon=True).start())
    return stop


def wait_for(stop: threading.Event) -> None:
    # A signal that comes just as a wait begins is handled only when that wait ends.
    while not stop.wait(0.5):
        pass


def restore_signals() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def event_line(event: "Event", as_json: bool, recording: Path | None = None) -> str:
    from wearcam.bus.messages import as_map

    if as_json:
        return json.dumps(as_map(event) | ({"recording": str(recording)} if recording else {}))
    details = [
        event.reason,
        event.gesture,
        event.object,
        event.grasp_id and f"hold {event.grasp_id}",
        event.confidence and f"{event.confidence:.0%}",
        event.missed and f"{event.missed} earlier events missed",
    ]
    rest = ", ".join(str(detail) for detail in details if detail)
    return f"{recording or ''}{event.t_s:9.2f} s  {event.hand:5}  {event.kind:7}  {event.state:7}  {rest}"
