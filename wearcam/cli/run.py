from pathlib import Path

import click

from wearcam.cli import common


@click.command(cls=common.Command)
@common.recording_argument
@common.camera_options()
@common.sync_option
@common.calibration_option
@common.colour_only_option
@common.config_option
@common.model_option
@common.endpoint_option
@click.option("--loop", is_flag=True, help="Repeat files for ever.")
@click.option("--record", "record_to", type=common.PATH, metavar="DIR", help="Also record, into this new folder.")
@click.option("--service", is_flag=True, help="Use the service's sockets and folders. The systemd unit passes this.")
def run(
    recording: Path | None,
    config_path: Path | None,
    model: str | None,
    endpoint: str | None,
    sync: str | None,
    calibration: str | None,
    colour_only: bool,
    loop: bool,
    record_to: Path | None,
    service: bool,
    **given: str | None,
) -> None:
    """Run the daemon and publish events.

    Files play in real time, and the daemon exits when all have ended. REC is what wearcam-record
    wrote, or a folder that holds any of left.*, right.* and head.*. With no REC or camera named, it uses
    the config that `setup` wrote.

    \b
    Examples:
      wearcam run my-recording --loop
      wearcam run --head rtsp://camera.local/live
      wearcam run --config rig.toml --record today
    """
    stop = common.stop_on_signal()
    from wearcam.daemon.config import for_service
    from wearcam.daemon.loop import Daemon
    from wearcam.daemon.wiring import open_sources

    config = common.configured(
        config_path or common.default_config(given, recording), model, endpoint, sync, calibration, colour_only
    )
    config = for_service(config) if service else config
    Daemon(config, open_sources(config, recording, given), loop, record_to=record_to).run(stop)
