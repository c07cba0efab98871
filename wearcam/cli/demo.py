import subprocess
import sys
from pathlib import Path

import click

from wearcam.cli import common

DEMO_RECORDING = Path(__file__).parents[1] / "demo"


@click.command(cls=common.Command)
@common.config_option
@common.model_option
@common.endpoint_option
@common.json_option
@click.option("--loop", is_flag=True, help="Repeat the recording for ever.")
def demo(config_path: Path | None, model: str | None, endpoint: str | None, as_json: bool, loop: bool) -> None:
    """Run the daemon on a bundled, simulated recording.

    It needs no camera and downloads nothing. Events are printed, published as by `run`, and shown on a live page.

    \b
    Examples:
      wearcam demo
      wearcam demo --loop    # then, in another terminal: wearcam listen
    """
    stop = common.stop_on_signal()
    from wearcam.daemon.config import CamerasConfig
    from wearcam.daemon.loop import Daemon
    from wearcam.daemon.wiring import open_sources

    config = common.configured(config_path, model, endpoint).model_copy(update={"cameras": CamerasConfig()})
    click.echo("Playing a simulated recording from two wrist cameras and a head camera.", err=True)
    sources = open_sources(config, DEMO_RECORDING, {})
    daemon = Daemon(config, sources, loop, on_event=lambda event: click.echo(common.event_line(event, as_json)))
    command = [sys.executable, "-m", "wearcam", "view", "--while-stdin", "--endpoint", daemon.endpoint]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as page:
        assert page.stdout
        click.echo(f"Watch it at {page.stdout.readline().strip()}", err=True)
        daemon.run(stop)
