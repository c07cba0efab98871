from pathlib import Path

import click

from tools.training.build import build_default, build_folds

FOLDER = click.Path(path_type=Path, file_okay=False)


@click.command()
@click.option("--data", type=FOLDER, required=True, help="The folder that holds state/ and masks/.")
@click.option("--work", type=FOLDER, required=True, help="For rendered data and checkpoints. A rerun resumes from it.")
@click.option("--out", type=FOLDER, help="Build the default model into this folder.")
@click.option("--folds", is_flag=True, help="Build, in WORK/folds, a model without each group of sources.")
def main(data: Path, work: Path, out: Path | None, folds: bool) -> None:
    """Train the nets and assemble model folders."""
    if not (out or folds):
        raise click.UsageError("give --out, --folds or both")
    if out:
        build_default(data, work, out)
    if folds:
        build_folds(data, work)


main()
