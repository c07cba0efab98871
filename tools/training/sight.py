"""Refits the part of the state net that says whether a view shows a hand, on far more pictures that show none."""

from collections.abc import Collection
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.nn import functional
from tqdm import trange

from tools.training import sources
from tools.training.photos import outside_photos, wallpapers
from tools.training.scenery import pattern
from tools.training.state import Samples
from tools.training.stills import load_stills, unpacked
from wearcam.learning.finetuning import augment
from wearcam.learning.finetuning.loop import DEVICE
from wearcam.learning.finetuning.nets import VIEW_SIZE_PX, StateNet
from wearcam.learning.finetuning.objective import UNLABELLED, VIEW_SIZE, View
from wearcam.perception.heads import WRIST
from wearcam.perception.regions import Region, crop_region

_PALM_SETS = ("hannes-palm", "dexwild-palm")  # what is held often hides the whole hand
_HANDLESS_PER_ROUND = 40
_STEPS, _BATCH = 2500, 256
_LAST_ARM_LABEL = 4


class _Handless:
    def __init__(self, data: Path, work: Path, real_sources: Collection[str]) -> None:
        rng = np.random.default_rng(0)

        def pieces(pictures: list[sources.MaskedPicture]) -> list[np.ndarray]:
            return [piece for each in pictures if (piece := sources.handless_piece(each, rng)) is not None]

        rendered = [
            sources.MaskedPicture("", "", picture, (labels > 0) & (labels <= _LAST_ARM_LABEL), labels < 0)
            for picture, labels in (map(unpacked, still) for still in list(load_stills(work / "stills", "heads"))[::4])
        ]
        real = [
            each for source in real_sources for root in (data, work) for each in sources.masked_pictures(root, source)
        ]
        self._pools = [outside_photos(work), wallpapers(work), pieces(rendered), pieces(real)]

    def draw(self, rng: np.random.Generator) -> View:
        """Whole or close up, and sometimes over the picture's edge, as a crop around a false hand is."""
        pool = self._pools[rng.integers(len(self._pools))]
        picture, style = pattern(rng) if rng.random() < 0.15 else pool[rng.integers(len(pool))], rng.random()
        if style < 0.3:
            region = Region(*rng.uniform(0, 1, 2), *rng.uniform(0.08, 0.5, 2))
            picture = crop_region(picture, region, VIEW_SIZE_PX)
        elif style < 0.6:
            picture = augment.backdrop(rng, [picture], VIEW_SIZE)
        else:
            zoom, turn_deg = np.exp(rng.exponential(0.35)), rng.normal(0, 10) + 180 * (rng.random() < 0.3)
            picture = augment.warp(rng, picture, picture[..., 0], VIEW_SIZE, zoom, turn_deg, 0.1, cv2.BORDER_REFLECT)[0]
        return View(cv2.flip(picture, 1) if rng.random() < 0.5 else picture, WRIST, shows_hand=0)


def fit_sight(net: StateNet, samples: Samples, data: Path, work: Path, clip_sets: Collection[str], rounds: int) -> None:
    """The trunk stays as it is."""
    rng, features, truths = np.random.default_rng(1), [], []
    handless = _Handless(data, work, [*sources.MASK_SETS, *clip_sets])
    batch = samples.with_clips([name for name in clip_sets if name not in _PALM_SETS])
    trunk = net.trunk.eval().to(DEVICE)
    for _ in trange(rounds, desc="sight"):
        views = [view for view in batch(rng) if view.shows_hand != UNLABELLED]
        views += [handless.draw(rng) for _ in range(_HANDLESS_PER_ROUND)]
        pictures = [augment.degrade(rng, view.picture) if rng.random() < 0.7 else view.picture for view in views]
        with torch.no_grad():
            features.append(trunk(torch.from_numpy(np.stack(pictures)).to(DEVICE))[-1].mean((2, 3)).cpu())
        truths += [(view.shows_hand, view.mirrored) for view in views]
    trunk.cpu()
    inputs, truth = torch.cat(features), torch.tensor(truths, dtype=torch.float32)
    optimiser = torch.optim.AdamW(net.sight.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, _STEPS)
    for _ in range(_STEPS):
        rows = torch.from_numpy(rng.integers(len(inputs), size=_BATCH))
        logits, wanted = net.sight(functional.dropout(inputs[rows], 0.2)), truth[rows]
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(logits[wanted >= 0], wanted[wanted >= 0]).backward()
        optimiser.step()
        schedule.step()
