"""Trains the two-stream state net on rendered hands and on the labelled real clips."""

from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tools.simulator.grasps import GRASPS
from tools.simulator.objects import KINDS
from tools.training import augment, sources
from tools.training.loop import optimise
from tools.training.real_views import HEAD, UNLABELLED, WRIST, View, real_views
from tools.training.stills import CROP_MARGIN, HAND, HELD, load_stills, unpacked
from tools.training.teacher_states import TEACHER_LABELS
from wearcam.learning.nets import VIEW_SIZE_PX, SegmentationNet, StateNet, Trunk

OBJECTS = list(KINDS)
_VIEW_SIZE = (VIEW_SIZE_PX, VIEW_SIZE_PX)
_RENDERED_PER_BATCH = {"wrist": 14, "head": 8}
_REAL_PER_BATCH = {
    "teacher": 3,
    "taco-head": 2.5,
    "egoengine-head": 1,
    "dwm-head": 1,
    "hannes-palm": 1,
    "dexwild-palm": 0.1,
}
_REAL_COUNT = 8
_HANDLESS_COUNT = 2


class _Samples:
    def __init__(self, data: Path, work: Path, segmenter: SegmentationNet) -> None:
        self._photos = sources.backgrounds(data, np.random.default_rng(0))
        self._rendered = defaultdict(list)
        for sample in load_stills(work / "stills", "hands"):
            for stream in sample.keys() & _RENDERED_PER_BATCH:
                self._rendered[stream, sample["active"]].append(sample)
        self._real = defaultdict(list)
        for clip in sources.clips(data, sources.TRAINING_SETS):
            for view in real_views(clip, segmenter, step=2):
                self._real[clip.parent.name, view.active].append(view)
        with np.load(work / TEACHER_LABELS) as taught:
            for crop, active in zip(taught["crops"], taught["active"].tolist(), strict=True):
                self._real["teacher", active].append(View(crop, HEAD, int(active)))

    def _varied(self, rng: np.random.Generator, view: View) -> View:
        mask = view.picture[..., 0] if view.mask is None else view.mask
        if view.stream == WRIST:
            # Rigs differ in which edge the hand enters from.
            turn_deg = rng.normal(0, 9) + rng.choice([0, 90, 180, 270], p=[0.76, 0.05, 0.14, 0.05])
            picture, mask = augment.warp(rng, view.picture, mask, _VIEW_SIZE, rng.uniform(0.95, 1.25), turn_deg, 0.08)
        else:
            zoom = CROP_MARGIN * np.exp(rng.normal(0, 0.17))
            picture, mask = augment.warp(rng, view.picture, mask, _VIEW_SIZE, zoom, rng.normal(0, 22), 0.09)
        if view.mask is not None and rng.random() < 0.55:
            scenery = augment.backdrop(rng, self._photos, _VIEW_SIZE)
            if view.stream == WRIST and rng.random() < 0.4:
                scenery = augment.motion_blur(rng, scenery, 13)
            keep = (mask > 0) | (cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) < 2)  # black borders stay
            picture = augment.paste(rng, picture, keep, scenery)
        if rng.random() < 0.2:
            picture, mask = cv2.flip(picture, 1), cv2.flip(mask, 1)
        picture = augment.degrade(rng, picture)
        return View(picture, view.stream, view.active, view.gesture, view.thing, None if view.mask is None else mask)

    def _rendered_view(self, rng: np.random.Generator, stream: str) -> View:
        active = bool(rng.integers(2))
        pool = self._rendered[stream, active]
        sample = pool[rng.integers(len(pool))]
        picture, mask = map(unpacked, sample[stream])
        names = (GRASPS.index(sample["gesture"]), OBJECTS.index(sample["object"])) if active else (UNLABELLED,) * 2
        return View(picture, WRIST if stream == "wrist" else HEAD, int(active), names[0], names[1], mask)

    def _real_view(self, rng: np.random.Generator) -> View:
        shares = np.array(list(_REAL_PER_BATCH.values()))
        name = rng.choice(list(_REAL_PER_BATCH), p=shares / shares.sum())
        active = int(rng.integers(2))
        pool = self._real[name, active]
        if len(pool) < 30:  # too few to draw half the time
            pool = self._real[name, 0] + self._real[name, 1]
        return pool[rng.integers(len(pool))]

    def _handless_view(self, rng: np.random.Generator) -> View:
        """A photo, or a rendered picture cut down to the side that has no hand, so that rendering is no cue."""
        picture = augment.backdrop(rng, self._photos, _VIEW_SIZE)
        if rng.random() < 0.4:
            rendered = self._rendered_view(rng, "wrist")
            below_hand = ~np.flip(np.logical_or.accumulate(np.flip(np.any(rendered.mask == HAND, axis=1))))
            if below_hand.sum() > 45:
                picture = cv2.resize(rendered.picture[below_hand], _VIEW_SIZE)
        return View(picture, WRIST)

    def batch(self, rng: np.random.Generator) -> list[View]:
        views = [
            self._rendered_view(rng, stream) for stream, count in _RENDERED_PER_BATCH.items() for _ in range(count)
        ]
        views += [self._real_view(rng) for _ in range(_REAL_COUNT)]
        views += [self._handless_view(rng) for _ in range(_HANDLESS_COUNT)]
        return [self._varied(rng, view) for view in views]


