"""The stages that build the default model, in order. Each resumes from what it finds in the work folder."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import torch

from tools.training import assemble, sources, state, stills
from tools.training.photos import outside_photos, wallpapers
from tools.training.segmenter import train_segmenter
from tools.training.sight import fit_sight
from tools.training.teacher_masks import write_teacher_masks
from wearcam.learning.finetuning.nets import SegmentationNet

_SHARDS = 32  # of 1,000 rendered moments each
_SEGMENTER_STEPS, _STATE_STEPS, _CLIP_STEPS = 3500, 6000, 700
_FOLDS = (None, *sources.FOLDS)  # None leaves nothing out
_BASE = "state-base.pt"


def _use_one_thread() -> None:
    """Each core draws batches of its own."""
    cv2.setNumThreads(1)
    torch.set_num_threads(1)


def _segmenter(data: Path, work: Path, fold: str | None) -> SegmentationNet:
    return train_segmenter(data, work, sources.without(fold), _SEGMENTER_STEPS, work / f"segmenter-{fold or 'all'}.pt")


def _base(data: Path, work: Path, segmenter: SegmentationNet) -> None:
    state.train_base(state.Samples(data, work, segmenter), _STATE_STEPS, work / _BASE)


def _finish(data: Path, work: Path, out: Path, fold: str | None, segmenter: SegmentationNet) -> None:
    samples = state.Samples(data, work, segmenter)
    clip_sets = [name for name in sources.without(fold) if name in sources.CLIP_SETS]
    net = state.train_with_clips(samples, clip_sets, _CLIP_STEPS, work / f"state-{fold or 'all'}.pt", work / _BASE)
    fit_sight(net, samples, data, work, clip_sets)
    assemble.write_model(net, segmenter, sources.clips(data, clip_sets), work, work / "folds" / fold if fold else out)


def build(data: Path, work: Path, out: Path) -> None:
    stills.render_shards(_SHARDS, outside_photos(work), work / "stills")
    wallpapers(work)
    if not (work / "masks").exists():
        write_teacher_masks(data, work)
    workers = min(len(_FOLDS), max(1, len(os.sched_getaffinity(0)) // 4))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _use_one_thread) as pool:
        segmenters = list(pool.map(partial(_segmenter, data, work), _FOLDS))
        base = pool.submit(_base, data, work, segmenters[0])
        list(pool.map(partial(assemble.rendered_recordings, work), ([seed] for seed in assemble.TUNING_SEEDS)))
        base.result()
        list(pool.map(partial(_finish, data, work, out), _FOLDS, segmenters))
