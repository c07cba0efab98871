"""A recording opened for learning or scoring: its cameras and its labels."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from wearcam.capture.source import Footage, Source
from wearcam.recording.folder import labels_file
from wearcam.recording.labels import Label, read_labels
from wearcam.recording.masks import MASKS, mask_times_s
from wearcam.vocabulary import NS_PER_S, Slot

_END_SLACK_S = 1.0


@dataclass(frozen=True)
class Take:
    folder: Path
    sources: Mapping[Slot, Source]
    labels: list[Label]

    @classmethod
    def open(cls, folder: Path, sources: Mapping[Slot, Source], needs_labels: bool = True) -> "Take":
        take, path = cls(folder, sources, []), labels_file(folder)
        if (not needs_labels or take.has_masks) and not path.exists():
            return take
        # A bare stream does not say how long it is.
        return replace(take, labels=read_labels(path, take.duration_s + _END_SLACK_S if take.duration_s else None))

    @property
    def footage(self) -> dict[Slot, Footage]:
        return {slot: source for slot, source in self.sources.items() if isinstance(source, Footage)}

    @property
    def duration_s(self) -> float:
        return max(source.start_ns + source.duration_ns for source in self.footage.values()) / NS_PER_S

    @property
    def has_masks(self) -> bool:
        return bool(mask_times_s(self.folder / MASKS))

    def only(self, slots: tuple[Slot, ...]) -> "Take":
        return replace(self, sources={slot: source for slot, source in self.sources.items() if slot in slots})

    @cached_property
    def fingerprints(self) -> list[str]:
        """One for each camera, from its length and first picture, so a moved or renamed recording is still known."""
        return [
            hashlib.sha256(source.first_picture(64).tobytes() + str(source.duration_ns).encode()).hexdigest()[:16]
            for source in self.footage.values()
        ]
