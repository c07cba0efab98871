from pathlib import Path

import click

from wearcam.cli import common
from wearcam.errors import WearcamError, cause_of


def _outputs(inputs: list[Path], folder: Path, force: bool) -> dict[Path, Path]:
    """Each mask's path and the picture that it is made from."""
    outputs: dict[Path, Path] = {}
    originals = {path.resolve() for path in inputs}
    for path in inputs:
        output = folder / f"{path.stem}.png"
        if outputs.setdefault(output, path) != path:
            raise WearcamError(
                f"{outputs[output]} and {path} would both give {output}; segment them into different folders"
            )
        if output.resolve() in originals:
            raise WearcamError(f"{output} is one of the pictures and would be overwritten; choose another --out")
        if output.exists() and not force:
            raise WearcamError(f"{output} exists; choose another --out, or add --force to replace it")
    return outputs


@click.command(cls=common.Command)
@click.argument("files", metavar="FILE...", type=common.PATH, nargs=-1, required=True)
@click.option("--out", type=common.PATH, metavar="DIR", required=True, help="Where the masks go.")
@click.option("--force", is_flag=True, help="Replace masks that exist.")
@common.config_option
@common.model_option
def segment(files: tuple[Path, ...], out: Path, force: bool, config_path: Path | None, model: str | None) -> None:
    """Write a hand mask for each head-camera picture.

    A mask is STEM.png at the picture's size: 0 background, 1 left hand, 2 right hand. A FILE may be a
    folder of pictures.

    \b
    Examples:
      wearcam segment frame.jpg --out masks
      wearcam segment frames/ --out masks
    """
    import cv2
    from tqdm import tqdm

    from wearcam.capture.image_folder import images_in, read_image
    from wearcam.daemon.wiring import load_model
    from wearcam.perception.segmentation import hand_logits, hand_mask

    outputs = _outputs(
        [image for path in files for image in (images_in(path) if path.is_dir() else [path])], out, force
    )
    loaded = load_model(common.configured(config_path, model))
    problems = []
    for output, path in tqdm(outputs.items(), unit="picture", disable=None, leave=False):
        try:
            image = read_image(path)
        except WearcamError as error:
            problems.append(str(error))
            continue
        mask = hand_mask(hand_logits(loaded, image), (image.shape[1], image.shape[0]))
        try:
            out.mkdir(parents=True, exist_ok=True)
            output.write_bytes(cv2.imencode(".png", mask)[1].tobytes())
        except OSError as error:
            raise WearcamError(f"{output}: {cause_of(error)}; choose another --out") from None
    if problems:
        raise WearcamError("\nwearcam: ".join(problems))
