"""What the state net is trained on and towards, for the default model and for `train --finetune` alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from wearcam.learning.finetuning import augment
from wearcam.learning.finetuning.loop import PEAK_RATE, Batch, mixed_precision, optimise
from wearcam.learning.finetuning.nets import VIEW_SIZE_PX, StateNet, Trunk
from wearcam.perception.heads import HEAD, POOLED_SIZE, WRIST

UNLABELLED = -100  # what PyTorch's cross entropy skips
HAND, HELD, OTHER = 1, 2, 3  # values in a view's mask; 0 is scenery
VIEW_SIZE = (VIEW_SIZE_PX, VIEW_SIZE_PX)
_USUAL_NAMED_SHARE = 0.3
_MASK_GRID = 16
TEACHER_GRID, TEACHER_CHANNELS, TEACHER_SUMMARY = 8, 96, 384
Teacher = Callable[[Tensor], tuple[Tensor, Tensor]]  # a larger net's summary and grid of each picture


@dataclass(frozen=True)
class View:
    """A picture of a right hand, unless it says otherwise."""

    picture: np.ndarray
    stream: int
    active: int = UNLABELLED
    gesture: int = UNLABELLED
    thing: int = UNLABELLED
    mask: np.ndarray | None = None
    shows_hand: int = 1
    mirrored: int = UNLABELLED


def framed(rng: np.random.Generator, view: View, crop_margin: float, photos: list[np.ndarray], any_rig: bool) -> View:
    """At the net's size, moved and turned. With `any_rig` the hand may also enter from any edge, or be mirrored."""
    mask = view.picture[..., 0] if view.mask is None else view.mask
    if view.stream == WRIST:
        turn_deg = rng.normal(0, 12) + any_rig * rng.choice([0, 90, 180, 270], p=[0.78, 0.05, 0.12, 0.05])
        picture, mask = augment.warp(rng, view.picture, mask, VIEW_SIZE, rng.uniform(0.92, 1.25), turn_deg, 0.09)
    else:
        zoom = crop_margin * np.exp(rng.normal(0, 0.19))
        picture, mask = augment.warp(rng, view.picture, mask, VIEW_SIZE, zoom, rng.normal(0, 22), 0.09)
    if view.mask is not None and rng.random() < 0.6:
        scenery = augment.backdrop(rng, photos, VIEW_SIZE)
        if view.stream == WRIST and rng.random() < 0.4:
            scenery = augment.motion_blur(rng, scenery, 13)
        keep = (mask > 0) | (cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) < 2)  # black borders stay
        # Seen from below, a hand is in its own shadow.
        picture = augment.paste(rng, picture, keep, scenery, rng.uniform(0.45, 1.1) if view.stream == WRIST else 1)
        picture = cv2.convertScaleAbs(
            picture, alpha=max(1, rng.uniform(60, 110) / (picture.mean() + 1))
        )  # auto exposure
    if any_rig and rng.random() < 0.3:
        picture, mask = cv2.flip(picture, 1), cv2.flip(mask, 1)
        view = replace(view, mirrored=UNLABELLED if view.mirrored == UNLABELLED else 1 - view.mirrored)
    return replace(view, picture=picture, mask=None if view.mask is None else mask)


def _routings(rng: np.random.Generator, views: list[View]) -> tuple[np.ndarray, list[View]]:
    """Every labelled view alone, as if the other camera were lost; then each head crop with a wrist view."""
    labelled = [index for index, view in enumerate(views) if view.active != UNLABELLED]
    groups, targets = [[index] for index in labelled], [views[index] for index in labelled]
    wrists = [
        [
            index
            for index, view in enumerate(views)
            if view.stream == WRIST and (view.active == active or not view.shows_hand)
        ]
        for active in (0, 1)
    ]
    for index in labelled:
        head = views[index]
        if head.stream == HEAD and (partners := wrists[head.active]):
            groups.append([index, rng.choice(partners)])
            targets.append(View(head.picture, HEAD, head.active))
    routing = np.zeros((len(groups), 2, len(views)), np.float32)
    for row, group in enumerate(groups):
        for index in group:
            routing[row, views[index].stream, index] = 1
    return routing, targets


