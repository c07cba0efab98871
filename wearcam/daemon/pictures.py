"""The `mask` and `preview` messages."""

from dataclasses import astuple

import cv2
import numpy as np

from wearcam.bus.messages import HandPlace, Mask, Preview, Snapshot
from wearcam.bus.server import BusServer
from wearcam.perception.hand_finder import FoundHands
from wearcam.perception.pictures import jpeg, resized
from wearcam.perception.watcher import Look
from wearcam.vocabulary import HANDS

_LONGER_SIDE_PX = 320
_PREVIEW_PERIOD_S, _PREVIEW_QUALITY = 0.09, 75


def _small_size_px(width: int, height: int) -> tuple[int, int]:
    scale = min(_LONGER_SIDE_PX / max(width, height), 1)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def _mask_message(found: FoundHands, now: Snapshot) -> Mask:
    mask, places = found.hand_map.mask(_small_size_px(*found.size_px)), {}
    for side, (hand, region) in enumerate(zip(HANDS, found.hand_map.regions, strict=True)):
        area = round(np.count_nonzero(mask == side + 1) / mask.size, 5)
        places[hand] = HandPlace(list(astuple(region)), area, found.position_m(side)) if region else None
    return Mask(now.run_id, now.t_s, cv2.imencode(".png", mask)[1].tobytes(), places)


def _preview_message(look: Look, now: Snapshot) -> Preview:
    smaller = {role: resized(each, _small_size_px(*each.shape[1::-1])) for role, each in look.pictures.items()}
    return Preview(now.run_id, now.t_s, {role: jpeg(picture, _PREVIEW_QUALITY) for role, picture in smaller.items()})


class PicturePublisher:
    """Pictures cost nothing while no one subscribes."""

    def __init__(self, bus: BusServer) -> None:
        self._bus = bus
        self._next_preview_s = 0.0

    def publish(self, look: Look, now: Snapshot) -> None:
        bus = self._bus
        if look.found and look.is_found_anew and bus.is_wanted(Mask.topic):
            bus.publish(_mask_message(look.found, now))
        # On the ticks that segment, if there are such, so that picture and mask match.
        is_in_step = look.is_found_anew or now.t_s >= self._next_preview_s + _PREVIEW_PERIOD_S or not look.found
        if look.pictures and now.t_s >= self._next_preview_s and is_in_step and bus.is_wanted(Preview.topic):
            self._next_preview_s = now.t_s + _PREVIEW_PERIOD_S
            bus.publish(_preview_message(look, now))
