"""Hand IoU on each mask set's unseen group."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from tools.training import sources
from wearcam.perception.model import Model
from wearcam.perception.segmentation import hand_logits, hand_mask

_STRANGER = 3


def mask_figures(model: Model, data: Path) -> dict[str, dict[str, float]]:
    """IoU is over all of a group's pixels, with both hands as one class."""
    counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(5, int))
    for picture in sources.masked_pictures(data, unseen=True):
        height, width = picture.mask.shape
        mask = hand_mask(hand_logits(model, picture.image_bgr), (width, height))
        truth, found = (picture.mask > 0) & (picture.mask != _STRANGER), (mask > 0) & ~picture.unlabelled
        sided = found & np.isin(picture.mask, (1, 2))
        counts[picture.source] += [
            1,
            (truth & found).sum(),
            (truth | found).sum(),
            (sided & (mask == picture.mask)).sum(),
            sided.sum(),
        ]
    return {
        source: {"frames": frames, "hand_iou": both / either} | ({"side_right": right / sided} if sided else {})
        for source, (frames, both, either, right, sided) in ((name, row.tolist()) for name, row in counts.items())
    }
