"""Left and right hand masks in a head view."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from wearcam.perception.model import Model
from wearcam.perception.pictures import resized
from wearcam.perception.regions import Region, find_region

_NO_HAND = np.array([9, 0, 0, 0], np.float32)[:, None, None]


@dataclass(frozen=True)
class HandMap:
    """Logits over the whole picture, all on one grid."""

    is_hand: np.ndarray  # bare forearms too
    is_right: np.ndarray
    is_past_wrist: np.ndarray

    @classmethod
    def of(cls, logits: np.ndarray) -> "HandMap":
        background, left, right, is_past_wrist = (
            logits if np.isfinite(logits.sum()) else np.zeros_like(logits) + _NO_HAND
        )
        is_right = right - left
        # Doubt about the side is no doubt that this is a hand.
        return cls(
            np.maximum(left, right) + np.log(1 + np.exp(-np.abs(is_right))) - background, is_right, is_past_wrist
        )

    def on_grid(self, size_px: tuple[int, int]) -> "HandMap":
        return HandMap(*(cv2.resize(plane, size_px) for plane in (self.is_hand, self.is_right, self.is_past_wrist)))

    def mask(self, size_px: tuple[int, int]) -> np.ndarray:
        """0 background, 1 left, 2 right."""
        return (cv2.resize(self.is_hand, size_px) > 0) * (np.uint8(1) + (cv2.resize(self.is_right, size_px) > 0))

    @cached_property
    def hands(self) -> tuple[np.ndarray, np.ndarray]:
        """The left and right hand, without their forearms."""
        hand, is_right = (self.is_hand > 0) & (self.is_past_wrist > 0), self.is_right > 0
        return hand & ~is_right, hand & is_right

    @cached_property
    def regions(self) -> list[Region | None]:
        return [find_region(hand) for hand in self.hands]


def colour_map(model: Model, image_bgr: np.ndarray) -> HandMap:
    return HandMap.of(model.segmentation_net(resized(image_bgr, model.manifest.segmentation_size_px)[None])[0][0])


def careful_mask(model: Model, image_bgr: np.ndarray) -> np.ndarray:
    """For a single picture, where time is no object: the mean of the net's answers for it and its mirror image."""
    seen, mirrored = colour_map(model, image_bgr), colour_map(model, cv2.flip(image_bgr, 1))
    both = HandMap(
        seen.is_hand + mirrored.is_hand[:, ::-1], seen.is_right - mirrored.is_right[:, ::-1], seen.is_past_wrist
    )
    return both.mask(image_bgr.shape[1::-1])
