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
from wearcam.files import read_at_most
from wearcam.perception.alignment import THUMBNAIL_PX
from wearcam.perception.heads import Heads
from wearcam.perception.precision import int8_if_better
from wearcam.perception.runtime import Net, onnxruntime
from wearcam.vocabulary import HANDS, Hand, Provider

FORMAT_VERSION = 1
DEFAULT_MODEL = Path(__file__).parents[1] / "default_model"
MANIFEST, STATE_NET, SEGMENTATION_NET, TEMPLATE = "model.json", "state.onnx", "segmentation.onnx", "template.png"
HEADS, MULTIMODAL_NET, INT8_STATE_NET = OPTIONAL_FILES = "heads.npz", "multimodal.onnx", "state-int8.onnx"
CHECKED_FILES = (STATE_NET, SEGMENTATION_NET, TEMPLATE)
_MAX_FILE_MB = 512
_Side = Annotated[int, Field(ge=32, le=2048)]


class ChangeWeights(BaseModel, frozen=True):
    weights: list[FiniteFloat]
    bias: FiniteFloat

    @classmethod
    def of(cls, detector: "LinearDetector") -> "ChangeWeights":
        return cls(weights=detector.weights.astype(float).round(5).tolist(), bias=round(detector.bias, 5))


class Sight(BaseModel, frozen=True):
    hand_logit: FiniteFloat  # a view that scores less shows no hand
    sure_hand_logit: FiniteFloat  # one that scores this shows a hand; a head crop must
    mirrored_logit: FiniteFloat  # a wrist view that scores more shows the other hand
    min_sureness: FiniteFloat  # a hand whose recent answers are less sure is unknown


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT_VERSION
    name: str
    view_size_px: _Side
    segmentation_size_px: tuple[_Side, _Side]
    sight: Sight
    names: Names
    decoder: DecoderSettings
    sha256: dict[str, str]
    trained_on: list[str] = []  # fingerprints of footage
    change_detector: ChangeWeights


@dataclass(frozen=True)
class LinearDetector:
    weights: np.ndarray
    bias: float

    def __call__(self, change_feature: np.ndarray) -> float:
        return float(change_feature.dot(self.weights)) + self.bias


def _read_folder(folder: Path) -> tuple[Manifest, dict[str, bytes]]:
    for path in folder.iterdir() if folder != DEFAULT_MODEL else ():  # some installers link every file
        if not path.resolve().is_relative_to(folder.resolve()):
            raise WearcamError(_damaged(folder, f"{path.name} is a link to outside the folder"))
    fields = json.loads(read_at_most(folder / MANIFEST, _MAX_FILE_MB))
    if isinstance(fields, dict) and (version := fields.get("format", FORMAT_VERSION)) != FORMAT_VERSION:
        raise WearcamError(f"model folder {folder} has format {version}, not {FORMAT_VERSION}; upgrade wearcam")
    manifest = Manifest.model_validate(fields)
    files = {
        name: read_at_most(folder / name, _MAX_FILE_MB)
        for name in (*CHECKED_FILES, *manifest.sha256.keys() & OPTIONAL_FILES)
    }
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
        self.folder = folder = folder or DEFAULT_MODEL
        self.demanded_provider = provider
        onnxruntime()
        try:
            self.manifest, files = _read_folder(folder)
        except OSError as error:
            raise WearcamError(_damaged(folder, f"{Path(error.filename).name}: {error.strerror}")) from None
        except ValidationError as error:
            raise WearcamError(_damaged(folder, f"{MANIFEST}: {first_problem(error)}")) from None
        except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
            raise WearcamError(_damaged(folder, f"{MANIFEST} is not JSON: {error}")) from None
        except ValueError as error:
            raise WearcamError(_damaged(folder, f"a file is {error}")) from None
        self.state_net = Net(files[STATE_NET], "cpu" if provider == "int8" else provider)
        self.is_int8 = False
        if provider == "int8" and INT8_STATE_NET in files:
            int8 = int8_if_better(self.state_net, files[STATE_NET], files[INT8_STATE_NET], self.manifest.view_size_px)
            self.state_net, self.is_int8 = int8 or self.state_net, bool(int8)
        self.segmentation_net = Net(files[SEGMENTATION_NET], self.state_net.provider)
        self.multimodal_net = Net(files[MULTIMODAL_NET], self.state_net.provider) if MULTIMODAL_NET in files else None
        self.templates = np.asarray(cv2.imdecode(np.frombuffer(files[TEMPLATE], np.uint8), cv2.IMREAD_COLOR))
        detector = self.manifest.change_detector
        self.change_detector = LinearDetector(np.array(detector.weights, np.float32), detector.bias)
        if not self._fits_together(files.get(HEADS)):
            raise WearcamError(_damaged(folder, f"{MANIFEST} does not describe these nets"))

    @property
    def runs_on(self) -> str:
        return self.state_net.provider + ", in int8" * self.is_int8

    def template(self, hand: Hand) -> np.ndarray:
        return np.split(self.templates, len(HANDS))[HANDS.index(hand)]

    def _fits_together(self, heads: bytes | None) -> bool:
        """Run each part once, which also takes its slow first call off the first tick."""
        manifest, names = self.manifest, self.manifest.names
        width, height = manifest.segmentation_size_px
        pictures = np.zeros((2, manifest.view_size_px, manifest.view_size_px, 3), np.uint8)
        try:
            self.segmentation_net(np.zeros((1, height, width, 3), np.uint8))
            if self.multimodal_net:
                self.multimodal_net(*(np.zeros((1, height, width, channels), np.uint8) for channels in (3, 1, 2)))
            features, _, gestures, objects, _, descriptors = self.state_net(pictures, np.ones((2, 2, 2), np.float32))
            self.output_counts = counts = features.shape[1], gestures.shape[1], objects.shape[1]
            self.heads = Heads.from_bytes(heads) if heads else None
            if self.heads:
                _, features, gestures, objects = self.heads(descriptors[:2], np.ones(2, bool), 0.0, len(names.gestures))
                counts = len(features), len(gestures), len(objects)
        except Exception:  # ONNX Runtime's errors have no common base
            return False
        has_templates = self.templates.shape == (len(HANDS) * THUMBNAIL_PX, THUMBNAIL_PX, 3)
        return has_templates and counts == (len(self.change_detector.weights), len(names.gestures), len(names.objects))


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Write `manifest`, with the checksums of the files that are in the folder now."""
    checksums = {
        name: hashlib.sha256((folder / name).read_bytes()).hexdigest()
        for name in (*CHECKED_FILES, *OPTIONAL_FILES)
        if (folder / name).exists()
    }
    (folder / MANIFEST).write_text(manifest.model_copy(update={"sha256": checksums}).model_dump_json(indent=1) + "\n")
