"""An evaluation's figures as tables of text, for a terminal and for a page alike."""

from typing import Any

Table = list[list[str]]  # the first row is the heading
_ROWS = {
    "frames": "labelled frames",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "unknown_share": "unknown (counted as wrong)",
    "wrong_share": "wrong, and not unknown",
    "f1_at_10": "segment F1 at 10%",
    "f1_at_25": "segment F1 at 25%",
    "f1_at_50": "segment F1 at 50%",
    "changes_found_share": "changes found",
    "false_events_per_min": "false events a minute",
    "timing_error_s": "median timing error, s",
    "decision_delay_s": "median decision delay, s",
    "max_decision_delay_s": "longest decision delay, s",
    "online_offline_agreement": "agreement with offline",
    "gesture_accuracy": "gesture accuracy, with free",
    "gesture_accuracy_while_held": "gesture accuracy while held",
    "gesture_precision": "gesture right where named",
    "object_accuracy": "object accuracy, with free",
    "object_accuracy_while_held": "object accuracy while held",
    "object_precision": "object right where named",
}


def _cell(value: float | None) -> str:
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.3f}"


def figures_table(report: dict[str, Any]) -> Table:
    decoders = report["decoders"]
    columns = {"online": report, **report["hands"], "per frame": decoders["per_frame"], "offline": decoders["offline"]}
    rows = [
        [title, *(_cell(column.get(key)) for column in columns.values())]
        for key, title in _ROWS.items()
        if report[key] is not None
    ]
    return [["", *columns], *rows]


def comparison_table(rows: list[dict[str, Any]]) -> Table:
    """Frame accuracy, as in HandCam's Table 1."""
    tasks = {"accuracy": "state", "gesture_accuracy": "gesture", "object_accuracy": "object"}
    shown = [key for key in tasks if any(row[key] is not None for row in rows)]
    return [
        ["cameras", "aligned", "decoder", *(tasks[key] for key in shown)],
        *(
            [
                row["cameras"],
                "yes" if row["aligned"] else "no",
                row["decoder"].replace("_", " "),
                *(_cell(row[key]) for key in shown),
            ]
            for row in rows
        ),
    ]


def confusion_table(counts: dict[str, dict[str, float]]) -> Table:
    """Each row's shares. Rows are the truth."""
    columns = list(dict.fromkeys([*counts, *(found for row in counts.values() for found in row)]))
    rows = [
        [true, *(f"{row.get(found, 0) / total:.0%}" for found in columns)]
        for true, row in counts.items()
        if (total := sum(row.values()))
    ]
    return [["true \\ found", *columns], *rows]


def as_text(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table)


def masks_table(rows: list[dict[str, Any]]) -> Table:
    titles = {
        "frames": "frames",
        "hand_iou": "hand IoU",
        "background_iou": "background IoU",
        "mean_iou": "mean IoU",
        "side_accuracy": "side right",
    }
    return [
        ["", *titles.values()],
        *([" + ".join(row["modalities"]), *(_cell(row[key]) for key in titles)] for row in rows),
    ]


def report_text(report: dict[str, Any]) -> str:
    parts = [f"model: {report['model']}"]
    if report["frames"]:
        parts.append(as_text(figures_table(report)))
    if "comparison" in report:
        parts.append(f"\nframe accuracy\n{as_text(comparison_table(report['comparison']))}")
    if "masks" in report:
        truth = "model-labelled masks, so this is agreement" if report["masks_are_model_labelled"] else "masks"
        parts.append(f"\nagainst the recordings' {truth}\n{as_text(masks_table(report['masks']))}")
    return "\n".join(parts)
