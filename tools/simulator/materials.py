"""Colours and textures: skin, gloves, cloth and things. Colours are BGR, from 0 to 1."""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

TEXTURE_PX = 256


@dataclass(frozen=True)
class Material:
    colour: np.ndarray
    texture: int
    texture_share: float  # 0 is plain colour, 1 the texture alone
    repeats_per_m: float
    gloss: float = 0.0
    opacity: float = 1.0


def random_colour(rng: np.random.Generator) -> np.ndarray:
    saturation = rng.uniform(0, 0.2) if rng.random() < 0.45 else rng.uniform(0.2, 0.95)
    return np.array(colorsys.hsv_to_rgb(rng.random(), saturation, rng.uniform(0.08, 1)))


def noise_texture(rng: np.random.Generator) -> np.ndarray:
    """Grey mottling around 0.5, at several scales."""
    layers = [
        cv2.resize(rng.normal(0, 0.07, (cells, cells)), (TEXTURE_PX, TEXTURE_PX), interpolation=cv2.INTER_CUBIC)
        for cells in (4, 9, 24, 70)
    ]
    return np.repeat(np.clip(0.5 + np.sum(layers, axis=0), 0, 1)[..., None] * 255, 3, axis=2).astype(np.uint8)


def pattern_texture(rng: np.random.Generator) -> np.ndarray:
    """Wood grain, stripes, or overlapping shapes and print."""
    first, second = random_colour(rng) * 255, random_colour(rng) * 255
    style = rng.random()
    if style < 0.4:
        if style < 0.25:
            first = np.array([0.45, 0.68, 0.9]) ** rng.uniform(0.5, 1.8) * rng.uniform(110, 255)
            second = first * rng.uniform(0.55, 0.85)
        grain = cv2.resize(rng.random((rng.integers(8, 90), 3)), (TEXTURE_PX, TEXTURE_PX))[..., None]
        return (first * grain + second * (1 - grain)).astype(np.uint8)
    picture = np.full((TEXTURE_PX, TEXTURE_PX, 3), first, np.uint8)
    for _ in range(rng.integers(4, 60)):
        x, y = rng.integers(0, TEXTURE_PX, 2).tolist()
        width, height = (3 + rng.exponential(25, 2)).astype(int).tolist()
        colour, shape = (random_colour(rng) * 255).tolist(), rng.random()
        if shape < 0.55:
            cv2.rectangle(picture, (x, y), (x + width, y + height), colour, -1)
        elif shape < 0.75:
            cv2.circle(picture, (x, y), width // 2, colour, -1, cv2.LINE_AA)
        else:
            cv2.putText(picture, f"{rng.integers(1 << 24):X}", (x, y), 0, height / 40, colour, 2, cv2.LINE_AA)
    return picture


class Palette:
    """A stock of textures, and materials that use them. With no photos it is wholly procedural."""

    _NOISE_COUNT = 8

    def __init__(self, rng: np.random.Generator, photos: Sequence[np.ndarray] = (), pattern_count: int = 40) -> None:
        self.textures = [noise_texture(rng) for _ in range(self._NOISE_COUNT)]
        self.textures += [pattern_texture(rng) for _ in range(pattern_count)]
        self.textures += [cv2.resize(photo, (TEXTURE_PX, TEXTURE_PX), interpolation=cv2.INTER_AREA) for photo in photos]

    def _mottled(self, rng: np.random.Generator, colour: np.ndarray, gloss: float) -> Material:
        return Material(colour, int(rng.integers(self._NOISE_COUNT)), 0, rng.uniform(1.5, 12), gloss)

    def skin(self, rng: np.random.Generator) -> Material:
        tones = np.array([[0.66, 0.73, 0.9], [0.48, 0.6, 0.82], [0.33, 0.45, 0.67], [0.16, 0.22, 0.36]])
        depth = rng.triangular(0, 1, 3)
        colour = np.array([np.interp(depth, range(4), channel) for channel in tones.T]) * rng.normal(1, 0.03, 3)
        return self._mottled(rng, colour, rng.uniform(0.02, 0.22))

    def cloth(self, rng: np.random.Generator) -> Material:
        if rng.random() < 0.3:
            return self.surface(rng, rng.uniform(3, 12))
        return self._mottled(rng, random_colour(rng) * rng.choice([0.2, 1]), rng.uniform(0, 0.15))

    def surface(self, rng: np.random.Generator, repeats_per_m: float, plain_share: float = 0.3) -> Material:
        share = rng.uniform(0.01, 0.25) if rng.random() < plain_share else rng.uniform(0.7, 1)
        texture = int(rng.integers(self._NOISE_COUNT, len(self.textures)))
        return Material(random_colour(rng), texture, share, repeats_per_m, rng.uniform(0, 0.7) ** 2)
