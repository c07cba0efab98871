"""Scores hand masks as the multimodal paper does: hand, background and mean IoU, over all pixels."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wearcam.learning.moments import Looker, Moment, moments
from wearcam.learning.takes import Take
from wearcam.perception.model import Model
from wearcam.recording import masks
from wearcam.vocabulary import MODALITIES, Slot


@dataclass
class MaskTally:
    confusion: np.ndarray = field(default_factory=lambda: np.zeros((3, 3), int))  # truth by found
    frames: int = 0

    def add(self, truth: np.ndarray, found: np.ndarray) -> None:
        self.confusion += np.bincount((3 * truth + found).ravel(), minlength=9).reshape(3, 3)
        self.frames += 1

    def figures(self) -> dict[str, Any]:
        counts = self.confusion
        both, neither = counts[1:, 1:].sum(), counts[0, 0]
        wrong = counts.sum() - both - neither
        hand, background = (right / (right + wrong) if right + wrong else 1.0 for right in (both, neither))
        shares = {"hand_iou": hand, "background_iou": background, "mean_iou": (hand + background) / 2}
        side = round(float(counts[1:, 1:].trace() / both), 4) if both else None
        return {
            "frames": self.frames,
            **{name: round(float(share), 4) for name, share in shares.items()},
            "side_accuracy": side,
        }


def masked_moments(take: Take) -> Iterator[tuple[Moment, np.ndarray | None]]:
    """Every moment up to the last mask, since fusion learns from all of them."""
    folder = take.folder / masks.MASKS
    times_s = masks.trusted_times_s(folder)
    last_s = max(times_s, default=-1)
    for moment in itertools.takewhile(lambda moment: moment.t_s <= last_s, moments(take)):
        yield moment, masks.read_mask(folder, moment.t_s) if moment.t_s in times_s else None


def mask_scores(model: Model, takes: list[Take], ablation: bool) -> list[dict[str, Any]]:
    """A row for all modalities together, or with `ablation` for every set of them."""
    slots = tuple(slot for slot in MODALITIES if any(slot in take.footage for take in takes))
    sizes = range(1 if ablation else len(slots), len(slots) + 1)
    tallies: dict[tuple[Slot, ...], MaskTally] = {
        subset: MaskTally() for size in sizes for subset in itertools.combinations(slots, size)
    }
    for take in takes:
        lookers = {subset: Looker(model, take, subset) for subset in tallies}
        for moment, truth in masked_moments(take):
            for subset, look in lookers.items():
                found = look(moment)
                if truth is not None:
                    tallies[subset].add(
                        truth, found.hand_map.mask(truth.shape[::-1]) if found else np.zeros_like(truth)
                    )
    return [
        {"modalities": ["colour" if slot == "head" else slot for slot in subset], **tally.figures()}
        for subset, tally in tallies.items()
    ]
