import json
from functools import partial
from pathlib import Path

import click

from wearcam.cli import common
from wearcam.errors import WearcamError


def _with_logs_listed(paths: tuple[Path, ...]) -> list[Path]:
    """A folder of event logs, or a state folder, stands for all of its logs."""
    from wearcam.recording.folder import is_footage
    from wearcam.results.history import LOG_SUFFIX

    found = []
    for path in paths:
        patterns = [f"[!.]*{LOG_SUFFIX}", f"log/[!.]*{LOG_SUFFIX}"] if path.is_dir() and not is_footage(path) else []
        found += sorted(log for pattern in patterns for log in path.glob(pattern)) or [path]
    return found


@click.command(cls=common.Command)
@common.recordings_argument
@click.option("--out", type=common.PATH, metavar="FILE", required=True, help="Ending in .html, .csv or .json.")
@click.option("--participant", help="Whose the recordings are that name no one. Without it, each stands alone.")
@click.option("--pictures", is_flag=True, help="Show pictures of the longest holds in the page.")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@common.sync_option
@common.config_option
@click.option("--model", metavar="DIR", help="Replay recordings with this model, in place of their stored events.")
def report(
    recordings: tuple[Path, ...],
    out: Path,
    participant: str | None,
    pictures: bool,
    force: bool,
    config_path: Path | None,
    **options: str | None,
) -> None:
    """Report how much each hand was used, day by day.

    A REC may also be an event log, or a folder of them.

    \b
    Examples:
      wearcam report monday tuesday --participant P01 --out p01.html
      wearcam report /var/lib/wearcam/log --out week.csv
    """
    from wearcam.cli.batch import Batch
    from wearcam.files import csv_text, write_whole
    from wearcam.results.hand_use import by_participant, report_rows
    from wearcam.results.history import read_history
    from wearcam.web.report_page import hold_pictures, report_page

    if (kind := out.suffix.lower()) not in (".html", ".csv", ".json"):
        raise WearcamError(f"{out}: end the name in .html, .csv or .json")
    if not force:
        common.refuse_existing(out)
    config, batch = common.configured(config_path, **options), Batch()
    job = partial(read_history, config, replays=bool(options["model"]))
    histories = [history for _, history in batch.run(job, _with_logs_listed(recordings), "report")]
    people = [person for person in by_participant(histories, participant) if person.days]
    if people:
        figures = [person.figures() for person in people]
        if kind == ".html":
            shown = {
                str(each.source): hold_pictures(config, each) for each in histories if pictures and not each.is_log
            }
            text = report_page(people, shown)
        else:
            # The mark makes Excel read names as UTF-8.
            text = (
                json.dumps({"participants": figures}, indent=1)
                if kind == ".json"
                else "\ufeff" + csv_text(report_rows(figures))
            )
        write_whole(out, text.encode())
        click.echo(f"Wrote {out}", err=True)
    batch.finish(None if people else "no time was recorded, so there is nothing to report")
