"""What a real camera adds to a rendered picture: a bent lens, a colour cast, blur and noise."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np


@cache
def _lens_map(size_px: tuple[int, int], fisheye: bool) -> tuple[np.ndarray, np.ndarray]:
    width, height = size_px
    x, y = np.meshgrid(np.arange(width) - (width - 1) / 2, np.arange(height) - (height - 1) / 2)
    radius = np.hypot(x, y) / (width / 2)
    # A fisheye casts a circle of picture, cut at top and bottom, inside a black border.
    stretch = np.where(radius < 0.72, 0.8 + 0.45 * radius**2, 99) if fisheye else 0.78 + 0.13 * radius**2
    return (x * stretch + (width - 1) / 2).astype("f4"), (y * stretch + (height - 1) / 2).astype("f4")


@dataclass(frozen=True)
class Optics:
    fisheye: bool
    gain_bgr: np.ndarray
    blur_px: float
    noise: float

    @classmethod
    def random(cls, rng: np.random.Generator, fisheye: bool = False) -> "Optics":
        warmth = rng.normal(0, 0.06)
        return cls(fisheye, np.exp([-warmth, 0, warmth]), rng.uniform(0.4, 0.9), rng.uniform(0.5, 2.5))

    def capture(self, picture: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lens = _lens_map((picture.shape[1], picture.shape[0]), self.fisheye)
        return self.exposed(cv2.remap(picture, *lens, cv2.INTER_LINEAR)), cv2.remap(labels, *lens, cv2.INTER_NEAREST)

    def exposed(self, picture: np.ndarray) -> np.ndarray:
        exposure = np.clip(115 / (np.mean(cv2.mean(picture)[:3]) + 1), 0.5, 3) ** 0.6
        return cv2.GaussianBlur(cv2.transform(picture, np.diag(self.gain_bgr * exposure)), (3, 3), self.blur_px)

    def with_noise(self, picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        grain = self.noise * rng.standard_normal((*picture.shape[:2], 1), np.float32)
        return np.clip(picture + grain, 0, 255).astype(np.uint8)
