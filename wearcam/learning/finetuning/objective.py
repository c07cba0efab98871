"""What the state net is trained on and towards, for the default model and for `train --finetune` alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from wearcam.learning.finetuning import augment
from wearcam.learning.finetuning.loop import PEAK_RATE, optimise
from wearcam.learning.finetuning.nets import VIEW_SIZE_PX, StateNet, Trunk
from wearcam.perception.heads import HEAD, WRIST

UNLABELLED = -100  # what PyTorch's cross entropy skips
HAND, HELD, OTHER = 1, 2, 3  # values in a view's mask; 0 is scenery
VIEW_SIZE = (VIEW_SIZE_PX, VIEW_SIZE_PX)
_USUAL_NAMED_COUNT = 12


@dataclass(frozen=True)
class View:
    """A picture of a right hand. One with no state shows no hand."""

    picture: np.ndarray
    stream: int
    active: int = UNLABELLED
    gesture: int = UNLABELLED
    thing: int = UNLABELLED
    mask: np.ndarray | None = None


def varied(rng: np.random.Generator, view: View, crop_margin: float, photos: list[np.ndarray], any_rig: bool) -> View:
    """With `any_rig` the hand may also enter from any edge, or be mirrored."""
    mask = view.picture[..., 0] if view.mask is None else view.mask
    if view.stream == WRIST:
        turn_deg = rng.normal(0, 9) + any_rig * rng.choice([0, 90, 180, 270], p=[0.76, 0.05, 0.14, 0.05])
        picture, mask = augment.warp(rng, view.picture, mask, VIEW_SIZE, rng.uniform(0.95, 1.25), turn_deg, 0.08)
    else:
        zoom = crop_margin * np.exp(rng.normal(0, 0.17))
        picture, mask = augment.warp(rng, view.picture, mask, VIEW_SIZE, zoom, rng.normal(0, 22), 0.09)
    if view.mask is not None and rng.random() < 0.55:
        scenery = augment.backdrop(rng, photos, VIEW_SIZE)
        if view.stream == WRIST and rng.random() < 0.4:
            scenery = augment.motion_blur(rng, scenery, 13)
        keep = (mask > 0) | (cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) < 2)  # black borders stay
        picture = augment.paste(rng, picture, keep, scenery)
    if any_rig and rng.random() < 0.2:
        picture, mask = cv2.flip(picture, 1), cv2.flip(mask, 1)
    return replace(view, picture=augment.degrade(rng, picture), mask=None if view.mask is None else mask)


def _routings(rng: np.random.Generator, views: list[View]) -> tuple[Tensor, list[View]]:
    """Every labelled view alone, as if the other camera were lost; then each head crop with a wrist view."""
    labelled = [index for index, view in enumerate(views) if view.active != UNLABELLED]
    groups, targets = [[index] for index in labelled], [views[index] for index in labelled]
    for index in labelled:
        head = views[index]
        partners = [
            other
            for other, view in enumerate(views)
            if view.stream == WRIST and view.active in (head.active, UNLABELLED)
        ]
        if head.stream == HEAD and partners:
            groups.append([index, rng.choice(partners)])
            targets.append(View(head.picture, HEAD, head.active))
    routing = torch.zeros(len(groups), 2, len(views))
    for row, group in enumerate(groups):
        for index in group:
            routing[row, views[index].stream, index] = 1
    return routing, targets


class _WithMasks(nn.Module):
    """Finding the hand and what it holds is a second task, which keeps the net from reading the scenery."""

    def __init__(self, net: StateNet) -> None:
        super().__init__()
        self.net = net
        self.masks = nn.Conv2d(Trunk.channels[-1], 2 * 16, 1)

    def loss(self, views: list[View], routing: Tensor, targets: list[View]) -> Tensor:
        device, binary = self.masks.weight.device, functional.binary_cross_entropy_with_logits

        def tensor(values: object) -> Tensor:
            return torch.as_tensor(values, device=device)

        with torch.autocast(device.type, torch.bfloat16):
            maps = self.net.trunk(tensor(np.stack([view.picture for view in views])))
        _, active, gesture, thing, hand_seen = self.net.read_out(maps[-1].float(), routing.to(device))
        names = functional.cross_entropy(gesture, tensor([view.gesture for view in targets]), reduction="sum")
        names += functional.cross_entropy(thing, tensor([view.thing for view in targets]), reduction="sum")
        loss = (
            binary(active, tensor([0.03 + 0.94 * view.active for view in targets])) + 0.1 * names / _USUAL_NAMED_COUNT
        )
        loss += 0.4 * binary(hand_seen, tensor([float(view.active != UNLABELLED) for view in views]))
        if masks := {index: view.mask for index, view in enumerate(views) if view.mask is not None}:
            truth = functional.avg_pool2d(
                tensor(np.stack([[mask == HAND, mask == HELD] for mask in masks.values()])).float(), 8
            )
            loss += 3 * binary(functional.pixel_shuffle(self.masks(maps[-2][list(masks)].float()), 4), truth)
        return loss


def train_state_net(
    net: StateNet,
    batch: Callable[[np.random.Generator], list[View]],
    steps: int,
    checkpoint: Path,
    peak_rate: float = PEAK_RATE,
) -> StateNet:
    """On a GPU if there is one. The net comes back on the CPU."""
    trained = _WithMasks(net).to("cuda" if torch.cuda.is_available() else "cpu", memory_format=torch.channels_last)  # type: ignore[call-overload]

    def batch_loss(rng: np.random.Generator) -> Tensor:
        views = batch(rng)
        return trained.loss(views, *_routings(rng, views))

    optimise(trained, batch_loss, steps, checkpoint, peak_rate)
    return trained.net.cpu()
