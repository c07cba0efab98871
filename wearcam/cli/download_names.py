import logging
from pathlib import Path

import click

from wearcam.cli import common
from wearcam.errors import WearcamError, cause_of


@click.command(cls=common.Command)
@click.option(
    "--from", "source", default="google/siglip-base-patch16-224", show_default=True, help="A hub name, or a folder."
)
@click.option("--out", type=common.PATH, metavar="DIR", help="Default: where the daemon looks for it.")
@common.config_option
def download_names(source: str, out: Path | None, config_path: Path | None) -> None:
    """Download the model that names objects with no teaching: 810 MB, from the Hugging Face hub.

    It needs the names extra. No other command downloads anything.

    \b
    Examples:
      wearcam download-names
    """
    from wearcam.perception.runtime import onnxruntime

    onnxruntime()
    logging.getLogger().setLevel(logging.ERROR)  # the quantiser's advice is not for users
    try:
        from wearcam.learning.finetuning.siglip import write_naming_model
    except ImportError:
        raise WearcamError("this needs the names extra; in wearcam's folder run pip install '.[names]'") from None
    out = out or common.rig_config(config_path).names_dir
    try:
        write_naming_model(source, out)
    except OSError as error:
        raise WearcamError(f"{source}: {cause_of(error).splitlines()[0]}; check the name and the network") from None
    click.echo(f'Wrote {out}. List your objects in the config: names.words = ["cup", "pen"]')
