"""Left and right hand masks in a head view."""

import cv2
import numpy as np

from wearcam.perception.model import Model
from wearcam.perception.pictures import resized


def hand_logits(model: Model, image_bgr: np.ndarray) -> np.ndarray:
    """(4, height, width) at the net's resolution: background, left, right, and hand as against forearm."""
    return model.segmentation_net(resized(image_bgr, model.manifest.segmentation_size_px)[None])[0][0]


def hand_mask(logits: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """0 background, 1 left, 2 right."""
    background, left, right, _ = logits
    # Doubt about the side is no doubt that this is a hand.
    is_hand = cv2.resize(np.logaddexp(left, right) - background, size_px) > 0
    return is_hand * (np.uint8(1) + (cv2.resize(right - left, size_px) > 0))
