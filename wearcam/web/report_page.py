"""The hand-use report as one self-contained HTML page."""

import base64
from typing import Any

import numpy as np

from wearcam.daemon.config import Config
from wearcam.daemon.wiring import open_take
from wearcam.perception.pictures import jpeg
from wearcam.results.filming import Views
from wearcam.results.hand_use import BIN_S, Participant
from wearcam.results.history import History
from wearcam.vocabulary import HANDS
from wearcam.web.templates import render

_PICTURES_PER_RECORDING, _PICTURE_HEIGHT_PX = 6, 140
_MAX_BARS = 150


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{seconds:.1f} s" if seconds < 120 else f"{hours} h {minutes:02} min" if hours else f"{minutes} min"


def _timeline(person: Participant) -> dict[str, Any]:
    """Bars over the hours that any day covers. Each has its shares of active, free and unknown time."""
    used = np.flatnonzero(sum(minutes.sum(axis=(0, 2)) for minutes in person.minutes.values()))
    first, count = int(used[0]), int(used[-1] - used[0] + 1)
    step = -(-count // _MAX_BARS)
    days = []
    for day in sorted(person.minutes):
        seconds = np.add.reduceat(person.minutes[day][:, first : first + count], np.arange(0, count, step), axis=1)[
            ..., [1, 0, 2]
        ]
        shares = seconds / np.maximum(seconds.sum(axis=2, keepdims=True), 1e-9)
        days.append(shares.round(3).tolist())
    marks = np.linspace(first, first + count, min(count, 4) + 1).round().astype(int) * BIN_S // 60
    return {"days": days, "marks": [f"{minute // 60:02}:{minute % 60:02}" for minute in marks]}


def hold_pictures(config: Config, history: History) -> list[dict[str, str]]:
    views = Views(open_take(config, history.source, needs_labels=False), _PICTURE_HEIGHT_PX)
    return [
        {
            "jpeg": base64.b64encode(
                jpeg(views.side_by_side((hold.start_s + hold.end_s) / 2, HANDS[hold.hand == "left"]))
            ).decode(),
            "caption": f"{hold.hand}, {_duration(hold.active_s)}{f', {hold.object}' if hold.object else ''}",
        }
        for hold in sorted(history.holds(), key=lambda hold: -hold.active_s)[:_PICTURES_PER_RECORDING]
    ]


def report_page(people: list[Participant], pictures: dict[str, list[dict[str, str]]]) -> str:
    return render(
        "report.html",
        people=[person.figures() | {"timeline": _timeline(person)} for person in people],
        pictures=pictures,
        hands=HANDS,
        duration=_duration,
        percent=lambda share: "-" if share is None else f"{share:.1%}",
        number=lambda value, digits=1: "-" if value is None else f"{value:.{digits}f}",
    )
