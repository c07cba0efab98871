"""An evaluation as one self-contained HTML page, with confusion and timeline plots."""

from typing import Any

import numpy as np

from wearcam.learning.evaluation import Timelines
from wearcam.learning.report_rows import comparison_table, confusion_table, figures_table
from wearcam.learning.trace import stretches
from wearcam.web.templates import render


def _bars(timelines: Timelines, states: np.ndarray) -> list[tuple[str, float, float]]:
    """State, left edge and width, the last two in percent."""
    times_s = timelines.times_s
    edges = np.append(times_s, times_s[-1] + (times_s[-1] - times_s[0] + 1e-6) / len(times_s))
    edges = (100 * edges / edges[-1]).round(3)
    return [
        (name, edges[start], edges[end] - edges[start])
        for code, name in enumerate(("free", "active"))
        for start, end in stretches(states == code)
    ]


def evaluation_page(report: dict[str, Any], timelines: list[Timelines]) -> str:
    return render(
        "evaluation.html",
        report=report,
        figures=figures_table(report),
        comparison=comparison_table(report["comparison"]) if "comparison" in report else None,
        confusions={task: confusion_table(counts) for task, counts in report["confusion"].items()},
        timelines=[
            (each, {name.replace("_", " "): _bars(each, states) for name, states in each.rows.items()})
            for each in timelines
        ],
    )
