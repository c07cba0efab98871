"""Trains the segmentation net on rendered head views and the real mask sets."""

from collections import defaultdict
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tools.training import sources
from tools.training.stills import load_stills, unpacked
from wearcam.learning.finetuning import augment
from wearcam.learning.finetuning.loop import optimise
from wearcam.learning.finetuning.nets import SEGMENTER_SIZE_PX, SegmentationNet

_BATCH = 16
_SHARES = {
    "rendered": 0.38,
    "egohands": 0.13,
    "utg": 0.11,
    "yale-grasp": 0.14,
    "egoengine": 0.03,
    "taco-head": 0.13,
    "dwm-head": 0.05,
    "empty": 0.03,
}
# A target pixel is 4 * side + part. Sets differ in what they say, so either may be partly known.
_BACKGROUND, _LEFT, _RIGHT, _EITHER, _IGNORED = range(5)
_HAND, _FOREARM = 1, 2
_ALLOWED_CLASSES = torch.tensor([[1.0, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 1], [1, 1, 1]])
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
    parts = (side > 0) * _HAND if picture.source in sources.WITHOUT_FOREARMS else _parts_of_arms(side > 0)
    return np.where(picture.unlabelled, 4 * _IGNORED, 4 * side + parts).astype(np.uint8)


class _Samples:
    def __init__(self, data: Path, work: Path) -> None:
        self._rendered = list(load_stills(work / "stills", "heads"))
        self._photos = sources.backgrounds(data, np.random.default_rng(0))
        self._real = defaultdict(list)
        for picture in chain(*(sources.masked_pictures(root, unseen=False) for root in (data, work))):
            image = cv2.resize(picture.image_bgr, (360, 234), interpolation=cv2.INTER_AREA)
            target = cv2.resize(_real_target(picture), (360, 234), interpolation=cv2.INTER_NEAREST_EXACT)
            self._real[picture.source].append((image, target))

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        source = rng.choice(list(_SHARES), p=list(_SHARES.values()))
        if source == "empty":
            picture = augment.backdrop(rng, self._photos, SEGMENTER_SIZE_PX)
            return augment.degrade(rng, picture), np.zeros(picture.shape[:2], np.uint8)
        if source == "rendered":
            picture, labels = map(unpacked, self._rendered[rng.integers(len(self._rendered))])
        else:
            picture, labels = self._real[source][rng.integers(len(self._real[source]))]
        zoom = np.exp(rng.uniform(-0.25, 0.45))
        picture, labels = augment.warp(rng, picture, labels, SEGMENTER_SIZE_PX, zoom, rng.normal(0, 12), 0.13)
        if rng.random() < (0.5 if source == "rendered" else 0.4):
            scenery = augment.backdrop(rng, self._photos, SEGMENTER_SIZE_PX)
            if source != "rendered" and rng.random() < 0.5:
                # Real hands before rendered things, so that "looks real" does not mean "is a hand".
                other, other_labels = map(unpacked, self._rendered[rng.integers(len(self._rendered))])
                above_hands = ~np.logical_or.accumulate(((other_labels > 0) & (other_labels < 5)).any(axis=1))
                if above_hands.sum() > 60:
                    scenery = cv2.resize(other[above_hands], SEGMENTER_SIZE_PX)
            picture = augment.paste(rng, picture, labels > 0, scenery)
        target = _FROM_RENDERED[labels] if source == "rendered" else labels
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


def train_segmenter(data: Path, work: Path, steps: int) -> SegmentationNet:
    samples = _Samples(data, work)
    net = SegmentationNet(pretrained=True).to(memory_format=torch.channels_last)

    def batch_loss(rng: np.random.Generator) -> Tensor:
        pictures, targets = zip(*(samples.draw(rng) for _ in range(_BATCH)), strict=True)
        with torch.autocast("cpu", torch.bfloat16):
            logits = net(torch.from_numpy(np.stack(pictures)))
        halved = np.stack(targets)[:, rng.integers(2) :: 2, rng.integers(2) :: 2]
        return _loss(logits.float(), torch.from_numpy(halved).long())

    optimise(net, batch_loss, steps, work / "segmenter.pt")
    return net
