"""One recording as a table of events, clips, an annotated video, or ELAN tiers."""

import bisect
from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

import cv2
import numpy as np

from wearcam.files import csv_text
from wearcam.learning.takes import Take
from wearcam.results.filming import Views, file_name, video_file
from wearcam.results.history import History
from wearcam.vocabulary import HANDS

_COLUMNS = (
    "hand",
    "kind",
    "state",
    "reason",
    "grasp_id",
    "gesture",
    "object",
    "confidence",
    "t_s",
    "decided_s",
    "unix_ns",
)
_HEIGHT_PX, _CAPTION_PX = 360, 44
_CLIP_MARGIN_S = 0.5
_COLOURS_BGR = {"free": (232, 155, 76), "active": (61, 160, 242), "unknown": (179, 162, 152)}


def write_events(take: Take, history: History, stem: Path) -> None:
    rows = [[getattr(event, column) for column in _COLUMNS] for event in history.events]
    Path(f"{stem}.csv").write_text(csv_text([_COLUMNS, *rows]), "utf-8-sig")


def write_clips(take: Take, history: History, stem: Path) -> None:
    views = Views(take, _HEIGHT_PX)
    stem.mkdir()
    for hold in history.holds():
        name = "-".join([hold.hand, f"{hold.grasp_id:04}", *([file_name(hold.object)] if hold.object else [])])
        with video_file(stem / f"{name}.mp4", views.fps) as write:
            for t_s in views.times_s(
                max(hold.start_s - _CLIP_MARGIN_S, 0), min(hold.end_s + _CLIP_MARGIN_S, history.end_s)
            ):
                write(views.side_by_side(t_s, leaving_out=HANDS[hold.hand == "left"]))


def write_video(take: Take, history: History, stem: Path) -> None:
    views, spans = Views(take, _HEIGHT_PX), {hand: history.spans(hand) for hand in HANDS}
    names = {(hold.hand, hold.grasp_id): (hold.object, hold.gesture) for hold in history.holds()}
    with video_file(Path(f"{stem}.mp4"), views.fps) as write:
        for t_s in views.times_s(0, history.end_s):
            picture = cv2.copyMakeBorder(views.side_by_side(t_s), 0, _CAPTION_PX, 0, 0, cv2.BORDER_CONSTANT)
            for hand, caption in zip(HANDS, np.array_split(picture[-_CAPTION_PX:], 2, axis=1), strict=True):
                span = spans[hand][bisect.bisect_right(spans[hand], t_s, key=lambda span: span.start_s) - 1]
                words = filter(None, (span.state, span.reason, *names.get((hand, span.grasp_id or 0), ())))
                caption[:] = _COLOURS_BGR[span.state]
                cv2.putText(
                    caption,
                    f"{hand}: {', '.join(words)}",
                    (12, 29),
                    cv2.FONT_HERSHEY_SIMPLEX,
                    0.7,
                    (20, 20, 20),
                    2,
                    cv2.LINE_AA,
                )
            write(picture)


def _tiers(take: Take, history: History) -> dict[str, list[tuple[float, float, str | None]]]:
    tiers: dict[str, list[tuple[float, float, str | None]]] = {}
    holds = history.holds()
    for hand in HANDS:
        tiers[f"{hand} state"] = [(span.start_s, span.end_s, span.state) for span in history.spans(hand)]
        for task in ("object", "gesture"):
            tiers[f"{hand} {task}"] = [
                (hold.start_s, hold.end_s, getattr(hold, task)) for hold in holds if hold.hand == hand
            ]
        if own := [label for label in take.labels if label.hand == hand]:
            tiers[f"{hand} labels"] = [
                (label.start_s, label.end_s, ", ".join(filter(None, (label.state, label.object, label.gesture))))
                for label in own
            ]
    return tiers


def write_elan(take: Take, history: History, stem: Path) -> None:
    """With a video beside it, since ELAN cannot play a recording."""
    views, add = Views(take, _HEIGHT_PX), ElementTree.SubElement
    with video_file(Path(f"{stem}.mp4"), views.fps) as write:
        for t_s in views.times_s(0, history.end_s):
            write(views.side_by_side(t_s))
    schema = {
        "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd"
    }
    today = datetime.now(timezone.utc).isoformat(timespec="seconds")
    root = ElementTree.Element("ANNOTATION_DOCUMENT", schema, AUTHOR="wearcam", DATE=today, FORMAT="3.0", VERSION="3.0")
    media = {
        "MEDIA_URL": f"file:///{quote(stem.name)}.mp4",
        "RELATIVE_MEDIA_URL": f"./{stem.name}.mp4",
        "MIME_TYPE": "video/mp4",
    }
    add(add(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds"), "MEDIA_DESCRIPTOR", media)
    order = add(root, "TIME_ORDER")
    for name, rows in _tiers(take, history).items():
        tier = add(root, "TIER", TIER_ID=name, LINGUISTIC_TYPE_REF="wearcam", PARTICIPANT=history.participant or "")
        for start_s, end_s, text in rows:
            if text and (start_ms := round(1000 * start_s)) < (end_ms := round(1000 * end_s)):
                slots = {}
                for key, t_ms in (("TIME_SLOT_REF1", start_ms), ("TIME_SLOT_REF2", end_ms)):
                    slots[key] = f"ts{len(order) + 1}"
                    add(order, "TIME_SLOT", TIME_SLOT_ID=slots[key], TIME_VALUE=str(t_ms))
                annotation = add(
                    add(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", slots, ANNOTATION_ID=f"a{len(order) // 2}"
                )
                add(annotation, "ANNOTATION_VALUE").text = text
    add(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="wearcam", TIME_ALIGNABLE="true", GRAPHIC_REFERENCES="false")
    ElementTree.ElementTree(root).write(f"{stem}.eaf", "UTF-8", xml_declaration=True)


WRITERS: dict[str, Callable[[Take, History, Path], None]] = {
    "csv": write_events,
    "clips": write_clips,
    "video": write_video,
    "elan": write_elan,
}
