"""Settings of one camera, and the strictness that all settings share."""

import difflib
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from wearcam.vocabulary import MAX_SIDE_PX


class Settings(BaseModel):
    """Frozen, and refuses unknown keys and values of the wrong type."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(key.lower(), cls.model_fields, 1)
                advice = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key {key!r}; {advice}")
        return table


class CameraSettings(Settings):
    source: str | None = Field(default=None, min_length=1)
    rotate_deg: Literal[0, 90, 180, 270] = 0  # clockwise
    mirror: bool = False  # after rotating
    width: int | None = Field(default=None, ge=16, le=MAX_SIDE_PX)
    height: int | None = Field(default=None, ge=16, le=MAX_SIDE_PX)
    fps: float = Field(default=30, ge=1, le=240)
    fov: Literal["wide", "narrow", "superview", "linear"] | None = None
    exposure_ms: float | None = Field(default=None, gt=0, le=1000)
    offset_s: float = Field(default=0, ge=-86_400, le=86_400)  # how much later than the others a file starts
    latency_ms: float | None = Field(default=None, ge=0, le=1000)
