"""Trains the segmentation net on rendered head views and the real mask sets."""

from collections.abc import Collection
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tools.training import sources
from tools.training.scenery import Scenery
from tools.training.stills import load_stills, unpacked
from wearcam.learning.finetuning import augment
from wearcam.learning.finetuning.loop import DEVICE, Batch, mixed_precision, optimise
from wearcam.learning.finetuning.nets import SEGMENTER_SIZE_PX, SegmentationNet

_BATCH = 16
_SHARES = {
    "rendered": 0.32,
    "empty": 0.06,
    "egohands": 0.12,
    "utg": 0.09,
    "yale-grasp": 0.14,
    "egoengine-head": 0.02,
    "taco-head": 0.09,
    "dwm-head": 0.05,
    "ph2d-head": 0.07,
    "egoloc-head": 0.025,
    "pour-head": 0.015,
}
# A target pixel is 4 * side + part. Sets differ in what they say, so either may be partly known.
_BACKGROUND, _LEFT, _RIGHT, _EITHER, _IGNORED = range(5)
_HAND, _FOREARM = 1, 2
_ALLOWED_CLASSES = torch.tensor([[1.0, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 1], [1, 1, 1]], device=DEVICE)
_FROM_RENDERED = np.array(
    [0, 4 * _LEFT + _HAND, 4 * _RIGHT + _HAND, 4 * _LEFT + _FOREARM, 4 * _RIGHT + _FOREARM, 0, 0, 0], np.uint8
)
_MIRRORED = np.array(
    [4 * side + part for side in (_BACKGROUND, _RIGHT, _LEFT, _EITHER, _IGNORED) for part in range(4)], np.uint8
)


def _parts_of_arms(arms: np.ndarray) -> np.ndarray:
    """In a whole-arm mask, the far end is surely hand, and what lies well back from it surely forearm."""
    parts = np.zeros(arms.shape, np.uint8)
    count, blobs = cv2.connectedComponents(arms.astype(np.uint8))
    thickness = 2 * cv2.distanceTransform(arms.astype(np.uint8), cv2.DIST_L2, 3)
    for blob in range(1, count):
        y, x = np.nonzero(blobs == blob)
        tip = np.hypot(x - x[y.argmax()], y - y.max()).argmax()
        from_tip = np.hypot(x - x[tip], y - y[tip]) / thickness[y, x].max()
        if from_tip.max() > 3 and y[tip] < np.median(y):
            parts[y, x] = np.select([from_tip < 1.1, from_tip > 2.6], [_HAND, _FOREARM])
    return parts


def _real_target(picture: sources.MaskedPicture) -> np.ndarray:
    side = np.array([_BACKGROUND, _LEFT, _RIGHT, _BACKGROUND, _EITHER], np.uint8)[picture.mask]
    parts = (side > 0) * _HAND if sources.stops_at_wrist(picture.source) else _parts_of_arms(side > 0)
    return np.where(picture.unlabelled, 4 * _IGNORED, 4 * side + parts).astype(np.uint8)


@cache
def _real_samples(data: Path, work: Path, source: str) -> list[tuple[np.ndarray, np.ndarray]]:
    return [
        (
            cv2.resize(picture.image_bgr, (360, 234), interpolation=cv2.INTER_AREA),
            cv2.resize(_real_target(picture), (360, 234), interpolation=cv2.INTER_NEAREST_EXACT),
        )
        for root in (data, work)
        for picture in sources.masked_pictures(root, source)
    ]


