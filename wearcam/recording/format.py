"""The recording format: a folder of MCAP segments. `docs/recordings.md` describes it."""

import json
import re
from functools import cache
from pathlib import Path

from foxglove_schemas_protobuf.CameraCalibration_pb2 import CameraCalibration
from foxglove_schemas_protobuf.CompressedImage_pb2 import CompressedImage
from foxglove_schemas_protobuf.CompressedVideo_pb2 import CompressedVideo
from google.protobuf.message import Message
from mcap_protobuf.schema import build_file_descriptor_set

from wearcam.vocabulary import NS_PER_S

FORMAT_VERSION = 1
HEADER_NAME = "wearcam"  # of the metadata record that begins each segment
SEGMENT_NS = 60 * NS_PER_S
MAX_RECORD_BYTES = 1 << 28
EVENTS, MARKS = "events", "marks"
VIDEO_CODECS = {"h264": "h264", "h265": "hevc"}  # Foxglove's names and FFmpeg's
PROTOBUF_TYPES: dict[str, type[Message]] = {
    "jpeg": CompressedImage,
    "png": CompressedImage,
    "h264": CompressedVideo,
    "h265": CompressedVideo,
    "calibration": CameraCalibration,
}
_JSON_FIELDS = {
    "imu": {"x": "number", "y": "number", "z": "number"},
    "event": {
        "hand": "string",
        "kind": "string",
        "state": "string",
        "seq": "integer",
        "t_s": "number",
        "decided_s": "number",
    },
    "mark": {"kind": "string", "task": "string"},
    "info": {},
}


def segment_name(number: int) -> str:
    return f"segment-{number:05}.mcap"


def segments(folder: Path) -> dict[int, Path]:
    """By number, in order. Segment n was written in the recording's minute n."""
    matches = (re.fullmatch(r"segment-(\d{5,9})\.mcap", path.name) for path in folder.glob("segment-*.mcap"))
    return dict(sorted((int(match[1]), folder / match[0]) for match in matches if match))


@cache
def schema(encoding: str) -> tuple[str, str, bytes]:
    """The name, schema encoding and schema of a kind of message."""
    if kind := PROTOBUF_TYPES.get(encoding):
        return kind.DESCRIPTOR.full_name, "protobuf", build_file_descriptor_set(kind).SerializeToString()
    properties = {name: {"type": kind} for name, kind in _JSON_FIELDS[encoding].items()}
    return (
        f"wearcam.{encoding.title()}",
        "jsonschema",
        json.dumps({"type": "object", "properties": properties}).encode(),
    )
