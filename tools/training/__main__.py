from pathlib import Path

import click
import numpy as np
from tqdm import trange

from tools.mediapipe_env import mediapipe_python
from tools.training import assemble, sources, stills
from tools.training.segmenter import train_segmenter
from tools.training.state import train_default_state_net
from tools.training.teacher_masks import write_teacher_masks
from tools.training.teacher_states import TEACHER_LABELS, write_teacher_states
from wearcam.learning.finetuning import export, nets

FOLDER = click.Path(path_type=Path, file_okay=False)


@click.command()
@click.option("--data", type=FOLDER, required=True, help="The folder that holds state/ and masks/.")
@click.option("--work", type=FOLDER, required=True, help="For rendered data and checkpoints. A rerun resumes from it.")
@click.option("--out", type=FOLDER, required=True, help="The model folder to write.")
@click.option("--shards", default=24, show_default=True, help="Of rendered stills, 1,000 moments each.")
@click.option("--segmenter-steps", default=24000, show_default=True)
@click.option("--state-steps", default=24000, show_default=True)
def main(data: Path, work: Path, out: Path, shards: int, segmenter_steps: int, state_steps: int) -> None:
    """Build the default model. It takes about three hours on one core."""
    for folder in (work / "stills", out):
        folder.mkdir(parents=True, exist_ok=True)
    photos = sources.backgrounds(data, np.random.default_rng(0))
    for seed in trange(shards, desc="stills"):
        if not (work / "stills" / f"heads-{seed}.msgpack").exists():
            stills.render_shard(seed, photos, work / "stills")
    if not (work / "segmenter.pt").exists():
        write_teacher_masks(data, work, mediapipe_python())
    segmenter = train_segmenter(data, work, segmenter_steps)
    if not (work / TEACHER_LABELS).exists():
        write_teacher_states(data, work, segmenter)
    export.export_state_net(train_default_state_net(data, work, state_steps, segmenter), out)
    export.export_segmentation_net(segmenter, out)
    assemble.write_untuned(out, nets.VIEW_SIZE_PX, nets.SEGMENTER_SIZE_PX, nets.EMBEDDING_SIZE)
    assemble.tune_decoder(data, work, out)


main()
