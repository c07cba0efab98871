"""Builds sources, the model and the pipeline from the config and the command line."""

import logging
from collections.abc import Mapping
from pathlib import Path

from wearcam.calibration import CALIBRATION_FILE, Calibration, mismatch, read_calibration
from wearcam.capture.kinds import open_source
from wearcam.capture.realsense import RealSense, RealSenseDepth
from wearcam.capture.sd_card import line_up
from wearcam.capture.source import Footage, LiveSource, Source
from wearcam.daemon.config import Config
from wearcam.daemon.model_shelf import ModelShelf
from wearcam.errors import WearcamError
from wearcam.learning.takes import Take
from wearcam.naming import Namer
from wearcam.perception.model import Model
from wearcam.perception.words import Lexicon
from wearcam.recording.sources import RecordedCamera, recorded_calibration, recorded_cameras
from wearcam.replay import Replay
from wearcam.vocabulary import SLOTS, Slot

log = logging.getLogger(__name__)


def open_sources(config: Config, recording: Path | None, given: Mapping[str, str | None]) -> dict[Slot, Source]:
    """A recording replaces all of the config's sources, and an option replaces one."""
    settings = config.cameras.by_slot
    sources = recorded_cameras(recording, settings) if recording else {}
    for slot in SLOTS:
        if text := given.get(slot) or (None if recording else settings[slot].source):
            sources[slot] = open_source(text, settings[slot], slot)
    if not sources:
        raise WearcamError(
            "no camera; run wearcam setup, or give a recording, --left, --right or --head. Try wearcam demo"
        )
    files = {
        slot: source
        for slot, source in sources.items()
        if isinstance(source, Footage) and not isinstance(source, RecordedCamera)
    }
    line_up({source: settings[slot].offset_s for slot, source in files.items()}, config.sync)
    sources = _one_reader_each(sources)
    if isinstance(head := sources.get("head"), RealSense) and config.fusion and "depth" not in sources:
        sources["depth"] = RealSenseDepth(head)
    if "thermal" in sources and config.fusion:
        sources["thermal"].calibration = _calibration(config, recording, sources["thermal"])
    return sources


def _calibration(config: Config, recording: Path | None, thermal: Source) -> Calibration | None:
    """A calibration that cannot be read must not keep live cameras from working."""
    rigs_own = Path(config.state_dir, CALIBRATION_FILE)
    try:
        if config.calibration:
            return read_calibration(Path(config.calibration))
        if recording:
            return recorded_calibration(recording)
        return read_calibration(rigs_own) if isinstance(thermal, LiveSource) and rigs_own.exists() else None
    except WearcamError as error:
        if isinstance(thermal, Footage):
            raise
        log.error("%s", error)
        return None


def check_calibration(config: Config, sources: Mapping[Slot, Source]) -> None:
    """Refuse footage whose thermal pictures would go unused."""
    thermal, head = sources.get("thermal"), sources.get("head")
    if config.fusion and isinstance(thermal, Footage) and isinstance(head, Footage):
        serial = next(thermal.frames()).serial
        if cause := mismatch(thermal.calibration, thermal.first_picture(), serial, head.first_picture()):
            raise WearcamError(f"{cause}, and give its file with --calibration, or add --colour-only")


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


def load_lexicon(config: Config) -> Lexicon | None:
    return Lexicon(config.names_dir, config.names.words, config.names.min_confidence) if config.names.words else None


def load_namer(config: Config, waits: bool) -> Namer | None:
    return Namer(lexicon, waits) if (lexicon := load_lexicon(config)) else None


def open_replay(
    config: Config, sources: Mapping[Slot, Source], title: str | None = None, is_strict: bool = False
) -> Replay:
    if is_strict:
        check_calibration(config, sources)
    return Replay(load_model(config), sources, config.core, title, load_namer(config, waits=True))


def open_take(config: Config, recording: Path, needs_labels: bool = True) -> Take:
    return Take.open(recording, open_sources(config, recording, {}), needs_labels)
