from pathlib import Path

import click

from wearcam.cli import common


@click.command(cls=common.Command)
@common.source_options
@common.config_option
@common.model_option
@common.endpoint_option
@click.option("--loop", is_flag=True, help="Repeat files for ever.")
def run(
    recording: Path | None,
    config_path: Path | None,
    model: str | None,
    endpoint: str | None,
    loop: bool,
    **given: str | None,
) -> None:
    """Run the daemon and publish events.

    Files play in real time, and the daemon exits when all have ended. REC is a folder that holds any of
    left.*, right.* and head.*.

    \b
    Examples:
      wearcam run my-recording --loop
      wearcam run --head rtsp://camera.local/live
      wearcam run --config rig.toml
    """
    stop = common.stop_on_signal()
    from wearcam.daemon.loop import Daemon
    from wearcam.daemon.wiring import open_sources

    config = common.configured(config_path, model, endpoint)
    Daemon(config, open_sources(config, recording, given), loop, on_event=lambda _: None).run(stop)
