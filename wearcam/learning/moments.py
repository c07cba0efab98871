"""Every frame of a recording's head view, with the thermal and depth frames of the same moment."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wearcam.capture.seeking import Seeker
from wearcam.errors import WearcamError
from wearcam.learning.takes import Take
from wearcam.perception.hand_finder import FoundHands, HandFinder
from wearcam.perception.model import Model
from wearcam.perception.watcher import MIN_SIDE_PX
from wearcam.ticks import Frame
from wearcam.vocabulary import MEASURING, MODALITIES, NS_PER_S, Slot


@dataclass(frozen=True)
class Moment:
    t_ns: int
    colour: np.ndarray | None
    frames: dict[Slot, Frame]

    @property
    def t_s(self) -> float:
        """To the millisecond, as masks are named."""
        return round(self.t_ns / 1e6) / 1000


def lead_slot(take: Take) -> Slot:
    """The camera in whose picture masks lie."""
    slots: tuple[Slot, ...] = ("head", "depth", "thermal")
    if lead := next((slot for slot in slots if slot in take.footage), None):
        return lead
    raise WearcamError(f"{take.folder} has no head view; hand masks need head.*, thermal.* or depth.*")


def mask_size_px(take: Take) -> tuple[int, int]:
    return take.footage[lead_slot(take)].first_picture().shape[1::-1]


def moments(take: Take, from_s: float = 0) -> Iterator[Moment]:
    lead, from_ns = lead_slot(take), round(from_s * NS_PER_S) - 500_000
    seekers = {slot: Seeker(take.footage[slot]) for slot in MEASURING if slot in take.footage and slot != lead}
    for frame in take.footage[lead].frames(max(from_ns, 0)):
        if frame.capture_ns >= from_ns:
            others = {
                slot: near for slot, seeker in seekers.items() if (near := seeker.frame(frame.capture_ns / NS_PER_S))
            }
            if lead == "head":
                yield Moment(frame.capture_ns, frame.decode(MIN_SIDE_PX["head"]), others)
            else:
                yield Moment(frame.capture_ns, None, others | {lead: frame})


class Looker:
    """Finds the hands at each moment, with the modalities in `slots` alone."""

    def __init__(self, model: Model, take: Take, slots: tuple[Slot, ...] = MODALITIES) -> None:
        thermal, self._slots = take.sources.get("thermal"), slots
        self.finder = HandFinder(model, thermal.calibration if thermal else None, lead_slot(take) != "thermal")

    def __call__(self, moment: Moment) -> FoundHands | None:
        frames = {slot: frame for slot, frame in moment.frames.items() if slot in self._slots}
        return self.finder.find(moment.t_ns, moment.colour if "head" in self._slots else None, frames)
