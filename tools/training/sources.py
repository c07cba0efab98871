"""The real data sets. A source is left out whole, as its frames and clips are near copies of each other."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np

from wearcam.capture.image_folder import read_image

HEAD_SETS = ("taco-head", "egoengine-head", "dwm-head", "ph2d-head", "egoloc-head", "pour-head")
ODD_RIG_SETS = ("egotouch-3cam", "hannes-palm", "dexumi-wrist", "dexwild-palm")  # no bare hand in a wrist view
CLIP_SETS = (*HEAD_SETS, *ODD_RIG_SETS)
MASK_SETS = ("egohands", "utg", "yale-grasp")
EVERY_SOURCE = (*MASK_SETS, *CLIP_SETS)
FOLDS = {  # what is left out together with each mask set
    "egohands": ("taco-head", "pour-head"),
    "utg": ("dwm-head", "egoengine-head"),
    "yale-grasp": ("ph2d-head", "egoloc-head", *ODD_RIG_SETS),
}
_SAME_FOOTAGE = {"egoengine": "egoengine-head"}


@dataclass(frozen=True)
class MaskedPicture:
    source: str
    name: str
    image_bgr: np.ndarray
    mask: np.ndarray
    unlabelled: np.ndarray  # pixels left out of the loss and the score


def fold_of(source: str) -> str | None:
    return next((fold for fold, members in FOLDS.items() if source in (fold, *members)), None)


def without(fold: str | None) -> list[str]:
    return [source for source in EVERY_SOURCE if fold_of(source) != fold]


def _forearm_paths(mask: np.ndarray) -> np.ndarray:
    """Where the forearms may lie when masks stop at the wrist: each hand swept towards its shoulder."""
    height, width = mask.shape
    swept = np.zeros(mask.shape, np.uint8)
    for value, shoulder_x in ((1, 0.1), (2, 0.9)):
        points = cv2.findNonZero((mask == value).astype(np.uint8))
        if points is not None:
            points = points.reshape(-1, 2)
            nearer_half = points[points[:, 1] >= np.median(points[:, 1])]
            shift = np.array([shoulder_x * width, 1.7 * height]) - points.mean(axis=0)
            ends = [nearer_half + (shift + [spread * width, 0]).astype(np.int32) for spread in (-0.3, 0.3)]
            cv2.fillConvexPoly(swept, cv2.convexHull(np.concatenate([nearer_half, *ends])), 1)
    return swept.view(bool) & (mask == 0)


def _coloured_like(image_bgr: np.ndarray, sample: np.ndarray) -> np.ndarray:
    lab = cv2.cvtColor(cv2.blur(image_bgr, (5, 5)), cv2.COLOR_BGR2Lab) * np.array([0.15, 1, 1], np.float32)
    close = np.linalg.norm(lab - np.median(lab[sample], axis=0), axis=-1) < 11
    return cv2.dilate(close.astype(np.uint8), np.ones((9, 9), np.uint8)).view(bool)


def stops_at_wrist(source: str) -> bool:
    return source == "egohands" or (source in HEAD_SETS and source not in _SAME_FOOTAGE.values())


@cache
def masked_pictures(root: Path, source: str) -> list[MaskedPicture]:
    pictures = []
    for path in sorted(root.glob("masks/*/images/*.jpg")):
        if _SAME_FOOTAGE.get(path.parents[1].name, path.parents[1].name) == source:
            mask = read_image(path.parents[1] / "masks" / f"{path.stem}.png")[..., 0].copy()
            image = read_image(path)
            unlabelled = _forearm_paths(mask) if stops_at_wrist(source) else np.zeros(mask.shape, bool)
            if source in HEAD_SETS and unlabelled.any():  # sleeves are plainly background there
                unlabelled &= _coloured_like(image, mask > 0)
            pictures.append(MaskedPicture(source, path.stem, image, mask, unlabelled))
    return pictures


def clips(data: Path, sets: Collection[str]) -> list[Path]:
    return [labels.parent for name in sets for labels in sorted(data.glob(f"state/{name}/*/labels.csv"))]


def video_frames(path: Path, step: int) -> Iterator[tuple[float, np.ndarray]]:
    with av.open(path) as container:
        for index, frame in enumerate(container.decode(video=0)):
            if index % step == 0:
                yield frame.time or 0, frame.to_ndarray(format="bgr24")


def handless_piece(picture: MaskedPicture, rng: np.random.Generator) -> np.ndarray | None:
    """A large window that shows none of the wearer's hands, if one is found."""
    height, width = picture.mask.shape
    occupied = (picture.mask > 0) | picture.unlabelled
    for share in np.linspace(0.9, 0.35, 12):
        rows, columns = int(share * height), int(share * width * rng.uniform(0.6, 1))
        top, left = rng.integers(height - rows), rng.integers(width - columns)
        window = np.s_[top : top + rows, left : left + columns]
        if not occupied[window].any():
            return picture.image_bgr[window].copy()
    return None
