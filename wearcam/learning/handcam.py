"""Imports the HandCam data set (Chan et al., ECCV 2016) as plain-folder recordings."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np
from natsort import natsorted
from tqdm import tqdm

from wearcam.capture.image_folder import images_in, read_image
from wearcam.errors import WearcamError, cause_of
from wearcam.learning.routine import PAPER_GRASPS
from wearcam.recording.labels import Label, write_labels
from wearcam.vocabulary import HANDS, Hand

FPS = 6
_VIEWS = {"left": "Lhand", "right": "Rhand", "head": "head"}
_MAX_WIDTH_PX = 640
_OBJECTS = (
    *("computer", "cellphone", "coin", "ruler", "thermos-bottle", "whiteboard-pen", "whiteboard-eraser", "pen", "cup"),
    *(
        "remote-control-TV",
        "remote-control-AC",
        "switch",
        "windows",
        "fridge",
        "cupboard",
        "water-tap",
        "toy",
        "kettle",
    ),
    *("bottle", "cookie", "book", "magnet", "lamp-switch"),
)


@dataclass(frozen=True)
class Sequence:
    split: str
    scene: str
    frames: Path
    label_number: int  # the label files number a scene's test recordings after its training ones

    @property
    def name(self) -> str:
        return f"{self.split}-{self.scene}-{self.frames.name}"


# For each of the paper's settings, whether a sequence is tested on. The others are trained on.
SETTINGS = {"Home": lambda sequence: sequence.scene == "house", "AllScenes": lambda sequence: sequence.split == "test"}


def find_sequences(root: Path) -> list[Sequence]:
    found = []
    for scene in ("house", "lab", "office"):
        numbered = [
            (split, folder)
            for split in ("train", "test")
            for folder in natsorted(root.glob(f"frames/{split}/{scene}/[0-9]*"))
        ]
        last_training = max((int(folder.name) for split, folder in numbered if split == "train"), default=0)
        found += [
            Sequence(split, scene, folder, int(folder.name) + last_training * (split == "test"))
            for split, folder in numbered
        ]
    if not found:
        raise WearcamError(f"{root}: no frames/train/house/1 or the like; unpack frames.zip and labels.zip here")
    return found


def _labels(root: Path, sequence: Sequence, hand: Hand, frame_count: int) -> Iterator[Label]:
    columns = []
    for kind, class_count in (("FA", 2), ("ges", 1 + len(PAPER_GRASPS)), ("obj", 1 + len(_OBJECTS))):
        path = root / "labels" / sequence.scene / f"{kind}_{hand}{sequence.label_number}.npy"
        try:
            column = np.load(path, allow_pickle=False).ravel().astype(int)
        except (OSError, ValueError, EOFError) as error:
            raise WearcamError(f"{path}: {cause_of(error)}; unpack labels.zip into {root}") from None
        if len(column) != frame_count or not 0 <= column.min() <= column.max() < class_count:
            raise WearcamError(
                f"{path}: expected {frame_count} classes below {class_count}, one for each frame of {sequence.frames}"
            )
        columns.append(column.tolist())
    start = 0
    for (active, gesture, thing), run in itertools.groupby(zip(*columns, strict=True)):
        end = start + len(list(run))
        # Edges lie between frames, so that rounding cannot move a frame across one.
        span = round(max(start - 0.5, 0) / FPS, 3), round((end - 0.5) / FPS, 3)
        yield (
            Label(hand, *span, "active", (None, *PAPER_GRASPS)[gesture], (None, *_OBJECTS)[thing])
            if active
            else Label(hand, *span, "free")
        )
        start = end


def _write_video(path: Path, images: list[Path], mirror: bool) -> None:
    height, width = read_image(images[0]).shape[:2]
    scale = min(_MAX_WIDTH_PX / width, 1)
    size = round(width * scale / 2) * 2, round(height * scale / 2) * 2
    with av.open(str(path), "w") as video:
        stream = video.add_stream(
            "libx264", FPS, {"crf": "17", "preset": "veryfast", "g": "12"}, width=size[0], height=size[1]
        )
        for image in tqdm(images, desc=f"{path.parent.name} {path.stem}", disable=None, leave=False):
            picture = cv2.resize(read_image(image), size, interpolation=cv2.INTER_AREA)
            video.mux(
                stream.encode(
                    av.VideoFrame.from_ndarray(
                        np.ascontiguousarray(picture[:, ::-1] if mirror else picture, np.uint8), "bgr24"
                    )
                )
            )
        video.mux(stream.encode())


def import_sequence(root: Path, sequence: Sequence, out: Path) -> Path:
    """A sequence that is already there is left alone, so a rerun goes on where the last one stopped."""
    folder, draft = out / sequence.name, out / f".{sequence.name}"
    if folder.exists():
        return folder
    images = {role: images_in(sequence.frames / view) for role, view in _VIEWS.items()}
    labels = [label for hand in HANDS for label in _labels(root, sequence, hand, len(images[hand]))]
    try:
        draft.mkdir(parents=True, exist_ok=True)
        for role, paths in images.items():
            _write_video(draft / f"{role}.mp4", paths, mirror=role == "left")  # its left frames come mirrored
        write_labels(draft / "labels.csv", labels)
        return draft.rename(folder)
    except OSError as error:
        raise WearcamError(f"{out}: {cause_of(error)}; name a folder that you can write to") from None
