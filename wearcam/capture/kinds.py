"""Chooses the kind of source from how the user wrote it."""

import re
from collections.abc import Callable
from pathlib import Path

from wearcam.capture.image_folder import ImageFolder
from wearcam.capture.settings import CameraSettings
from wearcam.capture.source import Source
from wearcam.capture.stream import Stream
from wearcam.capture.video_file import VideoFile
from wearcam.errors import WearcamError

LIVE_KINDS: dict[str, Callable[[str, CameraSettings], Source]] = {
    r"[A-Za-z][A-Za-z0-9+]*://": Stream,
}


def live_kind(text: str) -> Callable[[str, CameraSettings], Source] | None:
    return next((kind for pattern, kind in LIVE_KINDS.items() if re.match(pattern, text)), None)


def open_source(text: str, settings: CameraSettings) -> Source:
    if kind := live_kind(text):
        return kind(text, settings)
    path = Path(text)
    if path.is_dir():
        return ImageFolder(path, settings)
    if not path.is_file():
        raise WearcamError(f"{text}: no such file or folder; give a video, a folder of pictures or a stream URL")
    return VideoFile(path, settings)
