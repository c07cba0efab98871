"""A folder of pictures, played in the order of their names at the camera's `fps`."""

import os
from collections.abc import Generator
from functools import partial
from pathlib import Path

import numpy as np
from natsort import natsorted, ns

from wearcam.capture.pixels import Decoder, compressed_packet, decode_image
from wearcam.capture.settings import CameraSettings
from wearcam.capture.source import Footage
from wearcam.errors import WearcamError, cause_of
from wearcam.files import read_at_most
from wearcam.ticks import Frame, Packet
from wearcam.vocabulary import NS_PER_S

_MAX_FILE_MB = 512
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")


def images_in(folder: Path) -> list[Path]:
    try:
        names = [
            name for name in os.listdir(folder) if name.lower().endswith(IMAGE_SUFFIXES) and not name.startswith(".")
        ]
    except OSError as error:
        raise WearcamError(f"{folder}: {cause_of(error)}") from None
    if not names:
        raise WearcamError(f"{folder}: no pictures here; expected files ending in {', '.join(IMAGE_SUFFIXES)}")
    return [folder / name for name in natsorted(names, alg=ns.IGNORECASE | ns.PRESORT)]


def read_image(path: Path, as_counts: bool = False) -> np.ndarray:
    try:
        return decode_image(read_at_most(path, _MAX_FILE_MB), as_counts=as_counts)
    except (OSError, ValueError) as error:
        raise WearcamError(f"{path}: {cause_of(error)}; check the name, or copy the file again") from None


class ImageFolder(Footage):
    def __init__(self, folder: Path, settings: CameraSettings, as_counts: bool) -> None:
        self.name, self._paths, self._settings, self._as_counts = str(folder), images_in(folder), settings, as_counts
        read_image(self._paths[0])
        self.period_ns = round(NS_PER_S / settings.fps)
        self.duration_ns = len(self._paths) * self.period_ns
        self.unix_ns = self._paths[0].stat().st_mtime_ns

    def read(self, from_ns: int = 0) -> Generator[Frame | Packet]:
        decoder = Decoder(self._settings, as_counts=self._as_counts)
        first = min(from_ns // self.period_ns, len(self._paths) - 1)
        for index, path in enumerate(self._paths[first:], first):
            t_ns = round(index * NS_PER_S / self._settings.fps)
            encoded = read_at_most(path, _MAX_FILE_MB)
            frame = Frame(t_ns, self.period_ns, partial(decoder.from_image, encoded))
            yield compressed_packet(frame, len(encoded), self._as_counts)
            yield frame
