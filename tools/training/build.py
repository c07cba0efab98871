"""The stages that build a model, in order. Each resumes from what it finds in the work folder."""

from pathlib import Path

import cv2
import torch

from tools.training import assemble, sources, state, stills
from tools.training.photos import outside_photos
from tools.training.segmenter import train_segmenter
from tools.training.sight import fit_sight
from tools.training.teacher_masks import write_teacher_masks
from wearcam.learning.finetuning.export import load_segmentation_net
from wearcam.learning.finetuning.nets import SegmentationNet
from wearcam.perception.model import DEFAULT_MODEL

_SHARDS = 10  # of 1,000 rendered moments each
_SEGMENTER_STEPS, _STATE_STEPS = 5000, 8000
_FOLD_SEGMENTER_STEPS, _FOLD_STATE_STEPS = 2000, 3000
_CLIP_STEPS = 1000


def _prepare(data: Path, work: Path) -> None:
    stills.render_shards(_SHARDS, outside_photos(work), work / "stills")
    if not (work / "masks").exists():
        write_teacher_masks(data, work)
    # Batches this small gain nothing from threads.
    cv2.setNumThreads(1)
    torch.set_num_threads(1)


def _finish(
    data: Path, work: Path, fold: str | None, samples: state.Samples, base: Path, segmenter: SegmentationNet, out: Path
) -> None:
    clip_sets = [name for name in sources.without(fold) if name in sources.CLIP_SETS]
    net = state.train_with_clips(samples, clip_sets, _CLIP_STEPS, work / f"state-{fold or 'all'}.pt", base)
    fit_sight(net, samples, data, work, clip_sets)
    assemble.write_model(net, segmenter, sources.clips(data, clip_sets), work, out)


def build_default(data: Path, work: Path, out: Path) -> None:
    _prepare(data, work)
    segmenter = train_segmenter(data, work, sources.EVERY_SOURCE, _SEGMENTER_STEPS, work / "segmenter-all.pt")
    samples = state.Samples(data, work, segmenter)
    state.train_base(samples, _STATE_STEPS, base := work / "state-base.pt", is_distilled=True)
    _finish(data, work, None, samples, base, segmenter, out)


def build_folds(data: Path, work: Path) -> None:
    """Shorter runs with no teacher, each without one group of sources. The default segmenter only cuts their crops."""
    _prepare(data, work)
    samples = state.Samples(data, work, load_segmentation_net(DEFAULT_MODEL))
    state.train_base(samples, _FOLD_STATE_STEPS, base := work / "state-fold-base.pt", is_distilled=False)
    for fold in reversed(sources.FOLDS):
        checkpoint = work / f"segmenter-{fold}.pt"
        segmenter = train_segmenter(data, work, sources.without(fold), _FOLD_SEGMENTER_STEPS, checkpoint)
        _finish(data, work, fold, samples, base, segmenter, work / "folds" / fold)
