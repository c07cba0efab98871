"""Decodes frames on demand, no larger than they are needed, and turns them upright."""

import io
import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter
from PIL import Image

from wearcam.capture.settings import CameraSettings
from wearcam.ticks import Encoding, Frame, Packet, reduction
from wearcam.vocabulary import MAX_SIDE_PX

_REDUCED = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}
_ROTATIONS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
# Red's and blue's, by the colour space's code in H.273. An unspecified one (2) counts as BT.601, as in FFmpeg.
_LUMA_SHARES = {1: (0.2126, 0.0722), **dict.fromkeys((2, 5, 6), (0.299, 0.114))}
# FFmpeg's scaler, which other video goes through, rounds green down. The nets notice, so both ways must agree.
_SCALER_TINT_BGR = np.array([0, -1.7, 0])
_SMALL_SIDE_PX = 640  # above this, halving each plane is several times as fast as FFmpeg's scaler
_JPEG_QUALITY = 90
_IMAGE_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")


def check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE_PX:
        raise ValueError(f"{width}x{height} is over the limit of {MAX_SIDE_PX} pixels a side")


def decode_image(encoded: bytes, min_side_px: int = MAX_SIDE_PX, as_counts: bool = False) -> np.ndarray:
    """A BGR picture, or one channel at its own depth, with its EXIF rotation applied. Raises `ValueError` with the cause."""
    try:
        size = Image.open(io.BytesIO(encoded), formats=_IMAGE_FORMATS).size  # reads only the header
    except (OSError, Image.DecompressionBombError):
        raise ValueError("not a JPEG, PNG, BMP, TIFF or WebP picture of a usable size") from None
    check_size(*size)
    flags = cv2.IMREAD_ANYDEPTH if as_counts else _REDUCED[reduction(*size, min_side_px)]
    image = cv2.imdecode(np.frombuffer(encoded, np.uint8), flags)
    if image is None:
        raise ValueError("the picture is damaged or cut short")
    return image


def _halved(image: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """As often as it takes to come down to this size."""
    while image.shape[1::-1] != size_px:
        halves = image.shape[1] // 2, image.shape[0] // 2
        image = cv2.resize(image, (max(halves[0], size_px[0]), max(halves[1], size_px[1])))
    return image


@cache
def _to_bgr(pixel_format: str, colorspace: int, color_range: int) -> np.ndarray | None:
    """The matrix from 8-bit YUV planes to BGR, for the kinds of video that cameras make."""
    if pixel_format not in ("yuv420p", "yuvj420p") or colorspace not in _LUMA_SHARES:
        return None
    red, blue = _LUMA_SHARES[colorspace]
    to_blue, to_red, green = 2 * (1 - blue), 2 * (1 - red), 1 - red - blue
    matrix = np.array([[1, to_blue, 0], [1, -to_blue * blue / green, -to_red * red / green], [1, 0, to_red]])
    is_full_range = pixel_format == "yuvj420p" or color_range == ColorRange.JPEG
    matrix /= 1 if is_full_range else np.array([219, 224, 224]) / 255
    return np.column_stack([matrix, _SCALER_TINT_BGR - matrix @ [0 if is_full_range else 16, 128, 128]])


def compressed_packet(frame: Frame, held_bytes: int, is_lossless: bool = False) -> Packet:
    """For pictures that did not come in a form that can be stored."""
    suffix, options = (".png", []) if is_lossless else (".jpg", [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])

    def load() -> bytes:
        image = frame.decode(MAX_SIDE_PX)
        return b"" if image is None else cv2.imencode(suffix, image, options)[1].tobytes()

    return Packet(frame.capture_ns, "png" if is_lossless else "jpeg", load, held_bytes)


def json_packet(capture_ns: int, encoding: Encoding, stream: str, content: dict[str, object]) -> Packet:
    return Packet(capture_ns, encoding, lambda: json.dumps(content).encode(), 500, stream=stream)


@dataclass
class Decoder:
    """Each `from_` method is a `Frame.decode` once its first argument is bound."""

    settings: CameraSettings
    flagged_deg: int = 0  # the clockwise rotation that the file itself asks for
    as_counts: bool = False

    def __post_init__(self) -> None:
        # Setting a scaler up costs more than using it. The core and the recorder ask for different sizes.
        self._scalers: dict[int, VideoReformatter] = defaultdict(VideoReformatter)

    def from_image(self, encoded: bytes, min_side_px: int) -> np.ndarray | None:
        try:
            return self._upright(decode_image(encoded, min_side_px, self.as_counts))
        except ValueError:
            return None

    def from_video(self, frame: av.VideoFrame, min_side_px: int) -> np.ndarray:
        if self.as_counts:
            return self._upright(frame.to_ndarray(format="gray16le" if frame.format.components[0].bits > 8 else "gray"))
        factor = reduction(frame.width, frame.height, min_side_px)
        size_px = frame.width // factor, frame.height // factor
        matrix = _to_bgr(frame.format.name, frame.colorspace, frame.color_range)
        if matrix is not None and factor > 1 and max(frame.width, frame.height) > _SMALL_SIDE_PX:
            planes = [
                _halved(np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[:, : plane.width], size_px)
                for plane in frame.planes
            ]
            return self._upright(cv2.transform(cv2.merge(planes), matrix))
        small = self._scalers[min_side_px].reformat(frame, *size_px, "bgr24", interpolation="AREA", threads=1)
        return self._upright(small.to_ndarray())

    def from_array(self, image_bgr: np.ndarray, min_side_px: int) -> np.ndarray:
        height, width = image_bgr.shape[:2]
        factor = 1 if self.as_counts else reduction(width, height, min_side_px)
        return self._upright(_halved(image_bgr, (width // factor, height // factor)))

    @property
    def rotate_deg(self) -> int:
        return (self.flagged_deg + self.settings.rotate_deg) % 360

    def packet(self, capture_ns: int, encoding: Encoding, encoded: bytes, is_keyframe: bool = True) -> Packet:
        """Compressed data, to be stored as it came."""
        return Packet(
            capture_ns,
            encoding,
            lambda: encoded,
            len(encoded),
            is_keyframe,
            None,
            self.rotate_deg,
            self.settings.mirror,
        )

    def _upright(self, image_bgr: np.ndarray) -> np.ndarray:
        if self.rotate_deg:
            image_bgr = cv2.rotate(image_bgr, _ROTATIONS[self.rotate_deg])
        return cv2.flip(image_bgr, 1) if self.settings.mirror else image_bgr
