"""Small picture operations that several stages share."""

import cv2
import numpy as np


def resized(image: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """Like area averaging, at a fraction of its cost: exact halvings, then one bilinear step."""
    while image.shape[1] >= 2.6 * size_px[0] and image.shape[0] >= 2 * size_px[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return cv2.resize(image, size_px)
