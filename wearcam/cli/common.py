"""Options and output that the commands share."""

import json
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from wearcam.errors import WearcamError

if TYPE_CHECKING:
    from wearcam.bus.messages import Event, Message
    from wearcam.daemon.config import Config
    from wearcam.daemon.wiring import Replay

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
            ctx.exit(2)


config_option = click.option("--config", "config_path", type=PATH, metavar="FILE", help="Settings, as TOML.")
model_option = click.option("--model", metavar="DIR", help="A model folder, in place of the default model.")
endpoint_option = click.option(
    "--endpoint", metavar="ZMQ_ADDRESS", help="ipc://PATH or tcp://127.0.0.1:PORT. Default: a private socket."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def source_options(function: Function) -> Function:
    for role, place in (("head", "head"), ("right", "right wrist"), ("left", "left wrist")):
        function = click.option(
            f"--{role}", metavar="SOURCE", help=f"The {place} camera: a video, a folder of pictures or a URL."
        )(function)
    return click.argument("recording", metavar="[REC]", type=PATH, required=False)(function)


def configured(config_path: Path | None, model: str | None = None, endpoint: str | None = None) -> "Config":
    """The config file's settings, overridden by the options."""
    from wearcam.daemon.config import load_config

    config = load_config(config_path)
    bus = config.bus.model_copy(update={"endpoint": endpoint or config.bus.endpoint})
    return config.model_copy(update={"model": model or config.model, "bus": bus})


def stop_on_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop


def event_line(event: "Event", as_json: bool) -> str:
    from wearcam.bus.messages import as_map

    if as_json:
        return json.dumps(as_map(event))
    details = [
        event.reason,
        event.gesture,
        event.object,
        event.grasp_id and f"hold {event.grasp_id}",
        event.confidence and f"{event.confidence:.0%}",
        event.missed and f"{event.missed} earlier events missed",
    ]
    rest = ", ".join(str(detail) for detail in details if detail)
    return f"{event.t_s:9.2f} s  {event.hand:5}  {event.kind:7}  {event.state:7}  {rest}"


def with_progress(replay: "Replay", name: str) -> Iterator[list["Message"]]:
    """Shows a bar where a terminal is watching."""
    from tqdm import tqdm

    from wearcam.bus.messages import Snapshot

    total_s = replay.cameras.duration_ns / 1e9 or None
    layout = "{l_bar}{bar}| {n:.0f}/{total:.0f} s of footage, {remaining} left" if total_s else None
    with tqdm(desc=name, total=total_s, bar_format=layout, disable=None, leave=False, file=sys.stderr) as bar:
        for messages in replay:
            if isinstance(messages[-1], Snapshot):
                bar.update(min(messages[-1].t_s, total_s or messages[-1].t_s) - bar.n)
            yield messages
