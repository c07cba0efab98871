import math
import shutil
import sys
import textwrap
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wearcam.cli import common
from wearcam.cli.train import show_held_out
from wearcam.errors import WearcamError
from wearcam.vocabulary import HANDS, Hand

if TYPE_CHECKING:
    from wearcam.daemon.config import Config
    from wearcam.learning.routine import Step, Thing

Ask = Callable[..., dict[str, Any]]
_PREFIX = "teach-"
_LEASE_S = 10.0
_CAMERA_WAIT_S = 20


def _things(texts: tuple[str, ...]) -> list["Thing"]:
    from wearcam.learning.routine import PAPER_GRASPS, Thing

    if not texts:
        click.echo("Grasps: " + ", ".join(f"{number} {name}" for number, name in enumerate(PAPER_GRASPS, 1)))
        texts = (click.prompt("Objects to teach, each with a grasp if you like (cup:2, pen:tripod, book)"),)
    things = [Thing.parse(part) for text in texts for part in text.split(",") if part.strip()]
    if not things:
        raise WearcamError("no object was named; try wearcam teach cup pen")
    return things


def _large(text: str) -> list[str]:
    """The text in block letters as wide as the terminal allows."""
    import cv2
    import numpy as np

    canvas = cv2.putText(np.zeros((48, 32 * len(text)), np.uint8), text, (2, 38), cv2.FONT_HERSHEY_SIMPLEX, 1.3, 255, 3)
    left, top, width, height = cv2.boundingRect(canvas)
    columns = min(shutil.get_terminal_size().columns - 4, 9 * len(text))
    pixels = (
        cv2.resize(canvas[top : top + height, left : left + width], (columns, 12), interpolation=cv2.INTER_AREA) > 110
    )
    return ["  " + "".join(" ▀▄█"[code] for code in row) for row in pixels[::2] + 2 * pixels[1::2]]


def _show(step: "Step", place: str, seconds_left: int, is_countdown: bool) -> None:
    if sys.stdout.isatty():
        colour = "white" if is_countdown else "yellow" if step.holder else "bright_blue"
        lines = ["", f"  {place}: {'get ready' if is_countdown else 'keep moving'}", "", *_large(step.headline), ""]
        lines += textwrap.wrap(
            step.instruction, shutil.get_terminal_size().columns - 2, initial_indent="  ", subsequent_indent="  "
        )
        click.clear()
        click.secho("\n".join([*lines, "", *_large(str(seconds_left))]), fg=colour, bold=not is_countdown)


def _guide(
    ask: Ask, steps: list["Step"], step_s: float, countdown_s: float, device: str, stop: threading.Event
) -> None:
    from wearcam.daemon.sounds import Speaker

    with closing(Speaker(device if shutil.which("aplay") else None)) as speaker:
        for number, step in enumerate(steps, 1):
            place = f"step {number} of {len(steps)}"
            if not sys.stdout.isatty():
                click.echo(f"{place}: {step.headline}. {step.instruction}")
            speaker.play(step.holder or "empty")
            for length_s, is_countdown in ((countdown_s, True), (step_s, False)):
                end_s = time.monotonic() + length_s
                while (left_s := end_s - time.monotonic()) > 0:
                    _show(step, place, math.ceil(left_s), is_countdown)
                    if not (recording := ask("record", action="renew", lease_s=_LEASE_S)["health"]["recording"])[
                        "active"
                    ]:
                        raise WearcamError(
                            f"the recording stopped: {recording['stopped_because'] or 'it was ended elsewhere'}"
                        )
                    if stop.wait((end_s - time.monotonic()) % 1):
                        raise WearcamError("teaching was interrupted; the model is unchanged")
                ask("mark", kind="start" if is_countdown else "end")
                if is_countdown:
                    speaker.play("start")


def _await_cameras(ask: Ask, stop: threading.Event) -> list[Hand]:
    """The hands that some camera can see."""
    deadline_s = time.monotonic() + _CAMERA_WAIT_S
    while True:
        health = ask("record", action="renew", lease_s=_LEASE_S)["health"]
        failing = [
            f"{slot} camera: {camera['error'] or camera['status']}"
            for slot, camera in health["cameras"].items()
            if camera["status"] != "ok"
        ]
        if not failing and health["recording"]["seconds"] > 0.5:
            return [hand for hand in HANDS if {hand, "head"} & health["cameras"].keys()]
        if health["recording"]["stopped_because"] or time.monotonic() > deadline_s or stop.wait(0.1):
            raise WearcamError(
                health["recording"]["stopped_because"]
                or f"{', '.join(failing) or 'no picture came'}; wearcam doctor says more"
            )


