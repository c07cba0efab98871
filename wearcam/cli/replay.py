import sys
from pathlib import Path

import click

from wearcam.cli import common


@click.command(cls=common.Command)
@common.recording_argument
@common.footage_options
@common.sync_option
@common.config_option
@common.model_option
@common.json_option
def replay(
    recording: Path | None,
    config_path: Path | None,
    model: str | None,
    sync: str | None,
    as_json: bool,
    **given: str | None,
) -> None:
    """Print the events of stored footage, as fast as possible.

    The events are the same every time, and the same as those of a `run` that dropped no frame.

    \b
    Examples:
      wearcam replay my-recording
      wearcam replay --right wrist.mp4 --json > events.jsonl
    """
    from tqdm import tqdm

    from wearcam.bus.messages import Event
    from wearcam.daemon.wiring import load_model, open_sources
    from wearcam.replay import Replay

    config = common.configured(config_path, model, sync=sync)
    sources = open_sources(config, recording, given)
    for messages in Replay(load_model(config), sources, config.core, "replay"):
        for message in messages:
            if isinstance(message, Event):
                tqdm.write(common.event_line(message, as_json), file=sys.stdout)
