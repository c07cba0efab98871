"""Where the thermal camera sits beside the head camera, and the file that says so."""

import json
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from wearcam.errors import WearcamError, cause_of, first_problem
from wearcam.files import read_at_most
from wearcam.vocabulary import MAX_SIDE_PX

FORMAT_VERSION = 1
CALIBRATION_FILE = "calibration.json"
UNCALIBRATED = "the thermal camera has no calibration; run wearcam calibrate"
_SHAPE_SLACK = 0.02
_Side = Annotated[int, Field(ge=1, le=MAX_SIDE_PX)]
_Focal = Annotated[float, Field(ge=1, le=1e6)]
_Vector = tuple[FiniteFloat, FiniteFloat, FiniteFloat]


def as_vector(values: np.ndarray) -> _Vector:
    x, y, z = values.ravel().tolist()
    return x, y, z


class Lens(BaseModel, frozen=True):
    """OpenCV's camera model, for upright pictures."""

    size_px: tuple[_Side, _Side]
    focal_px: tuple[_Focal, _Focal]
    centre_px: tuple[FiniteFloat, FiniteFloat]
    distortion: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] = (0, 0, 0, 0, 0)

    @classmethod
    def of(cls, size_px: tuple[int, int], matrix: np.ndarray, distortion: np.ndarray) -> "Lens":
        fields = matrix.diagonal()[:2], matrix[:2, 2], distortion.ravel()
        return cls(
            size_px=size_px, **dict(zip(("focal_px", "centre_px", "distortion"), map(tuple, fields), strict=True))
        )

    @classmethod
    def of_foxglove(cls, fields: dict[str, Any]) -> "Lens":
        return cls.of((fields["width"], fields["height"]), np.reshape(fields["K"], (3, 3)), np.array(fields["D"]))

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.focal_px[0], 0, self.centre_px[0]], [0, self.focal_px[1], self.centre_px[1]], [0, 0, 1]])

    def turned(self, rotate_deg: int, mirror: bool) -> "Lens":
        """For the picture rotated clockwise, then mirrored. The tiny tangential terms stay as they are."""
        size, focal, (x, y) = self.size_px, self.focal_px, self.centre_px
        for _ in range(rotate_deg // 90):
            size, focal, (x, y) = size[::-1], focal[::-1], (size[1] - 1 - y, x)
        centre = size[0] - 1 - x if mirror else x, y
        return Lens(size_px=size, focal_px=focal, centre_px=centre, distortion=self.distortion)

    def rays(self, shares: np.ndarray) -> np.ndarray:
        """For (n, 2) places given as shares of the picture, the points that they show at a depth of 1."""
        pixels = (shares * self.size_px - 0.5).reshape(-1, 1, 2)
        plane = cv2.undistortPoints(pixels, self.matrix, np.array(self.distortion)).reshape(-1, 2)
        return np.column_stack([plane, np.ones(len(plane))])

    def grid_rays(self, size_px: tuple[int, int]) -> np.ndarray:
        """(height, width, 3): the ray of each cell of a grid over the picture."""
        shares = np.dstack(np.meshgrid(*((np.arange(side) + 0.5) / side for side in size_px)))
        return self.rays(shares.reshape(-1, 2)).reshape(*size_px[::-1], 3)


class Calibration(BaseModel, frozen=True):
    """Depth is aligned to the head camera, so its pose is that camera's: P_thermal = R P_head + T."""

    format: int = FORMAT_VERSION
    head: Lens
    thermal: Lens
    rotation_rad: _Vector  # R, as axis times angle
    translation_m: _Vector
    thermal_serial: str | None = None
    thermal_delay_ms: float = Field(default=0, ge=-1000, le=1000)  # how much later than the head's its stamps are
    plane_distance_m: float = Field(default=0.45, ge=0.05, le=100)  # stands in for missing depth
    error_px: FiniteFloat | None = None

    @property
    def rotation(self) -> np.ndarray:
        return cv2.Rodrigues(np.array(self.rotation_rad, float))[0]


def same_shape(first_px: tuple[int, ...], second_px: tuple[int, ...]) -> bool:
    return abs(first_px[0] * second_px[1] / (first_px[1] * second_px[0]) - 1) <= _SHAPE_SLACK


def mismatch(
    calibration: Calibration | None, thermal: np.ndarray, serial: str | None, head: np.ndarray | None
) -> str | None:
    """Why these pictures cannot be registered, with the fix."""
    if calibration is None:
        return UNCALIBRATED
    if (size_px := thermal.shape[1::-1]) != calibration.thermal.size_px:
        cause = "a {}x{} thermal picture, not {}x{}".format(*calibration.thermal.size_px, *size_px)
    elif serial and calibration.thermal_serial not in (None, serial):
        cause = f"thermal camera {calibration.thermal_serial}, not {serial}"
    elif head is not None and not same_shape(head.shape[1::-1], calibration.head.size_px):
        cause = "a head picture shaped like {}x{}, not {}x{}".format(*calibration.head.size_px, *head.shape[1::-1])
    else:
        return None
    return f"the calibration is for {cause}; run wearcam calibrate again"


def parse_calibration(fields: object, origin: Path) -> Calibration:
    if isinstance(fields, dict) and fields.get("format", FORMAT_VERSION) != FORMAT_VERSION:
        raise WearcamError(f"{origin} has calibration format {fields['format']}, not {FORMAT_VERSION}; upgrade wearcam")
    try:
        return Calibration.model_validate(fields)
    except ValidationError as error:
        raise WearcamError(f"{origin}: not a calibration ({first_problem(error)}); run wearcam calibrate") from None


def read_calibration(path: Path) -> Calibration:
    try:
        return parse_calibration(json.loads(read_at_most(path, 1)), path)
    except (OSError, ValueError, RecursionError) as error:
        raise WearcamError(f"{path}: not a calibration ({cause_of(error)}); run wearcam calibrate") from None
