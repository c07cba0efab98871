"""Trains the two-stream state net on rendered hands and on the labelled real clips."""

from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from tools.simulator.grasps import GRASPS
from tools.simulator.objects import KINDS
from tools.training import sources
from tools.training.real_views import real_views
from tools.training.stills import CROP_MARGIN, load_stills, unpacked
from tools.training.teacher_states import TEACHER_LABELS
from wearcam.learning.finetuning import augment
from wearcam.learning.finetuning.nets import SegmentationNet, StateNet
from wearcam.learning.finetuning.objective import HAND, UNLABELLED, VIEW_SIZE, View, train_state_net, varied
from wearcam.perception.heads import HEAD, WRIST

OBJECTS = list(KINDS)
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
        picture = augment.backdrop(rng, self._photos, VIEW_SIZE)
        if rng.random() < 0.4:
            rendered = self._rendered_view(rng, "wrist")
            below_hand = ~np.flip(np.logical_or.accumulate(np.flip(np.any(rendered.mask == HAND, axis=1))))
            if below_hand.sum() > 45:
                picture = cv2.resize(rendered.picture[below_hand], VIEW_SIZE)
        return View(picture, WRIST)

    def batch(self, rng: np.random.Generator) -> list[View]:
        views = [
            self._rendered_view(rng, stream) for stream, count in _RENDERED_PER_BATCH.items() for _ in range(count)
        ]
        views += [self._real_view(rng) for _ in range(_REAL_COUNT)]
        views += [self._handless_view(rng) for _ in range(_HANDLESS_COUNT)]
        return [varied(rng, view, CROP_MARGIN, self._photos, any_rig=True) for view in views]


def train_default_state_net(data: Path, work: Path, steps: int, segmenter: SegmentationNet) -> StateNet:
    net = StateNet(len(GRASPS), len(OBJECTS), pretrained=True)
    return train_state_net(net, _Samples(data, work, segmenter).batch, steps, work / "state.pt")
