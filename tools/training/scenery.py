"""Pictures with no hand in them: backgrounds to paste hands on, and examples of what is no hand."""

from collections.abc import Collection
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from tools.simulator.materials import noise_texture, pattern_texture, random_colour
from tools.training import sources
from tools.training.photos import outside_photos
from wearcam.learning.finetuning import augment

_PIECES_PER_SOURCE = 250


def _contours(rng: np.random.Generator) -> np.ndarray:
    """Blobs and bands in any colours, so that a rounded shape alone is no hand."""
    layers = (rng.random((cells, cells), np.float32) / cells ** rng.uniform(0.7, 2) for cells in (3, 7, 19, 50))
    heights = np.sum([cv2.resize(layer, (200, 200), interpolation=cv2.INTER_CUBIC) for layer in layers], axis=0)
    colours = rng.integers(0, 256, (rng.integers(2, 12), 1, 3), np.uint8)
    table = cv2.resize(colours, (1, 256), interpolation=cv2.INTER_NEAREST if rng.random() < 0.5 else cv2.INTER_LINEAR)
    return cv2.applyColorMap((255 * (heights - heights.min()) / np.ptp(heights)).astype(np.uint8), table)


def pattern(rng: np.random.Generator) -> np.ndarray:
    """Bars, checks, gradients, plain colour, contours or noise."""
    style = rng.random()
    if style < 0.2:
        return pattern_texture(rng)
    if style < 0.3:
        return noise_texture(rng)
    if style < 0.4:
        return rng.integers(0, 256, (rng.integers(20, 200),) * 2 + (3,), np.uint8)
    if style < 0.7:
        return _contours(rng)
    cells = np.array([[random_colour(rng) * 255 for _ in range(8)] for _ in range(4)], np.uint8)
    interpolation = cv2.INTER_NEAREST if rng.random() < 0.5 else cv2.INTER_LINEAR
    return cv2.resize(cells[: rng.integers(1, 5), : rng.integers(1, 9)], (200, 200), interpolation=interpolation)


@cache
def _handless_pieces(data: Path, work: Path, source: str) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    pictures = [picture for root in (data, work) for picture in sources.masked_pictures(root, source)]
    pieces = [piece for picture in pictures if (piece := sources.handless_piece(picture, rng)) is not None]
    for clip in sources.clips(data, [source]) if source == "hannes-palm" else ():
        frames = sources.video_frames(clip / "right.mp4", 10)
        pieces += [frame[len(frame) // 3 :].copy() for t_s, frame in frames if t_s < 1.1]  # below the fingers
    return [pieces[index] for index in rng.permutation(len(pieces))[:_PIECES_PER_SOURCE]]


class Scenery:
    """It holds nothing from a source outside `real_sources`."""

    def __init__(self, data: Path, work: Path, real_sources: Collection[str]) -> None:
        pieces = [piece for source in real_sources for piece in _handless_pieces(data, work, source)]
        self.photos = outside_photos(work) + pieces

    def handless(self, rng: np.random.Generator, size_px: tuple[int, int]) -> np.ndarray:
        if rng.random() < 0.25:
            return cv2.resize(pattern(rng), size_px)
        return augment.backdrop(rng, self.photos, size_px)
