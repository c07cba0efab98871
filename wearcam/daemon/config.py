"""The TOML config file."""

import os
import sys
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import Field, ValidationError

from wearcam.capture.kinds import live_kind
from wearcam.capture.settings import CameraSettings, Settings
from wearcam.errors import WearcamError, cause_of, first_problem
from wearcam.pipeline import DEFAULT_MAX_LAG_S
from wearcam.vocabulary import Provider

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_CONFIG_BYTES = 1 << 20


class CamerasConfig(Settings):
    left: CameraSettings = CameraSettings()
    right: CameraSettings = CameraSettings()
    head: CameraSettings = CameraSettings()


class BusConfig(Settings):
    endpoint: str | None = None
    group_access: bool = False
    masks: bool = False
    previews: bool = False


class Config(Settings):
    model: str | None = None
    provider: Provider = "auto"
    max_rate_hz: float = Field(default=30, ge=2, le=120)
    max_lag_s: float = Field(default=DEFAULT_MAX_LAG_S, ge=0.1, le=60)
    align: bool = True
    state_dir: str = Field(default_factory=lambda: platformdirs.user_state_dir("wearcam"))
    cameras: CamerasConfig = CamerasConfig()
    bus: BusConfig = BusConfig()


def _anchor(table: dict[str, Any], key: str, folder: Path) -> None:
    if key in table and not live_kind(table[key]):
        table[key] = str(folder / os.path.expanduser(table[key]))


def load_config(path: Path | None) -> Config:
    """Relative paths in the file count from its own folder."""
    if path is None:
        return Config()
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise WearcamError(
                f"{path}: larger than the limit of {MAX_CONFIG_BYTES >> 20} MB; is this the config file?"
            )
        table = tomllib.loads(content.decode("utf-8-sig"))
        Config.model_validate(table)
    except OSError as error:
        raise WearcamError(f"{path}: {cause_of(error)}; check the path given to --config") from None
    except UnicodeDecodeError:
        raise WearcamError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise WearcamError(f"{path}: not valid TOML: {error}") from None
    except ValidationError as error:
        raise WearcamError(f"{path}: {first_problem(error)}") from None
    for key in ("model", "state_dir"):
        _anchor(table, key, path.absolute().parent)
    for camera in table.get("cameras", {}).values():
        _anchor(camera, "source", path.absolute().parent)
    return Config.model_validate(table)
