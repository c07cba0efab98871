"""Small picture operations that several stages share."""

import cv2
import numpy as np


def resized(image: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """Like area averaging, at a fraction of its cost: exact halvings, then one bilinear step."""
    while image.shape[1] >= 2.6 * size_px[0] and image.shape[0] >= 2 * size_px[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return cv2.resize(image, size_px)


def jpeg(image: np.ndarray, quality: int = 90) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def stretched(counts: np.ndarray) -> np.ndarray:
    """A thermal or depth picture as BGR for people to look at."""
    low, high = np.percentile(counts[::4, ::4], [1, 99.5])
    levels = np.clip((counts - low) * (255 / max(high - low, 1)), 0, 255).astype(np.uint8)
    return cv2.cvtColor(levels, cv2.COLOR_GRAY2BGR)


def with_outlines(image_bgr: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A copy with the left hand outlined in green and the right in magenta."""
    drawn = image_bgr.copy()
    mask = cv2.resize(mask, drawn.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    for value, colour in ((1, (120, 230, 80)), (2, (230, 110, 255))):
        outlines, _ = cv2.findContours((mask == value).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        cv2.drawContours(drawn, outlines, -1, colour, max(len(drawn) // 200, 1), cv2.LINE_AA)
    return drawn