class _Samples:
    def __init__(self, data: Path, work: Path, real_sources: Collection[str]) -> None:
        self._rendered = list(load_stills(work / "stills", "heads"))
        self._scenery = Scenery(data, work, real_sources)
        self._real = {source: found for source in real_sources if (found := _real_samples(data, work, source))}
        self._sources = ["rendered", "empty", *self._real]
        shares = np.array([_SHARES[source] for source in self._sources])
        self._shares = shares / shares.sum()

    def _with_stranger(self, rng: np.random.Generator, picture: np.ndarray, is_own: np.ndarray) -> np.ndarray:
        """Real arms that reach in from the far side are someone else's."""
        pool = self._real[rng.choice(list(self._real))]
        other, target = pool[rng.integers(len(pool))]
        arms = np.isin(target // 4, (_LEFT, _RIGHT, _EITHER)).astype(np.uint8)
        zoom, turn_deg = rng.uniform(0.5, 0.9), rng.normal(180, 25)
        other, arms = augment.warp(rng, other, arms, SEGMENTER_SIZE_PX, zoom, turn_deg, 0.15, cv2.BORDER_CONSTANT)
        arms[len(arms) * 2 // 3 :] = 0
        return augment.paste(rng, other, (arms > 0) & ~is_own, picture)

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        source = rng.choice(self._sources, p=self._shares)
        if source == "empty":
            picture = self._scenery.handless(rng, SEGMENTER_SIZE_PX)
            return augment.degrade(rng, picture), np.zeros(picture.shape[:2], np.uint8)
        if source == "rendered":
            picture, labels = map(unpacked, self._rendered[rng.integers(len(self._rendered))])
        else:
            picture, labels = self._real[source][rng.integers(len(self._real[source]))]
        zoom = np.exp(rng.uniform(-0.25, 0.5))
        picture, labels = augment.warp(rng, picture, labels, SEGMENTER_SIZE_PX, zoom, rng.normal(0, 13), 0.15)
        if rng.random() < (0.55 if source == "rendered" else 0.45):
            scenery = augment.backdrop(rng, self._scenery.photos, SEGMENTER_SIZE_PX)
            if source != "rendered" and rng.random() < 0.3:
                # Real hands before rendered things, so that "looks real" does not mean "is a hand".
                other, other_labels = map(unpacked, self._rendered[rng.integers(len(self._rendered))])
                above_hands = ~np.logical_or.accumulate(((other_labels > 0) & (other_labels < 5)).any(axis=1))
                if above_hands.sum() > 60:
                    scenery = cv2.resize(other[above_hands], SEGMENTER_SIZE_PX)
            picture = augment.paste(rng, picture, labels > 0, scenery)
        target = _FROM_RENDERED[labels] if source == "rendered" else labels
        if rng.random() < 0.15:
            picture = self._with_stranger(rng, picture, target > 0)
        if rng.random() < 0.5:
            picture, target = cv2.flip(picture, 1), _MIRRORED[target[:, ::-1]]
        return augment.degrade(rng, picture), target


def _loss(logits: Tensor, target: Tensor) -> Tensor:
    side, part = target // 4, target % 4
    logits = logits.permute(0, 2, 3, 1)
    weights = logits[..., :3].clamp(-25, 25).exp()
    chances = weights / weights.sum(-1, keepdim=True)
    classes = -((chances * _ALLOWED_CLASSES[side]).sum(-1) + 1e-7).log()
    known, arm = side != _IGNORED, (side != _BACKGROUND) & (side != _IGNORED)
    predicted = (1 - chances[..., 0]) * known
    overlap = (2 * (predicted * arm).sum((1, 2)) + 20) / (predicted.sum((1, 2)) + arm.sum((1, 2)) + 20)
    parts = functional.binary_cross_entropy_with_logits(logits[..., 3], (part == _HAND).float(), reduction="none")
    return (
        2 * (classes * (1 + arm)).mean()
        + 1
        - overlap.mean()
        + 0.4 * (parts * (part > 0)).sum() / ((part > 0).sum() + 1)
    )


def train_segmenter(
    data: Path, work: Path, real_sources: Collection[str], steps: int, checkpoint: Path
) -> SegmentationNet:
    samples, net = _Samples(data, work, real_sources), SegmentationNet(pretrained=True)

    def draw(rng: np.random.Generator) -> dict[str, np.ndarray]:
        pictures, targets = map(np.stack, zip(*(samples.draw(rng) for _ in range(_BATCH)), strict=True))
        return {"pictures": pictures, "targets": targets[:, rng.integers(2) :: 2, rng.integers(2) :: 2].copy()}

    def batch_loss(batch: Batch) -> Tensor:
        with mixed_precision():
            logits = net(batch["pictures"])
        return _loss(logits.float(), batch["targets"].long())

    optimise(net, draw, batch_loss, steps, checkpoint)
    return net