def _routings(rng: np.random.Generator, views: list[View]) -> tuple[Tensor, list[View]]:
    """Every labelled view alone, as if the other camera were lost; then each head crop with a wrist view."""
    labelled = [index for index, view in enumerate(views) if view.active != UNLABELLED]
    groups = [[index] for index in labelled]
    for index in labelled:
        head = views[index]
        partners = [
            other
            for other, view in enumerate(views)
            if view.stream == WRIST and view.active in (head.active, UNLABELLED)
        ]
        if head.stream == HEAD:
            groups.append([index, rng.choice(partners)])
    routing = torch.zeros(len(groups), 2, len(views))
    for row, group in enumerate(groups):
        for index in group:
            routing[row, views[index].stream, index] = 1
    return routing, [
        views[group[0]] if len(group) == 1 else View(views[0].picture, HEAD, views[group[0]].active) for group in groups
    ]


class _WithMasks(nn.Module):
    """Finding the hand and what it holds is a second task, which keeps the net from reading the scenery."""

    def __init__(self, net: StateNet) -> None:
        super().__init__()
        self.net = net
        self.masks = nn.Conv2d(Trunk.channels[-1], 2 * 16, 1)

    def loss(self, views: list[View], routing: Tensor, targets: list[View]) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            maps = self.net.trunk(torch.from_numpy(np.stack([view.picture for view in views])))
        _, active, gesture, thing, hand_seen = self.net.read_out(maps[-1].float(), routing)
        masks = [view.mask for view in views if view.mask is not None]  # the rendered views come first
        truth = functional.avg_pool2d(
            torch.from_numpy(np.stack([[mask == HAND, mask == HELD] for mask in masks])).float(), 8
        )
        found = functional.pixel_shuffle(self.masks(maps[-2][: len(masks)].float()), 4)
        binary = functional.binary_cross_entropy_with_logits
        return (
            binary(active, torch.tensor([0.03 + 0.94 * view.active for view in targets]))
            + 0.1
            * functional.cross_entropy(gesture, torch.tensor([view.gesture for view in targets]), reduction="sum")
            / 12
            + 0.1
            * functional.cross_entropy(thing, torch.tensor([view.thing for view in targets]), reduction="sum")
            / 12
            + 0.4 * binary(hand_seen, torch.tensor([float(view.active != UNLABELLED) for view in views]))
            + 3 * binary(found, truth)
        )


def train_state_net(data: Path, work: Path, steps: int, segmenter: SegmentationNet) -> StateNet:
    samples = _Samples(data, work, segmenter)
    trained = _WithMasks(StateNet(len(GRASPS), len(OBJECTS), pretrained=True)).to(memory_format=torch.channels_last)

    def batch_loss(rng: np.random.Generator) -> Tensor:
        views = samples.batch(rng)
        return trained.loss(views, *_routings(rng, views))

    optimise(trained, batch_loss, steps, work / "state.pt")
    return trained.net
