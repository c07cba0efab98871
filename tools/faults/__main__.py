import sys
import tempfile
from pathlib import Path

import click

from tools.faults.day import working_day
from tools.faults.live import Trial

_MAX_GROWTH = {"memory, MB": 5, "descriptors": 0, "threads": 0, "pictures dropped": 0, "events missing": 0}


def _finish(figures: dict[str, float], problems: list[str]) -> None:
    click.echo("\n".join(f"{name:28}{value:9.2f}" for name, value in figures.items()))
    problems += [f"{name} is over {most}" for name, most in _MAX_GROWTH.items() if figures.get(name, 0) > most]
    for problem in problems[:20]:
        click.echo(f"FAIL  {problem}")
    if problems:
        click.echo(f"{len(problems)} problems in all")
    sys.exit(bool(problems))


@click.group()
def main() -> None:
    """Memory, descriptors and threads are given as growth after the warm-up. Exits 1 if a rule is broken."""


@main.command()
@click.option("--minutes", default=30.0, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--recovery-s", default=2.0, show_default=True, help="The longest that a camera may take to work again.")
def live(minutes: float, seed: int, recovery_s: float) -> None:
    """Inject about 50 faults a minute into a running daemon."""
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(Path(folder), seed)
        figures = trial.run(warm_up_s=12 * minutes, seconds=48 * minutes)
    click.echo(", ".join(f"{fault} {count}" for fault, count in sorted(trial.injected.items())))
    slow = sum(seconds > recovery_s for seconds in trial.recoveries_s)
    figures |= {
        "faults": trial.injected.total(),
        "ticks with no camera": trial.blind_ticks,
        "longest recovery, s": max(trial.recoveries_s),
    }
    _finish(figures, trial.problems + [f"{slow} of {len(trial.recoveries_s)} recoveries were slow"] * bool(slow))


@main.command()
@click.option("--hours", default=12.0, show_default=True)
@click.option("--rate-hz", default=30, type=click.IntRange(2, 30), show_default=True, help="Of the core.")
def day(hours: float, rate_hz: int) -> None:
    """Soak the core and the recorder. The recorder gets 30 frames a second, and needs 3 GB of disk for each hour."""
    with tempfile.TemporaryDirectory() as folder:
        _finish(working_day(Path(folder, "day"), hours, rate_hz), [])


main()
