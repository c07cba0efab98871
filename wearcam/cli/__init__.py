"""The `wearcam` command. Each module parses, calls and prints, and imports what it needs only when run."""

import click

from wearcam import __version__
from wearcam.cli import (
    demo,
    discover,
    doctor,
    evaluate,
    import_handcam,
    label,
    listen,
    operate,
    replay,
    run,
    segment,
    setup,
    teach,
    train,
)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="wearcam")
def main() -> None:
    """Publishes what each hand does, from wrist and head cameras.

    \b
    Examples:
      wearcam demo
      wearcam run --left left.mp4 --right right.mp4 --head head.mp4
      wearcam listen --json
    """


for module in (
    demo,
    discover,
    doctor,
    evaluate,
    import_handcam,
    label,
    listen,
    operate,
    replay,
    run,
    segment,
    setup,
    teach,
    train,
):
    for command in vars(module).values():
        if isinstance(command, click.Command):
            main.add_command(command)
