import json
from pathlib import Path
from typing import Any

import click

from wearcam.cli import common
from wearcam.errors import WearcamError

_ROWS = {
    "frames": "labelled frames",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "unknown_share": "unknown (counted as wrong)",
    "f1_at_10": "segment F1 at 10%",
    "f1_at_25": "segment F1 at 25%",
    "f1_at_50": "segment F1 at 50%",
    "changes_found_share": "changes found",
    "false_events_per_min": "false events a minute",
    "timing_error_s": "median timing error, s",
}
_ONLINE_ROWS = {
    "decision_delay_s": "median decision delay, s",
    "max_decision_delay_s": "longest decision delay, s",
    "online_offline_agreement": "agreement with offline",
}


def _cell(value: float | None) -> str:
    return f"{'-' if value is None else value if isinstance(value, int) else format(value, '.3f'):>11}"


def _table(report: dict[str, Any]) -> str:
    decoders = report["decoders"]
    columns = {"online": report, **report["hands"], "per frame": decoders["per_frame"], "offline": decoders["offline"]}
    lines = [f"{'model: ' + report['model']:28}" + "".join(f"{name:>11}" for name in columns)]
    lines += [
        f"{title:28}" + "".join(_cell(column[key]) for column in columns.values()) for key, title in _ROWS.items()
    ]
    return "\n".join(lines + [f"{title:28}{_cell(report[key])}" for key, title in _ONLINE_ROWS.items()])


@click.command(cls=common.Command)
@click.argument("recordings", metavar="REC...", type=common.PATH, nargs=-1, required=True)
@common.sync_option
@common.config_option
@common.model_option
@common.json_option
def evaluate(
    recordings: tuple[Path, ...], config_path: Path | None, model: str | None, sync: str | None, as_json: bool
) -> None:
    """Score a model against each recording's labels.csv.

    \b
    Examples:
      wearcam evaluate my-recording
      wearcam evaluate recordings/* --model my-model --json
    """
    from wearcam.daemon.wiring import Replay, load_model, open_sources
    from wearcam.learning.evaluation import Evaluation
    from wearcam.learning.trace import Trace
    from wearcam.recording.folder import labels_file
    from wearcam.recording.labels import read_labels

    config = common.configured(config_path, model, sync=sync)
    # Everything is opened first, so that a mistake shows before the long part.
    jobs = [(path, open_sources(config, path, {}), read_labels(labels_file(path))) for path in recordings]
    loaded = load_model(config)
    evaluation = Evaluation(loaded)
    for number, (path, sources, labels) in enumerate(jobs, 1):
        replay, trace = Replay(config, loaded, sources), Trace()
        for messages in common.with_progress(replay, f"{path.name} ({number}/{len(jobs)})"):
            trace.add(messages, replay.pipeline.perception)
        evaluation.add(str(path), trace, labels)
    report = evaluation.report()
    if not report["frames"]:
        raise WearcamError(
            "no frame has a labelled state; check that the times in labels.csv are seconds from the start"
        )
    click.echo(json.dumps(report) if as_json else _table(report))
