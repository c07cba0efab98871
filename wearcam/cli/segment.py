from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wearcam.cli import common
from wearcam.errors import WearcamError

if TYPE_CHECKING:
    from wearcam.daemon.config import Config
    from wearcam.perception.model import Model


def _outputs(inputs: list[Path], folder: Path, force: bool) -> dict[Path, Path]:
    """Each mask, or folder of masks, and what it is made from."""
    from wearcam.recording.folder import is_footage

    outputs: dict[Path, Path] = {}
    originals = {path.resolve() for path in inputs}
    for path in inputs:
        output = folder / (path.resolve().stem if is_footage(path) else f"{path.stem}.png")
        if outputs.setdefault(output, path) != path:
            raise WearcamError(
                f"{outputs[output]} and {path} would both give {output}; segment them into different folders"
            )
        if output.resolve() in originals:
            raise WearcamError(f"{output} is one of the pictures and would be overwritten; choose another --out")
        if output.exists() and not force:
            raise WearcamError(f"{output} exists; choose another --out, or add --force to replace it")
    return outputs


def _segment_footage(model: "Model", config: "Config", path: Path, folder: Path) -> None:
    import numpy as np
    from tqdm import tqdm

    from wearcam.daemon.wiring import check_calibration, open_sources
    from wearcam.learning.moments import Looker, mask_size_px, moments
    from wearcam.learning.takes import Take
    from wearcam.recording.masks import write_mask
    from wearcam.vocabulary import MODALITIES

    config = config.with_sources(dict.fromkeys(config.cameras.by_slot), removes=True)
    sources = open_sources(config, path, {}) if path.is_dir() else open_sources(config, None, {"head": str(path)})
    check_calibration(config, sources)
    take = Take(path, sources, []).only(MODALITIES if config.fusion else ("head",))
    look, size_px = Looker(model, take), mask_size_px(take)
    for moment in tqdm(moments(take), path.name, unit="frame", disable=None, leave=False):
        found = look(moment)
        write_mask(folder, moment.t_s, found.hand_map.mask(size_px) if found else np.zeros(size_px[::-1], np.uint8))


@click.command(cls=common.Command)
@click.argument("files", metavar="FILE...", type=common.PATH, nargs=-1, required=True)
@click.option("--out", type=common.PATH, metavar="DIR", required=True, help="Where the masks go.")
@click.option("--force", is_flag=True, help="Replace masks that exist.")
@common.calibration_option
@common.colour_only_option
@common.config_option
@common.model_option
def segment(files: tuple[Path, ...], out: Path, force: bool, config_path: Path | None, **options: Any) -> None:
    """Write hand masks for head-camera pictures, videos and recordings.

    A picture gives STEM.png at its size: 0 background, 1 left hand, 2 right hand. A video or a recording gives a
    folder STEM of masks, named by their time in milliseconds. A FILE may be a folder of pictures.

    \b
    Examples:
      wearcam segment frame.jpg frames/ --out masks
      wearcam segment head.mp4 workshop --out masks
    """
    import cv2
    from tqdm import tqdm

    from wearcam.capture.image_folder import images_in, read_image
    from wearcam.daemon.wiring import load_model
    from wearcam.perception.segmentation import careful_mask
    from wearcam.recording.folder import is_footage

    inputs = [
        each for path in files for each in (images_in(path) if path.is_dir() and not is_footage(path) else [path])
    ]
    outputs, config = _outputs(inputs, out, force), common.configured(config_path, **options)
    model, problems = load_model(config), []
    for output, path in tqdm(outputs.items(), unit="file", disable=None, leave=False):
        try:
            if is_footage(path):
                _segment_footage(model, config, path, output)
            else:
                mask = careful_mask(model, read_image(path))
                out.mkdir(parents=True, exist_ok=True)
                output.write_bytes(cv2.imencode(".png", mask)[1].tobytes())
        except WearcamError as error:
            problems.append(str(error))
    if problems:
        raise WearcamError("\nwearcam: ".join(problems))
