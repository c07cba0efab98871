"""The multi-encoder segmentation net, and its training on a rig's own masks."""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wearcam.errors import WearcamError
from wearcam.learning.finetuning import augment, export
from wearcam.learning.finetuning.loop import DEVICE, Batch, mixed_precision, optimise
from wearcam.learning.finetuning.nets import SEGMENTER_SIZE_PX, MultimodalNet
from wearcam.learning.mask_scores import masked_moments
from wearcam.learning.moments import Looker
from wearcam.learning.takes import Take
from wearcam.perception.hand_finder import net_inputs
from wearcam.perception.model import Model
from wearcam.recording import masks

_BATCH = 12
_MAX_SAMPLES = 2000  # about 570 MB
_KEPT_SHARE = 0.65  # each modality is dropped at random, so that one net serves any set of them
_PEAK_RATE = 3e-3
_CHANNELS = [3, 4, 6]  # where colour, thermal and depth end in a sample; the mask follows
_MIRRORED = np.array([0, 2, 1], np.uint8)


def _samples(base: Model, takes: list[Take]) -> list[np.ndarray]:
    stride = -(-sum(len(masks.trusted_times_s(take.folder / masks.MASKS)) for take in takes) // _MAX_SAMPLES)
    samples, count = [], 0
    for take in takes:
        look = Looker(base, take)
        for moment, truth in masked_moments(take):
            count += truth is not None
            if truth is not None and count % stride == 0 and (found := look(moment)) and found.measured:
                inputs = net_inputs(SEGMENTER_SIZE_PX, moment.colour if found.colour else None, found.measured)
                samples.append(
                    np.dstack([*inputs, cv2.resize(truth, SEGMENTER_SIZE_PX, interpolation=cv2.INTER_NEAREST_EXACT)])
                )
    if not samples:
        raise WearcamError("no mask falls on a frame that has thermal or depth; run wearcam autolabel again")
    return samples


def _varied(rng: np.random.Generator, sample: np.ndarray) -> list[np.ndarray]:
    zoom, turn_deg = rng.uniform(0.9, 1.3), rng.normal(0, 8)
    colour, rest = augment.warp(
        rng, sample[..., :3].copy(), sample[..., 3:].copy(), SEGMENTER_SIZE_PX, zoom, turn_deg, 0.12
    )
    *inputs, mask = np.split(np.dstack([augment.degrade(rng, colour) * colour.any(), rest]), _CHANNELS, axis=2)
    # Another room is warmer or colder.
    heat = inputs[1].astype(np.float32)
    middle = np.median(heat[::8, ::8])
    inputs[1] = (np.clip(middle + (heat - middle) * rng.uniform(0.75, 1.2), 1, 127) * (heat > 0)).astype(np.uint8)
    present = [index for index, each in enumerate(inputs) if each.any()]
    kept = [index for index in present if rng.random() < _KEPT_SHARE] or present
    inputs = [each * np.uint8(index in kept) for index, each in enumerate(inputs)]
    if rng.random() < 0.5:
        return [each[:, ::-1] for each in (*inputs, _MIRRORED[mask])]
    return [*inputs, mask]


def _loss(logits: Tensor, truth: Tensor, past_wrist: Tensor) -> Tensor:
    """The masks do not say where a wrist is, so the colour net's own opinion of that is kept."""
    shares = functional.avg_pool2d(functional.one_hot(truth, 3).permute(0, 3, 1, 2).float(), 2)
    chances = logits[:, :3].log_softmax(1)
    found, hand = 1 - chances[:, 0].exp(), 1 - shares[:, 0]
    overlap = (2 * (found * hand).sum((1, 2)) + 20) / (found.sum((1, 2)) + hand.sum((1, 2)) + 20)
    wrist = functional.binary_cross_entropy_with_logits(logits[:, 3], past_wrist, hand, reduction="sum") / (
        hand.sum() + 1
    )
    return -3 * (shares * chances).sum(1).mean() + 1 - overlap.mean() + 0.1 * wrist


def train_multimodal(base: Model, takes: list[Take], steps: int, checkpoint: Path, out: Path) -> None:
    samples, colour_net = _samples(base, takes), export.load_segmentation_net(base.folder).to(DEVICE)
    net = MultimodalNet(export.load_segmentation_net(base.folder))

    def draw(rng: np.random.Generator) -> dict[str, np.ndarray]:
        varied = [_varied(rng, samples[index]) for index in rng.integers(len(samples), size=_BATCH)]
        return dict(zip(("colour", "thermal", "depth", "mask"), map(np.stack, zip(*varied, strict=True)), strict=True))

    def batch_loss(batch: Batch) -> Tensor:
        with mixed_precision():
            with torch.no_grad():
                past_wrist = colour_net(batch["colour"])[:, 3].float().sigmoid()
            logits = net(batch["colour"], batch["thermal"], batch["depth"])
        has_colour = batch["colour"].flatten(1).any(1).bool()[:, None, None]
        return _loss(logits.float(), batch["mask"][..., 0].long(), torch.where(has_colour, past_wrist, 1))

    optimise(net, draw, batch_loss, steps, checkpoint, _PEAK_RATE)
    export.export_multimodal_net(net, out)
