"""A daemon in a thread, for commands that need the cameras when no daemon holds them."""

import tempfile
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wearcam.bus.control import request
from wearcam.bus.endpoints import is_served, user_endpoint
from wearcam.capture.source import Source
from wearcam.daemon.config import Config
from wearcam.daemon.loop import Daemon
from wearcam.vocabulary import Slot


@dataclass(frozen=True)
class Running:
    daemon: Daemon
    outcome: Future[None]

    def ask(self, command: str, **arguments: Any) -> dict[str, Any]:
        """Its health after carrying out a request."""
        return request(command, self.daemon.endpoint, 30, self.outcome.done, **arguments)["health"]


@contextmanager
def background_daemon(
    config: Config,
    sources: Mapping[Slot, Source],
    record_to: Path | None = None,
    seconds: float | None = None,
    loop: bool = False,
) -> Iterator[Running]:
    """It publishes on the usual endpoint if that is free, so that other commands find it."""
    stop = threading.Event()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1, "daemon") as thread:
        if not config.bus.endpoint and is_served(user_endpoint()):
            config = config.with_endpoint(f"ipc://{folder}/events")
        daemon = Daemon(config, sources, loop, record_to=record_to, record_s=seconds)
        outcome = thread.submit(daemon.run, stop)
        try:
            yield Running(daemon, outcome)
        finally:
            stop.set()
            outcome.result()
