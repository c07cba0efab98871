from pathlib import Path

import click
import cv2
import torch

from tools.training import assemble, sources, state, stills
from tools.training.photos import outside_photos
from tools.training.segmenter import train_segmenter
from tools.training.sight import fit_sight
from tools.training.teacher_masks import write_teacher_masks

FOLDER = click.Path(path_type=Path, file_okay=False)
_SHARDS = 10  # of 1,000 rendered moments each
_STATE_STEPS, _CLIP_STEPS = 8000, 1000
_FOLD_SEGMENTER_STEPS, _SEGMENTER_STEPS = 2000, 5000


@click.command()
@click.option("--data", type=FOLDER, required=True, help="The folder that holds state/ and masks/.")
@click.option("--work", type=FOLDER, required=True, help="For rendered data and checkpoints. A rerun resumes from it.")
@click.option("--out", type=FOLDER, required=True, help="The model folder to write.")
def main(data: Path, work: Path, out: Path) -> None:
    """Build the default model, and in WORK/folds a model for each group of sources that never saw that group."""
    stills.render_shards(_SHARDS, outside_photos(work), work / "stills")
    if not (work / "segmenter-all.pt").exists():
        write_teacher_masks(data, work)
    # From here on each core draws batches of its own.
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    segmenters = {
        fold: train_segmenter(
            data,
            work,
            sources.without(fold),
            _FOLD_SEGMENTER_STEPS if fold else _SEGMENTER_STEPS,
            work / f"segmenter-{fold or 'all'}.pt",
        )
        for fold in (None, *sources.FOLDS)
    }
    samples = state.Samples(data, work, segmenters[None])
    state.train_base(samples, _STATE_STEPS, base := work / "state-base.pt")
    for fold, segmenter in segmenters.items():
        clip_sets = [name for name in sources.without(fold) if name in sources.CLIP_SETS]
        net = state.train_with_clips(samples, clip_sets, _CLIP_STEPS, work / f"state-{fold or 'all'}.pt", base)
        fit_sight(net, samples, data, work, clip_sets)
        assemble.write_model(
            net, segmenter, sources.clips(data, clip_sets), work, work / "folds" / fold if fold else out
        )


main()
