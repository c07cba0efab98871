"""A folder of hand masks: a PNG for each labelled frame, named by its time in milliseconds."""

import re
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel, FiniteFloat, ValidationError

from wearcam.capture.image_folder import read_image
from wearcam.errors import WearcamError, first_problem
from wearcam.files import write_whole
from wearcam.vocabulary import Hand

MASKS = "masks"
INDEX = "autolabel.json"  # only model-labelled masks have it
Flag = Literal["lost", "crossing", "disagrees"]
Corners = list[tuple[FiniteFloat, FiniteFloat]]  # as shares of the picture


class DrawnBox(BaseModel):
    t_s: FiniteFloat
    hand: Hand
    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]  # left, top, right, bottom, as shares


class TrackedFrame(BaseModel):
    t_s: float
    boxes: dict[Hand, Corners]
    flag: Flag | None


class MaskIndex(BaseModel):
    format: Literal[1] = 1
    frames: list[TrackedFrame] = []
    drawn: list[DrawnBox] = []


def mask_path(folder: Path, t_s: float) -> Path:
    return folder / f"{round(1000 * t_s):08}.png"


def write_mask(folder: Path, t_s: float, mask: np.ndarray) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    mask_path(folder, t_s).write_bytes(cv2.imencode(".png", mask)[1].tobytes())


def read_mask(folder: Path, t_s: float) -> np.ndarray:
    mask = read_image(path := mask_path(folder, t_s), as_counts=True)
    if mask.max() > 2:
        raise WearcamError(
            f"{path} holds the value {mask.max()}; a mask is grey, with 0 background, 1 left and 2 right"
        )
    return mask.astype(np.uint8)


def mask_times_s(folder: Path) -> list[float]:
    return sorted(int(path.stem) / 1000 for path in folder.glob("*.png") if re.fullmatch(r"\d{8,}", path.stem))


def read_index(folder: Path) -> MaskIndex | None:
    try:
        return MaskIndex.model_validate_json((folder / INDEX).read_bytes()) if (folder / INDEX).exists() else None
    except ValidationError as error:
        raise WearcamError(f"{folder / INDEX}: {first_problem(error)}; move the folder away and label again") from None


def write_index(folder: Path, index: MaskIndex) -> None:
    write_whole(folder / INDEX, index.model_dump_json().encode())


def trusted_times_s(folder: Path) -> set[float]:
    """Of the masks that are not flagged."""
    index = read_index(folder)
    return set(mask_times_s(folder)) - {frame.t_s for frame in (index.frames if index else ()) if frame.flag}
