import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wearcam.cli import common
from wearcam.errors import WearcamError
from wearcam.vocabulary import SLOTS

if TYPE_CHECKING:
    from wearcam.bus.messages import Event
    from wearcam.daemon.config import Config


def _events(config: "Config", recording: Path) -> list["Event"]:
    from wearcam.daemon.wiring import open_replay, open_sources

    return list(open_replay(config, open_sources(config, recording, {}), is_strict=True).events())


@click.command(cls=common.Command)
@click.argument("recordings", metavar="[REC]...", type=common.PATH, nargs=-1)
@common.camera_options()
@common.sync_option
@common.calibration_option
@common.colour_only_option
@common.config_option
@common.model_option
@common.json_option
def replay(recordings: tuple[Path, ...], config_path: Path | None, as_json: bool, **options: Any) -> None:
    """Print the events of stored footage, as fast as possible.

    The events are the same every time, and the same as those of a `run` that dropped no frame. With several
    recordings, each event says which it is from.

    \b
    Examples:
      wearcam replay my-recording
      wearcam replay --right wrist.mp4 --json > events.jsonl
    """
    from tqdm import tqdm

    from wearcam.cli.batch import Batch
    from wearcam.daemon.wiring import open_replay, open_sources

    given = {slot: options.pop(slot) for slot in SLOTS}
    config = common.configured(config_path, **options)
    if len(recordings) < 2:
        sources = open_sources(config, next(iter(recordings), None), given)  # type: ignore[arg-type]
        for event in open_replay(config, sources, "replay", is_strict=True).events():
            tqdm.write(common.event_line(event, as_json), sys.stdout)
        return
    if any(given.values()):
        raise WearcamError("a camera option replaces one camera of one recording; give a single REC with it")
    batch = Batch()
    for path, events in batch.run(partial(_events, config), recordings, "replay"):
        tqdm.write("\n".join(common.event_line(event, as_json, path) for event in events), sys.stdout)
    batch.finish()
