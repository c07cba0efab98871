"""Whether the cameras are paused. A pause outlives the daemon, so a restart never switches them on unasked."""

import json
import logging
import math
import os
import time
from pathlib import Path

from wearcam.errors import cause_of
from wearcam.files import sync_folder

log = logging.getLogger(__name__)


class Pause:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.until_unix_s = -math.inf
        if path and os.path.exists(path):
            try:
                self.until_unix_s = float(json.loads(path.read_text())["until_unix_s"] or math.inf)
            except (OSError, ValueError, KeyError, TypeError):
                self.until_unix_s = math.inf  # a pause that cannot be read is still a pause

    @property
    def is_on(self) -> bool:
        return time.time() < self.until_unix_s

    def begin(self, seconds: float | None) -> None:
        until_unix_s = None if seconds is None else time.time() + seconds
        self.until_unix_s = until_unix_s or math.inf
        if self._path:
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with self._path.open("w") as file:
                    json.dump({"until_unix_s": until_unix_s}, file)
                    file.flush()
                    os.fsync(file.fileno())
                sync_folder(self._path.parent)
            except OSError as error:
                log.error("paused, but a restart may resume: %s: %s", self._path, cause_of(error))

    def end(self) -> None:
        self.until_unix_s = -math.inf
        if self._path:
            self._path.unlink(missing_ok=True)
