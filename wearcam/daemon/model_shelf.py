"""The models in the state folder, and which of them is in use."""

import logging
import os
from pathlib import Path

from wearcam.errors import WearcamError
from wearcam.files import write_whole
from wearcam.perception.model import Model
from wearcam.vocabulary import Provider

DEFAULT = "default"
log = logging.getLogger(__name__)


class ModelShelf:
    def __init__(self, state_dir: Path) -> None:
        self.models = state_dir / "models"
        self._history = state_dir / "models-used.txt"  # a name a line; the last is in use

    def folder(self, name: str) -> Path | None:
        return None if name == DEFAULT else self.models / Path(name).name

    def _names(self) -> list[str]:
        return [DEFAULT, *(self._history.read_text().splitlines() if os.path.exists(self._history) else [])]

    @property
    def current(self) -> str:
        return self._names()[-1]

    @property
    def previous(self) -> str:
        if len(names := self._names()) < 2:
            raise WearcamError("the default model is in use, and there is none before it")
        return names[-2]

    def choose(self, name: str) -> None:
        """Going back to an earlier model forgets the later ones' turns, and keeps their folders."""
        names = self._names()
        kept = names[1 : names.index(name) + 1] if name in names else [*names[1:], name]
        write_whole(self._history, "".join(f"{each}\n" for each in kept).encode())

    def load_current(self, provider: Provider) -> Model:
        """A taught model that has been deleted or damaged must not keep the service down."""
        try:
            return Model(self.folder(self.current), provider)
        except WearcamError as error:
            if self.current == DEFAULT:
                raise
            log.error("%s. Using the default model", error)
            return Model(None, provider)
