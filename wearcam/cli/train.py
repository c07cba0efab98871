from pathlib import Path

import click

from wearcam.cli import common

finetune_option = click.option("--finetune", is_flag=True, help="Train the whole net too. Needs the train extra.")
steps_option = click.option(
    "--steps", default=1500, type=click.IntRange(1), show_default=True, help="Of training a net."
)


def show_held_out(confusion: dict[str, dict[str, dict[str, float]]]) -> None:
    from wearcam.learning.report_rows import as_text, confusion_table
    from wearcam.learning.routine import advice

    for task, counts in confusion.items():
        click.echo(f"\n{task}, frame by frame, on footage that was kept back\n{as_text(confusion_table(counts))}")
    click.echo("\n" + "\n".join(advice(confusion)))


@click.command(cls=common.Command)
@common.recordings_argument
@click.option("--out", type=common.PATH, metavar="DIR", required=True, help="The model folder to write.")
@finetune_option
@steps_option
@click.option("--no-masks", is_flag=True, help="Do not train the multi-encoder net on the recordings' masks.")
@common.calibration_option
@common.sync_option
@common.config_option
@click.option("--model", metavar="DIR", help="The model whose nets to start from, in place of the default.")
def train(
    recordings: tuple[Path, ...],
    out: Path,
    finetune: bool,
    steps: int,
    no_masks: bool,
    config_path: Path | None,
    **options: str | None,
) -> None:
    """Fit a model to labelled recordings.

    That takes seconds and needs no PyTorch. Recordings with thermal or depth and masks from `autolabel` also
    train the multi-encoder net, which does need it. A model that is already in DIR is kept as DIR.before-N.

    \b
    Examples:
      wearcam train kitchen desk --out my-model
      wearcam train recordings/* --out my-model --finetune
    """
    from wearcam.daemon.wiring import load_model, open_take
    from wearcam.learning import training

    config = common.configured(config_path, **options)
    takes = [open_take(config, path) for path in recordings]
    lengths = {"finetune_steps": steps * finetune, "mask_steps": 0 if no_masks else steps}
    held_out = training.train(load_model(config), takes, out, config.core, **lengths)
    if any(take.labels for take in takes):
        show_held_out(held_out)
    click.echo(f"Wrote {out}. Use it with --model.")