def _shares(mask: np.ndarray | None) -> np.ndarray:
    """How much of each cell is hand, and how much held object; negative where that is unknown."""
    if mask is None:
        return np.full((2, _MASK_GRID, _MASK_GRID), -1, np.float32)
    layers = ((mask == value).astype(np.float32) for value in (HAND, HELD))
    return np.stack([cv2.resize(layer, (_MASK_GRID, _MASK_GRID), interpolation=cv2.INTER_AREA) for layer in layers])


def _stacked(rng: np.random.Generator, views: list[View]) -> dict[str, np.ndarray]:
    routing, targets = _routings(rng, views)
    return {
        "pictures": np.stack([augment.degrade(rng, view.picture) for view in views]),
        "clean_pictures": np.stack([view.picture for view in views]),
        "shares": np.stack([_shares(view.mask) for view in views]),
        "sight": np.array([[view.shows_hand, view.mirrored] for view in views], np.float32),
        "routing": routing,
        "targets": np.array([[view.active, view.gesture, view.thing] for view in targets]),
    }


def _known_loss(logits: Tensor, truth: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, truth.clamp(min=0), reduction="none") * (truth >= 0)


class _WithSideTasks(nn.Module):
    """Two more tasks keep the net from reading the scenery: finding hand and object, and imitating a teacher."""

    def __init__(self, net: StateNet) -> None:
        super().__init__()
        self.net = net
        self.masks = nn.Conv2d(Trunk.channels[-1], 2 * 16, 1)
        self.summary = nn.Linear(POOLED_SIZE, TEACHER_SUMMARY)
        self.coarse_grid = nn.Conv2d(POOLED_SIZE, 4 * TEACHER_CHANNELS, 1)
        self.fine_grid = nn.Conv2d(Trunk.channels[-2], TEACHER_CHANNELS, 1)

    def _imitation_loss(self, maps: list[Tensor], wanted_summary: Tensor, wanted_grid: Tensor) -> Tensor:
        with mixed_precision():
            summary = self.summary(maps[-1].mean((2, 3)))
            grid = functional.pixel_shuffle(self.coarse_grid(maps[-1]), 2) + self.fine_grid(maps[-3])
        return (
            2
            - functional.cosine_similarity(summary.float(), wanted_summary).mean()
            - functional.cosine_similarity(grid.float(), wanted_grid).mean()
        )

    def loss(self, batch: Batch, teacher: Teacher | None) -> Tensor:
        with mixed_precision():
            maps = self.net.trunk(batch["pictures"])
        _, active, *names, sight = self.net.read_out(maps[-1].float(), batch["routing"])
        true_active, *true_names = batch["targets"].T
        loss = functional.binary_cross_entropy_with_logits(active, 0.03 + 0.94 * true_active)
        for logits, truth in zip(names, true_names, strict=True):
            loss += 0.1 * functional.cross_entropy(logits, truth, reduction="none").mean() / _USUAL_NAMED_SHARE
        shows_hand, mirrored = _known_loss(sight, batch["sight"]).mean(0)
        shares = functional.pixel_shuffle(self.masks(maps[-2].float()), 4)
        loss += 0.6 * shows_hand + 0.3 * mirrored + 5 * _known_loss(shares, batch["shares"]).mean()
        return loss + 2 * self._imitation_loss(maps, *teacher(batch["clean_pictures"])) if teacher else loss


def train_state_net(
    net: StateNet,
    draw_views: Callable[[np.random.Generator], list[View]],
    steps: int,
    checkpoint: Path,
    peak_rate: float = PEAK_RATE,
    start: Path | None = None,
    teacher: Teacher | None = None,
) -> StateNet:
    """The net sees each view as another camera would, and the teacher sees it clean."""
    trained = _WithSideTasks(net)
    optimise(
        trained,
        lambda rng: _stacked(rng, draw_views(rng)),
        lambda batch: trained.loss(batch, teacher),
        steps,
        checkpoint,
        peak_rate,
        start,
    )
    return net
