from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from tools.accuracy import states, teaching, thermal
from tools.accuracy.baseline import baseline_figures
from tools.accuracy.handcam_scores import handcam_figures
from tools.accuracy.masks import mask_figures
from tools.accuracy.words import word_figures
from wearcam.daemon.config import Config
from wearcam.perception.model import DEFAULT_MODEL, Model

FOLDER = click.Path(path_type=Path, file_okay=False)
PARTS: dict[str, Callable[[Model, Path, Path], Iterable[tuple[str, dict[str, Any]]]]] = {
    "real": states.real_figures,
    "baseline": lambda model, data, work: baseline_figures(data, states.still_recordings(data, work)),
    "simulated": lambda model, data, work: states.simulated_figures(model, work),
    "masks": lambda model, data, work: mask_figures(work / "folds", data),
    "decoder": lambda model, data, work: handcam_figures(data, model.manifest.decoder).items(),
    "taught": lambda model, data, work: teaching.state_figures(work / "folds", data, model.demanded_provider),
    "names": teaching.name_figures,
    "words": lambda model, data, work: word_figures(model, data, Config().names_dir),
    "calibration": lambda model, data, work: thermal.calibration_figures(),
    "fusion": lambda model, data, work: thermal.fusion_figures(model, work),
    "autolabel": lambda model, data, work: thermal.autolabel_figures(model, work),
    "multimodal": lambda model, data, work: thermal.net_figures(model, work),
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--data", type=FOLDER, required=True, help="The folder that holds state/ and masks/.")
@click.option("--work", type=FOLDER, required=True, help="That of tools.training, which holds the leave-out models.")
@click.option("--model", "folder", type=FOLDER, default=DEFAULT_MODEL)
@click.option("--int8", is_flag=True, help="Score the state net's int8 form.")
def main(parts: tuple[str, ...], data: Path, work: Path, folder: Path, int8: bool) -> None:
    """Print the accuracy figures, by default all of them."""
    for part in parts or PARTS:
        for title, figures in PARTS[part](Model(folder, "int8" if int8 else "auto"), data, work):
            cells = (
                f"{name}={value:.3f}" if isinstance(value, float) else f"{name}={value}"
                for name, value in figures.items()
            )
            click.echo(f"{title}\n    {' '.join(cells)}")


main()
