from pathlib import Path

import click

from wearcam.cli import common


@click.command(cls=common.Command)
@click.argument("name")
@click.option("--out", type=common.PATH, metavar="FILE", help="Default: NAME.key, here.")
@common.config_option
def keys(name: str, out: Path | None, config_path: Path | None) -> None:
    """Make a key with which a subscriber on another computer may connect.

    Set bus.remote in the config, restart the daemon, and move the file to that computer.

    \b
    Examples:
      wearcam keys laptop
      wearcam listen --endpoint tcp://wearable.local:5556 --key laptop.key    # on the laptop
    """
    from wearcam.bus.keys import ALLOWED, make_keys

    folder, out = common.rig_config(config_path).keys_dir, out or Path(f"{name}.key")
    make_keys(folder, name, out)
    click.echo(
        f"Wrote {out}. Keep it secret. To withdraw it, delete {folder / ALLOWED / name}.key and restart the daemon."
    )
