import json
from pathlib import Path

import click

from wearcam.cli import common
from wearcam.errors import WearcamError


@click.command(cls=common.Command)
@common.recordings_argument
@click.option("--compare", is_flag=True, help="Also score head, wrist and both, with and without alignment.")
@click.option("--plots", type=common.PATH, metavar="FILE.html", help="Write a page with confusion and timeline plots.")
@click.option("--ablation", is_flag=True, help="Score hand masks with every set of colour, thermal and depth.")
@common.sync_option
@common.calibration_option
@common.config_option
@common.model_option
@common.json_option
def evaluate(
    recordings: tuple[Path, ...],
    compare: bool,
    plots: Path | None,
    ablation: bool,
    as_json: bool,
    config_path: Path | None,
    **options: str | None,
) -> None:
    """Score a model against each recording's labels.csv, and its masks/ if it has them.

    \b
    Examples:
      wearcam evaluate my-recording
      wearcam evaluate recordings/* --model my-model --compare --plots scores.html
      wearcam evaluate workshop --ablation
    """
    from wearcam.daemon.wiring import load_model, open_take
    from wearcam.files import write_whole
    from wearcam.learning.evaluation import Evaluation, comparison
    from wearcam.learning.mask_scores import mask_scores
    from wearcam.learning.report_rows import report_text
    from wearcam.recording.masks import MASKS, read_index

    if plots and plots.suffix.lower() != ".html":
        raise WearcamError(f"{plots}: the plots are a web page; end the name in .html")
    config = common.configured(config_path, **options)
    # Everything is opened first, so that a mistake shows before the long part.
    takes, model = [open_take(config, path) for path in recordings], load_model(config)
    masked = [take for take in takes if take.has_masks]
    if ablation and not masked:
        raise WearcamError("--ablation scores hand masks, and no recording has a masks/ folder; run wearcam autolabel")
    evaluation = Evaluation(model, takes, config.core)
    report = evaluation.report()
    if masked:
        report["masks"] = mask_scores(model, masked, ablation)
        report["masks_are_model_labelled"] = any(read_index(take.folder / MASKS) for take in masked)
    if not report["frames"] and not (masked and report["masks"][-1]["frames"]):
        raise WearcamError(
            "no frame has a labelled state; check that the times in labels.csv are seconds from the start"
        )
    if compare:
        report["comparison"] = comparison(model, takes, config.core)
    click.echo(json.dumps(report) if as_json else report_text(report))
    if report["trained_on"]:
        first, *others = report["trained_on"]
        which = f"{first} and {len(others)} more" if others else first
        click.echo(f"The model was trained on {which}, so these figures may flatter it.", err=as_json)
    if plots:
        from wearcam.web.evaluation_page import evaluation_page

        write_whole(plots, evaluation_page(report, evaluation.timelines).encode())
