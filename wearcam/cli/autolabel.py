from collections import Counter
from pathlib import Path

import click

from wearcam.cli import common


@click.command(cls=common.Command)
@click.argument("recording", metavar="REC", type=common.PATH)
@click.option(
    "--out", type=common.PATH, metavar="DIR", help="Default: REC/masks, where label, train and evaluate look."
)
@common.calibration_option
@common.config_option
@common.model_option
def autolabel(recording: Path, out: Path | None, config_path: Path | None, **options: str | None) -> None:
    """Write a hand mask for each frame, from the recording's thermal pictures.

    Masks are PNGs named by their time in milliseconds: 0 background, 1 left, 2 right. Check the flagged frames
    with `wearcam label`.

    \b
    Examples:
      wearcam autolabel workshop
      wearcam autolabel workshop --calibration calibration.json --out masks
    """
    from wearcam.daemon.wiring import load_model, open_take
    from wearcam.learning.autolabel import autolabel
    from wearcam.recording.masks import MASKS

    config, out = common.configured(config_path, **options), out or recording / MASKS
    index = autolabel(load_model(config), open_take(config, recording, needs_labels=False), out)
    flags = Counter(frame.flag for frame in index.frames if frame.flag)
    listed = ", ".join(f"{count} {flag}" for flag, count in flags.items())
    click.echo(f"Wrote {len(index.frames)} masks to {out}. Flagged: {listed or 'none'}.")
