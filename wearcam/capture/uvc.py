"""A USB webcam, or any other V4L2 colour camera."""

import re
from collections.abc import Generator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from wearcam.capture import system
from wearcam.capture.pixels import Decoder, compressed_packet
from wearcam.capture.settings import CameraSettings
from wearcam.capture.source import LiveSource, Mode
from wearcam.capture.v4l2 import VideoNode
from wearcam.ticks import Frame, Packet
from wearcam.vocabulary import Slot

# Each raw format's conversion, rows for each row of the picture, and bytes for each pixel in a row.
_RAW_FORMATS = {
    "YUYV": (cv2.COLOR_YUV2BGR_YUYV, 1, 2),
    "UYVY": (cv2.COLOR_YUV2BGR_UYVY, 1, 2),
    "NV12": (cv2.COLOR_YUV2BGR_NV12, 1.5, 1),
}
COLOUR_FORMATS = ("MJPG", *_RAW_FORMATS)


def _from_raw(decoder: Decoder, mode: Mode, bytes_per_line: int, data: bytes, min_side_px: int) -> np.ndarray | None:
    conversion, row_factor, pixel_bytes = _RAW_FORMATS[mode.pixel_format]
    rows, row_bytes = int(mode.height * row_factor), mode.width * pixel_bytes
    stride = max(bytes_per_line, row_bytes)
    if len(data) < rows * stride:
        return None
    plane = np.frombuffer(data, np.uint8, rows * stride).reshape(rows, stride)[:, :row_bytes]
    return decoder.from_array(cv2.cvtColor(plane.reshape(rows, mode.width, pixel_bytes), conversion), min_side_px)


class UvcCamera(LiveSource):
    adjustable = ("width", "height", "exposure_ms")

    def __init__(self, path: str, settings: CameraSettings, slot: Slot) -> None:
        super().__init__(path, settings, slot)
        self.path = Path(path)
        self._offered: list[Mode] = []
        self._pin_to_port()

    def _pin_to_port(self) -> None:
        """Numbers change at each plug, and identical cameras would swap; the port stays."""
        if re.fullmatch(r"video\d+", self.path.name):
            self.path = system.link_to(self.path, "by-path") or self.path

    @property
    def identity(self) -> str:
        return str(self.path.resolve())

    @property
    def setup(self) -> object:
        return self.choose_mode(self._offered) if self._offered else None

    def read(self) -> Generator[Frame | Packet]:
        self._pin_to_port()
        self._offered = []
        with VideoNode(self.path) as node:
            if node.camera_name() is None:
                raise OSError("this node gives no pictures; a camera's is usually the one that ends in index0")
            offered = list(node.modes(COLOUR_FORMATS, self.settings.fps))
            self.mode = mode = node.set_mode(self.choose_mode(offered))
            self._offered = offered
            if mode.pixel_format not in COLOUR_FORMATS:
                raise OSError(f"the driver chose the format {mode.pixel_format}, which wearcam cannot read")
            node.set_exposure(self.settings.exposure_ms)
            decoder, is_jpeg = Decoder(self.settings), mode.pixel_format == "MJPG"
            decode = decoder.from_image if is_jpeg else partial(_from_raw, decoder, mode, node.bytes_per_line)
            for got in node.capture(mode.fps):
                frame = Frame(
                    got.capture_ns - self.latency_ns, got.period_ns, partial(decode, got.data), got.dropped_before
                )
                yield (
                    decoder.packet(frame.capture_ns, "jpeg", got.data)
                    if is_jpeg
                    else compressed_packet(frame, len(got.data))
                )
                yield frame
