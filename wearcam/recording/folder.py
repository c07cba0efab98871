"""A plain-folder recording: `left.*`, `right.*` and `head.*`, which start together."""

from pathlib import Path

from wearcam.errors import WearcamError, cause_of
from wearcam.vocabulary import ROLES, Role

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


def camera_files(folder: Path) -> dict[Role, Path]:
    entries, found = _entries(folder), {}
    for role in ROLES:
        matches = [
            entry
            for entry in entries
            if (
                entry.name.lower() == role
                if entry.is_dir()
                else entry.stem.lower() == role and entry.suffix.lower() in _VIDEO_SUFFIXES
            )
        ]
        if len(matches) > 1:
            raise WearcamError(
                f"{folder}: both {matches[0].name} and {matches[1].name} could be the {role} camera; move one away"
            )
        if matches:
            found[role] = matches[0]
    if not found:
        raise WearcamError(f"{folder}: no video here is named left, right or head; rename them so, as in head.mp4")
    return found


def labels_file(folder: Path) -> Path:
    return next((entry for entry in _entries(folder) if entry.name.lower() == "labels.csv"), folder / "labels.csv")
