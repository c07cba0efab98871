"""The stages that build a model, in order. Each resumes from what it finds in the work folder."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import torch

from tools.training import assemble, sources, state, stills
from tools.training.photos import outside_photos
from tools.training.segmenter import train_segmenter
from tools.training.sight import fit_sight
from tools.training.teacher_masks import write_teacher_masks
from wearcam.learning.finetuning import export
from wearcam.learning.finetuning.nets import SegmentationNet
from wearcam.perception.model import DEFAULT_MODEL


@dataclass(frozen=True)
class Effort:
    shards: int  # of 1,000 rendered moments each
    segmenter_steps: int
    state_steps: int
    clip_steps: int
    sight_rounds: int
    tuning_recordings: int


FULL, SHORT = Effort(10, 5000, 8000, 1000, 450, 8), Effort(6, 1800, 2500, 700, 200, 3)


def _prepare(data: Path, work: Path, effort: Effort) -> None:
    stills.render_shards(effort.shards, outside_photos(work), work / "stills")
    if not (work / "masks").exists():
        write_teacher_masks(data, work)
    # Batches this small gain nothing from threads.
    cv2.setNumThreads(1)
    torch.set_num_threads(1)


def _finish(
    data: Path, work: Path, fold: str | None, samples: state.Samples, segmenter: SegmentationNet, base: Path, out: Path
) -> None:
    effort, clip_sets = SHORT if fold else FULL, [name for name in sources.without(fold) if name in sources.CLIP_SETS]
    net = state.train_with_clips(samples, clip_sets, effort.clip_steps, work / f"state-{fold or 'all'}.pt", base)
    fit_sight(net, samples, data, work, clip_sets, effort.sight_rounds)
    recordings = assemble.rendered_recordings(work, assemble.TUNING_SEEDS[: effort.tuning_recordings])
    out.mkdir(parents=True, exist_ok=True)
    export.export_segmentation_net(segmenter, out)
    export.export_state_net(net, out, samples.with_clips(clip_sets))
    assemble.complete_model(out, sources.clips(data, clip_sets), recordings)


def _segmenter(data: Path, work: Path, fold: str | None) -> SegmentationNet:
    steps = (SHORT if fold else FULL).segmenter_steps
    return train_segmenter(data, work, sources.without(fold), steps, work / f"segmenter-{fold or 'all'}.pt")


def build_default(data: Path, work: Path, out: Path) -> None:
    _prepare(data, work, FULL)
    samples = state.Samples(data, work, segmenter := _segmenter(data, work, None))
    state.train_base(samples, FULL.state_steps, base := work / "state-base.pt", is_distilled=True)
    _finish(data, work, None, samples, segmenter, base, out)


def build_folds(data: Path, work: Path) -> None:
    """Short runs with no teacher, each without one group of sources. The default segmenter cuts their training crops."""
    _prepare(data, work, SHORT)
    samples = state.Samples(data, work, export.load_segmentation_net(DEFAULT_MODEL))
    state.train_base(samples, SHORT.state_steps, base := work / "state-fold-base.pt", is_distilled=False)
    for fold in reversed(sources.FOLDS):
        _finish(data, work, fold, samples, _segmenter(data, work, fold), base, work / "folds" / fold)