def _record(
    ask: Ask, config: "Config", things: list["Thing"], rounds: int, hand: Hand | None, step_s: float, countdown_s: float
) -> Path:
    from wearcam.learning.routine import labels_of, plan
    from wearcam.recording.labels import write_labels
    from wearcam.recording.reader import Recording

    stop = common.stop_on_signal()
    folder = Path(
        ask("record", name=_PREFIX + time.strftime("%Y-%m-%d-%H%M%S"), lease_s=_LEASE_S)["health"]["recording"][
            "folder"
        ]
    )
    try:
        hands = [each for each in _await_cameras(ask, stop) if hand in (None, each)]
        if not hands:
            raise WearcamError(f"no camera sees the {hand} hand; leave --hand out")
        steps = plan(things, hands, rounds)
        _guide(ask, steps, step_s, countdown_s, config.sound_device, stop)
    finally:
        common.restore_signals()
        ask("record", action="stop")
    while ask("status")["health"]["recording"]["active"]:
        time.sleep(0.05)
    write_labels(folder / "labels.csv", labels_of(steps, Recording(folder).episodes(), hands))
    return folder


def _fit(config: "Config", state_dir: Path, rounds: int) -> str:
    """Fits on all that was ever taught. Returns the new model's name."""
    from wearcam.daemon.model_shelf import ModelShelf
    from wearcam.daemon.wiring import load_model, open_take
    from wearcam.learning.training import train

    folders = sorted(labels.parent for labels in state_dir.glob(f"recordings/{_PREFIX}*/labels.csv"))
    if not folders:
        raise WearcamError("nothing has been taught yet; try wearcam teach cup pen")
    name = time.strftime("taught-%Y-%m-%d-%H%M%S")
    click.echo(f"Fitting to {len(folders)} teaching recordings in {folders[0].parent}")
    takes = [open_take(config, folder) for folder in folders]
    show_held_out(train(load_model(config), takes, ModelShelf(state_dir).models / name, config.core, fold_count=rounds))
    return name


@click.command(cls=common.Command)
@click.argument("objects", metavar="[OBJECT[:GRASP]]...", nargs=-1)
@click.option(
    "--rounds", default=3, type=click.IntRange(2, 20), show_default=True, help="Each is kept back in turn as a test."
)
@click.option(
    "--seconds", "step_s", default=4.5, type=click.FloatRange(0.5, 60), show_default=True, help="Of each step."
)
@click.option(
    "--countdown",
    "countdown_s",
    default=2.0,
    type=click.FloatRange(0, 60),
    show_default=True,
    help="Seconds before each step.",
)
@click.option("--hand", type=click.Choice(HANDS), help="Teach only this hand.")
@click.option("--refit", is_flag=True, help="Record nothing; fit again, as after correcting labels.")
@click.option("--undo", is_flag=True, help="Bring back the model that was in use before.")
@common.footage_options
@common.config_option
@common.model_option
@common.endpoint_option
def teach(
    objects: tuple[str, ...],
    rounds: int,
    step_s: float,
    countdown_s: float,
    hand: Hand | None,
    refit: bool,
    undo: bool,
    config_path: Path | None,
    model: str | None,
    endpoint: str | None,
    **given: str | None,
) -> None:
    """Teach wearcam your rig, objects and grasps. Two objects take two minutes.

    It guides you, records, fits, tests, and switches a running daemon to the new model. Teaching again
    adds to what was taught.

    \b
    Examples:
      wearcam teach cup pen
      wearcam teach cup:large-diameter key:lateral-pinch --hand right
      wearcam teach --undo
    """
    from wearcam.bus.control import request
    from wearcam.daemon.background import background_daemon
    from wearcam.daemon.model_shelf import ModelShelf
    from wearcam.daemon.wiring import open_sources

    things = [] if refit or undo else _things(objects)
    config = common.configured(config_path or common.default_config(given), model, endpoint)
    running = common.running_endpoint(config.bus.endpoint, given)
    state_dir = Path(request("status", running)["state_dir"] if running else config.state_dir)
    if things:
        with ExitStack() as stack:
            used = (
                running
                or stack.enter_context(background_daemon(config, open_sources(config, None, given))).daemon.endpoint
            )
            _record(
                lambda command, **arguments: request(command, used, _LEASE_S, **arguments),
                config,
                things,
                rounds,
                hand,
                step_s,
                countdown_s,
            )
    shelf = ModelShelf(state_dir)
    name = shelf.previous if undo else _fit(config, state_dir, rounds)
    if running:
        request("load_model", running, timeout_s=900, name=name)  # a first TensorRT build takes minutes
    else:
        shelf.choose(name)
    click.echo(
        f"{'The daemon now uses' if running else 'wearcam run will use'} {shelf.folder(name) or 'the default model'}"
    )
    if config.model and not model:
        click.echo("The config names a model, which wins at the next start; remove that line to keep this one.")
