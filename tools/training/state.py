"""Trains the two-stream state net: first on rendered hands and the mask sets, then briefly with the real clips too."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from tools.simulator.grasps import GRASPS
from tools.simulator.objects import KINDS
from tools.training import sources
from tools.training.real_views import clip_views, mask_set_views
from tools.training.scenery import Scenery
from tools.training.stills import CROP_MARGIN, load_stills, packed, unpacked
from tools.training.teacher_features import Dino
from wearcam.learning.finetuning import augment
from wearcam.learning.finetuning.nets import SegmentationNet, StateNet
from wearcam.learning.finetuning.objective import (
    HAND,
    UNLABELLED,
    VIEW_SIZE,
    View,
    framed,
    train_state_net,
)
from wearcam.perception.heads import HEAD, WRIST

OBJECTS = list(KINDS)
_COUNTS = {"wrist": 12, "head": 5, "labelled": 3, "unlabelled": 1, "close-up": 2, "anything": 2, "handless": 4}
_CLIP_COUNT = 13
_CLIP_SHARES = dict(zip(sources.CLIP_SETS, (3, 1.5, 2, 3, 0.8, 0.6, 1.5, 1, 1, 0.2), strict=True))
_CLIP_RATE = 6e-4


def _cached(path: Path, make: Callable[[], Iterable[View]]) -> list[View]:
    """Views are kept with their pictures as JPEG, which `opened` undoes."""
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        closed = [(replace(view, picture=np.zeros(0), mask=None), packed(view.picture, view.mask)) for view in make()]
        path.with_suffix(".partial").write_bytes(pickle.dumps(closed))
        path.with_suffix(".partial").rename(path)
    return [
        replace(view, picture=np.frombuffer(jpeg, np.uint8), mask=np.frombuffer(png, np.uint8) if png else None)
        for view, (jpeg, png) in pickle.loads(path.read_bytes())
    ]


def opened(view: View) -> View:
    mask = None if view.mask is None else unpacked(view.mask.tobytes())
    return replace(view, picture=unpacked(view.picture.tobytes()), mask=mask)


def real_views(data: Path, work: Path, source: str, segmenter: SegmentationNet) -> list[View]:
    def make() -> Iterable[View]:
        if source in sources.MASK_SETS:
            return mask_set_views(data, source, segmenter)
        step = 4 if source == "hannes-palm" else 2
        return (view for clip in sources.clips(data, [source]) for view in clip_views(clip, segmenter, step))

    return _cached(work / "views" / f"{source}.pickle", make)


class Samples:
    def __init__(self, data: Path, work: Path, segmenter: SegmentationNet) -> None:
        self._data, self._work = data, work
        self._scenery = Scenery(data, work, sources.MASK_SETS)
        self._rendered = defaultdict(list)
        for sample in load_stills(work / "stills", "hands"):
            for stream in sample.keys() & {"wrist", "head"}:
                self._rendered[stream, sample["active"]].append(sample)
        self._real = defaultdict(list)
        with ThreadPoolExecutor() as pool:
            found = pool.map(lambda source: real_views(data, work, source, segmenter), sources.EVERY_SOURCE)
        for source, views in zip(sources.EVERY_SOURCE, found, strict=True):
            for view in views:
                self._real["masks" if source in sources.MASK_SETS else source, view.active].append(view)
        self._frames = [
            picture.image_bgr for name in sources.MASK_SETS for picture in sources.masked_pictures(data, name)
        ]

    def _rendered_view(self, rng: np.random.Generator, stream: str) -> View:
        active = bool(rng.integers(2))
        pool = self._rendered[stream, active]
        sample = pool[rng.integers(len(pool))]
        picture, mask = map(unpacked, sample[stream])
        names = (GRASPS.index(sample["gesture"]), OBJECTS.index(sample["object"])) if active else (UNLABELLED,) * 2
        if stream == "head":
            return View(picture, HEAD, int(active), names[0], names[1], mask)
        return View(picture, WRIST, int(active), names[0], names[1], mask, mirrored=0)

    def _real_view(self, rng: np.random.Generator, source: str, active: int, scenery: Scenery) -> View:
        """Often on another background. An empty hand is cut out exactly, and one that holds with its surroundings."""
        pool = self._real[source, active]
        if len(pool) < 12:  # too few to draw half the time
            pool = self._real[source, 0] + self._real[source, 1]
        view = opened(pool[rng.integers(len(pool))])
        if view.mask is None or not view.mask.any() or view.active == UNLABELLED or rng.random() < 0.5:
            return replace(view, mask=None)
        keep, reach_px = view.mask, int(rng.integers(6, 26))
        if view.active or rng.random() < 0.3:
            keep = cv2.dilate(keep, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach_px + 1,) * 2))
        background = augment.backdrop(rng, scenery.photos, (keep.shape[1], keep.shape[0]))
        is_kept = (keep > 0) | (view.picture.max(axis=2) < 3)
        return replace(view, picture=augment.paste(rng, view.picture, is_kept, background), mask=None)

    def _close_up(self, rng: np.random.Generator) -> View:
        """No source shows a bare hand from the wrist, so a real hand from above, upside down, lends its skin."""
        view = self._real_view(rng, "masks", int(rng.integers(2)), self._scenery)
        top, side_px = rng.integers(0, 30), rng.integers(85, 115)
        left = (len(view.picture) - side_px) // 2
        return View(cv2.flip(view.picture[top : top + side_px, left : left + side_px], -1), WRIST, view.active)

    def _anything(self, rng: np.random.Generator) -> View:
        """Any piece of a real frame, for the teacher alone to describe."""
        frame = self._frames[rng.integers(len(self._frames))]
        side_px = int(min(frame.shape[:2]) * rng.uniform(0.25, 1))
        top, left = (rng.integers(length - side_px + 1) for length in frame.shape[:2])
        return View(
            cv2.resize(frame[top : top + side_px, left : left + side_px], (160, 160)), WRIST, shows_hand=UNLABELLED
        )

    def _handless_view(self, rng: np.random.Generator, scenery: Scenery) -> View:
        """A photo, or a rendered picture cut down to the side that has no hand, so that rendering is no cue."""
        picture = scenery.handless(rng, VIEW_SIZE)
        if rng.random() < 0.3:
            rendered = self._rendered_view(rng, "wrist")
            below_hand = ~np.flip(np.logical_or.accumulate(np.flip(np.any(rendered.mask == HAND, axis=1))))
            if below_hand.sum() > 45:
                picture = cv2.resize(rendered.picture[below_hand], VIEW_SIZE)
        return View(picture, HEAD if rng.random() < 0.3 else WRIST, shows_hand=0)

    def batch(self, rng: np.random.Generator) -> list[View]:
        makers: dict[str, Callable[[], View]] = {
            "wrist": lambda: self._rendered_view(rng, "wrist"),
            "head": lambda: self._rendered_view(rng, "head"),
            "labelled": lambda: self._real_view(rng, "masks", int(rng.integers(2)), self._scenery),
            "unlabelled": lambda: self._real_view(rng, "masks", UNLABELLED, self._scenery),
            "close-up": lambda: self._close_up(rng),
            "anything": lambda: self._anything(rng),
            "handless": lambda: self._handless_view(rng, self._scenery),
        }
        views = [makers[kind]() for kind, count in _COUNTS.items() for _ in range(count)]
        return [framed(rng, view, CROP_MARGIN, self._scenery.photos, any_rig=True) for view in views]

    def with_clips(self, clip_sets: Collection[str]) -> Callable[[np.random.Generator], list[View]]:
        shares, scenery = (
            np.array([_CLIP_SHARES[name] for name in clip_sets]),
            Scenery(self._data, self._work, clip_sets),
        )

        def batch(rng: np.random.Generator) -> list[View]:
            names = rng.choice(list(clip_sets), _CLIP_COUNT, p=shares / shares.sum())
            views = [self._real_view(rng, name, int(rng.integers(2)), scenery) for name in names]
            views += [self._handless_view(rng, scenery) for _ in range(_CLIP_COUNT // 12)]
            return self.batch(rng) + [framed(rng, view, CROP_MARGIN, [], any_rig=True) for view in views]

        return batch


def train_base(samples: Samples, steps: int, checkpoint: Path, is_distilled: bool) -> StateNet:
    net = StateNet(len(GRASPS), len(OBJECTS), pretrained=True)
    views = (view for seed in range(8) for view in samples.batch(np.random.default_rng(seed)))
    teacher = Dino(np.stack([view.picture for view in views])) if is_distilled else None
    return train_state_net(net, samples.batch, steps, checkpoint, teacher=teacher)


def train_with_clips(
    samples: Samples, clip_sets: Collection[str], steps: int, checkpoint: Path, base: Path
) -> StateNet:
    net = StateNet(len(GRASPS), len(OBJECTS))
    return train_state_net(net, samples.with_clips(clip_sets), steps, checkpoint, _CLIP_RATE, base)
