"""Footage from SD cards: GoPro's chapters, and files that did not start together."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from wearcam.capture.source import Footage
from wearcam.errors import WearcamError
from wearcam.vocabulary import NS_PER_S

Sync = Literal["start", "timecode"]
_GOPRO_NAME = re.compile(r"(?:GOPR|G[HXP](?P<chapter>\d\d))(?P<recording>\d{4})\.MP4", re.IGNORECASE)
_DAY_NS = 86_400 * NS_PER_S


def _gopro_recordings(folder: Path) -> dict[str, dict[int, Path]]:
    found: dict[str, dict[int, Path]] = defaultdict(dict)
    for path in folder.iterdir():
        if match := _GOPRO_NAME.fullmatch(path.name):
            found[match["recording"]][int(match["chapter"] or 0)] = path
    return found


def chapters(path: Path) -> list[Path]:
    """A file and the chapters that follow it, or the one GoPro recording in a folder. Empty if it has none."""
    if path.is_dir():
        recordings = _gopro_recordings(path)
        if len(recordings) > 1:
            raise WearcamError(
                f"{path} holds the GoPro recordings {', '.join(sorted(recordings))}; name the first chapter of one"
            )
        numbered = next(iter(recordings.values()), {})
    elif match := _GOPRO_NAME.fullmatch(path.name):
        siblings = _gopro_recordings(path.parent)[match["recording"]]
        numbered = {number: file for number, file in siblings.items() if number >= int(match["chapter"] or 0)}
    else:
        return [path]
    if missing := numbered and set(range(min(numbered), max(numbered))) - numbered.keys():
        raise WearcamError(f"{path}: chapter {min(missing)} of this recording is missing; copy it from the card too")
    return [numbered[number] for number in sorted(numbered)]


def line_up(offsets_s: Mapping[Footage, float], sync: Sync) -> None:
    """Set each source's `start_ns`, from its stated offset and, if asked, its timecode."""
    starts_ns = {source: round(offset_s * NS_PER_S) for source, offset_s in offsets_s.items()}
    if sync == "timecode":
        reference_ns = next((source.timecode_ns for source in starts_ns), None) or 0
        for source in starts_ns:
            if source.timecode_ns is None:
                raise WearcamError(f"{source.name} has no timecode; give each camera an offset_s in the config instead")
            starts_ns[source] += (source.timecode_ns - reference_ns + _DAY_NS // 2) % _DAY_NS - _DAY_NS // 2
    for source, start_ns in starts_ns.items():
        source.start_ns = start_ns - min(starts_ns.values())
        others_end_ns = max(
            (start + other.duration_ns for other, start in starts_ns.items() if other is not source), default=start_ns
        )
        if source.start_ns and start_ns > others_end_ns:
            raise WearcamError(
                f"{source.name} starts {source.start_ns / NS_PER_S:.0f} s late, after the others end; check the cameras' clocks, or correct it with offset_s"
            )
