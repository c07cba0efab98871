"""Builds sources, the model and the pipeline from the config and the command line."""

from collections.abc import Mapping
from pathlib import Path

from wearcam.capture.kinds import open_source
from wearcam.capture.sd_card import line_up
from wearcam.capture.source import Footage, LiveSource, Source
from wearcam.daemon.config import Config
from wearcam.daemon.model_shelf import ModelShelf
from wearcam.errors import WearcamError
from wearcam.learning.takes import Take
from wearcam.perception.model import Model
from wearcam.recording.sources import RecordedCamera, recorded_cameras
from wearcam.vocabulary import ROLES, SLOTS, Slot


def open_sources(config: Config, recording: Path | None, given: Mapping[str, str | None]) -> dict[Slot, Source]:
    """A recording replaces all of the config's sources, and an option replaces one."""
    settings = config.cameras.by_slot
    sources = recorded_cameras(recording, settings) if recording else {}
    for slot in SLOTS:
        if text := given.get(slot) or (None if recording else settings[slot].source):
            sources[slot] = open_source(text, settings[slot], slot)
    if not sources.keys() & set(ROLES):
        raise WearcamError(
            "no camera; run wearcam setup, or give a recording, --left, --right or --head. Try wearcam demo"
        )
    files = {
        slot: source
        for slot, source in sources.items()
        if isinstance(source, Footage) and not isinstance(source, RecordedCamera)
    }
    line_up({source: settings[slot].offset_s for slot, source in files.items()}, config.sync)
    return _one_reader_each(sources)


def _one_reader_each(sources: dict[Slot, Source]) -> dict[Slot, Source]:
    holders: dict[str, Slot] = {}
    for slot, source in list(sources.items()):
        if isinstance(source, LiveSource) and (holder := holders.setdefault(source.identity, slot)) != slot:
            if slot != "depth":
                raise WearcamError(
                    f"the {holder} and {slot} cameras are both {source.identity}; give each its own. "
                    "Two GoPros whose serial numbers end in the same three digits cannot be used together"
                )
            del sources[slot]  # a RealSense gives its depth along with its colour
    return sources


def load_model(config: Config, remembered: bool = False) -> Model:
    """With `remembered`, and no model in the config, the one that was last switched to."""
    if remembered and not config.model:
        return ModelShelf(Path(config.state_dir)).load_current(config.provider)
    return Model(Path(config.model) if config.model else None, config.provider)


def open_take(config: Config, recording: Path, needs_labels: bool = True) -> Take:
    return Take.open(recording, open_sources(config, recording, {}), needs_labels)
