"""The `mask` and `preview` messages."""

import cv2
import numpy as np

from wearcam.bus.messages import Mask, Preview, Snapshot
from wearcam.bus.server import BusServer
from wearcam.daemon.config import BusConfig
from wearcam.perception.perceiver import Perception
from wearcam.perception.pictures import resized
from wearcam.perception.segmentation import hand_mask
from wearcam.vocabulary import HANDS

_LONGER_SIDE_PX = 320
_PREVIEW_PERIOD_S = 0.09


def _small_size_px(image: np.ndarray) -> tuple[int, int]:
    height, width = image.shape[:2]
    scale = min(_LONGER_SIDE_PX / max(width, height), 1)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def _mask_message(perception: Perception, hand_logits: np.ndarray, now: Snapshot) -> Mask:
    mask = hand_mask(hand_logits, _small_size_px(perception.pictures["head"]))
    boxes = {
        hand: [region.centre_x, region.centre_y, region.width, region.height] if region else None
        for hand, region in zip(HANDS, perception.regions, strict=True)
    }
    return Mask(now.run_id, now.t_s, cv2.imencode(".png", mask)[1].tobytes(), boxes)


def _preview_message(perception: Perception, now: Snapshot) -> Preview:
    jpegs = {
        role: cv2.imencode(".jpg", resized(picture, _small_size_px(picture)), [cv2.IMWRITE_JPEG_QUALITY, 75])[
            1
        ].tobytes()
        for role, picture in perception.pictures.items()
    }
    return Preview(now.run_id, now.t_s, jpegs)


class PicturePublisher:
    """Pictures leave the daemon only where the config allows it, and cost nothing while no one subscribes."""

    def __init__(self, bus: BusServer, enabled: BusConfig) -> None:
        self._bus, self._enabled = bus, enabled
        self._next_preview_s = 0.0

    def publish(self, perception: Perception, now: Snapshot) -> None:
        bus, enabled = self._bus, self._enabled
        if enabled.masks and perception.new_hand_logits is not None and bus.is_wanted(Mask.topic):
            bus.publish(_mask_message(perception, perception.new_hand_logits, now))
        if (
            enabled.previews
            and perception.pictures
            and now.t_s >= self._next_preview_s
            and bus.is_wanted(Preview.topic)
        ):
            self._next_preview_s = now.t_s + _PREVIEW_PERIOD_S
            bus.publish(_preview_message(perception, now))
