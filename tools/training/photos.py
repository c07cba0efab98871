"""Real pictures with no hand in them, from outside every source that is scored: the samples in OpenCV's manual."""

import re
import subprocess
from functools import cache
from pathlib import Path

import cv2
import numpy as np

_PACKAGE = "opencv-doc"
_WITH_HANDS = re.compile("back_?projection|hand|lena|face|histogram_comparison", re.IGNORECASE)
_LONGEST_SIDE_PX = 400


def _is_photo(picture: np.ndarray) -> bool:
    """Diagrams are mostly pure white or black, or have no colour."""
    sampled = cv2.resize(picture, (64, 64), interpolation=cv2.INTER_NEAREST)
    flat_share = ((sampled.min(axis=2) > 245) | (sampled.max(axis=2) < 8)).mean()
    return min(picture.shape[:2]) >= 200 and flat_share < 0.15 and np.ptp(sampled, axis=2).mean() > 8


@cache
def outside_photos(work: Path) -> list[np.ndarray]:
    folder = work / _PACKAGE
    if not folder.exists():
        subprocess.run(["apt-get", "download", "-qq", _PACKAGE], cwd=work, check=True)
        subprocess.run(["dpkg-deb", "-x", next(work.glob(f"{_PACKAGE}_*.deb")), folder], check=True)
    paths = [path for path in sorted(folder.rglob("*.jpg")) if not _WITH_HANDS.search(path.name)]
    pictures = (picture for path in paths if (picture := cv2.imread(str(path))) is not None and _is_photo(picture))
    return [
        cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for picture in pictures
        for scale in [min(_LONGEST_SIDE_PX / max(picture.shape), 1)]
    ]
