"""The `wearcam` command. Each module parses, calls and prints, and imports what it needs only when run."""

import importlib

import click

from wearcam import __version__

_MODULES = "autolabel calibrate demo discover doctor download_names evaluate export import_handcam keys label listen operate replay report run segment setup teach train view"


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="wearcam")
def main() -> None:
    """Publishes what each hand does, from wrist and head cameras.

    \b
    Examples:
      wearcam demo
      wearcam setup && wearcam run
      wearcam teach cup pen
      wearcam listen --json
    """


for name in _MODULES.split():
    for command in vars(importlib.import_module(f"wearcam.cli.{name}")).values():
        if isinstance(command, click.Command):
            main.add_command(command)
