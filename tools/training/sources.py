"""The real data sets, and which of them training may see."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

from wearcam.capture.image_folder import read_image

# Whole sources, as neighbouring frames and clips are near copies.
TRAINING_SETS = ["taco-head", "egoengine-head", "dwm-head", "hannes-palm/table-", "dexwild-palm"]
TUNING_SETS = ["egoloc-head", "pour-head", "dexumi-wrist"]
TEST_SETS = ["ph2d-head", "egotouch-3cam", "hannes-palm/[sh]"]  # the shelf and handover scenes
# Parts of file names that mark each mask set's unseen group.
TEST_MASK_GROUPS = {"egohands": "*COURTYARD*", "utg": "30?_*", "yale-grasp": "041_*"}
WITHOUT_FOREARMS = ("egohands", "taco-head", "dwm-head")  # their masks stop at the wrist


@dataclass(frozen=True)
class MaskedPicture:
    source: str
    image_bgr: np.ndarray
    mask: np.ndarray
    unlabelled: np.ndarray  # pixels left out of the loss and the score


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


def masked_pictures(data: Path, unseen: bool) -> Iterator[MaskedPicture]:
    for path in sorted(data.glob("masks/*/images/*.jpg")):
        source = path.parents[1].name
        if path.match(TEST_MASK_GROUPS.get(source, "none")) == unseen:
            mask = read_image(path.parents[1] / "masks" / f"{path.stem}.png")[..., 0].copy()
            image, unlabelled = read_image(path), np.zeros(mask.shape, bool)
            if source in WITHOUT_FOREARMS:
                unlabelled = _forearm_paths(mask)
            if source.endswith("-head"):  # sleeves are plainly background there
                unlabelled &= _coloured_like(image, mask > 0)
            yield MaskedPicture(source, image, mask, unlabelled)


def clips(data: Path, sets: list[str]) -> list[Path]:
    """A set's name may be followed by a slash and the start of its clips' names."""
    patterns = [f"state/{name if '/' in name else name + '/'}*/labels.csv" for name in sets]
    return [labels.parent for pattern in patterns for labels in sorted(data.glob(pattern))]


def video_frames(path: Path, step: int) -> Iterator[tuple[float, np.ndarray]]:
    with av.open(path) as container:
        for index, frame in enumerate(container.decode(video=0)):
            if index % step == 0:
                yield frame.time or 0, frame.to_ndarray(format="bgr24")


def backgrounds(data: Path, rng: np.random.Generator) -> list[np.ndarray]:
    """Pieces of training pictures that show none of the wearer's hands."""
    found = []
    for picture in masked_pictures(data, unseen=False):
        height, width = picture.mask.shape
        occupied = (picture.mask > 0) | picture.unlabelled
        for share in np.linspace(0.9, 0.4, 12):
            rows, columns = int(share * height), int(share * width * rng.uniform(0.6, 1))
            top, left = rng.integers(height - rows), rng.integers(width - columns)
            window = np.s_[top : top + rows, left : left + columns]
            if not occupied[window].any():
                if rng.random() < (0.1 if picture.source == "egoengine" else 0.5):
                    found.append(picture.image_bgr[window].copy())
                break
    for clip in clips(data, ["dwm-head"]):
        found += [frame[: len(frame) * 2 // 5].copy() for _, frame in video_frames(clip / "head.mp4", 6)][:12]
    for clip in clips(data, ["hannes-palm"]):
        found += [frame[len(frame) // 3 :].copy() for t_s, frame in video_frames(clip / "right.mp4", 10) if t_s < 1.1]
    for clip in clips(data, ["taco-head"]):
        _, first = next(video_frames(clip / "head.mp4", 1))
        found += [first[:170, :320].copy(), first[:170, 320:].copy(), first[:, :150].copy()]
    for video in sorted(data.glob("devices/gopro/*.mp4")):
        found += [cv2.resize(frame, (400, 225), interpolation=cv2.INTER_AREA) for _, frame in video_frames(video, 20)]
    return found
