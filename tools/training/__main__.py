from pathlib import Path

import click

from tools.training.build import build

FOLDER = click.Path(path_type=Path, file_okay=False)


@click.command()
@click.option("--data", type=FOLDER, required=True, help="The folder that holds state/ and masks/.")
@click.option("--work", type=FOLDER, required=True, help="For rendered data and checkpoints. A rerun resumes from it.")
@click.option("--out", type=FOLDER, required=True, help="The model folder to write.")
def main(data: Path, work: Path, out: Path) -> None:
    """Build the default model, and in WORK/folds a model for each group of sources that never saw that group."""
    build(data, work, out)


main()
