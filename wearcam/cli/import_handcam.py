from pathlib import Path

import click

from wearcam.cli import common
from wearcam.cli.train import finetune_option, steps_option


@click.command("import-handcam", cls=common.Command)
@click.argument("root", metavar="DIR", type=common.PATH)
@click.option("--out", type=common.PATH, metavar="DIR", required=True, help="For the recordings and models.")
@click.option("--table", is_flag=True, help="Then train and score in the paper's Home and AllScenes settings.")
@finetune_option
@steps_option
@common.config_option
@common.model_option
def import_handcam(
    root: Path, out: Path, table: bool, finetune: bool, steps: int, config_path: Path | None, model: str | None
) -> None:
    """Turn the HandCam data set into recordings, and reproduce its paper's table.

    DIR holds the data set's frames/ and labels/.

    \b
    Examples:
      wearcam import-handcam handcam --out imported --table
    """
    from wearcam.daemon.wiring import load_model, open_take
    from wearcam.errors import WearcamError
    from wearcam.learning import handcam
    from wearcam.learning.evaluation import comparison
    from wearcam.learning.report_rows import as_text, comparison_table
    from wearcam.learning.training import train
    from wearcam.perception.model import Model

    config = common.configured(config_path, model)
    takes = {
        sequence: open_take(config, handcam.import_sequence(root, sequence, out))
        for sequence in handcam.find_sequences(root)
    }
    click.echo(f"{len(takes)} recordings are in {out}")
    for setting, is_tested in handcam.SETTINGS.items() if table else ():
        trained, tested = (
            [take for sequence, take in takes.items() if is_tested(sequence) == side] for side in (False, True)
        )
        if not trained or not tested:
            raise WearcamError(f"the {setting} setting needs recordings that {root} lacks; unpack the whole data set")
        train(
            load_model(config),
            trained,
            folder := out / f"model-{setting}",
            config.core,
            finetune_steps=steps * finetune,
        )
        rows = comparison(Model(folder, config.provider), tested, config.core)
        click.echo(
            f"\n{setting}: trained on {len(trained)}, tested on {len(tested)}\n{as_text(comparison_table(rows))}"
        )
