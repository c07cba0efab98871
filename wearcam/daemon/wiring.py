"""Builds sources, the model and the pipeline from the config and the command line."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from wearcam.bus.messages import Message
from wearcam.capture.cameras import Cameras
from wearcam.capture.kinds import open_source
from wearcam.capture.source import LiveSource, Source
from wearcam.daemon.config import Config
from wearcam.errors import WearcamError
from wearcam.perception.model import Model
from wearcam.pipeline import Pipeline
from wearcam.recording.folder import camera_files
from wearcam.vocabulary import ROLES, Role

REPLAY_RUN_ID = "replay"  # fixed, so that two replays print the same bytes


def open_sources(config: Config, recording: Path | None, given: Mapping[str, str | None]) -> dict[Role, Source]:
    """A recording replaces all of the config's sources, and an option replaces one."""
    files = camera_files(recording) if recording else {}
    sources = {}
    for role in ROLES:
        settings = getattr(config.cameras, role)
        if text := given.get(role) or (files.get(role) if recording else settings.source):
            sources[role] = open_source(str(text), settings)
    if not sources:
        raise WearcamError(
            "no camera; give a recording, --left, --right or --head, or a --config with sources. Try wearcam demo"
        )
    return sources


def load_model(config: Config) -> Model:
    return Model(Path(config.model) if config.model else None, config.provider)


class Replay:
    """Footage through the pipeline as fast as it goes. Iterating gives each tick's messages."""

    def __init__(self, config: Config, model: Model, sources: dict[Role, Source]) -> None:
        for source in sources.values():
            if isinstance(source, LiveSource):
                raise WearcamError(f"{source.name} is live and cannot be replayed; use wearcam run")
        self.cameras = Cameras(sources, config.max_rate_hz, "unpaced")
        self.pipeline = Pipeline(model, sources, REPLAY_RUN_ID, config.max_lag_s, config.align)

    def __iter__(self) -> Iterator[list[Message]]:
        with self.cameras:
            for tick in self.cameras:
                yield self.pipeline.step(tick)
        self.pipeline.perception = None
        yield self.pipeline.finish()
