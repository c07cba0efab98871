from collections.abc import Callable, Iterable
from pathlib import Path

import click

from tools.benchmark import commands, core, full_rig, learning, levers, live, thermal
from wearcam.cli.demo import DEMO_RECORDING

PARTS: dict[str, Callable[[Path, float], Iterable[tuple[str, dict[str, float]]]]] = {
    "core": core.figures,
    "live": live.figures,
    "states": live.other_states,
    "rigs": full_rig.figures,
    "thermal": thermal.figures,
    "commands": commands.figures,
    "hour": commands.hour_figures,
    "learning": learning.figures,
    "levers": levers.figures,
}
TARGETS = {
    "MediaPipe full over wearcam": "at least 4",
    "over the floor": "at most 1.25",
    "dropped frames": "0",
    "arrival to subscriber, p99 ms": "at most 25",
    "daemon's peak memory, MB": "at most 250",
    "CPU added by recording, %": "at most 15",
    "CPU added by an open view, %": "at most 10",
    "view's lag, median ms": "at most 200",
    "at rest, share of working CPU": "at most 0.33",
    "paused, % of one core": "under 1",
    "fusion, CPU ms per tick": "at most 3",
    "--help, s": "at most 0.2",
    "start to first event, s": "at most 1.5",
    "report on a week, s": "at most 5",
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option(
    "--recording",
    type=click.Path(path_type=Path, exists=True),
    default=DEMO_RECORDING,
    help="Short, with three cameras.",
)
@click.option("--seconds", default=8.0, show_default=True, help="Of each live run.")
def main(parts: tuple[str, ...], recording: Path, seconds: float) -> None:
    """Time wearcam, by default every part. Keep the machine otherwise idle."""
    for part in parts or PARTS:
        for title, figures in PARTS[part](recording, seconds):
            click.echo(f"\n{title}")
            for name, value in figures.items():
                click.echo(
                    f"  {name:40}{value:9.2f}   {'target: ' + TARGETS[name] if name in TARGETS else ''}".rstrip()
                )


main()
