"""Footage through the pipeline as fast as it goes."""

import itertools
import logging
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

from tqdm import tqdm

from wearcam.bus.messages import Event, Message
from wearcam.capture.cameras import Cameras
from wearcam.capture.source import LiveSource, Source
from wearcam.errors import WearcamError
from wearcam.naming import Namer
from wearcam.perception.model import Model
from wearcam.pipeline import CoreSettings, Pipeline
from wearcam.vocabulary import NS_PER_S, Slot

REPLAY_RUN_ID = "replay"  # fixed, so that two replays print the same bytes
_TICKS_AHEAD = 6  # two rounds of segmentation
log = logging.getLogger(__name__)


class Replay:
    """Iterating gives each tick's messages. With a `title` it shows a bar where a terminal is watching."""

    def __init__(
        self,
        model: Model,
        sources: Mapping[Slot, Source],
        settings: CoreSettings,
        title: str | None = None,
        namer: Namer | None = None,
    ) -> None:
        for source in sources.values():
            if isinstance(source, LiveSource):
                raise WearcamError(f"{source.name} is live and cannot be replayed; use wearcam run")
        self.cameras = Cameras(sources, settings.max_rate_hz, "unpaced")
        self.pipeline = Pipeline(model, sources, REPLAY_RUN_ID, settings, self.cameras.calibration, namer)
        self._title = title

    def events(self) -> Iterator[Event]:
        return (message for messages in self for message in messages if isinstance(message, Event))

    def __iter__(self) -> Iterator[list[Message]]:
        total_s = self.cameras.duration_ns / NS_PER_S or None
        layout = "{l_bar}{bar}| {n:.0f}/{total:.0f} s of footage, {remaining} left" if total_s else None
        hidden = None if self._title else True
        with (
            self.cameras,
            ThreadPoolExecutor(1, "watcher") as worker,
            tqdm(
                desc=self._title, total=total_s, bar_format=layout, disable=hidden, leave=False, file=sys.stderr
            ) as bar,
        ):
            asked = (worker.submit(self.pipeline.watcher.look, tick) for tick in self.cameras)
            ahead = deque(itertools.islice(asked, _TICKS_AHEAD))
            while ahead:
                look = ahead.popleft().result()
                ahead.extend(itertools.islice(asked, 1))
                bar.update(min(look.tick.t_ns / NS_PER_S, total_s or sys.maxsize) - bar.n)
                yield self.pipeline.decide(look)
        for warning in self.pipeline.warnings if self._title else ():
            log.warning("%s: %s", self._title, warning)
        self.pipeline.perception = None
        yield self.pipeline.finish()
