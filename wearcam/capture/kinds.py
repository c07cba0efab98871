"""Chooses the kind of source from how the user wrote it."""

import re
from collections.abc import Callable
from pathlib import Path

from wearcam.capture.boson import Boson
from wearcam.capture.gopro import GoPro
from wearcam.capture.image_folder import ImageFolder
from wearcam.capture.realsense import RealSense
from wearcam.capture.sd_card import chapters
from wearcam.capture.settings import CameraSettings
from wearcam.capture.source import LiveSource, Source
from wearcam.capture.stream import Stream
from wearcam.capture.uvc import UvcCamera
from wearcam.capture.video_file import VideoFile
from wearcam.errors import WearcamError, cause_of
from wearcam.vocabulary import MEASURING, Slot

LiveKind = Callable[[str, CameraSettings, Slot], LiveSource]
LIVE_KINDS: dict[str, LiveKind] = {
    r"/dev/(video|v4l/|wearcam/)": UvcCamera,
    r"gopro:": GoPro,
    r"boson:": Boson,
    r"realsense:": RealSense,
    r"[a-z][a-z0-9+]*://": Stream,
}


def live_kind(text: str) -> LiveKind | None:
    return next((kind for pattern, kind in LIVE_KINDS.items() if re.match(pattern, text, re.IGNORECASE)), None)


def open_source(text: str, settings: CameraSettings, slot: Slot) -> Source:
    if kind := live_kind(text):
        return kind(text, settings, slot)
    path = Path(text)
    try:
        if path.is_char_device():
            return UvcCamera(text, settings, slot)
        if not path.is_dir() and not path.is_file():
            raise WearcamError(
                f"{text}: no such file or folder; give a video, a folder of pictures, a camera or a stream URL"
            )
        videos = chapters(path)
    except OSError as error:
        raise WearcamError(f"{text}: {cause_of(error)}") from None
    as_counts = slot in MEASURING
    footage = VideoFile(videos, settings, as_counts) if videos else ImageFolder(path, settings, as_counts)
    if slot == "depth" and footage.first_picture().itemsize != 2:
        raise WearcamError(f"{text}: depth must be 16-bit millimetres; save it as 16-bit PNG, or as FFV1 video")
    return footage
