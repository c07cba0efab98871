"""A plain-folder recording: `left.*`, `right.*`, `head.*`, `thermal.*` and `depth.*`, which start together."""

from pathlib import Path

from wearcam.errors import WearcamError, cause_of
from wearcam.recording.format import segments
from wearcam.vocabulary import SLOTS, Slot

_VIDEO_SUFFIXES = (
    *(".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg"),
    *(".mjpg", ".mjpeg", ".h264", ".h265", ".hevc", ".flv", ".wmv", ".ogv", ".3gp", ".nut", ".y4m", ".gif"),
)


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except NotADirectoryError:
        raise WearcamError(
            f"{folder}: a recording is a folder; pass a single video with --left, --right or --head"
        ) from None
    except OSError as error:
        raise WearcamError(f"{folder}: {cause_of(error)}; give a folder that holds left.*, right.* or head.*") from None


def _is_camera(entry: Path, slot: Slot) -> bool:
    if entry.is_dir():
        return entry.name.lower() == slot
    return entry.stem.lower() == slot and entry.suffix.lower() in _VIDEO_SUFFIXES


def camera_files(folder: Path) -> dict[Slot, Path]:
    entries, found = _entries(folder), {}
    for slot in SLOTS:
        matches = [entry for entry in entries if _is_camera(entry, slot)]
        if len(matches) > 1:
            raise WearcamError(
                f"{folder}: both {matches[0].name} and {matches[1].name} could be the {slot} camera; move one away"
            )
        if matches:
            found[slot] = matches[0]
    if not found:
        raise WearcamError(f"{folder}: no video here is named left, right or head; rename them so, as in head.mp4")
    return found


def is_footage(path: Path) -> bool:
    """A video or a recording of either kind, as against a picture or a folder of them."""
    if not path.is_dir():
        return path.suffix.lower() in _VIDEO_SUFFIXES
    return bool(segments(path)) or any(_is_camera(entry, slot) for entry in _entries(path) for slot in SLOTS)


def entry_named(folder: Path, name: str) -> Path:
    """In any letter case, if it exists."""
    return next((entry for entry in _entries(folder) if entry.name.lower() == name), folder / name)


def labels_file(folder: Path) -> Path:
    return entry_named(folder, "labels.csv")
