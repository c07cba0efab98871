import json
from pathlib import Path

import click

from wearcam.cli import common
from wearcam.errors import WearcamError, cause_of


@click.command(cls=common.Command)
@common.recordings_argument
@click.option("--compare", is_flag=True, help="Also score head, wrist and both, with and without alignment.")
@click.option("--plots", type=common.PATH, metavar="FILE.html", help="Write a page with confusion and timeline plots.")
@common.sync_option
@common.config_option
@common.model_option
@common.json_option
def evaluate(
    recordings: tuple[Path, ...],
    compare: bool,
    plots: Path | None,
    sync: str | None,
    config_path: Path | None,
    model: str | None,
    as_json: bool,
) -> None:
    """Score a model against each recording's labels.csv.

    \b
    Examples:
      wearcam evaluate my-recording
      wearcam evaluate recordings/* --model my-model --compare --plots scores.html
    """
    from wearcam.daemon.wiring import load_model, open_take
    from wearcam.learning.evaluation import Evaluation, comparison
    from wearcam.learning.report_rows import as_text, comparison_table, figures_table

    if plots and plots.suffix.lower() != ".html":
        raise WearcamError(f"{plots}: the plots are a web page; end the name in .html")
    config = common.configured(config_path, model, sync=sync)
    # Everything is opened first, so that a mistake shows before the long part.
    takes, loaded = [open_take(config, path) for path in recordings], load_model(config)
    evaluation = Evaluation(loaded, takes, config.core)
    report = evaluation.report()
    if not report["frames"]:
        raise WearcamError(
            "no frame has a labelled state; check that the times in labels.csv are seconds from the start"
        )
    if compare:
        report["comparison"] = comparison(loaded, takes, config.core)
    if as_json:
        click.echo(json.dumps(report))
    else:
        click.echo(f"model: {report['model']}\n{as_text(figures_table(report))}")
        if compare:
            click.echo(f"\nframe accuracy\n{as_text(comparison_table(report['comparison']))}")
    if report["trained_on"]:
        first, *others = report["trained_on"]
        which = f"{first} and {len(others)} more" if others else first
        click.echo(f"The model was trained on {which}, so these figures may flatter it.", err=as_json)
    if plots:
        from wearcam.web.evaluation_page import evaluation_page

        try:
            plots.write_text(evaluation_page(report, evaluation.timelines), "utf-8")
        except OSError as error:
            raise WearcamError(f"{plots}: {cause_of(error)}; name a file that you can write") from None
