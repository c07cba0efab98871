import shutil
import sys
import textwrap
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wearcam.cli import common
from wearcam.cli.train import show_held_out
from wearcam.vocabulary import HANDS, ROLES, Hand

if TYPE_CHECKING:
    from wearcam.rig.teaching import Prompt


def _asked_objects() -> str:
    from wearcam.learning.routine import PAPER_GRASPS

    click.echo("Grasps: " + ", ".join(f"{number} {name}" for number, name in enumerate(PAPER_GRASPS, 1)))
    return click.prompt("Objects to teach, each with a grasp if you like (cup:2, pen:tripod, book)")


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


class _Screen:
    """Large prompts on a terminal, and elsewhere a line for each step."""

    def __init__(self) -> None:
        self._place = ""

    def __call__(self, prompt: "Prompt") -> None:
        step, is_new, self._place = prompt.step, prompt.place != self._place, prompt.place
        if sys.stdout.isatty():
            colour = "white" if prompt.is_countdown else "yellow" if step.holder else "bright_blue"
            lines = [
                "",
                f"  {prompt.place}: {'get ready' if prompt.is_countdown else 'keep moving'}",
                "",
                *_large(step.headline),
                "",
            ]
            lines += textwrap.wrap(
                step.instruction, shutil.get_terminal_size().columns - 2, initial_indent="  ", subsequent_indent="  "
            )
            click.clear()
            click.secho(
                "\n".join([*lines, "", *_large(str(prompt.seconds_left))]), fg=colour, bold=not prompt.is_countdown
            )
        elif is_new:
            click.echo(f"{prompt.place}: {step.headline}. {step.instruction}")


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
@common.camera_options(ROLES)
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
    from wearcam.learning.routine import Pacing, parse_things
    from wearcam.rig import teaching

    things = [] if refit or undo else parse_things(objects or [_asked_objects()])
    config = common.configured(config_path or common.default_config(given), model, endpoint)
    running = common.running_endpoint(config.bus.endpoint, given)
    state_dir = Path(request("status", running)["state_dir"] if running else config.state_dir)
    if things:
        with ExitStack() as stack:
            used = (
                running
                or stack.enter_context(background_daemon(config, open_sources(config, None, given))).daemon.endpoint
            )
            stack.callback(common.restore_signals)
            lesson = teaching.Lesson(used, Pacing(rounds, step_s, countdown_s), _Screen(), common.stop_on_signal())
            lesson.record(things, hand, config.sound_device)
    shelf = ModelShelf(state_dir)
    if undo:
        name = shelf.previous
    else:
        folders = teaching.taught_recordings(state_dir)
        click.echo(f"Fitting to {len(folders)} teaching recordings in {folders[0].parent}")
        name, held_out = teaching.fit_taught(config, state_dir, rounds)
        show_held_out(held_out)
    if running:
        teaching.switch_model(running, name)
    else:
        shelf.choose(name)
    click.echo(
        f"{'The daemon now uses' if running else 'wearcam run will use'} {shelf.folder(name) or 'the default model'}"
    )
    if config.model and not model:
        click.echo("The config names a model, which wins at the next start; remove that line to keep this one.")
