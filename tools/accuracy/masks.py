"""Hand IoU on each mask set, by the model that never saw that set."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tools.training import sources
from wearcam.perception.model import Model
from wearcam.perception.segmentation import careful_mask

_STRANGER = 3


def mask_figures(folds: Path, data: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """IoU is over all of a set's pixels, with both hands as one class. A hand's side is that of most of its pixels."""
    for source in sources.MASK_SETS:
        model, sides = Model(folds / source), []
        both = either = strangers = strangers_taken = 0
        for picture in sources.masked_pictures(data, source):
            mask = careful_mask(model, picture.image_bgr)
            truth, found = (picture.mask > 0) & (picture.mask != _STRANGER), (mask > 0) & ~picture.unlabelled
            both, either = both + int((truth & found).sum()), either + int((truth | found).sum())
            others = mask[picture.mask == _STRANGER]
            strangers, strangers_taken = strangers + others.size, strangers_taken + int(np.count_nonzero(others))
            for value in (1, 2):
                if np.count_nonzero(own := mask[picture.mask == value]) > own.size / 4:
                    sides.append((own == value).sum() > np.count_nonzero(own) / 2)
        extra = (
            {"side_right": np.mean(sides), "other_peoples_pixels_taken": strangers_taken / strangers} if sides else {}
        )
        yield f"masks, {source}", {"hand_iou": both / either, **extra}
