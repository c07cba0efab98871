from pathlib import Path

import click

from wearcam.cli import common


@click.command(cls=common.Command)
@common.config_option
@common.endpoint_option
@click.option(
    "--key", type=common.PATH, metavar="FILE", help="For a daemon on another computer: what wearcam keys wrote."
)
@common.json_option
def listen(config_path: Path | None, endpoint: str | None, key: Path | None, as_json: bool) -> None:
    """Print a running daemon's events until interrupted.

    \b
    Examples:
      wearcam listen
      wearcam listen --json --endpoint tcp://127.0.0.1:5556
    """
    stop = common.stop_on_signal()
    from wearcam.bus.client import subscribe

    with subscribe(common.daemon_endpoint(config_path, endpoint), key) as events:
        click.echo(f"wearcam: listening on {events.endpoint}", err=True)
        while not stop.is_set():
            event = events.receive(timeout_s=0.2)
            if event and event.run_id:
                click.echo(common.event_line(event, as_json))
            elif event and event.hand == "left":
                click.echo("wearcam: no daemon there yet; waiting", err=True)
