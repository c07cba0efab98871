"""Real pictures with no hand in them, from outside every source that is scored: those in some Debian packages."""

import re
import subprocess
from functools import cache
from pathlib import Path

import cv2
import numpy as np

_WALLPAPERS = ("lomiri-wallpapers-16.04", "lomiri-wallpapers-20.04", "mate-backgrounds", "plasma-workspace-wallpapers")
_WITH_HANDS = re.compile("back_?projection|hand|lena|face|histogram_comparison", re.IGNORECASE)
_LONGEST_SIDE_PX = 400


def _is_photo(picture: np.ndarray) -> bool:
    """Diagrams are mostly pure white or black, or have no colour."""
    sampled = cv2.resize(picture, (64, 64), interpolation=cv2.INTER_NEAREST)
    flat_share = ((sampled.min(axis=2) > 245) | (sampled.max(axis=2) < 8)).mean()
    return min(picture.shape[:2]) >= 200 and flat_share < 0.15 and np.ptp(sampled, axis=2).mean() > 8


def _photos(work: Path, package: str) -> list[np.ndarray]:
    folder = work / package
    if not folder.exists():
        subprocess.run(["apt-get", "download", "-qq", package], cwd=work, check=True)
        subprocess.run(["dpkg-deb", "-x", next(work.glob(f"{package}_*.deb")), folder], check=True)
    paths = [path for path in sorted(folder.rglob("*.jpg")) if not (_WITH_HANDS.search(path.name) or path.is_symlink())]
    pictures = (picture for path in paths if (picture := cv2.imread(str(path))) is not None and _is_photo(picture))
    return [
        cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for picture in pictures
        for scale in [min(_LONGEST_SIDE_PX / max(picture.shape), 1)]
    ]


@cache
def outside_photos(work: Path) -> list[np.ndarray]:
    return _photos(work, "opencv-doc")


@cache
def wallpapers(work: Path) -> list[np.ndarray]:
    return [photo for package in _WALLPAPERS for photo in _photos(work, package)]
