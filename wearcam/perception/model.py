"""A model folder: both nets, the change detector, the alignment template and their settings."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from wearcam.decoding.hand import Names
from wearcam.decoding.model import DecoderSettings
from wearcam.errors import WearcamError, first_problem
from wearcam.perception.alignment import THUMBNAIL_PX
from wearcam.perception.runtime import Net, onnxruntime
from wearcam.vocabulary import Provider

FORMAT_VERSION = 1
DEFAULT_MODEL = Path(__file__).parents[1] / "default_model"
MANIFEST, STATE_NET, SEGMENTATION_NET, TEMPLATE = "model.json", "state.onnx", "segmentation.onnx", "template.png"
CHECKED_FILES = (STATE_NET, SEGMENTATION_NET, TEMPLATE)
_Side = Annotated[int, Field(ge=32, le=2048)]


class ChangeWeights(BaseModel, frozen=True):
    weights: list[FiniteFloat]
    bias: FiniteFloat


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT_VERSION
    name: str
    view_size_px: _Side
    segmentation_size_px: tuple[_Side, _Side]
    hand_seen_logit: FiniteFloat  # a wrist view that scores less shows no hand
    names: Names
    decoder: DecoderSettings
    sha256: dict[str, str]
    change_detector: ChangeWeights


@dataclass(frozen=True)
class LinearDetector:
    weights: np.ndarray
    bias: float

    def __call__(self, change_feature: np.ndarray) -> float:
        return float(change_feature @ self.weights) + self.bias


def _read_folder(folder: Path) -> tuple[Manifest, dict[str, bytes]]:
    fields = json.loads((folder / MANIFEST).read_bytes())
    if isinstance(fields, dict) and (version := fields.get("format", FORMAT_VERSION)) != FORMAT_VERSION:
        raise WearcamError(f"model folder {folder} has format {version}, not {FORMAT_VERSION}; upgrade wearcam")
    manifest = Manifest.model_validate(fields)
    files = {name: (folder / name).read_bytes() for name in CHECKED_FILES}
    for name, content in files.items():
        if hashlib.sha256(content).hexdigest() != manifest.sha256.get(name):
            raise WearcamError(_damaged(folder, f"{name} does not match its checksum"))
    return manifest, files


def _damaged(folder: Path, cause: str) -> str:
    return (
        f"model folder {folder} is not usable: {cause}; copy the whole folder again, or leave it out to use the default"
    )


class Model:
    def __init__(self, folder: Path | None = None, provider: Provider = "auto") -> None:
        folder = folder or DEFAULT_MODEL
        onnxruntime()
        try:
            self.manifest, files = _read_folder(folder)
        except OSError as error:
            raise WearcamError(_damaged(folder, f"{Path(error.filename).name}: {error.strerror}")) from None
        except ValidationError as error:
            raise WearcamError(_damaged(folder, f"{MANIFEST}: {first_problem(error)}")) from None
        except (ValueError, RecursionError) as error:
            raise WearcamError(_damaged(folder, f"{MANIFEST} is not JSON: {error}")) from None
        self.state_net = Net(files[STATE_NET], provider)
        self.segmentation_net = Net(files[SEGMENTATION_NET], self.state_net.provider)
        self.template = np.asarray(cv2.imdecode(np.frombuffer(files[TEMPLATE], np.uint8), cv2.IMREAD_COLOR))
        detector = self.manifest.change_detector
        self.change_detector = LinearDetector(np.array(detector.weights, np.float32), detector.bias)
        if not self._fits_together():
            raise WearcamError(_damaged(folder, f"{MANIFEST} does not describe these nets"))

    def _fits_together(self) -> bool:
        """Run each net once, which also takes its slow first call off the first tick."""
        manifest = self.manifest
        width, height = manifest.segmentation_size_px
        picture = np.zeros((1, manifest.view_size_px, manifest.view_size_px, 3), np.uint8)
        try:
            self.segmentation_net(np.zeros((1, height, width, 3), np.uint8))
            features, _, gestures, objects, _ = self.state_net(picture, np.ones((2, 2, 1), np.float32))
        except Exception:  # ONNX Runtime's errors have no common base
            return False
        expected = len(self.change_detector.weights), len(manifest.names.gestures), len(manifest.names.objects)
        has_template = self.template.shape == (THUMBNAIL_PX, THUMBNAIL_PX, 3)
        return has_template and (features.shape[1], gestures.shape[1], objects.shape[1]) == expected


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Write `manifest`, with the checksums of the files that are in the folder now."""
    checksums = {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in CHECKED_FILES}
    (folder / MANIFEST).write_text(manifest.model_copy(update={"sha256": checksums}).model_dump_json(indent=1) + "\n")
